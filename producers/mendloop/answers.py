"""Turns a person's answer to an escalation into a linked job, and the same answer into one job."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from mendloop import intake
from mendloop.answer_links import link_answers
from mendloop.dispatch import Dispatch
from mendloop.kinds import kind_named
from mendloop.out_paths import Writer
from mendloop_core.errors import BadInput
from mendloop_core.ledger import Ledger
from mendloop_core.parsing import parse
from mendloop_core.records import GivenAnswer, JobRecord, Option, Status
from mendloop_core.secrets import Secrets
from mendloop_core.state import JobState, Submission
from mendloop_core.text import one_line
from mendloop_core.values import JobOptions, digest_of

log = logging.getLogger("mendloop")


@dataclass(frozen=True)
class Answer:
    option: Option
    file: Path | None = None
    out: Path | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    """Options that replace those of the escalated job."""


def require_answerable(record: JobRecord, option: Option) -> None:
    if not record.escalation:
        raise BadInput(f"job {record.id} is {record.status}: only an escalation can be resolved")
    offered = [each.option for each in record.escalation.next_options]
    if option is Option.APPROVE and option not in offered:
        raise BadInput(
            f"job {record.id} holds no proposal to approve: it escalated as "
            f"{record.escalation.reason}. Its options are {', '.join(offered)}."
        )


def start_answers(
    dispatch: Dispatch, parents: Sequence[JobState], answer: Answer, *, detach: bool
) -> list[JobState]:
    """Queue a linked job for each, or find the one that the same answer has started."""
    ledger = dispatch.ledger
    states = [_linked_job(ledger, parent, answer) for parent in parents]
    if detach and not answer.out:  # Nobody waits, so the parent's service is to write the file.
        pairs = zip(states, parents, strict=True)
        states = [state.replace(deliverer=parent.deliverer) for state, parent in pairs]
    started = dispatch.enqueue_all(states, detach=detach)
    pairs = zip(parents, started, strict=True)
    link_answers(ledger, [(old, new) for old, new in pairs if _answers(new, old)])
    return started


def _answers(job: JobState, parent: JobState) -> bool:
    """A key may name a job that answers another, even a pruned one with the parent's ID."""
    family = Writer.answering(parent).family
    if job.record.parent == parent.record.id and (job.family or family) == family:
        return True
    said = "Job %s is not answered: the key names job %s, which was started for something else."
    log.warning(said, parent.record.id, job.record.id)
    return False


def _linked_job(ledger: Ledger, parent: JobState, answer: Answer) -> JobState:
    option = answer.option
    require_answerable(parent.record, option)
    if option.takes_file != (answer.file is not None):
        raise BadInput(f"{option} takes {'a FILE' if option.takes_file else 'no FILE'}")
    if option is not Option.ABORT and not parent.submission.inputs:
        raise BadInput(
            f"job {parent.record.id} never started. Mend its cause, and run it by its name."
        )
    if answer.out and not kind_named(parent.record.kind).writes_output:
        raise BadInput(f"--out is for templates, and this is a {parent.record.kind} job")
    options = _options(parent, answer)
    # The job's ID depends on what is captured, so its blobs have another owner until then.
    owner = intake.job_id_for(None)
    try:
        submission = _submission(ledger, parent, answer, owner)
        job_id = _linked_id(ledger, parent, answer, options, submission)
        ledger.store.share_blobs(owner, job_id)
    finally:
        ledger.store.delete(owner, 0, {})
    state = intake.new_state(job_id, parent.record.kind, intake.options_of(options), submission)
    state = state.with_record(parent=parent.record.id, answer=_as_recorded(answer, state))
    heir = Writer.answering(parent)
    state = state.replace(family=heir.family, out_named_by=None if answer.out else heir.named_by)
    if option is Option.APPROVE:
        state = state.replace(approved=parent.held)
    elif option is Option.ABORT:
        state = state.ended(Status.CANCELLED)
    return state


def _as_recorded(answer: Answer, linked: JobState) -> GivenAnswer:
    """A hint that the job only inherits is no part of the answer."""
    mask = Secrets.of_process().adding(linked.submission.secrets).mask
    hint = linked.options.hint if "hint" in answer.changes else None
    return GivenAnswer(
        option=answer.option,
        hint=mask(hint) if hint else None,
        file_name=one_line(mask(answer.file.name), 255) if answer.file else None,
    )


def _options(parent: JobState, answer: Answer) -> JobOptions:
    values = {name: getattr(parent.options, name) for name in JobOptions.model_fields}
    values |= {"key": None} if parent.is_local else {"key": None, "artifacts": None}
    values["digest"] = False  # That was asked of the parent's batch.
    options = parse(JobOptions, {**values, **answer.changes, "fresh": True}, "resolve")
    options = options.replace(accept=list(dict.fromkeys([*parent.options.accept, *options.accept])))
    return intake.storable(options.under(Path.cwd()))


def _submission(ledger: Ledger, parent: JobState, answer: Answer, owner: str) -> Submission:
    submission = parent.submission
    if answer.option is not Option.ABORT:
        ledger.store.share_blobs(parent.record.id, owner)
        kind = kind_named(parent.record.kind)
        submission = kind.answer(parent, answer.option, answer.file, ledger.blobs(owner))
    if not parent.is_local:
        submission = submission.replace(out=None, auto_apply=False)
    return submission.replace(out=answer.out or submission.out)


def _linked_id(
    ledger: Ledger, parent: JobState, answer: Answer, options: JobOptions, submission: Submission
) -> str:
    """Equal answers get equal IDs, so the store's atomic create settles a race between them."""
    option = answer.option
    parts = [parent.record.id, parent.record.created_at.isoformat(), option.value]
    if option is Option.APPROVE or (option is Option.ABORT and not options.key):
        return digest_of(*parts)[:12]
    if options.key:
        return intake.job_id_for(options.key)
    parts += [submission.fingerprint, str(submission.out), options.model_dump_json()]
    if answer.out:  # It writes where an answer that only inherits the path would not.
        parts.append("its own out")
    ids = (digest_of(*parts, str(repeat))[:12] for repeat in count())
    return next(each for each in ids if not _has_ended(ledger, each))


def _has_ended(ledger: Ledger, job_id: str) -> bool:
    found = ledger.read(job_id)
    return bool(found and found.state.record.finished)
