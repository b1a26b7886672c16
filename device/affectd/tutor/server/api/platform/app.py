"""Puts the API's routes together, behind its own checks of host and origin."""

from functools import cache

import msgspec
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from affectd.tutor.server.api.platform.caller import Traffic
from affectd.tutor.server.api.platform.errors import ERROR_HANDLERS, ApiError, Cause
from affectd.tutor.server.api.platform.openapi import DESCRIPTION_PATH, OPERATIONS, description
from affectd.tutor.server.api.platform.operation import route_of
from affectd.tutor.server.api.web import UNKNOWN_HOST
from affectd.tutor.server.hub import Hub


@cache
def _description() -> bytes:
    return msgspec.json.encode(description())


async def _describe(_: Request) -> Response:
    return Response(_description(), media_type="application/json")


def make_api(hub: Hub, origin: str) -> ASGIApp:
    """`origin` is the server's own. No cookie counts here, so only a token opens anything."""
    paths = dict.fromkeys(each.path for each in OPERATIONS)
    routes = [*(route_of(path, OPERATIONS) for path in paths), Route(DESCRIPTION_PATH, _describe)]
    api = Starlette(routes=routes, exception_handlers=ERROR_HANDLERS)
    api.router.redirect_slashes = False
    api.state.hub, api.state.origin, api.state.traffic = hub, origin, Traffic()
    named = hub.settings.api.named_origins
    shared = CORSMiddleware(
        api,
        allow_origins=named,
        allow_methods=sorted({each.method for each in OPERATIONS}),
        allow_headers=("Authorization", "Idempotency-Key", "Last-Event-ID"),
        expose_headers=("Retry-After",),
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        own = scope["origin"]
        sender = Headers(scope=scope).get("origin", own)
        refusal = None
        if own is None:
            refusal = ApiError(Cause.UNKNOWN_HOST, UNKNOWN_HOST)
        elif sender != own and sender not in named:
            refusal = ApiError(Cause.NOT_ALLOWED, "This origin is not named in [api] origins.")
        await (refusal.response() if refusal else shared)(scope, receive, send)

    return guarded
