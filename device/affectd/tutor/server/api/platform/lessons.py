"""A program's requests to start, read and end lessons, and to report on them."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec
from starlette.responses import Response

from affectd.common.errors import InputError
from affectd.protocol.status import PausedBy
from affectd.protocol.topics import Address
from affectd.tutor.server.api import views
from affectd.tutor.server.api.learner import FeelingReport, deliver_report
from affectd.tutor.server.api.platform import shapes
from affectd.tutor.server.api.platform.caller import Caller, stream_token
from affectd.tutor.server.api.platform.errors import ApiError, Cause
from affectd.tutor.server.api.platform.operation import Operation
from affectd.tutor.server.api.platform.turns import LessonTurns
from affectd.tutor.server.api.web import reply
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.live.messenger import RefusedError
from affectd.tutor.server.live.tasks import TaskReport

LONGEST_KEY = 200


def _shown(caller: Caller, lesson: LiveLesson) -> shapes.OpenLesson:
    room, record, own = caller.hub.room, lesson.record, caller.started(lesson)
    now = views.condition_of(room, lesson, caller.hub.client.connected)
    return shapes.OpenLesson(
        *(record.id, record.subject, "/".join(record.unit), now["phase"], now["paused_by"]),
        *(record.sensors, record.store),
        latest=lesson.fresh(room.clock()) if now["phase"] == "running" else None,
        panel=f"{caller.request.app.state.origin}/learn#{record.code}" if own else None,
        stream_token=stream_token(lesson) if own else None,
    )


def _desk(caller: Caller, name: str) -> Address:
    if not name:
        raise InputError("desk: missing, and this learner has no usual desk")
    if not caller.hub.messenger.hears_events:
        raise ApiError(Cause.UNAVAILABLE, "The tutor cannot reach its broker.")
    try:
        return caller.hub.conductor.desk(name)
    except RefusedError as error:
        raise ApiError(Cause.NOT_FOUND, str(error)) from None


def _may_replace(caller: Caller, lesson: LiveLesson, subject: str) -> bool:
    """Whether it waits at an empty seat, in one of the token's classes.

    Starting the same learner again never undoes their own Pause.
    """
    record = lesson.record
    deserted = PausedBy.EMPTY_SEAT in caller.hub.room.paused_by(lesson)
    own_pause = record.paused and record.subject == subject
    return deserted and caller.sees(record.subject) and not own_pause


def _check_free(caller: Caller, subject: str, unit: Address) -> None:
    room = caller.hub.room
    for lesson in room.lessons.values():
        if lesson.record.subject == subject and not _may_replace(caller, lesson, subject):
            raise ApiError(Cause.IN_LESSON, f"{subject} is already in lesson {lesson.record.id}.")
    if (there := room.lessons.get(unit)) and not _may_replace(caller, there, subject):
        raise ApiError(Cause.DESK_BUSY, f"{unit.unit} is in another lesson.")
    if not room.units.online(unit):
        raise ApiError(Cause.DESK_OFFLINE, f"{unit.unit} is offline.")


async def start_lesson(caller: Caller, asked: shapes.LessonRequest) -> Response:
    """Starts a lesson, under the consent that the tutor holds.

    If this program has the same learner in a lesson at that desk, it returns that one, with 200.
    """
    hub, starts, subject = caller.hub, caller.traffic.starts, asked.subject
    caller.learner(subject)
    while subject in starts:  # this may be a retry of it
        await starts[subject].wait()
        caller.check_token()
    unit = _desk(caller, asked.desk or caller.learner(subject).desk)
    there = hub.room.lessons.get(unit)
    again = there and there.record.subject == subject and caller.started(there)
    if there and again and not _may_replace(caller, there, subject):
        caller.attend(there)
        caller.trail.learners.clear()
        return reply(_shown(caller, there))
    _check_free(caller, subject, unit)
    starts[subject] = asyncio.Event()
    try:
        lesson = await hub.conductor.start(subject, "/".join(unit), asked.minutes, caller.token.id)
    finally:
        starts.pop(subject).set()
    return reply(_shown(caller, lesson), 201)


async def list_lessons(caller: Caller, _: None) -> shapes.OpenLessons:
    """Lists the open lessons of the token's classes, whoever started them."""
    everyone = sorted(caller.hub.room.lessons.items())
    lessons = [each for _, each in everyone if caller.sees(each.record.subject)]
    for each in lessons:
        caller.attend(each)
    caller.trail.classes.update(caller.token.classes)
    return shapes.OpenLessons([_shown(caller, each) for each in lessons])


async def get_lesson(caller: Caller, _: None) -> shapes.OpenLesson | shapes.ClosedLesson:
    """Tells how a lesson is going, or why it has ended."""
    found = caller.find_lesson(lesson_id := caller.request.path_params["lesson"])
    if isinstance(found, LiveLesson):
        return _shown(caller, found)
    return shapes.ClosedLesson(lesson_id, "ended", found)


async def end_lesson(caller: Caller, _: None) -> shapes.ClosedLesson:
    """Ends a lesson. Ending it again changes nothing."""
    hub, lesson_id = caller.hub, caller.request.path_params["lesson"]
    found = caller.find_lesson(lesson_id)
    if isinstance(found, LiveLesson):
        hub.room.close([found])
        hub.messenger.reconcile([found.record.unit])
        await hub.save_together()
        await hub.conductor.end([found])  # which waits for the unit
        found = "asked"
    return shapes.ClosedLesson(lesson_id, "ended", found)


async def _in_turn(
    caller: Caller,
    asked: msgspec.Struct,
    send: Callable[[LiveLesson, str], Awaitable[msgspec.Struct]],
) -> msgspec.Struct:
    lesson = caller.open_lesson(caller.request.path_params["lesson"])
    key = caller.request.headers.get("idempotency-key")
    if key is not None and not 0 < len(key) <= LONGEST_KEY:
        raise InputError(f"Idempotency-Key: use 1 to {LONGEST_KEY} characters")

    async def send_if_allowed(command_id: str) -> msgspec.Struct:
        caller.check_token()
        caller.open_lesson(lesson.record.id)
        return await send(lesson, command_id)

    turns = caller.traffic.turns.setdefault(lesson, LessonTurns(caller.hub.room.clock))
    receipt = await turns.take(lesson, key and f"{caller.token.id} {key}", asked, send_if_allowed)
    if (what := (caller.token.id, type(asked).__name__)) in turns.recorded:
        caller.trail.learners.clear()  # once a lesson is enough for the record of access
    turns.recorded.add(what)
    return receipt


async def post_task(caller: Caller, task: TaskReport) -> msgspec.Struct:
    """Tells the unit, the feedback rules and the teacher's timeline how a task went."""

    async def send(lesson: LiveLesson, command_id: str) -> msgspec.Struct:
        await caller.hub.tasks.report(lesson, task, id=command_id)
        return shapes.TaskReceipt(lesson.record.id, lesson.record.store)

    return await _in_turn(caller, task, send)


async def post_report(caller: Caller, said: FeelingReport) -> msgspec.Struct:
    """Passes on how the learner says they feel. Give one of `emotion`, `pad` and `manikin`."""

    async def send(lesson: LiveLesson, command_id: str) -> msgspec.Struct:
        try:
            answer = await deliver_report(caller.hub, lesson, said, id=command_id)
        finally:
            lesson.changed()
        return shapes.ReportReceipt(lesson.record.id, answer["mood"])

    return await _in_turn(caller, said, send)


async def list_desks(caller: Caller, _: None) -> shapes.DeskViews:
    """Lists the desks, and whether each is free."""
    hub, desks = caller.hub, []
    for unit in sorted((hub.school.units | hub.room.units.reports.keys()) - hub.school.retired):
        listed, lesson = hub.site_units.listed.get(unit), hub.room.lessons.get(unit)
        desks.append(
            shapes.DeskView(
                *("/".join(unit), listed.room if listed else "", hub.room.units.online(unit)),
                busy=bool(lesson) or unit in hub.room.starting,
                lesson=lesson.record.id if lesson and caller.sees(lesson.record.subject) else None,
            )
        )
    return shapes.DeskViews(desks)


_ONE = "/lessons/{lesson}"
OPERATIONS = [
    Operation(
        *("POST", "/lessons", start_lesson, (shapes.OpenLesson,), shapes.LessonRequest),
        action="start",
        creates=True,
    ),
    Operation("GET", "/lessons", list_lessons, (shapes.OpenLessons,), action="glance"),
    Operation("GET", _ONE, get_lesson, (shapes.OpenLesson, shapes.ClosedLesson), action="lesson"),
    Operation("DELETE", _ONE, end_lesson, (shapes.ClosedLesson,), action="end"),
    Operation(
        *("POST", f"{_ONE}/tasks", post_task, (shapes.TaskReceipt,), TaskReport),
        action="post_task",
        keyed=True,
    ),
    Operation(
        *("POST", f"{_ONE}/reports", post_report, (shapes.ReportReceipt,), FeelingReport),
        action="post_report",
        keyed=True,
    ),
    Operation("GET", "/desks", list_desks, (shapes.DeskViews,)),
]
