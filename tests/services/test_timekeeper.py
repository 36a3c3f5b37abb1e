import threading
from collections import defaultdict
from zoneinfo import ZoneInfo

import pytest

from mendloop import timekeeper
from mendloop.config import Schedule
from mendloop_core.errors import StoreFull
from tests.support.tools import until

HOURLY = Schedule("0 * * * *", ZoneInfo("UTC"))
HOUR = 500_000 * 3_600


class Clock:
    """All that a timekeeper asks of a store."""

    def __init__(self):
        self.time, self.readings = HOUR + 100, 0

    def now(self):
        self.readings += 1
        return self.time

    def go_to(self, time):
        self.time, enough = time, self.readings + 20
        until(lambda: self.readings > enough)


@pytest.fixture
def keep_time(monkeypatch):
    monkeypatch.setattr(timekeeper, "_POLL_SECONDS", 0.002)
    stopped = threading.Event()

    def keep_time(names, tick, hung_seconds=600, **others):
        schedules = dict.fromkeys(names, HOURLY) | others
        keeper = timekeeper.Timekeeper(clock := Clock(), schedules, tick, hung_seconds)
        threading.Thread(target=keeper.run, args=[stopped], daemon=True).start()
        return clock

    yield keep_time
    stopped.set()


def test_a_schedule_is_looked_at_when_due_each_minute_and_when_the_clock_goes_back(keep_time):
    looks = []
    clock = keep_time(["api"], lambda _, now: looks.append(now - HOUR))
    times = [(100, 1), (159, 1), (160, 2), (3_590, 3), (3_599.5, 3), (3_600, 4), (3_601, 4)]
    for second, count in [*times, (3_598, 5), (3_600.5, 6)]:
        clock.go_to(HOUR + second)
        until(lambda count=count: len(looks) >= count)
    assert looks == [100, 160, 3_590, 3_600, 3_598, 3_600.5]


def test_a_look_that_fails_is_repeated_and_less_often_if_the_store_is_full(keep_time):
    looks = defaultdict(list)

    def tick(name, now):
        looks[name].append(now - HOUR)
        raise StoreFull("no room") if name == "full" else OSError("try again")

    clock = keep_time(["full", "other"], tick)
    for count, second in enumerate((100, 105, 115), 1):
        clock.go_to(HOUR + second)
        until(lambda count=count: len(looks["other"]) == count)
    until(lambda: looks["full"][1:])
    assert looks == {"full": [100, 115], "other": [100, 105, 115]}


def test_schedules_that_are_due_together_take_turns(keep_time, monkeypatch):
    monkeypatch.setattr(timekeeper, "_TURN_SECONDS", 60)
    begun, released = [], threading.Event()
    keep_time(range(30), lambda name, _: (begun.append(name), released.wait(60)))
    until(lambda: len(begun) >= 4)
    assert not released.wait(0.2)
    assert sorted(begun) == [0, 1, 2, 3]
    released.set()
    until(lambda: len(begun) == 30)


def test_a_frequent_schedule_does_not_wait_for_a_line_of_slow_ones(keep_time, monkeypatch):
    monkeypatch.setattr(timekeeper, "_TURN_SECONDS", 60)
    begun, released = [], threading.Event()

    def tick(name, _):
        begun.append(name)
        if name != "often":
            released.wait(60)

    clock = keep_time(range(30), tick, often=Schedule("* * * * *", ZoneInfo("UTC")))
    until(lambda: len(begun) == 5)
    clock.time += 60
    released.set()
    until(lambda: 29 in begun)
    assert begun[: begun.index(29)].count("often") == 2


def test_captures_that_hang_stop_no_other_schedule_and_are_not_begun_again(keep_time, monkeypatch):
    monkeypatch.setattr(timekeeper, "_TURN_SECONDS", 0.01)
    begun, released = [], threading.Event()
    clock = keep_time(
        range(9), lambda name, _: (begun.append(name), name < 8 and released.wait(60))
    )
    until(lambda: 8 in begun)
    clock.go_to(HOUR + 3_600)
    until(lambda: begun.count(8) == 2)
    assert sorted(begun) == [*range(9), 8]
    released.set()


def test_a_look_that_hangs_for_long_is_followed_by_another(keep_time):
    begun, released = [], threading.Event()
    keep_time(["api"], lambda name, _: (begun.append(name), released.wait(60)), hung_seconds=0.1)
    assert until(lambda: begun[1:2]) == ["api"]
    released.set()
