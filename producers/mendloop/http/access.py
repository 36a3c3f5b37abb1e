"""Who may ask, and how much they may send."""

import hmac
from collections.abc import Callable

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mendloop.http.api import PREFIXES

MAX_BODY_BYTES = 10 << 20
_LOGIN_BYTES = 4_096
_COOKIE = "mendloop_session"


class Access:
    """A browser's cookie and its forms' field are derived from the token, and do not reveal it."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._session, self.form_key = (
            hmac.digest(token.encode(), use, "sha256").hex() for use in (b"session", b"form")
        )

    def is_token(self, given: str) -> bool:
        return _same(given, self._token)

    def is_own_form(self, key: str, request: Request) -> bool:
        site = request.headers.get("sec-fetch-site", "same-origin")
        return _same(key, self.form_key) and site == "same-origin"

    def admits(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.is_token(given.strip())
        # Another site can make a browser send its cookie, so that changes nothing through the API.
        changes_by_api = request.method != "GET" and request.scope["path"].startswith(PREFIXES)
        return not changes_by_api and _same(request.cookies.get(_COOKIE, ""), self._session)

    def signed_in(self, request: Request, path: str) -> Response:
        response = RedirectResponse("/" + path.lstrip("/\\"), 303)
        secure = request.url.scheme == "https"
        response.set_cookie(_COOKIE, self._session, httponly=True, samesite="lax", secure=secure)
        return response


class AuthMiddleware:
    """Turns a request away before its body is read, and stops a body at the limit."""

    def __init__(self, app: ASGIApp, access: Access, login_page: Callable[[str], Response]) -> None:
        self._app, self._access, self._login_page = app, access, login_page

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        room = limit = _LOGIN_BYTES if request.scope["path"] == "/login" else MAX_BODY_BYTES

        async def bounded() -> Message:
            nonlocal room
            message = await receive()
            room -= len(message.get("body", b""))
            if room < 0 or int(request.headers.get("content-length", 0)) > limit:
                raise HTTPException(413, f"The body is over the limit of {limit:,} bytes.")
            return message

        return await (self._refusal(request) or self._app)(scope, bounded, send)

    def _refusal(self, request: Request) -> Response | None:
        path = request.scope["path"]  # `request.url` is put together from the Host header.
        if path == "/healthz" or (path, request.method) == ("/login", "POST"):
            return None
        is_page = request.method == "GET" and not path.startswith(PREFIXES)
        if is_page and self._access.is_token(request.query_params.get("token", "")):
            return self._access.signed_in(request, path)
        if self._access.admits(request):
            return None
        if is_page:
            return self._login_page(path)
        detail = {"detail": "Send the server's token as `Authorization: Bearer TOKEN`."}
        return JSONResponse(detail, 401, {"WWW-Authenticate": "Bearer"})


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
