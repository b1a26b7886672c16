"""The EEG stream of an XDF file, on the clock of the video that was recorded beside it."""

import logging
import re
import struct
from collections.abc import Iterator, Sequence
from gzip import BadGzipFile
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
from numpy.typing import NDArray

from affectd.common.electrodes import canonical
from affectd.common.errors import InputError
from affectd.common.samples import EegBlock
from affectd.sensors.files.eeg_tables import BLOCK_S, DAY_S, HOLE_S
from affectd.sensors.files.xdf import XdfFile, XdfStream
from affectd.sensors.montage import Montage

log = logging.getLogger(__name__)

_MICROVOLTS = {"v": 1e6, "mv": 1e3, "milliv": 1e3, "nv": 1e-3, "nanov": 1e-3}
_MICROVOLTS |= {"0": 1e6, "-3": 1e3, "-9": 1e-3}  # MNE writes the power of ten
_UNSTATED = ("", "na", "n/a", "none", "unknown")
_NOT_THE_SIGNAL = re.compile(r"quality|imped|contact|band|power|fft", re.IGNORECASE)
_FRAMES = re.compile(r"video|cam|frame", re.IGNORECASE)
_LEAST_RATE_HZ = 100
_LEAST_SWING_UV = 0.01  # so a signal that swings less, in no stated unit, is in volts
_RESTART_S = 10.0
_FIRST_BLOCKS = 120
_RATE_SLACK = 0.02

Timed = tuple[NDArray[np.float64], NDArray[np.float64]]


def microvolts_in(unit: str) -> float:
    """How many microvolts the unit is. One that is not known counts as microvolts."""
    return _MICROVOLTS.get(re.sub(r"olts?$", "", unit.strip().lower()), 1)


def _eeg_stream(path: Path, streams: Sequence[XdfStream], chosen: str) -> XdfStream:
    def merit(stream: XdfStream) -> tuple[bool, bool]:
        named = any(map(canonical, stream.channels("label")))
        return stream.text("type").upper() in ("EEG", "EXG"), named

    def names(some: Sequence[XdfStream]) -> str:
        return ", ".join(
            f"{s.id} {s.text('name')[:40]!r} ({s.text('type')[:20]})" for s in some[:12]
        )

    def is_chosen(stream: XdfStream) -> bool:
        known_as = (str(stream.id), stream.text("name"), stream.text("source_id"))
        return not chosen or chosen.casefold() in map(str.casefold, known_as)

    signals = [
        each
        for each in streams
        if each.has_samples and each.is_numeric and any(merit(each)) and is_chosen(each)
        if not _NOT_THE_SIGNAL.search(f"{each.text('name')} {each.text('type')}")
    ]
    signals = [each for each in signals if each.rate_hz >= _LEAST_RATE_HZ] or signals
    if not signals:
        which = f" {chosen[:40]!r}" if chosen else ""
        raise InputError(
            f"{path}: no EEG stream{which} with samples; it has {names(streams) or 'none'}"
        )
    # The OpenBCI GUI gives its spectrum the type EEG too, with a channel for each frequency.
    signals = [each for each in signals if merit(each)[1] or each.width <= 64] or signals
    most = max(map(merit, signals))
    if len(best := [each for each in signals if merit(each) == most]) > 1:
        raise InputError(
            f"{path}: several EEG streams, which may be several people's: {names(best)}; "
            "choose one by its name or number, with --eeg-stream ('inspect eeg': --stream)"
        )
    return best[0]


def _video_start_s(file: XdfFile) -> float | None:
    """When the video began, from a stream that has a sample for each frame."""
    for stream in file.streams:
        is_video = _FRAMES.search(f"{stream.text('name')} {stream.text('type')}")
        if not (is_video and stream.has_samples and stream.is_numeric and stream.width <= 4):
            continue
        for times_s, values in file.samples(stream, 10_000):
            numbers, early_s = values[:, 0].astype(float), 0.0
            # The camera may have been running before the recorder, which its count then shows.
            if len(numbers) > 1 and np.median(np.diff(numbers)) == 1 and numbers[0] > 1:
                early_s = numbers[0] * (times_s[-1] - times_s[0]) / (numbers[-1] - numbers[0])
            return float(times_s[0] - early_s)
    return None


def _rate_hz(path: Path, stream: XdfStream, first: Sequence[Timed]) -> float:
    """The nominal rate, unless the stamps of the first minute plainly show another."""
    times_s = np.concatenate([times_s for times_s, _ in first])
    steps_s = np.diff(times_s)
    steps_s = steps_s[np.abs(steps_s) < HOLE_S]
    if not steps_s.sum() > (10 if stream.rate_hz else 0):
        return stream.rate_hz
    found_hz = len(steps_s) / steps_s.sum()
    # Lost samples also lower the mean rate, but they leave the usual step as it should be.
    guesses_hz = (found_hz, 1 / max(1e-9, np.median(steps_s)))
    if any(abs(each - stream.rate_hz) < _RATE_SLACK * each for each in guesses_hz):
        return stream.rate_hz
    log.warning("%s: states %g Hz, but its times show %.0f Hz", path, stream.rate_hz, found_hz)
    return float(round(found_hz))


def _scales(stream: XdfStream, rows: Sequence[int], first: Sequence[Timed]) -> NDArray[np.float64]:
    units, factors = stream.channels("unit"), stream.channels("scaling_factor")
    scales = np.array([microvolts_in(units[row]) * float(factors[row] or 1) for row in rows])
    values = np.nan_to_num(np.concatenate([values for _, values in first])[:, rows])
    swing = np.ptp(values * scales, axis=0).max()
    in_volts = 0 < swing < _LEAST_SWING_UV and all(units[row].lower() in _UNSTATED for row in rows)
    return np.asarray(scales * (1e6 if in_volts else 1))


def _blocks(
    path: Path, channels: Sequence[str], chosen: str, beside_video: bool
) -> Iterator[EegBlock]:
    file = XdfFile(path)
    stream = _eeg_stream(path, file.streams, chosen)
    count = max(1, round(min(stream.rate_hz or 250, 16_000) * BLOCK_S))
    parts = file.samples(stream, count)
    if not (first := list(islice(parts, _FIRST_BLOCKS))):
        return
    labels, rate_hz = stream.channels("label"), _rate_hz(path, stream, first)
    names = labels if any(map(canonical, labels)) else channels
    if not names and not re.search("(?i)obci|openbci", stream.text("name")):
        hint = "list them in [eeg] channels"  # another maker's sites cannot be guessed
        raise InputError(f"{path}: no channel has a 10-20 name, such as Fp1 or Cz; {hint}")
    montage = Montage(path, stream.width, names, rate_hz)
    scales, zero_s = _scales(stream, montage.rows, first), first[0][0][0]
    if beside_video and (video_s := _video_start_s(file)) is not None:
        log.info("%s: the EEG begins %+.2f s from the video's first frame", path, zero_s - video_s)
        montage.skip(zero_s - video_s)
        zero_s = video_s
    restarted = False
    for times_s, values in chain(first, parts):
        cuts = np.flatnonzero(np.abs(np.diff(times_s)) > HOLE_S) + 1
        for piece_s, piece in zip(np.split(times_s, cuts), np.split(values, cuts), strict=True):
            # Samples are timed by their count, for as long as that agrees with their stamps.
            late_s = np.median(piece_s - np.arange(len(piece)) / rate_hz) - zero_s - montage.skip(0)
            if late_s < -_RESTART_S:  # with no clock offsets to say by how much
                zero_s, late_s, restarted = zero_s + late_s, 0, True
            if not abs(montage.skip(late_s if late_s > HOLE_S else 0)) < DAY_S:
                raise InputError(f"{path}: the timestamps span more than a day")
            if late_s > -HOLE_S:
                yield montage.block((piece[:, montage.rows] * scales).T)
    if restarted:
        log.warning("%s: its clock goes back; any pause at that point is closed up", path)
    if not (file.whole and stream.has_footer):
        log.warning("%s: cut off or damaged; using the %.0f s that it holds", path, montage.skip(0))


def read_xdf(
    path: Path, channels: Sequence[str], stream: str, beside_video: bool
) -> Iterator[EegBlock]:
    """Yields the EEG from its first sample, or `beside_video` on that video's clock."""
    try:
        yield from _blocks(path, channels, stream, beside_video)
    except (ValueError, ArithmeticError, ParseError, struct.error, BadGzipFile) as error:
        raise InputError(f"{path}: a damaged XDF file") from error
