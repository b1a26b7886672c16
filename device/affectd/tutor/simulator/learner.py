"""An invented learner, and what a unit would make of them. The numbers are made up, not measured.

Interest meets an impasse and turns to confusion. Most confusion is resolved; the rest becomes
frustration, and frustration that lasts becomes boredom.
"""

import math
import random
from typing import NamedTuple

from affectd.protocol.commands import Outcome
from affectd.protocol.events import Pad, States
from affectd.protocol.labels import STATES, Attention, Expression, State
from affectd.protocol.pad import STATE_POINTS

_INTERESTED, _NEUTRAL, _CONFUSED, _FRUSTRATED, _BORED = STATES


class _Mood(NamedTuple):
    usual: float  # the share of learners who begin in it
    lasts_s: float
    leads_to: dict[State, float]
    shows: Expression
    looks_away: float  # chance a second


_MOODS = {
    _INTERESTED: _Mood(0.40, 70, {_CONFUSED: 5, _NEUTRAL: 5}, Expression.HAPPY, 0.01),
    _NEUTRAL: _Mood(0.28, 45, {_INTERESTED: 6, _CONFUSED: 2, _BORED: 2}, Expression.NEUTRAL, 0.02),
    _CONFUSED: _Mood(0.14, 25, {_INTERESTED: 6, _FRUSTRATED: 4}, Expression.SURPRISE, 0.02),
    _FRUSTRATED: _Mood(0.09, 60, {_CONFUSED: 3, _NEUTRAL: 3, _BORED: 4}, Expression.ANGRY, 0.04),
    _BORED: _Mood(0.09, 80, {_NEUTRAL: 7, _FRUSTRATED: 3}, Expression.SAD, 0.15),
}
_AFTER = {
    Outcome.RIGHT: _INTERESTED,
    Outcome.WRONG: _FRUSTRATED,
    Outcome.HINT: _CONFUSED,
    Outcome.SKIPPED: _BORED,
}
_TASK_TELLS = 0.3
_SURE_ENOUGH = 0.4
_LEAVES, _RETURNS, _LOOKS_BACK = 0.001, 0.05, 0.25  # chances a second


class Impression(NamedTuple):
    state: State
    confidence: float
    states: States
    expression: Expression
    attention: Attention
    pad: Pad


NOTHING = Impression(
    State.UNKNOWN, 0.0, States(*[0.2] * 5), Expression.UNKNOWN, Attention.UNKNOWN, Pad(0, 0, 0)
)


class SimulatedLearner:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._legible = rng.uniform(0.5, 0.85)  # how clearly this learner's state shows
        self._attention, self._expression = Attention.ON_SCREEN, Expression.NEUTRAL
        self._feel(rng.choices(STATES, [mood.usual for mood in _MOODS.values()])[0])
        self._belief = self._evidence()

    def _feel(self, state: State) -> None:
        self._state = state
        self._left_s = self._rng.gammavariate(3, _MOODS[state].lasts_s / 3)

    def _evidence(self) -> list[float]:
        noise = [self._rng.random() ** 2 + 0.01 for _ in STATES]
        rest = (1 - self._legible) / sum(noise)
        return [
            rest * each + self._legible * (state is self._state)
            for state, each in zip(STATES, noise, strict=True)
        ]

    def tried(self, outcome: Outcome) -> None:
        if self._rng.random() < _TASK_TELLS:
            self._feel(_AFTER[outcome])

    def next_second(self) -> Impression:
        rng, mood = self._rng, _MOODS[self._state]
        self._left_s -= 1
        if self._left_s <= 0:
            self._feel(rng.choices(list(mood.leads_to), list(mood.leads_to.values()))[0])
        self._move(mood)
        self._belief = [
            0.7 * a + 0.3 * b for a, b in zip(self._belief, self._evidence(), strict=True)
        ]
        if self._attention is Attention.ABSENT:
            return NOTHING._replace(attention=Attention.ABSENT)
        if rng.random() < 0.15:
            self._expression = mood.shows if rng.random() < 0.35 else Expression.NEUTRAL
        confidence, state = max(zip(self._belief, STATES, strict=True))
        if confidence < _SURE_ENOUGH:
            confidence, state = 0.0, State.UNKNOWN
        pad = Pad(*(math.fsum(map(float.__mul__, self._belief, axis)) for axis in _AXES))
        states = States(*self._belief)
        return Impression(state, confidence, states, self._expression, self._attention, pad)

    def _move(self, mood: _Mood) -> None:
        chance = self._rng.random()
        if self._attention is Attention.ON_SCREEN:
            if chance < _LEAVES + mood.looks_away:
                self._attention = Attention.ABSENT if chance < _LEAVES else Attention.OFF_SCREEN
        elif chance < (_RETURNS if self._attention is Attention.ABSENT else _LOOKS_BACK):
            self._attention = Attention.ON_SCREEN


_AXES = list(zip(*(STATE_POINTS[state] for state in STATES), strict=True))
