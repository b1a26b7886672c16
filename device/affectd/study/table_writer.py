"""Writes a table of seconds as CSV or Parquet, a row at a time."""

import csv
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from affectd.common.files import replacing
from affectd.common.tables import guarded
from affectd.study.columns import Column, Kind
from affectd.unit.engine.seconds import Second

PARQUET_BATCH_ROWS = 4096


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


_AS_CELL: dict[Kind, Callable[[Any], str]] = {
    "text": guarded,
    "integer": str,
    "number": _number,
    "share": _number,
    "boolean": lambda value: "true" if value else "false",
    "datetime": datetime.isoformat,
}
# Times stay text, because one Parquet column cannot hold times both with and without a zone.
_ARROW_TYPES: dict[Kind, str] = {
    "text": "string",
    "integer": "int64",
    "number": "float64",
    "share": "float64",
    "boolean": "bool",
    "datetime": "string",
}


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def write_seconds(path: Path, columns: Sequence[Column], seconds: Iterable[Second]) -> None:
    """Writes Parquet if the name says so, and otherwise CSV. The file appears only when whole."""
    with replacing(path) as draft:
        if is_parquet(path):
            _write_parquet(draft, columns, seconds)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                write_csv(file, columns, seconds)


def write_csv(file: TextIO, columns: Sequence[Column], seconds: Iterable[Second]) -> None:
    writer = csv.writer(file)
    writer.writerow(guarded(column.name) for column in columns)
    cells = [(column.name, _AS_CELL[column.kind]) for column in columns]
    for second in seconds:
        writer.writerow(
            [as_cell(second[name]) if name in second else "" for name, as_cell in cells]
        )


def _write_parquet(path: Path, columns: Sequence[Column], seconds: Iterable[Second]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    schema = pa.schema(
        pa.field(column.name, _ARROW_TYPES[column.kind], metadata={"description": column.meaning})
        for column in columns
    )
    rows = (s | {"time": s["time"].isoformat()} if "time" in s else s for s in seconds)
    with path.open("wb") as file, ParquetWriter(file, schema, compression="zstd") as writer:
        while batch := list(islice(rows, PARQUET_BATCH_ROWS)):
            writer.write_table(pa.Table.from_pylist(batch, schema))
