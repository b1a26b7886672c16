"""Uses the pilot store on a thread of its own, so that no write holds up sensing."""

import logging
import shutil
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from affectd.common.errors import InputError
from affectd.common.retention import RetentionClock
from affectd.learner.pilot_store import PilotStore
from affectd.unit.config import Config
from affectd.unit.engine.seconds import Second

log = logging.getLogger(__name__)

_SPARE_BYTES = 100 * 10**6  # of the disk, which the outbox and the system need more
_LESSON_BYTES = 10**6  # about four hours


class PilotRecords:
    """Jobs run in the order in which they were asked for, so no write can follow its erasure."""

    def __init__(self, config: Config) -> None:
        self._store, self._settings = PilotStore(config.unit.pilot_path), config.store
        self._thread = ThreadPoolExecutor(1, "pilot")
        self._clock: RetentionClock | None = None
        self._open: tuple[str, Path] | None = None  # the lesson that was written last
        self.failed_lessons: set[str] = set()  # a torn write must stay at the end of its file

    def _do(self, job: Callable[[], object], lesson: str | None = None) -> Future[bool]:
        """The result says whether it worked. If not, no more of `lesson` is kept."""

        def attempt() -> bool:
            try:
                job()
            except (OSError, InputError) as error:
                # The whole of an OSError names the file, and with it a learner's digest.
                cause = error.strerror if isinstance(error, OSError) else None
                log.error("the pilot store has failed: %s", cause or error)
                self.failed_lessons.update(filter(None, [lesson]))
                return False
            return True

        return self._thread.submit(attempt)

    def keep(self, subject: str, lesson: str, origin_s: float, seconds: list[Second]) -> None:
        def write() -> None:
            if lesson in self.failed_lessons:
                return
            if self._open is None or self._open[0] != lesson:
                self._open = lesson, self._begin(subject, lesson)
            self._store.append(self._open[1], origin_s, seconds)

        self._do(write, lesson)

    def cut(self, lesson: str, after_s: float) -> None:
        """Erases a lesson's seconds after this offset."""
        self._do(lambda: self._store.cut(lesson, after_s), lesson)

    def _begin(self, subject: str, lesson: str) -> Path:
        folder = self._store.folder
        for each in (folder.parent, folder):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        if erased := self._store.trim(self._settings.pilot_megabytes * 10**6 - _LESSON_BYTES):
            log.warning("the pilot store is full, so its %d oldest lessons were erased", erased)
        if shutil.disk_usage(folder).free < _SPARE_BYTES:
            raise OSError(f"{folder}: under {_SPARE_BYTES // 10**6} MB are free")
        return self._store.begin(subject, lesson, self._retention().stamp_s())

    def subjects(self) -> list[str]:
        """Every learner in the store. Raises InputError if that cannot be known."""
        found: list[str] = []

        def census() -> None:
            self._store.drop_nameless()
            found.extend(each.subject for each in self._store.lessons())

        if not self._do(census).result():
            raise InputError(f"{self._store.folder} cannot be read")
        return found

    def forget(self, subjects: Collection[str]) -> bool:
        return self._do(lambda: self._store.forget(subjects)).result()

    def expire(self) -> None:
        days = self._settings.retention_days
        if self._store.folder.exists():
            self._do(lambda: self._store.expire(self._retention().cutoff_s(days)))

    def _retention(self) -> RetentionClock:
        if self._clock is None:
            self._clock = RetentionClock(self._store.folder / "clock", self._store.newest_s())
        return self._clock
