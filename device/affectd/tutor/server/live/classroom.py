"""Holds which lessons should be open, and follows how each is going and when it has ended."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any, Literal

from msgspec.structs import replace

from affectd.protocol.labels import SensorKind
from affectd.protocol.pad import Point
from affectd.protocol.status import PausedBy, Phase, SensorState, Status
from affectd.protocol.topics import Address
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.client.sequence import remember
from affectd.tutor.feedback.feelings import DISTRESS, mood_at
from affectd.tutor.feedback.rules import Action, Advisor, Kind
from affectd.tutor.server.live import signs
from affectd.tutor.server.live.feed import EndCause, Feed
from affectd.tutor.server.live.lapses import LapseCause, Lapses
from affectd.tutor.server.live.lesson import LiveLesson, new_code
from affectd.tutor.server.live.signs import GRACE_S
from affectd.tutor.server.live.units import Units
from affectd.tutor.server.storage.archive import Archive
from affectd.tutor.server.storage.help_calls import HelpCalls, Reason
from affectd.tutor.server.storage.history import History, Name, Note
from affectd.tutor.server.storage.observations import Observations
from affectd.tutor.server.storage.school import NEVER_S, Ending, LessonRecord, School

_CROWD = 100  # lessons; answering a page costs more than following an event
_CLOCKS_AGREE_S = 1.0
_PAUSES_KEPT = 100
_IN_USE = (SensorState.OPENING, SensorState.OK, SensorState.FAILED)


class Classroom:
    """`stored` is on disk. Lessons without consent to store go to `unstored`, in memory.

    `clock` is monotonic, `date_s` is Unix time, and old data is deleted by `retention_s`.
    """

    def __init__(
        self,
        school: School,
        stored: Archive,
        unstored: Archive,
        advisor: Advisor,
        on_action: Callable[[Action], None] | None = None,
        clock: Callable[[], float] = time.monotonic,
        date_s: Callable[[], float] = time.time,
        retention_s: Callable[[], float] = time.time,
        calls: HelpCalls | None = None,
        observations: Observations | None = None,
    ) -> None:
        self.school, self.stored, self.unstored, self.advisor = school, stored, unstored, advisor
        self.clock, self.date_s, self.retention_s = clock, date_s, retention_s
        self._on_action, self.calls = on_action, calls or HelpCalls(None)
        self.observations = observations or Observations(None)
        self.units = Units(school, clock)
        self.lessons: dict[Address, LiveLesson] = {}
        self.lapses = Lapses()
        self.feed = Feed(school.learners, clock)
        self.by_code: dict[str, LiveLesson] = {}
        self.by_id: dict[str, LiveLesson] = {}
        self.starting: dict[Address, list[Delivery]] = {}  # events that overtook a start's reply
        self._unwritten: list[Delivery] = []
        self._dropped: list[Name] = []  # yet to be cleared from `unstored`
        self._ended: OrderedDict[Name, None] = OrderedDict()
        self._restore()

    def _restore(self) -> None:
        now_s, date_s = self.clock(), self.date_s()
        self.school.repeat_unsaved_stops(date_s)
        for unit, endings in self.school.endings.items():
            for lesson_id, ending in endings.items():
                remember(self._ended, (lesson_id, *unit), None)
                self.stored.ended += [((lesson_id, *unit), ending)] * bool(ending.ended_s)
        for record in self.school.open_lessons():
            origin_s = now_s - (date_s - record.started_s)
            # A leased lesson can wait until its unit tells the time: it senses little meanwhile.
            doubtful = record.lease_s and abs(origin_s - record.monotonic_s) > _CLOCKS_AGREE_S
            lesson = self._add(record, math.inf if doubtful else origin_s)
            lesson.restored = True
            if record.paused and not (record.pauses and record.pauses[-1][1] == NEVER_S):
                lesson.paused_s = now_s
        self.enforce_consent()
        self.tidy_calls()

    @property
    def crowded(self) -> bool:
        return len(self.lessons) > _CROWD

    def archive(self, lesson: LiveLesson) -> Archive:
        return self.stored if lesson.record.store else self.unstored

    def has_ended(self, unit: Address, lesson_id: str) -> bool:
        return (lesson_id, *unit) in self._ended

    def _archive_record(self, lesson: LiveLesson) -> None:
        learner = self.school.learners.get(lesson.record.subject)
        self.archive(lesson).lessons.append((lesson.record, learner.group if learner else ""))
        self.observations.note_lesson(lesson.record, learner.group if learner else "")

    def _add(self, record: LessonRecord, origin_s: float) -> LiveLesson:
        if before := self.lessons.get(record.unit):
            self.close([before])
        self.lessons[record.unit] = lesson = LiveLesson(record, self.clock(), origin_s)
        if record.code:
            self.by_code[record.code] = lesson
        self.by_id.setdefault(record.id, lesson)
        self._archive_record(lesson)
        self.feed.started(lesson)
        return lesson

    def open(self, record: LessonRecord) -> LiveLesson:
        """Adds a lesson that was started here. It is over if consent was withdrawn meanwhile."""
        self.enforce_consent([lesson := self._add(record, record.monotonic_s)])
        if not lesson.over:
            self.school.save_lesson(record)
            self.lapses.clear(record.subject)
        return lesson

    def finish_starting(self, unit: Address) -> None:
        for delivery in self.starting.pop(unit):
            self.on_event(delivery)

    def adopt(self, unit: Address, lesson_id: str, subject: str, offset_s: float) -> None:
        """Adds a lesson that someone else started. It is never stored here."""
        if self.has_ended(unit, lesson_id):
            return
        if (lesson_id, *unit) in self._dropped:
            self._dropped.remove((lesson_id, *unit))
        record = LessonRecord(unit, lesson_id, subject, self.date_s() - offset_s)
        self.enforce_consent([self._add(record, self.clock() - offset_s)])

    def _update(self, lesson: LiveLesson, **changes: Any) -> None:
        lesson.record = replace(lesson.record, **changes)
        self.school.save_lesson(lesson.record)
        self._archive_record(lesson)
        lesson.changed()

    def give_code(self, lesson: LiveLesson) -> None:
        """Makes a new link to the lesson. Any earlier one stops working."""
        self.by_code.pop(lesson.record.code, None)
        self._update(lesson, code=new_code())
        self.by_code[lesson.record.code] = lesson

    def pause(self, lesson: LiveLesson, ago_s: float = 0) -> None:
        """The learner pressed Pause so long ago. Nothing that was sensed since is kept."""
        if not lesson.record.paused:
            lesson.paused_s, lesson.pause_confirmed = self.clock() - ago_s, False
            self._set_paused(lesson, True, lesson.record.pauses)
        self._place_pause(lesson)

    def _place_pause(self, lesson: LiveLesson) -> None:
        """Notes the offset at which the pause began, as soon as the lesson's clock is known."""
        if lesson.paused_s < math.inf and (from_s := lesson.offset_s(lesson.paused_s)) is not None:
            lesson.paused_s = math.inf
            self._update(lesson, pauses=(*lesson.record.pauses, (from_s, NEVER_S))[-_PAUSES_KEPT:])
            self.feed.drop_since(lesson, from_s)

    def resume(self, lesson: LiveLesson) -> None:
        if lesson.record.paused:
            offset_s, lesson.paused_s = lesson.offset_s(self.clock()), math.inf
            # Without the lesson's clock, what the unit senses from now on must not be lost.
            pauses = [(a, (offset_s or a) if b == NEVER_S else b) for a, b in lesson.record.pauses]
            self._set_paused(lesson, False, pauses)

    def _set_paused(
        self, lesson: LiveLesson, paused: bool, pauses: Iterable[tuple[float, float]]
    ) -> None:
        lesson.pause_changes += 1
        lesson.feedback = lesson.accepted = None
        lesson.drop_commands()
        self._update(lesson, paused=paused, pauses=tuple(pauses))

    def set_clock(self, lesson: LiveLesson, offset_s: float) -> None:
        """The unit has said that the lesson has got at least this far."""
        lesson.origin_s = min(lesson.origin_s, self.clock() - offset_s)
        self._place_pause(lesson)

    def paused_by(self, lesson: LiveLesson) -> set[PausedBy]:
        """Why the lesson's sensors are closed, as far as its unit has said."""
        told = {PausedBy.TUTOR} if lesson.record.paused and lesson.pause_confirmed else set()
        return told | self.units.paused_by(lesson.record.unit, lesson.record.id)

    def _terms_of(self, record: LessonRecord) -> tuple[tuple[SensorKind, ...], bool, bool]:
        """A lesson's sensors, `store` and `pilot`. Only its unit can tell those of a stranger's."""
        sensors = record.sensors
        if not record.ours and (status := self.units.status(record.unit)):
            if status.terms and status.terms.lesson == record.id:
                return status.terms.sensors, status.terms.store, status.terms.pilot
            if not status.card:
                sensors = tuple(k for k, v in (status.sensors or {}).items() if v.state in _IN_USE)
        return sensors, record.store, record.pilot

    def _has_consent(self, record: LessonRecord) -> bool:
        if record.ours and record.subject not in self.school.learners:
            return False
        return self.school.allows(record.subject, *self._terms_of(record))

    def enforce_consent(self, lessons: Iterable[LiveLesson] | None = None) -> list[LiveLesson]:
        """Ends and returns the lessons that go beyond consent, whoever began them."""
        chosen = self.lessons.values() if lessons is None else lessons
        ended = [each for each in chosen if not self._has_consent(each.record)]
        for record in (each.record for each in ended if not each.record.ours):
            *_, pilot = self._terms_of(record)
            if pilot and not self.school.allows(record.subject, (), False, pilot):
                self.school.erasures.add(record.subject, only_pilot=True)  # what it has kept so far
        self.close(ended, 0, cause="consent")
        return ended

    def close(
        self,
        lessons: Iterable[LiveLesson],
        grace_s: float = GRACE_S,
        *,
        for_good: bool = True,
        cause: EndCause = "asked",
    ) -> None:
        """Ends lessons here. What is sensed after `grace_s` more is never stored.

        Unless it is `for_good`, the unit is not told, and the lesson may be adopted again.
        """
        for lesson in [each for each in lessons if not each.over]:
            record, offset_s = lesson.record, lesson.offset_s(self.clock())
            del self.lessons[record.unit]
            self.by_code.pop(record.code, None)
            if self.by_id.get(record.id) is lesson:
                del self.by_id[record.id]
            self.advisor.end(record.id)
            if offset_s is None:
                ending = Ending(self.date_s(), record.started_s + NEVER_S)
            else:
                ending = Ending(record.started_s + offset_s, record.started_s + offset_s + grace_s)
            self.observations.note_end(record, (ending.ended_s or 0) - record.started_s)
            if record.store:
                self.stored.ended.append((lesson.name, ending))
            else:
                self._dropped.append(lesson.name)
            if for_good:
                remember(self._ended, lesson.name, None)
            self.school.close_lesson(record, ending if for_good else None)
            lesson.over = True
            lesson.drop_commands()
            self.feed.ended(lesson, cause)

    def lapse(self, lessons: list[LiveLesson], cause: LapseCause = "unit") -> None:
        """Closes lessons that have ended though nobody here asked for that."""
        for each in lessons:
            self.close([each], cause=self.lapses.note(each, self.clock(), self.date_s(), cause))

    def note(
        self,
        lesson: LiveLesson,
        kind: Literal["feedback", "hand", "attempt", "answers", "tablet"],
        **details: Any,
    ) -> None:
        offset_s = round(lesson.offset_s(self.clock()) or 0, 1)
        self.archive(lesson).notes.append((lesson.name, Note(offset_s, kind, details)))

    def take_report(self, lesson: LiveLesson, point: Point) -> None:
        """Calls the teacher if it is of distress. Advice from before it no longer fits."""
        lesson.feedback = None
        if mood_at(point) in DISTRESS:
            self.calls.add(lesson.record, Reason.REPORT, self.date_s(), point)

    def tidy_calls(self) -> None:
        open_lessons = {each.record.id for each in self.lessons.values()}
        self.calls.tidy(self.school, open_lessons, self.date_s())

    def on_status(self, unit: Address, status: Status) -> None:
        self.units.note(unit, status)
        if lesson := self.lessons.get(unit):
            lesson.baseline &= status.lesson is not Phase.PAUSED  # the unit drops it
            # Only a reply confirms a pause: a status may still be about an earlier one.
            if status.lesson and PausedBy.TUTOR not in self.units.paused_by(unit, lesson.record.id):
                lesson.pause_confirmed = False
            lesson.changed()
            self.enforce_consent([lesson])

    def on_event(self, delivery: Delivery) -> None:
        unit, event = delivery.unit, delivery.event
        lesson, offset_s = self.lessons.get(unit), event.data.offset_s
        known = lesson is not None and lesson.record.id == event.data.lesson
        if not known and unit in self.starting:
            self.starting[unit].append(delivery)
            return
        self._unwritten.append(delivery)
        if not known:
            # The history takes it only if it is a straggler of a lesson that is stored there.
            self.stored.events.append((unit, event))
            if signs.of_a_new_lesson(delivery, lesson, self.units.status(unit), self.clock()):
                self.adopt(unit, event.data.lesson, event.subject, offset_s)
            lesson = self.lessons.get(unit)
        if lesson is None or lesson.record.id != event.data.lesson:
            return
        if lesson.clock_known:
            self.set_clock(lesson, offset_s)
        self.archive(lesson).events.append((unit, event))
        if lesson.record.paused or any(a < offset_s < b for a, b in lesson.record.pauses):
            return
        if point := lesson.fresh_report(event.data):
            self.take_report(lesson, point)
        lesson.hear(delivery, self.clock(), crowded=self.crowded)
        self.feed.heard(lesson, delivery)
        if action := self.advisor.observe(delivery):
            self._act(lesson, action)

    async def write(self) -> list[Delivery]:
        """Writes the archives, and returns the events that are now safe to acknowledge."""
        count, dropped, self._dropped = len(self._unwritten), self._dropped, []
        await self.unstored.flush()
        if dropped:
            await self.unstored.call(History.drop, dropped)
        await self.stored.flush()
        written, self._unwritten = self._unwritten[:count], self._unwritten[count:]
        return written

    def _act(self, lesson: LiveLesson, action: Action) -> None:
        if action.action is Kind.TELL_TEACHER:
            self.calls.add(lesson.record, Reason.RULE, self.date_s(), message=action.message)
        else:
            lesson.feedback = self.clock(), action
            lesson.changed()
        self.note(lesson, "feedback", action=action.action, message=action.message)
        self.feed.advised(lesson, action)
        if self._on_action:
            self._on_action(action)

    def sweep(self) -> None:
        """Notices lessons that are over. Call it only while connected."""
        now_s, report = self.clock(), self.units.reports.get
        over = [
            each for u, each in self.lessons.items() if signs.of_the_end(each, report(u), now_s)
        ]
        self.close([each for each in over if not each.record.ours], for_good=False, cause="unit")
        self.lapse(over)  # should we be wrong, its sensors must not stay open
