"""All of a unit's sensors: which are open, and how each is doing."""

import math
import time
from collections.abc import Iterable, Sequence

from affectd.common.samples import ReadFrame, Sample
from affectd.common.wakeup import Wakeup
from affectd.protocol.labels import SensorKind
from affectd.protocol.status import SensorHealth, SensorState
from affectd.sensors.base import Sensor
from affectd.sensors.frame_thread import FrameReading, FrameThread
from affectd.sensors.live.panel import Panel
from affectd.sensors.reader import SensorReader


class Rig:
    def __init__(
        self,
        sensors: Sequence[Sensor],
        barred: Iterable[SensorKind] = (),
        panel: Panel | None = None,
        *,
        live: bool = False,
    ) -> None:
        """`live` says that no sensor is a recording, whose replay has to equal its analysis."""
        self.live = live
        self.is_open = False
        self.until_s = math.inf  # by the monotonic clock; then the sensors close by themselves
        self.wakeup = Wakeup()
        self.panel = panel or Panel()
        self.panel.on_press = self._pressed
        self.sensors = sensors
        self._readers: dict[Sensor, SensorReader] = {}
        self._frame_threads: dict[Sensor, FrameThread] = {}
        self._idle = (
            dict.fromkeys(SensorKind, SensorState.NOT_FITTED)
            | dict.fromkeys(barred, SensorState.NOT_ALLOWED)
            | {kind: SensorState.CLOSED for sensor in sensors for kind in sensor.kinds}
        )

    def open(self, sensors: Iterable[Sensor], origin_s: float, read: FrameReading) -> None:
        """Opens the sensors. A camera's samples pass through `read`, on a thread of its own."""
        self.is_open = True
        for sensor in sensors:
            before, films = self._readers.get(sensor), SensorKind.CAMERA in sensor.kinds
            # Live sound and EEG wait for the next frame or tick, to spare CPU.
            announce = (lambda: None) if films or self.live else self.wakeup.ring
            self._readers[sensor] = reader = SensorReader(
                sensor, origin_s, self.panel, before, announce, self._may_sense
            )
            if films:
                self._frame_threads[sensor] = FrameThread(reader, read, self.wakeup.ring)

    def gather_frames(self, wanted: bool) -> None:
        for thread in self._frame_threads.values():
            thread.gather(wanted)

    @property
    def has_unread_frames(self) -> bool:
        return any(thread.has_unread for thread in self._frame_threads.values())

    @property
    def _threads(self) -> list[SensorReader | FrameThread]:
        return [*self._readers.values(), *self._frame_threads.values()]

    def _may_sense(self) -> bool:
        if time.monotonic() < self.until_s and not (self.panel.paused or self.panel.fault):
            return True
        self.close()
        self.wakeup.ring()
        return False

    def _pressed(self) -> None:
        """Closes the sensors from the button's own thread, whatever the engine is doing."""
        if self.panel.paused:
            self.close()
        self.wakeup.ring()

    def close(self, wait_s: float = 0) -> None:
        threads = self._threads  # first, as the service may open new ones once it sees this
        self.is_open = False
        for thread in threads:
            thread.close()
        for thread in threads if wait_s else ():  # a reader that calls this cannot join itself
            thread.join(wait_s)

    @property
    def running(self) -> bool:
        return any(thread.running for thread in self._threads)

    @property
    def hung(self) -> bool:
        return any(thread.hung for thread in self._threads)

    def drain(self) -> list[Sample | ReadFrame]:
        samples: list[Sample | ReadFrame] = []
        for sensor, reader in self._readers.items():
            samples += self._frame_threads.get(sensor, reader).drain()
        return samples

    def played_out(self) -> bool:
        """Whether every recording has ended. Raises what ended one early."""
        running = self.running
        for reader in self._readers.values():
            if reader.bad_input:
                raise reader.bad_input
        return not running

    def health(self) -> dict[SensorKind, SensorHealth]:
        healths = {kind: SensorHealth(state) for kind, state in self._idle.items()}
        for sensor, reader in self._readers.items():
            health = reader.health
            if frames := self._frame_threads.get(sensor):
                health = SensorHealth(health.state, health.dropped + frames.backlog.dropped)
            healths |= dict.fromkeys(sensor.kinds, health)
        return healths
