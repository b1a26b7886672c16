"""Answers for a clip or for its utterances, from the same code as a live microphone."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from affectd.common.samples import Sound
from affectd.cues.voice.classifier import Classifier, VoiceReading
from affectd.cues.voice.gate import SpeechDetector
from affectd.cues.voice.segmenter import Segmenter, Utterance
from affectd.learner.voice_normal import Usual

_OVERLAP_S = 0.15  # the windows of one long utterance overlap by more than this


class HeardUtterance(NamedTuple):
    start_s: float
    end_s: float
    reading: VoiceReading


class ClipListener:
    def __init__(self) -> None:
        self._segmenter = Segmenter(SpeechDetector())
        self._classifier = Classifier()
        self.labels = self._classifier.labels

    def windows(self, sounds: Iterable[Sound]) -> Iterator[Utterance]:
        for sound in sounds:
            yield from self._segmenter.feed(sound)
        yield from self._segmenter.flush()

    def listen(self, sounds: Iterable[Sound]) -> VoiceReading | None:
        """None when the clip holds no speech."""
        total = None
        for opinion in filter(None, map(self._classifier.judge, self.windows(sounds))):
            total = VoiceReading.pooled([total, opinion]) if total else opinion
        return total

    def utterances(self, sounds: Iterable[Sound]) -> Iterator[HeardUtterance]:
        """Yields each stretch of speech between two pauses."""
        held = None
        for window in self.windows(sounds):
            if (reading := self._classifier.judge(window)) is None:
                continue
            start_s = max(0.0, window.start_s)
            if held and start_s < held.end_s - _OVERLAP_S:
                start_s, reading = held.start_s, VoiceReading.pooled([held.reading, reading])
            elif held:
                yield held
            held = HeardUtterance(start_s, window.speech_end_s, reading)
        if held:
            yield held


def baseline_of(neutral: Iterable[VoiceReading]) -> Usual | None:
    return Usual.of(list(neutral))
