"""Scores over integer class labels, in NumPy alone.

Each score is computed from counts. The plain functions take rows, and count them first. To score
very many rows, count them per person once, and use the `..._of` functions and `interval_of`.
Those take summed counts, or a stack of such sums, and give NaN where a score is undefined.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Score = Callable[[Array], Array]

MIN_PEOPLE_FOR_INTERVALS = 3
_Z_95 = 1.959964
_RESAMPLES = 1000
_CALIBRATION_BINS = 15


def _count(people: Array | None, cells: Array, size: int, weights: ArrayLike | None) -> Array:
    """How often each cell occurs. With `people`, the result has a row for each person."""
    if people is None:
        return np.bincount(cells, weights, size)
    names, rows = np.unique(people, return_inverse=True)
    return np.bincount(rows * size + cells, weights, len(names) * size).reshape(-1, size)


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(above / np.where(below, below, np.nan))


def confusion(
    truth: Array,
    guess: Array,
    classes: int,
    people: Array | None = None,
    weights: ArrayLike | None = None,
) -> Array:
    """Counts guesses, with a row per true class."""
    counts = _count(people, np.asarray(truth) * classes + guess, classes**2, weights)
    return counts.reshape(*counts.shape[:-1], classes, classes)


def accuracy_of(confusions: Array) -> Array:
    return _ratio(confusions.trace(0, -2, -1), confusions.sum(axis=(-2, -1)))


def kappa_of(confusions: Array) -> Array:
    total = confusions.sum(axis=(-2, -1))
    chance = (confusions.sum(axis=-1) * confusions.sum(axis=-2)).sum(axis=-1)
    return _ratio(confusions.trace(0, -2, -1) * total - chance, total**2 - chance)


def rate_of(sums: Array) -> Array:
    """The first of two sums, such as alarms, per unit of the second, such as hours."""
    return _ratio(sums[..., 0], sums[..., 1])


def accuracy(truth: Array, guess: Array) -> float:
    return float(np.mean(truth == guess))


def balanced_accuracy(truth: Array, guess: Array) -> float:
    """The mean recall of the classes that occur."""
    return float(np.mean([np.mean(guess[truth == label] == label) for label in np.unique(truth)]))


def overconfidence(truth: Array, probabilities: Array, people: Array | None = None) -> Array:
    """For each bin of confidence, sums the confidence less the hits, and counts the rows."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    excess = confidence - (probabilities.argmax(axis=1) == truth)
    return np.stack([_count(people, bins, _CALIBRATION_BINS, each) for each in (excess, None)], -2)


def calibration_error_of(sums: Array) -> Array:
    return _ratio(np.abs(sums[..., 0, :]).sum(axis=-1), sums[..., 1, :].sum(axis=-1))


def calibration_error(truth: Array, probabilities: Array) -> float:
    """Expected calibration error of the top class, over bins of equal width."""
    return float(calibration_error_of(overconfidence(truth, probabilities)))


def ranks(truth: Array, score: Array, people: Array | None = None) -> Array:
    """Counts the negatives, and the positives, that have each distinct score."""
    values, rank = np.unique(score, return_inverse=True)
    size = max(1, len(values))
    counts = _count(people, np.asarray(truth, bool) * size + rank, 2 * size, None)
    return counts.reshape(*counts.shape[:-1], 2, size)


def auc_of(counts: Array) -> Array:
    negatives, positives = counts[..., 0, :], counts[..., 1, :]
    wins = (positives * (negatives.cumsum(axis=-1) - negatives / 2)).sum(axis=-1)
    return _ratio(wins, positives.sum(axis=-1) * negatives.sum(axis=-1))


def auc(truth: Array, score: Array) -> float:
    """The chance that a positive outscores a negative; a tie counts half."""
    return float(auc_of(ranks(truth, score)))


def _resamples(people: int) -> Iterator[Array]:
    rng = np.random.default_rng(0)
    return (rng.integers(people, size=people) for _ in range(_RESAMPLES))


@lru_cache(maxsize=8)
def _times_drawn(people: int) -> Array:
    """How often each resample draws each person. A report needs the same for many figures."""
    return np.array([np.bincount(drawn, minlength=people) for drawn in _resamples(people)], float)


def _middle_95(scores: Array) -> tuple[float, float]:
    defined = scores[~np.isnan(scores)]
    low, high = np.percentile(defined if len(defined) else np.nan, [2.5, 97.5])
    return float(low), float(high)


def interval(
    metric: Callable[[Array, Array], float], truth: Array, guess: Array, people: Array
) -> tuple[float, float]:
    """A 95% bootstrap interval that resamples whole people, whose samples are not independent."""
    order = np.argsort(people, kind="stable")
    groups = np.split(order, np.unique(people[order], return_index=True)[1][1:])
    samples = (np.concatenate([groups[i] for i in drawn]) for drawn in _resamples(len(groups)))
    return _middle_95(np.array([metric(truth[rows], guess[rows]) for rows in samples]))


def interval_of(score: Score, by_person: Array) -> tuple[float, float]:
    """The same interval, from counts that have a row for each person."""
    times = _times_drawn(len(by_person))
    scores = [score(np.tensordot(batch, by_person, 1)) for batch in np.split(times, 10)]
    return _middle_95(np.concatenate(scores))


def count_interval(count: float, total: float, *, is_share: bool = False) -> tuple[float, float]:
    """A 95% interval for count / total, if the things counted are independent.

    It is Wilson's for a share, and Byar's approximation to Poisson's for a rate.
    """
    if is_share:
        reach = _Z_95 * (count * (total - count) / total + _Z_95**2 / 4) ** 0.5
        middle, whole = count + _Z_95**2 / 2, total + _Z_95**2
        return max(0.0, float((middle - reach) / whole)), min(1.0, float((middle + reach) / whole))
    low, high = (
        n and n * (1 - 1 / (9 * n) + z / (3 * n**0.5)) ** 3
        for n, z in ((count, -_Z_95), (count + 1, _Z_95))
    )
    return float(low / total), float(high / total)
