"""An open lesson, as it is right now. Only its record is written to disk."""

import asyncio
import math
import secrets
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from affectd.protocol.commands import Personal
from affectd.protocol.events import CueExpressions, Emotion, Event
from affectd.protocol.labels import Attention, Basis, State
from affectd.protocol.pad import Point
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.feedback.feelings import is_new_report, reported
from affectd.tutor.feedback.rules import Action
from affectd.tutor.server.storage.history import Name
from affectd.tutor.server.storage.school import NEVER_S, LessonRecord

FRESH_S = 15.0  # a unit speaks at least every ten seconds
_REPORT_S = 60.0  # as long as a unit's events carry one
_RIBBON_SLOTS, _SLOT_S = 30, 10
_CODE_LETTERS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOKALIKES = str.maketrans("OIL", "011", "- ")
_COMMANDS_PER_S = 6  # of the unit's ten, which leaves the teacher some


def new_code() -> str:
    """80 random bits, in letters that can be typed from a slip of paper."""
    return "".join(secrets.choice(_CODE_LETTERS) for _ in range(16))


def typed_code(text: str) -> str:
    return text.upper().translate(_LOOKALIKES)


def _gist(emotion: Emotion | None) -> object:
    return emotion and (emotion.state, emotion.basis, emotion.wants_report, reported(emotion))


@dataclass(eq=False)
class LiveLesson:
    """What the pages and the reconciler need to know of an open lesson.

    Times are monotonic. `origin_s` is when the unit's `offset_s` was 0, or a little later.
    """

    record: LessonRecord
    opened_s: float
    origin_s: float = math.inf  # unknown, after a restart that the clocks disagree about
    restored: bool = False  # from the disk, at a restart
    paused_s: float = math.inf  # when the learner pressed Pause
    pause_confirmed: bool = False
    pause_changes: int = 0
    heard: bool = False  # so the unit has delivered all its earlier lessons
    heard_s: float = -math.inf
    attended_s: float = -math.inf  # when its program or its learner's page last asked about it
    latest: Event | None = None
    late: bool = False
    missed: int = 0
    ribbon: str = ""
    feedback: tuple[float, Action] | None = None
    awaited: Point | None = None  # the report that the learner's page has just sent
    accepted: tuple[float, Point] | None = (
        None  # the page's last report that the unit took, and when
    )
    baseline: bool = False
    personal: Personal | None = None
    attempts: int = 0  # tries at practice that were begun or stopped; only the last may go on
    acting: CueExpressions | None = None
    over: bool = False
    pending: set[asyncio.Future[Any]] = field(default_factory=set)  # commands on their way
    version: int = field(default_factory=lambda: secrets.randbelow(2**40))
    _news: asyncio.Event = field(default_factory=asyncio.Event)
    _commands_s: deque[float] = field(default_factory=lambda: deque(maxlen=_COMMANDS_PER_S))

    @property
    def name(self) -> Name:
        return self.record.id, *self.record.unit

    @property
    def clock_known(self) -> bool:
        return self.origin_s < math.inf

    @property
    def pausing(self) -> bool:
        """Whether the learner has pressed Pause, and the unit has yet to confirm it."""
        return self.record.paused and not (self.pause_confirmed or self.over)

    @property
    def pause_terms(self) -> dict[str, Any]:
        """The arguments of the renewal that pauses it. A pilot must drop what came after Pause."""
        record = self.record
        told = [a for a, b in record.pauses if b == NEVER_S and record.keeps_seconds]
        return {"lesson": record.id, "pause": True} | ({"paused_from_s": told[-1]} if told else {})

    def offset_s(self, now_s: float) -> float | None:
        """How far the lesson has got by the unit's clock, or a little less."""
        return round(max(0, now_s - self.origin_s), 2) if self.clock_known else None

    def changed(self) -> None:
        self.version += 1
        self._news.set()
        self._news.clear()

    def drop_commands(self) -> None:
        """Gives up the commands on their way, so that no repeat of one follows a stop."""
        for command in self.pending:
            command.cancel()
        self.changed()

    async def news(self, since: int, timeout_s: float) -> None:
        if since == self.version and not self.over:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await self._news.wait()

    def command_due_s(self, now_s: float) -> float:
        """How long it is until `may_command` agrees."""
        full = len(self._commands_s) == _COMMANDS_PER_S
        return max(0, 1 - (now_s - self._commands_s[0])) if full else 0

    def may_command(self, now_s: float) -> bool:
        if self.command_due_s(now_s):
            return False
        self._commands_s.append(now_s)
        return True

    def fresh_report(self, emotion: Emotion) -> Point | None:
        """The report in this next event, unless it is already known, as the page's own are."""
        before = self.latest.data if self.latest else None
        if not is_new_report(before, emotion) or (self.restored and not before):
            return None
        if (point := reported(emotion)) == self.awaited:
            self.awaited = point = None
        return point

    def hear(self, delivery: Delivery, now_s: float, *, crowded: bool) -> None:
        """Takes an event. If `crowded`, the learner's page is woken only for a larger change."""
        before, emotion = self.latest.data if self.latest else None, delivery.event.data
        self.latest, self.late = delivery.event, delivery.late
        self.heard, self.heard_s = True, now_s
        self.missed += delivery.missed
        self.baseline &= emotion.attention is not Attention.ABSENT  # the unit drops it
        passed = int(emotion.offset_s // _SLOT_S - before.offset_s // _SLOT_S) if before else 1
        kept = self.ribbon + "u" * min(passed - 1, _RIBBON_SLOTS) if passed else self.ribbon[:-1]
        state = State.UNKNOWN if emotion.basis is Basis.SELF_REPORT else emotion.state
        self.ribbon = (kept + state[0])[-_RIBBON_SLOTS:]
        if not crowded or (not delivery.late and _gist(before) != _gist(emotion)):
            self.changed()

    def fresh(self, now_s: float) -> Event | None:
        return None if self.late or now_s - self.heard_s > FRESH_S else self.latest

    def is_behind(self, now_s: float) -> bool:
        """Whether its events are coming, but too late to show."""
        return self.late and now_s - self.heard_s <= FRESH_S

    def report_ahead(self, now_s: float) -> Point | None:
        """The report that the unit has taken from us, for as long as its events lag behind that."""
        if not self.accepted or now_s - self.accepted[0] > _REPORT_S:
            return None
        return self.accepted[1] if self.awaited or not self.fresh(now_s) else None
