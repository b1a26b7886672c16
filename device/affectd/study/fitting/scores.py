"""Scores of a table's states against labels.

A confusion has a row for each label and a column for each guess. Both end with unknown. Every score
also takes a stack of confusions.
"""

import numpy as np

from affectd.protocol.labels import STATES, State
from affectd.scoring import metrics
from affectd.scoring.metrics import Array

CLASSES = len(STATES) + 1
TROUBLED = np.array([s in (State.CONFUSED, State.FRUSTRATED, State.BORED) for s in State])
CALM = np.array([s in (State.INTERESTED, State.NEUTRAL) for s in State])
# Of real learners' clips, about a third show boredom, confusion or frustration (Gupta et al. 2016).
CALM_SHARE = 2 / 3
_MOST_WEIGHT = 10  # against the commonest state's, so that a stray label cannot decide a fit


def confusion_of(votes: Array, guesses: Array) -> Array:
    """Counts the guesses against `votes`, which is states x seconds."""
    rows = [np.bincount(guesses, each, CLASSES) for each in votes]
    return np.array([*rows, np.zeros(CLASSES)])


def lesson_weights(totals: Array) -> Array:
    """Returns a weight for each label that makes these totals those of a mostly calm lesson.

    Among the calm states, and among the troubled ones, the rarer are evened up halfway.
    """
    roots, weights = np.sqrt(totals.clip(0)), np.zeros(totals.shape)
    for group, share in ((CALM, CALM_SHARE), (TROUBLED, 1 - CALM_SHARE)):
        below = roots * (roots * group).sum(axis=-1, keepdims=True)
        weights += np.divide(share * group, below, out=np.zeros(totals.shape), where=below > 0)
    commonest = np.take_along_axis(weights, totals.argmax(axis=-1)[..., None], -1)
    weights = np.minimum(weights, _MOST_WEIGHT * commonest)
    mean = (weights * totals).sum(axis=-1, keepdims=True) / totals.sum(axis=-1, keepdims=True)
    return np.asarray(weights / mean)


def kappa(confusions: Array) -> Array:
    """Cohen's kappa in a mostly calm lesson. Guesses that ignore the evidence score 0."""
    return metrics.kappa_of(confusions * lesson_weights(confusions.sum(axis=-1))[..., None])


def _share(confusions: Array, labels: Array, guesses: Array) -> Array:
    rows = confusions[..., labels, :]
    totals = rows.sum(axis=(-2, -1))
    return np.asarray(rows[..., guesses].sum(axis=(-2, -1)) / np.where(totals, totals, np.nan))


def balanced_accuracy(confusions: Array) -> Array:
    totals = confusions.sum(axis=-1)
    recalls = confusions.diagonal(0, -2, -1) / np.where(totals, totals, 1)
    return np.asarray(recalls.sum(axis=-1) / (totals > 0).sum(axis=-1))


def coverage(confusions: Array) -> Array:
    """The share of the labelled time in which the state is not unknown."""
    return _share(confusions, CALM | TROUBLED, CALM | TROUBLED)


def detection(confusions: Array) -> Array:
    """The share of the troubled time in which any troubled state is shown."""
    return _share(confusions, TROUBLED, TROUBLED)


def false_alarm(confusions: Array) -> Array:
    """The share of the calm time in which a troubled state is shown."""
    return _share(confusions, CALM, TROUBLED)


SCORES: dict[str, metrics.Score] = {
    "kappa": kappa,
    "balanced accuracy": balanced_accuracy,
    "accuracy": metrics.accuracy_of,
    "coverage": coverage,
    "detection": detection,
    "false alarm": false_alarm,
}


def kappa_less_alarms(confusions: Array) -> Array:
    return np.asarray(kappa(confusions) - np.nan_to_num(false_alarm(confusions)))


def gain(pairs: Array) -> Array:
    """The rise in kappa from one confusion of a pair to the other, less any in false alarms."""
    before, after = pairs[..., 0, :, :], pairs[..., 1, :, :]
    rises = (score(after) - score(before) for score in (kappa, kappa_less_alarms))
    return np.asarray(np.minimum(*rises))


def by_chance(by_learner: Array) -> Array:
    """Returns the confusions that the same guesses would give if they were dealt out at random."""
    guesses = by_learner.sum(axis=(0, 1)) / by_learner.sum()
    return np.asarray(by_learner.sum(axis=-1, keepdims=True) * guesses)
