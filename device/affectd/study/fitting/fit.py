"""Fits a state table, and scores it beside the prior on learners who were left out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from affectd.fusion.table import StateTable
from affectd.scoring import metrics
from affectd.scoring.metrics import Array
from affectd.scoring.report import Figure
from affectd.settings.fusion import FusionSettings
from affectd.study.fitting import scores
from affectd.study.fitting.examples import VotedLesson, examples_of
from affectd.study.fitting.folds import FOLDS, Folds
from affectd.study.fitting.pooling import Pool
from affectd.study.fitting.rewriting import table_with
from affectd.study.fitting.settling import Lane, settle


@dataclass(frozen=True)
class TableFit:
    """`table` is fitted to all learners, in the `rows` for which they have evidence.

    `confusions` has a pair for each learner: under the prior, and under a table that was fitted
    without that learner. `counts` is learners x states: the number of labels.
    """

    table: StateTable
    pull: float
    confusions: Array
    counts: Array
    lessons: int
    rows: Sequence[str]

    def figures(self) -> Iterator[Figure]:
        prior, fitted = self.confusions[:, 0], self.confusions[:, 1]
        tables = {"chance": scores.by_chance(fitted), "prior": prior, "fitted": fitted}
        for name, score in scores.SCORES.items():
            for condition, by_learner in tables.items():
                yield from figure_of(condition, name, score, by_learner)
        yield from figure_of("fitted less prior", "gain", scores.gain, self.confusions)


def figure_of(condition: str, name: str, score: metrics.Score, by_learner: Array) -> list[Figure]:
    """Returns the score with an interval that resamples learners, or nothing if it is undefined."""
    value = float(score(by_learner.sum(axis=0)))
    if np.isnan(value):
        return []
    spread = metrics.interval_of(score, by_learner) if len(by_learner) > 2 else None
    return [Figure(condition, name, round(value, 9) + 0.0, len(by_learner), spread)]


def confusions_under(
    pairs: Sequence[tuple[VotedLesson, StateTable]], settings: FusionSettings
) -> Array:
    """Returns a confusion for each lesson, from the states that fusion gives with its table.

    The tables must have the same dynamics, and differ from the hearings' in odds and weights only.
    """
    distinct = {id(table): table for _, table in pairs}
    pools = {key: Pool.of(table, pairs[0][0].hearing.rows) for key, table in distinct.items()}
    lanes = [
        Lane(
            pools[id(table)](lesson.hearing),
            lesson.hearing.heard,
            settings.threshold_with(table.min_confidence),
        )
        for lesson, table in pairs
    ]
    states = settle(pairs[0][1].dynamics, lanes)
    return np.array(
        [scores.confusion_of(pair[0].votes, each) for pair, each in zip(pairs, states, strict=True)]
    )


def fit_table(
    prior: StateTable, settings: FusionSettings, lessons: Sequence[VotedLesson]
) -> TableFit:
    """A `min_confidence` in the settings overrides any table's, so then it is not fitted."""
    by_subject: dict[str, list[VotedLesson]] = defaultdict(list)
    for lesson in sorted(lessons, key=lambda lesson: lesson.subject):
        by_subject[lesson.subject].append(lesson)
    learners, rows = list(by_subject.values()), lessons[0].hearing.rows
    folds = Folds(
        Pool.of(prior, rows),
        examples_of(learners, len(learners)),
        settings.threshold_with(prior.min_confidence),
        keep_threshold=settings.min_confidence is not None,
    )
    choices = [folds.choose(fold) for fold in (*range(min(FOLDS, len(learners))), None)]
    tables = [table_with(prior, rows, choice.pool, choice.threshold) for choice in choices]
    pairs = [
        (lesson, table)
        for index, own in enumerate(learners)
        for lesson in own
        for table in (prior, tables[index % FOLDS])
    ]
    by_lesson = confusions_under(pairs, settings).reshape(-1, 2, scores.CLASSES, scores.CLASSES)
    firsts = np.cumsum([0, *map(len, learners[:-1])])
    counts = np.array([sum(lesson.counts for lesson in own) for own in learners])
    confusions = np.add.reduceat(by_lesson, firsts)
    return TableFit(tables[-1], choices[-1].pull, confusions, counts, len(lessons), rows)
