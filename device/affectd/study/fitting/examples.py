"""Lines labels up with a lesson's seconds, and draws from them the examples to learn from."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from affectd.protocol.labels import STATES
from affectd.scoring.metrics import Array
from affectd.study.fitting.hearing import Columns, Hearing
from affectd.study.labels import POINT_S, Label

_EXAMPLES, _LEAST_EACH = 5000, 40  # seconds to learn from: in all, and of each learner
_PLENTY = 50  # of one learner's points; further ones count for less and less


@dataclass(frozen=True)
class VotedLesson:
    """`votes` is states x seconds: the share of that second's raters who chose each state.

    `worth` is how much each second has to teach, where a point label's seconds add up to 1.
    `counts` is the number of labels of each state.
    """

    subject: str
    hearing: Hearing
    votes: Array
    worth: Array
    counts: Array


def _seconds_of(label: Label, offset_s: Array) -> slice:
    """A span has the seconds from its start up to its end. A point has those just before it."""
    from_s, to_s = label.window
    if label.start_s == label.end_s:
        return slice(*np.searchsorted(offset_s, (from_s, to_s), "right"))
    return slice(*np.searchsorted(offset_s, (from_s, max(to_s, from_s + 1))))


def labelled(hearing: Hearing, columns: Columns, labels: Sequence[Label]) -> VotedLesson | None:
    """Returns the lesson up to its last label, or None if no label has a second of it."""
    offset_s = columns["offset_s"]
    usable = ~columns.get("acted", np.zeros(len(offset_s), bool))
    chosen: dict[str, Array] = defaultdict(lambda: np.full(len(offset_s), -1))
    counts = np.zeros(len(STATES), int)
    for label in labels:
        seconds = _seconds_of(label, offset_s)
        chosen[label.rater][seconds] = STATES.index(label.state)
        counts[STATES.index(label.state)] += usable[seconds].any()
    if not counts.any():
        return None
    votes, worth = np.zeros((len(STATES), len(offset_s))), np.zeros(len(offset_s))
    for states in chosen.values():
        votes += (states == np.arange(len(STATES))[:, None]) * usable
        # The seconds of one span are alike, so it is worth the root of its length.
        run = np.append(0, np.diff(states) != 0).cumsum()
        worth += (states >= 0) * usable / np.sqrt(POINT_S * np.bincount(run).clip(POINT_S)[run])
    raters = votes.sum(axis=0).clip(1)
    kept = slice(np.flatnonzero(worth)[-1] + 1)
    votes, worth = (votes / raters)[:, kept], (worth / raters)[kept]
    return VotedLesson(labels[0].subject, hearing[kept], votes, worth, counts)


@dataclass(frozen=True)
class Examples:
    """A sample of labelled seconds. Each stands for `seconds` of them, and has their `worth`."""

    hearing: Hearing
    votes: Array
    worth: Array
    seconds: Array
    learner: Array

    def __getitem__(self, chosen: Array) -> "Examples":
        parts = (self.worth, self.seconds, self.learner)
        return Examples(self.hearing[chosen], self.votes[:, chosen], *(p[chosen] for p in parts))


def _drawn(lessons: Sequence[VotedLesson], learner: int, most: int) -> Examples:
    """Draws at even steps of worth, so that every label is drawn if there is room."""
    worth = np.concatenate([lesson.worth for lesson in lessons])
    step = worth.sum() / min(most, np.count_nonzero(worth))
    times = np.diff(np.floor(worth.cumsum() / step + 0.5), prepend=0)
    at = np.flatnonzero(times)
    hearing = Hearing.joined([lesson.hearing for lesson in lessons])[at]
    votes, stands_for = np.hstack([lesson.votes for lesson in lessons])[:, at], times[at] * step
    discounted = stands_for / np.sqrt(1 + worth.sum() / _PLENTY)
    return Examples(hearing, votes, discounted, stands_for / worth[at], np.full(len(at), learner))


def examples_of(learners: Iterable[Sequence[VotedLesson]], count: int) -> Examples:
    """Returns examples from each of `count` learners. No learner's depend on another's labels."""
    most = max(_LEAST_EACH, _EXAMPLES // count)
    parts = [_drawn(lessons, index, most) for index, lessons in enumerate(learners)]
    arrays = zip(*((p.votes, p.worth, p.seconds, p.learner) for p in parts), strict=True)
    return Examples(Hearing.joined([part.hearing for part in parts]), *map(np.hstack, arrays))
