"""Timestamped samples in, emotions out.

The engine reads no clock, and no file but its models. It ticks on a fixed grid of lesson time,
so the same samples give the same emotions at any speed.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from functools import partial

from affectd.commanding.self_reports import overridden
from affectd.common.evidence import Readings
from affectd.common.samples import Acting, ReadFrame, Sample, TaskResult
from affectd.cues.catalogue import rows_fed, unsensed_rows
from affectd.fusion.fuser import Fuser
from affectd.fusion.policy import MIN_GAP, AskPolicy, EventPolicy, ticks
from affectd.fusion.smoothing import TICK_S
from affectd.fusion.table import load_table
from affectd.fusion.vectors import Vector
from affectd.protocol.commands import Outcome, Standing
from affectd.protocol.events import CueExpressions, Emotion, Pad, States
from affectd.protocol.labels import Attention, Basis, Cue, SensorKind, State
from affectd.protocol.pad import Point, state_at
from affectd.unit.config import Config
from affectd.unit.engine.perception import Perception
from affectd.unit.engine.personalizer import Personalizer
from affectd.unit.engine.practice import Prompt

_EPSILON_S = 1e-4


class Engine:
    def __init__(
        self,
        lesson: str,
        config: Config,
        kinds: Set[SensorKind],
        weights: Mapping[Cue, float] | None = None,
        personalizer: Personalizer | None = None,
    ) -> None:
        table = load_table(rows_fed(), config.fusion.state_table)
        self._new_perception = partial(Perception, kinds, config.desk)
        self._new_fuser = partial(Fuser, table, config.fusion, weights or {})
        self.perception, self.fuser = self._new_perception(), self._new_fuser()
        self.muted = {cue for cue, weight in (weights or {}).items() if not weight}
        self._lesson = lesson
        self._personalizer = personalizer
        self._policy, self._asking = EventPolicy(), AskPolicy()
        self._report_holds = ticks(config.lesson.report_holds_s)
        self._report: tuple[int, Point, bool] | None = None
        self._prompt: Prompt | None = None
        self._acted_until_s = -math.inf
        self._wants_report = self.report_unsent = False
        self._tick = self._seq = 0
        self._since: tuple[State, int] = (State.UNKNOWN, 0)
        self.on_second: Callable[[Engine], None] | None = None
        """Called at each whole second of the lesson, for `seconds.second_of`."""

    @property
    def now_s(self) -> float:
        return self._tick * TICK_S

    def feed(self, sample: Sample | ReadFrame) -> list[Emotion]:
        emotions = self.advance(sample.end_s - 2 * _EPSILON_S)
        self.post(self.perception.observe(sample), sample.end_s)
        return emotions + self.advance(sample.end_s)

    def post(self, readings: Readings, now_s: float) -> None:
        """Gives evidence to fusion, less any that goes back into a practice prompt that is over."""
        if not self._prompt:
            readings = {
                row: evidence
                for row, evidence in readings.items()
                if evidence.time_s - evidence.covers_s >= self._acted_until_s
            }
        self.fuser.post(readings, now_s)

    def advance(self, time_s: float) -> list[Emotion]:
        """Lets time pass, which it must also do while no samples come."""
        emotions = []
        while self.now_s + TICK_S <= time_s + _EPSILON_S:
            self._step()
            if self._policy.due(self._tick, self._gist):
                emotions.append(self._publish())
        return emotions

    @property
    def _gist(self) -> Hashable:
        """All that an event is sent for, when it changes."""
        labels = self._since[0], self.fuser.expression.label, self.fuser.attention
        return labels, self._acted, self._report and self._report[0], self._wants_report

    @property
    def quiet_s(self) -> float:
        """For how long no event is to be expected. New evidence may bring one sooner."""
        if self._prompt or not self.fuser.settled:
            return 0.0
        return (self._policy.next_due(self._gist) - self._tick) * TICK_S

    def finish(self) -> Emotion:
        """A recording's closing event, a second after its end, when its last words have told."""
        self.post(self.perception.flush(), self.now_s)
        for _ in range(MIN_GAP):
            self._step()
        return self._publish()

    def play(self, samples: Iterable[Sample]) -> Iterator[Emotion]:
        for sample in samples:
            yield from self.feed(sample)
        yield self.finish()

    def skip_to(self, time_s: float) -> None:
        """Passes over a pause, without events."""
        self._tick = max(self._tick, math.floor(time_s / TICK_S))

    def end_sitting(self) -> None:
        """Drops all that was learnt about whoever sat there. Time and seq go on."""
        self.perception, self.fuser = self._new_perception(), self._new_fuser()
        self._report, self._prompt, self._since = None, None, (State.UNKNOWN, self._tick)
        if self._personalizer:
            self._personalizer.end_sitting()

    def report(self, point: Point, *, imagined: bool = False) -> None:
        self._report, self.report_unsent = (self._tick, point, imagined), True
        self._since = (state_at(point), self._tick)
        self._asking.answered(self._tick)
        self._wants_report = False

    def task(self, outcome: Outcome, time_on_task_s: float | None) -> None:
        self.post(
            self.perception.observe(TaskResult(self.now_s, outcome, time_on_task_s)), self.now_s
        )

    def practise(self, seconds: float) -> None:
        self._prompt = Prompt(self.now_s, seconds)
        self._acted_until_s = self._prompt.until_s
        self.perception.tell(Acting(self._acted_until_s))

    def take_baseline(self) -> None:
        self.perception.take_baseline(self.now_s)

    @property
    def _acted(self) -> CueExpressions | None:
        return self._prompt.expressions if self._prompt else None

    def _fuse(self) -> None:
        """An acted emotion says nothing about learning, neither now nor after the prompt."""
        if self._prompt and self.now_s > self._prompt.until_s + _EPSILON_S:
            self._prompt = None
            self.fuser.drop_acted(unsensed_rows())
        if self._prompt:
            self.fuser.listen(self.now_s)
            self._prompt.hear(self.fuser.heard)
        else:
            self.fuser.tick(self.now_s, self._ask_personal_model if self._personalizer else None)

    def _step(self) -> None:
        self._tick += 1
        self.perception.advance(self.now_s)
        self._fuse()
        if self._report and self._tick - self._report[0] > self._report_holds:
            self._report = None
            self._since = (self.fuser.state.label, self._tick)
        if not self._report and self.fuser.state.label is not self._since[0]:
            self._since = (self.fuser.state.label, self._tick)
        unsure = self._since[0] is State.UNKNOWN and self.fuser.attention is not Attention.ABSENT
        self._wants_report = self._asking.wants_report(self._tick, unsure and not self._prompt)
        if self.on_second and self._tick % ticks(1) == 0:
            self.on_second(self)

    def _ask_personal_model(self) -> Vector | None:
        assert self._personalizer
        return self._personalizer.step(self._tick, self.fuser, self.perception)

    def _publish(self) -> Emotion:
        emotion = self.emotion()
        self._seq, self.report_unsent = self._seq + 1, False
        return emotion

    def emotion(self) -> Emotion:
        """What an event would say now."""
        fuser, (state, since) = self.fuser, self._since
        sensed = Emotion(
            lesson=self._lesson,
            seq=self._seq,
            offset_s=self.now_s,
            state=state,
            confidence=fuser.state.confidence,
            since_s=(self._tick - since) * TICK_S,
            basis=Basis.POPULATION,
            states=States(*fuser.states),
            expression=fuser.expression.label,
            attention=fuser.attention,
            pad=Pad(*fuser.pad),
            cues=fuser.cues,
            wants_report=self._wants_report,
            expressions=self._acted,
        )
        if self._report:
            return overridden(sensed, *self._report[1:])
        return self._personalizer.sign(sensed) if self._personalizer else sensed

    def standings(self) -> dict[Cue, Standing]:
        standings = {cue: self.fuser.standing(cue, self._since[0]) for cue in Cue}
        return standings | ({Cue.SELF_REPORT: Standing.SUPPORTS} if self._report else {})
