"""The work that a unit leaves out: when it is hot or cannot keep up."""

import math

from affectd.common.samples import Frame, Sample
from affectd.protocol.status import Spared
from affectd.unit.health import is_hot

# Up to here a recording's replay equals its analysis. A live camera never gets so far behind,
# because its queue keeps only the last six frames.
BEHIND_S = 3.0
_LIVE_BEHIND_S = 0.25
_SHORT_FOR_S = 2.0  # one long utterance may hold the service up for less, and it then catches up
_TRY_AGAIN_S = 30.0
_RECOVER_S = 10.0
_FEEL_EVERY_S = 5.0


class Shedder:
    """`affordable` runs on the camera's thread, and `note_delay` on the service's."""

    def __init__(self, *, live: bool = True) -> None:
        self._live = live  # a replay has to equal its analysis on a warm laptop too
        self.shed = 0  # frames that came too late; heat and `spared` have alerts of their own
        self.spared: tuple[Spared, ...] = ()
        self._hot, self._felt_s = False, -math.inf
        self._behind_until_s = self._changed_s = -math.inf
        self._late_since_s: float | None = None
        self._frames = 0

    def note_delay(self, delay_s: float, now_s: float) -> None:
        """Takes the age of the newest frame that has been fused, and adjusts `spared`.

        While the unit never catches up, one more kind of work goes every two seconds.
        After each half minute without that, one comes back.
        """
        count = len(self.spared)
        if delay_s <= (_LIVE_BEHIND_S if self._live else BEHIND_S):
            self._late_since_s = None
            if count and now_s - self._changed_s >= _TRY_AGAIN_S:
                self._spare(count - 1, now_s)
        elif self._late_since_s is None:
            self._late_since_s = now_s
        elif now_s - self._late_since_s >= _SHORT_FOR_S:
            self._spare(count + 1, now_s)

    @property
    def late(self) -> bool:
        return self._late_since_s is not None

    def _spare(self, count: int, now_s: float) -> None:
        self.spared, self._changed_s, self._late_since_s = tuple(Spared)[:count], now_s, None

    def affordable(self, samples: list[Sample], now_s: float) -> list[Sample]:
        """Returns the waiting samples to process, oldest first, less the frames that are too late.

        Sound and EEG always pass, because a hole would spoil seconds of them.
        """
        frames = [sample for sample in samples if isinstance(sample, Frame)]
        if not frames:
            return samples
        if now_s - frames[0].time_s > BEHIND_S:
            self._behind_until_s = now_s + _RECOVER_S
        if now_s < self._behind_until_s:
            self.shed += len(frames) - 1
            samples = [
                each for each in samples if not isinstance(each, Frame) or each is frames[-1]
            ]
        if self._live and now_s - self._felt_s > _FEEL_EVERY_S:
            self._hot, self._felt_s = is_hot(), now_s
        halved = self._hot or Spared.FRAMES in self.spared
        return list(filter(self._every_other_frame, samples)) if halved else samples

    def _every_other_frame(self, sample: Sample) -> bool:
        self._frames += isinstance(sample, Frame)
        return not (isinstance(sample, Frame) and self._frames % 2)
