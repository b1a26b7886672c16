"""What every reader of observers' files gives: marks, not yet tied to a state or a lesson."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from affectd.study.label_map import LabelMap
from affectd.study.observers.times import Stamp


class Whose(NamedTuple):
    """All that a file says of the learner and the lesson.

    `hints` are names that may hold either one, such as a tier's or a video's, best first.
    `media` has, for each video, the seconds that turn the file's times into the video's.
    A video with no name is the lesson's own.
    """

    subject: str = ""
    lesson: str = ""
    hints: tuple[str, ...] = ()
    media: tuple[tuple[str, float], ...] = ()


class Mark(NamedTuple):
    """One observer's word for a span, or for a point if `end` is None."""

    where: str
    whose: Whose
    rater: str
    start: Stamp
    end: Stamp | None
    word: str


def stem_of(path: str) -> str:
    """A file's name without folder and ending, from a URL or a path of any system."""
    return re.sub(r"\.\w{1,4}$", "", re.split(r"[/\\]", unquote(path.strip()))[-1])


class Marks(NamedTuple):
    """A file's marks, and the names of its tiers that were passed over."""

    marks: list[Mark]
    ignored: Sequence[str] = ()


def without_notes(tiers: Iterable[tuple[str, Mark]], label_map: LabelMap) -> Marks:
    """Drops the tiers that name no state, such as notes. If none does, all are kept to be named."""
    marks = defaultdict(list)
    for tier, mark in tiers:
        marks[tier].append(mark)
    notes = {t for t, each in marks.items() if not label_map.names_a_state(m.word for m in each)}
    notes = notes if len(notes) < len(marks) else set()
    return Marks([m for t, each in marks.items() if t not in notes for m in each], sorted(notes))
