"""Masks output that comes in parts, which may end anywhere: in a secret, a key or an escape."""

import re
from itertools import pairwise

from mendloop_core.secrets import MASK, SHORTEST, Secrets
from mendloop_core.text import printable
from mendloop_worker.kinds.builds.results.logs.terminal import plain

_LINE_CHARACTERS = 16_000
_UNFINISHED_BYTES = 4 * _LINE_CHARACTERS + 4
_CUT = " [mendloop: the rest of this line is left out]"
_BETWEEN_LINES = "\x1e"
"""White space that no secret holds, so that one of several lines is not masked into one line."""
_UNKNOWN = "\ufffd"
"""Stands for the line that a gap took."""
_KEY_EDGE = re.compile(r"-----(?:(BEGIN) [A-Z ]*PRIVATE KEY-----|END )")
_KEY_START = "-----BEGIN PRIVATE KEY-----"
_PROGRESS = re.compile(r"[A-Za-z]{0,20}[.FEsxX]*\.")
_NEVER_ESCAPED = re.compile(r"[ !#-&(-\[\]-~]*")


class StreamMasker:
    """Text comes out a line at a time, and of an unfinished line what no later part can change."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        values = [[line.strip() for line in value.splitlines()] for value in secrets.values]
        self._secret_lines = {line for lines in values for line in lines}
        self._short_pairs = {
            pair for lines in values for pair in pairwise(lines) if any(map(_is_short, pair))
        }
        self._unfinished = b""
        self._shown = ""
        """What has come out of the unfinished line."""
        self._previous = ""
        """The line before, which may name a secret that the next one gives."""
        self._is_in_a_key = False
        self._is_after_a_return = False

    def feed(self, data: bytes) -> str:
        if not data:
            return ""
        data = self._unfinished + (data.removeprefix(b"\n") if self._is_after_a_return else data)
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        self._unfinished = data[end : end + _UNFINISHED_BYTES]
        self._is_after_a_return = data.endswith(b"\r")
        return self._whole_lines(data[:end]) + self._start_of_line()

    def feed_after_a_gap(self, data: bytes) -> str:
        """A line that the gap has cut is dropped, since half of a secret would not be known."""
        ending = "\n" if self._shown else ""
        self._unfinished, self._shown, self._previous = b"", "", _UNKNOWN
        rest = b"".join(re.split(rb"\r\n|\r|\n", data, maxsplit=1)[1:])
        edge = _KEY_EDGE.search(rest.decode(errors="replace"))
        self._is_in_a_key, self._is_after_a_return = bool(edge and not edge[1]), False
        if not rest and not data.endswith((b"\n", b"\r")):
            self._unfinished = b" " * _UNFINISHED_BYTES  # Full, so the line's rest is dropped too.
        return ending + self.feed(rest)

    def close(self) -> str:
        return self.feed(b"\n") if self._unfinished else ""

    def _whole_lines(self, data: bytes) -> str:
        if not data:
            return ""
        raw = data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n").split("\n")
        lines = [plain(line[:_LINE_CHARACTERS]) for line in raw[:-1]]
        masked = self._masked(lines)
        for number, line in enumerate(raw):
            if len(line) > _LINE_CHARACTERS:
                masked[number] = self._without_its_end(masked[number]) + _CUT
        for edge in _KEY_EDGE.finditer("\n".join(raw)):
            self._is_in_a_key = bool(edge[1])
        self._previous = "" if _KEY_EDGE.search(lines[-1]) else lines[-1]
        text, self._shown = self._news("\n".join(masked)), ""
        return f"{text}\n"

    def _start_of_line(self) -> str:
        """Whole words and a runner's dots, unless they may be the start of a secret."""
        if len(self._unfinished) > _LINE_CHARACTERS:
            return ""
        line = plain(self._unfinished.decode(errors="replace")).partition("\x1b")[0]
        last_word = line.rpartition(" ")[2]
        line = line if _PROGRESS.fullmatch(last_word) else line.removesuffix(last_word)
        if not line or any(_may_have_begun(secret, line) for secret in self._secret_lines):
            return ""
        (masked,) = self._masked([line])
        if not masked.startswith(self._shown):
            return ""
        text, self._shown = self._news(masked), masked
        return text

    def _masked(self, lines: list[str]) -> list[str]:
        before = [_KEY_START if self._is_in_a_key else "", self._previous]
        text = _BETWEEN_LINES.join(map(printable, self._short_lines_masked([*before, *lines])))
        return self._secrets.mask(text).split(_BETWEEN_LINES)[len(before) :]

    def _short_lines_masked(self, lines: list[str]) -> list[str]:
        """A secret's line that is too short to be known alone is known by its neighbour.

        A neighbour that has yet to come, or was lost, is taken to fit.
        """
        masked = list(lines)
        for first, second in self._short_pairs:
            for number, (line, following) in enumerate(pairwise([*lines, second])):
                fits = line.rstrip().endswith(first) or line == _UNKNOWN
                if fits and following.lstrip().startswith(second):
                    for at, part in ((number, first), (number + 1, second)):
                        if at < len(lines) and _is_short(part):
                            masked[at] = masked[at].replace(part, MASK)
        return masked

    def _news(self, masked: str) -> str:
        return masked[len(self._shown) :] if masked.startswith(self._shown) else f"\n{masked}"

    def _without_its_end(self, line: str) -> str:
        """The cut may have halved a secret, which is up to three times as long once escaped."""
        return line[: -1_000 - 3 * max(map(len, self._secret_lines), default=0)].rstrip()


def _is_short(line: str) -> bool:
    """A bracket alone on its line gives nothing away."""
    return len(line) < SHORTEST and any(map(str.isalnum, line))


def _may_have_begun(secret: str, line: str) -> bool:
    found = _NEVER_ESCAPED.match(secret)
    opening = found[0] if found else ""
    if " " in secret and opening in line:
        return True
    return any(line.endswith(opening[:size]) for size in range(1, len(opening) + 1))
