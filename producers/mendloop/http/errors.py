"""Answers a request that failed: a program gets JSON, and a person a page with a way back."""

import re
from collections.abc import Sequence
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from mendloop.http.access import MAX_BODY_BYTES, address_of, wants_a_page
from mendloop.http.bodies import NamedJobBody, TemplateJobBody
from mendloop.http.rendering import page
from mendloop_core.errors import BadInput, MendloopError, UnknownJob

HANDLED = (HTTPException, RequestValidationError, MendloopError, Exception)

_UNDER_A_JOB = re.compile(r"(?:/v1)?(/jobs/\w+)/.+")
_HEADINGS = {
    403: "Not allowed",
    404: "Not found",
    413: "Too large",
    500: "Something went wrong",
    503: "Not available",
}
_FOR_A_PERSON = {
    404: "There is no page at this address.",
    405: "This address cannot be used in that way, so nothing was done.",
    413: f"Nothing was done, since that is more than the server takes. A file may have up to "
    f"{MAX_BODY_BYTES >> 20} MiB: give a larger one on the command line.",
}
"""In place of the framework's own words."""


def error_response(request: Request, error: Exception) -> Response:
    status, said = status_of(error), _message_of(error)
    is_http = isinstance(error, HTTPException)
    if wants_a_page(request):
        response = _page_for(request, status, _FOR_A_PERSON.get(status, said) if is_http else said)
    else:
        response = JSONResponse({"detail": said.encode(errors="replace").decode()}, status)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def status_of(error: Exception) -> int:
    match error:
        case HTTPException():
            return error.status_code
        case UnknownJob():
            return 404
        case BadInput() | RequestValidationError():
            return 422
    return 503 if isinstance(error, MendloopError) else 500


def _message_of(error: Exception) -> str:
    match error:
        case HTTPException():
            return error.detail
        case RequestValidationError():
            found = _of_the_meant_body(error.errors())
            first = next((each for each in found if each["type"] == "extra_forbidden"), found[0])
            return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        case MendloopError():
            return str(error)
    return "The server met a fault of its own. Its log has the details."


def _of_the_meant_body(errors: Sequence[Any]) -> list[Any]:
    """A job's body is tried as each of its two sorts, and `name` tells which it is."""
    name = ("body", NamedJobBody.__name__, "name")
    is_named = not any(each["loc"] == name and each["type"] == "missing" for each in errors)
    other = TemplateJobBody if is_named else NamedJobBody
    return [each for each in errors if each["loc"][1:2] != (other.__name__,)] or [*errors]


def _page_for(request: Request, status: int, said: str) -> Response:
    under = _UNDER_A_JOB.fullmatch(request.scope["path"])
    job, is_get = under and under[1], request.method == "GET"
    if status == 401:
        is_undone = not is_get and request.scope["path"] != "/logout"
        notice = "You were signed out, so nothing was done." if is_undone else None
        path = job or (address_of(request) if is_get else "/")
        return page(request, "login", 401, path=path, notice=notice)
    heading = _HEADINGS.get(status, "Not done")
    may_pass = is_get and status >= 500
    return page(request, "error", status, heading=heading, message=said, job=job, may_pass=may_pass)
