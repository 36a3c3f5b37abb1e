"""The producer's side of template jobs."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mendloop.editable_files import EditableFiles
from mendloop.kinds import Display, FileName, JobFile, JobKind
from mendloop.kinds.templates.applying import apply_repair, as_applied
from mendloop.kinds.templates.bad_rows import bad_rows_csv, has_bad_rows
from mendloop.kinds.templates.capture import (
    files_of,
    inline_inputs,
    inputs_from_files,
    with_manual_fix,
)
from mendloop.kinds.templates.correct_source import with_corrected_rows
from mendloop.kinds.templates.feedback import feedback
from mendloop.kinds.templates.output import refuse_as_output, write_payloads
from mendloop.kinds.templates.skipped import skipped_csv
from mendloop_core.errors import BadInput
from mendloop_core.kinds.template import (
    InlineTemplateJob,
    TemplateInputs,
    TemplateJob,
    TemplateOutput,
)
from mendloop_core.kinds.template_changes import diff_of
from mendloop_core.records import FixerName, Option, RetryOutcome
from mendloop_core.state import JobState, Submission
from mendloop_core.values import Blobs, Notice, digest_of

if TYPE_CHECKING:
    from mendloop_worker.protocols import Kind, Step

_INLINE = "an inline template"


class Templates(JobKind):
    job = TemplateJob
    display = Display(
        uploads={
            Option.MANUAL_FIX: "Check my template",
            Option.CORRECT_SOURCE: "Use corrected rows",
        },
        fix_name="template",
        is_red_until_applied=False,
        shows_logs=False,
        feedback=feedback,
    )
    writes_output = True

    def open(self, step: "Step") -> "Kind":
        from mendloop_worker.kinds.templates.kind import TemplateKind

        return TemplateKind(step)

    def warm_up(self) -> None:
        from mendloop_worker.kinds.templates.render_client import start_ahead

        start_ahead()

    def capture(
        self, job: TemplateJob | InlineTemplateJob, blobs: Blobs, *, portable: bool
    ) -> Submission:
        notices: list[Notice] = []
        if isinstance(job, InlineTemplateJob):
            inputs, title = inline_inputs(job, blobs, notices), _INLINE
        else:
            inputs, title = inputs_from_files(job, blobs, notices), _title(job.template, job.rows)
        setup = filter(None, (inputs.jinja, inputs.group_by))
        return Submission(
            title=title,
            inputs=inputs.model_dump(mode="json"),
            fingerprint=_fingerprint(inputs),
            subject=digest_of("template", inputs.template, inputs.schema_blob, *setup),
            warnings=tuple(notices),
            out=getattr(job, "out", None),
            auto_apply=getattr(job, "auto_confirm_fixes", False),
        )

    def answer(
        self, parent: JobState, option: Option, file: Path | None, blobs: Blobs
    ) -> Submission:
        if option is Option.APPROVE:
            return parent.submission
        old, notices = _inputs(parent), [*parent.submission.warnings, *parent.kept_warnings]
        by_hand = any(
            each.fixer is FixerName.COMMAND and each.kept for each in parent.record.attempts
        )
        inputs = old.replace(
            kept_repairs=parent.candidate,
            manual_fix=None,
            reference=(by_hand and old.manual_fix) or old.reference,
            earlier_hints=f"{old.earlier_hints} {parent.options.hint or ''}".strip(),
            skip_problematic=option is Option.SKIP_PROBLEMATIC,
        )
        title = parent.submission.title
        if option is Option.CORRECT_SOURCE and file:
            refuse_as_output(parent.submission.out, [file])
            inputs = with_corrected_rows(parent, inputs, file, blobs, notices)
            title = _title(old.template_path, file)
        elif option is Option.MANUAL_FIX and file:
            inputs = with_manual_fix(inputs, file, is_local=parent.is_local)
        elif option is Option.REVERT:
            raise BadInput("revert is an option for builds, and this is a template job")
        return parent.submission.replace(
            title=title,
            inputs=inputs.model_dump(mode="json"),
            fingerprint=_fingerprint(inputs),
            warnings=tuple(dict.fromkeys(notices)),
        )

    def diff(self, state: JobState) -> str:
        inputs = _inputs(state)
        return diff_of(inputs, inputs.template, state.candidate or "")

    def apply(self, state: JobState, blobs: Blobs, *, branch: bool) -> str:
        inputs = _inputs(state)
        if branch:
            raise BadInput("--branch is for builds, and this is a template job")
        if inputs.template_path is None:
            raise BadInput(f"job {state.record.id} names no file: its record holds the template")
        return apply_repair(inputs.template, state.candidate or "", inputs.paths)

    def files(self, state: JobState) -> Mapping[FileName, JobFile]:
        record, files = state.record, dict[FileName, JobFile]()
        if has_bad_rows(state):
            files["bad-rows"] = JobFile(".bad-rows.csv", partial(bad_rows_csv, state))
        if record.outcome is not RetryOutcome.SUCCESS:
            return files
        inputs, output = _inputs(state), _output(state)
        files["payloads"] = JobFile(".jsonl", lambda blobs: map(blobs.get, output.payloads))
        if output.skipped:
            files["skipped"] = JobFile(".skipped.csv", partial(skipped_csv, output, inputs.rows))
        files |= JobFile.of_fix(record)
        if record.fix and record.fix.patch is None and state.is_local:
            text = record.fix.template or ""
            files["fix"] = JobFile(".j2", lambda _: [as_applied(text, inputs.template_path)])
        return files

    def write_output(
        self, state: JobState, blobs: Blobs, out: Path, editable: EditableFiles
    ) -> Mapping[Path, int]:
        inputs = _inputs(state)
        return write_payloads(_output(state), inputs.rows, blobs, out, files_of(inputs), editable)


def _title(template: Path | None, rows: Path) -> str:
    return f"{template.name if template else _INLINE} on {rows.name}"


def _inputs(state: JobState) -> TemplateInputs:
    return TemplateInputs.model_validate(state.submission.inputs)


def _output(state: JobState) -> TemplateOutput:
    assert state.latest
    return TemplateOutput.model_validate(state.latest.output)


def _fingerprint(inputs: TemplateInputs) -> str:
    return digest_of(inputs.model_dump_json(exclude={"other_paths"}))
