"""What a prune does to the jobs around it, and to those that use a pruned job's key again."""

import asyncio
from datetime import timedelta

import pytest

from mendloop import AsyncClient, BuildJob, Client, pruning
from mendloop.client import dispatch_of
from mendloop_core.errors import UnknownJob
from mendloop_core.kinds.template import InlineTemplateJob
from tests.support.templates import sizes_job
from tests.support.tools import new_repo, write


def remove(client, job_id):
    ledger = dispatch_of(client).ledger
    assert ledger.delete(ledger.find(job_id))


@pytest.fixture
def failing(tmp_path):
    repo = new_repo(tmp_path / "repo", {"a": "a"})

    def failing(words, agent="true", **more):
        command = ["sh", "-c", f"echo {words}; grep -q mended a"]
        return BuildJob(repo=repo, command=command, agent=agent, **more)

    return failing


@pytest.mark.parametrize("is_async", [False, True])
def test_a_pruned_job_does_not_end_the_wait_for_the_others(redis_server, is_async):
    passing = InlineTemplateJob(template="{}", schema={"type": "object"}, rows=[{"a": 1}])
    seen = []

    def note(record):
        if not seen:
            remove(client, gone)
            dispatch_of(client).serve(["default"], 1)
        seen.append((record.id, record.status))

    async def watch():
        async with AsyncClient() as waiting:
            async for record in waiting.watch([gone, other]):
                note(record)

    with Client() as client:
        gone, other = (record.id for record in client.submit_all([passing] * 2))
        with pytest.raises(UnknownJob, match=gone):
            asyncio.run(watch()) if is_async else list(map(note, client.watch([gone, other])))
    assert seen[-1] == (other, "passed")


def test_nor_does_one_that_had_ended(run):
    first, gone, last = (run(sizes_job()).id for _ in range(3))
    seen = []

    async def watch():
        async with AsyncClient() as waiting:
            async for record in waiting.watch([first, gone, last]):
                if not seen:
                    remove(client, gone)
                seen.append(record.id)

    with Client() as client, pytest.raises(UnknownJob, match=gone):
        asyncio.run(watch())
    assert seen == [first, last]


def test_a_reused_key_keeps_no_patch_of_the_pruned_job(run, failing, tmp_path):
    options = {"key": "nightly", "artifacts": (folder := tmp_path / "artifacts")}
    fixed = run(failing("first", agent="echo mended > a", **options))
    assert (patch := folder / "fixes" / f"{fixed.id}.patch").exists()
    write(folder, {(mine := f"held/{fixed.id}.patch"): "mine"})
    with Client() as client:
        remove(client, fixed.id)
    assert (run(failing("second", **options)).id, patch.exists()) == (fixed.id, False)
    assert (folder / mine).read_text() == "mine"


def test_a_key_that_is_used_again_after_a_prune_notifies_under_another(receiver, run):
    for _ in range(2):
        run(sizes_job(key="nightly"))
        with Client() as client:
            assert client.prune(0) == 1
    first, second = receiver.received
    assert (first["id"] == second["id"], first["key"] == second["key"]) == (True, False)


@pytest.mark.parametrize("words", ["first", "second"])
@pytest.mark.parametrize("as_stored", [{}, {"original_created_at": None}], ids=["now", "format 1"])
def test_an_answer_to_a_repeat_closes_no_other_job_with_its_originals_key(
    run, failing, words, as_stored
):
    original, repeat = run(failing("first", key="nightly")), run(failing("first"))
    with Client() as client:
        dispatch_of(client).ledger.change(repeat.id, lambda state, _: state.replace(**as_stored))
        remove(client, original.id)
        other = run(failing(words, key="nightly"))
        client.resolve(repeat.id, "abort")
        assert (repeat.duplicate_of, client.get(other.id).resolved_by) == (other.id, None)


def test_an_answer_to_a_repeat_closes_an_original_that_ended_by_a_faster_clock(run, failing):
    original = run(failing("first"))
    ahead = original.finished_at + timedelta(seconds=20)
    with Client() as client:
        ledger = dispatch_of(client).ledger
        ledger.change(original.id, lambda state, _: state.with_record(finished_at=ahead))
        answer = client.resolve(run(failing("first")).id, "abort")
        assert client.get(original.id).resolved_by == answer.id


def test_a_prune_that_was_cut_short_silences_no_failure(receiver, run, monkeypatch, failing):
    run(failing("first", key="nightly"))
    monkeypatch.setattr(pruning, "_remove_notes", lambda _: None)
    with Client() as client:
        client.prune(0)
        queued = client.submit(failing("first"), detach=True)
        run(failing("second", key="nightly"))
        assert (client.wait(queued.id).duplicate_of, len(receiver.received)) == (None, 3)
