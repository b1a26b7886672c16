"""Turns what arrives into what a tutor gets: no repeats, gaps counted, late events marked.

It reads no clock. A unit sends one event at a time, so a seq that does not advance is a repeat.

A unit's `time` may be hours off, but `offset_s` is monotonic. So arrival minus `offset_s` stays
the same while a lesson comes in live, rises with any delay, and falls while a backlog is caught up.
"""

import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from affectd.protocol.events import Event
from affectd.protocol.topics import Address
from affectd.tutor.client.delivery import Delivery

LATE_S = 5.0
REMEMBERED = 100_000  # lessons, and units
_STEADY_FOR_S, _STEADY_WITHIN_S = 3.0, 0.5  # what it takes to call a lesson's pace live

K = TypeVar("K")
V = TypeVar("V")


class Timing(NamedTuple):
    """When an event arrived and was taken. `wall_s` is Unix time; the others are monotonic."""

    arrived_s: float
    now_s: float
    wall_s: float
    caught_up: bool = True  # nothing waits behind this event
    resumed_s: float = -math.inf  # when the broker last handed over what it had kept for us


@dataclass(slots=True)
class _Lesson:
    seq: int
    origin_s: float = math.inf  # by our clock, the lesson began no later than this
    live: bool = False  # and, it seems, no earlier
    mark_s: float = math.inf  # when the pace was last seen to change
    mark_origin_s: float = math.inf


def remember(table: OrderedDict[K, V], key: K, value: V) -> None:
    table[key] = value
    table.move_to_end(key)
    if len(table) > REMEMBERED:
        table.popitem(last=False)


class Sequencer:
    def __init__(self, listening_since_s: float, late_s: float = LATE_S) -> None:
        self.listening_since_s, self._late_s = listening_since_s, late_s
        self._lessons: OrderedDict[tuple[str, str], _Lesson] = OrderedDict()
        self._slow_s: OrderedDict[str, float] = OrderedDict()  # how far each unit's clock is behind

    def skip_to(self, event: Event) -> None:
        """Treats this event, and the earlier ones of its lesson, as already delivered."""
        key = event.source, event.data.lesson
        known = self._lessons.get(key)
        remember(self._lessons, key, _Lesson(max(event.data.seq, known.seq if known else 0)))

    def _lesson_of(self, event: Event, timing: Timing) -> _Lesson:
        data, source = event.data, event.source
        if lesson := self._lessons.get((source, data.lesson)):
            return lesson
        # A lesson that began before we listened is joined, not missed. Either clock may be the one
        # to show that, so the earlier start counts.
        stamped_ago_s = timing.wall_s - event.time.timestamp()
        began_s = min(timing.arrived_s, timing.now_s - stamped_ago_s) - data.offset_s
        ours = source in self._slow_s or began_s > self.listening_since_s
        return _Lesson(-1 if ours else data.seq - 1)

    def follows_a_gap(self, event: Event, timing: Timing) -> bool:
        return event.data.seq > self._lesson_of(event, timing).seq + 1

    def take(self, unit: Address, event: Event, timing: Timing) -> Delivery | None:
        data, source, lesson = event.data, event.source, self._lesson_of(event, timing)
        stamped_ago_s = timing.wall_s - event.time.timestamp()
        slow_s = self._slow_s.get(source, 0.0)
        if data.seq <= lesson.seq:
            return None
        missed, lesson.seq = data.seq - lesson.seq - 1, data.seq

        was_live = lesson.live
        self._pace(lesson, timing.arrived_s - data.offset_s, timing)
        age_s = timing.now_s - data.offset_s - lesson.origin_s
        if lesson.live:
            slow_s = stamped_ago_s - age_s
        else:
            slow_s = 0.0 if was_live else slow_s
            # An event from the future shows only that the clock cannot vouch for it.
            age_s = max(age_s, abs(stamped_ago_s - slow_s))
        remember(self._lessons, (source, data.lesson), lesson)
        remember(self._slow_s, source, slow_s)
        late = age_s > self._late_s or timing.now_s - age_s < timing.resumed_s
        return Delivery(event, unit, missed, late)

    def _pace(self, lesson: _Lesson, origin_s: float, timing: Timing) -> None:
        if origin_s < lesson.origin_s - self._late_s:  # what seemed live was a backlog
            lesson.live = False
        lesson.origin_s = min(lesson.origin_s, origin_s)
        if abs(origin_s - lesson.mark_origin_s) > _STEADY_WITHIN_S:
            lesson.mark_s, lesson.mark_origin_s = timing.arrived_s, origin_s
        elif timing.caught_up and timing.arrived_s - lesson.mark_s >= _STEADY_FOR_S:
            lesson.live = True
