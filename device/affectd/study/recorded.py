"""A lesson as a pilot keeps it in memory: a row of whole numbers for each event or second."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import numpy as np

from affectd.common.errors import InputError
from affectd.protocol.events import HOLDS_S
from affectd.protocol.labels import STATES, Attention, Basis, Cue, State
from affectd.protocol.pad import Point
from affectd.scoring.metrics import Array
from affectd.study.labels import LessonSpan

# The columns of a row. Times and probabilities are in hundredths, and labels are indices.
SEQ, OFFSET, SINCE, STATE, BASIS, ACTED = range(6)
SHARES = slice(ACTED + 1, ACTED + 1 + len(STATES))
SETTING, SAID, WIDTH = range(SHARES.stop, SHARES.stop + 3)
INDEX = {state: index for index, state in enumerate(State)}  # unknown comes last
BASES = {basis: index for index, basis in enumerate(Basis)}
REPORTED = BASES[Basis.SELF_REPORT]
NOTHING_SAID = -1
_CUES, _ATTENTIONS = tuple(Cue), tuple(Attention)
_IMAGINED_BIT = len(_CUES)
_BLOCK_ROWS = 256


@lru_cache(maxsize=4096)
def setting_of(cues: tuple[str, ...], attention: str, imagined: bool) -> int:
    """Packs the rest of an event into one number, because a school year has millions of rows."""
    bits = sum(1 << at for at, cue in enumerate(_CUES) if cue in cues) | imagined << _IMAGINED_BIT
    return bits | _ATTENTIONS.index(Attention(attention)) << _IMAGINED_BIT + 1


def in_setting(setting: int) -> tuple[Attention, bool]:
    """The attention, and whether a report was imagined."""
    return _ATTENTIONS[setting >> _IMAGINED_BIT + 1], bool(setting >> _IMAGINED_BIT & 1)


def said_of(point: Iterable[float]) -> int:
    """Packs a self-report's pleasure, arousal and dominance into one number."""
    return int.from_bytes(bytes(round(100 * min(1, max(-1, axis))) + 100 for axis in point))


def point_of(said: int) -> Point:
    pleasure, arousal, dominance = ((byte - 100) / 100 for byte in said.to_bytes(3))
    return pleasure, arousal, dominance


def _begins_a_report(made_s: Array, said: Array) -> Array:
    """Which of the rows that echo self-reports are the first of theirs."""
    new = np.diff(made_s, prepend=-np.inf) > 0.1
    new[1:] |= np.diff(said, axis=0).any(axis=1)
    return new


@dataclass(frozen=True, eq=False)
class RecordedLesson:
    """One lesson's rows, in order of time. A table of seconds also gives `evidence`, by column."""

    subject: str
    lesson: str
    rows: Array
    began: datetime | None = None
    groups: Mapping[str, str] = field(default_factory=dict)
    evidence: Mapping[str, Array] = field(default_factory=dict)
    by_second: bool = False
    video: tuple[str, float] = ("", 0.0)  # its stem, and when it begins

    @property
    def is_sensed(self) -> Array:
        """Which rows count. An echo of a report does not, nor does what was acted or imagined."""
        return np.asarray((self.rows[:, BASIS] != REPORTED) & (self.rows[:, ACTED] == 0))

    def had_a_say(self) -> Array:
        """A column for each cue: whether it had a say in the row."""
        return np.asarray(self.rows[:, SETTING, None] >> np.arange(len(_CUES)) & 1)

    def time_in(self, values: Array, windows: Array) -> Array:
        """Sums `values`, which have a line for each row, over the sensed seconds of each window."""
        from_s = self.rows[:, OFFSET] / 100
        holds_s = np.diff(from_s, append=np.inf).clip(max=HOLDS_S) * self.is_sensed
        before = np.vstack([np.zeros(values.shape[1]), (values * holds_s[:, None]).cumsum(axis=0)])
        at = (np.searchsorted(from_s, windows, "right") - 1).clip(0)
        sums = before[at] + values[at] * (windows - from_s[at]).clip(0, holds_s[at])[..., None]
        return np.asarray((sums[:, 1] - sums[:, 0]).round(6))

    def repeats(self, other: "RecordedLesson") -> bool:
        """Whether both have the same rows, and the same evidence in the columns that both have."""
        both = self.evidence.keys() & other.evidence.keys()
        return np.array_equal(self.rows, other.rows) and all(
            np.array_equal(self.evidence[name], other.evidence[name], True) for name in both
        )

    def span(self) -> LessonSpan:
        """What labels are matched by, with the learner's own reports."""
        length_s = float(self.rows[-1, OFFSET] / 100)
        echoes = self.rows[(self.rows[:, BASIS] == REPORTED) & (self.rows[:, ACTED] == 0)]
        made_s = (echoes[:, OFFSET] - echoes[:, SINCE]) / 100
        new = _begins_a_report(made_s, echoes[:, [SAID, STATE]])
        reports = [
            (at_s, tuple(State)[row[STATE]] if row[SAID] == NOTHING_SAID else point_of(row[SAID]))
            for at_s, row in zip(made_s[new].tolist(), echoes[new].tolist(), strict=True)
        ]
        return LessonSpan(self.subject, self.lesson, length_s, self.began, reports, *self.video)


class LessonDraft:
    """A lesson whose rows are still being read, in any order and perhaps more than once."""

    def __init__(self, path: Path, evidence_columns: Sequence[str] = ()) -> None:
        self.path, self.rows, self.columns = path, array("i"), evidence_columns
        self.groups: dict[str, str] = {}
        self.began: datetime | None = None
        self.timed_at = -1  # the offset of the row that gave `began`
        self._evidence, self._blocks = array("f"), list[Array]()

    def add_groups(self, groups: Iterable[tuple[str, str]]) -> None:
        """A column that has several values within the lesson says nothing about it."""
        for name, value in groups:
            if (value := value.strip()) and self.groups.setdefault(name, value) != value:
                self.groups[name] = ""

    def add_evidence(self, values: Iterable[float]) -> None:
        self._evidence.extend(values)
        if len(self._evidence) >= _BLOCK_ROWS * len(self.columns):
            self._pack_evidence()

    def _pack_evidence(self) -> None:
        self._blocks.append(np.array(self._evidence).clip(-6e4, 6e4).astype(np.float16))
        del self._evidence[:]

    def finish(self, subject: str, lesson: str) -> RecordedLesson:
        """Sorts the rows, and drops repeats."""
        rows = np.frombuffer(self.rows, np.intc).reshape(-1, WIDTH)
        order = np.lexsort((-rows[:, SAID], rows[:, SEQ]))
        again = np.diff(rows[order, SEQ], prepend=-1) == 0
        repeats, firsts = order[again], order[np.roll(again, -1)]
        self._pack_evidence()
        values = np.concatenate(self._blocks).reshape(len(rows), len(self.columns))
        same = np.array_equal(values[repeats], values[firsts], True)
        if not same or (rows[repeats, :SETTING] != rows[firsts, :SETTING]).any():
            raise InputError(
                f"{self.path}: lesson {lesson}: another event has the same lesson and seq; "
                "analyse the recordings together, with --table"
            )
        order = order[~again]
        order = order[rows[order, OFFSET].argsort(kind="stable")]
        known = ~np.isnan(values).all(axis=0)
        names = [name for name, kept in zip(self.columns, known, strict=True) if kept]
        evidence = dict(zip(names, values[:, known][order].T, strict=True))
        groups = {name: value for name, value in self.groups.items() if value}
        by_second = bool(self.columns)
        return RecordedLesson(subject, lesson, rows[order], self.began, groups, evidence, by_second)


Drafts = dict[tuple[str, str], LessonDraft]
"""By subject and lesson."""
