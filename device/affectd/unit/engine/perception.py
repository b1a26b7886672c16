"""Hands each sample to the cues that read it, and passes on what they have to tell each other.

The cues that read frames may run ahead of the others, on another thread: see `read_ahead`.
"""

import threading
from collections import deque
from collections.abc import Set
from typing import Any

from affectd.common.evidence import Readings
from affectd.common.samples import Frame, NewLearner, Notice, ReadFrame, Sample, TaskResult
from affectd.cues.base import CueReader
from affectd.cues.catalogue import CUES, CueEntry
from affectd.protocol.labels import BaselineState, SensorKind
from affectd.settings.desk import DeskSettings

_SAME_MOMENT_S = 0.5


class Perception:
    def __init__(self, kinds: Set[SensorKind], desk: DeskSettings) -> None:
        self._cues: list[tuple[CueEntry, CueReader[Any]]] = [
            (entry, entry.make(desk)) for entry in CUES if entry.sensor in (None, *kinds)
        ]
        self._watchers = [cue for entry, cue in self._cues if entry.reads is Frame]
        self._others = [(entry, cue) for entry, cue in self._cues if entry.reads is not Frame]
        self._watching = threading.Lock()  # held by whoever calls one of the watchers
        self._found: deque[tuple[float, Readings, list[Notice]]] = deque()
        self._now_s = 0.0
        self.newcomers = 0  # how often the seat has been taken anew, as far as `observe` has got

    def read_ahead(self, frame: Frame) -> ReadFrame:
        """Has the cues read a frame, and keeps what they found until `observe` gets the result.

        One other thread may call this. The evidence is the same however far ahead it runs,
        because nothing that the other cues find is needed to read a frame.
        """
        readings: Readings = {}
        notices: list[Notice] = []
        with self._watching:
            for cue in self._watchers:
                readings |= cue.observe(frame)
                for notice in cue.notices():
                    notices.append(notice)
                    for watcher in self._watchers:
                        watcher.note(notice)
            self._found.append((frame.time_s, readings, notices))
        return ReadFrame(frame.time_s)

    def observe(self, sample: Sample | ReadFrame | TaskResult) -> Readings:
        if isinstance(sample, Frame):
            sample = self.read_ahead(sample)
        if isinstance(sample, ReadFrame):
            return self._collect(sample.end_s)
        readings: Readings = {}
        for entry, cue in self._others:
            if isinstance(sample, entry.reads):
                readings |= cue.observe(sample)
                self._tell_others(*cue.notices())
        return readings

    def _collect(self, until_s: float) -> Readings:
        """Includes earlier frames that a pause kept back: one may have shown a new learner."""
        readings: Readings = {}
        while self._found and not self._found[0][0] > until_s:
            _, found, notices = self._found.popleft()
            readings |= found
            self._tell_others(*notices)
        return readings

    def _tell_others(self, *notices: Notice) -> None:
        for notice in notices:
            self.newcomers += isinstance(notice, NewLearner)
            for _, cue in self._others:
                cue.note(notice)

    def tell(self, notice: Notice) -> None:
        with self._watching:
            for _, cue in self._cues:
                cue.note(notice)

    def flush(self) -> Readings:
        with self._watching:
            return {row: each for _, cue in self._cues for row, each in cue.flush().items()}

    def advance(self, now_s: float) -> None:
        """Notes the time. The cues hear of it only when it matters, which is for a baseline."""
        self._now_s = now_s

    def take_baseline(self, now_s: float) -> None:
        self._now_s = now_s
        with self._watching:
            for _, cue in self._cues:
                cue.take_baseline()
                cue.advance(now_s)  # starts the time after which the request lapses

    def _baseline_states(self) -> list[tuple[CueEntry, CueReader[Any], BaselineState]]:
        with self._watching:
            for _, cue in self._cues:
                cue.advance(self._now_s)
            return [(entry, cue, cue.baseline_state) for entry, cue in self._cues]

    def adopt_baselines(self, rested: "Perception") -> None:
        """Uses the baselines that `rested` has taken from another part of the same recording."""
        for same, other, state in rested._baseline_states():
            for entry, cue in self._cues:
                if same is entry and state is BaselineState.TAKEN:
                    cue.adopt_baseline(other)

    def baselines(self) -> dict[SensorKind, BaselineState]:
        """Returns what has become of the latest request, for each sensor in use."""
        states = {entry.sensor: BaselineState.NOT_ASKED for entry, _ in self._cues if entry.sensor}
        for entry, _, state in self._baseline_states():
            if entry.sensor and state is not BaselineState.NOT_ASKED:
                states[entry.sensor] = state
        return states

    def measures(self, now_s: float) -> dict[str, float]:
        """Returns none if frames have been read far ahead: they would be of a later moment."""
        with self._watching:
            if self._found and self._found[-1][0] > now_s + _SAME_MOMENT_S:
                return {}
            return {name: x for _, cue in self._cues for name, x in cue.measures(now_s).items()}

    def features(self, now_s: float) -> dict[str, float]:
        with self._watching:
            return {name: x for _, cue in self._cues for name, x in cue.features(now_s).items()}
