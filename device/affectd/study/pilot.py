"""Lines a school's lessons up with what learners reported, or with what observers saw."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from affectd.protocol.labels import STATES, State
from affectd.scoring.metrics import Array
from affectd.study.labels import SELF, Label, LessonSpan
from affectd.study.lesson_files import read_lessons
from affectd.study.recorded import INDEX, SHARES, STATE, RecordedLesson

_JUST_BEFORE_S = 0.05


class LabelledLesson(NamedTuple):
    lesson: RecordedLesson
    labels: list[Label]

    @property
    def windows(self) -> Array:
        """Each label's seconds. A self-report is compared with the event just before it."""
        return np.array(
            [
                (each.start_s - _JUST_BEFORE_S, each.start_s) if each.rater == SELF else each.window
                for each in self.labels
            ]
        )

    @property
    def truth(self) -> Array:
        return np.array([INDEX[label.state] for label in self.labels])


@dataclass(frozen=True)
class Comparisons:
    """A line for each label: whose it is, what it says, and what the unit had sensed.

    `lessons` has the index of each line's lesson, and `cues` a column for each cue that is true
    if the cue had a say for at least half of the label's time.
    """

    people: Array
    lessons: Array
    truth: Array
    guess: Array
    probabilities: Array
    cues: Array

    @classmethod
    def joined(cls, parts: Iterable[Sequence[Array]]) -> "Comparisons":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __getitem__(self, lines: Array) -> "Comparisons":
        return Comparisons(*(getattr(self, each.name)[lines] for each in fields(self)))

    def answered(self) -> "Comparisons":
        return self[self.guess != INDEX[State.UNKNOWN]]


def spans_in(paths: Sequence[Path]) -> list[LessonSpan]:
    """The lessons of logs, exports or tables, with the learners' own reports."""
    return [lesson.span() for lesson in read_lessons(paths)]


def labelled(lessons: Iterable[RecordedLesson], labels: Iterable[Label]) -> list[LabelledLesson]:
    """The lessons that have labels, each with its own."""
    grouped = defaultdict(list)
    for label in labels:
        grouped[label.subject, label.lesson].append(label)
    return [
        LabelledLesson(lesson, own)
        for lesson in lessons
        if (own := grouped.get((lesson.subject, lesson.lesson)))
    ]


def people_of(lessons: Sequence[LabelledLesson]) -> Array:
    """A number for each lesson's learner."""
    return np.unique([each.lesson.subject for each in lessons], return_inverse=True)[1]


def compare(lessons: Sequence[LabelledLesson]) -> Comparisons:
    """Compares every label that has a sensed event with the state that held longest during it."""
    parts, people = [], people_of(lessons)
    for at, each in enumerate(lessons):
        rows = each.lesson.rows
        values = [
            np.eye(len(State))[rows[:, STATE]],
            rows[:, SHARES] / 100,
            each.lesson.had_a_say(),
        ]
        sums = each.lesson.time_in(np.hstack(values), each.windows)
        sensed = sums[:, : len(State)].any(axis=1)
        held_s, shares, cues = np.split(sums[sensed], [len(State), len(State) + len(STATES)], 1)
        total_s = held_s.sum(axis=1, keepdims=True)
        whose = (np.full(len(held_s), people[at]), np.full(len(held_s), at))
        found = (held_s.argmax(axis=1), shares / total_s, 2 * cues >= total_s)
        parts.append((*whose, each.truth[sensed], *found))
    return Comparisons.joined(parts)


def _pairs(labels: Iterable[Label]) -> Iterator[tuple[int, int]]:
    raters: dict[str, dict[int, int]] = defaultdict(dict)
    for label in labels:
        seconds = range(*map(round, label.window))
        raters[label.rater].update(dict.fromkeys(seconds, INDEX[label.state]))
    for first, second in combinations(raters.values(), 2):
        yield from ((first[at], second[at]) for at in first.keys() & second.keys())


def between_raters(lessons: Iterable[LabelledLesson]) -> Counter[tuple[str, int, int]]:
    """Counts the seconds that two raters have both labelled, by learner and pair of labels."""
    seconds: Counter[tuple[str, int, int]] = Counter()
    for lesson, labels in lessons:
        pairs = Counter(_pairs(labels))
        seconds.update({(lesson.subject, *pair): count for pair, count in pairs.items()})
    return seconds
