"""The columns of a table of seconds: their order, types and meanings."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from affectd.cues.catalogue import rows_fed
from affectd.cues.measures import MEASURES
from affectd.protocol.labels import STATES, Attention, Basis, Expression, LearningEmotion, State

Kind = Literal["text", "integer", "number", "share", "boolean", "datetime"]


class Column(NamedTuple):
    """A share is a number from 0 to 1. Text with `values` is always one of them."""

    name: str
    kind: Kind
    meaning: str
    values: tuple[str, ...] = ()


def _label(name: str, meaning: str, labels: Iterable[str]) -> Column:
    return Column(name, "text", meaning, tuple(map(str, labels)))


_TIME = Column("time", "datetime", "The clock time. It has a zone if the start had one.")
_IDENTITY = [
    Column("subject", "text", "The learner."),
    Column("lesson", "text", "The recording or lesson. No two in a table have the same name."),
    Column("offset_s", "number", "Seconds since the start. The row is a snapshot of that moment."),
]
_EVENT = [
    Column("seq", "integer", "The number of the second in its lesson, from 0."),
    _label("state", "The learning state.", State),
    Column("confidence", "share", "The probability of the state, or 0 if it is unknown."),
    Column("since_s", "number", "For how long the state has held."),
    _label("basis", "What the state rests on.", Basis),
    *(Column(state.value, "share", f"The probability of {state}.") for state in STATES),
    _label("expression", "The expression of face and voice together.", Expression),
    _label("attention", "Whether the learner faces the screen.", Attention),
    *(
        Column(axis, "number", f"The {axis} axis of the PAD model, from -1 to 1.")
        for axis in ("pleasure", "arousal", "dominance")
    ),
    Column("cues", "text", "The cues that had a say, with spaces between them."),
    _label("learning_emotion", "A finer label, from a personal model only.", LearningEmotion),
    Column("wants_report", "boolean", "Whether a unit would ask the learner how they feel."),
    Column("acted", "boolean", "Whether the emotion was acted or imagined for a prompt."),
]


def _evidence() -> Iterator[Column]:
    for row, labels in rows_fed().items():
        of = f"the {row} evidence"
        for label in labels:
            yield Column(f"{row}_{label}", "share", f"The probability that {of} gives to {label}.")
        yield Column(f"{row}_quality", "share", f"The quality of {of}, before fading and damping.")
        yield Column(f"{row}_age_s", "number", f"How old {of} is.")
        yield Column(f"{row}_lasted_s", "number", f"How long the top label of {of} has led.")


def columns(*, timed: bool = False, groups: Iterable[str] = ()) -> list[Column]:
    """Returns a table's columns. `groups` are a school's own, such as a class or a condition."""
    return [
        *_IDENTITY,
        *[_TIME] * timed,
        *(Column(name, "text", "From the study list.") for name in groups),
        *_EVENT,
        *_evidence(),
        *(Column(name, "number", meaning) for name, meaning in MEASURES.items()),
    ]


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


_KNOWN = {_key(column.name): column for column in columns(timed=True)}


def known_column(heading: str) -> Column | None:
    """Returns the column that a heading names, in any case and spacing, or None for a group."""
    return _KNOWN.get(_key(heading))
