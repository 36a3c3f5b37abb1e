"""Real processes and real Redis, killed, frozen and restarted."""

import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from mendloop import BuildJob, Client
from mendloop.client import dispatch_of
from tests.support import chaos
from tests.support.builds import agent_changing
from tests.support.servers import calls, judges, says
from tests.support.templates import EXAMPLE, sizes_job
from tests.support.tools import MENDLOOP, is_gone, mendloop, new_repo, record_of, until

LEASE = 2


@pytest.fixture(autouse=True)
def short_lease(monkeypatch):
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", str(LEASE))


class Held:
    """Build jobs whose check notes its process and then waits to be let go."""

    def __init__(self, folder):
        self.repo = new_repo(folder / "repo", {"state": "red"})
        self._runs, self._gate = folder / "runs", folder / "gate"
        self._runs.touch()
        self.wait = f"echo $$ >> {self._runs}; until [ -e {self._gate} ]; do sleep 0.05; done"

    def job(self, line=None, **options):
        return BuildJob(
            repo=self.repo, command=["sh", "-c", line or self.wait], sandbox="off", **options
        )

    def submit(self, line=None, **options):
        return Client().submit(self.job(line, **options), detach=True).id

    def pids(self):
        return [int(pid) for pid in self._runs.read_text().split()]

    def started(self, count=1):
        until(lambda: len(self.pids()) >= count)
        return self.pids()[count - 1]

    def let_go(self):
        self._gate.touch()


@pytest.fixture
def held(tmp_path):
    return Held(tmp_path)


def end_of(job_id):
    return until(lambda: (record := Client().get(job_id)).finished and record, 90)


def test_a_killed_workers_job_goes_on_within_a_lease_and_its_command_dies(
    held, redis_server, start_worker
):
    first = start_worker()
    job_id, command = held.submit(), held.started()
    second = start_worker()
    first.kill()
    killed = time.monotonic()
    until(lambda: "a worker was lost" in second.log.read_text())
    assert time.monotonic() - killed < LEASE + 3  # The margin is for a busy machine.
    assert is_gone(command)
    held.let_go()
    assert end_of(job_id).status == "passed"


def test_a_paid_proposal_is_not_asked_for_again_and_dead_workspaces_go(held, model, spawn):
    model.script = [
        calls("edit_file", path="state", old="red", new="green"),
        says("Done."),
        judges("fix"),
    ]
    job_id = held.submit(f"grep green state && {held.wait.replace(';', ' &&', 1)}")
    embedded = spawn("wait", job_id)
    held.started()
    embedded.kill()
    held.let_go()
    record = record_of(mendloop("wait", job_id, "--json"))
    assert (record["status"], len(record["attempts"]), len(model.requests)) == ("fixed", 1, 3)
    assert record["usage"]["input_tokens"] == 360
    assert list(Path(os.environ["MENDLOOP_HOME"], "workspaces").iterdir()) == []


def test_a_killed_child_of_the_worker_costs_no_attempt(held, start_worker):
    start_worker()
    job_id, command = held.submit(), held.started()
    psutil.Process(command).parent().kill()
    held.started(2)
    assert is_gone(command)
    held.let_go()
    assert end_of(job_id).status == "passed"


def test_a_worker_frozen_past_its_lease_writes_nothing(held, redis_server, start_worker):
    frozen = start_worker()
    job_id = held.submit()
    held.started()
    frozen.suspend()
    start_worker()
    held.started(2)
    held.let_go()
    record = end_of(job_id)
    frozen.resume()
    until(lambda: "step given up" in frozen.log.read_text())
    assert Client().get(job_id) == record


def test_a_check_much_longer_than_the_lease_runs_once(held, redis_server, start_worker):
    start_worker(), start_worker()
    job_id = held.submit(f"{held.wait}; sleep {4 * LEASE}")
    held.let_go()
    assert (end_of(job_id).status, len(held.pids())) == ("passed", 1)


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
def test_workers_carry_on_after_redis_is_killed(held, redis_server, start_worker, busy):
    worker = start_worker()
    earlier = [held.submit(), held.started()][:1] if busy else []
    redis_server.kill()
    start = time.monotonic()
    refused = mendloop("template", *EXAMPLE)
    assert (refused.returncode, "cannot use Redis at" in refused.stderr) == (3, True)
    assert time.monotonic() - start < 10
    time.sleep(LEASE)
    redis_server.start()
    held.let_go()
    assert {end_of(job_id).status for job_id in [*earlier, held.submit()]} == {"passed"}
    assert (worker.is_running(), len(held.pids())) == (True, 1 + busy)


def test_acknowledged_jobs_survive_the_loss_of_redis_and_of_its_queue(
    held, redis_server, start_worker
):
    held.let_go()
    job_ids = [held.submit() for _ in range(3)]
    assert redis_server.client.delete("mendloop.queue.default") == 1
    redis_server.kill()
    redis_server.start()
    start_worker()
    assert {end_of(job_id).status for job_id in job_ids} == {"passed"}


def test_a_job_that_kills_its_worker_ends_as_worker_lost_and_others_go_on(
    held, redis_server, start_worker, tmp_path
):
    take = f"cd {tmp_path}; until [ -s worker ]; do sleep 0.05; done; pid=$(cat worker); rm worker"
    poison = held.submit(f"{take}; sleep 0.5; kill -9 $pid; sleep 60")
    innocent = held.submit("sleep 3")
    worker = None
    while not all(Client().get(job_id).finished for job_id in (poison, innocent)):
        if worker is None or worker.poll() is not None:
            worker = start_worker("--concurrency", "2")
            (tmp_path / "worker").write_text(str(worker.pid))
        time.sleep(0.1)
    assert (end_of(poison).escalation.reason, end_of(innocent).status) == ("worker_lost", "passed")


def test_sigterm_drains(held, redis_server, start_worker):
    worker = start_worker("--concurrency", "1")
    running, waiting = held.submit(), held.submit()
    held.started()
    worker.terminate()
    until(lambda: "worker stopping" in worker.log.read_text())
    held.let_go()
    assert worker.wait(30) == 0
    assert [Client().get(job_id).status for job_id in (running, waiting)] == ["passed", "queued"]


def test_a_worker_keeps_a_job_from_step_to_step_until_it_drains(held, redis_server, start_worker):
    first = start_worker()
    job_id = held.submit("grep green state", agent=f"{held.wait}; echo still red > state")
    held.started()
    assert "cmdstat_rpush" not in redis_server.client.info("commandstats")
    first.terminate()
    until(lambda: "worker stopping" in first.log.read_text())
    held.let_go()
    assert first.wait(30) == 0
    state = dispatch_of(Client()).ledger.read(job_id).state
    assert (len(state.record.attempts), state.lease, len(held.pids())) == (1, None, 1)
    assert redis_server.client.llen("mendloop.queue.default") == 1


def test_ctrl_c_exits_130_and_wait_resumes_at_once(held, spawn, monkeypatch):
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", "600")
    job_id = held.submit()
    waiting, command = spawn("wait", job_id), held.started()
    waiting.send_signal(signal.SIGINT)
    assert waiting.wait(20) == 130
    assert f"mendloop wait {job_id}" in waiting.log.read_text()
    assert is_gone(command)
    held.let_go()
    assert mendloop("wait", job_id).returncode == 0


def test_cancel_stops_a_command_and_notifies_no_one(held, spawn, receiver, monkeypatch):
    monkeypatch.setenv("MENDLOOP_LEASE_SECONDS", "600")
    job_id = held.submit()
    waiting, command = spawn("wait", job_id), held.started()
    assert mendloop("cancel", job_id).returncode == 0
    until(lambda: is_gone(command), 5)
    assert (waiting.wait(20), Client().get(job_id).status, receiver.received) == (
        1,
        "cancelled",
        [],
    )


def test_a_notification_survives_a_crash_and_a_receiver_that_is_down(held, spawn, receiver):
    receiver.respond = lambda: 503
    job_id = held.submit("echo 'error: <!channel> @here *x* [a](b) ```'; exit 1")
    embedded = spawn("wait", job_id)
    until(lambda: len(receiver.received) >= 2)
    hangs = threading.Event()
    receiver.respond = lambda: hangs.set() or time.sleep(60)
    assert hangs.wait(60)
    embedded.kill()
    assert "Notification: pending (the receiver answered 503)" in mendloop("show", job_id).stdout
    receiver.respond = lambda: 200
    assert "Notification: delivered" in mendloop("wait", job_id).stdout
    assert len({post["key"] for post in receiver.received}) == 1
    assert not set(receiver.received[-1]["text"]) & set("<>@*[]`")


def test_other_schemes_go_through_apprise(run, receiver, monkeypatch):
    monkeypatch.setenv("MENDLOOP_NOTIFY_URL", receiver.url.replace("http", "json"))
    record = run(sizes_job())
    assert record.notification.status == "delivered"
    assert record.id in receiver.received[0]["title"]


@pytest.mark.parametrize("backend", ["sqlite", "redis"])
def test_one_key_from_many_producers_gives_one_job(backend, request):
    if backend == "redis":
        request.getfixturevalue("redis_server")
    with ThreadPoolExecutor(6) as pool:
        done = pool.map(
            lambda _: mendloop("template", *EXAMPLE, "--key", "k", "--detach", "--json"), range(6)
        )
    assert [record.id for record in Client().list()] == list(
        {record_of(each)["id"] for each in done}
    )


def test_embedded_processes_run_only_their_own_jobs(held, spawn):
    detached = held.submit("true")
    line = f'{held.wait}; [ "$WHO" = %s ]'
    options = ("build", "--repo", held.repo, "--sandbox", "off", "--", "sh", "-c")
    processes = [spawn(*options, line % name, WHO=name) for name in "abc"]
    held.started(3)
    time.sleep(LEASE + 1)
    held.let_go()
    assert [process.wait(60) for process in processes] == [0, 0, 0]
    assert Client().get(detached).status == "queued"


def test_a_full_disk_gives_a_clear_error_and_damages_no_record(held, run):
    record = run(held.job("grep green state", agent=agent_changing({"state": "green"})))
    Path("rows.csv").write_text("customer\n" + "".join(f"{n}\n" for n in range(400_000)))
    # A limit on the size of files fails writes as a full disk does, and needs no privilege.
    command = [
        "sh",
        "-c",
        'ulimit -f 1000; exec "$@"',
        "sh",
        *MENDLOOP,
        "template",
        *EXAMPLE,
        "--rows",
        "rows.csv",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), "disk" in done.stderr) == (3, 1, True)
    assert Client().list() == [record]


def test_wait_says_when_no_worker_serves_the_queue(held, redis_server, start_worker, spawn):
    start_worker()
    waiting = spawn("wait", held.submit("true", queue="gpu"))
    until(lambda: 'No worker serves the queue "gpu"' in waiting.log.read_text())
    start_worker("--queue", "gpu")
    assert waiting.wait(60) == 0


def test_a_short_run_of_chaos(redis_server):
    result = chaos.run(120, chaos.faults(seed=1, count=5))
    assert chaos.holds(result), result
