"""Rebuilds the events of a lesson from its rows in an export or in a table of seconds."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from affectd.fusion.policy import MAX_GAP
from affectd.fusion.smoothing import TICK_S
from affectd.protocol.events import HOLDS_S, CueExpressions, Emotion, Event, Pad, States, envelope
from affectd.protocol.labels import Basis, Expression, State
from affectd.protocol.pad import ORIGIN, STATE_POINTS
from affectd.protocol.topics import Address
from affectd.scoring.metrics import Array
from affectd.study.recorded import (
    ACTED,
    BASIS,
    NOTHING_SAID,
    OFFSET,
    REPORTED,
    SAID,
    SEQ,
    SETTING,
    SINCE,
    STATE,
    RecordedLesson,
    in_setting,
    point_of,
)
from affectd.tutor.feedback.rules import Rules

_NOWHERE, _NEVER = Address("export", "export"), datetime.fromtimestamp(0, UTC)
_STATES, _BASES = tuple(State), tuple(Basis)
_NO_SHARES = States(0.2, 0.2, 0.2, 0.2, 0.2)


@lru_cache(maxsize=4096)
def _pad(state: int, said: int) -> Pad:
    usual = STATE_POINTS.get(_STATES[state], ORIGIN)
    return Pad(*(usual if said == NOTHING_SAID else point_of(said)))


def _emotion(lesson: str, row: list[int]) -> Emotion:
    """Rebuilds an event's data from a row. Fields that no rule uses are left unknown."""
    seq, offset, since, state, basis, acted, *hundredths, setting, said = row
    attention, imagined = in_setting(setting)
    return Emotion(
        lesson=lesson,
        seq=seq,
        offset_s=offset / 100,
        state=_STATES[state],
        confidence=[*hundredths, 0][state] / 100,
        since_s=since / 100,
        basis=_BASES[basis],
        states=_NO_SHARES,
        expression=Expression.UNKNOWN,
        attention=attention,
        pad=_pad(state, said),
        cues=(),
        expressions=CueExpressions() if acted and not imagined else None,
        imagined=imagined,
    )


def _published(rows: Array) -> Array:
    """The seconds at which a unit would have sent an event: on a change, or after ten without."""
    facing = np.array([hash(in_setting(each)) for each in rows[:, SETTING].tolist()])
    gist = np.column_stack([rows[:, STATE : ACTED + 1], rows[:, SAID], facing])
    made = rows[:, OFFSET] - rows[:, SINCE]
    changed = np.diff(gist, axis=0).any(axis=1) | (np.diff(made) > 10)
    changed = np.append(True, changed | (np.diff(rows[:, OFFSET]) > HOLDS_S * 100))
    since = rows[:, OFFSET] - np.maximum.accumulate(rows[:, OFFSET] * changed)
    due = np.diff(since // round(MAX_GAP * TICK_S * 100), prepend=0) > 0
    events = rows[changed | due]
    events[:, SEQ] = np.arange(len(events))
    return np.asarray(events)


def _of_interest(rows: Array, rules: Rules) -> Array:
    """Keeps only the ends of each stretch that no rule is about, which is most of a lesson."""
    ruled = {rule.state for rule in rules.rules.values()}
    idle = np.array([state not in ruled for state in State])[rows[:, STATE]]
    kinds = np.where(idle & (rows[:, BASIS] != REPORTED), rows[:, STATE], np.nan)
    ends = (np.diff(kinds, prepend=np.nan) != 0) | (np.diff(kinds, append=np.nan) != 0)
    return np.asarray(rows[ends])


def events_of(lesson: RecordedLesson, rules: Rules | None = None) -> Iterator[Event]:
    """Rebuilds a lesson's events, as far as rules read them. With `rules`, only those they need."""
    rows, event = _published(lesson.rows) if lesson.by_second else lesson.rows, None
    for row in (_of_interest(rows, rules) if rules else rows).tolist():
        data = _emotion(lesson.lesson, row)
        event = (
            replace(event, data=data) if event else envelope(_NOWHERE, lesson.subject, _NEVER, data)
        )
        yield event
