"""A thread that keeps one sensor open, and a bounded queue of what it gives."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing

from affectd.common.errors import AffectdError, InputError
from affectd.common.samples import Sample
from affectd.protocol.status import SensorHealth, SensorState
from affectd.sensors.backlog import Backlog
from affectd.sensors.base import Clock, Sensor
from affectd.sensors.live.panel import Panel

log = logging.getLogger(__name__)

RETRY_S = 1.0
SILENT_S = 2.0
HUNG_S = 30.0


class SensorReader:
    def __init__(
        self,
        sensor: Sensor,
        origin_s: float,
        panel: Panel | None = None,
        after: "SensorReader | None" = None,
        on_sample: Callable[[], None] = lambda: None,
        may_sense: Callable[[], bool] = lambda: True,
    ) -> None:
        """`after` is the sensor's previous reader, which has to let go of the device first.

        `may_sense` is asked on this thread, so the device closes even while the engine is stuck.
        """
        self.bad_input: InputError | None = None
        self._sensor = sensor
        self._clock = Clock(origin_s)
        self.backlog = Backlog[Sample](sensor.backlog)
        self._heard_s: float | None = None
        self._panel = panel or Panel()
        self._stirred_s = self._clock.now_s()
        self._fault = ""
        self._after, self._on_sample, self._may_sense = after, on_sample, may_sense
        self._name = "+".join(sorted(sensor.kinds))
        self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            self._keep_open()
        finally:
            self.backlog.end()

    def _keep_open(self) -> None:
        while self._after and self._after.running:
            self._after.join(RETRY_S)
        self._after = None
        while self._clock.wait(RETRY_S if self._fault else 0) and self._may_sense():
            try:
                self._read()
                return
            except InputError as error:  # a damaged recording will not mend
                self.bad_input = error
                return
            except Exception as error:  # drivers raise what they like, and the lesson goes on
                # Only our own messages are known to hold no sample.
                fault = str(error) if isinstance(error, AffectdError) else type(error).__name__
                if fault != self._fault:
                    log.warning("%s: %s; trying again", self._name, fault)
                self._fault = fault

    def _read(self) -> None:
        self._stirred_s = self._clock.now_s()
        with self._panel.lit(), closing(self._sensor.samples(self._clock)) as samples:
            for sample in samples:
                if not (self._may_sense() and self.backlog.put(sample)):
                    return
                self._heard_s = self._stirred_s = self._clock.now_s()
                self._fault = ""
                self._on_sample()

    def drain(self) -> list[Sample]:
        return self.backlog.drain()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def hung(self) -> bool:
        """Whether it is stuck in a driver, where only a restart can close the device."""
        return self.running and self._clock.now_s() - self._stirred_s > HUNG_S

    @property
    def health(self) -> SensorHealth:
        if self.bad_input:
            state = SensorState.FAILED
        elif not self.running:
            state = SensorState.CLOSED
        elif self._heard_s is None:
            state = SensorState.FAILED if self._fault else SensorState.OPENING
        else:
            silent = self._clock.now_s() - self._heard_s > SILENT_S
            state = SensorState.FAILED if self._fault or silent else SensorState.OK
        return SensorHealth(state, self.backlog.dropped)

    def close(self) -> None:
        """Drops the samples, and has the thread close the device. `health` says when it has."""
        self.backlog.end(discard=True)
        self._clock.close()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)
