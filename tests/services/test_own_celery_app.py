"""A second, real Celery app, whose one worker has one slot."""

import json
import os
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from celery import Celery, chain, chord

from mendloop import BadInput, Client, JobRecord, MendloopError, TemplateJob, register_task
from tests.support.servers import RedisServer
from tests.support.team_app import team_app
from tests.support.templates import SIZE_ROWS, SIZE_SCHEMA, SIZES, agent_writing, sizes_mended
from tests.support.tools import ORDERS, ROOT, needs, until, write


@contextmanager
def team(folder):
    needs("redis-server")
    broker = RedisServer(folder)
    command = [
        sys.executable,
        "-m",
        "celery",
        "-A",
        "tests.support.team_app",
        "worker",
        "-c1",
        "--without-mingle",
    ]
    env = os.environ | {"TEAM_REDIS_URL": broker.url, "PYTHONPATH": str(ROOT)}
    env["TMPDIR"] = str(folder)  # A killed pool leaves a folder there.
    with (folder / "log").open("w") as log:
        worker = psutil.Popen(command, env=env, stdout=log, stderr=log)
    app, run_job, echo = team_app(broker.url)
    try:
        yield run_job, echo
    finally:
        for process in (worker, *worker.children()):  # Alive, it would replace a child.
            with suppress(psutil.NoSuchProcess):
                process.kill()
        worker.wait()
        app.backend.result_consumer.stop()
        app.close()
        broker.kill()


@pytest.mark.parametrize("on_redis", [False, True], ids=["embedded", "redis"])
def test_a_job_is_a_link_of_a_chain_and_holds_no_slot(
    on_redis, request, configured, start_worker, tmp_path, tmp_path_factory
):
    if on_redis:
        request.getfixturevalue("redis_server")
        start_worker()
    write(
        tmp_path,
        {"t.j2": SIZES, "s.json": json.dumps(SIZE_SCHEMA), "r.json": json.dumps(SIZE_ROWS)},
    )
    gate = tmp_path / "gate"
    held_up = f"until [ -e {gate} ]; do sleep 0.05; done; {agent_writing(sizes_mended(3))}"
    with team(tmp_path_factory.mktemp("team")) as (run_job, echo), Client() as client:
        job = TemplateJob(
            template="t.j2", schema="s.json", rows="r.json", agent=held_up, out="out.jsonl"
        )
        result = chain(echo.s("ignored"), run_job.s(job), echo.s())()
        until(lambda: result.parent.state == "RETRY")
        assert echo.delay("the slot is free").get(30) == "the slot is free"
        [live] = client.list()
        assert not result.ready()
        assert live.id in str(result.parent.info)

        if on_redis:
            server = request.getfixturevalue("redis_server")
            server.kill()
            until(lambda: "Redis" in str(result.parent.info))
            server.start()
        gate.touch()
        record = JobRecord.model_validate(result.get(90))
        assert (record.id, record.status) == (live.id, "fixed")
        assert len(Path("out.jsonl").read_text().splitlines()) == len(SIZE_ROWS)

        passing = {"kind": "build", "repo": "repo", "command": ["true"]}
        records = chord([run_job.s("gap"), run_job.s(passing)], echo.s())().get(90)
        assert [each["status"] for each in records] == ["escalated", "passed"]

        # As when Celery delivers a message twice.
        again = run_job.apply_async([job], task_id=result.parent.id)
        until(lambda: echo.delay(1).get(30))
        assert (again.get(30)["id"], len(client.list())) == (record.id, 3)

        with pytest.raises(BadInput, match='Did you mean "command"'):
            run_job.delay({"kind": "build", "comand": ["true"]}).get(30)


def test_an_eager_app_waits_in_place(configured):
    app = Celery("eager", set_as_current=False)
    app.conf.task_always_eager = True
    assert register_task(app).delay("gap").get()["escalation"]["reason"] == "bad_source_data"


def test_the_task_fails_where_the_jobs_file_cannot_be_written(monkeypatch):
    job = TemplateJob(
        template=ORDERS / "ship_to.j2",
        schema=ORDERS / "ship_to.schema.yaml",
        rows=ORDERS / "orders.csv",
        out="out.jsonl",
        key="k",
    )
    with Client() as client:
        client.submit(job, detach=True)
    monkeypatch.setattr("socket.gethostname", lambda: "another-host")
    with pytest.raises(MendloopError, match="only the host that submitted the job"):
        register_task(Celery("direct", set_as_current=False))(job)
    assert not Path("out.jsonl").exists()
