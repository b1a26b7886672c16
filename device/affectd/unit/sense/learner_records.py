"""What a unit remembers of learners: the store, and training from it off the sensing thread."""

import logging
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor

from affectd.common.errors import InputError
from affectd.common.retention import RetentionClock
from affectd.learner.examples import Example
from affectd.learner.personal import PersonalModel, learn
from affectd.learner.store import LearnerStore, opened
from affectd.unit.config import Config
from affectd.unit.sense.pilot_records import PilotRecords

log = logging.getLogger(__name__)


class LearnerRecords:
    """Uses the store, whose file exists only once somebody who consented has made a report."""

    def __init__(self, config: Config) -> None:
        self._path = config.unit.store_path
        self._retention_days = config.store.retention_days
        self._trainer = ThreadPoolExecutor(1, "trainer")
        self._clock: RetentionClock | None = None
        self.failed = False
        self.pilot = PilotRecords(config)

    def _use(self, work: Callable[[LearnerStore], object], *, create: bool = False) -> bool:
        """Does the work, and says whether it could. A fault costs only the personal models."""
        try:
            if create or self._path.exists():
                with opened(self._path) as store:
                    work(store)
            self.failed = False
        except (OSError, InputError) as error:
            if not self.failed:
                log.error("the learner store has failed: %s", error)
            self.failed = True
        return not self.failed

    def train(self, subject: str, new: Example | None = None) -> Future[PersonalModel | None]:
        examples: list[Example] = []

        def work(store: LearnerStore) -> None:
            if new:
                store.add(subject, new, self._clock_of(store).stamp_s())
            examples.extend(store.examples(subject))

        self._use(work, create=new is not None)
        return self._trainer.submit(learn, examples)

    def subjects(self) -> list[str]:
        """Every learner in either store. Raises InputError if that cannot be known."""
        found: list[str] = []
        if not self._use(lambda store: found.extend(store.subjects())):
            raise InputError(f"{self._path} cannot be read")
        return [*found, *self.pilot.subjects()]

    def forget(self, subjects: Collection[str]) -> bool:
        return self._use(lambda store: store.forget(*subjects))

    def expire(self) -> None:
        self.pilot.expire()
        self._use(lambda store: store.expire(self._clock_of(store).cutoff_s(self._retention_days)))

    def _clock_of(self, store: LearnerStore) -> RetentionClock:
        if self._clock is None:
            self._clock = RetentionClock(self._path.with_suffix(".clock"), store.newest_s())
        return self._clock
