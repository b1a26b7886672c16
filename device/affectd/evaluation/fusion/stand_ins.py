"""Actors as the learners of a pilot: their tables, their labels, and priors that are wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from affectd.evaluation.fusion.acted_lessons import ActedLesson, seconds_of
from affectd.fusion.table import StateTable, shipped_table
from affectd.protocol.labels import STATES, Expression
from affectd.study.fitting.examples import VotedLesson
from affectd.study.fitting.hearing import Columns
from affectd.study.fitting.lessons import with_labels
from affectd.study.labels import Label
from affectd.study.lesson_files import evidence_among


@dataclass(frozen=True)
class StandIn:
    """An actor's lesson, its table of seconds, and a label for each of its spans."""

    acted: ActedLesson
    columns: Columns
    labels: list[Label]

    @classmethod
    def of(cls, acted: ActedLesson) -> "StandIn":
        seconds = seconds_of(acted)
        names = ["offset_s", *evidence_among(set().union(*seconds))]
        columns = {name: np.array([each.get(name, np.nan) for each in seconds]) for name in names}
        labels = [Label(acted.actor, acted.actor, "script", *span) for span in acted.spans]
        return cls(acted, columns, labels)

    def observed(self, points: int, slips: float, rng: Generator) -> list[Label]:
        """Returns an observer's points at even steps. A share, `slips`, get a state at random."""
        times_s = (np.arange(points) + rng.random()) * self.labels[-1].end_s / points
        spans = np.searchsorted([label.end_s for label in self.labels], times_s)
        seen = [self.labels[span] for span in spans]
        states = [
            STATES[rng.integers(len(STATES))] if rng.random() < slips else x.state for x in seen
        ]
        return [
            label._replace(start_s=at_s, end_s=at_s, state=state)
            for label, at_s, state in zip(seen, times_s.tolist(), states, strict=True)
        ]


def lessons_in(
    actors: Sequence[StandIn], labels: Sequence[Label] | None = None
) -> list[VotedLesson]:
    """Returns the actors' lessons with these labels, or else with those of their spans."""
    labels = labels or [label for actor in actors for label in actor.labels]
    tabled = {(each.acted.actor, each.acted.actor): each.columns for each in actors}
    return with_labels(shipped_table(), tabled, labels)


def shuffled_labels(labels: Sequence[Label], rng: Generator) -> list[Label]:
    states = [labels[index].state for index in rng.permutation(len(labels))]
    return [label._replace(state=state) for label, state in zip(labels, states, strict=True)]


def shuffled_table(rng: Generator) -> StateTable:
    """Returns the shipped table with each label given the odds of another label of its row."""
    table, rows = shipped_table(), {}
    for name, row in table.cues.items():
        ring = [list(row.labels)[index] for index in rng.permutation(len(row.labels))]
        odds = {key: row.labels[ring[index - 1]].states for index, key in enumerate(ring)}
        labels = {key: replace(label, states=odds[key]) for key, label in row.labels.items()}
        rows[name] = replace(row, labels=labels)
    return replace(table, cues=rows)


def swapped_table() -> StateTable:
    """Returns the shipped table with one fault: an angry and a happy voice have changed places."""
    table = shipped_table()
    voice = table.cues["voice"]
    angry, happy = voice.labels[Expression.ANGRY], voice.labels[Expression.HAPPY]
    labels = voice.labels | {Expression.ANGRY.value: happy, Expression.HAPPY.value: angry}
    return replace(table, cues=table.cues | {"voice": replace(voice, labels=labels)})
