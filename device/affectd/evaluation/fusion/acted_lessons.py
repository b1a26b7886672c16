"""Lessons in which actors stand in for learners: calm speech, broken by spells of one emotion.

Each goes through the engine once. What the voice cue said is kept, so that fusion can be run on it
again with any state table.
"""

import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from affectd.common.evidence import Evidence, Readings
from affectd.common.samples import SOUND_RATE_HZ, Sound
from affectd.cues.voice.gate import BLOCK
from affectd.evaluation.voice.corpora import Clip
from affectd.evaluation.voice.desk import SCORED_FROM_S, SPELL_STATES
from affectd.fusion.smoothing import TICK_S
from affectd.protocol.labels import Expression, SensorKind, State
from affectd.scoring.metrics import Array
from affectd.sensors.files.recording import read_clip
from affectd.settings.fusion import FusionSettings
from affectd.unit.config import Config
from affectd.unit.engine.engine import Engine
from affectd.unit.engine.seconds import Second, second_of

_OPENING_CLIPS, _SPAN_CLIPS = 12, 8
_PAUSE = np.zeros(SOUND_RATE_HZ, np.float32)


class ActedLesson(msgspec.Struct, frozen=True):
    """`spans` are start, end and the acted state. `posts` are what the cues said, and when."""

    actor: str
    spans: list[tuple[float, float, State]]
    posts: list[tuple[float, dict[str, Evidence]]]


class _NotingEngine(Engine):
    def __init__(self) -> None:
        super().__init__("evaluation", Config(), {SensorKind.MICROPHONE})
        self.posts: list[tuple[float, Readings]] = []

    def post(self, readings: Readings, now_s: float) -> None:
        if readings:
            self.posts.append((now_s, readings))
        super().post(readings, now_s)


def _script(clips: Sequence[Clip]) -> Iterator[tuple[State, list[Path]]]:
    """Yields calm spans and spells in turn. Each actor has the spells in an order of their own."""
    rng = np.random.default_rng(zlib.crc32(clips[0].speaker.encode()))

    def drawn(label: Expression, count: int) -> list[Path]:
        own = [clip.path for clip in clips if clip.label is label]
        return [own[index] for index in np.resize(rng.permutation(len(own)), count)]

    spells = list(SPELL_STATES.items())
    for turn, index in enumerate(rng.permutation(len(spells))):
        yield State.NEUTRAL, drawn(Expression.NEUTRAL, _SPAN_CLIPS if turn else _OPENING_CLIPS)
        yield spells[index][1], drawn(spells[index][0], _SPAN_CLIPS)


def acted_lesson(clips: Sequence[Clip]) -> ActedLesson:
    """Plays one actor's clips to the engine, as a lesson of about five minutes."""
    read, parts, spans, end_s = cache(read_clip), [], [], 0.0
    for state, paths in _script(clips):
        parts.append(np.concatenate([part for path in paths for part in (read(path), _PAUSE)]))
        start_s, end_s = end_s, end_s + len(parts[-1]) / SOUND_RATE_HZ
        spans.append((start_s, end_s, state))
    return _played(clips[0].speaker, spans, np.concatenate(parts))


def calm_lesson(clips: Sequence[Clip]) -> ActedLesson:
    """Plays a reader's clips to the engine. All the time that is scored counts as neutral."""
    pcm = np.concatenate([read_clip(clip.path) for clip in clips])
    spans = [(float(SCORED_FROM_S), len(pcm) / SOUND_RATE_HZ, State.NEUTRAL)]
    return _played(clips[0].speaker, spans, pcm)


def _played(actor: str, spans: list[tuple[float, float, State]], pcm: Array) -> ActedLesson:
    engine = _NotingEngine()
    for start in range(0, len(pcm), BLOCK):
        engine.feed(Sound(start / SOUND_RATE_HZ, pcm[start : start + BLOCK]))
    return ActedLesson(actor, spans, engine.posts)


def seconds_of(lesson: ActedLesson, state_table: Path | None = None) -> list[Second]:
    """Runs the engine on the lesson's evidence, and returns the rows of its table of seconds."""
    config, seconds = Config(fusion=FusionSettings(state_table=state_table)), list[Second]()
    engine = Engine(lesson.actor, config, set())
    engine.on_second = lambda engine: seconds.append(second_of(engine) | {"subject": lesson.actor})
    for now_s, readings in lesson.posts:
        engine.advance(now_s - TICK_S / 2)  # what comes with a tick is posted before it
        engine.post(readings, now_s)
    engine.advance(lesson.spans[-1][1])
    return seconds
