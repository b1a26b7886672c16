"""An observer's two requests, and a teacher's export of what observers noted.

An observer is told who sits where, each lesson's clock, and whether its learner has paused it.
Nothing here reads an event, so no guess can reach them.
"""

import asyncio
import codecs
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta
from starlette.requests import Request
from starlette.responses import StreamingResponse

from affectd.protocol.schema import Closed
from affectd.protocol.status import PausedBy
from affectd.protocol.topics import Address
from affectd.tutor.server.api.access import Access, access_of
from affectd.tutor.server.api.gate import teacher_route
from affectd.tutor.server.api.history import Download, choice_of, zone_of
from affectd.tutor.server.api.web import body
from affectd.tutor.server.hub import Hub
from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.live.messenger import RefusedError
from affectd.tutor.server.storage import export
from affectd.tutor.server.storage.observations import COLUMNS, ObservedLesson, PointObservation

_CLOCK_SLACK_S = 3.0  # a phone's reckoning of the lesson's clock may be this far ahead


class ObservationBatch(Closed, frozen=True):
    """`observer` made them. On a shared phone, someone else may have logged in since."""

    observer: Annotated[str, Meta(max_length=64)]
    observations: Annotated[list[PointObservation], Meta(max_length=100)]


def paused_by_learner(room: Classroom, lesson: LiveLesson) -> bool:
    return lesson.record.paused or PausedBy.BUTTON in room.paused_by(lesson)


async def round_of_class(hub: Hub, request: Request) -> Any:
    """The open lessons of the observer's classes whose learners consented to a pilot."""
    access, now_s = access_of(request), hub.room.clock()
    seats = [
        {
            "of": lesson.name,
            "subject": learner.subject,
            "name": learner.name or learner.subject,
            "group": learner.group,
            "offset_s": lesson.offset_s(now_s),
            "paused": paused_by_learner(hub.room, lesson),
        }
        for lesson in access.lessons
        if lesson.record.pilot and lesson.clock_known
        if (learner := hub.school.learners.get(lesson.record.subject))
    ]
    return {"observer": access.teacher.name, "seats": seats}


def _objection(hub: Hub, access: Access, lesson: ObservedLesson, seen: PointObservation) -> str:
    learner = hub.school.learners.get(lesson.subject)
    if not (learner and learner.consent.pilot and access.teaches(learner.group)):
        return "not_allowed"
    if hub.room.observations.is_full(lesson, access.teacher.name, seen.id):
        return "too_many"
    if seen.state is None:
        return ""
    length_s, live = lesson.length_s, hub.room.lessons.get(Address(*seen.of[1:]))
    if length_s is None:
        known_s = live.offset_s(hub.room.clock()) if live and live.name == seen.of else None
        length_s = (known_s or hub.room.date_s() - lesson.started_s) + _CLOCK_SLACK_S
    if seen.offset_s > length_s:
        return "ended"
    return "paused" * any(from_s < seen.offset_s < to_s for from_s, to_s in lesson.pauses)


async def observe(hub: Hub, request: Request) -> Any:
    """Keeps a batch. `refused` says by id why some were left out, which no repeat would change."""
    batch, store = await body(request, ObservationBatch), hub.room.observations
    access = access_of(request)
    if batch.observer != access.teacher.name:
        raise RefusedError("Someone else has logged in here. Reload the page.")
    kept, refused = [], {}
    for each in batch.observations:
        lesson = store.lesson(each.of)
        if objection := _objection(hub, access, lesson, each) if lesson else "not_allowed":
            refused[each.id] = objection
        elif lesson:
            access.trail.classes.add(hub.school.learners[lesson.subject].group)
            kept.append((lesson, each))
    store.add(access.teacher.name, kept)
    return {"refused": refused}


def _chosen(hub: Hub, request: Request) -> dict[int, int]:
    own = {subject for subject, each in access_of(request).learners.items() if each.consent.pilot}
    return hub.room.observations.chosen(choice_of(hub, request, Download), own)


async def observation_count(hub: Hub, request: Request) -> Any:
    return {"count": sum(_chosen(hub, request).values())}


async def download(hub: Hub, request: Request) -> Any:
    keys, zone = _chosen(hub, request), zone_of(choice_of(hub, request, Download).zone)

    async def chunks() -> AsyncIterator[bytes]:
        yield codecs.BOM_UTF8 + export.lines([COLUMNS]).encode()
        for key in keys:
            yield export.lines(hub.room.observations.rows(key, zone)).encode()
            await asyncio.sleep(0)  # live lessons go on meanwhile

    name = f"observations-{datetime.now(zone):%Y-%m-%d}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks(), 200, headers, "text/csv")


ROUTES = [
    teacher_route("GET", "round", round_of_class, observers=True),
    teacher_route("POST", "observe", observe, observers=True),
    teacher_route("GET", "observation_count", observation_count, recorded=False),
    teacher_route("GET", "observations.csv", download),
]
