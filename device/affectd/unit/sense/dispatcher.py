"""A real unit's lessons: their sensors, the learner store, and the events that await the uplink."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Set

from msgspec.structs import replace

from affectd.commanding.dispatch import Dispatcher
from affectd.commanding.permit import Permit
from affectd.common.errors import InputError
from affectd.protocol import commands
from affectd.protocol.commands import Command, Error, Reply
from affectd.protocol.labels import SensorKind
from affectd.protocol.status import Alert, PausedBy, PilotState, raised
from affectd.sensors.rig import Rig
from affectd.unit.config import Config
from affectd.unit.link import Health, Observation
from affectd.unit.sense.learner_records import LearnerRecords
from affectd.unit.sense.lesson import Lesson

log = logging.getLogger(__name__)

MAX_WAITING = 10_000
_EXPIRE_EVERY_S = 600  # often enough for a unit that is on for one lesson a day
_LAST_EVENT_S = 3.0  # lets a lesson that runs for its longest time deliver its last events


class SenseDispatcher(Dispatcher[Lesson]):
    """In a replay, neither a lost broker nor an empty seat pauses a lesson."""

    def __init__(
        self,
        config: Config,
        rig: Rig,
        *,
        replay: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        empty_seat_s = math.inf if replay else config.lesson.empty_seat_s
        super().__init__(clock, config.lesson.max_minutes * 60, empty_seat_s)
        self.waiting: deque[Observation] = deque(maxlen=MAX_WAITING)
        self._config, self._rig = config, rig
        self._records = LearnerRecords(config)
        self._to_erase: set[str] = set()
        self._to_erase_of_pilot: set[str] = set()
        self._expiry_s: dict[str, float] = {}  # of each lesson without consent to store
        self._logged: Set[PausedBy] = set()
        self._dropped = 0
        self._expired_s = -math.inf
        self.contact_until_s = math.inf if replay else -math.inf

    def note_contact(self, until_s: float, twin: bool) -> None:
        """An uplink that has just restarted knows of no contact, and takes none away."""
        self.contact_until_s, self.twin = max(self.contact_until_s, until_s), twin

    def step(self) -> None:
        self._rig.panel.mend()
        self.enforce()
        if self.current:
            self._queue(self.current.step())
        if self._clock() - self._expired_s > _EXPIRE_EVERY_S:
            self._expired_s = self._clock()
            self._records.expire()

    def _queue(self, observations: Iterable[Observation]) -> None:
        for observation in observations:
            self._dropped += len(self.waiting) == MAX_WAITING
            self.waiting.append(observation)

    def next_waiting(self) -> Observation:
        """The oldest event, with the time that it has left to be delivered in."""
        oldest = self.waiting[0]
        if (expiry_s := self._expiry_s.get(oldest.emotion.lesson)) is None:
            return oldest
        return replace(oldest, expires_s=max(0, math.floor(expiry_s - self._clock())))

    @property
    def health(self) -> Health:
        panel, sensors = self._rig.panel, self._rig.health()
        spared = self.current.spared if self.current else ()
        alerts = {
            Alert.PAUSED_BY_BUTTON: panel.paused,
            Alert.PANEL_FAULT: panel.fault,
            Alert.STORE_FAILED: self._records.failed,
            Alert.SHORT_OF_CPU: spared,
        }
        if self.current and self.current.shed:
            camera = sensors[SensorKind.CAMERA]
            sensors[SensorKind.CAMERA] = replace(camera, dropped=camera.dropped + self.current.shed)
        return Health(
            self.phase,
            sensors,
            self._dropped,
            raised(alerts),
            self.terms,
            self.paused_by,
            panel.has_button,
            self.current.pilot.state if self.current and self.current.pilot else PilotState.OFF,
            spared,
        )

    def obey_all(self, waiting: list[Command]) -> list[Reply]:
        """Carries them out in order. The store's erasures come last, so that no stop waits."""
        replies, erased = [], True
        for command in waiting:
            if isinstance(command, commands.StartLesson):  # which may read the store
                erased &= self._erase_from_store()
            try:
                replies.append(self.obey(command))
            except InputError as error:  # a model, the state table or the store is unreadable
                log.error("a command failed: %s", error)
                replies.append(commands.reply_to(command.id, Error.STORAGE_FAILED))
        self.enforce()
        erased &= self._erase_from_store()
        return [
            commands.reply_to(command.id, Error.STORAGE_FAILED)
            if isinstance(command, commands.Forget) and not erased
            else reply
            for command, reply in zip(waiting, replies, strict=True)
        ]

    def _erase_from_store(self) -> bool:
        subjects, self._to_erase = self._to_erase, set()
        of_pilot, self._to_erase_of_pilot = self._to_erase_of_pilot, set()
        erased = not subjects or self._records.forget(subjects)
        return (not of_pilot or self._records.pilot.forget(of_pilot)) and erased

    def _held_by_panel(self) -> set[PausedBy]:
        panel = self._rig.panel
        holds = {PausedBy.BUTTON: panel.paused, PausedBy.PANEL_FAULT: bool(panel.fault)}
        return {reason for reason, held in holds.items() if held}

    def _begin(self, start: commands.StartLesson, permit: Permit) -> Lesson:
        lesson = Lesson(start, permit, self._config, self._rig, self._records, self._clock)
        log.info("lesson %s began; sensors: %s", lesson.id, ", ".join(lesson.sensors) or "none")
        still_waiting = {each.emotion.lesson for each in self.waiting}
        self._expiry_s = {key: at_s for key, at_s in self._expiry_s.items() if key in still_waiting}
        if not start.store:
            self._expiry_s[lesson.id] = permit.origin_s + self._longest_s + _LAST_EVENT_S
        return lesson

    def _apply(self, lesson: Lesson, paused_by: Set[PausedBy]) -> None:
        permit = lesson.permit
        ends_s = permit.origin_s + permit.length_s
        self._rig.until_s = min(self.contact_until_s, permit.lease_until_s, ends_s)
        lesson.apply(paused_by)
        if paused_by != self._logged:
            self._rig.panel.explain(paused_by)
            state = f"is paused by: {', '.join(sorted(paused_by))}" if paused_by else "goes on"
            log.info("lesson %s %s", lesson.id, state)
            self._logged = paused_by

    def _finish(self, lesson: Lesson) -> None:
        """With the lesson go its baselines, which live nowhere else."""
        self._rig.close()
        self._logged = set()
        self._rig.panel.explain(self._logged)
        if lesson.pilot:
            lesson.pilot.close()
        self._queue(lesson.last_words())
        log.info("lesson %s ended", lesson.id)

    def _subjects(self) -> list[str]:
        return [*self._records.subjects(), *(each.subject for each in self.waiting)]

    def _erase(self, subjects: Collection[str]) -> None:
        self.waiting = deque((e for e in self.waiting if e.subject not in subjects), MAX_WAITING)
        self._to_erase.update(subjects)

    def _erase_pilot(self, subjects: Collection[str]) -> None:
        self._to_erase_of_pilot.update(subjects)

    def _cut_pilot(self, lesson: str, after_s: float) -> None:
        self._records.pilot.cut(lesson, after_s)
