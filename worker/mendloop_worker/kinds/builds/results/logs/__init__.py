"""Reads a check's output: its findings, its tests, and the part worth showing to a fixer."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from mendloop_core.caching import cached_property
from mendloop_core.secrets import Secrets
from mendloop_core.text import clip, printable
from mendloop_worker.kinds.builds.results.logs.counts import closing_counts, named_tests, tally_of
from mendloop_worker.kinds.builds.results.logs.diagnostics import COMPILERS, general
from mendloop_worker.kinds.builds.results.logs.excerpt import EXCERPT_BYTES, excerpt, joined
from mendloop_worker.kinds.builds.results.logs.junit import read_junit
from mendloop_worker.kinds.builds.results.logs.killed import kill_of
from mendloop_worker.kinds.builds.results.logs.log import Fault, Log, TestOutcome, signature
from mendloop_worker.kinds.builds.results.logs.prefixes import Line, has_prefixes, without_prefixes
from mendloop_worker.kinds.builds.results.logs.reader import read_tests
from mendloop_worker.kinds.builds.results.logs.spool import Spool
from mendloop_worker.kinds.builds.results.logs.terminal import plain
from mendloop_worker.kinds.builds.results.logs.triage import outside_cause

__all__ = ["Fault", "Log", "LogReader", "TestOutcome", "read_junit", "signature"]

_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.M)
# Beside failed tests, other lines that look like diagnostics are only what those printed.
_HAS_A_CODE = re.compile(r"^(?:error )?[A-Z]{1,4}\d{3,4}\b| \[[a-z=W-]+\]$")
_OVERLONG = re.compile(r"^(.{2000}).+", re.M)
_LOCATION = re.compile(r'(?<![\w./@-])([\w./@-]+\.[A-Za-z]\w{0,5})(?:", line |:\[?|\()(\d+)')


class LogReader:
    """A sink for a command's output. `roots` are the paths at which it saw the repository."""

    def __init__(self, roots: Sequence[str], secrets: Secrets, temporary: str = "") -> None:
        self._roots = sorted(set(roots), key=len, reverse=True)
        self._secrets, self._temporary, self._spool = secrets, temporary, Spool()
        self.size = 0
        """How many bytes were printed."""

    def __call__(self, data: bytes) -> None:
        self._spool(data)
        self.size += len(data)

    @cached_property
    def text(self) -> str:
        """The output once the command has ended, as its tasks would print it with no wrapper."""
        text = "\n".join(self._printed)
        return "\n".join(line.text for line in self._lines) if has_prefixes(text) else text

    @cached_property
    def _printed(self) -> list[str]:
        return self.clean(self._spool.text()).split("\n")

    @cached_property
    def _lines(self) -> list[Line]:
        return without_prefixes(self._printed)

    @property
    def has_gaps(self) -> bool:
        return self._spool.has_gaps

    def clean(self, text: str) -> str:
        text = plain(text)
        text = _TIMESTAMP.sub("", text) if "Z " in text else text
        if self._temporary:
            text = text.replace(self._temporary, "<tmp>")
        for root in self._roots:
            for form in (f"file://{root.replace(' ', '%20')}", root):
                whole = rf"{re.escape(form)}(?<![\w.-]{re.escape(form)})(/|(?![\w.-]))"
                text = re.sub(whole, lambda found: "" if found[1] else ".", text)
        # Long lines are cut twice: first to bound the work, and finally after secrets are whole.
        text = self._secrets.mask(re.sub(r"(?m)^(.{8000}).+", r"\1", text))
        return printable(_OVERLONG.sub(r"\1", text))

    def finish(
        self,
        code: int | None,
        reported: Sequence[Fault] = (),
        junit: Sequence[Fault] = (),
        hang: Fault | None = None,
        known: Collection[str] = (),
    ) -> Log:
        """Faults from reports stand in where the output does not say why a test failed.

        The tests of the runners in `known` are left to their reports.
        """
        text = self.text
        reading = read_tests(text, has_failed=code != 0)
        tests, tally = named_tests(text, known) | reading.outcomes, closing_counts(text)
        if reading.outcomes and tally is None and not self._spool.has_gaps:
            tally = tally_of(reading.outcomes.values())
        if self._spool.has_gaps:
            tests = {test: verdict for test, verdict in tests.items() if verdict == "failed"}
        if code == 0:
            return Log(tests=tests, tally=tally, reader_failures=reading.errors)
        lines = text.split("\n")
        faults = reading.faults
        if not any(fault.detail for fault in faults):
            faults = list(junit or reported or faults)
        compiled = list(_compiled(self._lines))
        faults += [fault for fault in compiled if not faults or _HAS_A_CODE.search(fault.message)]
        faults += [hang] if hang else []
        is_understood, killed = bool(faults), kill_of(code, text, faults)
        faults = (
            faults or general(lines) or [Fault("output", f"exited {code}, and printed nothing")]
        )
        extra = "".join(
            f"\n\n{f.id}: {f.message}\n{f.shown}" for f in faults if f.shown or f is hang
        )
        extra = clip(extra, EXCERPT_BYTES // 3)
        chosen = excerpt(self._printed, self._lines, EXCERPT_BYTES - len(extra.encode()))
        shown = [line for line in sorted(self._lines) if line.number in chosen]
        places = dict.fromkeys(_places([*shown, Line(0, extra)]))
        return Log(
            faults,
            joined(self._printed, chosen) + extra,
            list(places)[:40],
            tests,
            tally,
            killed or outside_cause(faults, text, is_understood=is_understood),
            reading.errors,
        )


def _compiled(lines: Sequence[Line]) -> Iterator[Fault]:
    """A workspace's packages have files of the same name, so a finding names the folder too."""
    for folder, group in groupby(lines, key=lambda line: line.folder):
        text = "\n".join(line.text for line in group)
        for fault in (fault for read in COMPILERS for fault in read(text)):
            is_a_file = folder and "." in fault.id
            yield replace(fault, id=_within(folder, fault.id)) if is_a_file else fault


def _places(lines: Sequence[Line]) -> Iterator[tuple[str, int]]:
    """A tool may give a path from its own folder or from the root, so both are offered."""
    for line in lines:
        for file, number in _LOCATION.findall(line.text):
            if not file.startswith("/"):
                yield _within(line.folder, file.removeprefix("./")), int(number)
                yield file.removeprefix("./"), int(number)


def _within(folder: str, file: str) -> str:
    is_whole = not folder or file.startswith(f"{folder}/")
    return file if is_whole else posixpath.normpath(posixpath.join(folder, file))
