"""The files that are rendered from a record: the record itself, the fix, and the packet."""

from pathlib import Path

from mendloop_core.files import write_whole
from mendloop_core.records import Escalation, JobRecord
from mendloop_core.text import one_line

ROOT_CAUSE_LINES = 12
_FINDINGS = 5
_FILES = ("retries/{}.json", "fixes/{}.patch", "fixes/{}.j2", "escalations/{}.md")


def packet(record: JobRecord, escalation: Escalation) -> str:
    """The escalation as Markdown, in at most 40 lines.

    All that came from outside is indented as code, where no renderer takes it for markup.
    """
    findings = record.failure.findings if record.failure else ()
    failed = [record.title, *(f"{found.id}: {found.message}" for found in findings[:_FINDINGS])]
    if len(findings) > _FINDINGS:
        failed.append(f"and {len(findings) - _FINDINGS} more")
    sections = {
        "What failed": failed,
        "Root cause": escalation.root_cause.splitlines()[:ROOT_CAUSE_LINES],
        "Attempted fixes": escalation.attempted_fixes or ["None."],
        "Next options": [option.command for option in escalation.next_options],
    }
    lines = [f"# Job {record.id} needs a person: `{escalation.reason}`"]
    for heading, body in sections.items():
        lines += ["", f"## {heading}", *(f"    {one_line(line, 400)}" for line in body)]
    return "\n".join(lines) + "\n"


def write_artifacts(record: JobRecord, folder: Path) -> None:
    contents = (
        record.model_dump_json(indent=2) + "\n",
        record.fix.patch if record.fix else None,
        record.fix.template if record.fix else None,
        packet(record, record.escalation) if record.escalation else None,
    )
    for name, text in zip(_FILES, contents, strict=True):
        if text is not None:
            write_whole(folder / name.format(record.id), [text.encode()])


def remove_artifacts(job_id: str, folder: Path) -> None:
    for name in _FILES:
        (folder / name.format(job_id)).unlink(missing_ok=True)
