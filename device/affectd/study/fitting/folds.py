"""Fits a table with some folds of learners left out.

The pull toward the prior and the threshold are chosen by leaving out each further fold in turn, so
nothing about a table depends on the learners on whom it is scored.
"""

from dataclasses import dataclass

import numpy as np

from affectd.fusion.smoothing import ENTRY_MARGIN
from affectd.scoring.metrics import Array
from affectd.study.fitting import scores
from affectd.study.fitting.examples import Examples
from affectd.study.fitting.likelihood import LabelLoss, no_shift, shifted
from affectd.study.fitting.pooling import Pool
from affectd.study.fitting.settling import UNKNOWN

FOLDS = 5
PULLS = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
THRESHOLDS = tuple(percent / 100 for percent in range(25, 81, 5))
_WORTH_LOOSENING = 0.005  # the share of the held-out loss that a weaker pull must gain
_COST_OF_MOVING = 0.1  # in kappa, for each unit by which the threshold leaves the prior's


@dataclass(frozen=True)
class Choice:
    pool: Pool
    pull: float
    threshold: float


def _targets(examples: Examples) -> Array:
    targets = examples.votes * examples.worth
    weights = scores.lesson_weights(np.append(targets.sum(axis=1), 0))
    return np.asarray(targets * weights[:UNKNOWN, None])


def _confusion(examples: Examples, pooled: Array, threshold: float) -> Array:
    """Without the smoothing, which moves every threshold's score alike."""
    sure = (pooled.max(axis=0) >= threshold + ENTRY_MARGIN / 2) & examples.hearing.heard
    guesses = np.where(sure, pooled.argmax(axis=0), UNKNOWN)
    return scores.confusion_of(examples.votes * examples.seconds, guesses)


class Folds:
    """`threshold` is the prior's. With `keep_threshold`, it stays."""

    def __init__(
        self, prior: Pool, examples: Examples, threshold: float, keep_threshold: bool
    ) -> None:
        self._prior, self._examples = prior, examples
        self._threshold = threshold
        self._thresholds = (threshold,) if keep_threshold else (threshold, *THRESHOLDS)
        self._fold = examples.learner % FOLDS
        self._points: dict[tuple[frozenset[int], int], Array] = {}

    def _point(self, left_out: frozenset[int], level: int) -> Array:
        """Returns the fit at PULLS[level]. It starts from that of the stronger pull before."""
        if (left_out, level) not in self._points:
            point = self._point(left_out, level - 1) if level else no_shift(self._prior)
            examples = self._examples[~np.isin(self._fold, list(left_out))]
            if (heard := examples.hearing.heard).any():
                loss = LabelLoss(self._prior, examples.hearing[heard], _targets(examples)[:, heard])
                point = loss.lowest(point, PULLS[level])
            self._points[left_out, level] = point
        return self._points[left_out, level]

    def _held_out(self, examples: Examples, left_out: frozenset[int], level: int) -> Array:
        """Pools each fold's examples with a table that was fitted without them."""
        pooled, folds = np.empty(examples.votes.shape), examples.learner % FOLDS
        for fold in np.unique(folds).tolist():
            pool = shifted(self._prior, self._point(left_out | {fold}, level))
            pooled[:, folds == fold] = pool(examples.hearing[folds == fold])
        return pooled

    def choose(self, fold: int | None = None) -> Choice:
        """Returns the table for all learners, or for all but those of one fold."""
        left_out = frozenset(() if fold is None else [fold])
        examples = self._examples[self._fold != fold]
        if not examples.hearing.heard.any():
            return Choice(self._prior, PULLS[0], self._threshold)
        targets = _targets(examples) * examples.hearing.heard
        best_loss, best_level, best_pooled = np.inf, 0, examples.votes
        for level in range(len(PULLS)):
            pooled = self._held_out(examples, left_out, level)
            if (loss := -(targets * np.log(pooled)).sum()) > best_loss * (1 - _WORTH_LOOSENING):
                break
            best_loss, best_level, best_pooled = loss, level, pooled
        pool = shifted(self._prior, self._point(left_out, best_level))
        return Choice(pool, PULLS[best_level], self._best_threshold(examples, best_pooled))

    def _best_threshold(self, examples: Examples, pooled: Array) -> float:
        """False alarms beyond the prior's count against kappa, as they will in the verdict."""
        prior = _confusion(examples, self._prior(examples.hearing), self._threshold)
        confusions = np.array([_confusion(examples, pooled, each) for each in self._thresholds])
        merits = np.nan_to_num(scores.kappa(confusions))
        merits -= np.fmax(0, scores.false_alarm(confusions) - scores.false_alarm(prior))
        merits -= _COST_OF_MOVING * np.abs(np.subtract(self._thresholds, self._threshold))
        return self._thresholds[int(merits.argmax())]
