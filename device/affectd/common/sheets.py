"""Turns a text file or an Excel workbook into rows of cells."""

import csv
import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from affectd.common.errors import InputError

MAX_UNPACKED_BYTES = 20_000_000  # of a workbook
MAX_SHEETS, MAX_COLUMNS, MAX_ROWS = 200, 256, 1_048_576
SAVE_AS = "save it as 'CSV UTF-8' or as .xlsx"
_SAMPLE_BYTES = 2_000_000  # a longer file's encoding is told from its start
_LONGEST_LINE = 1_000_000
_OPEN_QUOTE = 'a quotation mark (") opens in this row and is not closed; remove or close it'

Row = tuple[int, list[str]]
"""The line on which a row begins, and its cells."""


class TableError(InputError):
    """A fault in a table. It does not name the file, and `line` is 0 for the table as a whole."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)
        self.cause, self.line = cause, line


class Reading(NamedTuple):
    """One way to read a file: a workbook's sheet, or text with one separator."""

    sheet: str
    rows: Callable[[], Iterator[Row]]
    separator: str = ""


def readings(file: BinaryIO) -> list[Reading]:
    """They share the file, so use one at a time. Each call of `rows` starts from the top."""
    import charset_normalizer  # slow to load, and few commands read a table

    sample = file.read(_SAMPLE_BYTES)
    if sample.startswith(b"PK\x03\x04"):
        return _workbook(file)
    end = len(sample)
    while len(sample) == _SAMPLE_BYTES and not sample[end - 2 : end].isascii():
        end -= 2  # so that no letter is cut in two
    known = ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(sample[:end], cp_isolation=known).best()
    if match is None or "\0" in str(match)[:16]:
        raise TableError(f"this is no table that can be read; {SAVE_AS}")
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    text = io.TextIOWrapper(file, encoding, errors="replace")
    return [Reading("", partial(_text_rows, text, each), each) for each in "\t,;|"]


def _text_rows(text: io.TextIOWrapper, separator: str) -> Iterator[Row]:
    def lines() -> Iterator[str]:
        # With one more line, a quote that is open on the last one also runs over.
        for each in chain(iter(partial(text.readline, _LONGEST_LINE), ""), "\n"):
            taken.append(each)
            yield each

    text.seek(0)
    taken: list[str] = []
    line = 1
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1 and _swallows_rows(taken, separator):
                raise TableError(_OPEN_QUOTE, line)
            yield line, cells
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        cause = _OPEN_QUOTE if len(taken) > 1 else f"a cell is too long for a table; {SAVE_AS}"
        raise TableError(cause, line) from error


def _swallows_rows(lines: list[str], separator: str) -> bool:
    """Whether a row of several lines holds other rows, and not just a cell that is wrapped."""
    try:
        (cells,) = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error:
        return True
    inner = (part for cell in cells for part in cell.split("\n")[1:])
    return len(cells) > 2 and any(part.count(separator) == len(cells) - 1 for part in inner)


@contextmanager
def _as_workbook() -> Iterator[None]:
    try:
        yield
    except TableError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise TableError(f"this is no Excel workbook, or it is damaged; {SAVE_AS}") from error


def _workbook(file: BinaryIO) -> list[Reading]:
    import openpyxl

    with _as_workbook(), zipfile.ZipFile(file) as parts:
        if sum(part.file_size for part in parts.infolist()) > MAX_UNPACKED_BYTES:
            limit = f"{MAX_UNPACKED_BYTES // 10**6} MB"
            raise TableError(f"the workbook unpacks to over {limit}; save the sheet as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles, which are of no use here
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if not 0 < len(shown) <= MAX_SHEETS:
        raise TableError(f"a workbook must show 1 to {MAX_SHEETS} sheets")
    return [Reading(sheet.title, partial(_sheet_rows, sheet)) for sheet in shown]


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    with _as_workbook():
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if line > MAX_ROWS:
                raise TableError(f"a sheet has at most {MAX_ROWS:,} rows")
            yield line, [_as_typed(value) for value in values[:MAX_COLUMNS]]


def _as_typed(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)
