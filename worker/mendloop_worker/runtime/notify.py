"""Delivers an escalation's one notification, again and again under one key until it is taken."""

from mendloop_core.records import JobRecord
from mendloop_core.state import JobState
from mendloop_core.text import one_line, shorten
from mendloop_worker.runtime.digest import send_digest
from mendloop_worker.runtime.sending import (
    TEXT_CHARACTERS,
    Message,
    after_try,
    inert,
    job_link,
    try_to_send,
    unique_id,
)
from mendloop_worker.runtime.step import LeasedStep


def notify(step: LeasedStep) -> JobState:
    if step.state.batch:
        return send_digest(step)
    record = step.state.record
    fields = record.model_dump(mode="json", include={"id", "kind", "escalation"})
    link = job_link(step.settings.public_url, record.id)
    key = f"mendloop-{record.id}" + (f"-{unique_id(record)}" if step.state.options.key else "")
    message = Message(key, notification_text(record, link), fields, link)
    return after_try(step, try_to_send(step, message))


def notification_text(record: JobRecord, link: str | None = None) -> str:
    assert record.escalation
    head = f"mendloop: {record.kind} job {record.id} needs a person ({record.escalation.reason})"
    foot = f"Details and options: mendloop show {record.id}"
    foot += f"\n{link}" if link else ""
    lines = [record.title, *record.escalation.root_cause.splitlines()]
    body = inert("\n".join(one_line(line, 300) for line in lines))
    return "\n".join([head, shorten(body, TEXT_CHARACTERS - len(head) - len(foot) - 2), foot])
