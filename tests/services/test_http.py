import csv
import json
from pathlib import Path

import httpx2
import pytest

from tests.support.builds import UPDATED
from tests.support.templates import obj, text
from tests.support.tools import write

INLINE = {"template": '{"country": "{{ c }}"}', "schema": obj("country", country=text(2))}


def end_of(server, reply):
    assert reply.status_code == 202, reply.text
    return server.get(f"/v1/jobs/{reply.json()['id']}", params={"wait": 80}).json()


def file_of(server, record, name):
    """A download's bytes, or as text why there is none."""
    reply = server.get(f"/v1/jobs/{record['id']}/{name}")
    if reply.status_code == 404:
        return reply.json()["detail"]
    assert reply.headers["content-disposition"].startswith(f'attachment; filename="{record["id"]}.')
    assert reply.headers["x-content-type-options"] == "nosniff"
    return reply.content


def test_a_job_goes_from_submission_to_its_fix(server):
    keyed = [
        server.post("/v1/jobs", json={"name": "rates"}, headers={"Idempotency-Key": "k"})
        for _ in "12"
    ]
    assert "weight * 3" in end_of(server, keyed[0])["fix"]["patch"]
    assert keyed[0].json()["id"] == keyed[1].json()["id"]
    fixed = end_of(server, keyed[0])
    assert file_of(server, fixed, "fix") == fixed["fix"]["patch"].encode()
    assert "only a template job has rows" in file_of(server, fixed, "payloads")
    slow = server.post("/v1/jobs", json={"name": "slow"}).json()["id"]
    assert server.get(f"/v1/jobs/{slow}", params={"wait": 0.3}).json()["finished_at"] is None
    assert "Wait for its end" in file_of(server, {"id": slow}, "fix")
    assert server.post(f"/v1/jobs/{slow}/cancel").json()["status"] == "cancelled"

    first = server.get("/v1/jobs", params={"limit": 1}).json()
    second = server.get("/v1/jobs", params={"limit": 1, "before": first["next"]}).json()
    assert [page["jobs"][0]["status"] for page in (first, second)] == ["cancelled", "fixed"]
    assert (second["next"], server.get("/v1/jobs/nothing").status_code) == (None, 404)
    assert {
        'mendloop_jobs{kind="build",status="fixed"} 1.0',
        'mendloop_attempts_total{fixer="agent",kind="build"} 1.0',
        'mendloop_queue_depth{queue="default"} 0.0',
        'mendloop_tokens_total{direction="input"} 0.0',
    } <= set(server.get("/metrics").text.splitlines())
    assert "POST /v1/jobs/{job_id}/resolve" in server.get("/docs").text


def test_an_escalation_goes_to_its_answer(server):
    escalated = end_of(
        server, server.post("/v1/jobs", json=INLINE | {"rows": [{"c": "France"}, {"c": ""}]})
    )
    answer = {"option": "correct_source", "rows": [{"c": "France"}, {"c": "Peru"}]}
    child = end_of(server, server.post(f"/v1/jobs/{escalated['id']}/resolve", json=answer))
    assert (escalated["escalation"]["rows"], child["status"], child["parent"]) == (
        [2],
        "fixed",
        escalated["id"],
    )

    named = end_of(server, server.post("/v1/jobs", json={"name": "gap"}))
    assert b'"4","postcode: Address.PostalCode is blank.' in file_of(server, named, "bad-rows")
    assert "escalated as bad_source_data" in file_of(server, named, "payloads")
    skip = {"option": "skip_problematic"}
    skipping = end_of(server, server.post(f"/v1/jobs/{named['id']}/resolve", json=skip))
    assert (skipping["delivery"]["status"], skipping["answer"]["option"]) == (
        "written",
        *skip.values(),
    )
    assert file_of(server, skipping, "payloads") == Path("payloads.jsonl").read_bytes()
    assert file_of(server, skipping, "skipped") == Path("payloads.skipped.csv").read_bytes()
    assert file_of(server, skipping, "fix") == skipping["fix"]["template"].encode()
    assert skipping["id"] in file_of(server, named, "payloads")
    assert "no row was skipped" in file_of(server, child, "skipped")
    described = server.get("/openapi.json").json()["paths"]["/v1/jobs/{job_id}/bad-rows"]
    assert list(described["get"]["responses"]["200"]["content"]) == ["text/csv"]


def test_corrected_bad_rows_are_merged(server):
    rows = [{"c": "FR"}, {"c": ""}, {"c": "PE"}]
    escalated = end_of(server, server.post("/v1/jobs", json=INLINE | {"rows": rows}))
    [bad] = csv.DictReader(file_of(server, escalated, "bad-rows").decode("utf-8-sig").splitlines())
    path, answer = f"/v1/jobs/{escalated['id']}/resolve", {"option": "correct_source"}
    child = end_of(server, server.post(path, json=answer | {"rows": [bad | {"c": "DE"}]}))
    payloads = map(json.loads, file_of(server, child, "payloads").splitlines())
    assert [each["country"] for each in payloads] == ["FR", "DE", "PE"]
    assert "there are no rows" in server.post(path, json=answer | {"rows": []}).json()["detail"]


@pytest.fixture
def blob_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MENDLOOP_BLOB_URL", (tmp_path / "blobs").as_uri())
    return tmp_path / "blobs"


def test_a_download_is_whole_or_an_error(blob_folder, server):
    rows = [{"c": "FR"}] * 3_000  # The first chunk is small, and so stays in the store.
    record = end_of(server, server.post("/v1/jobs", json=INLINE | {"rows": rows}))
    whole = server.get(path := f"/v1/jobs/{record['id']}/payloads")
    assert whole.text == '{"country":"FR"}\n' * 3_000
    assert int(whole.headers["content-length"]) == len(whole.content)
    blob_folder.rename(blob_folder.with_name("away"))
    reply = server.get(path)
    assert (reply.status_code, "MENDLOOP_BLOB_URL" in reply.json()["detail"]) == (503, True)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (INLINE, "rows: Field required"),
        (INLINE | {"rows": [], "template": "plain"}, "template: String should match"),
        ({"name": "rates", "hint": "x"}, "hint: Extra inputs"),
        ({"command": ["true"]}, "command: Extra inputs"),
    ],
)
def test_a_refusal_is_about_the_body_that_was_meant(server, body, said):
    assert said in server.post("/v1/jobs", json=body).json()["detail"]


def test_only_the_health_check_needs_no_token(server):
    for headers in (
        {},
        {"Authorization": "Bearer wrong"},
        {"Cookie": "mendloop_session=wrong"},
        {"Host": "a/healthz?"},
    ):
        with httpx2.Client(base_url=server.base_url, headers=headers) as stranger:
            paths = [
                "/",
                "/?token=wrong",
                "/docs",
                "/openapi.json",
                "/metrics",
                "/v1/jobs",
                "/v1/jobs/a/payloads",
                "/jobs/a/fix",
            ]
            assert {stranger.get(path).status_code for path in paths} == {401}
            assert stranger.post("/v1/jobs", json={"name": "rates"}).status_code == 401
            assert stranger.get("/healthz").status_code == 200


def test_nobody_gets_a_shell(server):
    inline = INLINE | {"rows": [{"c": "x"}]}
    smuggled = [
        {"kind": "build", "command": ["true"]},
        {"name": "rates", "command": ["true"]},
        {"name": "rates", "agent": "true"},
        {"name": "unknown"},
        inline | {"agent": "true"},
        inline | {"out": "out.jsonl"},
        inline | {"jinja": "setup.py"},
        inline | {"search_path": ["."]},
        inline | {"previous_schema": "schema.json"},
        {"name": "gap", "jinja": "setup.py"},
        inline | {"artifacts": "kept"},
        inline | {"template": "mendloop.toml"},
        inline | {"schema": "schema.json"},
        inline | {"rows": "rows.csv"},
        inline | {"schema": {"$ref": "mendloop.toml"}},
        inline | {"schema": {"$ref": f"{server.base_url}/healthz"}},
    ]
    assert [server.post("/v1/jobs", json=body).status_code for body in smuggled] == [422] * len(
        smuggled
    )
    assert server.get("/v1/jobs").json()["jobs"] == []

    path = (
        f"/v1/jobs/{end_of(server, server.post('/v1/jobs', json={'name': 'shout'}))['id']}/resolve"
    )
    for more in (
        {"agent": "true"},
        {"file": "a.patch"},
        {"jinja": "setup.py"},
        {"option": "manual_fix", "template": "diff --git a"},
    ):
        assert server.post(path, json={"option": "retry"} | more).status_code == 422


def test_a_body_has_a_size_limit(server):
    chunks = (b" " * (1 << 20) for _ in range(11))
    assert server.post("/v1/jobs", content=chunks).status_code == 413


def test_a_cookie_alone_changes_nothing(server):
    slow = server.post("/v1/jobs", json={"name": "slow"}).json()["id"]
    with httpx2.Client(base_url=server.base_url, follow_redirects=True) as browser:
        assert browser.get("/", params={"token": server.token}).status_code == 200
        assert browser.post(f"/jobs/{slow}/cancel", data={"form_key": "guess"}).status_code == 403
        assert browser.post(f"/v1/jobs/{slow}/cancel").status_code == 401


def test_a_held_patch_is_listed_as_open_until_it_is_approved(server):
    held = end_of(server, server.post("/v1/jobs", json={"name": "outdated"}))

    def unanswered():
        return [job["id"] for job in server.get("/v1/jobs?open=true").json()["jobs"]]

    assert (unanswered(), held["concerns"][0]["code"]) == ([held["id"]], "test_changed")
    assert "held until a person approves" in file_of(server, held, "fix")
    clicks = [
        server.post(f"/v1/jobs/{held['id']}/resolve", json={"option": "approve"}) for _ in "12"
    ]
    first, second = (end_of(server, click) for click in clicks)
    assert (first["status"], first["id"], unanswered()) == ("fixed", second["id"], [])


def test_a_named_audit_runs_and_its_page_shows_each_concern(server):
    write("repo", {"test_rates.py": UPDATED.replace("10", "10, '<b>'")})
    record = end_of(server, server.post("/v1/jobs", json={"name": "review"}))
    assert (record["kind"], record["escalation"]["reason"]) == ("audit", "needs_review")
    page = server.get(f"/jobs/{record['id']}").text
    assert ("test_rates.py:4" in page, "+    assert price(5) == 10" in page) == (True, True)
    assert ("&lt;b&gt;" in page, "A hint for the fixer" in page) == (True, False)
    accepting = {"option": "retry", "accept": ["test_changed"]}
    passed = end_of(server, server.post(f"/v1/jobs/{record['id']}/resolve", json=accepting))
    assert "read 1 changed file, and ran nothing" in server.get(f"/jobs/{passed['id']}").text
    assert server.post("/v1/jobs", json={"kind": "audit", "base": "HEAD"}).status_code == 422
