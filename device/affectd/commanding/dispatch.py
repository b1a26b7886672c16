"""Starts, pauses and ends a unit's lessons, and gives every command its one reply."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Set
from typing import Generic, Protocol, TypeVar

from affectd.commanding.permit import Permit
from affectd.commanding.repeats import Repeats
from affectd.protocol import commands
from affectd.protocol.census import NOBODY
from affectd.protocol.commands import Command, Error, Reply, Result
from affectd.protocol.labels import SensorKind
from affectd.protocol.status import LessonTerms, PausedBy, Phase


class UnitLesson(Protocol):
    id: str
    subject: str
    permit: Permit

    @property
    def sensors(self) -> tuple[SensorKind, ...]: ...

    def obey(self, command: commands.SensingCommand) -> Result | Error | None: ...


L = TypeVar("L", bound=UnitLesson)


class Dispatcher(ABC, Generic[L]):
    """The lesson logic that real and simulated units share. It reads no time but `clock`.

    Its owner keeps `contact_until_s` and `twin` up to date, and calls `enforce` as time passes.
    """

    def __init__(self, clock: Callable[[], float], longest_s: float, empty_seat_s: float) -> None:
        self.current: L | None = None
        self.contact_until_s = -math.inf  # from then on, the broker counts as lost
        self.twin = False
        self._clock, self._longest_s, self._empty_seat_s = clock, longest_s, empty_seat_s
        self._repeats = Repeats()

    @abstractmethod
    def _begin(self, start: commands.StartLesson, permit: Permit) -> L:
        """Makes a lesson, whose sensors are still closed."""

    @abstractmethod
    def _finish(self, lesson: L) -> None:
        """Closes the sensors of a lesson that has ended."""

    @abstractmethod
    def _apply(self, lesson: L, paused_by: Set[PausedBy]) -> None:
        """Has the sensors closed if there is any reason to, and open otherwise."""

    @abstractmethod
    def _erase(self, subjects: Collection[str]) -> None:
        """Drops what is held about these learners."""

    @abstractmethod
    def _subjects(self) -> Iterable[str]:
        """Every learner with stored reports, seconds of a pilot or waiting events."""

    def _erase_pilot(self, subjects: Collection[str]) -> None:
        """Drops what was kept of these learners for a pilot. A simulated unit keeps nothing."""

    def _cut_pilot(self, lesson: str, after_s: float) -> None:
        """Drops what an ended lesson kept for a pilot after this offset."""

    def _held_by_panel(self) -> set[PausedBy]:
        return set()

    @property
    def paused_by(self) -> tuple[PausedBy, ...]:
        """Every reason why the lesson's sensors are closed."""
        if self.current is None:
            return ()
        now_s = self._clock()
        reasons = self.current.permit.paused_by(now_s) | self._held_by_panel()
        own = {PausedBy.NO_BROKER: now_s >= self.contact_until_s, PausedBy.TWIN: self.twin}
        return tuple(reason for reason in PausedBy if reason in reasons or own.get(reason))

    @property
    def phase(self) -> Phase:
        if self.current is None:
            return Phase.IDLE
        return Phase.PAUSED if self.paused_by else Phase.RUNNING

    @property
    def terms(self) -> LessonTerms | None:
        if (lesson := self.current) is None:
            return None
        permit = lesson.permit
        return LessonTerms(lesson.id, lesson.sensors, permit.store, permit.lease_s, permit.pilot)

    def enforce(self) -> None:
        """Ends a lesson whose time is up, and opens or closes the sensors of any other."""
        if self.current and self.current.permit.overdue(self._clock()):
            self.end()
        if lesson := self.current:
            if self.twin and not lesson.permit.lease_s:  # a stop may have gone to the other twin
                lesson.permit.pause(self._clock())
            self._apply(lesson, set(self.paused_by))

    def end(self) -> None:
        if lesson := self.current:
            self._finish(lesson)
            self.current = None
            self._repeats.lesson_ended()

    @property
    def _lesson_id(self) -> str | None:
        return self.current.id if self.current else None

    def obey(self, command: Command) -> Reply:
        """A repeat of a command that succeeded gets the same reply, and is not carried out.

        Call `enforce` after the last command that is waiting: only then does anything open.
        """
        if repeated := self._repeats.reply_to(command, self._lesson_id):
            return repeated
        reply = commands.reply_to(command.id, self._carry_out(command))
        if self.current and (paused_by := self.paused_by):
            self._apply(self.current, set(paused_by))
        if reply.ok and not isinstance(command, commands.Forget | commands.Renew):
            self._repeats.note(command, self._lesson_id, reply)
        return reply

    def _carry_out(self, command: Command) -> Result | Error | None:
        lesson = self.current
        match command:
            case commands.StartLesson():
                return self._start(command)
            case commands.EndLesson():
                if command.lesson in (None, self._lesson_id):
                    self.end()
            case commands.Forget():
                concerned = command.named if lesson and lesson.permit.pilot else command.everyone
                if lesson and lesson.subject in concerned:
                    self.end()
                self._erase(command.everyone)
                self._erase_pilot(command.named)
                if command.census:
                    seated = [self.current.subject] if self.current else []
                    return NOBODY.adding({*seated, *self._subjects()} - command.everyone)
            case commands.Renew(
                lesson=str(ended), pause=True, paused_from_s=float() | int() as from_s
            ) if ended != self._lesson_id:  # the news of a Pause has come after the lesson's end
                self._cut_pilot(ended, from_s)
                return Error.NO_LESSON
            case _ if lesson is None or command.lesson not in (None, lesson.id):
                return Error.NO_LESSON
            case commands.Pause() | commands.Resume() | commands.Renew():
                return self._steer(lesson, command)
            case _:
                return Error.PAUSED if self.paused_by else lesson.obey(command)
        return None

    def _start(self, start: commands.StartLesson) -> commands.Started | Error:
        taken = self._lesson_id not in (None, start.replaces)
        if taken and PausedBy.EMPTY_SEAT not in self.paused_by:
            return Error.IN_LESSON
        self.end()
        permit = Permit(start, self._clock(), self._longest_s, self._empty_seat_s)
        self.current = lesson = self._begin(start, permit)
        return commands.Started(lesson.id, lesson.sensors)

    def _steer(
        self, lesson: L, command: commands.Pause | commands.Resume | commands.Renew
    ) -> Result | Error | None:
        permit, now_s = lesson.permit, self._clock()
        if commands.is_stop(command):
            permit.pause(now_s)
        if isinstance(command, commands.Renew):
            if command.pause and command.paused_from_s is not None:
                permit.paused_from_s = command.paused_from_s
            permit.renew(command.offset_s, now_s)
            offset_s = max(0, math.floor((now_s - permit.origin_s) * 100) / 100)
            return commands.Renewed(offset_s, lesson.subject, self.paused_by)
        if isinstance(command, commands.Resume):
            permit.resume()
            return Error.PAUSED if self._held_by_panel() else None
        return None
