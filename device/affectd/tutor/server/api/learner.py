"""All that a learner's link can do. The code alone picks the lesson: no request names one."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import asdict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from affectd.commanding.self_reports import point_of
from affectd.common.errors import InputError
from affectd.protocol import commands
from affectd.protocol.events import Pad
from affectd.protocol.labels import BaselineState
from affectd.protocol.schema import Closed, Id, Seconds
from affectd.tutor.feedback.feelings import DISTRESS, WORDS, mood_at, word_at
from affectd.tutor.server.api import views
from affectd.tutor.server.api.web import body, hub_of, query, reply
from affectd.tutor.server.hub import Hub
from affectd.tutor.server.live.lesson import LiveLesson, typed_code
from affectd.tutor.server.live.messenger import RefusedError
from affectd.tutor.server.live.tasks import TaskReport
from affectd.tutor.server.storage.help_calls import Reason

Handler = Callable[[Hub, LiveLesson, Request], Awaitable[Any]]


class Since(Closed, frozen=True):
    since: int = 0


class Switch(Closed, frozen=True):
    on: bool


class PauseSwitch(Switch, frozen=True):
    """Pause or resume. `ago_s` is how long ago Pause was pressed, if the page had to wait."""

    ago_s: Seconds = 0


class CalmMoment(Closed, frozen=True):
    check: bool = False


class FeelingReport(Closed, frozen=True):
    """A self-report. It is `prompted` if it is about a guided prompt, and not about the work."""

    manikin: commands.Manikin | None = None
    pad: Pad | None = None
    emotion: Id | None = None
    prompted: bool = False


class Task(Closed, frozen=True):
    outcome: commands.Outcome | None = None
    time_on_task_s: Seconds | None = None
    kind: Id | None = None
    item: commands.Item | None = None
    skill: commands.Skill | None = None


def secret_of(request: Request) -> str:
    """The code, ticket or token in the request's header. No URL holds one."""
    return request.headers.get("authorization", "").removeprefix("Bearer").strip()


def lesson_of(request: Request) -> LiveLesson:
    """Finds the lesson by its code, or by the ticket that a desk's tablet got for it."""
    hub, secret = hub_of(request), secret_of(request)
    if lesson := hub.room.by_code.get(typed_code(secret)):
        return lesson
    if opened := hub.tablets.opened_by(secret):
        lesson = hub.room.lessons.get(opened[0])
        if lesson and lesson.record.id == opened[1]:
            return lesson
    raise HTTPException(401, "This code opens no lesson. It may have ended.")


async def view(hub: Hub, lesson: LiveLesson, request: Request) -> Any:
    """Returns the lesson as it is now. With `since`, it first waits for a newer version."""
    if not hub.stopping:
        await lesson.news(query(request, Since).since, views.wait_s(hub.room))
    await hub.wait_for_a_turn()
    return views.for_learner(hub.room, lesson_of(request), hub.client.connected)


async def materials(hub: Hub, _: LiveLesson, __: Request) -> Any:
    return {
        "scripts": hub.library.revisions(),
        "pictures": hub.library.pictures(),
        "emotions": WORDS,
        "retention_days": hub.settings.storage.retention_days,
    }


def picture_reply(hub: Hub, request: Request) -> Response:
    if (found := hub.library.picture(request.path_params["id"])) is None:
        raise HTTPException(404, "That picture has been removed.")
    return Response(found[1], media_type=found[0])


async def picture(hub: Hub, _: LiveLesson, request: Request) -> Any:
    return picture_reply(hub, request)


async def pause(hub: Hub, lesson: LiveLesson, request: Request) -> Any:
    asked = await body(request, PauseSwitch)
    lesson = lesson_of(request)  # it may have ended while the body came
    if asked.on:
        return {"confirmed": await hub.conductor.pause(lesson, asked.ago_s)}
    return await hub.conductor.resume(lesson)


async def baseline(hub: Hub, lesson: LiveLesson, request: Request) -> Any:
    """Begins a calm moment, or asks how it went. A unit of the first release does not tell."""
    check = (await body(request, CalmMoment)).check
    told = await hub.messenger.ask(lesson, commands.TakeBaseline, check=check)
    if not isinstance(told, commands.Baselines):
        lesson.baseline = True
        return None
    lesson.baseline = BaselineState.TAKEN in told.sensors.values()
    return told


async def hand(hub: Hub, lesson: LiveLesson, request: Request) -> None:
    on, room = (await body(request, Switch)).on, hub.room
    lesson = lesson_of(request)  # it may have ended while the body came
    if not on:
        room.calls.remove(lesson.record.id, Reason.HAND)
    elif Reason.HAND not in room.calls.reasons(lesson.record.id):
        room.calls.add(lesson.record, Reason.HAND, room.date_s())
        room.note(lesson, "hand")
    hub.save_lessons()


async def report(hub: Hub, _: LiveLesson, request: Request) -> Any:
    said = await body(request, FeelingReport)
    return await deliver_report(hub, lesson_of(request), said)  # it may have ended meanwhile


async def deliver_report(
    hub: Hub, lesson: LiveLesson, said: FeelingReport, **command: str
) -> dict[str, Any]:
    """Tells the unit of a report. Distress reaches the teacher even if the unit refuses it."""
    feeling = asdict(said)
    feeling["imagined"] = feeling.pop("prompted")
    try:
        point = point_of(commands.SelfReport("check", datetime.now(UTC), **feeling))
    except ValueError as error:
        raise InputError(str(error)) from None
    answer = {"word": word_at(point), "mood": mood_at(point)}
    if not said.prompted:
        lesson.awaited = point
        hub.room.take_report(lesson, point)
        hub.save_lessons()
    try:
        understood = await hub.messenger.ask(lesson, commands.SelfReport, **feeling, **command)
    except RefusedError:
        if said.prompted or answer["mood"] not in DISTRESS:
            raise
        return answer
    lesson.accepted = None if said.prompted else (hub.room.clock(), point)
    if isinstance(understood, commands.Understood):
        lesson.personal = understood.personal_model
        return answer | asdict(understood)
    return answer


async def task(hub: Hub, lesson: LiveLesson, request: Request) -> None:
    """Takes a task's outcome from a learning program that holds the learner's code."""
    done = await body(request, Task)
    if done.outcome:
        await hub.tasks.report(lesson, TaskReport(**asdict(done)))
    elif done.item or done.skill:
        raise InputError("an item or a skill needs an outcome")
    else:
        hub.room.advisor.task(lesson.record.id, kind=done.kind)


def learner_route(method: str, path: str, handler: Handler) -> Route:
    async def endpoint(request: Request) -> Response:
        hub, lesson = hub_of(request), lesson_of(request)
        lesson.attended_s = hub.room.clock()
        try:
            result = await handler(hub, lesson, request)
        except RefusedError as refusal:
            paused = lesson.record.paused or bool(hub.room.paused_by(lesson))
            return reply({"error": str(refusal), "paused": paused}, 409)
        finally:
            if method == "POST":
                lesson.changed()
        return result if isinstance(result, Response) else reply(result or {})

    return Route(f"/api/learner/{path}", endpoint, methods=[method])


ROUTES = [
    learner_route("GET", "view", view),
    learner_route("GET", "materials", materials),
    learner_route("GET", "pictures/{id}", picture),
    learner_route("POST", "pause", pause),
    learner_route("POST", "baseline", baseline),
    learner_route("POST", "hand", hand),
    learner_route("POST", "report", report),
    learner_route("POST", "task", task),
]
