"""The review page's list, sessions and errors, over a store that is filled by hand."""

import html
import json
import re
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from mendloop import Client, TemplateJob
from mendloop.client import dispatch_of
from mendloop.http import job_list
from mendloop.http.bodies import Resolution, Upload, resolved
from mendloop.http.server import create_app
from mendloop_core.kinds.template import InlineTemplateJob
from mendloop_core.records import PartialFix, Status
from tests.support.pages import stored
from tests.support.templates import obj, text
from tests.support.tools import until, write

BEARER = {"Authorization": "Bearer secret"}


@pytest.fixture
def client():
    with Client() as client:
        yield client


def browser_on(client, token="secret", **options):
    app = create_app(client, token)
    return TestClient(
        app, headers={"Accept": "text/html"}, raise_server_exceptions=False, **options
    )


@pytest.fixture
def browser(client):
    browser = browser_on(client)
    browser.key = re.search(r'"form_key" value="(\w+)"', browser.get("/?token=secret").text)[1]
    return browser


def listed(reply, table="jobs"):
    return re.findall(rf'<tr id="{table}-(\w+)"', reply.text)


def link(reply, label):
    return html.unescape(re.search(rf'href="([^"]*)">{label}<', reply.text)[1])


def test_the_list_leads_with_what_is_open_and_keeps_its_filters_from_page_to_page(
    client, browser, monkeypatch
):
    ids = [f"a{n:03}" for n in range(130)]
    for n, job_id in enumerate(ids):
        stored(
            client,
            id=job_id,
            title=f"Größe & {'odd' if n % 2 else 'even'} {n}",
            status=Status.ESCALATED if n < 14 else Status.PASSED,
            resolved_by="b" if n < 2 else None,
            created_at=datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=n),
        )
    home = browser.get("/")
    assert listed(home, "waiting-jobs") == ids[13:3:-1]
    assert listed(browser.get(link(home, "and 2 more"))) == ids[13:1:-1]

    first = browser.get("/", params={"q": "ODD & GRÖSSE", "status": "passed", "kind": "build"})
    second = browser.get(link(first, "Older jobs"))
    assert listed(first) + listed(second) == ids[:14:-2]
    assert "Not everything" not in second.text
    assert listed(browser.get("/?q=A01"), "by-id") == ids[19:9:-1]
    assert "More IDs start with" in browser.get("/?q=a").text

    monkeypatch.setattr(job_list, "_SEARCH_SECONDS", -1)
    cut = browser.get("/?q=even")
    assert (listed(cut), "Not everything was searched" in cut.text) == ([], True)
    assert listed(browser.get(link(cut, "Search older jobs"))) == ["a128"]


def test_signing_out_ends_one_session_on_every_server_of_the_store(client, browser, monkeypatch):
    with Client() as second:
        copy, other = browser_on(second, cookies=dict(browser.cookies)), browser_on(second)
        reply = other.get("/?status=fixed")
        path = html.unescape(re.search(r'name="path" value="([^"]*)"', reply.text)[1])
        signed_in = other.post("/login", data={"token": "secret", "path": path})
        assert (signed_in.url.query, copy.get("/").status_code) == (b"status=fixed", 200)
        assert browser.post("/logout", data={"form_key": "guess"}).status_code == 403
        browser.post("/logout", data={"form_key": browser.key})
        assert [each.get("/").status_code for each in (browser, copy, other)] == [401, 401, 200]
        assert copy.get("/v1/jobs").status_code == 401
        assert browser_on(second, "new", cookies=dict(other.cookies)).get("/").status_code == 401
        store = dispatch_of(second).ledger.store
        monkeypatch.setattr(store, "now", lambda: time.time() + 31 * 86_400)
        assert other.get("/").status_code == 401
        other.cookies.clear()
        other.get("/?token=secret")
        assert len(store.notes("sessions")) == 1


def test_an_error_is_a_page_with_a_way_back_and_the_api_keeps_its_json(
    client, browser, monkeypatch
):
    stored(client, id="abc", status=Status.PASSED)
    form = {"form_key": browser.key, "option": "retry"}

    def is_a_page(reply):
        return reply.headers["content-type"].startswith("text/html") and 'href="/"' in reply.text

    at_the_job = [
        (405, browser.get("/jobs/abc/resolve")),
        (404, browser.get("/jobs/abc/fix")),
        (404, browser.get("/v1/jobs/abc/payloads")),
        (403, browser.post("/jobs/abc/cancel")),
        (422, browser.post("/jobs/abc/resolve", data=form | {"option": "dance"})),
        (413, browser.post("/jobs/abc/resolve", data=form, files={"file": bytes(11 << 20)})),
    ]
    assert {link(reply, "Back to the job") for _, reply in at_the_job} == {"/jobs/abc"}
    replies = [
        *at_the_job,
        *((404, browser.get(path)) for path in ("/nothing", "/jobs/none", "/?before=none")),
        *((422, browser.get(path)) for path in ("/?open=x", "/?status=x", "/jobs/abc?page=0")),
        (422, browser.post("/jobs/abc/resolve", data=form)),
        (401, browser_on(client).post("/jobs/abc/resolve", data=form)),
        (401, browser_on(client).get("/v1/jobs/abc/fix")),
    ]
    api = [browser.get("/v1/nothing"), browser.get("/v1/jobs/abc/fix", headers=BEARER)]
    store = dispatch_of(client).ledger.store
    monkeypatch.setattr(store, "page", lambda *_: {}["a private detail"])
    replies.append((500, browser.get("/")))
    api.append(browser.get("/v1/jobs"))
    assert "private" not in replies[-1][1].text + api[-1].text
    store.close()
    replies += [(503, browser.get(path)) for path in ("/", "/?token=secret")]
    api.append(browser.get("/v1/jobs"))
    assert [(reply.status_code, is_a_page(reply)) for _, reply in replies] == [
        (status, True) for status, _ in replies
    ]
    assert [reply.status_code for reply in api if reply.json()["detail"]] == [404, 404, 500, 503]


def test_an_upload_keeps_its_name_but_no_path_or_control_character(client):
    job = InlineTemplateJob(
        template='{"c": {{ c | tojson }}}', schema=obj("c", c=text()), rows=[{"c": ""}]
    )
    parent = client.wait(client.submit(job).id).id
    names = {
        "C:\\Users\\me\\my rows.csv": "my rows.csv",
        "../../a\0\n.csv": "a\ufffd .csv",
        "..": "rows",
        "\u00e9" * 300 + ".csv": "\u00e9" * 58 + "….csv",
    }
    for n, (given, kept) in enumerate(names.items()):
        upload = Upload(given, f"c\nrow {n}\n".encode())
        child = resolved(client, parent, Resolution(option="correct_source"), upload)
        assert (child.answer.file_name, child.title.endswith(f" on {kept}")) == (kept, True)


def test_a_cut_list_says_how_many_are_left_out(client, browser):
    fields = [f"f{n}" for n in range(45)]
    job = InlineTemplateJob(
        template="{" + ", ".join(f'"{name}": {{{{ {name} | tojson }}}}' for name in fields) + "}",
        schema=obj(*fields, **dict.fromkeys(fields, text())),
        rows=[dict.fromkeys(fields, "")] * 12,
    )
    page = browser.get(f"/jobs/{client.wait(client.submit(job).id).id}?page=999").text
    said = ["rows 1, 2, 3, 4, 5 and 7 more", "And 39 more problems", "501 to 540 of 540"]
    said += ["12 bad rows", "and 20 more", "leaves out 5 further findings"]
    assert [each for each in said if each not in page] == []


def test_a_job_whose_file_is_not_written_needs_a_person_until_it_is_or_is_dismissed(
    client, browser, monkeypatch
):
    def run(*cells):
        rows = json.dumps([{"c": cell} for cell in cells])
        schema = json.dumps(obj("c", c=text()))
        write(".", {"t.j2": '{"c": {{ c | tojson }}}', "s.json": schema, "r": rows})
        record = client.submit(TemplateJob(template="t.j2", schema="s.json", rows="r", out="out"))
        until(lambda: client.get(record.id).finished)
        return record.id

    def post(job_id, action, **fields):
        return browser.post(f"/jobs/{job_id}/{action}", data={"form_key": browser.key} | fields)

    def waiting():
        home = browser.get("/")
        assert listed(home, "waiting-jobs") == listed(browser.get("/?open=1"))
        return re.findall(r'"waiting-jobs-(\w+)">\s*<td><span class="badge \w+">(.*?)<', home.text)

    monday, tuesday = run("mon", ""), run("tue")
    assert waiting() == [(tuesday, "awaits delivery"), (monday, "escalated")]
    assert f"writes them to <code>{Path('out').absolute()}<" in browser.get(f"/jobs/{monday}").text
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("socket.gethostname", lambda: "another-host")
        assert "Write it now" not in browser.get(f"/jobs/{tuesday}").text
        assert "does not write" in browser.get(f"/jobs/{monday}").text
    assert "Write it now" in browser.get(f"/jobs/{tuesday}").text
    assert "Written to" in post(tuesday, "deliver").text
    assert "An answer will leave" in browser.get(f"/jobs/{monday}").text

    answer = post(monday, "resolve", option="skip_problematic").url.path.removeprefix("/jobs/")
    until(lambda: client.get(answer).finished)
    page = post(answer, "deliver")
    assert (waiting(), Path("out").read_text()) == ([(answer, "superseded")], '{"c":"tue"}\n')
    assert browser.get(link(page, "Download this job's payloads")).text == '{"c":"mon"}\n'
    post(answer, "dismiss")
    post(answer, "deliver")
    assert waiting() == []


def test_a_proposal_is_downloaded_under_a_name_that_says_it_is_no_fix(client, browser):
    part = PartialFix(patch="half\n", mends=("a",), still_failing=("b",))
    stored(client, id="abc", status=Status.ESCALATED, partial=part)
    saved = browser.get(link(browser.get("/jobs/abc"), r"Download this part \(not a fix\)"))
    assert saved.text == "half\n"
    assert saved.headers["content-disposition"].endswith('"abc.partial-not-a-fix.patch"')
    missing = ["/jobs/abc/proposals/held", "/jobs/abc/fix", "/v1/jobs/abc/skipped"]
    replies = [browser.get(path) for path in missing]
    assert [reply.status_code for reply in replies] == [404] * 3
    assert "has no skipped rows:" in replies[-1].text
    docs = browser.get("/docs").text.partition("<main>")[2].partition("</main>")[0]
    assert ("`" in docs, "The same <code>Idempotency-Key</code>" in docs) == (False, True)


def test_a_page_that_was_left_open_does_not_answer_a_later_job_with_its_key(client, browser):
    job = InlineTemplateJob(template="{", schema=obj(), rows=[{"a": "1"}], key="nightly")

    def form_for_a_new_job():
        client.prune(0)
        path = f"/jobs/{client.wait(client.submit(job).id).id}"
        created = re.search(r'name="created" value="([^"]+)"', browser.get(path).text)[1]
        return f"{path}/resolve", {"form_key": browser.key, "option": "abort", "created": created}

    (path, old), (same_path, new) = form_for_a_new_job(), form_for_a_new_job()
    assert (same_path, browser.post(path, data=old).status_code) == (path, 409)
    assert browser.post(path, data=new, follow_redirects=False).status_code == 303
