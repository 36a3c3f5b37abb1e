import os
import threading
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from mendloop import BadInput, BuildJob, Client, TemplateJob
from mendloop.client import dispatch_of
from mendloop.config import Schedule, named_jobs
from mendloop.doctor import examine
from mendloop.schedule import Scheduler
from mendloop.unwritten_runs import tell_of_a_failed_write, tell_of_an_absent_host
from mendloop_core.errors import BlobsUnavailable
from tests.support.templates import sizes_job
from tests.support.tools import ROOT, mendloop, new_repo, record_of, until, write

NIGHTLY = Schedule("30 2 * * *", ZoneInfo("Europe/Berlin"))


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("now", "due"),
    [
        ("2026-07-01T00:30Z", "2026-07-01T00:30Z"),
        ("2026-12-01T01:29Z", "2026-11-30T01:30Z"),
        ("2026-10-25T01:45Z", "2026-10-25T00:30Z"),
        ("2026-03-29T05:00Z", "2026-03-29T01:00Z"),
    ],
    ids=["summer", "winter", "an hour that comes twice", "an hour that is left out"],
)
def test_due_times_follow_the_zone(now, due):
    assert NIGHTLY.last_due(at(now)) == at(due)


@pytest.mark.parametrize(
    ("cron", "zone", "night", "times"),
    [
        ("30 1,2 * * *", "Europe/Berlin", "2026-10-24T22:00Z", ["23:30", "00:30"]),
        ("30 1,2 * * *", "America/New_York", "2026-11-01T04:00Z", ["05:30", "07:30"]),
        ("15,45 2 * * *", "Europe/Berlin", "2026-10-24T22:00Z", ["00:15", "00:45"]),
        ("30 1,2 * * *", "Europe/Berlin", "2026-03-28T23:00Z", ["00:30", "01:00"]),
        ("45 1 * * *", "Australia/Lord_Howe", "2026-04-04T13:00Z", ["14:45"]),
        ("30 * * * *", "Europe/Berlin", "2026-10-24T23:00Z", ["23:30", "00:30", "01:30", "02:30"]),
    ],
)
def test_each_time_is_due_once_on_a_night_that_the_clocks_change(cron, zone, night, times):
    schedule = Schedule(cron, ZoneInfo(zone))
    dues = [schedule.last_due(at(night) + minute * 60) for minute in range(0, 240, 5)]
    assert dues == sorted(dues)
    assert [f"{datetime.fromtimestamp(due, UTC):%H:%M}" for due in sorted({*dues})[1:]] == times


@pytest.mark.parametrize(
    ("hours", "fired"),
    [
        ([720, 0.5, 1, 2], [1, 0, 1, 1]),
        ([5, 0.5, 4, 5], [1, 0, 1, 1]),
        ([2, 0.5, 1, 2, 3], [1, 0, 1, 0, 1]),
        ([1, 0.99, 1, 0.5, 1, 2], [1, 0, 0, 0, 0, 1]),
    ],
    ids=["a month ahead", "the true time catches up", "two hours ahead", "small steps back"],
)
def test_a_schedule_survives_a_clock_that_jumps(tmp_path, hours, fired):
    client, job = Client(), BuildJob(repo=new_repo(tmp_path / "repo", {}), command=["true"])
    hourly = Schedule("0 * * * *", ZoneInfo("UTC"))

    def runs_at(hour):
        Scheduler(client, {}).tick("api", job, hourly, at("2026-12-01T00:00Z") + hour * 3_600)
        return len([client.cancel(run.id) for run in client.list(status="queued")])

    assert [runs_at(hour) for hour in (0, *hours)] == [0, *fired]


def test_a_line_whose_year_is_yet_to_come_fires_in_that_year(tmp_path):
    client, job = Client(), BuildJob(repo=new_repo(tmp_path / "repo", {}), command=["true"])
    once = Schedule("0 0 1 6 * 0 2040", ZoneInfo("UTC"))

    def runs_by(day):
        Scheduler(client, {}).tick("api", job, once, at(f"{day}T12:00Z"))
        return len(client.list())

    days = ("2039-06-01", "2040-05-31", "2040-06-01", "2041-06-01")
    assert [runs_by(day) for day in days] == [0, 0, 1, 1]


def test_missed_runs_fire_once_and_never_on_top_of_the_last(tmp_path, caplog):
    client, job = Client(), BuildJob(repo=new_repo(tmp_path / "repo", {}), command=["true"])

    def jobs_after(day):
        Scheduler(client, {}).tick("api", job, NIGHTLY, at(f"2026-12-{day}T12:00Z"))
        return client.list()

    assert jobs_after("01") == []
    [run] = jobs_after("09")
    assert [jobs_after("10"), jobs_after("10")] == [[run], [run]]
    assert caplog.text.count("schedule api is skipped") == 1
    client.cancel(run.id)
    assert [len(jobs_after(day)) for day in ("10", "11")] == [1, 2]


def test_two_versions_of_a_schedule_both_fire_and_once(tmp_path, caplog):
    client, job = Client(), BuildJob(repo=new_repo(tmp_path / "repo", {}), command=["true"])
    versions = [Schedule(f"0 {hours} * * *", ZoneInfo("UTC")) for hours in ("1,2", "2,3")]
    workers = [(Scheduler(client, {}), each) for each in versions]

    def runs_at(hour):
        for worker, schedule in workers * 2:
            worker.tick("api", job, schedule, at("2026-12-01T00:10Z") + hour * 3_600)
        return len([client.cancel(run.id) for run in client.list(status="queued")])

    assert [runs_at(hour) for hour in range(5)] == [0, 1, 1, 1, 0]
    assert 'another worker has had it as "0 2,3 * * * UTC"' in caplog.text


def test_a_schedule_whose_blob_store_stays_down_escalates(tmp_path, receiver):
    client = Client(blob_url=(blobs := tmp_path / "blobs").as_uri(), blob_patience_seconds=0.2)
    job, scheduler = sizes_job().replace(rows=[{"size": "L"}] * 9_000), Scheduler(client, {})
    client.cancel(client.submit(job, detach=True).id)
    blobs.rename(tmp_path / "unmounted")
    job = job.replace(rows=[{"size": "M"}] * 9_000)
    scheduler.tick("api", job, NIGHTLY, at("2026-12-01T12:00Z"))

    def has_fired():
        with suppress(BlobsUnavailable):
            scheduler.tick("api", job, NIGHTLY, at("2026-12-02T12:00Z"))
        return client.list(status="queued")

    assert not has_fired()
    [run] = until(has_fired)
    with client:
        assert client.wait(run.id).escalation.reason == "environment"
    assert "blobs" in receiver.received[0]["text"]


def test_a_scheduled_run_whose_file_cannot_be_written_notifies(tmp_path, start_worker, receiver):
    job = 'kind = "template"\ntemplate = "t.j2"\nschema = "s.json"\nrows = "r.csv"\n'
    job += 'out = "out/p.jsonl"\nqueue = "late"\nschedule = "* * * * * *"\n'
    files = {"t.j2": '{"a": {{ a }} }', "s.json": '{"type": "object"}', "r.csv": "a\n1\n"}
    write(".", files | {"mendloop.toml": f"[jobs.api]\n{job}", "out/keep": ""})
    start_worker()
    [run] = until(Client().list)
    write(".", {"out/p.jsonl/in_the_way": "", "mendloop.toml": ""})
    start_worker("--queue", "late")
    said = until(lambda: [each["text"] for each in receiver.received if run.id in each["text"]])
    assert [f"mendloop wait {run.id}" in text and "p.jsonl" in text for text in said] == [True]


@pytest.mark.parametrize("comes_back", [False, True])
def test_a_run_whose_host_never_writes_its_file_notifies(monkeypatch, receiver, comes_back):
    files = {"t.j2": '{"a": {{ a }} }', "s.json": '{"type": "object"}', "r.csv": "a\n1\n"}
    write(".", files)
    job = TemplateJob(template="t.j2", schema="s.json", rows="r.csv", out="p.jsonl")
    yearly, now = Schedule("0 0 1 1 *", ZoneInfo("UTC")), at("2040-06-01T00:00Z")

    def jobs_on(host, when):
        monkeypatch.setattr("socket.gethostname", lambda: host)
        scheduler.tick("api", job, yearly, when)
        return client.list()

    with Client() as client:
        scheduler = Scheduler(client, {})
        jobs_on("first", now - 400 * 86_400)
        [run] = jobs_on("first", now)
        monkeypatch.setattr("socket.gethostname", lambda: "second")
        assert client.wait(run.id).delivery.status == "pending"
        jobs_on("second", now)
        assert len(jobs_on("first" if comes_back else "second", now + 590)) == 1
        *told, _ = jobs_on("second", now + 900)
        assert len(jobs_on("second", now + 901)) == len(told) + 1
        causes = [client.wait(each.id).escalation.root_cause for each in told]
    assert Path("p.jsonl").exists() is comes_back
    assert [f"show {run.id} --out" in each for each in causes] == ([] if comes_back else [True])
    assert len(receiver.received) == len(told)


@pytest.mark.parametrize(("order", "count"), [("absent failed absent", 2), ("failed absent", 1)])
def test_a_failed_write_is_told_of_even_after_its_hosts_absence(run, order, count):
    record = run(sizes_job())
    dispatch = dispatch_of(client := Client())
    state = dispatch.ledger.state_of(record.id)
    for event in order.split():
        if event == "absent":
            tell_of_an_absent_host(dispatch, state)
        else:
            tell_of_a_failed_write(dispatch, state, OSError("read-only"))
    assert len(client.list(status="queued")) == count


def test_a_read_that_hangs_is_told_of_and_stops_no_later_run():
    write(".", {"t.j2": '{"a": {{ a }} }', "r.csv": "a\n1\n"})
    os.mkfifo("s.json")
    job, client = TemplateJob(template="t.j2", schema="s.json", rows="r.csv"), Client()
    tick = partial(Scheduler(client, {}).tick, "api", job, NIGHTLY)
    tick(at("2026-12-01T12:00Z"))
    (hung := threading.Thread(target=tick, args=[at("2026-12-02T12:00Z")], daemon=True)).start()
    with Path("s.json").open("w") as pipe:
        tick(at("2026-12-02T12:10Z"))
        tick(at("2026-12-02T12:20Z"))
        [told] = client.list()
        with client:
            assert "did not end in 600 s" in client.wait(told.id).escalation.root_cause
        Path("s.json").unlink()
        Path("s.json").write_text('{"type": "object"}')
        tick(at("2026-12-03T12:00Z"))
        assert len(client.list(status="queued")) == 1
        pipe.write('{"type": "object"}')
    hung.join()
    assert len(client.list()) == 2


def test_a_run_that_no_worker_takes_is_told_of_once(start_worker, receiver):
    start_worker()
    scheduler, job = Scheduler(client := Client(), {}), sizes_job(queue="nihgtly")

    def jobs_after(day, minutes=0):
        scheduler.tick("api", job, NIGHTLY, at(f"2026-12-0{day}T12:00Z") + minutes * 60)
        return client.list()

    *_, [run] = map(jobs_after, (1, 2, 3))
    assert [len(jobs_after(*when)) for when in ((3, 9), (3, 11), (4,))] == [1, 2, 2]
    assert f"mendloop cancel {run.id}" in until(lambda: receiver.received)[0]["text"]


def test_two_workers_fire_a_schedule_once_and_on_time(
    tmp_path, redis_server, start_worker, receiver
):
    new_repo(tmp_path / "repo", {})
    job = 'kind = "build"\ncommand = ["true"]\nschedule = "* * * * * */10"\n'
    write(
        ".", {"mendloop.toml": f'[jobs.api]\n{job}repo = "repo"\n[jobs.gone]\n{job}repo = "gone"'}
    )
    start_worker(), start_worker()
    runs = until(lambda: len(passed := Client().list(status="passed")) >= 2 and passed)
    times = [divmod(run.created_at.timestamp(), 10) for run in runs]
    assert len({slot for slot, _ in times}) == len(runs)
    assert max(late for _, late in times) < 5
    assert "no such folder" in until(lambda: receiver.received)[0]["text"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "max_attemps = 2",
            r'mendloop.toml, \[jobs.api\]: unknown key "max_attemps". Did you mean "max_attempts"',
        ),
        ('schedul = "* * * * *"', 'Did you mean "schedule"'),
        ('schedule = "at night"', "no cron line"),
        ('schedule = "0 0 30 2 *"', "never comes"),
        ('schedule = "R(0-30) 2 * mar fri"', "random field"),
        ('timezone = "Europe/Berln"', 'Did you mean "Europe/Berlin"'),
        ("= 1", "line 4"),
    ],
)
def test_a_mistake_in_the_config_is_named(line, cause):
    write(".", {"mendloop.toml": f'[jobs.api]\nkind = "build"\ncommand = ["true"]\n{line}'})
    with pytest.raises(BadInput, match=cause):
        named_jobs()


def scheduled(line):
    job = f'kind = "build"\ncommand = ["true"]\nschedule = "{line}"'
    write(".", {"mendloop.toml": f"[jobs.api]\n{job}"})
    return named_jobs()


@pytest.mark.parametrize(
    ("line", "due"),
    [
        ("0 09-9 * * *", "06T09:00"),
        ("5-5/2 9-9,11-1 * * Mon-mon", "04T23:05"),
        ("0 1-11 * * 2-2", "05T11:00"),
    ],
)
def test_a_range_of_one_value_is_that_value(line, due):
    schedule = scheduled(line)["api"].schedule
    assert schedule.last_due(at("2027-01-06T12:30Z")) == at(f"2027-01-{due}Z")


@pytest.mark.parametrize(
    ("line", "doubt"),
    [
        ("0 9 * * ? *", "fires every second"),
        ("0 0 1 1 * 0 2020", "will not come again"),
        ("0 9 * * * 30", None),
        ("0 0 29 2 *", None),
    ],
)
def test_doctor_doubts_a_line_that_is_hardly_meant(line, doubt):
    scheduled(line)
    warned = [each.found for each in examine() if (each.level, each.name) == ("warn", "config")]
    assert [doubt in each for each in warned] == ([True] if doubt else [])


def test_the_example_config_runs(monkeypatch):
    monkeypatch.setenv("MENDLOOP_CONFIG", str(ROOT / "config/mendloop.example.toml"))
    assert record_of(mendloop("run", "orders", "--json"))["status"] == "fixed"


def test_the_next_due_time_is_found_across_a_change_of_the_clocks():
    change = at("2026-03-29T01:00Z")
    assert [NIGHTLY.next_due(change - early, 60) - change for early in (90, 30.5, 0)] == [
        -30,
        0,
        60,
    ]
