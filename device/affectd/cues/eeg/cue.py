"""The EEG cue: how much mental effort the band powers suggest."""

from collections.abc import Iterator
from dataclasses import dataclass

from affectd.common.evidence import Evidence, Readings
from affectd.common.samples import EegBlock
from affectd.cues.base import CueReader
from affectd.cues.eeg.effort import EffortModel, features
from affectd.cues.eeg.spectrum import WINDOW_S
from affectd.cues.eeg.windows import EegWindow, Windower
from affectd.cues.labels import Effort
from affectd.learner.eeg_baseline import BASELINE_S, EegBaseline, Powers
from affectd.protocol.labels import BaselineState

_FULL_MONTAGE = 8
_QUALITY_WITHOUT_BASELINE = 0.4
# Rest is what follows a request, and no later EEG. This allows for a headset that is still opening.
BASELINE_LAPSES_S = BASELINE_S + 15
_BANDS_HOLD_S = 3.0


@dataclass(frozen=True, slots=True)
class EegReading:
    window: EegWindow
    effort: float | None = None
    quality: float = 0.0
    with_baseline: bool = False


class EegCue(CueReader[EegBlock]):
    def __init__(self, model: EffortModel | None = None) -> None:
        self.baseline = EegBaseline()
        self.latest: EegWindow | None = None
        self._model = model or EffortModel()
        self._windower = Windower()
        self._resting: list[Powers] = []
        self._baseline_state = BaselineState.NOT_ASKED
        self._lapses_s: float | None = None

    @property
    def baseline_state(self) -> BaselineState:
        return self._baseline_state

    def take_baseline(self) -> None:
        """Takes the next minute as rest. Should it be unusable, the previous baseline stays."""
        self._resting, self._baseline_state, self._lapses_s = [], BaselineState.TAKING, None

    def adopt_baseline(self, rested: "EegCue") -> None:
        self.baseline, self._baseline_state = rested.baseline, BaselineState.TAKEN

    def advance(self, now_s: float) -> None:
        if self._baseline_state is BaselineState.TAKING:
            if self._lapses_s is None:
                self._lapses_s = now_s + BASELINE_LAPSES_S
            elif now_s > self._lapses_s:
                self.end_baseline()

    def end_baseline(self) -> None:
        """Makes a baseline of the rest seen so far, if there is enough of it."""
        if self._baseline_state is BaselineState.TAKING:
            taken, self._resting = EegBaseline(self._resting), []
            self.baseline = taken or self.baseline
            self._baseline_state = BaselineState.TAKEN if taken else BaselineState.NOT_TAKEN

    def read(self, block: EegBlock) -> Iterator[EegReading]:
        for window in self._windower.add(block):
            self.advance(window.start_s)
            self.latest = window
            yield self._classify(window) if window.usable else EegReading(window)
            if self._baseline_state is BaselineState.TAKING:
                self._resting.append(window.powers)
                if len(self._resting) * WINDOW_S >= BASELINE_S:
                    self.end_baseline()

    def features(self, now_s: float) -> dict[str, float]:
        """Returns the band powers, if a usable window has just ended."""
        window = self.latest
        return window.summary() if window and now_s - window.end_s < _BANDS_HOLD_S else {}

    def _classify(self, window: EegWindow) -> EegReading:
        inputs, relative = features(window.powers, self.baseline)
        coverage = min(1.0, len(window.powers.sites) / _FULL_MONTAGE) ** 0.25
        quality = coverage * (1.0 if relative else _QUALITY_WITHOUT_BASELINE)
        return EegReading(window, self._model(inputs), quality, relative)

    def observe(self, block: EegBlock) -> Readings:
        readings = {}
        for reading in self.read(block):
            if reading.effort is not None:
                effort = {Effort.HIGH: reading.effort, Effort.LOW: 1 - reading.effort}
                readings["eeg"] = Evidence(reading.window.end_s, effort, reading.quality)
        return readings
