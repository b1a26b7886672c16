"""Tells what kind of observers' file a path holds, and reads it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from affectd.common import tables
from affectd.common.errors import InputError
from affectd.common.sheets import TableError, readings
from affectd.study.label_map import LabelMap
from affectd.study.observers import elan, headed
from affectd.study.observers.marks import Marks, without_notes
from affectd.study.observers.times import DAY_S


def read_marks(path: Path, label_map: LabelMap) -> Marks:
    """Reads a file of ELAN's or BORIS's, or any table of spans or points."""
    tables.require_small(path)
    own = (path.stem,)
    if path.suffix.lower() == ".eaf":
        found = without_notes(elan.read_eaf(path, own), label_map)
    else:
        with tables.naming(path):
            found = _table(path, label_map, own)
    for mark in (each for each in found.marks if label_map.names_a_state([each.word])):
        if mark.end and mark.end.seconds > 2 * DAY_S:
            raise InputError(f"{mark.where}: over a day; times count from the lesson's start")
        if mark.end and mark.end.seconds <= mark.start.seconds:
            raise InputError(f"{mark.where}: the annotation does not end after it starts")
    return found


def _table(path: Path, label_map: LabelMap, own: tuple[str, ...]) -> Marks:
    with path.open("rb") as file:
        table = tables.find_table(file, headed.COLUMNS, ("state",))
        named = table.places.keys() & {"subject", "lesson", "rater", "tier"}
        if headed.is_complete(table) and (named or len(elan.time_headings(table.headings)) < 2):
            tables.note_other_sheets(path, table)
            return Marks(list(headed.HeadedTable(path, table, label_map).marks(own)))
    with path.open("rb") as file:
        return without_notes(_elan_export(path, file, own), label_map)


def _elan_export(path: Path, file: BinaryIO, own: tuple[str, ...]) -> Iterator[elan.Tiered]:
    for reading in readings(file):
        head = tables.head_of(reading)
        for at, (line, cells) in enumerate(head):
            if len(elan.time_headings(cells)) > 1:
                rows = (row for row in reading.rows() if row[0] > line and row[1] != cells)
                yield from elan.read_columns(path, head[: at + 1], rows, own)
                return
        # A row of words alone is headings that we do not know, so the columns may mean anything.
        words = (cells for _, cells in head if not re.search(r"\d", "".join(cells)))
        titled = any(sum(map(bool, cells)) > 2 for cells in words)
        if not titled and (layout := elan.row_layout(head)):
            yield from elan.read_rows(path, layout, reading.rows(), own)
            return
    raise TableError(
        "no header row with the columns start_s, end_s and state, or time and state; "
        "and no export of ELAN's with begin and end times"
    )
