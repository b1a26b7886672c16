"""One operation of the API. Its route and its part of the OpenAPI file both come from here."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from affectd.common.errors import InputError
from affectd.common.tomlfile import validated
from affectd.protocol.schema import UNREADABLE
from affectd.tutor.server.api.platform.caller import Caller
from affectd.tutor.server.api.platform.errors import ApiError, Cause
from affectd.tutor.server.api.web import API_PATH, raw_body, reply
from affectd.tutor.server.storage.audit import Kind

MAX_BODY_BYTES = 16_000


@dataclass(frozen=True)
class Operation:
    """`handler` gets the caller, and what was parsed as `takes`: the query of a GET, or the body.

    The first line of its docstring is the summary. `action` is its name in the record of access.
    """

    method: str
    path: str
    handler: Callable[[Caller, Any], Awaitable[Any]]
    gives: tuple[Any, ...]
    takes: type[msgspec.Struct] | None = None
    action: str = ""
    creates: bool = False
    keyed: bool = False  # it takes an Idempotency-Key
    streams: bool = False
    max_bytes: int = MAX_BODY_BYTES

    async def _parse(self, caller: Caller) -> object:
        if self.takes is None:
            return None
        if self.method == "GET":
            return validated(dict(caller.request.query_params), self.takes, strict=False)
        content = await raw_body(caller.request, self.max_bytes)
        caller.check_token()
        try:
            document = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"))
        except UNREADABLE as error:
            raise InputError(f"The body is not JSON in UTF-8: {error}") from None
        if not isinstance(document, dict):
            raise InputError("The body must be a JSON object.")
        return validated(document, self.takes)

    async def _record(self, caller: Caller, kind: Kind) -> None:
        entry = caller.trail.entry(caller.token.author, kind, self.action)
        caller.hub.audit.add(entry, caller.hub.school.learners.keys(), later=True)
        if kind != "viewed":
            await caller.hub.save_together()

    async def answer(self, request: Request) -> Response:
        """A request is on record if it is refused a right, or its handler has noted whom it met."""
        caller = Caller(request, streaming=self.streams)
        try:
            result = await self.handler(caller, await self._parse(caller))
        except ApiError as refusal:
            if refusal.cause in (Cause.NOT_YOUR_CLASS, Cause.NOT_ALLOWED):
                await self._record(caller, "refused")
            raise
        if caller.trail.learners or caller.trail.classes:
            await self._record(caller, "viewed" if self.method == "GET" else "changed")
        return result if isinstance(result, Response) else reply(result)


def route_of(path: str, operations: list[Operation]) -> Route:
    """One route for all methods of a path, so that a refused method is told the right ones."""
    by_method = {each.method: each for each in operations if each.path == path}

    async def endpoint(request: Request) -> Response:
        return await by_method[request.method].answer(request)

    route = Route(API_PATH + path, endpoint, methods=list(by_method))
    route.methods = set(by_method)  # without the HEAD that Starlette adds
    return route
