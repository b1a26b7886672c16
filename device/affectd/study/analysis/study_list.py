"""Reads a study list: a table with a row for each recording."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from affectd.common import tables
from affectd.common.errors import InputError
from affectd.common.sheets import TableError
from affectd.study.analysis import cells
from affectd.study.analysis.recording import Recording
from affectd.study.columns import known_column
from affectd.study.observers.times import decimal_mark

log = logging.getLogger(__name__)

MAX_RECORDINGS = 100_000
_FILES = ("video", "audio", "eeg")
_NAMES = ("subject", "lesson")
_Readers = dict[str, Callable[[str], object]]


def _file(*names: str) -> tuple[str, ...]:
    return tuple(name + end for name in names for end in ("", "file", "path", "filename"))


def _timed(*names: str) -> tuple[str, ...]:
    return tuple(name + unit for name in names for unit in ("s", "", "sec", "seconds"))


_COLUMNS = {
    "subject": ("subject", "subjectid", "learner", "participant", "participantid", "pseudonym"),
    "lesson": ("lesson", "lessonid"),
    "video": (*_file("video", "recording"), "file", "filename", "path"),
    "audio": _file("audio", "sound"),
    "eeg": _file("eeg"),
    "tasks": (*_file("tasks", "tasklog"), "taskfile"),  # 'task' alone is more likely a condition
    "eeg_stream": ("eegstream",),
    "video_offset_s": _timed("videooffset"),
    "audio_offset_s": _timed("audiooffset", "soundoffset"),
    "eeg_offset_s": _timed("eegoffset"),
    "baseline_start_s": _timed("baselinestart", "baselinefrom"),
    "baseline_end_s": _timed("baselineend", "baselineto"),
    "start": ("start", "starttime", "started", "startedat", "clocktime", "began"),
}


def read_study(path: Path, common: Recording) -> list[Recording]:
    """Returns the list's recordings. `common` fills in the cells that are empty or missing."""
    tables.require_small(path)
    recordings: list[Recording] = []
    with path.open("rb") as file, tables.naming(path):
        table = tables.find_table(file, _COLUMNS, ())
        if not table.places.keys() & set(_FILES):
            raise TableError("no header row with a column video, audio or eeg")
        tables.note_other_sheets(path, table)
        groups = _groups(table)
        filled = (row for row in table.rows if any(map(str.strip, row[1])))
        if len(rows := list(islice(filled, MAX_RECORDINGS + 1))) > MAX_RECORDINGS:
            raise TableError(f"over {MAX_RECORDINGS:,} recordings")
        known = [tables.cells_by_column(row, table.places) for row in rows]
        readers = _readers(path.parent, known, table.separator)
        for row, found in zip(rows, known, strict=True):
            if any(map(str.strip, row[1][len(table.headings) :])):
                raise TableError("more cells than headings; put quotes round a comma", row[0])
            own = {name: cell for name, cell in tables.cells_by_column(row, groups).items() if cell}
            try:
                recordings.append(replace(common, groups=own, **_settings(found, readers)))
            except (ValueError, InputError) as error:
                raise TableError(str(error), row[0]) from None
    if not recordings:
        raise InputError(f"{path}: the list names no recording")
    if groups:
        log.info("%s: copying these columns into the table: %s", path, ", ".join(groups))
    return recordings


def _groups(table: tables.Table) -> dict[str, int]:
    """Returns the places of the school's own columns, by their names in the table of seconds."""
    groups: dict[str, int] = {}
    for at, heading in enumerate(table.headings):
        name = " ".join(heading.split())
        if not name or at in table.places.values():
            continue
        if "offset" in tables.letters(name):  # to copy it would leave the files out of step
            known = ", ".join(key for key in _COLUMNS if "offset" in key)
            raise TableError(f"no such column as {name!r}; use {known}", table.line)
        name = f"study_{name}" if known_column(name) else name
        if groups.setdefault(name, at) != at:
            raise TableError(f"two columns are named {name}", table.line)
    return groups


def _path(folder: Path, cell: str) -> Path:
    """Reads a path as Windows copies it too: in quotes, and with backslashes."""
    name = os.path.expanduser(cell.strip('"'))
    if "\0" in name:
        raise ValueError("a path cannot hold a NUL character")
    return folder / (name if os.path.exists(folder / name) else name.replace("\\", "/"))


def _readers(folder: Path, rows: list[dict[str, str]], separator: str) -> _Readers:
    """How each column is read. The rows together show how dates and decimals are written."""
    day_first = cells.day_first_in(row.get("start", "") for row in rows)
    times = (cell for row in rows for key, cell in row.items() if key.endswith("_s"))
    return {
        **dict.fromkeys(_COLUMNS, partial(cells.seconds, decimals=decimal_mark(times, separator))),
        **dict.fromkeys((*_NAMES, "eeg_stream"), cells.name),
        **dict.fromkeys((*_FILES, "tasks"), partial(_path, folder)),
        "start": partial(cells.clock_time, day_first=day_first),
    }


def _settings(row: dict[str, str], readers: _Readers) -> dict[str, Any]:
    row = {key: cell for key, cell in row.items() if key in _NAMES or not cells.is_empty(cell)}
    if not any(row.get(kind) for kind in _FILES):
        raise ValueError("the row names no video, audio or eeg file")
    if row.get("subject") == "":  # a merged cell, perhaps, which cannot be told from a slip
        raise ValueError("the subject is empty; fill it in on every row")
    settings: dict[str, Any] = {}
    for key, cell in row.items():
        try:
            if cell:
                settings[key] = readers[key](cell)
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
    span_s = settings.pop("baseline_start_s", None), settings.pop("baseline_end_s", None)
    if span_s.count(None) == 1:
        raise ValueError("a baseline needs both baseline_start_s and baseline_end_s")
    return settings if None in span_s else settings | {"baseline_s": span_s}
