"""A broker that does not work is reported, and a host program's Celery is left alone."""

import os
import subprocess
import sys

import pytest
from celery import Celery

from mendloop import Client
from mendloop.client import dispatch_of
from mendloop_core.presence import live_workers
from tests.support.templates import EXAMPLE, agent_writing, sizes_job, sizes_mended
from tests.support.tools import mendloop, record_of, until, write

QUEUE = "mendloop.queue.default"


def fixable():
    return sizes_job(agent=agent_writing(sizes_mended(3)))


def workers():
    return live_workers(dispatch_of(Client()).ledger.store)


@pytest.mark.parametrize(
    ("rules", "status", "said"),
    [
        ([], 0, "ok    broker"),
        (["-brpop"], 3, "'brpop' command"),
        (["resetkeys", "~mendloop:*"], 3, "fail  broker"),
    ],
)
def test_doctor_sends_a_message_and_leaves_no_key(redis_server, monkeypatch, rules, status, said):
    monkeypatch.setenv("MENDLOOP_REDIS_URL", redis_server.allow(*rules))
    done = mendloop("doctor")
    assert (done.returncode, said in done.stdout) == (status, True), done.stdout
    assert redis_server.client.keys() == [b"mendloop:format"]


@pytest.mark.parametrize("cause", ["brpop", "WRONGTYPE"])
def test_a_worker_that_cannot_consume_is_never_ready(redis_server, monkeypatch, cause):
    if cause == "brpop":
        monkeypatch.setenv("MENDLOOP_REDIS_URL", redis_server.allow("-brpop"))
    else:
        redis_server.client.set(QUEUE, "no list")
    done = mendloop("worker")
    [line] = done.stderr.splitlines()
    assert (done.returncode, cause in line, workers()) == (3, True, [])


def test_a_consumer_that_dies_ends_its_worker_with_the_cause(redis_server, start_worker):
    worker = start_worker()
    redis_server.client.lpush(QUEUE, "no message")
    assert worker.wait(30) == 3
    assert "the worker cannot take jobs: JSONDecodeError" in worker.log.read_text()
    assert workers() == []


BREAKING = """
import os, sys
from kombu.transport import memory
from mendloop.__main__ import main

def get(self, queue, get=memory.Channel._get):
    if os.path.exists("broken"):
        raise RuntimeError("out of order")
    return get(self, queue)

memory.Channel._get = get
main()
"""


@pytest.mark.parametrize(
    ("command", "request_line"),
    [
        (["serve", "--port", "0"], ""),
        (["mcp"], '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'),
    ],
    ids=["serve", "mcp"],
)
def test_a_server_does_not_outlive_its_own_worker(tmp_path, command, request_line):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", BREAKING, *command], text=True, **pipes) as server:
        try:
            print(request_line, end="", file=server.stdin, flush=True)
            assert (server.stdout if request_line else server.stderr).readline()
            (tmp_path / "broken").touch()
            assert server.wait(30) == 3
        finally:
            server.kill()
        assert "the worker cannot take jobs: RuntimeError: out of order" in server.stderr.read()


def test_a_worker_that_is_cut_off_says_so_once_and_comes_back(
    redis_server, start_worker, monkeypatch
):
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", "0.5")
    with Client() as client:
        monkeypatch.setenv("MENDLOOP_REDIS_URL", redis_server.allow())
        worker = start_worker()
        until(workers)
        redis_server.allow("-brpop", "-lpush")
        until(lambda: not workers())
        job = client.submit(fixable())
        redis_server.client.delete(QUEUE)
        refused = lambda: redis_server.client.info("commandstats")["cmdstat_lpush"]  # noqa: E731
        until(lambda: refused()["rejected_calls"] > 12)
        log = worker.log.read_text()
        assert log.count(f"Job {job.id} is stored, but its message could not be sent") == 1
        assert log.count("worker takes no jobs until this passes: a message cannot pass") == 1
        assert dispatch_of(client).ledger.read(job.id).state.resends <= 1
        redis_server.allow()
        assert client.wait(job.id, timeout=90).status == "fixed"
        assert until(workers) and "worker takes jobs again" in worker.log.read_text()


def test_a_message_that_cannot_be_sent_is_reported_and_its_job_goes_on(
    redis_server, start_worker, monkeypatch, caplog
):
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", "2")
    limited = redis_server.allow("-lpush")
    env = os.environ | {"MENDLOOP_REDIS_URL": limited}
    done = mendloop("template", *EXAMPLE, "--detach", "--json", env=env)
    assert (done.returncode, "could not be sent" in done.stderr) == (0, True)
    with Client(redis_url=limited) as client:
        jobs = client.submit_all([fixable(), fixable()])
        [warning] = caplog.records
        assert (warning.levelname, "'lpush' command" in warning.message) == ("WARNING", True)
        start_worker()
        job_ids = [record_of(done)["id"], *(job.id for job in jobs)]
        assert {client.wait(job_id, timeout=90).status for job_id in job_ids} == {"fixed"}


def test_a_message_that_plain_celery_queued_is_consumed(redis_server, start_worker, monkeypatch):
    """Release 0.1.0 sent its messages so."""
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", "600")
    with Client() as client, Celery(broker=redis_server.url, set_as_current=False) as earlier:
        job = client.submit(fixable())
        redis_server.client.delete(QUEUE)
        earlier.send_task("mendloop.check", (job.id, 0), queue=QUEUE, ignore_result=True)
        start_worker()
        assert client.wait(job.id, timeout=90).status == "fixed"


HOST = """
import os, socket
from celery import Celery, _state
from kombu import pools
from mendloop import Client, TemplateJob

app = Celery("host", loader="app", fixups=[])
pools.set_limit(3)

def shared():
    celery = _state._tls.current_app, _state.default_app, _state.task_join_will_block()
    return dict(os.environ), celery, pools.get_limit(), socket.getdefaulttimeout()

before = shared()
with Client() as client:
    for job in client.submit_all([TemplateJob(template="t.j2", schema="s.json", rows="r.csv")] * 2):
        assert client.wait(job.id, timeout=90).status == "passed"
assert shared() == before
"""


@pytest.mark.parametrize("backend", ["embedded", "redis"])
def test_a_host_programs_celery_and_ours_leave_each_other_alone(
    backend, request, start_worker, monkeypatch, tmp_path
):
    write(tmp_path, {"t.j2": '{"a": 1}', "s.json": "{}", "r.csv": "x\n1\n"})
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", "redis://127.0.0.1:9/0")
    for name in ("CONFIG_MODULE", "LOADER", "CUSTOM_WORKER_POOL"):
        monkeypatch.setenv(f"CELERY_{name}", "host.missing:Name")
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "host.missing")
    for name in ("CELERY_TRACE_APP", "C_STRICT_APP", "FORKED_BY_MULTIPROCESSING"):
        monkeypatch.setenv(name, "1")
    for name in ("CELERY_BENCH", "KOMBU_LOG_CONNECTION", "KOMBU_LOG_CHANNEL"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", "600")
    if backend == "redis":
        request.getfixturevalue("redis_server")
        start_worker("--concurrency", "1")
    done = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_an_embedded_worker_forgets_the_jobs_that_have_ended():
    with Client() as client:
        client.wait(client.submit(fixable()).id, timeout=90)
        assert until(lambda: not dispatch_of(client)._worker._adopted)
