"""What sensors hand to cues. Times are seconds on one monotonic scale per lesson.

The arrays are left out of every repr, so that a stray log line cannot hold them.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

SOUND_RATE_HZ = 16_000
FRAME_RATE_HZ = 10


@dataclass(frozen=True, slots=True)
class Frame:
    """An upright picture: height x width x 3."""

    time_s: float
    bgr: NDArray[np.uint8] = field(repr=False)

    @property
    def end_s(self) -> float:
        return self.time_s


@dataclass(frozen=True, slots=True)
class ReadFrame:
    """Stands for a frame that the cues have already read, on the camera's own thread."""

    end_s: float


@dataclass(frozen=True, slots=True)
class Sound:
    """Mono sound in [-1, 1] at SOUND_RATE_HZ, timed by its first sample."""

    time_s: float
    pcm: NDArray[np.float32] = field(repr=False)

    @property
    def end_s(self) -> float:
        return self.time_s + len(self.pcm) / SOUND_RATE_HZ


@dataclass(frozen=True, slots=True)
class EegBlock:
    """Channels x samples, timed by its first sample. Channels have 10-20 names."""

    time_s: float
    microvolts: NDArray[np.float64] = field(repr=False)
    rate_hz: float
    channels: tuple[str, ...]

    @property
    def end_s(self) -> float:
        return self.time_s + int(self.microvolts.shape[1]) / self.rate_hz


@dataclass(frozen=True, slots=True)
class Mouth:
    """How far the learner's jaw has dropped, or None if the mouth cannot be seen.

    The unit is the distance between the outer eye corners. Zero is arbitrary and drifts.
    """

    time_s: float
    opening: float | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class TaskResult:
    """The tutor's word on how a task went. `outcome` is right, wrong, hint or skipped."""

    time_s: float
    outcome: str
    time_on_task_s: float | None


@dataclass(frozen=True, slots=True)
class NewLearner:
    """Someone has sat down, who may not be the one who sat there before."""


@dataclass(frozen=True, slots=True)
class Acting:
    """The learner acts an emotion until then, so nothing before that time is their normal."""

    until_s: float


@dataclass(frozen=True, slots=True)
class Spare:
    """The unit is short of CPU, so cues leave out this work until the next such notice."""

    work: frozenset[str]
    """Members of `affectd.protocol.status.Spared`."""


Sample = Frame | Sound | EegBlock
Notice = Mouth | NewLearner | Acting | Spare
