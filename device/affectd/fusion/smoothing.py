"""Beliefs that follow the pooled evidence in time, and the label that each settles on."""

import math
from collections.abc import Sequence
from operator import mul, sub
from typing import Generic, TypeVar

from affectd.fusion.table import Dynamics
from affectd.fusion.vectors import Vector, even, likeliest, shares
from affectd.protocol.labels import STATES, State

TICK_S = 0.1
ENTRY_MARGIN = 0.05

L = TypeVar("L")


class Belief(Generic[L]):
    """Relaxes toward the evidence once a tick, whatever rate the evidence comes at.

    Under steady evidence it settles on that very evidence. Multiplying it in again on every tick
    would turn one weak hint, held for long, into certainty.
    """

    def __init__(self, labels: Sequence[L], persistence_s: Sequence[float]) -> None:
        self.labels = labels
        self._leak = [-math.expm1(-TICK_S / each_s) for each_s in persistence_s]
        self.even = even(len(labels))
        self.probabilities = self.even

    def step(self, target: Vector, pace: float = 1.0) -> None:
        """What leaks out of the labels flows back to them in proportion to the evidence."""
        leak, now = self._leak, self.probabilities
        gain = sum(map(mul, now, leak)) / sum(map(mul, target, leak))
        self.probabilities = [
            p + (aim * gain - p) * rate * pace
            for p, aim, rate in zip(now, target, leak, strict=True)
        ]


class Drift:
    """Time spent in a state raises the odds of the state that tends to follow it."""

    def __init__(self, dynamics: Dynamics) -> None:
        self._follower = {state: STATES.index(next_) for state, next_ in dynamics.drift.items()}
        self._gain = dynamics.drift_odds - 1
        self._rate = -math.expm1(-TICK_S / dynamics.drift_s)
        self._spent = dict.fromkeys(dynamics.drift, 0.0)

    def step(self, state: State) -> None:
        for each, spent in self._spent.items():
            self._spent[each] = spent + ((each is state) - spent) * self._rate

    def apply(self, states: Vector) -> Vector:
        odds = list(states)
        for each, index in self._follower.items():
            odds[index] += states[index] * self._spent[each] * self._gain
        return shares(odds)


class Caution:
    """How far to slow a belief down: much, if its label keeps changing while the evidence wavers.

    Wavering evidence is then averaged for longer. One clean step in the evidence is not wavering.
    Cues that agree on another label, or keep refuting the one held, end the caution at once.
    """

    _CALM_S = 180.0
    _FREE_CHANGES, _MAX_CHANGES = 1.5, 4.5
    _EMPHATIC = 0.72  # about the most that one cue alone can claim
    _REFUTED, _REFUTED_FOR_S = 0.15, 1.2
    _WAVER_S = 1.5
    _WAVERING = 0.015  # the share of the probability that moves in a tick
    _STEP = 0.05

    def __init__(self) -> None:
        self._changes = self._waver = self._refuted_s = 0.0
        self._last: Vector | None = None

    def note_change(self) -> None:
        self._changes = min(self._MAX_CHANGES, self._changes + 1)

    def step(self, target: Vector, held: int | None) -> float:
        moved = 0.0 if self._last is None else sum(map(abs, map(sub, target, self._last))) / 2
        self._last = target
        self._waver += (min(moved, self._STEP) - self._waver) * TICK_S / self._WAVER_S
        self._changes *= 1 - TICK_S / self._CALM_S
        refuted = held is not None and target[held] < self._REFUTED
        self._refuted_s = self._refuted_s + TICK_S if refuted else 0.0
        emphatic = max(target) > self._EMPHATIC and likeliest(target) != held
        if emphatic or self._refuted_s > self._REFUTED_FOR_S:
            self._changes = 0.0
        excess = max(0.0, self._changes - self._FREE_CHANGES)
        return 1 + (3 * excess * min(1.0, self._waver / self._WAVERING)) ** 2


class SteadyLabel(Generic[L]):
    """A label that is never held below `min_confidence`, and does not flicker near it.

    A rival takes over once its lead, summed over time, reaches `lead_s`: at once if it is clear,
    late if it is marginal.
    """

    def __init__(
        self,
        belief: Belief[L],
        unknown: L,
        min_confidence: float,
        lead_s: float,
        caution: Caution | None = None,
    ) -> None:
        self._belief = belief
        self._unknown = unknown
        self._min_confidence = min_confidence
        self._lead_s = lead_s
        self._caution = caution
        self._index: int | None = None
        self._led_s = 0.0
        self.settled = True
        """Whether the last evidence, the belief and the label, if there is one, all agree."""

    @property
    def label(self) -> L:
        return self._unknown if self._index is None else self._belief.labels[self._index]

    @property
    def confidence(self) -> float:
        return 0.0 if self._index is None else float(self._belief.probabilities[self._index])

    def clear(self) -> None:
        self._index, self._belief.probabilities = None, self._belief.even
        self.settled = True

    def step(self, target: Vector) -> None:
        slowing = self._caution.step(target, self._index) if self._caution else 1.0
        self._belief.step(target, 1 / slowing)
        beliefs = self._belief.probabilities
        top, before = likeliest(beliefs), self._index
        if before is None or beliefs[before] < self._min_confidence:
            self._index = top if beliefs[top] >= self._min_confidence + ENTRY_MARGIN else None
        elif top != before:
            self._led_s += (beliefs[top] - beliefs[before]) * TICK_S
            if self._led_s >= self._lead_s * slowing:
                self._index = top
        if self._index != before or top == before:
            self._led_s = 0.0
        if self._caution and self._index != before:
            self._caution.note_change()
        self.settled = top == likeliest(target) and self._index in (top, None)
