"""An escalation and its repeats share one notification and one answer."""

import json

import pytest

from mendloop import Client, TemplateJob, waiting
from tests.support.templates import agent_writing, obj
from tests.support.tools import mendloop, write


@pytest.fixture
def nightly(tmp_path):
    """A job that escalates for one bad row."""
    schema = json.dumps(obj("n", n={"type": "string", "minLength": 1}))
    files = {"t.j2": '{"n": "{{ n }}", "m": "{{ m }}"}', "s.json": schema}
    write(tmp_path, files | {"r.csv": "n,m\nx,a\n,b\n"})
    paths = {"template": "t.j2", "schema": "s.json", "rows": "r.csv"}

    def nightly(out="out.jsonl", **options):
        given = {name: tmp_path / path for name, path in paths.items()}
        return TemplateJob(**given, out=tmp_path / out, **options)

    return nightly


@pytest.mark.parametrize("answered", [0, 1, 2])
def test_an_answer_to_any_night_closes_them_all(run, nightly, answered):
    nights = [run(nightly()) for _ in range(3)]
    other = run(nightly(fresh=True))
    with Client() as client:
        answer = client.resolve(nights[answered].id, "skip_problematic")
        assert [client.get(night.id).resolved_by for night in nights] == [answer.id] * 3
        assert [record.id for record in client.list(open=True)] == [other.id]


@pytest.mark.parametrize("answered", [0, 1])
def test_a_job_with_another_out_needs_its_own_answer(run, nightly, tmp_path, answered):
    jobs = [run(nightly(out)) for out in ("0.jsonl", "1.jsonl")]
    assert jobs[1].duplicate_of == jobs[0].id
    with Client() as client:
        client.wait(client.resolve(jobs[answered].id, "skip_problematic").id)
        assert [record.id for record in client.list(open=True)] == [jobs[1 - answered].id]
        client.wait(client.resolve(jobs[1 - answered].id, "skip_problematic").id)
        assert client.list(open=True) == []
    for out in ("0.jsonl", "1.jsonl"):
        assert json.loads((tmp_path / out).read_text()) == {"n": "x", "m": "a"}


def test_a_repeat_that_comes_after_the_answer_is_open(run, nightly):
    with Client() as client:
        client.resolve(run(nightly()).id, "abort")
        later = run(nightly())
        assert [record.id for record in client.list(open=True)] == [later.id]


@pytest.mark.parametrize("digest", [False, True])
def test_a_repeat_sends_the_notification_that_an_earlier_command_could_not(
    run, nightly, receiver, monkeypatch, caplog, digest
):
    receiver.respond = lambda: 503
    with monkeypatch.context() as patch:
        patch.setattr(waiting, "_NOTIFICATION_SECONDS", 0.5)
        first = run(nightly(digest=digest))
        run(nightly())
    assert caplog.text.count(f"The notification of job {first.id} was not delivered") == 2

    receiver.respond = lambda: 200
    assert run(nightly()).duplicate_of == first.id
    with Client() as client:
        assert client.get(first.id).notification.status == "delivered"
    sent = len(receiver.received)
    run(nightly())
    assert (len(receiver.received), len({each["key"] for each in receiver.received})) == (sent, 1)


def test_an_approval_that_was_cancelled_says_how_to_go_on(run, nightly, tmp_path):
    write(tmp_path, {"r.csv": "n,m\nx,a\n", "t.j2": '{"n": "{{ n }}", "m": "{{ m }}"}{% endif %}'})
    held = run(nightly(agent=agent_writing('{"n": "{{ m }}", "m": "{{ n }}"}'), max_attempts=1))
    with Client() as client:
        client.cancel(client.approve(held.id, detach=True).id)
    assert "submit the job again with --fresh" in mendloop("approve", held.id).stdout
