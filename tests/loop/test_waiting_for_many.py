"""A wait for several jobs, of which one cannot write its file."""

import asyncio

import pytest

from mendloop import AsyncClient, Client, MendloopError, TemplateJob
from tests.support.tools import write


def watch_blocking(ids, seen, timeout=None):
    with Client() as client:
        seen.extend(client.watch(ids, timeout))


def watch_async(ids, seen, timeout=None):
    async def watch():
        async with AsyncClient() as client:
            async for record in client.watch(ids, timeout):
                seen.append(record)

    asyncio.run(watch())


pytestmark = pytest.mark.parametrize("watch", [watch_blocking, watch_async])


@pytest.fixture
def submit(tmp_path):
    write(tmp_path, {"t.j2": '{"a": {{ a }}}', "s.json": '{"type": "object"}', "r.csv": "a\n1\n"})
    files = {"template": "t.j2", "schema": "s.json", "rows": "r.csv"}

    def submit(out, **options):
        paths = {name: tmp_path / path for name, path in (files | {"out": out}).items()}
        with Client() as client:
            return client.submit(TemplateJob(**paths, **options), detach=True).id

    return submit


@pytest.fixture
def unwritable(submit, tmp_path):
    """A job that has passed, and whose `out` has become a folder."""
    job_id = submit("blocked")
    (tmp_path / "blocked").mkdir()
    with Client() as client, pytest.raises(MendloopError, match="blocked"):
        client.wait(job_id)
    return job_id


def test_the_others_are_still_written(watch, submit, unwritable, tmp_path):
    other, seen = submit("other.jsonl"), []
    with pytest.raises(MendloopError, match="blocked"):
        watch([unwritable, other], seen)
    ended = {record.id: record.delivery.status for record in seen if record.finished}
    assert ended == {unwritable: "failed", other: "written"}
    assert (tmp_path / "other.jsonl").read_text().replace(" ", "") == '{"a":1}\n'


def test_a_timeout_does_not_hide_it(watch, redis_server, start_worker, submit, request, caplog):
    start_worker()
    failed, never = request.getfixturevalue("unwritable"), submit("late", queue="nobody")
    with pytest.raises(TimeoutError, match=never):
        watch([failed, never], [], timeout=1)
    assert "blocked" in caplog.text
