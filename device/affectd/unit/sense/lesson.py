"""One lesson: its engine, its open sensors, and the commands that make sense only within it."""

import math
import secrets
import time
from collections.abc import Callable, Iterator, Sequence, Set
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from functools import partial
from operator import attrgetter

from affectd.commanding import self_reports
from affectd.commanding.permit import Permit
from affectd.common.samples import Frame, ReadFrame, Sample, Spare
from affectd.fusion.smoothing import TICK_S
from affectd.learner.examples import Example
from affectd.learner.personal import PersonalModel
from affectd.protocol import commands
from affectd.protocol.commands import Error, Personal, Result
from affectd.protocol.events import Emotion
from affectd.protocol.labels import Attention, Cue, SensorKind
from affectd.protocol.status import PausedBy, Spared
from affectd.sensors.base import Sensor
from affectd.sensors.frame_thread import GATHER_S
from affectd.sensors.rig import Rig
from affectd.unit.config import Config
from affectd.unit.engine.engine import Engine
from affectd.unit.engine.perception import Perception
from affectd.unit.engine.personalizer import Personalizer
from affectd.unit.link import Observation
from affectd.unit.sense.learner_records import LearnerRecords
from affectd.unit.sense.pilot_keeper import PilotKeeper
from affectd.unit.sense.shedding import BEHIND_S, Shedder

# While a recording's samples come, they alone move the engine on, which makes a replay equal an
# analysis. The clock follows behind, for when they stop: by BEHIND_S, or by this after the last.
_ENDED_LAG_S = 1.0
_ALMOST_A_TICK_S = 0.99 * TICK_S
_FRAME_LATE_S = 1.5 * TICK_S
_RESTING_S = GATHER_S + _FRAME_LATE_S


class Lesson:
    def __init__(
        self,
        start: commands.StartLesson,
        permit: Permit,
        config: Config,
        rig: Rig,
        records: LearnerRecords,
        clock: Callable[[], float],
    ) -> None:
        self.id = secrets.token_hex(8)
        self.subject, self.permit = start.subject, permit
        self._rig, self._records, self._clock = rig, records, clock
        self._devices: Sequence[Sensor] = [s for s in rig.sensors if s.kinds <= set(start.sensors)]
        self.sensors = tuple(sorted({kind for device in self._devices for kind in device.kinds}))
        reports_only = config.law.banned and not self.sensors
        weights = start.weights | ({Cue.ACTIVITY: 0} if reports_only else {})
        self._personalizer = Personalizer() if start.store else None
        self._training: Future[PersonalModel | None] | None = None
        if start.store:
            self._training = records.train(self.subject)
        self._engine = Engine(self.id, config, set(self.sensors), weights, self._personalizer)
        self.pilot: PilotKeeper | None = None
        if start.pilot:
            whose = self.subject, self.id, permit
            self.pilot = PilotKeeper(*whose, self._engine, records.pilot, clock)
        self._interpreter = self_reports.ReportInterpreter()
        permit.origin_s = clock()  # after the models have loaded
        self._shedder = Shedder(live=rig.live)
        self._told_to_spare: tuple[Spared, ...] = ()
        self._held: list[Sample | ReadFrame] = []
        self._frame_s = -math.inf  # of the newest one that has been read
        self._paused_by: Set[PausedBy] | None = None  # None until the first `apply`
        self._sitting, self._watched_s = False, permit.origin_s

    def apply(self, paused_by: Set[PausedBy]) -> None:
        """Closes the sensors if there is any reason to, and otherwise has them open."""
        before, self._paused_by = self._paused_by, paused_by
        if paused_by or not self._rig.is_open:
            self._rig.close()
            self._held = []
        if self.pilot:
            changed = self._seat_may_have_changed(paused_by)
            self.pilot.apply(paused=bool(paused_by), seat_may_have_changed=changed)
        if PausedBy.BUTTON in paused_by:  # whoever presses it is at the desk
            self.permit.note_seat(False, self._clock())
        if self._rig.is_open:
            self._watched_s = self._clock()
        elif self._sitting and self._seat_may_have_changed(paused_by):
            self._sitting, self._interpreter = False, self_reports.ReportInterpreter()
            self._engine.end_sitting()
            self._told_to_spare = ()
        if not (paused_by or self._rig.is_open):
            self._sitting, self._watched_s = True, self._clock()
            # At first not by the clock, which a busy machine has moved on.
            self._engine.skip_to(0 if before is None else self.now_s)
            read = partial(self._read_frames, self._engine.perception)
            self._rig.open(self._devices, self.permit.origin_s, read)

    def _read_frames(
        self, perception: Perception, waiting: list[Sample]
    ) -> Iterator[Sample | ReadFrame]:
        """Runs on the camera's own thread."""
        for sample in self._shedder.affordable(waiting, self.now_s):
            yield perception.read_ahead(sample) if isinstance(sample, Frame) else sample

    def _seat_may_have_changed(self, paused_by: Set[PausedBy]) -> bool:
        """Closed sensors cannot see who comes or goes, so a long pause is like an empty seat."""
        unwatched_s = self._clock() - self._watched_s
        return PausedBy.EMPTY_SEAT in paused_by or unwatched_s >= self.permit.empty_seat_s

    @property
    def now_s(self) -> float:
        return self._clock() - self.permit.origin_s

    def step(self) -> list[Observation]:
        if not self._rig.is_open:
            return []
        if self._personalizer and self._training and self._training.done():
            self._personalizer.model, self._training = self._training.result(), None
        now_s, running = self.now_s, self._rig.running  # first: its last samples may yet come
        reading = self._rig.live and self._rig.has_unread_frames
        samples = self._rig.drain()
        frames_s = [sample.end_s for sample in samples if isinstance(sample, ReadFrame)]
        self._frame_s = max([self._frame_s, *frames_s])
        # Fusion waits for a slow camera thread. Its evidence would otherwise be stale on arrival.
        limit_s = max(self._frame_s + _ALMOST_A_TICK_S, now_s - BEHIND_S) if reading else math.inf
        emotions = self._feed(samples, limit_s)
        emotions += self._engine.advance(
            min(limit_s, self._horizon_s(running or bool(samples), now_s))
        )
        if frames_s:
            self.permit.note_seat(self._engine.fuser.attention is Attention.ABSENT, self._clock())
            self._note_delay(self.now_s - self._frame_s)
        self._rig.gather_frames(self._at_rest)
        return [self._stamp(emotion) for emotion in emotions]

    @property
    def _at_rest(self) -> bool:
        """Whether live samples may gather for a moment, because no event waits for them."""
        return self._rig.live and not self._shedder.late and self._engine.quiet_s > _RESTING_S

    def _note_delay(self, delay_s: float) -> None:
        self._shedder.note_delay(delay_s, self.now_s)
        if self.spared != self._told_to_spare:
            self._told_to_spare = self.spared
            self._engine.perception.tell(Spare(frozenset(self.spared)))

    def _feed(self, samples: list[Sample | ReadFrame], limit_s: float = math.inf) -> list[Emotion]:
        """Feeds the engine in time order. What ends after `limit_s` waits for a later call."""
        waiting = sorted([*self._held, *samples], key=attrgetter("end_s"))
        self._held = [sample for sample in waiting if sample.end_s > limit_s]
        due = waiting[: len(waiting) - len(self._held)]
        return [emotion for sample in due for emotion in self._engine.feed(sample)]

    def _horizon_s(self, playing: bool, now_s: float) -> float:
        """How far the engine may go. A live frame does not wait for the tick that it falls in."""
        if self._devices and not self._rig.live:
            return now_s - (BEHIND_S if playing else _ENDED_LAG_S)
        return max(now_s, self._frame_s + _ALMOST_A_TICK_S)

    @property
    def wait_s(self) -> float:
        """How long the next step can wait, if no sample announces itself."""
        if self._at_rest:
            return _RESTING_S
        if SensorKind.CAMERA in self.sensors or (self._devices and not self._rig.live):
            return _FRAME_LATE_S
        return min(TICK_S, max(0, self._engine.now_s + TICK_S - self.now_s))

    @property
    def shed(self) -> int:
        return self._shedder.shed

    @property
    def spared(self) -> tuple[Spared, ...]:
        return self._shedder.spared

    def finish(self) -> list[Observation]:
        """Returns a recording's last events, once the closing one's time has come."""
        emotions = self._feed(self._rig.drain())
        emotions.append(self._engine.finish())
        time.sleep(max(0, emotions[-1].offset_s - self.now_s))
        return [self._stamp(emotion) for emotion in emotions]

    def last_words(self) -> list[Observation]:
        """Returns the event of a report that was made just before the end, if there is one."""
        return [self._stamp(self._engine.finish())] if self._engine.report_unsent else []

    def _stamp(self, emotion: Emotion) -> Observation:
        ago = timedelta(seconds=max(0, self.now_s - emotion.offset_s))
        return Observation(self.subject, datetime.now(UTC) - ago, emotion)

    def obey(self, command: commands.SensingCommand) -> Result | Error | None:
        match command:
            case commands.TakeBaseline():
                if not command.check:
                    self._engine.take_baseline()
                return commands.Baselines(self._engine.perception.baselines())
            case commands.TaskOutcome():
                self._engine.task(command.outcome, command.time_on_task_s)
            case commands.PracticePrompt():
                self._engine.practise(command.seconds)
            case commands.SelfReport():
                return self._take_report(command)
            case commands.AskEstimate():
                engine = self._engine
                return commands.Estimate(engine.emotion(), engine.standings(), self._personal)
        return None

    @property
    def _personal(self) -> Personal:
        if self._personalizer is None:
            return Personal.OFF
        return Personal.VOTING if self._personalizer.model else Personal.NEEDS_MORE_REPORTS

    def _take_report(self, report: commands.SelfReport) -> commands.Understood:
        point, now_s = self_reports.point_of(report), self.now_s
        if self._personalizer and (context := self._personalizer.recent.mean()):
            superseded = self._training
            self._training = self._records.train(self.subject, Example(time.time(), point, context))
            if superseded:
                superseded.cancel()
        self._engine.report(point, imagined=report.imagined)
        if self.pilot:
            self.pilot.note_report()
        return self._interpreter.understand(report, now_s, self._personal)
