"""EEG recordings, read as a stream: EDF and BDF here, XDF and text in their own modules."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from affectd.common.electrodes import canonical
from affectd.common.errors import InputError
from affectd.common.files import require_file
from affectd.common.samples import EegBlock
from affectd.sensors.files.eeg_tables import read_table
from affectd.sensors.files.eeg_xdf import microvolts_in, read_xdf
from affectd.sensors.files.xdf import is_xdf
from affectd.sensors.montage import Montage

log = logging.getLogger(__name__)

_EDF, _BDF = b"0       ", b"\xffBIOSEMI"
_NUMBERED = re.compile(r"E[EX]G[ _]*\d+", re.IGNORECASE)
_READ_BYTES = 2**17
# Where the header says how the file is laid out. It has one such length for each signal, too.
_HEADER_BYTES = 256
_CONTINUITY, _RECORD_COUNT, _SIGNAL_COUNT = slice(195, 197), slice(236, 244), slice(252, 256)
_SIZE = slice(184, 192)
_LENGTHS_AT = 216
# The width of each field after the first, and of each signal's. Those of numbers are negative.
_FIELDS = (80, 80, 8, 8, -8, 44, -8, -8, -4)
_SIGNAL_FIELDS = (16, 80, 8, -8, -8, -8, -8, 80, -8, 32)


def read_eeg(
    path: Path, channels: Sequence[str] = (), *, stream: str = "", beside_video: bool = False
) -> Iterator[EegBlock]:
    """Yields a recording's EEG. `channels` names the numbered inputs of an OpenBCI file.

    `stream` is the name or number of one of an XDF file's streams.
    With `beside_video`, a file that knows when the video began counts its times from then.
    """
    require_file(path)
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
    if is_xdf(path, head):
        blocks = read_xdf(path, channels, stream, beside_video)
    elif magic := _magic(head):
        blocks = _read_edf(path, magic, channels)
    else:
        blocks = read_table(path, channels)
    if (first := next(blocks, None)) is None:
        raise InputError(f"{path}: the recording holds no samples")
    yield first
    yield from blocks


def _mended(content: bytes, widths: Iterable[int]) -> bytes:
    """Pads each field with spaces. Some programs end it with NULs, or write decimal commas."""
    fields, at = [], 0
    for width in widths:
        text = content[at : (at := at + abs(width))].lstrip(b"\0").partition(b"\0")[0]
        fields.append((text.replace(b",", b".") if width < 0 else text).ljust(abs(width)))
    return b"".join(fields)


def _magic(head: bytes) -> bytes | None:
    """How an EDF or BDF file should begin. Emotiv's software writes a date there instead."""
    if head.startswith((_EDF, _BDF)):
        return head[: len(_EDF)]
    mended = _EDF + _mended(head[len(_EDF) :], _FIELDS)
    with suppress(ValueError):
        if int(mended[_SIZE]) == _HEADER_BYTES * (1 + int(mended[_SIGNAL_COUNT])):
            return _BDF if head[0] == _BDF[0] or mended[192:195] in (b"24B", b"BDF") else _EDF
    return None


def _header(file: BinaryIO, magic: bytes) -> bytes:
    """Reads the header, and returns it as the standard would have it."""
    main = bytearray(magic + _mended(file.read(_HEADER_BYTES)[len(magic) :], _FIELDS))
    signals = max(0, int(main[_SIGNAL_COUNT]))
    main[_SIZE] = b"%-8d" % (_HEADER_BYTES * (1 + signals))
    main[_RECORD_COUNT] = b"%-8d" % int(main[_RECORD_COUNT].strip() or -1)
    widths = (width for width in _SIGNAL_FIELDS for _ in range(signals))
    return bytes(main) + _mended(file.read(_HEADER_BYTES * signals), widths)


def _parts(path: Path, magic: bytes) -> Iterator[Any]:
    """Splits the file into short ones, since edfio would hold all of a long one in memory."""
    import edfio

    read, sample_bytes = (edfio.read_edf, 2) if magic == _EDF else (edfio.read_bdf, 3)
    with path.open("rb") as file:
        header = _header(file, magic)
        stated, signals = int(header[_RECORD_COUNT]), int(header[_SIGNAL_COUNT])
        lengths = header[_HEADER_BYTES + _LENGTHS_AT * signals :]
        record_bytes = sample_bytes * sum(int(lengths[8 * at :][:8]) for at in range(signals))
        held = (path.stat().st_size - len(header)) // record_bytes
        # A recorder that is stopped short leaves the count at 0 or -1.
        records = min(held, stated) if stated > 0 else held
        step = max(1, _READ_BYTES // record_bytes)
        for at in range(0, records, step):
            content = header + file.read(min(step, records - at) * record_bytes)
            with warnings.catch_warnings(action="ignore"):  # that the header promises more
                part = read(content, header_encoding="latin-1")
            yield part
    if header[_CONTINUITY] == b"+D":
        log.warning("%s: marked as discontinuous; any pauses in it are closed up", path)
    if records > 0 and held != stated:
        used_s = records * part.data_record_duration
        if held > records:
            log.warning("%s: longer than its header says; using the %.0f s stated", path, used_s)
        else:
            log.warning("%s: cut off; using the %.0f s that it holds", path, used_s)


def _inputs(
    path: Path, magic: bytes, signals: Sequence[Any], channels: Sequence[str]
) -> tuple[Montage, list[int]]:
    """Returns the montage, and the signals that it uses."""
    named = [at for at, signal in enumerate(signals) if canonical(signal.label)]
    # The OpenBCI GUI's BDF only numbers its inputs. Another maker's sites cannot be guessed.
    numbered = [at for at, signal in enumerate(signals) if _NUMBERED.fullmatch(signal.label)]
    found = named or (numbered if channels or magic == _BDF else [])
    if not found:
        hint = "; list the numbered ones in [eeg] channels" if numbered else ""
        raise InputError(f"{path}: no channel has a 10-20 name, such as Fp1 or Cz{hint}")
    rate_hz = signals[found[0]].sampling_frequency
    found = [at for at in found if signals[at].sampling_frequency == rate_hz]
    names = [signals[at].label for at in found] if named else channels
    montage = Montage(path, len(found), names, rate_hz)
    return montage, [found[row] for row in montage.rows]


def _read_edf(path: Path, magic: bytes, channels: Sequence[str]) -> Iterator[EegBlock]:
    montage = None
    try:
        for part in _parts(path, magic):
            if montage is None:
                montage, used = _inputs(path, magic, part.signals, channels)
            signals = [part.signals[at] for at in used]
            rows = np.array([signal.data for signal in signals])
            rows *= np.c_[[microvolts_in(each.physical_dimension) for each in signals]]
            yield from map(montage.block, np.array_split(rows, max(1, 2 * int(part.duration)), 1))
    except (ValueError, IndexError, ArithmeticError, UnboundLocalError) as error:
        raise InputError(f"{path}: a damaged EDF or BDF file") from error
