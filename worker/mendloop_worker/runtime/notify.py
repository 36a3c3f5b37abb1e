"""Delivers an escalation's one notification, again and again under one key until it is taken."""

from mendloop_core.records import JobRecord, Notification
from mendloop_core.state import JobState
from mendloop_core.text import one_line, shorten
from mendloop_worker.runtime.step import LeasedStep

_TIMEOUT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 300
_TRIES = 300  # About a day.
_TEXT_CHARACTERS = 1_000

# Look-alikes for what chat services read as a mention, a link or markup.
_INERT = str.maketrans("<>@`*~[]&", "\u2039\u203a\uff20\u02cb\u2217\u223c\u27e6\u27e7\uff06")


def notify(step: LeasedStep) -> JobState:
    record = step.state.record
    tries = (record.notification.tries if record.notification else 0) + 1
    error: str | None = "this worker has no MENDLOOP_NOTIFY_URL"
    if secret := step.settings.notify_url:
        url = secret.get_secret_value()
        send = _post if url.lower().startswith(("http://", "https://")) else _apprise
        step.claim.confirm()
        try:
            error = step.blocking(lambda: send(url, record), 2 * _TIMEOUT_SECONDS)
        except Exception as failure:
            # Its message may quote the URL, which is a secret.
            error = f"the receiver was not reached ({type(failure).__name__})"
    state = step.state
    if error is None:
        done = Notification(status="delivered", tries=tries)
        return state.with_record(notification=done).replace(stage=None)
    if tries >= _TRIES:
        failed = Notification(status="failed", tries=tries, error=error)
        return state.with_record(notification=failed).replace(stage=None)
    pause = min(2.0 ** (tries - 2), _LONGEST_PAUSE_SECONDS)
    pending = Notification(tries=tries, error=error)
    return state.with_record(notification=pending).replace(not_before=step.claim.now + pause)


def notification_text(record: JobRecord) -> str:
    assert record.escalation
    head = f"mendloop: {record.kind} job {record.id} needs a person ({record.escalation.reason})"
    foot = f"Details and options: mendloop show {record.id}"
    lines = [record.title, *record.escalation.root_cause.splitlines()]
    body = "\n".join(one_line(line, 300) for line in lines).translate(_INERT)
    return "\n".join([head, shorten(body, _TEXT_CHARACTERS - len(head) - len(foot) - 2), foot])


def _post(url: str, record: JobRecord) -> str | None:
    import httpx2

    body = record.model_dump(mode="json", include={"id", "kind", "escalation"})
    response = httpx2.post(
        url,
        json={**body, "text": notification_text(record)},
        headers={"Idempotency-Key": f"mendloop-{record.id}"},
        timeout=_TIMEOUT_SECONDS,
    )
    return None if response.is_success else f"the receiver answered {response.status_code}"


def _apprise(url: str, record: JobRecord) -> str | None:
    from apprise import Apprise, NotifyFormat, NotifyType

    services = Apprise()
    if not services.add(url):
        return "Apprise does not understand MENDLOOP_NOTIFY_URL"
    title, _, body = notification_text(record).partition("\n")
    sent = services.notify(
        body=body, title=title, notify_type=NotifyType.FAILURE, body_format=NotifyFormat.TEXT
    )
    return None if sent else "the service did not take the message"
