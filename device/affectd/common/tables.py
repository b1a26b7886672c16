"""Reads tables as people save them: CSV or .xlsx, with any separator, title rows and empty rows."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import dropwhile, islice, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

from affectd.common.errors import InputError
from affectd.common.files import require_file
from affectd.common.sheets import MAX_COLUMNS, SAVE_AS, Reading, Row, TableError, readings

log = logging.getLogger(__name__)

MAX_BYTES = 100_000_000
# In exports, where a spreadsheet would turn an id such as 12e3456789012345 into a number.
LESSON_PREFIX = "lesson-"
HEAD_CHARACTERS = 65_536  # enough to tell a table from another kind of file
MAX_TITLE_LINES = 100
_LONGEST_HEADING = 200
_NUMBER = re.compile(
    r"\+?([1-9]\d{0,2}(?:[,. ']\d{3})+(?![eE])|\d*)(?:[.,](\d*))?([eE][+-]\d\d)?(%?)"
)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
FORMULA_STARTS = tuple("=+-@\t\r'\uff1d\uff0b\uff0d\uff20")
_NEGATIVE = re.compile(r"-\d+([.,]\d+)?")

Columns = Mapping[str, Sequence[str]]
"""For each column, the headings that it may have, in lower-case letters alone, best first."""


class Table(NamedTuple):
    """`line` is that of the headings, and `places` has the index of each column that is known."""

    line: int
    headings: list[str]
    places: dict[str, int]
    rows: Iterator[Row]
    sheet: str
    sheets: list[str]
    title: Sequence[Row] = ()  # the rows above the headings
    separator: str = ""


def letters(heading: str) -> str:
    """A heading in the form that `Columns` lists: 'Keep history?' is 'keephistory'."""
    plain = unicodedata.normalize("NFKD", heading[:_LONGEST_HEADING]).lower()
    return "".join(filter(str.isalpha, plain))


def number(cell: str) -> float:
    """Parses an unsigned number as spreadsheets write it. A ValueError says what is wrong."""
    text = re.sub(r"\s+", " ", cell.strip()).replace(" %", "%")
    if _AMBIGUOUS.fullmatch(text):
        raise ValueError("could be thousands or decimals; format the column as General")
    if not ((match := _NUMBER.fullmatch(text)) and (match[1] or match[2])):
        raise ValueError("is no number")
    value = float(f"0{re.sub('[^0-9]', '', match[1])}.{match[2] or 0}{match[3] or ''}")
    return value / 100 if match[4] else value


def guarded(text: str) -> str:
    """Returns text as a cell that no spreadsheet will run as a formula."""
    risky = text.lstrip(" ").startswith(FORMULA_STARTS) and not _NEGATIVE.fullmatch(text)
    return f"'{text}" if risky else text


def unguarded(cell: str) -> str:
    """Undoes `guarded`."""
    return cell[1:] if cell[:1] == "'" and guarded(cell[1:]) == cell else cell


def _places(cells: list[str], columns: Columns) -> dict[str, int]:
    names = [letters(cell) for cell in cells[:MAX_COLUMNS]]
    return {k: names.index(n) for k, known in columns.items() for n in known[::-1] if n in names}


def _fitness(cells: list[str], columns: Columns, needed: Sequence[str]) -> tuple[int, ...]:
    """How much a row looks like the headings. 'Class:' with '8A' beside it is a title."""
    filled = [cell.strip() for cell in cells[:MAX_COLUMNS] if cell.strip()]
    found = _places(filled, columns)
    title = any(label[-1] == ":" != value[-1] for label, value in pairwise(filled))
    return found.keys() >= set(needed), not title, len(found), 0 if found else len(filled)


def head_of(reading: Reading) -> list[Row]:
    """The rows that may be the headings. A fault among them is met again when they are read."""
    head: list[Row] = []
    with suppress(TableError):
        head.extend(islice(reading.rows(), MAX_TITLE_LINES))
    return head


def find_table(
    file: BinaryIO,
    columns: Columns,
    needed: Sequence[str],
    sheet: str = "",
    line: int | None = None,
) -> Table:
    """Finds the row that looks most like the headings, even if it lacks a needed column.

    `sheet` and `line` say where to look instead. Line 0 stands for a table with no headings.
    """
    every, best = readings(file), []
    chosen = [each for each in every if each.sheet == sheet] or every
    for reading in chosen:
        head = head_of(reading) or [(0, [])]
        fitness, _, row = max((_fitness(c, columns, needed), -n, (n, c)) for n, c in head)
        # In a draw, the separator that splits more wins, or else the first sheet.
        best.append(((*fitness, 0 if reading.sheet else len(row[1])), reading, row))
    _, reading, (at, headings) = max(best, key=lambda each: each[0])
    if line is not None:
        at, headings = line, dict(head_of(reading)).get(line, [])
    title = [row for row in head_of(reading) if row[0] < at]
    rows = dropwhile(lambda row: row[0] <= at, reading.rows())
    sheets = [each.sheet for each in every if each.sheet]
    places = _places(headings, columns)
    return Table(at, headings, places, rows, reading.sheet, sheets, title, reading.separator)


def cells_by_column(row: Row, places: Mapping[str, int]) -> dict[str, str]:
    line, cells = row
    found = {key: cells[at].strip() if at < len(cells) else "" for key, at in places.items()}
    if "\N{REPLACEMENT CHARACTER}" in "".join(found.values()):
        raise TableError(f"a letter is damaged; type it again, and {SAVE_AS}", line)
    return found


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Adds the file's name and the line to a fault in a table."""
    try:
        yield
    except TableError as error:
        where = f"{path}:{error.line}" if error.line else path
        raise InputError(f"{where}: {error.cause}") from error


def require_small(path: Path) -> None:
    """Refuses a file that cannot be read, or is too large to hold in memory."""
    require_file(path)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over {MAX_BYTES // 10**6} MB")


def note_other_sheets(path: Path, table: Table) -> None:
    if len(table.sheets) > 1:
        log.warning("%s: reading only the sheet %r", path, table.sheet)


@contextmanager
def open_table(
    path: Path, columns: Columns, needed: Sequence[str]
) -> Iterator[tuple[dict[str, int], Iterator[Row]]]:
    """Gives the index of each column, and a stream of the rows with their line numbers."""
    with path.open("rb") as file, naming(path):
        table = find_table(file, columns, needed)
        if not table.places.keys() >= set(needed):
            raise TableError(f"no header row with the columns {', '.join(needed)}")
        used = table.places.values()
        others = (cell for at, cell in enumerate(table.headings) if at not in used)
        if unused := [" ".join(cell.split()) for cell in others if letters(cell)]:
            log.warning("%s: ignoring the columns %s", path, unused)
        note_other_sheets(path, table)
        yield table.places, table.rows


def read_rows(
    path: Path, columns: Columns, needed: Sequence[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields each row's place, as 'file:line', and its cells by column. Skips empty rows."""
    require_small(path)
    with open_table(path, columns, needed) as (places, rows):
        for row in rows:
            if any(map(str.strip, row[1])):
                yield f"{path}:{row[0]}", cells_by_column(row, places)
