"""What fusion's board makes of a lesson's evidence, for all its seconds at once.

This is the array form of fusion/board.py, up to the point where the table's odds come in. A
property test holds the two equal. Time runs along the last axis of every array.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from affectd.fusion.table import Row, StateTable
from affectd.protocol.labels import Attention
from affectd.scoring.metrics import Array

Columns = Mapping[str, Array]
"""A lesson's part of a table, by column name. A blank cell is NaN."""


@dataclass(frozen=True)
class Hearing:
    """The evidence that counts in each second.

    `claims` has a line for each label of the `rows`: its probability, given how common it is and
    how long it has lasted. `quality` has a line for each row: what is left of it after fading and
    damping, and 0 where the row is not heard.
    """

    rows: Sequence[str]
    claims: Array
    quality: Array

    def __getitem__(self, seconds: Array | slice) -> "Hearing":
        parts = (self.claims, self.quality)
        return Hearing(self.rows, *(np.ascontiguousarray(part[:, seconds]) for part in parts))

    @property
    def heard(self) -> Array:
        """Whether anything is heard, in each second."""
        return np.asarray(self.quality.any(axis=0))

    @classmethod
    def joined(cls, parts: Sequence["Hearing"]) -> "Hearing":
        arrays = zip(*((part.claims, part.quality) for part in parts), strict=True)
        return cls(parts[0].rows, *map(np.hstack, arrays))


@dataclass(frozen=True)
class _Held:
    """One row's latest evidence in each second. `quality` is 0 where it has none that is fresh."""

    said: Array
    top: Array
    claims: Array
    quality: Array


def rows_in(table: StateTable, lessons: Sequence[Columns]) -> list[str]:
    """Returns the rows that have a say, and for which some lesson has evidence, by name."""
    return sorted(
        name
        for name, row in table.cues.items()
        if row.weight and any(_said(name, row, columns).any() for columns in lessons)
    )


def _said(name: str, row: Row, columns: Columns) -> Array:
    none = np.zeros(len(columns["offset_s"]))
    said = np.array([columns.get(f"{name}_{label}", none) for label in row.labels], float)
    said[np.isnan(said)] = 0
    # Rounded cells can add up to a little over 1, for which the board would refuse them.
    return np.asarray(said / np.maximum(1, said.sum(axis=0)))


def _column(columns: Columns, name: str, default: float | Array) -> Array:
    cells = np.asarray(columns.get(name, np.full(len(columns["offset_s"]), np.nan)), float)
    return np.where(np.isnan(cells), default, cells)


def _held(name: str, row: Row, columns: Columns) -> _Held | None:
    now_s, said = columns["offset_s"], _said(name, row, columns)
    time_s = np.where(said.any(axis=0), now_s - _column(columns, f"{name}_age_s", 0), -np.inf)
    is_new = time_s > np.maximum.accumulate(np.append(-np.inf, time_s[:-1]))
    if not is_new.any():
        return None
    said, time_s = said[:, is_new], time_s[is_new]
    top = said.argmax(axis=0)
    takes_lead = np.append(True, (np.diff(top) != 0) | (np.diff(time_s) >= row.hold_s))
    since_s = time_s[takes_lead][takes_lead.cumsum() - 1]

    latest = is_new.cumsum() - 1
    fading = (2 * (1 - (now_s - time_s[latest]) / row.hold_s)).clip(0, 1) * (latest >= 0)
    onset_s = np.array([[label.onset_s] for label in row.labels.values()])
    leads = top[latest] == np.arange(len(onset_s))[:, None]
    lasted_s = _column(columns, f"{name}_lasted_s", now_s - since_s[latest])
    ripening = (lasted_s / np.where(onset_s, onset_s, 1)).clip(0, 1) * leads
    quality = fading * _column(columns, f"{name}_quality", 1)[is_new][latest]
    odds = said * [[label.base_rate] for label in row.labels.values()]
    odds /= odds.sum(axis=0) + np.maximum(0, 1 - said.sum(axis=0))
    claims = odds[:, latest] * np.where(onset_s, ripening, 1)
    return _Held(said[:, latest], top[latest], claims, quality)


def hear(table: StateTable, rows: Sequence[str], columns: Columns) -> Hearing:
    """Returns what the board holds after each of the lesson's seconds has been posted to it."""
    found = {name: _held(name, row, columns) for name, row in table.cues.items()}
    board = {name: held for name, held in found.items() if held}
    seconds = len(columns["offset_s"])
    quality = np.zeros((len(rows), seconds))
    for line, name in enumerate(rows):
        quality[line] = board[name].quality if name in board else 0
    for name, held in board.items():
        for index, (key, label) in enumerate(table.cues[name].labels.items()):
            leads = (held.top == index) & (held.quality > 0)
            if key == Attention.ABSENT:
                quality[:, leads] = 0
            sure = np.minimum(1, 2 * held.quality) * held.said[index] * leads
            for damped in label.damps.keys() & set(rows):
                quality[rows.index(damped)] *= 1 - sure * (1 - label.damps[damped])
    claims = [
        board[name].claims if name in board else np.zeros((len(table.cues[name].labels), seconds))
        for name in rows
    ]
    return Hearing(rows, np.vstack(claims).astype(np.float32), quality.astype(np.float32))
