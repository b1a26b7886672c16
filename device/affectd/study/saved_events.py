"""Tries feedback rules on saved events, for `affectd rules`."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from affectd.common.files import require_file
from affectd.fusion.policy import MAX_GAP
from affectd.fusion.smoothing import TICK_S
from affectd.protocol.commands import Outcome
from affectd.protocol.events import HOLDS_S, CueExpressions, Emotion, Event, Pad, States, envelope
from affectd.protocol.labels import Basis, Expression, State
from affectd.protocol.pad import ORIGIN, STATE_POINTS
from affectd.protocol.topics import Address
from affectd.scoring.metrics import Array
from affectd.study.lesson_files import is_log, read_lessons, read_log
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
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.feedback.rules import Action, Advisor, Rules

_NOWHERE, _NEVER = Address("export", "export"), datetime.fromtimestamp(0, UTC)
_STATES, _BASES = tuple(State), tuple(Basis)


def _emotion(lesson: str, row: list[int]) -> Emotion:
    """Rebuilds an event's data from a row. Fields that no rule uses are left unknown."""
    seq, offset, since, state, basis, acted, *hundredths, setting, said = row
    shares = [each / 100 for each in hundredths]
    attention, imagined = in_setting(setting)
    usual = STATE_POINTS.get(_STATES[state], ORIGIN)
    return Emotion(
        lesson=lesson,
        seq=seq,
        offset_s=offset / 100,
        state=_STATES[state],
        confidence=[*shares, 0.0][state],
        since_s=since / 100,
        basis=_BASES[basis],
        states=States(*shares),
        expression=Expression.UNKNOWN,
        attention=attention,
        pad=Pad(*(usual if said == NOTHING_SAID else point_of(said))),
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


def events_in(paths: Iterable[Path]) -> Iterator[Event]:
    """Yields a log's events in the order written, and then the tables' by lesson and time."""
    saved = []
    for path in paths:
        require_file(path)
        if is_log(path):
            yield from read_log(path)
        else:
            saved.append(path)
    for lesson in read_lessons(saved):
        yield from events_of(lesson)


class RuleTrial:
    """Finds what the rules would have done. Every lesson gets the same task and outcomes."""

    def __init__(self, rules: Rules, outcomes: Sequence[Outcome], task: str | None) -> None:
        self.lessons: set[str] = set()
        self._advisor, self._outcomes, self._task = Advisor(rules), outcomes, task

    def actions(self, paths: Iterable[Path]) -> Iterator[Action]:
        for event in events_in(paths):
            if (lesson := event.data.lesson) not in self.lessons:
                self.lessons.add(lesson)
                self._advisor.task(lesson, None, self._task)
                for outcome in self._outcomes:
                    self._advisor.task(lesson, outcome, self._task)
            unit = Address(*event.source.split("/")[1:])
            if action := self._advisor.observe(Delivery(event, unit)):
                yield action
