"""Makes the teachers' routes. Each keeps to the teacher's own classes, and leaves a record.

A handler need not remember to check. Whatever it parses from a request is checked by the names
of its fields, and another class's learners are taken out of whatever it returns.
"""

import sqlite3
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from affectd.protocol.topics import Address
from affectd.tutor.server.api.access import Access, access_of
from affectd.tutor.server.api.login import teacher_of
from affectd.tutor.server.api.trail import Trail
from affectd.tutor.server.api.web import hub_of, reply
from affectd.tutor.server.hub import Hub
from affectd.tutor.server.storage.audit import EVERY_CLASS, Kind
from affectd.tutor.server.storage.history import HistoryFilter

T = TypeVar("T")
Handler = Callable[[Hub, Request], Awaitable[Any]]

_CHECKS: dict[str, Callable[[Access, Any], None]] = {
    "subject": Access.check_subject,
    "pseudonym": Access.check_pseudonym,
    "lessons": Access.check_lessons,
    "lesson": lambda access, lesson_id: access.check_lessons([lesson_id]),
}
# Reading may name a learner's earlier class, or a desk that another class has now.
_CHECKS_OF_CHANGES = _CHECKS | {
    "group": Access.check_class,
    "unit": lambda access, unit: access.check_unit(Address(*unit.partition("/")[::2])),
}


def _fields(value: object) -> Iterator[tuple[str, object]]:
    """Yields the name and value of each field, at any depth."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from _fields(each)


def _vet(request: Request, asked: T) -> T:
    """Refuses a request that names another class, and narrows a search of the history."""
    access = access_of(request)
    checks = _CHECKS if request.method in ("GET", "HEAD") else _CHECKS_OF_CHANGES
    for name, value in _fields(asked):
        if value and name in checks:
            checks[name](access, value)
    if isinstance(asked, HistoryFilter):
        access.trail.classes.update([asked.group] if asked.group else [])
        among = None if access.teacher.every_class else tuple(access.learners)
        return replace(asked, among=among)
    return asked


def _subject(value: object) -> str | None:
    found = value.get("subject") if isinstance(value, dict) else getattr(value, "subject", None)
    return found if isinstance(found, str) else None


def _sift(access: Access, value: Any) -> Any:
    """Leaves another class's learners out of a list. Anywhere else, they stop the reply."""
    if (subject := _subject(value)) and not access.sees(subject):
        access.check_subject(subject)
    if isinstance(value, dict):
        return {key: _sift(access, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        own = (each for each in value if not (whose := _subject(each)) or access.sees(whose))
        return [_sift(access, each) for each in own]
    return value


async def _while_allowed(request: Request, chunks: AsyncIterable[Any]) -> AsyncIterator[Any]:
    """Breaks off a download as soon as its teacher is removed or loses a class."""
    before = access_of(request).teacher
    async for chunk in chunks:
        if not access_of(request).teacher.has_classes_of(before):
            raise HTTPException(403, "Your classes have changed.")
        yield chunk


def _note_shown(hub: Hub, access: Access, result: object) -> None:
    """Checks and notes the learner whom a reply is about. For a list, it notes the classes."""
    if subject := _subject(result):
        access.check_subject(subject)
    elif isinstance(result, dict):
        listed = (each for value in result.values() if isinstance(value, list) for each in value)
        learners = (hub.school.learners.get(whose) for e in listed if (whose := _subject(e)))
        access.trail.classes.update(each.group if each else "" for each in learners)


async def _answer(request: Request, handler: Handler, exports: bool) -> Response | None:
    hub = hub_of(request)
    request.scope["vet"] = partial(_vet, request)
    result = await handler(hub, request)
    if not result:
        return None
    access = access_of(request)
    if exports and not (access.trail.classes or request.scope["needs_admin"]):
        own = (EVERY_CLASS,) if access.teacher.every_class else access.teacher.classes
        access.trail.classes.update(own)
    if isinstance(result, StreamingResponse):
        result.body_iterator = _while_allowed(request, result.body_iterator)
    if isinstance(result, Response):
        return result
    if not (access.teacher.every_class or _subject(result)):
        result = _sift(access, msgspec.to_builtins(result, enc_hook=msgspec.json.decode))
    _note_shown(hub, access, result)
    return reply(result)


def teacher_route(
    method: str,
    path: str,
    handler: Handler,
    *,
    admin: bool = False,
    observers: bool = False,
    recorded: bool = True,
) -> Route:
    """A route that needs a teacher's log-in, or with `admin` an administrator's.

    With `observers` it needs an observer's, which opens no other route. An observer's requests
    come every few seconds, so the record notes their repeats only now and then.
    Only a view that shows nothing of any learner may go without being `recorded`.
    """
    exports = path.endswith(".csv")
    kind: Kind = "changed" if method != "GET" else "exported" if exports else "viewed"

    async def endpoint(request: Request) -> Response:
        hub, name, trail = hub_of(request), teacher_of(request), Trail()
        request.scope.update(needs_admin=admin, for_observers=observers, trail=trail)

        def record(outcome: Kind) -> None:
            entry = trail.entry(name, outcome, path.format_map(request.path_params))
            hub.audit.add(entry, hub.school.learners.keys(), routine=observers)

        try:
            access_of(request)
            response = await _answer(request, handler, exports)
        except HTTPException as refusal:
            if refusal.status_code == 403:
                record("refused")
            elif refusal.status_code == 401 and kind == "changed":  # removed as it was under way
                record(kind)
            raise
        except sqlite3.Error:  # a withdrawal holds all the same
            record(kind)
            raise
        if kind == "changed" or (recorded and response):
            record(kind)
        if kind == "changed" and not observers:
            with suppress(sqlite3.Error):  # the hub tries again
                hub.audit.keep_only(hub.school.learners.keys() | hub.school.held.learners.keys())
        return response or reply({})

    return Route(f"/api/teacher/{path}", endpoint, methods=[method])
