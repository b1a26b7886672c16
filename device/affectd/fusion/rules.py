"""Four ways to pool the cues' opinions over any one set of classes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from affectd.fusion.vectors import Vector, blend, shares, shares_of_logs

FLOOR = 1e-3  # no cue can veto a class
ECHO = 0.6  # what each further opinion from the same sensor counts, against the one before


class Opinion(msgspec.Struct, frozen=True):
    """`ballot` is the cue's vote for each class; by default, one for its likeliest."""

    name: str
    sensor: str
    probabilities: Vector
    log_odds: Vector
    quality: float = 1.0
    weight: float = 1.0
    ballot: Vector | None = None

    @classmethod
    def of(
        cls,
        name: str,
        sensor: str,
        probabilities: Vector,
        quality: float = 1.0,
        weight: float = 1.0,
        ballot: Vector | None = None,
    ) -> "Opinion":
        logs = [math.log(p + FLOOR) for p in probabilities]
        centre = sum(logs) / len(logs)
        log_odds = [each - centre for each in logs]
        return cls(name, sensor, probabilities, log_odds, quality, weight, ballot)

    @property
    def say(self) -> float:
        return self.quality * self.weight


class PoolingRule(Protocol):
    def __call__(self, opinions: Sequence[Opinion], /) -> Vector:
        """Probabilities, from one or more opinions that each have some say."""


def product(opinions: Sequence[Opinion]) -> Vector:
    """Multiplies the opinions, each raised to its quality times its weight."""
    # Quality mostly decides between cues: a middling cue on its own still has something to say.
    scale = 1 / math.sqrt(max([opinion.quality for opinion in opinions]))
    strongest = sorted(opinions, key=lambda o: (-o.say * math.hypot(*o.log_odds), o.name))
    echoes: dict[str, float] = {}
    powers = []
    for opinion in strongest:
        echo = echoes.get(opinion.sensor, 1.0)
        echoes[opinion.sensor] = echo * ECHO
        powers.append(opinion.say * scale * echo)
    return shares_of_logs(blend(powers, [opinion.log_odds for opinion in strongest]))


def _filled_up(scores: Vector) -> Vector:
    """Where the cues together have less than one full say, the rest is spread evenly."""
    rest = max(0.0, 1 - sum(scores)) / len(scores)
    return shares([score + rest for score in scores])


def mean(opinions: Sequence[Opinion]) -> Vector:
    return _filled_up(blend([o.say for o in opinions], [o.probabilities for o in opinions]))


def _ballot(opinion: Opinion) -> Vector:
    top = max(opinion.probabilities)
    return opinion.ballot or [float(p == top) for p in opinion.probabilities]


def vote(opinions: Sequence[Opinion]) -> Vector:
    """Each class's share of the weighted votes. A tie goes to the cue that is surer."""
    says = [opinion.say for opinion in opinions]
    return _filled_up(blend([*says, 1e-6], [*map(_ballot, opinions), mean(opinions)]))


class Hybrid:
    """FILTWAM's rule: a second classifier over the outputs of the cues that it was trained on."""

    def __init__(self, names: Sequence[str], classify: Callable[[NDArray[Any]], Any]) -> None:
        self._names = names
        self._classify = classify

    @staticmethod
    def features(opinions: Sequence[Opinion]) -> NDArray[np.float64]:
        """Each cue's log odds, and as selected features the same scaled by how sure it is."""
        outputs = [np.multiply(opinion.log_odds, opinion.say) for opinion in opinions]
        sureness = [max(opinion.probabilities) for opinion in opinions]
        return np.concatenate([*outputs, *map(np.multiply, outputs, sureness)])

    def __call__(self, opinions: Sequence[Opinion]) -> Vector:
        by_name = {opinion.name: opinion for opinion in opinions if opinion.say}
        if by_name.keys() != set(self._names):  # it has never seen one cue without the others
            return product(opinions)
        features = self.features([by_name[name] for name in self._names])
        return shares_of_logs(self._classify(features).tolist())


def shipped_hybrid() -> Hybrid:
    from affectd.inference.models import Model

    model = Model("hybrid")
    return Hybrid(model.labels, lambda features: model(features[None])[0][0])


FIXED_RULES: dict[str, PoolingRule] = {"product": product, "vote": vote, "mean": mean}
