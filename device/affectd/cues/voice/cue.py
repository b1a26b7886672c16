"""The voice cue: sound in, evidence about the learner's expression out."""

import math
from collections.abc import Iterable
from copy import deepcopy

from affectd.common.evidence import Evidence, Readings
from affectd.common.probability import normalised, softmax
from affectd.common.samples import Acting, Mouth, NewLearner, Notice, Sound
from affectd.cues.base import CueReader
from affectd.cues.voice.classifier import Classifier, VoiceReading
from affectd.cues.voice.gate import SpeechDetector
from affectd.cues.voice.mood import Mood
from affectd.cues.voice.segmenter import Segmenter, Utterance
from affectd.cues.voice.speaker import Lips, credit_by_level
from affectd.learner.voice_normal import VoiceNormal
from affectd.protocol.labels import BaselineState, Cue, Expression

STRANGER_QUALITY = 0.6  # the share of its quality that evidence keeps while no normal is known
# The state table makes each emotion this much rarer than neutral. So a mood is reported without
# that part of its odds, and a calm voice does not drown a plain expression of the face.
BASE_RATE = 0.15


class VoiceCue(CueReader[Sound]):
    """One per lesson. It reads no clock, and keeps no sound beyond the utterance in progress."""

    def __init__(self) -> None:
        self._segmenter = Segmenter(SpeechDetector())
        self._classifier = Classifier()
        self._lips = Lips()
        self._normal, self._mood = VoiceNormal(), self._calm_mood()
        self._acting_until_s = -math.inf
        self._adopted: VoiceNormal | None = None

    def observe(self, sound: Sound) -> Readings:
        """The evidence on speech that this sound completes: the latest, if there are several."""
        self.advance(sound.time_s)
        return self._latest(self._segmenter.feed(sound))

    def advance(self, now_s: float) -> None:
        self._normal.advance(now_s)

    def note(self, notice: Notice) -> None:
        match notice:
            case Mouth():
                self.see(notice)
            case NewLearner():
                self.forget_speaker()
            case Acting():
                self._acting_until_s = notice.until_s

    def see(self, mouth: Mouth) -> None:
        self._lips.see(mouth)

    def flush(self) -> Readings:
        return self._latest(self._segmenter.flush())

    def take_baseline(self) -> None:
        self._normal.ask()

    def adopt_baseline(self, rested: "VoiceCue") -> None:
        self._normal = self._adopted = deepcopy(rested._normal)

    @property
    def baseline_state(self) -> BaselineState:
        return self._normal.request

    def forget_speaker(self) -> None:
        """Someone else may have sat down. A request for a baseline that is still open is theirs."""
        waiting = self.baseline_state is BaselineState.TAKING
        self._normal, self._mood = self._adopted or VoiceNormal(), self._calm_mood()
        if waiting:
            self.take_baseline()

    def _calm_mood(self) -> Mood:
        labels = self._classifier.labels
        return Mood(len(labels), labels.index(Expression.NEUTRAL))

    def _latest(self, windows: Iterable[Utterance]) -> Readings:
        judged = [evidence for window in windows if (evidence := self._judge(window))]
        return {Cue.VOICE.value: judged[-1]} if judged else {}

    def _judge(self, window: Utterance) -> Evidence | None:
        # Lips come first, so that other people's speech never reaches the encoder.
        credit = self._lips.credit(window)
        if credit == 0 or not (reading := self._classifier.judge(window)):
            return None
        return self._weigh(reading, window.start_s, window.speech_end_s, credit)

    def _weigh(
        self, reading: VoiceReading, start_s: float, end_s: float, credit: float | None
    ) -> Evidence | None:
        normal = self._normal
        if credit is None:
            credit = credit_by_level(reading.level_db, normal.level_db)
        logits, trust, quality = reading.against(normal.usual), normal.trust, reading.quality
        shares = softmax(logits.astype(float))
        if start_s >= self._acting_until_s:
            normal.hear(end_s, reading, faint=not credit)
            if credit and trust:
                rates = [BASE_RATE if x is Expression.NEUTRAL else 1 for x in reading.labels]
                shares = normalised(self._mood.hear(end_s, logits, quality) * rates)
            quality *= STRANGER_QUALITY + (1 - STRANGER_QUALITY) * trust
        probabilities = dict(zip(reading.labels, shares.tolist(), strict=True))
        return Evidence(end_s, probabilities, credit * quality, end_s - start_s) if credit else None
