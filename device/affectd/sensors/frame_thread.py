"""A thread that has the camera's frames read as they come, so that this takes a core of its own."""

import threading
import time
from collections.abc import Callable, Iterable

from affectd.common.samples import ReadFrame, Sample
from affectd.sensors.backlog import Backlog
from affectd.sensors.reader import HUNG_S, SensorReader

FrameReading = Callable[[list[Sample]], Iterable[Sample | ReadFrame]]
"""Takes the waiting samples, and gives them back in order, with each frame read or left out."""

GATHER_S = 0.35
_BACKLOG = 100  # a read frame holds no picture, so seconds of them may wait


class FrameThread:
    """Stands between a sensor's reader and the service. It ends when that reader has ended.

    It can let frames gather for GATHER_S. Reading several in a row takes a fifth less CPU,
    because the processor's caches go cold between frames that are read one by one.
    """

    def __init__(
        self, reader: SensorReader, read: FrameReading, announce: Callable[[], None]
    ) -> None:
        self.backlog = Backlog[Sample | ReadFrame](_BACKLOG)
        self._reader, self._announce = reader, announce
        self._error: Exception | None = None
        self._hurry = threading.Event()
        self._hurry.set()
        self._busy_since_s: float | None = None
        # `read` knows the learner's normal, so only the running thread may hold it.
        self._thread = threading.Thread(target=self._run, args=[read], name="frames", daemon=True)
        self._thread.start()

    def _run(self, read: FrameReading) -> None:
        try:
            due_s = time.monotonic()
            while self._pass_on(read, self._reader.backlog.drain(wait=True)):
                self._hurry.wait(due_s - time.monotonic())
                due_s = time.monotonic() + GATHER_S
        except Exception as error:
            self._error = error
            self._reader.close()
        self._busy_since_s = None
        self._announce()

    def _pass_on(self, read: FrameReading, samples: list[Sample]) -> bool:
        self._busy_since_s = time.monotonic()
        for sample in read(samples):
            if not self.backlog.put(sample):
                return False
            if self._hurry.is_set():
                self._announce()
        self._busy_since_s = None
        if not self._hurry.is_set():
            self._announce()
        return bool(samples)

    def gather(self, wanted: bool) -> None:
        """Lets frames gather, or has each read as it comes, starting with those that wait."""
        if wanted:
            self._hurry.clear()
        elif not self._hurry.is_set():
            self._hurry.set()

    def drain(self) -> list[Sample | ReadFrame]:
        """Raises what the reading raised, so that the service fails as if it had read the frame."""
        if self._error:
            raise self._error
        return self.backlog.drain()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def has_unread(self) -> bool:
        return len(self._reader.backlog) > 0 or self._busy_since_s is not None

    @property
    def hung(self) -> bool:
        since_s = self._busy_since_s
        return since_s is not None and time.monotonic() - since_s > HUNG_S

    def close(self) -> None:
        self.backlog.end(discard=True)
        self._hurry.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)
