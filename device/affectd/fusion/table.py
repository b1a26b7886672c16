"""The state table, as firmware_config/states.toml describes it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from affectd.common import resources, tomlfile
from affectd.common.errors import InputError
from affectd.protocol.labels import STATES, Cue, State
from affectd.protocol.schema import Closed, Share
from affectd.settings.fusion import Threshold

_Positive = Annotated[float, Meta(gt=0, le=1000)]
_Odds = Annotated[
    tuple[_Positive, ...],
    Meta(min_length=len(STATES), max_length=len(STATES), description="five numbers above 0"),
]


class LabelOdds(Closed, frozen=True):
    why: str
    states: _Odds = (1,) * len(STATES)
    base_rate: Annotated[float, Meta(gt=0, le=1)] = 1
    onset_s: Annotated[float, Meta(ge=0, le=1000)] = 0
    damps: dict[str, Share] = {}  # noqa: RUF012 (msgspec copies it)
    votes: tuple[State, ...] = ()
    vote_weight: _Positive = 1


class Row(Closed, frozen=True):
    cue: Cue
    sensor: str
    weight: Annotated[float, Meta(ge=0, le=4)]
    hold_s: _Positive
    labels: Annotated[dict[str, LabelOdds], Meta(min_length=1)]
    gives: Literal["expression", "attention"] | None = None


class Dynamics(Closed, frozen=True):
    persistence_s: dict[State, _Positive]
    drift: dict[State, State]
    drift_s: _Positive
    drift_odds: _Positive

    def __post_init__(self) -> None:
        if State.UNKNOWN in (*self.drift, *self.drift.values()):
            raise ValueError("drift is between the five states, of which unknown is none")
        if set(self.persistence_s) != set(STATES):
            raise ValueError(f"persistence_s needs exactly these: {', '.join(STATES)}")


class StateTable(Closed, frozen=True):
    dynamics: Dynamics
    cues: dict[str, Row]
    format: Literal[1, 2, 3] = 1
    min_confidence: Threshold | None = None
    fitted: dict[str, str | int | float | list[float]] = {}  # noqa: RUF012 (msgspec copies it)
    """How `affectd fit` made the table. It is for people to read, and has no effect."""

    def __post_init__(self) -> None:
        if self.format < 3 and (self.min_confidence or self.fitted):
            raise ValueError("a table with min_confidence or [fitted] needs format = 3")
        labels = [label for row in self.cues.values() for label in row.labels.values()]
        if strays := {name for label in labels for name in label.damps} - set(self.cues):
            raise ValueError(f"damps names '{min(strays)}', which is no row under [cues]")


SHIPPED = resources.FIRMWARE_CONFIG / "states.toml"
_FORMAT_1_ROWS = [
    "face",
    "voice",
    "lips",
    "gaze",
    "posture",
    "brow",
    "yawn",
    "eyes",
    "nod",
    "tilt",
    "hand",
    "eeg",
    "activity",
]


def shipped_table() -> StateTable:
    return tomlfile.load(SHIPPED, StateTable)


def load_table(fed: Mapping[str, Sequence[str]], path: Path | None = None) -> StateTable:
    """Loads a school's table or the shipped one, and checks it against the rows that cues feed."""
    where = path or SHIPPED
    return checked_table(fed, tomlfile.load(where, StateTable), where)


def checked_table(fed: Mapping[str, Sequence[str]], table: StateTable, where: Path) -> StateTable:
    """The same as `load_table`, for a table that has been read from the file at `where`."""
    if table.format == 1:
        table = _from_format_1(table)
    if strays := table.cues.keys() - fed.keys():
        raise InputError(f"{where}: cues.{min(strays)}: no cue feeds it; use {', '.join(fed)}")
    for name, labels in fed.items():
        if name not in table.cues:
            raise InputError(f"{where}: cues.{name} is missing; to silence it, set its weight to 0")
        if strays := table.cues[name].labels.keys() - labels:
            advice = f"no label '{min(strays)}'; use {', '.join(labels)}"
            raise InputError(f"{where}: cues.{name}: {advice}")
        if missing := set(labels) - table.cues[name].labels.keys():
            raise InputError(f"{where}: cues.{name}: the label '{min(missing)}' is missing")
    return table


def _from_format_1(table: StateTable) -> StateTable:
    """Returns a table of format 1 as format 2, with what it could not say taken as shipped.

    Format 1 could leave a row or a label out to silence it.
    """
    rows, silent = dict(table.cues), LabelOdds(why="Left out of this table.")
    heard = {row.cue for row in rows.values() if row.weight}
    for name, shipped in shipped_table().cues.items():
        if name in rows:
            labels = dict.fromkeys(shipped.labels, silent) | rows[name].labels
            labels |= {key: _completed(labels[key], each) for key, each in shipped.labels.items()}
            rows[name] = replace(rows[name], labels=labels)
        elif name in _FORMAT_1_ROWS or shipped.cue not in heard:
            rows[name] = replace(shipped, weight=0, labels=dict.fromkeys(shipped.labels, silent))
        else:
            rows[name] = shipped
    return replace(table, cues=rows, format=2)


def _completed(own: LabelOdds, shipped: LabelOdds) -> LabelOdds:
    """Adds the base rate, which the cues count on, and the damping of rows that came later."""
    later = {row: factor for row, factor in shipped.damps.items() if row not in _FORMAT_1_ROWS}
    base_rate = shipped.base_rate if own.base_rate == 1 else own.base_rate
    return replace(own, base_rate=base_rate, damps=later | own.damps)
