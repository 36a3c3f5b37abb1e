"""The jobs that are named in the config file."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from mendloop.jobs import parse_job
from mendloop_core.errors import BadInput
from mendloop_core.parsing import suggestion
from mendloop_core.settings import config_path, read_config
from mendloop_core.values import Job

_TIMING = ("schedule", "timezone")


@dataclass(frozen=True)
class Schedule:
    cron: str
    zone: ZoneInfo

    def last_due(self, now: float) -> float:
        """The latest due time up to `now`."""
        from croniter import croniter

        after = datetime.fromtimestamp(int(now) + 1, self.zone)
        due: datetime = croniter(self.cron, after).get_prev(datetime)
        # When the clocks go back, a fixed hour comes twice and is due once, as in cron.
        earlier = due.astimezone(self.zone).replace(fold=0)
        if due.timestamp() != earlier.timestamp():
            hour_before = (earlier - timedelta(hours=1)).replace(tzinfo=None)
            if not croniter.match(self.cron, hour_before):
                return earlier.timestamp()
        return due.timestamp()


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
    schedule = Schedule(str(cron), zone)
    try:
        schedule.last_due(datetime.now().timestamp())
    except ValueError:
        raise BadInput(
            f'{place}: the schedule "{cron}" is no cron line, or never comes. '
            '"30 2 * * *" is every day at 02:30.'
        ) from None
    return schedule
