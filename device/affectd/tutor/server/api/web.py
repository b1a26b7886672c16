"""What every request passes through: Host and Origin checks, limits, headers and errors."""

import asyncio
import re
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from affectd.common.errors import InputError
from affectd.common.tomlfile import explain
from affectd.protocol.schema import UNREADABLE
from affectd.tutor.server.hub import Hub
from affectd.tutor.server.live.messenger import RefusedError

T = TypeVar("T")

MAX_BODY_BYTES = 128_000
HEALTH_PATH = "/healthz"  # answered under any host name, as a probe may know only our address
API_PATH = "/api/v1"  # for learning platforms
OWN_HEADER = "x-affectd"  # no other site's page can send it, as no preflight allows it
UNKNOWN_HOST = "Unknown host name: set [web] url to this address."
_PANELS = ("/learn", "/practice")
_BODY_S = 30.0
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class FieldError(InputError):
    """A value that a request may not have. `details` let a page point at its control."""

    def __init__(self, keys: list[str], advice: str) -> None:
        field = next((key for key in reversed(keys) if not key.startswith("#")), "the request")
        number = next((int(key[1:]) for key in keys if re.fullmatch(r"#\d{1,9}", key)), None)
        wrong = re.fullmatch(r"(?:bad value; use|missing; add it as) (.*)", advice)
        needs = wrong and re.sub(r" (without|in) quotes|[\[\]\"]| tables", "", wrong[1])
        self.details = {"field": field, "number": number, "needs": needs} if needs else {}
        place = field.replace("_", " ") + (f" in row {number}" if number else "")
        if advice.startswith("unknown key"):
            advice = f"this page sent “{field}”, which the server does not take. Reload the page"
        super().__init__(f"{place} needs {needs}." if needs else f"{advice}.")


def hub_of(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


def reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


async def raw_body(request: Request, max_bytes: int = MAX_BODY_BYTES) -> bytes:
    too_large = HTTPException(413, f"That is over {max_bytes // 1000:,} KB.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    content = bytearray()
    try:
        async with asyncio.timeout(_BODY_S):
            async for chunk in request.stream():
                content += chunk
                if len(content) > max_bytes:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The request did not arrive in time.") from None
    return bytes(content)


def _converted(document: object, kind: type[T], *, strict: bool = True) -> T:
    try:
        return msgspec.convert(document, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise FieldError(*explain(error, kind, document)) from error


def _vetted(request: Request, asked: T) -> T:
    """Passes what was parsed through the route's own check, if it has one."""
    vet: Callable[[T], T] | None = request.scope.get("vet")
    return vet(asked) if vet else asked


async def body(request: Request, kind: type[T]) -> T:
    try:
        document = msgspec.json.decode(await raw_body(request))
    except UNREADABLE:
        raise InputError("the request is not JSON") from None
    return _vetted(request, _converted(document, kind))


def query(request: Request, kind: type[T]) -> T:
    return _vetted(request, _converted(dict(request.query_params), kind, strict=False))


_STATUSES = {InputError: 400, RefusedError: 409, sqlite3.Error: 507, OSError: 507}


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return reply({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, FieldError):
        return reply({"error": str(error)} | error.details, 400)
    status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
    unsaved = (
        f"The server cannot use its disk ({error}). A withdrawal holds all the same. "
        "For any other change, have the disk seen to, and do this again."
    )
    return reply({"error": unsaved if status == 507 else str(error)}, status)


ERROR_HANDLERS = dict.fromkeys((HTTPException, *_STATUSES), _explain)


class Guard:
    """Refuses requests from other sites. `origins` maps each of our Host headers to its origin.

    `api` gets all that is under API_PATH, and makes its own checks. `embedders` are the origins
    that may show a learner's page in a frame.
    """

    def __init__(
        self, app: ASGIApp, api: ASGIApp, origins: Mapping[str, str], embedders: Sequence[str]
    ) -> None:
        self._app, self._api, self._origins = app, api, origins
        self._panel_headers = dict(_HEADERS)
        if embedders:
            self._panel_headers["Content-Security-Policy"] = _HEADERS[
                "Content-Security-Policy"
            ].replace("frame-ancestors 'none'", f"frame-ancestors {' '.join(embedders)}")

    def _objection(self, scope: Scope, headers: Headers, origin: str | None) -> Response | None:
        if scope["path"] == HEALTH_PATH:
            return None
        if origin is None:  # a page elsewhere may have pointed a name of its own at us
            return reply({"error": UNKNOWN_HOST}, 421)
        foreign = headers.get("origin", origin) != origin
        if scope["path"].startswith("/api/"):
            foreign |= headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if foreign or (scope["method"] not in ("GET", "HEAD") and OWN_HEADER not in headers):
            return reply({"error": "This request did not come from the tutor's pages."}, 403)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()  # Prometheus, unlike a browser, writes port 443
        origin = self._origins.get(host) or self._origins.get(host.removesuffix(":443"))
        scope["origin"] = origin
        added = self._panel_headers if scope["path"] in _PANELS else _HEADERS

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(added)
            await send(message)

        if f"{scope['path']}/".startswith(f"{API_PATH}/"):
            answer = self._api
        else:
            answer = self._objection(scope, headers, origin) or self._app
        await answer(scope, receive, send_guarded)
