"""The jobs that are named in the config file."""

import re
import time
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from mendloop.jobs import parse_job
from mendloop_core.caching import cached_property
from mendloop_core.errors import BadInput
from mendloop_core.parsing import suggestion
from mendloop_core.settings import config_path, read_config
from mendloop_core.values import Job

_TIMING = ("schedule", "timezone")
_RANDOM = re.compile(r"\br\b", re.IGNORECASE)
_RANGE_OF_ONE = re.compile(r"\b0*(\w+)-0*\1\b(?:/\d+)?", re.IGNORECASE)
"""In cron, 9-9 is 9. croniter takes it for every value."""


@dataclass(frozen=True)
class Schedule:
    cron: str
    zone: ZoneInfo

    @cached_property
    def is_frequent(self) -> bool:
        """Whether it names more than one minute of the hour."""
        from croniter import croniter

        minutes = croniter.expand(self.cron)[0][0]
        return minutes == ["*"] or len(minutes) > 1

    def last_due(self, now: float) -> float:
        """The latest due time up to `now`, or 0 for a line whose year is yet to come.

        As in cron, a line that names its hours is due once in an hour that comes twice, and at
        the end of an hour that is left out.
        """
        from croniter import CroniterBadDateError, croniter

        try:
            return self._due_by(int(now))
        except CroniterBadDateError:
            croniter(self.cron, self._local(int(now))).get_next()  # Raises if it never comes.
            return 0

    def next_due(self, now: float, within: int) -> float:
        """The first due time after `now`, or the end of those seconds if they have none."""
        last, seconds = self.last_due(now), range(int(now), int(now) + within)
        return seconds.start + bisect_left(seconds, True, key=lambda at: self.last_due(at) != last)

    def doubt(self, now: float) -> str | None:
        """What its author is unlikely to have meant."""
        from croniter import CroniterBadDateError, croniter

        if croniter.expand(self.cron)[0][5:6] == [["*"]]:
            return f'"{self.cron}" fires every second: its sixth field is the second, and no year'
        try:
            croniter(self.cron, self._local(int(now))).get_next()
        except CroniterBadDateError:
            return f'"{self.cron}" will not come again'
        return None

    def _due_by(self, second: int) -> float:
        from croniter import croniter

        if croniter.expand(self.cron)[0][1] == ["*"]:
            return float(croniter(self.cron, self._local(second + 1)).get_prev(float))
        if (local := self._local(second)).fold:
            local = self._local(
                self._clock_change(int(local.replace(fold=0).timestamp()), second) - 1
            )
        after = local.replace(tzinfo=None) + timedelta(seconds=1)
        due: datetime = croniter(self.cron, after).get_prev(datetime).replace(tzinfo=self.zone)
        first, other = int(due.timestamp()), int(due.replace(fold=1).timestamp())
        is_left_out = other < first
        return self._clock_change(other, first) if is_left_out else first

    def _local(self, second: int) -> datetime:
        return datetime.fromtimestamp(second, self.zone)

    def _clock_change(self, before: int, after: int) -> int:
        """The second between these two at which the zone's offset changes."""
        offset = self._local(before).utcoffset()
        return before + bisect_left(
            range(before, after), True, key=lambda each: self._local(each).utcoffset() != offset
        )


@dataclass(frozen=True)
class NamedJob:
    job: Job
    schedule: Schedule | None


def named_jobs() -> dict[str, NamedJob]:
    path, tables = config_path(), read_config().get("jobs", {})
    if not isinstance(tables, dict):
        raise BadInput(f"{path}: each job is a table of its own, such as [jobs.api]")
    jobs = {}
    for name, table in tables.items():
        place = f"{path}, [jobs.{name}]"
        if not isinstance(table, dict):
            raise BadInput(f"{place}: should be a table")
        values = {key: value for key, value in table.items() if key not in _TIMING}
        job = parse_job(values, path.absolute().parent, place, also=_TIMING)
        jobs[name] = NamedJob(job, _schedule(table.get("schedule"), table.get("timezone"), place))
    return jobs


def doubts_about(jobs: Mapping[str, NamedJob]) -> Iterator[str]:
    for name, named in jobs.items():
        if named.schedule and (doubt := named.schedule.doubt(time.time())):
            yield f"schedule {name}: {doubt}"


def job_named(name: str) -> Job:
    jobs = named_jobs()
    if name not in jobs:
        known = f" It has: {', '.join(jobs)}." if jobs else " It has no [jobs.NAME] table."
        hint = suggestion(name, list(jobs)) or known
        raise BadInput(f'{config_path()} has no job "{name}".{hint}')
    return jobs[name].job


def _schedule(cron: object, zone_name: object, place: str) -> Schedule | None:
    try:
        zone = ZoneInfo(str(zone_name or "UTC"))
    except (KeyError, ValueError, OSError):
        hint = suggestion(str(zone_name), sorted(available_timezones()))
        raise BadInput(f'{place}: unknown timezone "{zone_name}".{hint}') from None
    if cron is None:
        return None
    if _RANDOM.search(str(cron)):
        raise BadInput(
            f'{place}: the schedule "{cron}" has a random field, R, on which no two workers would '
            "agree. Put a number in its place."
        )
    schedule = Schedule(_RANGE_OF_ONE.sub(r"\1", str(cron)), zone)
    try:
        schedule.last_due(time.time())
    except ValueError:
        raise BadInput(
            f'{place}: the schedule "{cron}" is no cron line, or never comes. '
            '"30 2 * * *" is every day at 02:30.'
        ) from None
    return schedule
