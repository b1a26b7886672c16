"""Hands each sample to the cues that read it, and passes on what they have to tell each other."""

from collections.abc import Set
from typing import Any

from affectd.common.evidence import Readings
from affectd.common.samples import Notice, Sample, TaskResult
from affectd.cues.base import CueReader
from affectd.cues.catalogue import CUES, CueEntry
from affectd.protocol.labels import BaselineState, SensorKind
from affectd.settings.desk import DeskSettings


class Perception:
    def __init__(self, kinds: Set[SensorKind], desk: DeskSettings) -> None:
        self._cues: list[tuple[CueEntry, CueReader[Any]]] = [
            (entry, entry.make(desk)) for entry in CUES if entry.sensor in (None, *kinds)
        ]

    def observe(self, sample: Sample | TaskResult) -> Readings:
        readings: Readings = {}
        for entry, cue in self._cues:
            if isinstance(sample, entry.reads):
                readings |= cue.observe(sample)
                for notice in cue.notices():
                    self.tell(notice)
        return readings

    def tell(self, notice: Notice) -> None:
        for _, cue in self._cues:
            cue.note(notice)

    def flush(self) -> Readings:
        return {row: evidence for _, cue in self._cues for row, evidence in cue.flush().items()}

    def advance(self, now_s: float) -> None:
        for _, cue in self._cues:
            cue.advance(now_s)

    def take_baseline(self, now_s: float) -> None:
        for _, cue in self._cues:
            cue.take_baseline()
        self.advance(now_s)  # starts the time after which the request lapses

    def adopt_baselines(self, rested: "Perception") -> None:
        """Uses the baselines that `rested` has taken from another part of the same recording."""
        for entry, cue in self._cues:
            for same, other in rested._cues:
                if same is entry and other.baseline_state is BaselineState.TAKEN:
                    cue.adopt_baseline(other)

    def baselines(self) -> dict[SensorKind, BaselineState]:
        """Returns what has become of the latest request, for each sensor in use."""
        states = {entry.sensor: BaselineState.NOT_ASKED for entry, _ in self._cues if entry.sensor}
        for entry, cue in self._cues:
            if entry.sensor and cue.baseline_state is not BaselineState.NOT_ASKED:
                states[entry.sensor] = cue.baseline_state
        return states

    def measures(self, now_s: float) -> dict[str, float]:
        return {name: x for _, cue in self._cues for name, x in cue.measures(now_s).items()}

    def features(self, now_s: float) -> dict[str, float]:
        return {name: x for _, cue in self._cues for name, x in cue.features(now_s).items()}
