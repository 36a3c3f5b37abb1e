"""What a guard finds in a proposal."""

from enum import StrEnum
from itertools import takewhile

from mendloop_core.text import one_line
from mendloop_core.values import Code, Frozen, Notice, optional

JUDGED_SHORTCUT, JUDGE_FAILED = "judged_shortcut", "judge_failed"
IGNORED_FILES_CHANGED, WORKER_CHANGED = "ignored_files_changed", "worker_changed"
_QUOTED_CHARACTERS = 140


class Severity(StrEnum):
    """From the gravest down."""

    REFUSE = "refuse"
    """The proposal defeats the check, or invents data."""
    REVIEW = "review"
    """The check may pass, but only a person can say that the proposal is right."""
    WARN = "warn"


class Concern(Frozen):
    """One thing that a guard holds against a proposal."""

    code: Code
    """Stable: `--accept` takes it."""
    severity: Severity
    message: str
    """What the proposal does, as in "changes the test file test_rates.py"."""
    path: str | None = None
    """A file, or a field of the payload."""
    line: int | None = None
    before: str | None = optional()
    """The lines or values that the proposal replaces."""
    after: str | None = optional()

    def describe(self) -> str:
        """The message on one line, with what stood there before and what does now."""
        old, new = (one_line(each or "", _QUOTED_CHARACTERS) for each in self.sides())
        where = f", line {self.line}" if self.line and (old or new) else ""
        if old and new:
            return f"{self.message}{where}: `{old}` becomes `{new}`"
        if old or new:
            return f"{self.message}{where}: `{old or new}` is {'removed' if old else 'added'}"
        return self.message

    def as_warning(self) -> Notice:
        place = {"severity": Severity.WARN.value, "path": self.path, "line": self.line}
        return Notice.model_validate({"code": self.code, "message": self.describe(), **place})

    def sides(self, room: int = _QUOTED_CHARACTERS) -> tuple[str | None, str | None]:
        """`before` and `after`, from where their difference shows within `room` characters."""
        if not (self.before and self.after):
            return self.before, self.after
        same = sum(takewhile(bool, map(str.__eq__, self.before, self.after)))
        if same < room * 2 // 3:
            return self.before, self.after
        start = same - room // 3
        return f"…{self.before[start:]}", f"…{self.after[start:]}"


def refusal(code: str, message: str, path: str | None = None, line: int | None = None) -> Concern:
    return Concern(code=code, severity=Severity.REFUSE, message=message, path=path, line=line)
