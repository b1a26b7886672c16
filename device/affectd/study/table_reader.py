"""Reads a table of seconds as a stream: Parquet, or CSV, also after a spreadsheet has saved it."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from affectd.common import tables
from affectd.common.errors import InputError
from affectd.common.files import require_file
from affectd.common.sheets import Row, TableError
from affectd.study.columns import Column, Kind, known_column
from affectd.study.table_writer import PARQUET_BATCH_ROWS
from affectd.unit.engine.seconds import Second

_NEEDED = ("subject", "lesson", "offset_s")
_HEADINGS = {name: (tables.letters(name),) for name in (*_NEEDED, "state", "face_quality")}
_TRUE = ("true", "yes", "y", "1", "wahr", "vrai", "verdadero", "vero", "waar")
_FALSE = ("false", "no", "n", "0", "falsch", "faux", "falso", "onwaar")


class SecondsTable(NamedTuple):
    """`groups` names the columns that are not affectd's. Their values are text."""

    columns: list[str]
    groups: list[str]
    seconds: Iterator[Second]


@lru_cache(maxsize=50_000)
def _number(cell: str) -> float:
    if cell.startswith(("-", "\N{MINUS SIGN}")):
        return -tables.number(cell[1:])
    return tables.number(cell)


@lru_cache(maxsize=50_000)
def _fraction(cell: str) -> float:
    """Parses a number that is never in the thousands, so that '1,000' is one."""
    with suppress(ValueError):
        if math.isfinite(value := float(cell.replace(",", "."))):
            return value
    return _number(cell)


@lru_cache(maxsize=50_000)
def _share(cell: str) -> float:
    if not 0 <= (value := _fraction(cell)) <= 1.001:
        raise ValueError("is not between 0 and 1")
    return value


def _boolean(cell: str) -> bool:
    if cell.lower() not in (*_TRUE, *_FALSE):
        raise ValueError("is neither true nor false")
    return cell.lower() in _TRUE


def _time(cell: str) -> datetime:
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        raise ValueError("is no time such as 2026-03-02T09:15:00") from None


def _text(cell: str) -> str:
    if "\N{REPLACEMENT CHARACTER}" in cell:
        raise ValueError("has a damaged letter; save the table as 'CSV UTF-8'")
    return tables.unguarded(cell)


def _label(values: tuple[str, ...], cell: str) -> str:
    if (label := cell.lower().replace(" ", "_")) not in values:
        raise ValueError(f"is none of {', '.join(values)}")
    return label


_PARSERS: dict[Kind, Callable[[str], Any]] = {
    "text": _text,
    "integer": lambda cell: round(_number(cell)),
    "number": _fraction,
    "share": _share,
    "boolean": _boolean,
    "datetime": _time,
}


def _parser(column: Column) -> Callable[[str], Any]:
    if column.values:
        return partial(_label, column.values)
    return _number if column.name.endswith("_s") else _PARSERS[column.kind]


def _seconds(columns: list[Column | None], rows: Iterator[Row]) -> Iterator[Second]:
    parsers = [column and (column.name, _parser(column)) for column in columns]
    for line, cells in rows:
        second: Second = {}
        for parser, cell in zip(parsers, cells, strict=False):
            if not (cell and parser and (cell := cell.strip())):
                continue
            try:
                second[parser[0]] = parser[1](cell)
            except ValueError as error:
                if cell not in ("NA", "NaN", "nan"):  # how R and pandas write an empty cell
                    raise TableError(f"{parser[0]}: {cell[:40]!r} {error}", line) from None
        if not second:
            continue
        if missing := [name for name in _NEEDED if name not in second]:
            raise TableError(f"{missing[0]} is empty; fill it in on every row", line)
        yield second


def _parquet_rows(file: BinaryIO) -> Iterator[Row]:
    """Yields the headings and then the rows, as text, so that they get the same checks as CSV."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    line = 1
    try:
        parquet = ParquetFile(file)
        yield line, parquet.schema_arrow.names
        for batch in parquet.iter_batches(PARQUET_BATCH_ROWS // 4):
            texts = (column.cast("string").fill_null("").to_pylist() for column in batch.columns)
            for cells in zip(*texts, strict=True):
                line += 1
                yield line, list(cells)
    except (pa.ArrowException, OSError) as error:
        raise TableError("this Parquet file is damaged, or is no flat table") from error


def _column(heading: str) -> Column | None:
    name = tables.unguarded(heading.strip())
    return (known_column(name) or Column(name, "text", "")) if name else None


@contextmanager
def open_seconds(path: Path) -> Iterator[SecondsTable]:
    """Opens a table. Each record has `subject`, `lesson` and `offset_s`, and no empty cell.

    Records come in the file's order, which a spreadsheet may have changed.
    """
    require_file(path)
    with path.open("rb") as file, tables.naming(path):
        is_parquet = file.read(4) == b"PAR1"
        file.seek(0)
        if is_parquet:
            rows = _parquet_rows(file)
            headings = next(rows)[1]
        else:
            table = tables.find_table(file, _HEADINGS, _NEEDED)
            headings, rows = table.headings, table.rows
        found = [_column(heading) for heading in headings]
        names = [column.name for column in found if column]
        if not set(names) >= set(_NEEDED):
            raise TableError(f"no header row with the columns {', '.join(_NEEDED)}")
        if len(set(names)) < len(names):
            raise TableError(f"two columns are named {max(names, key=names.count)}")
        groups = [name for name in names if not known_column(name)]
        yield SecondsTable(names, groups, _seconds(found, rows))


def read_seconds(path: Path) -> Iterator[Second]:
    """Yields the records of a table, as `open_seconds` describes them."""
    with open_seconds(path) as table:
        yield from table.seconds


def holds_seconds(path: Path) -> bool:
    """Whether a file is a table of seconds, as against a log or an export of events."""
    try:
        with open_seconds(path) as table:
            return any(name.endswith("_quality") for name in set(table.columns) - set(table.groups))
    except InputError:
        return False
