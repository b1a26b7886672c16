"""The text files of the OpenBCI GUI and of BrainFlow, also gzipped or saved by a spreadsheet."""

import csv
import gzip
import logging
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from affectd.common.errors import InputError
from affectd.common.samples import EegBlock
from affectd.sensors.montage import Montage

log = logging.getLogger(__name__)

MAX_LINE = 8192
MAX_HEADER_LINES = 100
BLOCK_S = 0.5
HOLE_S = 1.0
DAY_S = 24 * 3600
_SEPARATORS = "\t;,| "
_NO_SAMPLES = re.compile(rf'[ "]*+[%#]|[\s"{_SEPARATORS}]*+$')
_UNIX_TIME = re.compile(r"1\d{9}(\d{3})?([.,]\d+)?|1\.\d{11,}E9")
_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?\s*")
# BrainFlow writes no header, so the width gives the board: its inputs and possible rates.
_BRAINFLOW_WIDTHS = {15: (4, (200,)), 24: (8, (250,)), 32: (16, (125, 250))}
_UNKNOWN = "not an EEG recording from the OpenBCI GUI or BrainFlow, nor EDF, BDF or XDF"

Row = tuple[int, str]


def _lines(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # Only headers can hold anything but ASCII, and nothing in that part of them is used.
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), "")):
                if number and line.endswith(
                    "\0\0"
                ):  # after a power cut, the unwritten end is zeros
                    raise EOFError
                if len(line) == MAX_LINE or "\0" in line:
                    raise InputError(f"{path}: {_UNKNOWN} (a table must be saved as UTF-8)")
                yield line
    except EOFError:
        log.warning("%s: cut off; using what it holds", path)
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: a damaged gzip file") from error


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _split_header(path: Path) -> tuple[list[str], str, Iterator[Row]]:
    """Splits off the header, which ends at the first line that is mostly numbers (5 or more)."""
    lines = _lines(path)
    header: list[str] = []
    for line in islice(lines, MAX_HEADER_LINES):
        for separator in _SEPARATORS:
            cells = list(filter(None, _cells(line, separator)))
            numbers = sum(map(bool, map(_NUMBER.fullmatch, cells)))
            if numbers >= max(5, len(cells) / 2) and not _NO_SAMPLES.match(line):
                rows = enumerate(chain([line], lines), len(header) + 1)
                return header, separator, (row for row in rows if not _NO_SAMPLES.match(row[1]))
        header.append(line)
    raise InputError(f"{path}: {_UNKNOWN}")


def _numbers(
    path: Path, rows: list[Row], separator: str, columns: Sequence[int]
) -> NDArray[np.float64]:
    """Parses rows of numbers with NumPy. Falls back to a slower loop that can name a bad line."""
    with suppress(ValueError):
        lines = [line if separator == "," else line.replace(",", ".") for _, line in rows]
        return np.loadtxt(lines, delimiter=separator, usecols=columns, comments=None, ndmin=2)
    table = []
    for number, line in rows:
        cells = _cells(line, separator)
        try:
            table.append([float(cells[column].replace(",", ".")) for column in columns])
        except (ValueError, IndexError):
            raise InputError(f"{path}:{number}: a sample is missing or is not a number") from None
    return np.array(table)


def _gui_layout(header: list[str], separator: str, width: int) -> tuple[list[int], float] | None:
    text = "".join(header)
    rate = re.search(r"sample rate\s*=\s*(\d+(?:\.\d+)?)", text, re.IGNORECASE)
    if rate is None:
        return None
    named = {
        int(match[1]): column
        for line in header
        for column, cell in enumerate(_cells(line, separator))
        if (match := re.fullmatch(r"E[XE]G[ _]*Channel[ _]*(\d+)", cell.strip(), re.IGNORECASE))
    }
    stated = re.search(r"number of channels\s*=\s*(\d{1,3})", text, re.IGNORECASE)
    # The oldest files state neither, and follow the EEG with up to five other columns.
    count = int(stated[1]) if stated else max(n for n in (4, 8, 16) if n <= max(4, width - 4))
    return [named[key] for key in sorted(named)] or list(range(1, count + 1)), float(rate[1])


def _brainflow_layout(
    path: Path, first: list[Row], separator: str, width: int
) -> tuple[list[int], float]:
    if width not in _BRAINFLOW_WIDTHS:
        raise InputError(f"{path}: {_UNKNOWN}; a GUI file needs its '%Sample Rate' line")
    inputs, rates_hz = _BRAINFLOW_WIDTHS[width]
    ends = [first[0], first[max(0, len(first) - 2)]]  # the very last row may be cut off
    (start_s,), (end_s,) = _numbers(path, ends, separator, [width - 2])
    if not 1e9 < start_s < 1e10:
        raise InputError(
            f"{path}: {_UNKNOWN}; BrainFlow's timestamps are not in column {width - 1}"
        )
    rate_hz = min(rates_hz, key=lambda hz: abs(len(first) / hz - (end_s - start_s)))
    return list(range(1, inputs + 1)), rate_hz


def _clock_column(cells: list[str], after: int) -> tuple[int, int] | None:
    """Finds the column of Unix time and its ticks a second, unless it was rounded away."""
    for column, cell in enumerate(cells):
        if column > after and (match := _UNIX_TIME.fullmatch(cell.strip())):
            return column, 1000 if match[1] else 1
    return None


def _whole(path: Path, rows: Iterator[Row], separator: str, width: int) -> Iterator[Row]:
    """Leaves out a last row that the recorder did not finish."""
    held = next(rows)
    for row in rows:
        yield held
        held = row
    if len(_cells(held[1], separator)) < width:
        log.warning("%s: cut off at line %d; using what it holds", path, held[0])
    else:
        yield held


def read_table(path: Path, channels: Sequence[str]) -> Iterator[EegBlock]:
    header, separator, rows = _split_header(path)
    first = list(islice(rows, 1000))
    cells = _cells(first[0][1], separator)
    width = max(column for column, cell in enumerate(cells, 1) if cell.strip())
    layout = _gui_layout(header, separator, width)
    columns, rate_hz = layout or _brainflow_layout(path, first, separator, width)
    montage = Montage(path, len(columns), channels, rate_hz)
    columns = [columns[row] for row in montage.rows]
    rows = _whole(path, chain(first, rows), separator, width)
    clock = _clock_column(cells, max(columns))
    last_s = math.inf
    while part := list(islice(rows, round(rate_hz * BLOCK_S))):
        table = _numbers(path, part, separator, [*columns, clock[0]] if clock else columns)
        stamps_s = table[:, -1] / clock[1] if clock else np.zeros(len(part))
        # A stream that was stopped and started again leaves a hole, which must stay one.
        jumps_s = np.diff(stamps_s, prepend=last_s)
        cuts = np.flatnonzero(jumps_s > HOLE_S)
        for hole_s, piece in zip([0, *jumps_s[cuts]], np.split(table, cuts), strict=True):
            if montage.skip(hole_s) > DAY_S:
                raise InputError(f"{path}:{part[0][0]}: the timestamps span more than a day")
            if len(piece):
                yield montage.block(piece.T[: len(columns)])
        last_s = stamps_s[-1]
