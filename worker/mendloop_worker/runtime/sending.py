"""Makes one try at delivering a message, and works out when the next is due."""

import ssl
from dataclasses import dataclass

from pydantic import JsonValue

from mendloop_core.records import JobRecord, Notification
from mendloop_core.state import JobState
from mendloop_core.values import digest_of
from mendloop_worker.runtime.chat_addresses import NOT_UNDERSTOOD, apprise_address
from mendloop_worker.runtime.step import LeasedStep

TEXT_CHARACTERS = 1_000

_TIMEOUT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 300
_TRIES = 300  # About a day.

# Look-alikes for what chat services read as a mention, a link or markup.
_INERT = str.maketrans("<>@`*~[]&", "\u2039\u203a\uff20\u02cb\u2217\u223c\u27e6\u27e7\uff06")


@dataclass(frozen=True)
class Message:
    key: str
    """The same in every try."""
    text: str
    """Its first line is the title."""
    fields: dict[str, JsonValue]
    """What a webhook gets beside the text."""
    link: str | None = None
    """To the review page. It is also the text's last line."""


def inert(text: str) -> str:
    return text.translate(_INERT)


def unique_id(record: JobRecord) -> str:
    """A job's own ID comes again if its `--key` is used after a prune."""
    return digest_of(record.id, record.created_at.isoformat())[:12]


def job_link(server: str | None, job_id: str) -> str | None:
    return f"{server}/jobs/{job_id}" if server else None


def try_to_send(step: LeasedStep, message: Message) -> Notification:
    """Returns the job's notification as it stands after this try."""
    error: str | None = "this worker has no MENDLOOP_NOTIFY_URL"
    if secret := step.settings.notify_url:
        url = secret.get_secret_value()
        step.claim.confirm()
        try:
            error = step.blocking(lambda: _send(url, message), 2 * _TIMEOUT_SECONDS)
        except Exception as failure:
            error = f"the receiver was not reached ({_cause_of(failure)})"
    return _with_try(step, error)


def _with_try(step: LeasedStep, error: str | None) -> Notification:
    before = step.state.record.notification or Notification()
    tries = before.tries + 1
    status = "delivered" if error is None else "failed" if tries >= _TRIES else "pending"
    return before.replace(status=status, tries=tries, error=error)


def after_try(step: LeasedStep, notification: Notification) -> JobState:
    """The job with no step to come, or with a pause before its next try."""
    state = step.state.with_record(notification=notification)
    if notification.status != "pending":
        return state.replace(stage=None)
    pause = min(2.0 ** (notification.tries - 2), _LONGEST_PAUSE_SECONDS)
    return state.replace(not_before=step.claim.now + pause)


def after_fault(step: LeasedStep, fault: Exception) -> JobState:
    """A fault of the step counts as a try, unless it came after a digest's last one."""
    told = step.state.record.notification
    if told and told.status != "pending":
        return step.state.replace(not_before=step.claim.now + step.settings.hold_seconds)
    return after_try(step, _with_try(step, f"it was not sent ({type(fault).__name__})"))


def _cause_of(failure: BaseException) -> str:
    """In the system's words. The HTTP client's may quote the URL, which is a secret."""
    cause: BaseException | None = failure
    while cause:
        if isinstance(cause, ssl.SSLError):
            return f"TLS: {getattr(cause, 'reason', None) or type(cause).__name__}"
        if isinstance(cause, OSError) and cause.strerror:
            return cause.strerror
        cause = cause.__cause__ or cause.__context__
    return type(failure).__name__


def _send(url: str, message: Message) -> str | None:
    """Returns why it was not delivered."""
    if address := apprise_address(url):
        return _apprise(address, message)
    return _post(url, message)


def _post(url: str, message: Message) -> str | None:
    import httpx2

    link = {"url": message.link} if message.link else {}
    response = httpx2.post(
        url,
        json={**message.fields, **link, "text": message.text},
        headers={"Idempotency-Key": message.key},
        timeout=_TIMEOUT_SECONDS,
    )
    return None if response.is_success else f"the receiver answered {response.status_code}"


def _apprise(url: str, message: Message) -> str | None:
    from apprise import Apprise, NotifyFormat, NotifyType
    from apprise.conversion import convert_between

    if not (service := Apprise.instantiate(url)):
        return NOT_UNDERSTOOD
    title, _, body = message.text.partition("\n")
    form = NotifyFormat.TEXT
    if message.link and service.resolve_format(form) is NotifyFormat.MARKDOWN:
        # Escaped like the rest, it would be no link.
        body = body.removesuffix(message.link)
        body = convert_between(form, NotifyFormat.MARKDOWN, body)  # type: ignore[no-untyped-call]
        body, form = f"{body}\n[Open in mendloop]({message.link})", NotifyFormat.MARKDOWN
    sent = Apprise(service).notify(
        body=body, title=title, notify_type=NotifyType.FAILURE, body_format=form
    )
    return None if sent else "the service did not take the message"
