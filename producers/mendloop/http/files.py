"""A job's files, as downloads."""

import logging
from typing import Any, Literal

from fastapi.responses import Response, StreamingResponse
from starlette.types import Send

from mendloop import kinds
from mendloop.kinds import FileName
from mendloop_core.errors import MendloopError, UnknownJob
from mendloop_core.ledger import Ledger
from mendloop_core.records import Fix, JobRecord
from mendloop_core.state import JobState

MEDIA_TYPES: dict[FileName, str] = {
    "payloads": "application/x-ndjson",
    "skipped": "text/csv",
    "bad-rows": "text/csv",
    "fix": "text/plain",
}
_NOUNS: dict[FileName, str] = {
    "payloads": "payloads",
    "skipped": "skipped rows",
    "bad-rows": "bad rows",
    "fix": "fix",
}
_MOST_KEPT_BYTES = 8 << 20
"""A larger file is read again as it is sent."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
}


class _Download(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        try:
            await super().stream_response(send)
        except MendloopError as error:  # The server closes the connection of an unended response.
            logging.getLogger("mendloop").warning("a download broke off: %s", error)


def download(ledger: Ledger, job_id: str, name: FileName) -> StreamingResponse:
    state = ledger.find(job_id).state
    job_id = state.record.id
    if not (file := kinds.files_of(state).get(name)):
        raise UnknownJob(f"job {job_id} has no {_NOUNS[name]}: {_why_not(state, name)}")
    blobs = ledger.blobs(job_id)
    # All is read first, so that a missing piece is met while an error can still be sent. JSON Lines
    # that stop between two pieces would look whole.
    length, kept = 0, []
    for piece in file.read(blobs):
        length += len(piece)
        if length <= _MOST_KEPT_BYTES:
            kept.append(piece)
    pieces = kept if length <= _MOST_KEPT_BYTES else file.read(blobs)
    headers = _attachment(f"{job_id}{file.suffix}") | {"Content-Length": str(length)}
    return _Download(pieces, headers=headers, media_type=MEDIA_TYPES[name])


def download_proposal(record: JobRecord, which: Literal["held", "partial"]) -> Response:
    """It is no fix, and its name says so to whoever finds the file later."""
    partial = Fix(patch=record.partial.patch) if record.partial else None
    if not (proposal := record.held if which == "held" else partial):
        raise UnknownJob(f"job {record.id} has no {which} proposal: it is {record.status}")
    suffix, text = proposal.as_file()
    headers = _attachment(f"{record.id}.{which}-not-a-fix{suffix}")
    return Response(text.encode(), headers=headers, media_type="text/plain")


def _attachment(name: str) -> dict[str, str]:
    return {**_HEADERS, "Content-Disposition": f'attachment; filename="{name}"'}


def documented(name: FileName) -> dict[int | str, dict[str, Any]]:
    """A download's responses, for OpenAPI."""
    content = {MEDIA_TYPES[name]: {"schema": {"type": "string"}}}
    return {
        200: {"description": "The file, as an attachment.", "content": content},
        404: {"description": "There is no such job, or it has no such file. `detail` says why."},
    }


def _why_not(state: JobState, name: FileName) -> str:
    record = state.record
    if name != "fix" and record.kind != "template":
        return f"its kind is {record.kind}, and only a template job has rows"
    if not record.finished:
        return f"it is {record.status}. Wait for its end."
    if name == "bad-rows" and record.escalation:
        return "they pass with the proposal that it holds" if record.held else "no row is at fault"
    if record.resolved_by:
        return f"it escalated, and was answered by job {record.resolved_by}"
    if record.held:
        return "its proposal is held until a person approves it"
    if record.escalation:
        return f"it escalated as {record.escalation.reason}, and waits for an answer"
    if name == "skipped" and record.evidence:
        return "no row was skipped"
    return f"it ended as {record.status}"
