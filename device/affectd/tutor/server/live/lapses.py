"""Lessons that were started here and that no teacher ended, so that the page can say why."""

from typing import Literal, NamedTuple

from affectd.protocol.topics import Address
from affectd.tutor.server.live.lesson import LiveLesson

_SHOWN_S = 1800.0
_CLOCKS_DIFFER_S = 5.0
LapseCause = Literal["time_up", "unit", "program_gone"]


class Lapse(NamedTuple):
    """`ended_s` is when it was noticed, in Unix time, and `noticed_s` is the same, monotonic."""

    lesson: str
    unit: Address
    cause: LapseCause
    ended_s: float
    noticed_s: float


class Lapses:
    """Holds each learner's last, in memory, for half an hour or until their next lesson."""

    def __init__(self) -> None:
        self._by_subject: dict[str, Lapse] = {}

    def note(
        self, lesson: LiveLesson, now_s: float, date_s: float, cause: LapseCause
    ) -> LapseCause:
        """Returns the cause, which is `time_up` if the lesson has had its length."""
        if (record := lesson.record).ours and not lesson.over:
            offset_s = lesson.offset_s(now_s) or date_s - record.started_s
            time_up = record.minutes and offset_s > record.minutes * 60 - _CLOCKS_DIFFER_S
            cause = "time_up" if time_up else cause
            self._by_subject[record.subject] = Lapse(record.id, record.unit, cause, date_s, now_s)
        return cause

    def clear(self, subject: str) -> None:
        self._by_subject.pop(subject, None)

    def recent(self, now_s: float) -> dict[str, Lapse]:
        return {s: e for s, e in self._by_subject.items() if now_s - e.noticed_s < _SHOWN_S}
