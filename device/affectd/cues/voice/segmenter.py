"""Cuts a stream of sound into windows of speech. How the stream was chunked makes no difference."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from affectd.common.samples import SOUND_RATE_HZ, Sound
from affectd.cues.voice.gate import BLOCK, BLOCK_S, Block
from affectd.cues.voice.mel import FRAME_RATE_HZ, OVERLAP, Floats

START_PROBABILITY = 0.6
GO_ON_PROBABILITY = 0.35
# Lengths, in blocks of 0.1 s.
LEAD_IN = 2  # the gate needs a moment to be sure
TAIL = 1
PAUSE = 3  # this much quiet ends an utterance, and so sets the delay of the answer
MIN_SPEECH = 4
WINDOW = 40
WINDOW_OVERLAP = 5
# A live microphone's timestamps jitter. A larger jump means that sound was dropped.
MAX_JITTER_S = 0.08
# Resampling puts ripple and overshoot on a flat top, so "at the peak" has to be generous.
_NEAR_PEAK, _PEAK_QUANTILE = 0.8, 0.995


class SpeechGate(Protocol):
    def speech_probability(self, block: Block, *, awake: bool) -> float: ...

    def reset(self) -> None: ...


@dataclass(frozen=True)
class Utterance:
    """An utterance, or a part of a long one, with a little of the sound around it."""

    power: Floats = field(repr=False)
    end_s: float
    speech_end_s: float
    speech_s: float
    peak_share: float

    @property
    def start_s(self) -> float:
        return self.end_s - len(self.power) / FRAME_RATE_HZ

    @classmethod
    def of(cls, blocks: Sequence[Block], speech_end_s: float, speech_blocks: int) -> "Utterance":
        size = np.abs(np.concatenate([block.pcm[OVERLAP:] for block in blocks]))
        # Flat tops at any level, since a driver may turn down what the converter has clipped.
        rank = round(_PEAK_QUANTILE * (len(size) - 1))
        peak = np.partition(size, rank)[rank]
        peak_share = np.count_nonzero(size >= _NEAR_PEAK * peak) / len(size)
        power = np.concatenate([block.power for block in blocks])
        return cls(power, blocks[-1].end_s, speech_end_s, speech_blocks * BLOCK_S, peak_share)


class Segmenter:
    """Holds at most one window of sound, and drops it as soon as it has been handed on."""

    def __init__(self, gate: SpeechGate) -> None:
        self._gate = gate
        self._start_stream()

    def _start_stream(self) -> None:
        self._gate.reset()
        self._pending = [np.zeros(OVERLAP, np.float32)]
        self._next_s: float | None = None
        self._blocks: deque[tuple[Block, bool]] = deque()
        self._quiet = PAUSE
        self._unreported = 0

    def feed(self, sound: Sound) -> Iterator[Utterance]:
        if self._next_s is not None and abs(sound.time_s - self._next_s) > MAX_JITTER_S:
            yield from self.flush()
        self._next_s = sound.time_s + len(sound.pcm) / SOUND_RATE_HZ
        self._pending.append(sound.pcm)
        if sum(map(len, self._pending)) >= OVERLAP + BLOCK * self._blocks_to_next_cut():
            yield from self._work_off(self._next_s)

    def _blocks_to_next_cut(self) -> int:
        """No window can end any sooner. Until then sound waits, as it costs less in one go."""
        if self._quiet >= PAUSE:
            return MIN_SPEECH + PAUSE
        return min(PAUSE - self._quiet, WINDOW - len(self._blocks))

    def _work_off(self, until_s: float) -> Iterator[Utterance]:
        pcm = np.concatenate(self._pending, dtype=np.float32)
        if not np.abs(pcm).max() < 100:  # written so that NaN fails it too
            pcm = np.nan_to_num(pcm).clip(-100, 100)
        used = (len(pcm) - OVERLAP) // BLOCK * BLOCK
        self._pending = [pcm[used:].copy()]
        for start in range(0, used, BLOCK):
            end = start + OVERLAP + BLOCK
            # Rounded, so that the order in which chunk lengths were added up leaves no trace.
            end_s = round(until_s - (len(pcm) - end) / SOUND_RATE_HZ, 6)
            if window := self._step(Block(end_s, pcm[start:end].copy())):
                yield window

    def flush(self) -> Iterator[Utterance]:
        """Ends the stream, and with it any utterance in progress."""
        waiting = [] if self._next_s is None else list(self._work_off(self._next_s))
        window = self._cut()
        self._start_stream()
        yield from filter(None, [*waiting, window])

    def _step(self, block: Block) -> Utterance | None:
        talking = self._quiet < PAUSE
        probability = self._gate.speech_probability(block, awake=talking)
        speech = probability >= (GO_ON_PROBABILITY if talking else START_PROBABILITY)
        self._blocks.append((block, speech))
        self._unreported += speech
        self._quiet = 0 if speech else self._quiet + 1
        if self._quiet >= PAUSE:
            window = self._cut()
            self._keep(LEAD_IN)
        elif len(self._blocks) >= WINDOW:
            window = self._cut()
            self._keep(WINDOW_OVERLAP)
        else:
            window = None
        return window

    def _cut(self) -> Utterance | None:
        unreported, self._unreported = self._unreported, 0
        if not unreported:
            return None
        spoken = [index for index, (_, speech) in enumerate(self._blocks) if speech]
        if len(spoken) < MIN_SPEECH:
            return None
        blocks = [block for block, _ in self._blocks][: spoken[-1] + 1 + TAIL]
        return Utterance.of(blocks, blocks[spoken[-1]].end_s, len(spoken))

    def _keep(self, count: int) -> None:
        while len(self._blocks) > count:
            self._blocks.popleft()
