"""What each sort of address is sent. The services' hosts are answered on loopback."""

import ssl
from unittest.mock import Mock
from urllib.parse import parse_qs, urlsplit

import pytest
from requests.adapters import HTTPAdapter

from mendloop import BadInput, Client
from mendloop_worker.runtime.chat_addresses import apprise_address
from tests.support.templates import sizes_job
from tests.support.tools import mendloop, until

SERVER = "https://mendloop.example.com"
INVOKE = "workflows/0a1b2c/triggers/manual/paths/invoke"
SIGNED = "sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=Ab-c_9"
LOGIC_APP = (
    f"https://prod-12.westeurope.logic.azure.com:443/{INVOKE}?api-version=2016-06-01&{SIGNED}"
)
PLATFORM = f"https://default1.2a.environment.api.powerplatform.com:443/powerautomate/automations/direct/{INVOKE}?api-version=1&{SIGNED}"


def embedded_text(body):
    return "{title}\n{description}".format(**body["embeds"][0])


def card_text(body):
    [attachment] = body["attachments"]
    assert attachment["content"]["type"] == "AdaptiveCard"
    return "\n".join(block.get("text", "") for block in attachment["content"]["body"])


@pytest.mark.parametrize(
    ("address", "text_of"),
    [
        (LOGIC_APP, card_text),
        (PLATFORM, card_text),
        ("https://discord.com/api/webhooks/123/aB_c-9", lambda body: body["content"]),
        (
            "https://discord.com/api/webhooks/123/aB_c-9?thread_id=77",
            embedded_text,
        ),
        (
            "https://chat.googleapis.com/v1/spaces/AAQA-b_1/messages?key=AIza-x&token=a_b-C%3D",
            lambda body: body.pop("text") if set(body) == {"key", "text"} else "",
        ),
    ],
    ids=["logic app", "power platform", "discord", "discord thread", "google chat"],
)
def test_a_pasted_address_gets_its_services_format_and_a_link(
    address, text_of, receiver, run, monkeypatch
):
    asked, send = [], HTTPAdapter.send

    def on_loopback(adapter, request, **how):
        asked.append(urlsplit(request.url))
        request.url = receiver.url
        return send(adapter, request, **{**how, "proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", on_loopback)
    monkeypatch.setenv("HTTPS_PROXY", receiver.url)  # Whatever else is sent stays on loopback too.
    monkeypatch.setenv("MENDLOOP_NOTIFY_URL", address)
    monkeypatch.setenv("MENDLOOP_PUBLIC_URL", f"{SERVER}/")
    record = run(sizes_job())

    assert record.notification.status == "delivered"
    [body], [url], pasted = receiver.received, asked, urlsplit(address)
    assert (url.hostname, url.path) == (pasted.hostname, pasted.path)
    assert parse_qs(url.query) == parse_qs(pasted.query)
    text = text_of(body)
    assert f"job {record.id} needs a person" in text
    assert f"{SERVER}/jobs/{record.id}" in text.splitlines()[-1]


@pytest.mark.parametrize(
    "address",
    [
        "https://hooks.slack.com/services/T0/B0/token",
        "https://discord.com/api/webhooks/123/token/slack",
        "https://discord.com.example.com/api/webhooks/123/token",
        "https://example.com/chat.googleapis.com/v1/spaces/A/messages?key=k&token=t",
        f"{LOGIC_APP}#json",
    ],
)
def test_other_addresses_keep_the_json(address):
    assert apprise_address(address) is None


def test_discords_other_addresses_are_known():
    assert apprise_address("https://ptb.discord.com/api/v10/webhooks/1/t") == "discord://1/t/"


def test_the_json_and_a_digest_have_links(receiver, run, monkeypatch):
    monkeypatch.setenv("MENDLOOP_PUBLIC_URL", SERVER)
    record = run(sizes_job())
    with Client() as client:
        [batched] = client.submit_all([sizes_job(fresh=True)], digest=True)
        client.wait(batched.id)
    single, digest = receiver.received
    assert single["url"] == single["text"].splitlines()[-1] == f"{SERVER}/jobs/{record.id}"
    assert digest["url"] == digest["text"].splitlines()[-1] == f"{SERVER}/?open=true"
    assert digest["causes"][0]["jobs"][0]["url"] == f"{SERVER}/jobs/{batched.id}"


@pytest.mark.parametrize(
    "url", ["mendloop.example.com", f"{SERVER}/?token=s3cret", "https://me:s3cret@host"]
)
def test_a_public_url_that_would_mislead_or_leak_is_refused(url):
    with pytest.raises(BadInput, match="review page's address") as refusal:
        Client(public_url=url)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("address", "code", "said"),
    [
        (LOGIC_APP.partition("&")[0], 3, "Paste the address again"),
        ("https://discord.com/channels/123/456", 3, "Paste the address again"),
        (" https://discord.com/api/webhooks/123/token\n", 0, "a message for Discord"),
    ],
)
def test_doctor_tells_what_a_pasted_address_will_get(address, code, said, monkeypatch):
    monkeypatch.setenv("MENDLOOP_NOTIFY_URL", address)
    done = mendloop("doctor")
    assert (done.returncode, said in done.stdout) == (code, True)


def test_a_receiver_that_is_not_reached_is_named_with_the_systems_cause(
    receiver, redis_server, start_worker, monkeypatch
):
    monkeypatch.setenv("MENDLOOP_NOTIFY_URL", receiver.url.replace("http:", "https:") + "/s3cret")
    start_worker()
    job_id = (client := Client()).submit(sizes_job()).id
    error = until(lambda: (told := client.get(job_id).notification) and told.error)
    assert ("not reached (TLS: " in error, "s3cret" in error) == (True, False)


@pytest.mark.parametrize(
    ("broken", "fault", "said"),
    [
        ("sending._send", ssl.SSLError("s3cret"), "the receiver was not reached (TLS: SSLError)"),
        ("notify.notification_text", KeyError("s3cret"), "it was not sent (KeyError)"),
    ],
)
def test_a_fault_in_sending_is_one_try_and_leaves_the_escalation(
    receiver, monkeypatch, broken, fault, said
):
    monkeypatch.setattr(f"mendloop_worker.runtime.{broken}", Mock(side_effect=fault))
    with Client() as client:
        job_id = client.submit(sizes_job(agent="true")).id
        told = until(lambda: (told := client.get(job_id).notification) and told.tries > 1 and told)
        assert (told.status, told.error, told.tries < 5) == ("pending", said, True)
        assert client.get(job_id).escalation.reason != "environment"


def test_a_repeat_notifies_if_the_first_jobs_queue_has_lost_its_workers(
    receiver, redis_server, start_worker
):
    receiver.respond, client = lambda: 503, Client()
    retired = start_worker("--queue", "old")
    first = client.submit(sizes_job(agent="true", queue="old"))
    until(lambda: receiver.received)
    retired.terminate(), retired.wait()
    receiver.respond = lambda: 200
    start_worker()
    repeat = client.wait(client.submit(sizes_job(agent="true")).id)
    assert repeat.duplicate_of == first.id
    assert until(lambda: client.get(repeat.id).notification.status == "delivered")
