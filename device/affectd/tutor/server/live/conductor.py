"""Carries out what teachers and learners ask for: starts, pauses, ends and withdrawals.

A stop only changes what should be open. Getting that to the unit is the reconciler's job.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from affectd.common.errors import InputError
from affectd.protocol import commands
from affectd.protocol.commands import Error
from affectd.protocol.labels import Cue
from affectd.protocol.status import Alert, PausedBy, Status
from affectd.protocol.topics import Address
from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.lesson import LiveLesson, new_code
from affectd.tutor.server.live.messenger import REFUSALS, Messenger, RefusedError
from affectd.tutor.server.storage.erasures import UNNAMED_CARD
from affectd.tutor.server.storage.roster import MAX_LEARNERS, Learner
from affectd.tutor.server.storage.school import LessonRecord

_START_S = 30.0  # a unit loads its models first
_AT_ONCE = 100
_WITHDRAWN = "Consent was withdrawn meanwhile."


class Conductor:
    def __init__(self, messenger: Messenger, classroom: Classroom, lease_s: float) -> None:
        self._messenger, self._room, self._school = messenger, classroom, classroom.school
        self._lease_s = lease_s
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._seating: set[str] = set()
        self._starts: dict[asyncio.Timeout, Learner] = {}  # each with the consent that it sends
        self._wiping = asyncio.Lock()

    def desk(self, name: str) -> Address:
        """Finds a unit by name. Its own id is enough, unless two sites share it."""
        site, _, unit = name.lower().rpartition("/")
        known = self._room.units.reports
        exact = Address(*name.split("/")) if site else None
        if exact and exact in known:
            return exact
        found = [a for a in known if a.unit.lower() == unit and site in ("", a.site.lower())]
        if len(found) > 1:
            raise RefusedError(f"Several sites have a {unit}: write it as site/{unit}.")
        if not found:
            raise RefusedError(f"No unit {name} has been seen." if name else "Choose a desk.")
        return found[0]

    async def start(
        self, subject: str, desk: str, minutes: float | None = None, program: str = ""
    ) -> LiveLesson:
        """It replaces a lesson that waits at an empty seat: this desk's, and this learner's."""
        if not self._messenger.hears_events:
            raise RefusedError("The broker cannot be reached.")
        room, unit = self._room, self.desk(desk)
        own = [each for each in room.lessons.values() if each.record.subject == subject]
        if subject in self._seating or any(
            PausedBy.EMPTY_SEAT not in room.paused_by(e) for e in own
        ):
            raise RefusedError("Already in a lesson.")
        self._seating.add(subject)
        try:
            if any(each.subject == subject for each in self._school.erasures.unwiped):
                await self.wipe()  # which would otherwise take this lesson along
            async with self._slots:
                await self._messenger.settle([unit], partial(self._obstacle, subject))
                lesson = await self._start(subject, unit, minutes, program)
        finally:
            self._seating.discard(subject)
        room.close(own)
        self._messenger.reconcile({unit, *(each.record.unit for each in own)})
        if lesson.over:
            raise RefusedError(_WITHDRAWN)
        return lesson

    def _obstacle(self, subject: str, unit: Address) -> str:
        """What the unit has to do before this learner's lesson can start."""
        status = self._room.units.status(unit)
        owed = self._school.erasures.owed(unit, (status and status.card) or UNNAMED_CARD)
        if any(each.subject == subject for each in owed):
            return f"{unit.unit} has yet to erase this learner's earlier data."
        return f"{unit.unit} has yet to end its last lesson." * (unit in self._school.endings)

    async def _start(
        self, subject: str, unit: Address, minutes: float | None, program: str
    ) -> LiveLesson:
        room, learner = self._room, self._school.learners.get(subject)
        status = room.units.status(unit) or Status(False, "0")
        refusals = {
            f"{unit.unit} is offline.": not status.online,
            REFUSALS[Error.TWIN]: Alert.TWIN in status.alerts,
            REFUSALS[Error.IN_LESSON]: unit in room.starting,
        }
        refusal = next((text for text, holds in refusals.items() if holds), "")
        if (refusal := refusal or self._obstacle(subject, unit)) or learner is None:
            raise RefusedError(refusal or "Not on the roster.")
        given, lease_s = learner.consent, self._lease_s if status.card else None
        terms: dict[str, Any] = {"subject": subject, "sensors": given.sensors, "store": given.store}
        # Without a sensor, a learner is told that only their own reports count.
        terms["weights"] = {} if given.sensors else {Cue.ACTIVITY: 0}
        # A unit of the first release names no card, and refuses these two.
        limits = {"lease_s": lease_s, "minutes": minutes} if status.card else {}
        terms["pilot"] = given.pilot and status.pilot is not None  # an older unit would refuse it
        room.starting[unit] = []
        try:
            async with self._while_consenting(learner):
                started = await self._messenger.send(
                    unit, commands.StartLesson, _START_S, **terms, **limits
                )
            if not isinstance(started, commands.Started):
                raise RefusedError("The unit named no lesson.")
            record = LessonRecord(
                *(unit, started.lesson, subject, room.date_s(), True, started.sensors, given.store),
                code=new_code(),
                monotonic_s=room.clock(),
                retained_from_s=room.retention_s(),
                lease_s=lease_s,
                minutes=minutes,
                pilot=given.pilot,
                keeps_seconds=terms["pilot"],
                program=program,
            )
            return room.open(record)
        finally:
            room.finish_starting(unit)

    @asynccontextmanager
    async def _while_consenting(self, learner: Learner) -> AsyncIterator[None]:
        """Lets a withdrawal break off a start, whose next repeat would open the sensors.

        If the unit has already obeyed, the reconciler finds that lesson and ends it.
        """
        try:
            async with asyncio.timeout(None) as limit:
                self._starts[limit] = learner
                yield
        except TimeoutError:
            raise RefusedError(_WITHDRAWN) from None
        finally:
            self._starts.pop(limit, None)

    def _break_off_starts(self) -> None:
        for limit, was in list(self._starts.items()):
            given = was.consent
            if not self._school.allows(was.subject, given.sensors, given.store, given.pilot):
                del self._starts[limit]
                limit.reschedule(0)

    def _save_if_possible(self) -> None:
        with suppress(sqlite3.Error):  # it holds all the same, and the next flush tries again
            self._school.flush()

    async def pause(self, lesson: LiveLesson, ago_s: float = 0) -> bool:
        """Returns whether the unit has confirmed it yet. It is sent until the unit does."""
        self._room.pause(lesson, ago_s)
        self._save_if_possible()
        await self._messenger.settle([lesson.record.unit], lambda _: lesson.pausing)
        return lesson.pause_confirmed

    async def resume(self, lesson: LiveLesson) -> None:
        """Goes on after a Pause or an empty seat. Only a person may ask for this."""
        if not (self._messenger.connected and self._room.units.online(lesson.record.unit)):
            raise RefusedError("The desk cannot be reached. Try again when it is back.")
        self._room.resume(lesson)
        self._save_if_possible()
        self._messenger.reconcile([lesson.record.unit])
        await self._messenger.ask(lesson, commands.Resume)

    async def end(self, lessons: list[LiveLesson]) -> list[Address]:
        """They are over here at once. Returns the units that have yet to confirm it."""
        self._room.close(lessons)
        self._save_if_possible()
        await self._messenger.settle(
            units := [each.record.unit for each in lessons], self._school.endings.get
        )
        return [unit for unit in units if unit in self._school.endings]

    async def clear(self, unit: Address, lesson_id: str | None = None) -> list[Address]:
        """Ends a unit's lesson, also one that we have never heard. Returns as `end` does."""
        if (lesson := self._room.lessons.get(unit)) and lesson_id in (None, lesson.record.id):
            return await self.end([lesson])
        await self._messenger.send(unit, commands.EndLesson, lesson=lesson_id)
        return []

    async def save(self, learners: list[Learner], teacher: str) -> list[Address]:
        """Saves learners, and ends each lesson that rests on a consent that they withdraw."""
        known, now_s = self._school.learners, self._room.date_s()
        if len(known.keys() | {each.subject for each in learners}) > MAX_LEARNERS:
            raise InputError(f"the roster holds at most {MAX_LEARNERS:,} learners")
        stamped = []
        for each in learners:
            before = known.get(each.subject)
            if before and before.consent == each.consent:
                by, at_s = before.recorded_by, before.recorded_s
            else:
                by, at_s = teacher, now_s
            stamped.append(replace(each, recorded_by=by, recorded_s=at_s))
        seated = {lesson.record.subject for lesson in self._room.lessons.values()}
        for each in sorted(stamped, key=lambda e: e.subject not in seated):  # erased first
            self._school.withdraw(each)
        return await self._after_withdrawal(lambda: self._school.save_learners(stamped))

    async def forget(self, subject: str) -> list[Address]:
        self._school.forget(subject, self._room.retention_s())
        self._room.lapses.clear(subject)
        return await self._after_withdrawal(self._school.flush)

    async def _after_withdrawal(self, write: Callable[[], None]) -> list[Address]:
        """Lessons end whether or not `write` fails."""
        self._break_off_starts()
        ended = self._room.enforce_consent()
        self._room.tidy_calls()
        try:
            write()
        finally:
            self._room.feed.follow_roster()
            unreached = await self.end(ended + self._room.enforce_consent())
        await self.wipe()
        self._room.calls.flush()
        return unreached

    async def wipe(self) -> None:
        """Deletes the history and observations of the learners who are being erased."""
        async with self._wiping:
            if erasures := list(self._school.erasures.unwiped):
                whole = [each.subject for each in erasures if not each.only_pilot]
                for archive in (self._room.unstored, self._room.stored) if whole else ():
                    await archive.erase(whole)
                self._room.observations.erase([each.subject for each in erasures])
                self._school.erasures.wiped(erasures)
                self._school.tidy(self._room.retention_s())
