"""Decides what to send each unit, so that it comes to do what should be done.

What should be open follows from consent, pauses and lessons, which the classroom holds. This
compares that with what each unit last said. It does no I/O and keeps no queue, so nothing stale is
ever sent, and a message that is lost is simply due again.
"""

import math
from collections.abc import Hashable, Iterable
from datetime import UTC, datetime

from affectd.protocol import commands
from affectd.protocol.commands import Error, Reply
from affectd.protocol.status import Alert, Status
from affectd.protocol.topics import Address
from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.eraser import Eraser
from affectd.tutor.server.live.instruction import REPLY_S, RETRY_S, Instruction

# A learner's page may hold a Pause that it could not send while the tutor was down.
PAGES_FIRST_S = 3.0
_FAR_AHEAD = datetime(2200, 1, 1, tzinfo=UTC)


class Reconciler:
    def __init__(self, room: Classroom) -> None:
        self._room, self._school = room, room.school
        self._renews_from_s = room.clock() + PAGES_FIRST_S
        self._sent: dict[Address, tuple[Hashable, float]] = {}  # what, and when to repeat it
        self._eraser = Eraser(room.school)

    def due(self, units: Iterable[Address] | None = None) -> list[Instruction]:
        """Returns what to send now: stops first, erasures last. Pass each to `answered`."""
        room, now_s = self._room, self._room.clock()
        if units is None:
            units = room.units.reports.keys() | room.lessons.keys() | self._school.endings.keys()
        stops, renewals, erasures = [], [], []
        for unit in units:
            status = room.units.status(unit)
            # The broker keeps a stop or an erasure for a unit that is away, so once is enough.
            away = status is not None and not status.online
            if stop := self._end(unit, status) or self._pause(unit, status):
                stops += self._unless_just_sent(stop, status, now_s, math.inf if away else REPLY_S)
            elif not away and (
                renewal := self._identify(unit, status) or self._renew(unit, status, now_s)
            ):
                lease_s = renewal.lesson and renewal.lesson.record.lease_s
                every_s = commands.RENEW_EVERY_S * (lease_s or commands.LEASE_S) / commands.LEASE_S
                renewals += self._unless_just_sent(renewal, status, now_s, every_s)
            if (
                status
                and self._school.erasures.listed
                and (not away or unit in self._school.endings)
            ):
                erasures += self._eraser.due(unit, status, now_s)
        return stops + renewals + erasures

    def _unless_just_sent(
        self, wanted: Instruction, status: Status | None, now_s: float, every_s: float
    ) -> list[Instruction]:
        """Any change, of ours or of the unit's, makes it due at once."""
        situation = (
            (wanted.kind, wanted.arguments.get("lesson")),
            wanted.lesson and (wanted.lesson.pause_changes, wanted.lesson.clock_known),
            status and (status.online, status.lesson, status.paused_by, status.connection),
        )
        before, again_s = self._sent.get(wanted.unit, (None, -math.inf))
        if before == situation and now_s < again_s:
            return []
        self._sent[wanted.unit] = situation, now_s + every_s
        return [wanted]

    def _end(self, unit: Address, status: Status | None) -> Instruction | None:
        """A lesson that has ended here, which the unit has not confirmed or still shows."""
        ended = next(iter(self._school.endings.get(unit, ())), None)
        if status and status.terms and self._room.has_ended(unit, status.terms.lesson):
            ended = status.terms.lesson
        return Instruction(unit, commands.EndLesson, {"lesson": ended}) if ended else None

    def _pause(self, unit: Address, status: Status | None) -> Instruction | None:
        lesson = self._room.lessons.get(unit)
        if not (lesson and lesson.record.paused):
            return None
        if status and status.is_first_release:  # which refuses a pause that its own clock finds old
            wanted = Instruction(unit, commands.Pause, {"sent_at": _FAR_AHEAD}, lesson)
            return None if lesson.pause_confirmed else wanted
        # With no offset this renews nothing, and its reply tells the lesson's clock.
        wanted = Instruction(unit, commands.Renew, lesson.pause_terms, lesson)
        return None if lesson.pause_confirmed and lesson.clock_known else wanted

    def _identify(self, unit: Address, status: Status | None) -> Instruction | None:
        """Asks whose a lesson is that is unknown here. With no offset, this renews nothing."""
        lesson = self._room.lessons.get(unit)
        if not (status and status.terms) or unit in self._room.starting:
            return None
        if lesson and (lesson.record.lease_s or lesson.record.id == status.terms.lesson):
            return None  # if ours has gone, its renewal finds that out
        return Instruction(unit, commands.Renew, {"lesson": status.terms.lesson}, lesson)

    def _renew(self, unit: Address, status: Status | None, now_s: float) -> Instruction | None:
        lesson = self._room.lessons.get(unit)
        if not (lesson and lesson.record.lease_s) or lesson.record.paused:
            return None
        if (lesson.restored and now_s < self._renews_from_s) or (
            status and Alert.TWIN in status.alerts
        ):
            return None
        arguments = {"lesson": lesson.record.id, "offset_s": lesson.offset_s(now_s) or 0}
        return Instruction(unit, commands.Renew, arguments, lesson)

    def answered(self, sent: Instruction, reply: Reply | None) -> None:
        """Takes the unit's reply, or None if none came in time."""
        unit, now_s = sent.unit, self._room.clock()
        if sent.kind is commands.Forget:
            self._eraser.answered(sent, reply, now_s)
        elif reply and reply.ok:
            self._obeyed(sent, reply.result)
        elif reply:
            lesson = sent.lesson
            about_it = lesson and sent.arguments.get("lesson") in (None, lesson.record.id)
            if lesson and about_it and reply.error is Error.NO_LESSON:
                self._room.lapse([lesson])
            elif unit in self._sent:
                situation, again_s = self._sent[unit]
                self._sent[unit] = situation, min(again_s, now_s + RETRY_S)

    def _obeyed(self, sent: Instruction, result: commands.Result | None) -> None:
        room, lesson, named = self._room, sent.lesson, sent.arguments.get("lesson", "")
        if sent.kind is commands.EndLesson:
            self._school.confirm_end(sent.unit, named)
            return
        if lesson is not room.lessons.get(sent.unit):
            return
        if isinstance(result, commands.Renewed):
            if lesson and lesson.record.id == named:
                room.set_clock(lesson, result.offset_s)
            elif sent.unit not in room.starting:
                room.adopt(sent.unit, named, result.subject, result.offset_s)
        if lesson and sent.pauses and lesson.record.paused:
            told_s = sent.arguments.get("paused_from_s")
            lesson.pause_confirmed = told_s == lesson.pause_terms.get("paused_from_s")
            lesson.changed()
