"""The states that fusion settles on, for many lessons side by side.

This is the array form of fusion/smoothing.py. A property test holds the two equal. Each lesson is a
lane, and lanes run along the last axis of every array.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from affectd.fusion.fuser import STATE_LEAD_S
from affectd.fusion.smoothing import ENTRY_MARGIN, TICK_S, Caution
from affectd.fusion.table import Dynamics
from affectd.protocol.labels import STATES
from affectd.scoring.metrics import Array

UNKNOWN = len(STATES)
TICKS = round(1 / TICK_S)
# What a row shows has been there for half a second on average, so its state is read that far in.
READ_AFTER = TICKS // 2


@dataclass(frozen=True)
class Lane:
    """One lesson under one table: the pooled states in each second, and whether any is heard."""

    pooled: Array
    heard: Array
    threshold: float


class _Lanes:
    """All that `SteadyLabel`, `Belief`, `Caution` and `Drift` remember, for each lane."""

    def __init__(self, dynamics: Dynamics, count: int) -> None:
        self._leak = -np.expm1([-TICK_S / dynamics.persistence_s[state] for state in STATES])
        self._drifting = np.array([STATES.index(state) for state in dynamics.drift], int)[:, None]
        followers = [STATES.index(state) for state in dynamics.drift.values()]
        self._drift_gain = np.eye(UNKNOWN)[:, followers] * (dynamics.drift_odds - 1)
        self._drift_rate = -np.expm1(-TICK_S / dynamics.drift_s)
        self._spent = np.zeros((len(followers), count))
        self._belief = np.full((UNKNOWN, count), 1 / UNKNOWN)
        self._label, self._led_s = np.full(count, UNKNOWN), np.zeros(count)
        self._changes, self._waver, self._refuted_s = np.zeros((3, count))
        self._last = np.full((UNKNOWN, count), np.nan)
        self._lanes = np.arange(count)

    def keep(self, count: int) -> None:
        """Drops the lanes after the first `count`, whose lessons are over."""
        self._spent, self._belief = self._spent[:, :count], self._belief[:, :count]
        self._label, self._led_s = self._label[:count], self._led_s[:count]
        self._lanes = self._lanes[:count]
        self._changes, self._waver, self._refuted_s, self._last = (
            each[..., :count] for each in self._caution()
        )

    def _caution(self) -> tuple[Array, Array, Array, Array]:
        return self._changes, self._waver, self._refuted_s, self._last

    def second(self, pooled: Array, heard: Array, thresholds: Array) -> Array:
        """Runs a second, and returns the labels in its middle. A silent lane starts afresh."""
        before, self._label = self._caution(), np.where(heard, self._label, UNKNOWN)
        thresholds = np.where(heard, thresholds, np.inf)
        entry = thresholds + ENTRY_MARGIN
        labels = []
        for _ in range(TICKS):
            odds = pooled + pooled * (self._drift_gain @ self._spent)
            target = odds / odds.sum(axis=0)
            slowing = self._slowing(target)
            gain = (self._leak @ self._belief) / (self._leak @ target)
            step = (target * gain - self._belief) * self._leak[:, None]
            self._belief = self._belief + step / slowing
            self._choose(thresholds, entry, slowing)
            labels.append(self._label)
            self._spent += ((self._label == self._drifting) - self._spent) * self._drift_rate
        self._belief = np.where(heard, self._belief, 1 / UNKNOWN)
        self._changes, self._waver, self._refuted_s, self._last = (
            np.where(heard, now, then) for now, then in zip(self._caution(), before, strict=True)
        )
        return labels[READ_AFTER - 1]

    def _of_label(self, shares: Array) -> Array:
        """Returns each lane's share for its own label. It means nothing where that is unknown."""
        return np.asarray(shares.take(self._label * len(self._lanes) + self._lanes, mode="clip"))

    def _slowing(self, target: Array) -> Array:
        moved = np.fmax(0, np.abs(target - self._last).sum(axis=0) / 2)  # NaN at first
        self._last = target
        wavering = np.minimum(moved, Caution._STEP) - self._waver
        self._waver = self._waver + wavering * (TICK_S / Caution._WAVER_S)
        holds, own, most = self._label != UNKNOWN, self._of_label(target), target.max(axis=0)
        self._refuted_s = (self._refuted_s + TICK_S) * (holds & (own < Caution._REFUTED))
        emphatic = (most > Caution._EMPHATIC) & ~(holds & (own == most))
        goes_on = ~emphatic & (self._refuted_s <= Caution._REFUTED_FOR_S)
        self._changes = self._changes * goes_on * (1 - TICK_S / Caution._CALM_S)
        excess = np.maximum(0, self._changes - Caution._FREE_CHANGES)
        return np.asarray(1 + (3 * excess * np.minimum(1, self._waver / Caution._WAVERING)) ** 2)

    def _choose(self, thresholds: Array, entry: Array, slowing: Array) -> None:
        before, own, most = self._label, self._of_label(self._belief), self._belief.max(axis=0)
        holds = (before != UNKNOWN) & (own >= thresholds)
        self._led_s = (self._led_s + (most - own) * TICK_S) * (holds & (most > own))
        moves = np.where(holds, self._led_s >= STATE_LEAD_S * slowing, most >= entry)
        changed = moves | (~holds & (before != UNKNOWN))
        if changed.any():
            at = np.flatnonzero(changed)
            self._label = before.copy()
            self._label[at] = np.where(moves[at], self._belief[:, at].argmax(axis=0), UNKNOWN)
            self._led_s[at] = 0
            self._changes[at] = np.minimum(Caution._MAX_CHANGES, self._changes[at] + 1)


def settle(dynamics: Dynamics, lanes: Sequence[Lane]) -> list[Array]:
    """Returns each lane's state in each second, as an index of STATES or UNKNOWN."""
    lengths = np.array([len(lane.heard) for lane in lanes])
    order = np.argsort(-lengths, kind="stable")
    starts = (lengths.cumsum() - lengths)[order]
    thresholds = np.array([lane.threshold for lane in lanes])[order]
    pooled = np.hstack([lane.pooled for lane in lanes])
    heard = np.concatenate([lane.heard for lane in lanes])
    running, labels = _Lanes(dynamics, len(lanes)), np.empty(len(heard), np.int8)
    for second, count in enumerate(np.searchsorted(-lengths[order], -np.arange(lengths.max()))):
        running.keep(count)
        at = starts[:count] + second
        labels[at] = running.second(pooled.take(at, axis=1), heard[at], thresholds[:count])
    return np.split(labels, lengths.cumsum()[:-1])
