"""Reads a check's output: its findings, its tests, and the part worth showing to a fixer."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from mendloop_core.secrets import Secrets
from mendloop_core.text import clip, printable
from mendloop_worker.kinds.builds.results.logs.counts import closing_counts, named_tests, tally_of
from mendloop_worker.kinds.builds.results.logs.diagnostics import COMPILERS, general
from mendloop_worker.kinds.builds.results.logs.excerpt import EXCERPT_BYTES, excerpt
from mendloop_worker.kinds.builds.results.logs.junit import read_junit
from mendloop_worker.kinds.builds.results.logs.log import Fault, Log, TestOutcome, signature
from mendloop_worker.kinds.builds.results.logs.reader import read_tests
from mendloop_worker.kinds.builds.results.logs.spool import Spool
from mendloop_worker.kinds.builds.results.logs.triage import outside_cause

__all__ = ["Fault", "Log", "LogReader", "TestOutcome", "read_junit", "signature"]

_DECORATION = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\(B|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ",
    re.M,
)
# Beside failed tests, other lines that look like diagnostics are only what those printed.
_HAS_A_CODE = re.compile(r"^(?:error )?[A-Z]{1,4}\d{3,4}\b| \[[a-z=W-]+\]$")
_OVERLONG = re.compile(r"^(.{2000}).+", re.M)
_LOCATION = re.compile(r'(?<![\w./@-])([\w./@-]+\.[A-Za-z]\w{0,5})(?:", line |:\[?|\()(\d+)')


class LogReader:
    """A sink for a command's output. `roots` are the paths at which it saw the repository."""

    def __init__(self, roots: Sequence[str], secrets: Secrets, temporary: str = "") -> None:
        self._roots = sorted(set(roots), key=len, reverse=True)
        self._secrets, self._temporary, self._spool = secrets, temporary, Spool()

    def __call__(self, data: bytes) -> None:
        self._spool(data)

    @cached_property
    def text(self) -> str:
        """The output, once the command has ended."""
        return self.clean(self._spool.text())

    @property
    def has_gaps(self) -> bool:
        return self._spool.has_gaps

    def clean(self, text: str) -> str:
        text = _DECORATION.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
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
        compiled = [fault for read in COMPILERS for fault in read(text)]
        faults += [fault for fault in compiled if not faults or _HAS_A_CODE.search(fault.message)]
        faults += [hang] if hang else []
        is_understood = bool(faults)
        faults = (
            faults or general(lines) or [Fault("output", f"exited {code}, and printed nothing")]
        )
        extra = "".join(
            f"\n\n{f.id}: {f.message}\n{f.shown}" for f in faults if f.shown or f is hang
        )
        extra = clip(extra, EXCERPT_BYTES // 3)
        shown = excerpt(lines, EXCERPT_BYTES - len(extra.encode())) + extra
        places = dict.fromkeys((f.removeprefix("./"), int(n)) for f, n in _LOCATION.findall(shown))
        return Log(
            faults,
            shown,
            [place for place in places if not place[0].startswith("/")][:40],
            tests,
            tally,
            outside_cause(faults, text, is_understood=is_understood),
            reading.errors,
        )
