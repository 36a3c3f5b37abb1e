"""Picks the lines of a long log that a fixer needs. The cause is often far from the end."""

import re
from collections.abc import Iterator, Sequence

EXCERPT_BYTES = 22_000
_LINE_CHARACTERS = 400
_BLOCK_LINES = 120

ALARM = re.compile(
    r"(?<![\w/.-])(?:(?i:errors?|fail(?:s|ed|ing|ures?)?|fatal|panic(?:ked)?|exception|aborted"
    r"|assertion|mismatch|denied|timed out|invalid|cannot|could not|unable to|undefined|not found"
    r"|segmentation fault|unexpected)(?![\w/-])|not ok\b|Traceback|ERR!)"
    r"|\w(?:Error|Exception)\b|^E  |^\s*[●✕✗✖\u00d7\u2a2f] |^_{3,} .* _{3,}$|\*\*\*"
)
CALM = re.compile(
    r"^\s*(?:PASS|ok\b|[✓✔√] |\[INFO\](?!.*FAIL)|--- PASS|=== RUN"
    r"|Download|Compiling |##\[(?:end)?group)"
    r"|\bPASSED\b|\.\.\. ok$|Failures: 0, Errors: 0"
    r"|(?<!\d)0 (?:errors?|fail\w*)\b(?!.*[1-9]\d* (?:err|fail))"
)
_LOUD = re.compile(
    r"\b(?:ERROR|FAIL|FATAL)|(?i:error)(?:\[\w*\]|\]| \w+\d)?:|\[error|^E  |panic|not ok|●"
)


def excerpt(lines: Sequence[str], room: int = EXCERPT_BYTES) -> str:
    lines = [line[:_LINE_CHARACTERS] for line in lines]
    if sum(len(line.encode()) + 1 for line in lines) <= room:
        return "\n".join(lines).strip("\n")
    chosen: set[int] = set()
    said: set[str] = set()
    for _, number in sorted(_ranked(lines)):
        line = lines[number]
        # A line that has been shown says nothing new, unless it is short enough to be a value.
        if number in chosen or not line.strip() or (line in said and len(line) > 30):
            continue
        alone = number - 1 not in chosen and number + 1 not in chosen
        room -= len(line.encode()) + 1 + 6 * alone
        if room < 0:
            break
        chosen.add(number)
        said.add(line)
    shown: list[str] = []
    last = -1
    for number in sorted(chosen):
        if any(line.strip() for line in lines[last + 1 : number]) and shown[-1:] != ["[...]"]:
            shown.append("[...]")
        shown.append(lines[number])
        last = number
    return "\n".join(shown)


def _ranked(lines: Sequence[str]) -> Iterator[tuple[float, int]]:
    """Lines with their ranks, lowest first: alarms, what follows them, and the end of the log."""
    seen: set[str] = set()
    anchor, reach, weight = -_BLOCK_LINES, 0, 0.0
    for number, line in enumerate(lines):
        if CALM.search(line):
            reach = min(reach, number - anchor + 3)
        elif ALARM.search(line) and (_LOUD.search(line) or number - anchor > min(reach, 8)):
            shape = re.sub(r"\d+", "", line)
            # Early and novel alarms come first, since later ones are often their echoes.
            weight = 40 * (not _LOUD.search(line)) + 25 * (shape in seen) + min(len(seen) / 4, 50)
            left = anchor + reach - number
            anchor, reach = number, _BLOCK_LINES if _LOUD.search(line) else max(left, 30)
            seen.add(shape)
            yield from ((weight + 12 * back, number - back) for back in range(min(number + 1, 5)))
        if number - anchor < reach:
            yield weight + (number - anchor), number
    for back in range(1, min(len(lines), 200) + 1):
        yield 3.0 * back, len(lines) - back
