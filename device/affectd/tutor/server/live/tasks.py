"""Takes the outcomes of tasks, from HTTP or from another MQTT application, into their lessons."""

import asyncio
import sqlite3
from contextlib import suppress
from weakref import WeakKeyDictionary

from affectd.protocol.commands import Error, Item, Outcome, Skill, TaskOutcome
from affectd.protocol.schema import Closed, Id, Seconds
from affectd.protocol.topics import Address
from affectd.tutor.client.client import AsyncClient
from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.live.messenger import REFUSALS, Messenger, RefusedError
from affectd.tutor.server.storage.accounts import digest
from affectd.tutor.server.storage.tasks import MAX_TASKS, NewTask, TaskRecord


class TaskReport(Closed, frozen=True):
    """How a task went. `item` names the question, and `skill` what it practises.

    `kind` is the sort of task, such as "quiz", for the feedback rules.
    """

    outcome: Outcome
    item: Item | None = None
    skill: Skill | None = None
    kind: Id | None = None
    time_on_task_s: Seconds | None = None


def _check_running(lesson: LiveLesson) -> None:
    if lesson.over or lesson.record.paused:
        raise RefusedError(REFUSALS[Error.NO_LESSON if lesson.over else Error.PAUSED])


class TaskIntake:
    def __init__(self, messenger: Messenger, room: Classroom) -> None:
        self._messenger, self._room = messenger, room
        self._taken: WeakKeyDictionary[LiveLesson, set[bytes]] = WeakKeyDictionary()

    async def report(self, lesson: LiveLesson, task: TaskReport, **command: str) -> None:
        """Tells the unit and the feedback rules, and adds the task to the lesson's history.

        It returns once the task is written, or raises RefusedError and keeps nothing.
        `command` may give the command's `id`, under which the task counts only once.
        """
        _check_running(lesson)
        offset_s = self._offset_s(lesson)
        # The unit has no use for the item, and other applications can read its commands.
        told = {"outcome": task.outcome, "time_on_task_s": task.time_on_task_s}
        await self._messenger.ask(lesson, TaskOutcome, **told, **command)
        _check_running(lesson)
        self._keep(lesson, task, offset_s, command.get("id"))
        with suppress(sqlite3.Error):  # it then waits in memory, as the lesson's events do
            await self._room.archive(lesson).flush()

    def overhear(self, client: AsyncClient) -> None:
        """From now on, also takes the outcomes that other programs send straight to units."""
        loop = asyncio.get_running_loop()
        client.overhear_tasks(lambda *heard: loop.call_soon_threadsafe(self.on_overheard, *heard))

    def on_overheard(self, unit: Address, task: TaskOutcome) -> None:
        if (lesson := self._room.lessons.get(unit)) is None or lesson.record.paused:
            return
        # While the next lesson starts, an outcome that names none could be either learner's.
        if task.lesson == lesson.record.id or not (task.lesson or unit in self._room.starting):
            self._keep(lesson, task, self._offset_s(lesson), task.id)

    def _offset_s(self, lesson: LiveLesson) -> float:
        offset_s = lesson.offset_s(self._room.clock())
        by_date_s = max(0.0, self._room.date_s() - lesson.record.started_s)
        return by_date_s if offset_s is None else offset_s

    def _keep(
        self,
        lesson: LiveLesson,
        task: TaskReport | TaskOutcome,
        offset_s: float,
        command_id: str | None,
    ) -> None:
        """Passes over a retry. As for the unit, that is the same id with the same arguments."""
        about = task.item, task.skill, task.kind, task.time_on_task_s
        fingerprint = None
        if command_id:
            fingerprint = digest(repr((command_id, task.outcome.value, *about)))[:12]
            if fingerprint in (taken := self._taken.setdefault(lesson, set())):
                return
            if len(taken) < MAX_TASKS:
                taken.add(fingerprint)
        self._room.advisor.task(lesson.record.id, task.outcome, task.kind)
        record = TaskRecord(offset_s, task.outcome, *about)
        self._room.archive(lesson).tasks.append(NewTask(lesson.name, record, fingerprint))
