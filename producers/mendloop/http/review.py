"""The routes of the review page, which is rendered on the server."""

import asyncio
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Query, Request, UploadFile
from fastapi.responses import RedirectResponse, Response

from mendloop.client import Client, dispatch_of
from mendloop.delivery import dismiss
from mendloop.http.access import access_of
from mendloop.http.api import TheClient
from mendloop.http.bodies import Resolution, Upload, resolved
from mendloop.http.errors import status_of
from mendloop.http.files import download, download_proposal
from mendloop.http.job_list import Filters, list_view
from mendloop.http.job_view import Refusal, job_view
from mendloop.http.long_polls import change_since, first_of, hold
from mendloop.http.rendering import page
from mendloop_core.errors import BadInput, MendloopError, Superseded
from mendloop_core.records import Option

_HOLD_SECONDS = 25
_SESSION_SECONDS = 2

router = APIRouter(include_in_schema=False)


def _own_form(request: Request, form_key: Annotated[str, Form()] = "") -> None:
    if not access_of(request).is_own_form(form_key, request):
        raise HTTPException(403, "This form did not come from the review page.")


def _same_job(job_id: str, client: TheClient, created: Annotated[str, Form()] = "") -> None:
    """After a prune, a `--key` gives the ID to a new job, which nobody has read."""
    if created and created != client.get(job_id).created_at.isoformat():
        raise HTTPException(409, "The page showed an earlier job with this ID. Load it again.")


_OWN_FORM = [Depends(_own_form)]
_JOB_FORM = [*_OWN_FORM, Depends(_same_job)]


@router.post("/login")
def login(
    request: Request, token: Annotated[str, Form()] = "", path: Annotated[str, Form()] = "/"
) -> Response:
    access = access_of(request)
    if not access.is_token(token.strip()):
        return page(request, "login", 401, path=path, notice="That is not the token.")
    return access.sign_in(request, path)


@router.get("/login")
def after_login() -> Response:
    """Only someone who is signed in gets this far."""
    return RedirectResponse("/", 303)


@router.post("/logout", dependencies=_OWN_FORM)
def logout(request: Request) -> Response:
    return access_of(request).sign_out(request)


@router.get("/")
def jobs(
    client: TheClient,
    request: Request,
    status: str = "",
    kind: str = "",
    before: str = "",
    open: bool = False,
    q: str = "",
) -> Response:
    filters = Filters(status=status, kind=kind, open=open, q=q.strip())
    return page(request, "jobs", **list_view(dispatch_of(client).ledger, filters, before))


@router.get("/changes")
async def changes(
    client: TheClient,
    request: Request,
    after: Annotated[int, Query(ge=0, lt=1 << 53)],
    job: str | None = None,
) -> Response:
    """Answers when a live page should be fetched again."""

    async def end_of_session() -> None:
        while await access_of(request).admits(request):
            await asyncio.sleep(_SESSION_SECONDS)

    await hold(request, _HOLD_SECONDS, first_of(change_since(client, after, job), end_of_session()))
    return Response(status_code=204, headers={"Cache-Control": "no-store"})


@router.get("/jobs/{job_id}")
def job(
    job_id: str,
    client: TheClient,
    request: Request,
    rows_page: Annotated[int, Query(alias="page", ge=1, lt=1 << 31)] = 1,
    whole: bool = False,
    answers: bool = False,
) -> Response:
    view = job_view(client, job_id, rows_page=rows_page, whole=whole)
    return page(request, "job", **view | {"opens_answers": answers})


@router.get("/jobs/{job_id}/fix")
def fix(job_id: str, client: TheClient) -> Response:
    return download(dispatch_of(client).ledger, job_id, "fix")


@router.get("/jobs/{job_id}/proposals/{which}")
def proposal(job_id: str, which: Literal["held", "partial"], client: TheClient) -> Response:
    return download_proposal(client.get(job_id), which)


@router.post("/jobs/{job_id}/resolve", dependencies=_JOB_FORM)
async def resolve(
    job_id: str,
    client: TheClient,
    request: Request,
    option: Annotated[Option, Form()],
    hint: Annotated[str, Form()] = "",
    file: UploadFile | None = None,
) -> Response:
    answer = Resolution(option=option, hint=hint or None)
    upload = Upload(file.filename, await file.read()) if file and file.filename else None
    try:
        child = await asyncio.to_thread(resolved, client, job_id, answer, upload)
    except MendloopError as error:
        refusal = Refusal(option, error, hint)
        return await asyncio.to_thread(_back_to_the_form, client, request, job_id, refusal)
    return RedirectResponse(f"/jobs/{child.id}", 303)


@router.post("/jobs/{job_id}/deliver", dependencies=_JOB_FORM)
def deliver_again(job_id: str, client: TheClient, request: Request) -> Response:
    state = dispatch_of(client).ledger.find(job_id).state
    record = state.record
    try:
        if not state.is_local:
            raise BadInput(
                f"Only {state.host}, where the job was submitted, can write that file. "
                f"Run this there: mendloop wait {record.id}"
            )
        if record.finished:
            with suppress(Superseded):  # The page says so.
                client.wait(record.id)
    except MendloopError as error:
        return _back_to_the_form(client, request, job_id, Refusal("deliver", error))
    return RedirectResponse(f"/jobs/{record.id}", 303)


@router.post("/jobs/{job_id}/dismiss", dependencies=_JOB_FORM)
def dismiss_delivery(job_id: str, client: TheClient) -> Response:
    job_id = client.get(job_id).id
    dismiss(dispatch_of(client).ledger, job_id)
    return RedirectResponse(f"/jobs/{job_id}", 303)


@router.post("/jobs/{job_id}/cancel", dependencies=_JOB_FORM)
def cancel(job_id: str, client: TheClient) -> Response:
    return RedirectResponse(f"/jobs/{client.cancel(job_id).id}", 303)


@router.get("/docs")
def api_reference(request: Request) -> Response:
    return page(request, "api", api=request.app.openapi())


def _back_to_the_form(client: Client, request: Request, job_id: str, refusal: Refusal) -> Response:
    view = job_view(client, job_id, refusal=refusal)
    return page(request, "job", status_of(refusal.error), address=f"/jobs/{view['job'].id}", **view)
