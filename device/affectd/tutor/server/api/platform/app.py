"""Puts the API's routes together, behind its own checks of host and origin."""

import asyncio
from contextlib import suppress
from functools import cache

import msgspec
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from affectd.tutor.server.api.platform.caller import Traffic
from affectd.tutor.server.api.platform.errors import ERROR_HANDLERS, ApiError, Cause
from affectd.tutor.server.api.platform.openapi import DESCRIPTION_PATH, OPERATIONS, description
from affectd.tutor.server.api.platform.operation import route_of
from affectd.tutor.server.api.web import UNKNOWN_HOST
from affectd.tutor.server.hub import Hub

_DRAIN_S = 2.0


@cache
def _description() -> bytes:
    return msgspec.json.encode(description())


async def _describe(_: Request) -> Response:
    return Response(_description(), media_type="application/json")


def _draining(receive: Receive, send: Send) -> tuple[Receive, Send]:
    """Discards a request's unread body before the reply's last part is sent.

    Closing the connection on a client that is still sending would reset it, and lose the refusal.
    """
    unread = True

    async def noting() -> Message:
        nonlocal unread
        message = await receive()
        unread = message.get("more_body", False)
        return message

    async def sending(message: Message) -> None:
        if unread and message["type"] == "http.response.body" and not message.get("more_body"):
            await send({**message, "more_body": True})
            with suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_S):
                    while unread:
                        await noting()
            message = {"type": "http.response.body"}
        await send(message)

    return noting, sending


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
        await (refusal.response() if refusal else shared)(scope, *_draining(receive, send))

    return guarded
