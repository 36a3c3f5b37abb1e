"""The notify step of a job whose batch has one notification for all its escalations."""

from contextlib import suppress

from mendloop_core.batches import Batch
from mendloop_core.errors import UnreadableData
from mendloop_core.records import Notification
from mendloop_core.state import JobState, Stage
from mendloop_worker.runtime.digest_message import digest_message
from mendloop_worker.runtime.sending import after_try, try_to_send, unique_id
from mendloop_worker.runtime.step import LeasedStep


def send_digest(step: LeasedStep) -> JobState:
    """Send the digest if that falls to this job and the batch has ended, or else look again later.

    The sender stores each result before it copies that to the others, and ends last. So one that
    dies half way is not pruned, and its next step finishes the copying without sending again.
    """
    batch = Batch(step.ledger, step.state)
    if not (step.state.digest_covers or _become_sender(step, batch)):
        return step.state.replace(not_before=step.claim.now + step.settings.hold_seconds)
    covered, result = step.state.digest_covers, step.state.record.notification
    assert result
    if result.status == "pending":
        escalated, server = list(batch.jobs(covered)), step.settings.public_url
        message = digest_message(result.digest or "", escalated, len(batch.ids), server)
        result = try_to_send(step, message)
        step.claim.write(lambda state: state.with_record(notification=result))
    for job_id in covered:
        if job_id != step.state.record.id:
            _copy_result(step, job_id, result)
    return after_try(step, result)


def _become_sender(step: LeasedStep, batch: Batch) -> bool:
    """Store what the digest covers before its first try, so that one key has one content.

    A job that a stalled producer stores after that gets a further digest, with a key of its own.
    """
    record = step.state.record
    if not (batch.may_be_sender() and batch.has_ended()):
        return False
    covered = tuple(job.record.id for job in batch.pending())
    if covered[:1] != (record.id,):
        return False
    covered += tuple(job.record.id for job in batch.untold())
    notification = Notification(digest=unique_id(record))
    step.claim.write(
        lambda state: state.replace(digest_covers=covered).with_record(notification=notification)
    )
    return True


def _copy_result(step: LeasedStep, job_id: str, result: Notification) -> None:
    def told(state: JobState, _: float) -> JobState | None:
        if state.stage is not Stage.NOTIFY or state.batch != step.state.batch:
            return None
        # A worker that holds this job is only looking at the batch, and loses nothing.
        state = state.with_record(notification=result).replace(lease=None)
        return state if result.status == "pending" else state.replace(stage=None, due=None)

    step.claim.confirm()
    with suppress(UnreadableData):
        step.ledger.change(job_id, told)
