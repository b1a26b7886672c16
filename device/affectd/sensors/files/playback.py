"""Recordings as one stream in time order, and as a stand-in sensor that plays in real time."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path

from affectd.common.errors import InputError
from affectd.common.samples import SOUND_RATE_HZ, EegBlock, Sample, Sound
from affectd.protocol.labels import SensorKind
from affectd.sensors.base import Clock, Samples
from affectd.sensors.files.eeg import read_eeg
from affectd.sensors.files.recording import length_s, read_frames, read_sound, tracks

_LATE_S = 1.0


def _from_zero(sample: Sample) -> Sample:
    """Cuts off the part of a block that lies before time zero."""
    if isinstance(sample, Sound):
        return Sound(0.0, sample.pcm[round(-sample.time_s * SOUND_RATE_HZ) :])
    if isinstance(sample, EegBlock):
        first = round(-sample.time_s * sample.rate_hz)
        return replace(sample, time_s=0.0, microvolts=sample.microvolts[:, first:])
    return sample


def _shifted(samples: Iterable[Sample], by_s: float, until_s: float) -> Iterator[Sample]:
    for sample in samples:
        if by_s:
            sample = replace(sample, time_s=round(sample.time_s + by_s, 6))
        if sample.time_s >= until_s:
            return
        if sample.time_s >= 0:
            yield sample
        elif sample.end_s > 0 and (rest := _from_zero(sample)).end_s > 0:
            yield rest


class Playback:
    """Plays files as one stream. Refuses a bad file at once."""

    backlog = 100

    def __init__(
        self, files: dict[SensorKind, Path], eeg_channels: Sequence[str] = (), eeg_stream: str = ""
    ) -> None:
        readers: dict[SensorKind, Callable[[Path], Iterator[Sample]]] = {
            SensorKind.CAMERA: read_frames,
            SensorKind.MICROPHONE: read_sound,
            SensorKind.EEG: partial(
                read_eeg,
                channels=eeg_channels,
                stream=eeg_stream,
                beside_video=SensorKind.CAMERA in files,
            ),
        }
        self.kinds = frozenset(files)
        self.files = files
        self._streams = {kind: partial(readers[kind], path) for kind, path in files.items()}
        for stream in self._streams.values():
            next(stream(), None)
        media = [path for kind, path in files.items() if kind is not SensorKind.EEG]
        self.length_s = max(map(length_s, media), default=0) or None

    @classmethod
    def of(
        cls,
        video: Path | None,
        audio: Path | None,
        eeg: Path | None,
        eeg_channels: Sequence[str],
        eeg_stream: str = "",
    ) -> "Playback":
        """Opens the given files. A video's own sound is used unless `audio` is given."""
        held = tracks(video) if video else set()
        if video and not held:
            raise InputError(f"{video}: the file has neither picture nor sound")
        files = {
            SensorKind.CAMERA: video if "video" in held else None,
            SensorKind.MICROPHONE: audio or (video if "audio" in held else None),
            SensorKind.EEG: eeg,
        }
        return cls({kind: path for kind, path in files.items() if path}, eeg_channels, eeg_stream)

    def __iter__(self) -> Iterator[Sample]:
        """Yields the samples without waiting, in the order in which sensors would deliver them."""
        return self.aligned(dict.fromkeys(self._streams, 0.0))

    def aligned(
        self, begins_s: Mapping[SensorKind, float], until_s: float = math.inf
    ) -> Iterator[Sample]:
        """Yields the samples from time zero on, of the files whose times of beginning are given."""
        streams = (
            _shifted(stream(), begins_s[kind], until_s)
            for kind, stream in self._streams.items()
            if kind in begins_s
        )
        return heapq.merge(*streams, key=attrgetter("end_s"))

    def samples(self, clock: Clock) -> Samples:
        missed_s = clock.now_s() - _LATE_S  # like the world, a recording goes on during a pause
        for sample in self:
            if not clock.wait(sample.end_s - clock.now_s()):
                return
            if sample.end_s >= missed_s:
                yield sample
