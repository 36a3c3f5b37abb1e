"""The record tells whether `--out` was written, and a service finishes what it owes."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from threading import Barrier
from unittest.mock import AsyncMock, patch

import pytest

from mendloop import Client, MendloopError, TemplateJob, delivery
from mendloop.cli.options import Starting
from mendloop.cli.running import follow, saving
from mendloop.client import dispatch_of
from mendloop.delivery import deliver
from mendloop.kinds.templates.applying import apply_repair
from mendloop.locks import named_lock
from mendloop.mcp.calls import Calls
from mendloop.owed import Deliverer, owed_by
from mendloop.pruning import keeping_days, prune
from mendloop_core.errors import Superseded
from mendloop_core.ledger import position_of
from mendloop_core.records import Fix
from mendloop_core.store import Entry
from tests.support.templates import obj, text
from tests.support.tools import mendloop, until, write

OUT, SKIPPED = Path("out/p.jsonl"), Path("out/p.skipped.csv")


def job(*cells, **options):
    rows = json.dumps([{"c": cell} for cell in cells])
    write(
        ".",
        {"t.j2": '{"c": {{ c | tojson }}}', "s.json": json.dumps(obj("c", c=text())), "r": rows},
    )
    return TemplateJob(template="t.j2", schema="s.json", rows="r", **{"out": OUT} | options)


def written(path=OUT):
    return [json.loads(line)["c"] for line in Path(path).read_text().splitlines()]


@pytest.fixture
def client():
    with Client() as client:
        yield client


def ended(client, record):
    """The job at its end, with nobody having waited for it."""
    until(lambda: client.get(record.id).finished)
    return client.get(record.id)


def test_a_failed_write_is_recorded_kept_and_tried_again(client, caplog):
    write(".", {"out": "a file in the folder's place"})
    record = client.submit(job("a"))
    assert (record.delivery.status, record.delivery.path) == ("pending", str(OUT.absolute()))
    waited = mendloop("wait", ended(client, record).id, "--json")
    failed = json.loads(waited.stdout)
    assert (waited.returncode, failed["status"], failed["delivery"]["status"]) == (
        3,
        "passed",
        "failed",
    )
    assert failed["delivery"]["error"] in mendloop("show", record.id).stdout
    assert "delivery failed" in mendloop("list").stdout
    with pytest.raises(MendloopError, match="cannot write"):
        client.wait(record.id)

    dispatch = dispatch_of(client)
    assert prune(dispatch.ledger, dispatch.settings, 0, unasked=True) == 0
    assert f"never written: {record.id}" in caplog.text
    Path("out").unlink()
    assert (client.wait(record.id).delivery.status, written()) == ("written", ["a"])
    assert prune(dispatch.ledger, dispatch.settings, 0, unasked=True) == 1
    assert dispatch.ledger.store.topics("written") == []


def test_an_older_job_leaves_a_newer_ones_payloads_and_says_so(client, caplog):
    older = ended(client, client.submit(job("old")))
    newer = client.wait(client.submit(job("new", out="out/../out/p.jsonl")).id)
    with pytest.raises(MendloopError, match=f"the newer job {newer.id}"):
        client.wait(older.id)
    waited = mendloop("wait", older.id, "--json")
    late = json.loads(waited.stdout)["delivery"]
    assert (waited.returncode, late["superseded_by"], written()) == (3, newer.id, ["new"])
    context = AsyncMock(request_id="1")
    told = asyncio.run(Calls(client).reply(context, lambda: client.get(older.id), 60))
    assert (told["delivery"], told["next"]) == ("failed", f"mendloop show {older.id} --out FILE")
    assert follow(client, [older.id], Starting(), saving(client, Path("mine"), None)) == 0
    assert (written("mine"), written()) == (["old"], ["new"])
    client.save(older.id, out=OUT)
    assert (client.get(older.id).delivery.status, written()) == ("written", ["old"])
    client.wait(newer.id)
    assert f"Job {older.id} has since replaced" in caplog.text


def test_keep_days_removes_an_unwritten_job_only_if_its_file_holds_a_newer_ones(
    client, monkeypatch
):
    def owing_a_fix(state, _):
        state = state.with_record(fix=Fix(template="{}"))
        return state.replace(submission=state.submission.replace(auto_apply=True))

    monkeypatch.setattr("mendloop.pruning._SHORTEST_KEEP", 0.5)
    dispatch = dispatch_of(client)
    outs = {"superseded": OUT, "foreign": OUT, "unapplied": OUT}
    outs |= {"taken": Path("taken"), "alone": Path("alone")}
    ids = {name: ended(client, client.submit(job(name, out=out))).id for name, out in outs.items()}
    dispatch.ledger.change(ids["foreign"], lambda state, _: state.replace(host="elsewhere"))
    for out in (OUT, outs["taken"]):
        client.wait(client.submit(job("new", out=out)).id)
    outs["taken"].unlink()
    dispatch.ledger.change(ids["unapplied"], owing_a_fix)

    settings = dispatch.settings.model_copy(update={"keep_days": 0})
    with named_lock(settings, ids["superseded"]), keeping_days(dispatch.ledger, settings):
        until(lambda: len(client.list()) <= 4)

    assert {record.id for record in client.list()} == {*ids.values()} - {ids["superseded"]}
    assert (written(), outs["taken"].exists(), outs["alone"].exists()) == (["new"], False, False)


@pytest.mark.parametrize("out", [None, Path("mine")])
def test_wait_succeeds_though_the_job_is_pruned_once_its_files_are_written(client, out):
    def pruning_after(step):
        def step_and_prune(*arguments, **options):
            result = step(*arguments, **options)
            assert client.prune(0) == 1
            return result

        return step_and_prune

    unquoted = job('6"')
    write(".", {"t.j2": '{"c": "{{ c }}"}'})
    record = ended(client, client.submit(unquoted))
    assert record.status == "fixed"
    last_step = "save_output" if out else "deliver"
    with patch.object(delivery, last_step, pruning_after(getattr(delivery, last_step))):
        assert follow(client, [record.id], Starting(), saving(client, out, None)) == 0
    assert written(out or OUT) == ['6"']


def submitted_at(days_ahead, submit):
    class Clock(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=days_ahead)

    with patch("mendloop.intake.datetime", Clock), patch("mendloop.out_paths.datetime", Clock):
        return submit()


@pytest.mark.parametrize("clocks", [(1, 0, 0), (2, 1, 0, 0), (1, 0, 2, 1), (1, 0, 0.5, 2)])
def test_a_later_job_writes_though_the_clock_was_set_back(client, clocks):
    for number, days in enumerate(clocks):
        client.wait(submitted_at(days, lambda n=number: client.submit(job(f"n{n}"))).id)
        assert written() == [f"n{number}"]


def test_a_job_of_a_clock_that_was_ahead_leaves_a_later_ones_payloads(client):
    older = ended(client, submitted_at(1, lambda: client.submit(job("old"))))
    between = ended(client, submitted_at(0.5, lambda: client.submit(job("between"))))
    newer = client.wait(client.submit(job("new")).id)
    for record in (older, between):
        with pytest.raises(Superseded, match=newer.id):
            client.wait(record.id)
    assert written() == ["new"]


def test_a_later_answer_writes_though_the_clock_was_set_back(client):
    parent = client.wait(client.submit(job("a", "")).id)
    client.wait(submitted_at(1, lambda: client.resolve(parent.id, "skip_problematic")).id)
    write(".", {"new.json": '[{"c": "b"}]'})
    client.wait(client.resolve(parent.id, "correct_source", "new.json").id)
    assert written() == ["b"]


def test_an_answer_is_as_old_as_the_job_that_named_its_file(client):
    def answered(parent, option="skip_problematic", rows=None, **how):
        write(".", {"new.json": json.dumps([{"c": cell} for cell in rows or ()])})
        record = client.resolve(parent.id, option, rows and "new.json", **how)
        with suppress(Superseded):
            client.wait(record.id)
        return client.get(record.id)

    monday = client.wait(client.submit(job("mon", "")).id)
    tuesday = client.wait(client.submit(job("tue", "")).id)
    newer = answered(tuesday)
    still_bad = answered(monday, "correct_source", ["mon 2", ""])
    assert (answered(still_bad).delivery.superseded_by, written()) == (newer.id, ["tue"])

    dispatch = dispatch_of(client)
    for gone in (monday, tuesday, newer):
        assert dispatch.ledger.delete(dispatch.ledger.read(gone.id))
    client.prune(1)
    assert (answered(still_bad).delivery.superseded_by, written()) == (newer.id, ["tue"])

    assert (answered(still_bad, out=OUT).delivery.status, written()) == ("written", ["mon 2"])
    answered(still_bad, "correct_source", ["mon 2", "mon 3"])
    assert written() == ["mon 2", "mon 3"]


def test_racing_deliveries_send_each_row_once(client):
    os.mkfifo("pipe")
    pipe = os.open("pipe", os.O_RDWR | os.O_NONBLOCK)
    record = ended(client, client.submit(job("a", "b", out="pipe")))
    dispatch, start = dispatch_of(client), Barrier(6)
    state = dispatch.ledger.read(record.id).state

    def race(_):
        start.wait()
        return deliver(dispatch.ledger, dispatch.settings, state).record.delivery.status

    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(race, range(6))) == {"written"}
    assert os.read(pipe, 999) == b'{"c":"a"}\n{"c":"b"}\n'
    assert list(dispatch.settings.folder("locks").iterdir()) == []
    os.close(pipe)


def test_racing_repairs_of_two_files_both_succeed():
    paths, start = {"": Path("main"), "part": Path("parts/part")}, Barrier(2)

    def race(_):
        start.wait()
        return apply_repair("old\0part\0old", "new\0part\0new", paths).startswith("Wrote")

    with ThreadPoolExecutor(2) as threads:
        for _ in range(20):
            write(".", {"main": "old", "parts/part": "old"})
            assert sorted(threads.map(race, range(2))) == [False, True]
            assert [path.read_text() for path in paths.values()] == ["new", "new"]


def test_skipped_rows_replace_only_a_file_that_is_proved_untouched(client):
    parent = client.wait(client.submit(job("a", "")).id)
    other = client.wait(client.submit(job("", "b")).id)

    def skip(escalated):
        return client.wait(client.resolve(escalated.id, "skip_problematic", out=OUT).id)

    def set_aside():
        return {path.name: path.read_bytes() for path in OUT.parent.glob("p.skipped.*.csv")}

    write(".", {str(SKIPPED): "my,own\n"})
    os.utime(SKIPPED, (0, 0))
    [warning] = skip(parent).warnings[-1:]
    [name] = set_aside()
    assert (warning.code, name in warning.message) == ("file_set_aside", True)

    OUT.rename("sent.jsonl")
    assert "file_set_aside" not in [each.code for each in skip(other).warnings]
    SKIPPED.write_bytes(edited := SKIPPED.read_bytes() + b"half done")
    for path in (SKIPPED, OUT):  # Equal times prove nothing, and that name is taken.
        os.utime(path, (0, 0))
    skip(parent)
    assert sorted(set_aside().values()) == sorted([b"my,own\n", edited])


def test_pruning_keeps_bad_rows_that_someone_has_changed(client, caplog):
    dispatch = dispatch_of(client)
    records = [client.wait(client.submit(job(cell, "")).id) for cell in "abcd"]
    files = [dispatch.settings.home / f"artifacts/bad-rows/{each.id}.csv" for each in records]
    for file in files[::2]:
        file.write_bytes(file.read_bytes() + b"half done")
    for record in records[2:]:  # As when another host has pruned them.
        assert dispatch.ledger.delete(dispatch.ledger.read(record.id))
    assert client.prune(0) == 2
    assert [file.exists() for file in files] == [True, False, True, False]
    assert f"Kept {files[0]}" in caplog.text
    assert len(list(dispatch.settings.folder("receipts").iterdir())) == 2


def test_stale_skipped_rows_go_unless_someone_may_want_them(client):
    parent = client.wait(client.submit(job("a", "")).id)
    skipping = client.wait(client.resolve(parent.id, "skip_problematic", hint="later").id)
    assert (parent.delivery, parent.answer, SKIPPED.exists()) == (None, None, True)
    assert (skipping.answer.option, skipping.answer.hint) == ("skip_problematic", "later")
    clean = client.wait(client.submit(job("b")).id)
    assert list(OUT.parent.iterdir()) == [OUT]

    client.save(skipping.id, out=OUT)
    SKIPPED.write_bytes(edited := SKIPPED.read_bytes() + b"half done")
    client.save(clean.id, out=OUT)
    [aside] = set(OUT.parent.iterdir()) - {OUT}
    assert (aside.read_bytes(), SKIPPED.exists()) == (edited, False)

    SKIPPED.write_text("my,own\n")
    client.save(clean.id, out=OUT)
    assert SKIPPED.read_text() == "my,own\n"


def test_a_job_of_the_release_before_tells_of_its_delivery(client):
    records = [client.wait(client.submit(job("a")).id), ended(client, client.submit(job("b")))]
    store = dispatch_of(client).ledger.store
    for record in records:
        stored = store.read(record.id)
        state = json.loads(stored.body)
        del state["record"]["delivery"], state["record"]["answer"]
        entry = Entry(json.dumps(state), "passed", position_of(record), "default", None)
        assert store.swap(record.id, stored.version, entry, {})
    assert [record.delivery.status for record in client.list()] == ["pending", "written"]
    assert [client.get(record.id) for record in records] == records


def test_services_finish_their_own_deliveries_after_a_restart(client, spawn, start_worker):
    """The client stands for each service in turn, and as if killed writes nothing."""
    dispatch, records = dispatch_of(client), {}
    for name, deliverer in {"nobody": None, **{each: each for each in Deliverer}}.items():
        dispatch.deliverer = deliverer
        records[name] = ended(client, client.submit(job(name, out=name)))
    dispatch.deliverer = Deliverer.SERVER
    os.mkfifo("pipe")
    piped = ended(client, client.submit(job("x", "y", out="pipe")))
    escalated = ended(client, client.submit(job("a", "")))
    dispatch.deliverer = None
    client.close()

    start_worker()
    until(lambda: client.get(records["worker"].id).delivery.status == "written")
    assert (written("worker"), Path("server").exists()) == (["worker"], False)
    spawn("serve", "--port", "0")
    linked = client.resolve(escalated.id, "skip_problematic", detach=True)
    # A pipe that nobody reads yet holds up no other job.
    until(lambda: owed_by(dispatch.ledger.store, Deliverer).keys() == {piped.id})
    assert written("pipe") == ["x", "y"]
    until(lambda: not owed_by(dispatch.ledger.store, Deliverer))
    assert (dispatch.settings.home / f"artifacts/bad-rows/{escalated.id}.csv").exists()
    assert (written("server"), written(), SKIPPED.exists()) == (["server"], ["a"], True)
    assert client.get(linked.id).delivery.status == "written"
    assert client.get(records["nobody"].id).delivery.status == "pending"


def test_on_redis_a_server_writes_what_ended_while_it_was_down(redis_server, spawn, start_worker):
    with Client() as client:
        dispatch_of(client).deliverer = Deliverer.SERVER
        start_worker()
        record = ended(client, client.submit(job("a")))
        assert (record.delivery.status, OUT.exists()) == ("pending", False)
        spawn("serve", "--port", "0")
        until(lambda: client.get(record.id).delivery.status == "written")
    assert written() == ["a"]
