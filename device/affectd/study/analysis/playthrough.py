"""Plays one recording through the engine, with its offsets, its baseline and its tasks."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from affectd.common.errors import InputError
from affectd.common.samples import Sample, TaskResult
from affectd.protocol.commands import Outcome
from affectd.protocol.events import Emotion
from affectd.protocol.labels import BaselineState, SensorKind
from affectd.sensors.files.playback import Playback
from affectd.study.analysis.recording import Recording
from affectd.unit.config import Config
from affectd.unit.engine.engine import Engine
from affectd.unit.engine.perception import Perception
from affectd.unit.engine.seconds import Second, second_of

log = logging.getLogger(__name__)

Watcher = Callable[[Engine, Sample], None]
"""Is called after the engine has taken in each sample."""

_PADDING_S = 0.11  # what a sound encoder adds to a file's end does not begin a new second
_EVERY_REQUEST_LAPSES_S = 3600
# The voice needs the lips. EEG is apart, since asking the others again would restart its minute.
_REST_TOGETHER = ({SensorKind.CAMERA, SensorKind.MICROPHONE}, {SensorKind.EEG})
_WANTED = {
    SensorKind.CAMERA: "a clear face for 3 s",
    SensorKind.MICROPHONE: "three utterances within 25 s",
    SensorKind.EEG: "enough clean EEG",
}


class Playthrough:
    """Refuses a bad file at once. `length_s` is what the files state, if they do."""

    def __init__(self, recording: Recording, tasks: Sequence[TaskResult], config: Config) -> None:
        self._recording, self._tasks, self._config = recording, tasks, config
        video, audio, eeg = recording.video, recording.audio, recording.eeg
        self._playback = Playback.of(video, audio, eeg, config.eeg.channels, recording.eeg_stream)
        sound_s = recording.audio_offset_s
        if sound_s is None:
            sound_s = 0.0 if audio else recording.video_offset_s
        begins_s = {
            SensorKind.CAMERA: recording.video_offset_s,
            SensorKind.MICROPHONE: sound_s,
            SensorKind.EEG: recording.eeg_offset_s,
        }
        self._begins_s = {kind: begins_s[kind] for kind in self._playback.files}
        self.length_s = self._playback.length_s

    def play(self, watchers: Sequence[Watcher] = ()) -> Iterator[Emotion | Second]:
        """Yields the events, and the record of each second. Each kind comes in order."""
        engine = Engine("analysis", self._config, self._playback.kinds)
        if self._recording.baseline_s:
            self._take_baselines(engine.perception, *self._recording.baseline_s)
        seconds: list[Second] = []
        engine.on_second = lambda engine: seconds.append(second_of(engine))
        tasks, end_s, sensed = deque(self._tasks), 0.0, set()
        for sample in self._playback.aligned(self._begins_s):
            while tasks and tasks[0].time_s < sample.end_s:
                task = tasks.popleft()
                yield from engine.advance(task.time_s)
                engine.task(Outcome(task.outcome), task.time_on_task_s)
            yield from engine.feed(sample)
            yield from seconds
            seconds.clear()
            end_s = sample.end_s
            sensed.add(type(sample))
            for watcher in watchers:
                watcher(engine, sample)
        if len(sensed) < len(self._begins_s) and min(self._begins_s.values()) < 0:
            raise InputError(f"{self._name}: with its offset, a file ends before the lesson starts")
        if self._recording.tasks and len(tasks) == len(self._tasks):
            log.warning(
                "%s: no task in %s falls within it; check the subject and the start",
                *(self._name, self._recording.tasks),
            )
        last_words = engine.perception.flush()
        engine.post(last_words, engine.now_s)
        yield engine.finish()
        if last_words or end_s < 1 or end_s - (seconds[0]["offset_s"] - 1) > _PADDING_S:
            yield from seconds

    @property
    def _name(self) -> object:
        return self._recording.main_file

    def _take_baselines(self, perception: Perception, from_s: float, to_s: float) -> None:
        """Reads the span of rest first, so that it also holds for all that comes before it."""
        sampled = False
        for together in _REST_TOGETHER:
            if kinds := together & self._playback.kinds:
                sampled |= self._rest(perception, kinds, from_s, to_s)
        if not sampled:
            raise InputError(f"{self._name}: the baseline lies outside the recording")
        for kind, state in perception.baselines().items():
            if state is not BaselineState.TAKEN:
                log.warning(
                    "%s: no baseline for the %s, which needs %s in the span",
                    *(self._name, kind, _WANTED[kind]),
                )

    def _rest(
        self, perception: Perception, kinds: set[SensorKind], from_s: float, to_s: float
    ) -> bool:
        resting, sampled = Perception(kinds, self._config.desk), False
        resting.take_baseline(0.0)
        begins_s = {kind: self._begins_s[kind] - from_s for kind in kinds}
        for sample in self._playback.aligned(begins_s, to_s - from_s):
            sampled = True
            resting.advance(sample.end_s)
            if BaselineState.NOT_TAKEN in resting.baselines().values():
                resting.take_baseline(sample.end_s)  # a request lapses sooner than a span may end
            resting.observe(sample)
            perception.adopt_baselines(resting)
        resting.flush()
        resting.advance(to_s - from_s + _EVERY_REQUEST_LAPSES_S)
        perception.adopt_baselines(resting)
        return sampled
