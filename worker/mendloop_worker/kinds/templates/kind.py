"""Template jobs, as the loop sees them."""

import gzip
import zlib
from collections.abc import Callable, Mapping, Sequence
from itertools import compress, count, islice
from typing import Any

from mendloop_core.concerns import Concern, Severity, refusal
from mendloop_core.kinds import template_changes as changes
from mendloop_core.kinds.row_faults import FAULTS_NOTE
from mendloop_core.kinds.row_places import places_of
from mendloop_core.kinds.template import TemplateEvidence, TemplateInputs, TemplateOutput
from mendloop_core.records import Failure, Fix, FixerName, Option, Reason, RetryContext
from mendloop_core.state import Check, Proposal, Stop
from mendloop_core.text import counted
from mendloop_core.values import Notice, digest_of
from mendloop_worker.kinds.templates.messages import (
    SOURCES_FILE,
    faults_file,
    payloads_file,
    skipped_file,
)
from mendloop_worker.kinds.templates.render_client import Problem, RenderingProcess, RenderResult
from mendloop_worker.kinds.templates.sharing import TemplateSharing
from mendloop_worker.kinds.templates.wording import fix_hint
from mendloop_worker.protocols import Diagnosis, Draft, GiveUp, OwnFixer, Step
from mendloop_worker.review import as_warnings

_PIECE_BYTES = 8 << 20
_PROBLEMS = 40
_ROWS_LISTED = 10_000
_ROWS_NAMED = 5
_FIXERS_ENDS = (Reason.NO_FIXER, Reason.DECLINED, Reason.NO_PROGRESS, Reason.ATTEMPTS_EXHAUSTED)
_BEYOND_REPAIR = {
    frozenset({"setup"}): Stop(reason=Reason.ENVIRONMENT, cause="The file of --jinja failed."),
    frozenset({"language"}): Stop(
        reason=Reason.NO_FIXER, cause="No fixer may change the language that a template writes."
    ),
}


class TemplateKind:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._inputs = TemplateInputs.model_validate(step.state.submission.inputs)
        self._process = RenderingProcess(step, self._inputs)

    @property
    def command(self) -> str:
        return f"mendloop template {self._step.state.submission.title}"

    @property
    def original(self) -> str:
        return self._inputs.template

    @property
    def allows_external_fixers(self) -> bool:
        return self._inputs.manual_fix is None

    def first_check(self) -> Check:
        # Rows that the parent's repairs mend are not to be skipped.
        check = self._check(self.original, may_skip=self._inputs.kept_repairs is None)
        stop = _BEYOND_REPAIR.get(frozenset(problem.rule for problem in _problems(check)))
        return check.replace(stop=stop) if self._inputs.manual_fix is None else check

    def fixers(self) -> Sequence[OwnFixer]:
        if self._inputs.manual_fix is not None:
            return [self._by_hand]
        return [self._from_parent, self._by_rules, self._unless_hopeless]

    def sharing(self) -> TemplateSharing:
        latest = self._step.state.latest
        problems = _problems(latest) if latest else []
        return TemplateSharing(self._inputs, self._process, problems, self._for_guards)

    def draft(self) -> Draft:
        from mendloop_worker.kinds.templates.draft import TemplateDraft

        return TemplateDraft(self._step, self._inputs, self._current)

    def guard(self, proposal: Proposal) -> Sequence[Concern]:
        if why := changes.why_unwritable(self._inputs, proposal.candidate):
            return [refusal("unusable", why)]
        answer = self._process.ask("guard", proposal.candidate, **self._for_guards)
        if answer.fatal and answer.fatal.rule == "setup":
            raise GiveUp(Reason.ENVIRONMENT, f"The template {answer.fatal.message}")
        if answer.fatal:
            return [refusal(answer.fatal.rule, answer.fatal.message)]
        if answer.refusal:
            refused = [refusal(answer.refusal.code, answer.refusal.message, answer.refusal.field)]
            return as_warnings(refused) if proposal.fixer is FixerName.COMMAND else refused
        holds = [
            Concern(
                code=hold.code,
                severity=Severity.REVIEW,
                message=hold.message,
                path=hold.field,
                before=hold.before,
                after=hold.after,
            )
            for hold in answer.holds
        ]
        state = self._step.state
        if proposal.fixer is FixerName.COMMAND:
            holds = as_warnings(holds)
        is_held = any(
            h.severity is Severity.REVIEW and h.code not in state.options.accept for h in holds
        )
        # A held proposal's packet puts "it" before each concern.
        start = "comes with a warning: " if is_held else ""
        return holds + [
            Concern(code=notice.code, severity=Severity.WARN, message=start + notice.message)
            for notice in answer.notices
        ]

    def check(self, proposal: Proposal) -> Check:
        result, latest = self._check(proposal.candidate), self._step.state.latest
        if result.failure and latest:
            pairs = zip(self._failed(latest), self._failed(result), strict=True)
            if broken := [row for row, (was, now) in enumerate(pairs, 1) if now and not was]:
                noun = self._noun
                said = f"{counted(len(broken), noun)} that passed, such as {noun} {broken[0]:,}"
                return result.replace(broke=said)
        included = changes.warnings_about_includes(self._inputs, proposal.candidate)
        return result.replace(warnings=(*included, *result.warnings))

    def verify(self, candidate: str) -> Check:
        return self._check(candidate)

    def diff(self, before: str, after: str) -> str:
        return self._step.secrets.mask_code(changes.diff_of(self._inputs, before, after))

    def fix(self, candidate: str) -> Fix:
        return changes.fix_of(self._inputs, candidate)

    def diagnose(self, stop: Stop) -> Diagnosis:
        latest = self._step.state.latest
        if latest is None:
            return Diagnosis("", (Option.RETRY, Option.ABORT))
        problems, failed = _problems(latest), self._failed(latest)
        lines = [f"{self._noun.title()}s that still fail: {sum(failed):,} of {len(failed):,}."]
        named = {row for problem in problems[:6] for row in problem.first_rows[:_ROWS_NAMED]}
        places = places_of(named, self._inputs.rows, self._step.blobs)
        places = {row: self._step.secrets.mask(place) for row, place in places.items()}
        lines += (_in_a_line(problem, places, self._noun) for problem in problems[:6])
        if more := len(problems[6:]) + ((latest.failure and latest.failure.more_findings) or 0):
            lines.append(f"And {counted(more, 'more problem')}.")
        in_rows = stop.reason in _FIXERS_ENDS and all(p.blame != "template" for p in problems)
        options = [Option.CORRECT_SOURCE, Option.MANUAL_FIX, Option.SKIP_PROBLEMATIC, Option.ABORT]
        if not in_rows and stop.reason is not Reason.BAD_SOURCE_DATA:
            options.insert(0, Option.RETRY)
        return Diagnosis(
            "\n".join(lines),
            tuple(options),
            rows=tuple(islice(compress(count(1), failed), _ROWS_LISTED)),
            reason=Reason.BAD_SOURCE_DATA if in_rows else None,
        )

    @property
    def _noun(self) -> str:
        return "group" if self._inputs.group_by else "row"

    @property
    def _current(self) -> str:
        candidate = self._step.state.candidate
        return self.original if candidate is None else candidate

    @property
    def _for_guards(self) -> dict[str, Any]:
        first, reference = self._step.state.first, self._inputs.reference
        fatal = first and any(problem.rule in ("syntax", "limit") for problem in _problems(first))
        return {
            "reference": reference or self.original,
            "reference_renders": bool(reference) or not fatal,
            "hint": f"{self._inputs.earlier_hints} {self._step.state.options.hint or ''}",
        }

    def _by_hand(self, _: RetryContext) -> Proposal | None:
        assert self._inputs.manual_fix is not None
        summary = "The template that a person gave"
        return Proposal(fixer=FixerName.COMMAND, candidate=self._inputs.manual_fix, summary=summary)

    def _from_parent(self, _: RetryContext) -> Proposal | None:
        state, kept = self._step.state, self._inputs.kept_repairs
        if kept is None or state.memory_tried:
            return None
        summary = f"The repairs of job {state.record.parent}"
        return Proposal(fixer=FixerName.MEMORY, candidate=kept, summary=summary)

    def _by_rules(self, _: RetryContext) -> Proposal | None:
        state = self._step.state
        kept = [a for a in state.record.attempts if a.kept]
        if state.record.attempts and (not kept or kept[-1].fixer is FixerName.RULES):
            return None  # They have seen this very template.
        problems = _problems(state.latest) if state.latest else []
        if any(problem.rule in ("syntax", "limit") for problem in problems):
            return None
        rows = [row for problem in problems for row in problem.first_rows]
        answer = self._process.ask("repair", self._current, failing_rows=rows, **self._for_guards)
        if answer.template is None:
            return None
        return Proposal(
            fixer=FixerName.RULES,
            candidate=answer.template,
            summary="; ".join(answer.changes),
            warnings=answer.notices,
        )

    def _unless_hopeless(self, _: RetryContext) -> None:
        """Spend nothing on rows that no honest template can mend, unless a hint may fill them."""
        state = self._step.state
        problems = _problems(state.latest) if state.latest else []
        if not state.options.hint and all(problem.blame == "data" for problem in problems):
            cause = "What still fails is in the rows: no template can mend it without inventing."
            raise GiveUp(Reason.BAD_SOURCE_DATA, cause)

    def _check(self, template: str, *, may_skip: bool = True) -> Check:
        total = self._inputs.rows.count
        skip = may_skip and self._inputs.skip_problematic
        answer = self._process.ask("check", template, skip=skip)
        failed = b"\1" * total if answer.fatal else (self._process.folder / "failed").read_bytes()
        failures = failed.count(1)
        if failures and not (skip and failures < total):
            return self._failing(answer, failed)
        first, warnings = self._step.state.first, answer.notices
        if failures:
            skipped = counted(failures, self._noun)
            said = f"{skipped} skipped. With --out, they are written beside it."
            warnings += (Notice(code="rows_skipped", message=said),)
        output = TemplateOutput(
            payloads=self._stored(payloads_file), skipped=self._stored(skipped_file)
        )
        evidence = TemplateEvidence(
            seconds=round(answer.seconds, 3),
            rows=total,
            rows_failed_before=sum(self._failed(first)) if first and first.failure else failures,
            rows_skipped=failures,
            template_sha256=digest_of(template),
            group_by=self._inputs.group_by,
        )
        return Check(evidence=evidence, warnings=warnings, output=output.model_dump(mode="json"))

    def _failing(self, answer: RenderResult, failed: bytes) -> Check:
        problems = [answer.fatal] if answer.fatal else list(answer.groups)
        marks = sorted(f"{p.field} {p.rule} {p.rows} {p.message}" for p in problems)
        more = len(problems[_PROBLEMS:]) or None
        # Those that a fixer can mend come first, so that a long list cannot hide them.
        problems = sorted(problems, key=lambda problem: problem.blame != "template")[:_PROBLEMS]
        return Check(
            failure=Failure(
                signature=f"v1:{digest_of(*marks)[:16]}",
                findings=tuple(problem.finding() for problem in problems),
                more_findings=more,
            ),
            logs="\n\n".join(_in_full(problem, fix_hint(problem.rule)) for problem in problems),
            warnings=answer.notices,
            notes={
                "failed": self._step.blobs.put(zlib.compress(failed)),
                FAULTS_NOTE: self._stored_faults() if any(p.rows for p in answer.groups) else None,
                "problems": [
                    p.replace(examples=p.examples[:1]).model_dump(mode="json") for p in problems
                ],
            },
        )

    def _stored(self, name_of: Callable[[int], str]) -> tuple[str, ...]:
        """Store a kind of file in pieces of whole lines."""
        digests = []
        for name in map(name_of, range(len(self._inputs.rows.chunks))):
            with (self._process.folder / name).open("rb") as file:
                while piece := file.read(_PIECE_BYTES) + file.readline():
                    digests.append(self._step.blobs.put(piece))
        return tuple(digests)

    def _stored_faults(self) -> str:
        names = [SOURCES_FILE, *map(faults_file, range(len(self._inputs.rows.chunks)))]
        lines = ((self._process.folder / name).read_bytes() for name in names)
        return self._step.blobs.put(b"".join(gzip.compress(line, 6, mtime=0) for line in lines))

    def _failed(self, check: Check) -> bytes:
        return zlib.decompress(self._step.blobs.get(str(check.notes["failed"])))


def _problems(check: Check) -> list[Problem]:
    stored = check.notes.get("problems")
    return [Problem.model_validate(each) for each in stored] if isinstance(stored, list) else []


def _in_a_line(problem: Problem, places: Mapping[int, str], noun: str) -> str:
    numbers = problem.first_rows[:_ROWS_NAMED]
    more = f" and {problem.rows - _ROWS_NAMED:,} more" if problem.rows > _ROWS_NAMED else ""
    rows = ", ".join(map(str, numbers)) + (more if numbers else "")
    where = f" in {noun}{'s' if problem.rows > 1 else ''} {rows}" if rows else ""
    cells = "; ".join(f"column {column} is {value}" for column, value in problem.cells)
    got = cells or "".join(f"got {value}" for _, value in problem.examples if value != "null")
    cause = f" ({problem.cause})" if problem.cause else ""
    said = f"{problem.field} {problem.message}{where}{got and ': '}{got}{cause}"
    found = "".join(_where_to_find(noun, row, places[row]) for row in numbers[:2] if row in places)
    return f"{said}. Expected {problem.expected}.{found}"


def _where_to_find(noun: str, number: int, place: str) -> str:
    """A row of a JSON array has no line, so its place is only a cell."""
    how = "at" if place.startswith("line") else "the one with"
    return f" {noun.title()} {number} is {how} {place}."


def _in_full(problem: Problem, fix: str) -> str:
    # A lookup table needs every value, and anything else only a few.
    shown = 40 if problem.rule in ("enum", "const") or problem.blame == "likely_data" else 6
    got = ", ".join(f"{value} (row {row})" for row, value in problem.examples[:shown])
    if problem.rule == "example":
        got, fix = "another value", "Work the field out from its columns, as the examples show."
    elif problem.blame == "template" and problem.cause:
        fix = f"{fix} The rows are not at fault ({problem.cause})."
    elif problem.blame == "data":
        fix = f"The rows are at fault ({problem.cause}). Unless the hint gives a value, leave it."
    return "\n".join(
        [
            f"Field: {problem.field} {problem.finding().message}",
            f"Expected: {problem.expected}",
            f"Got: {got or 'no payload'}",
            f"Fix: {fix}",
        ]
    )
