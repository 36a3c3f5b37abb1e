"""Turns what a user asks for into the stored form of a new job."""

import json
import logging
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex
from typing import TypeVar

from mendloop.kinds import kind_named
from mendloop_core.errors import BadInput, MendloopError
from mendloop_core.ledger import Ledger
from mendloop_core.prices import Prices
from mendloop_core.records import JobRecord, Reason
from mendloop_core.secrets import Secrets, hide_secrets, secrets_in_command
from mendloop_core.settings import JOB_DEFAULTS, Settings
from mendloop_core.state import JobState, Stage, Stop, Submission
from mendloop_core.store import Store
from mendloop_core.text import one_line
from mendloop_core.values import Job, JobOptions, StoredOptions, digest_of

Options = TypeVar("Options", bound=JobOptions)


def job_id_for(key: str | None) -> str:
    """A key names its job, so the store's one atomic create makes submissions idempotent."""
    return digest_of("key", key)[:16] if key else token_hex(6)


def settled(job: Job, settings: Settings) -> Job:
    """The job with absolute paths, and the settings' defaults for what it leaves unsaid."""
    unsaid = (JOB_DEFAULTS & type(job).model_fields.keys()) - job.model_fields_set
    defaults = {name: value for name in unsaid if (value := getattr(settings, name)) is not None}
    job = storable(job.replace(**defaults).under(Path.cwd()))
    # With Redis, only the worker knows which model it asks.
    is_capped_here = job.max_cost and not settings.redis_url and _may_ask_the_model(job)
    if is_capped_here and (why := Prices(settings.provider, settings.model).why_no_cap()):
        raise BadInput(why)
    return job


def _may_ask_the_model(job: Job) -> bool:
    is_its_fixer = not job.agent and job.kind not in ("audit", "commit")
    return is_its_fixer or getattr(job, "judge", None) == "model"


@contextmanager
def captured(ledger: Ledger, jobs: Sequence[Job], *, portable: bool) -> Iterator[list[JobState]]:
    """Read every job's inputs before any is queued. A job whose key is known is not read.

    The jobs are to be stored inside the block. Of one that is not, nothing is left.
    """
    store, states = ledger.store, []
    new: list[tuple[str, JobState]] = []
    with ExitStack() as afterwards:
        for job in jobs:
            job_id = job_id_for(job.key)
            if job.key and (known := ledger.read(job_id)):
                states.append(known.state)
                _say_that_it_is_known(known.state.record)
                continue
            # A keyed ID may be another producer's too, so its blobs have an owner of their own.
            owner = job_id_for(None) if job.key else job_id
            afterwards.callback(_drop_unless_stored, store, owner)
            submission = kind_named(job.kind).capture(job, ledger.blobs(owner), portable=portable)
            states.append(new_state(job_id, job.kind, options_of(job), submission))
            new.append((owner, states[-1]))
        if new:
            store.require_room(sum(len(state.model_dump_json()) for _, state in new))
        for owner, state in new:
            if owner != state.record.id:
                afterwards.callback(_settle_keyed, store, owner, state.record.id)
                store.share_blobs(owner, state.record.id)
        yield states


def _say_that_it_is_known(record: JobRecord) -> None:
    logging.getLogger("mendloop").info(
        "Job %s of %s UTC already has this key, so no input is read and no other job starts.",
        record.id,
        f"{record.created_at:%Y-%m-%d %H:%M}",
    )


def _drop_unless_stored(store: Store, owner: str) -> None:
    with suppress(MendloopError):  # Pruning removes what is left.
        store.delete(owner, 0, {})


def _settle_keyed(store: Store, owner: str, job_id: str) -> None:
    """A stored job gets its blobs again, in case a producer that failed has just dropped them."""
    with suppress(MendloopError):
        if not store.delete(job_id, 0, {}):
            store.share_blobs(owner, job_id)


def only_escalating(kind: str, options: StoredOptions, title: str, cause: str) -> JobState:
    """A job that tells of an error which nobody is there to see."""
    nothing = Submission(title=title, inputs={}, fingerprint="", subject="")
    stop = Stop(reason=Reason.ENVIRONMENT, cause=hide_secrets(cause))
    state = new_state(job_id_for(options.key), kind, options, nothing)
    return state.replace(stage=Stage.ESCALATE, stop=stop)


def storable(options: Options) -> Options:
    for name, value in options:
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str | Path) and re.search("[\0\ud800-\udfff]", str(text)):
                raise BadInput(f"{name.rstrip('_')} holds a NUL, or bytes that are not UTF-8")
    return options


def options_of(job: JobOptions) -> StoredOptions:
    return StoredOptions(**{name: getattr(job, name) for name in JobOptions.model_fields})


def new_state(job_id: str, kind: str, options: StoredOptions, submission: Submission) -> JobState:
    given = [*submission.secrets, *secrets_in_command([options.agent or ""])]
    secrets = Secrets.of_process().adding(given)
    # A worker has another environment, so it is told which words of the job are secret.
    stored = json.dumps([submission.inputs, options.agent, options.hint])
    submission = submission.replace(secrets=tuple(sorted(secrets.found_in(stored))))
    record = JobRecord(
        id=job_id,
        kind=kind,
        title=one_line(secrets.mask(submission.title)),
        queue=options.queue,
        created_at=datetime.now(UTC),
        warnings=submission.warnings,
    )
    host = socket.gethostname()
    return JobState(record=record, options=options, submission=submission, host=host)
