"""The loss that a fit lowers: how unlikely the labels are, plus a pull toward the prior.

A point is a vector of shifts from the prior: of each label's log odds of the states, and then of
each row's weight. Base rates stay as they are, since fitting them mostly buys false alarms.
"""

from dataclasses import replace

import numpy as np

from affectd.common.probability import softmax
from affectd.protocol.labels import STATES
from affectd.scoring.metrics import Array
from affectd.study.fitting.descent import minimise
from affectd.study.fitting.hearing import Hearing
from affectd.study.fitting.pooling import Pool, shares_of

MAX_WEIGHT = 4  # the most that a table may give a row


def no_shift(prior: Pool) -> Array:
    return np.zeros(prior.shares.size + len(prior.weights))


def _parts(prior: Pool, point: Array) -> tuple[Array, Array]:
    return point[: prior.shares.size].reshape(prior.shares.shape), point[prior.shares.size :]


def shifted(prior: Pool, point: Array) -> Pool:
    odds, weights = _parts(prior, point)
    raised = prior.weights * np.exp(weights)
    return replace(
        prior,
        shares=softmax(np.log(prior.shares) + odds),
        weights=raised * MAX_WEIGHT / (raised + (MAX_WEIGHT - prior.weights)),
    )


class LabelLoss:
    """`targets` is states x seconds: how much each second counts toward each state."""

    def __init__(self, prior: Pool, hearing: Hearing, targets: Array) -> None:
        self._prior, self._hearing, self._targets = prior, hearing, targets.astype(np.float32)
        self._counts = self._targets.sum(axis=0)

    def lowest(self, start: Array, pull: float) -> Array:
        """Returns the best point near `start`, for this strength of the pull toward the prior."""
        pool, hearing = shifted(self._prior, start), self._hearing
        # Which of a sensor's rows is the strongest changes in jumps, so it is held still meanwhile.
        reach = pool.reach(hearing.quality, np.log(pool.opinions(hearing)))
        by_label = (reach[pool.members.argmax(axis=0)] * hearing.claims) ** 2 @ self._counts
        curvature = np.append(by_label.repeat(len(STATES)) / 6, pool.members @ by_label / 3)
        return minimise(lambda point: self.at(point, reach, pull), start, 1 / (curvature + pull))

    def at(self, point: Array, reach: Array, pull: float) -> tuple[float, Array]:
        """Returns the loss and its gradient."""
        loss, slope = self._unlikelihood(shifted(self._prior, point), reach)
        odds, weights = _parts(self._prior, point)
        # The pull levels off, so that one label can move far without the others being let go.
        distances = np.sqrt(1 + (odds**2).sum(axis=1, keepdims=True))
        strain = float((distances - 1).sum() + weights @ weights / 2)
        return loss + pull * strain, slope + pull * np.append(odds / distances, weights)

    def _unlikelihood(self, pool: Pool, reach: Array) -> tuple[float, Array]:
        opinions, claims = pool.opinions(self._hearing), self._hearing.claims
        logs, powers = np.log(opinions), reach * pool.weights.astype(np.float32)[:, None]
        pooled = shares_of(np.einsum("rn,rsn->sn", powers, logs))
        loss = -float((self._targets * np.log(pooled + 1e-30)).sum(dtype=float))

        # The chain rule, back through each line above.
        by_logit = pooled * self._counts - self._targets
        by_weight = (np.einsum("sn,rsn->rn", by_logit, logs) * powers).sum(axis=1)
        by_opinion = np.divide(by_logit, opinions, out=opinions)
        by_opinion *= powers[:, None]
        by_leaning = by_opinion.reshape(-1, claims.shape[1]) @ claims.T
        by_leaning = by_leaning.reshape(len(pool.weights), len(STATES), -1)
        by_share = np.einsum("rsl,rl->ls", by_leaning, pool.members) * pool.shares
        by_odds = by_share - pool.shares * by_share.sum(axis=1, keepdims=True)
        return loss, np.append(by_odds, by_weight * (1 - pool.weights / MAX_WEIGHT))
