"""An escalation and its repeats share one notification and one answer."""

import asyncio
import json
from datetime import datetime, timedelta

import pytest

from mendloop import AsyncClient, BuildJob, Client, TemplateJob, waiting
from mendloop.client import dispatch_of
from mendloop_core.errors import MendloopError
from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.templates import agent_writing, obj
from tests.support.tools import mendloop, new_repo, until, write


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


def test_an_answer_that_writes_elsewhere_leaves_the_repeats_open(run, nightly, tmp_path):
    first, repeat = run(nightly()), run(nightly())
    with Client() as client:
        client.resolve(first.id, "skip_problematic", out=tmp_path / "a look.jsonl")
        assert [record.id for record in client.list(open=True)] == [repeat.id]


def test_a_repeat_that_would_apply_the_fix_stays_open(run, nightly):
    first, repeat = run(nightly()), run(nightly(auto_confirm_fixes=True))
    with Client() as client:
        client.resolve(first.id, "skip_problematic")
        assert repeat.duplicate_of == first.id
        assert [record.id for record in client.list(open=True)] == [repeat.id]


def test_a_repeat_stays_open_if_only_its_own_answer_may_write_the_file(run, nightly, tmp_path):
    first = run(nightly())
    write(tmp_path, {"good.csv": "n,m\ny,z\n"})
    run(nightly().replace(rows=tmp_path / "good.csv"))
    repeat = run(nightly())
    with Client() as client:
        with pytest.raises(MendloopError, match="newer"):
            client.wait(client.resolve(first.id, "skip_problematic").id)
        assert [record.id for record in client.list(open=True)] == [repeat.id]


def test_a_repeat_that_comes_after_the_answer_is_open(run, nightly):
    with Client() as client:
        first = run(nightly())
        answer = client.resolve(first.id, "abort")
        later = run(nightly())
        assert client.resolve(first.id, "abort").id == answer.id
        assert [record.id for record in client.list(open=True)] == [later.id]


def test_a_second_answer_is_shared_but_a_repeat_keeps_its_own(run, nightly):
    first, shared, own = (run(nightly()) for _ in range(3))
    with Client() as client:
        aborted = client.resolve(own.id, "abort")
        second = client.resolve(first.id, "skip_problematic")
        answers = [client.get(each.id).resolved_by for each in (first, shared, own)]
        assert answers == [second.id, second.id, aborted.id]


@pytest.mark.parametrize("other", ["host", "failure in format 1"])
def test_a_job_that_only_looks_alike_stays_open(run, nightly, other):
    _, answered, alike = (run(nightly()) for _ in range(3))

    def changed(state, _):
        if other == "host":
            return state.replace(host="elsewhere") if state.record.id == alike.id else None
        submission = state.submission.replace(fingerprint=state.record.id)
        return state.replace(original_created_at=None, submission=submission)

    with Client() as client:
        for record in (answered, alike):
            dispatch_of(client).ledger.change(record.id, changed)
        client.resolve(answered.id, "abort")
        assert client.get(alike.id).is_open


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


def test_one_repeat_tells_of_a_failure_from_before_there_was_an_address(
    run, nightly, receiver, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.delenv("MENDLOOP_NOTIFY_URL")
        first = run(nightly())
    repeats = [run(nightly()) for _ in range(3)]
    assert {record.duplicate_of for record in repeats} == {first.id}
    assert [each["id"] for each in receiver.received] == [repeats[0].id]


@pytest.fixture
def unsent(run, nightly, receiver, monkeypatch):
    receiver.respond = lambda: 503
    with monkeypatch.context() as patch:
        patch.setattr(waiting, "_NOTIFICATION_SECONDS", 0.5)
        return run(nightly())


def test_the_list_shows_that_nobody_was_told(unsent):
    assert "(bad_source_data), not notified" in mendloop("list", "--open").stdout


def test_an_unsent_notification_does_not_time_out_the_wait_for_a_repeat(unsent, nightly):
    with Client() as client:
        job_id = client.submit(nightly()).id
        until(lambda: client.get(job_id).finished)
        assert client.wait(job_id, timeout=0.3).duplicate_of == unsent.id


def test_a_client_waits_once_for_it(unsent, nightly, monkeypatch, caplog):
    async def watch():
        async with AsyncClient() as client:
            records = await client.submit_all([nightly(f"{n}.jsonl") for n in range(3)])
            async for _ in client.watch([record.id for record in records]):
                pass

    caplog.clear()
    monkeypatch.setattr(waiting, "_NOTIFICATION_SECONDS", 0.5)
    asyncio.run(watch())
    assert caplog.text.count("was not delivered") == 1


def test_a_command_that_cannot_notify_spends_none_of_its_tries(unsent, run, nightly, monkeypatch):
    monkeypatch.delenv("MENDLOOP_NOTIFY_URL")
    with Client() as client:
        before = client.get(unsent.id).notification
        assert run(nightly()).duplicate_of == unsent.id
        assert client.get(unsent.id).notification == before


def test_an_approval_that_was_cancelled_says_how_to_go_on(run, nightly, tmp_path):
    write(tmp_path, {"r.csv": "n,m\nx,a\n", "t.j2": '{"n": "{{ n }}", "m": "{{ m }}"}{% endif %}'})
    held = run(nightly(agent=agent_writing('{"n": "{{ m }}", "m": "{{ n }}"}'), max_attempts=1))
    with Client() as client:
        client.cancel(client.approve(held.id, detach=True).id)
    assert "submit the job again with --fresh" in mendloop("approve", held.id).stdout


@pytest.mark.parametrize("is_retried", [False, True])
def test_a_failure_that_returns_after_a_pass_is_a_new_one(run, tmp_path, receiver, is_retried):
    repo, outage = new_repo(tmp_path / "repo", {}), tmp_path / "outage"
    check = ["sh", "-c", f"test ! -e {outage} || ! echo 'AssertionError: the feed is stale'"]

    job = BuildJob(repo=repo, command=check, agent="true")
    outage.touch()
    nights = [run(job), run(job)]
    outage.unlink()
    with Client() as client:
        green = client.wait(client.resolve(nights[1].id, "retry").id) if is_retried else run(job)
    outage.touch()
    nights += [run(job), run(job)]
    assert [each.duplicate_of for each in nights] == [None, nights[0].id, None, nights[2].id]
    assert (green.status, len(receiver.received)) == ("passed", 2)


@pytest.mark.parametrize("is_retried", [False, True])
@pytest.mark.parametrize("ahead", ["escalated", "passed"])
def test_a_pass_counts_by_its_order_and_not_by_its_clock(run, tmp_path, ahead, is_retried):
    outage = tmp_path / "outage"
    check = ["sh", "-c", f"test ! -e {outage} || ! echo 'AssertionError: the feed is stale'"]
    job = BuildJob(repo=new_repo(tmp_path / "repo", {}), command=check, agent="true")

    class Ahead(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=365)

    def night(status, parent=None):
        outage.touch() if status == "escalated" else outage.unlink()
        with pytest.MonkeyPatch.context() as patch, Client() as client:
            if status == ahead and status not in (each.status for each in client.list()):
                patch.setattr("mendloop_core.state.datetime", Ahead)
                patch.setattr("mendloop.intake.datetime", Ahead)
            record = client.wait(client.resolve(parent.id, "retry").id) if parent else run(job)
        assert record.status == status
        return record

    first = night("escalated")
    night("passed", first if is_retried else None)
    new, repeat = night("escalated"), night("escalated")
    assert (new.duplicate_of, repeat.duplicate_of) == (None, new.id)


@pytest.mark.parametrize("is_retried", [False, True])
def test_a_fix_that_was_proved_since_outranks_an_escalation(run, tmp_path, is_retried):
    repo, agent = new_repo(tmp_path / "repo", {"size": "1\n"}), tmp_path / "agent.sh"
    job = BuildJob(repo=repo, command=["grep", "2", "size"], agent=f"sh {agent}")
    agent.write_text("true")
    first = run(job)
    assert run(job).duplicate_of == first.id
    agent.write_text("echo 2 > size")
    with Client() as client:
        again = client.resolve(first.id, "retry") if is_retried else run(job.replace(fresh=True))
        assert client.wait(again.id).status == "fixed"
    record = run(job)
    assert (record.status, [each.fixer for each in record.attempts]) == ("fixed", ["memory"])


def test_a_fix_that_is_only_recalled_lifts_no_escalation(run, tmp_path):
    repo = new_repo(tmp_path / "repo", {"size": "1\n"})
    fixable = BuildJob(repo=repo, command=["grep", "2", "size"], agent="echo 2 > size")
    hinted = fixable.replace(agent="true", hint="Leave the size alone")
    _, first, recalled, repeat = map(run, [fixable, hinted] * 2)
    assert (recalled.status, repeat.duplicate_of) == ("fixed", first.id)


def test_an_old_answers_key_does_not_close_a_new_escalation_with_its_parents_key(caplog):
    job = InlineTemplateJob(template="{", schema={"type": "object"}, rows=[{"a": "1"}], key="k")
    with Client() as client:
        ledger = dispatch_of(client).ledger
        monday = client.wait(client.submit(job).id)
        answer = client.resolve(monday.id, "abort", key="answer")
        assert ledger.delete(ledger.find(monday.id))
        tuesday = client.wait(client.submit(job).id)
        assert client.resolve(tuesday.id, "abort", key="answer").id == answer.id
        assert client.get(tuesday.id).resolved_by is None
    assert f"Job {tuesday.id} is not answered" in caplog.text
