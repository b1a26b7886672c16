"""The interface that every cue has. `affectd.cues.catalogue` lists the cues."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, Self, TypeVar

from affectd.common.evidence import Readings
from affectd.common.samples import Notice
from affectd.protocol.labels import BaselineState

S = TypeVar("S")


class CueReader(ABC, Generic[S]):
    """Turns one type of sample into evidence, for one lesson. It reads no clock and does no I/O.

    Only `observe` has to be written.
    """

    @abstractmethod
    def observe(self, sample: S) -> Readings:
        """Returns the evidence that this sample completes, which may be none."""

    def flush(self) -> Readings:
        """Returns the evidence that was still waiting for more samples when a recording ended."""
        return {}

    def notices(self) -> Sequence[Notice]:
        """Returns what the last sample showed that other cues may need to know."""
        return ()

    def note(self, notice: Notice) -> None:
        """Takes in a notice from the engine, or from another cue.

        Cues that read frames run ahead of the rest, and so hear only from each other.
        """

    def advance(self, now_s: float) -> None:
        """Tells the time, before `baseline_state` is read. The sensor may have given nothing."""

    def take_baseline(self) -> None:
        """Takes what comes next as the learner at rest."""

    def adopt_baseline(self, rested: Self) -> None:
        """Uses the baseline that another reader has taken, whoever sits down. For recordings."""

    @property
    def baseline_state(self) -> BaselineState:
        """What has become of the latest call of `take_baseline`."""
        return BaselineState.NOT_ASKED

    def measures(self, now_s: float) -> dict[str, float]:
        """Returns plain measures of this moment for a study's table, as `MEASURES` names them."""
        return {}

    def features(self, now_s: float) -> dict[str, float]:
        """Returns measures beyond the evidence that a personal model may learn from and store."""
        return {}
