"""A state table as arrays, and the product rule over many seconds at once.

This is the array form of `Board.on_states` and `rules.product`. A property test holds them equal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from affectd.common.probability import normalised
from affectd.fusion.rules import ECHO, FLOOR
from affectd.fusion.table import StateTable
from affectd.protocol.labels import STATES
from affectd.scoring.metrics import Array
from affectd.study.fitting.hearing import Hearing

EVEN = 1 / len(STATES)


def shares_of(logits: Array) -> Array:
    """Returns probabilities from logits that have a line for each state."""
    odds = np.exp(logits - logits.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


@dataclass(frozen=True)
class Pool:
    """The numbers of a table that can be fitted.

    `shares` is labels x states, and `members` rows x labels: 1 where the label is that row's.
    """

    shares: Array
    weights: Array
    members: Array
    sensors: Sequence[str]

    @classmethod
    def of(cls, table: StateTable, names: Sequence[str]) -> "Pool":
        rows = [table.cues[name] for name in names]
        labels = [label for row in rows for label in row.labels.values()]
        return cls(
            normalised(np.array([label.states for label in labels], float)),
            np.array([row.weight for row in rows], float),
            np.eye(len(rows)).repeat([len(row.labels) for row in rows], axis=1),
            [row.sensor for row in rows],
        )

    def opinions(self, hearing: Hearing) -> Array:
        """Returns rows x states x seconds: each row's probabilities, with the rule's floor."""
        leanings = (self.members[:, None] * (self.shares.T - EVEN)).reshape(-1, len(self.shares))
        opinions = leanings.astype(np.float32) @ hearing.claims
        opinions += EVEN + FLOOR
        return np.asarray(opinions.reshape(len(self.weights), len(STATES), -1))

    def reach(self, quality: Array, logs: Array) -> Array:
        """Returns the power to which each row's opinion is raised, before the row's weight."""
        centred = logs - logs.mean(axis=1, keepdims=True)
        strength = (
            quality * self.weights[:, None] * np.einsum("rsn,rsn->rn", centred, centred) ** 0.5
        )
        reach = quality / np.sqrt(quality.max(axis=0).clip(1e-30))
        stronger = np.zeros(quality.shape, np.int8)
        for first, second in combinations(range(len(quality)), 2):
            if self.sensors[first] == self.sensors[second]:
                first_wins = strength[first] >= strength[second]
                stronger[second] += first_wins
                stronger[first] += ~first_wins
        return np.asarray(reach * (ECHO ** np.arange(len(quality), dtype=reach.dtype))[stronger])

    def __call__(self, hearing: Hearing) -> Array:
        """Returns the pooled probabilities, states x seconds. They are even if nothing is heard."""
        logs = np.log(self.opinions(hearing))
        powers = self.reach(hearing.quality, logs) * self.weights[:, None]
        return shares_of(np.einsum("rn,rsn->sn", powers.astype(np.float32), logs).astype(float))
