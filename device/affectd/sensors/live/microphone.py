"""A microphone through PyAudio."""

import queue
from typing import Any

import numpy as np

from affectd.common.errors import SensorError
from affectd.common.quiet import native_stderr_muted
from affectd.protocol.labels import SensorKind
from affectd.sensors.base import Clock, Samples
from affectd.sensors.resample import Resampler
from affectd.settings.devices import MicrophoneDevice

_CHUNK_S = 0.3  # a chunk costs about the same CPU whatever its length, here and in the voice cue
_LOOK_UP_S = 0.35
_SILENT_S = 1.5
_WARM_UP_S = 3.0
_MAX_SKEW_S = 0.25  # beyond this, sound and lips no longer line up
_CATCH_UP_S = 1.0

_Chunks = queue.SimpleQueue[tuple[float, bytes]]  # with their times of arrival


class SoundClock:
    """Timestamps sound by counting samples, and restarts when the count drifts from the clock.

    After a stall, sound comes late and then catches up. Only if it stays late was some lost.
    """

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._resampler: Resampler | None = None
        self._late_since_s: float | None = None

    def resampler(self, start_s: float) -> Resampler:
        """Returns the resampler for a chunk that, by its arrival, began at `start_s`."""
        late_s = start_s - self._resampler.time_s if self._resampler else 0
        if late_s <= _MAX_SKEW_S:
            self._late_since_s = None
        elif self._late_since_s is None:
            self._late_since_s = start_s
        lost = self._late_since_s is not None and start_s - self._late_since_s > _CATCH_UP_S
        if self._resampler is None or lost or late_s < -_MAX_SKEW_S:
            self._resampler, self._late_since_s = Resampler(self._rate_hz, start_s), None
        return self._resampler


class Microphone:
    kinds = frozenset({SensorKind.MICROPHONE})
    backlog = 15

    def __init__(self, settings: MicrophoneDevice) -> None:
        self._name = settings.name

    def samples(self, clock: Clock) -> Samples:
        try:
            import pyaudio
        except ImportError as error:
            raise SensorError("PyAudio is missing: see docs/reference/sensors.md") from error
        # PortAudio lists devices once, so a fresh instance is what finds a replugged one.
        with native_stderr_muted():
            audio = pyaudio.PyAudio()
        try:
            yield from self._record(pyaudio, audio, clock)
        except OSError as error:
            raise SensorError(f"cannot open the microphone: {error}") from error
        finally:
            audio.terminate()

    def _find(self, audio: Any) -> Any:
        if not self._name:
            return audio.get_default_input_device_info()
        devices = map(audio.get_device_info_by_index, range(audio.get_device_count()))
        inputs = {device["name"]: device for device in devices if device["maxInputChannels"]}
        matches = [name for name in inputs if self._name.lower() in name.lower()]
        if not matches:
            raise SensorError(f"no microphone is named '{self._name}'; there are {list(inputs)}")
        return inputs[min(matches, key=len)]

    def _record(self, pyaudio: Any, audio: Any, clock: Clock) -> Samples:
        device = self._find(audio)
        # Many devices refuse any rate but their own, and some refuse mono.
        rate_hz, channels = int(device["defaultSampleRate"]), min(2, device["maxInputChannels"])
        chunks: _Chunks = queue.SimpleQueue()

        def on_chunk(data: bytes, *_: object) -> tuple[None, int]:
            chunks.put((clock.now_s(), data))
            return None, pyaudio.paContinue

        # With a callback, because an overflow closes a blocking stream. `audio` keeps it open.
        audio.open(
            rate_hz,
            channels,
            pyaudio.paInt16,
            input=True,
            input_device_index=device["index"],
            frames_per_buffer=round(rate_hz * _CHUNK_S),
            stream_callback=on_chunk,
        )
        timing, deadline_s = SoundClock(rate_hz), clock.now_s() + _WARM_UP_S
        downmix = np.full(channels, 1 / channels / 2**15, np.float32)
        while not clock.closing.is_set():
            try:
                arrived_s, data = chunks.get(timeout=_LOOK_UP_S)
            except queue.Empty:
                if clock.now_s() > deadline_s:  # after an unplug it still claims to be active
                    raise SensorError("the microphone sends no sound") from None
                continue
            pcm = np.frombuffer(data, np.int16).reshape(-1, channels).astype(np.float32) @ downmix
            yield timing.resampler(arrived_s - _CHUNK_S).convert(pcm[None])
            deadline_s = clock.now_s() + _SILENT_S
