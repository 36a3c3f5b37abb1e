"""A guard for builds: a migration that exists may already have run somewhere."""

from collections.abc import Iterator

from mendloop.plugins import Concern, Patch, Severity


def edited_migrations(patch: Patch) -> Iterator[Concern]:
    for change in patch.changes:
        if change.before is not None and "migrations" in change.path.split("/")[:-1]:
            yield Concern(
                code="migration_changed",
                severity=Severity.REVIEW,
                message=f"changes the migration {change.path}",
                path=change.path,
            )
