"""A teacher's requests for timelines, stored lessons and exports."""

import codecs
from datetime import datetime, tzinfo
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

from msgspec import Meta
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from affectd.common.errors import InputError
from affectd.protocol.schema import Closed, Count
from affectd.tutor.server.api.access import access_of
from affectd.tutor.server.api.gate import teacher_route
from affectd.tutor.server.api.lessons import Which
from affectd.tutor.server.api.web import query
from affectd.tutor.server.hub import Hub
from affectd.tutor.server.storage import export, roster, task_summary
from affectd.tutor.server.storage.history import History, HistoryFilter
from affectd.tutor.server.storage.names import class_key

Choice = TypeVar("Choice", bound=HistoryFilter)


class Paged(HistoryFilter, frozen=True):
    page: Count = 0


class Download(HistoryFilter, frozen=True):
    """`zone` is the teacher's time zone. Without it, the server's is used."""

    zone: Annotated[str, Meta(max_length=64)] = ""


class ClassMonth(Closed, frozen=True):
    """The only choices for a summary. A finer one could be subtracted from a coarser one."""

    group: Annotated[str, Meta(min_length=1, max_length=200)]
    month: Annotated[
        str,
        Meta(pattern=r"^2[0-9]{3}-(0[1-9]|1[0-2])$(?!\n)", description="a month such as 2027-01"),
    ]


def choice_of(hub: Hub, request: Request, kind: type[Choice]) -> Choice:
    """The request's filter, with the learners who are in its class now."""
    choice = query(request, kind)
    key, known = class_key(choice.group), hub.school.learners.values()
    members = (each.subject for each in known if class_key(each.group) == key)
    return replace(choice, members=tuple(members) if key else ())


def zone_of(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise InputError(f"the server knows no time zone {name}") from None


async def timeline(hub: Hub, request: Request) -> Any:
    which = query(request, Which)
    live = hub.room.lessons.get(which.address)
    archive = hub.room.archive(live) if live and live.record.id == which.lesson else hub.room.stored
    if found := await archive.call(History.timeline, (which.lesson, *which.address)):
        return found
    raise HTTPException(404, "This lesson has ended, and nothing of it is kept.")


async def history(hub: Hub, request: Request) -> Any:
    choice = choice_of(hub, request, Paged)
    overview = await hub.room.stored.call(History.overview, choice, choice.page)
    return overview | {"retention_days": hub.settings.storage.retention_days}


async def history_classes(hub: Hub, request: Request) -> Any:
    """The classes that stored lessons were given in, some of which may be gone from the roster."""
    among = query(request, HistoryFilter).among
    return {"classes": await hub.room.stored.call(History.classes, among)}


async def tasks_across_a_class(hub: Hub, request: Request) -> Any:
    """The month is by the server's clock. The class is the one that each lesson was given in."""
    asked, access = query(request, ClassMonth), access_of(request)
    if not class_key(asked.group):
        raise InputError("Choose a class.")
    access.trail.classes.add(asked.group)
    year, month = map(int, asked.month.split("-"))
    first, after = datetime(year, month, 1), datetime(year + month // 12, month % 12 + 1, 1)
    among = None if access.teacher.every_class else tuple(access.learners)
    choice = HistoryFilter(asked.group, "", first.timestamp(), after.timestamp(), among)
    return await task_summary.summarise(hub.room.stored, choice)


async def download(hub: Hub, request: Request) -> Any:
    table, choice = request.path_params["table"], choice_of(hub, request, Download)
    zone = zone_of(choice.zone)
    name = f"{table}-{datetime.now(zone):%Y-%m-%d}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    if table == "roster":
        text = export.lines(roster.roster_rows(access_of(request).learners.values(), zone))
        return Response(codecs.BOM_UTF8 + text.encode(), 200, headers, "text/csv")
    if table not in export.TABLES:
        raise HTTPException(404)
    chunks = export.export(hub.room.stored, table, choice, zone)
    return StreamingResponse(chunks, 200, headers, "text/csv")


ROUTES = [
    teacher_route("GET", "{table}.csv", download),
    teacher_route("GET", "timeline", timeline),
    teacher_route("GET", "history", history),
    teacher_route("GET", "task_summary", tasks_across_a_class),
    teacher_route("GET", "history_classes", history_classes, recorded=False),
]
