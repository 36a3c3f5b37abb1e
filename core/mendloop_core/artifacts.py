"""The files that are rendered from a record: the record itself, a fix, and the packet."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from mendloop_core.files import write_whole
from mendloop_core.records import Escalation, JobRecord
from mendloop_core.text import one_line, some

ROOT_CAUSE_LINES = 12
_FINDINGS = 5
_FOLDERS = ("retries", "fixes", "held", "partial", "escalations", "bad-rows")
_SUFFIXES = (".json", ".patch", ".j2", ".txt", ".md", ".csv")
_NAME = re.compile(rf"[0-9a-f]{{12,16}}({'|'.join(map(re.escape, _SUFFIXES))})")


def packet(record: JobRecord, escalation: Escalation) -> str:
    """The escalation as Markdown, in at most 40 lines.

    All that came from outside is indented as code, where no renderer takes it for markup.
    """
    findings = record.failure.findings if record.failure else ()
    failed = [record.title, *(f"{found.id}: {found.message}" for found in findings[:_FINDINGS])]
    if len(findings) > _FINDINGS:
        failed.append(f"and {len(findings) - _FINDINGS} more")
    if record.flaky_tests:
        failed.append(f"Flaky, and not counted: {some(record.flaky_tests, 3)}")
    options = [option.command for option in escalation.next_options]
    if record.partial:
        options.insert(0, f"mendloop apply {record.id} --partial")
    sections = {
        "What failed": failed,
        "Root cause": escalation.root_cause.splitlines()[:ROOT_CAUSE_LINES],
        "Attempted fixes": escalation.attempted_fixes or ["None."],
        "Next options": options,
    }
    lines = [f"# Job {record.id} needs a person: `{escalation.reason}`"]
    for heading, body in sections.items():
        lines += ["", f"## {heading}", *(f"    {one_line(line, 400)}" for line in body)]
    return "\n".join(lines) + "\n"


def write_artifacts(record: JobRecord, folder: Path) -> None:
    _remove_namesakes(record, folder)
    for path, text in _texts_of(record, folder).items():
        write_whole(path, [text.encode()])


def _remove_namesakes(record: JobRecord, folder: Path) -> None:
    """Remove the unedited files of a pruned job that had the same `--key`, and so the same ID."""
    try:
        earlier = JobRecord.model_validate_json((folder / f"retries/{record.id}.json").read_bytes())
    except (OSError, ValueError):
        return
    if earlier.id == record.id and earlier.created_at != record.created_at:
        for path, text in _texts_of(earlier, folder).items():
            with suppress(FileNotFoundError):
                if path.read_bytes() == text.encode():
                    path.unlink()


def _texts_of(record: JobRecord, folder: Path) -> dict[Path, str]:
    files = {"retries": (".json", record.model_dump_json(indent=2) + "\n")}
    if record.fix:
        files["fixes"] = record.fix.as_file()
    if record.held:
        files["held"] = record.held.as_file()
    if record.partial:
        files["partial"] = (".patch", record.partial.patch)
    if record.escalation:
        files["escalations"] = (".md", packet(record, record.escalation))
    return {folder / name / f"{record.id}{suffix}": text for name, (suffix, text) in files.items()}


def bad_rows_path(job_id: str, folder: Path) -> Path:
    """That file is made from blobs, so the producer writes it."""
    return folder / "bad-rows" / f"{job_id}.csv"


def artifacts_in(folder: Path, written_before: float) -> Iterator[tuple[str, Path]]:
    """Each old artifact, with the ID of its job."""
    for name in _FOLDERS:
        for file in (folder / name).glob("*"):
            with suppress(FileNotFoundError):
                if _NAME.fullmatch(file.name) and file.stat().st_mtime < written_before:
                    yield file.stem, file


def artifacts_of(job_id: str, folder: Path) -> Iterator[Path]:
    paths = (folder / name / f"{job_id}{suffix}" for name, suffix in product(_FOLDERS, _SUFFIXES))
    return filter(Path.exists, paths)


def is_for_editing(artifact: Path) -> bool:
    return artifact.parent.name == "bad-rows"
