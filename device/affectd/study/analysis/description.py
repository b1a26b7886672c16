"""The file beside a table that describes it: its columns, its recordings and how it was made."""

import logging
import os
import shutil
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from itertools import count, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec

from affectd.common.errors import InputError
from affectd.common.files import replacing
from affectd.study.analysis.job import JobResult, settings_of
from affectd.study.analysis.method import file_hash
from affectd.study.analysis.parts import PartNotes, notes_of, part_path, write_part
from affectd.study.analysis.recording import Recording, printable
from affectd.study.columns import Column, columns
from affectd.study.table_reader import read_seconds

log = logging.getLogger(__name__)

FORMAT = 1


class _Source(msgspec.Struct):
    path: str
    sha256: str | None = None


class _Entry(msgspec.Struct):
    lesson: str
    files: dict[str, _Source] = {}
    video_offset_s: float = 0.0
    key: str = ""
    warnings: list[str] = []


class _Earlier(msgspec.Struct):
    """What is read back of a description."""

    format: int
    table_sha256: str
    method: Any
    recordings: list[_Entry]


def description_path(table: Path) -> Path:
    return table.with_name(f"{table.name}.json")


def _entry(recording: Recording, result: JobResult) -> dict[str, Any]:
    files = {
        kind: {"path": printable(path), "sha256": result.hashes.get(kind)}
        for kind, path in recording.files.items()
    }
    return {
        "subject": recording.subject,
        "lesson": recording.lesson,
        "files": files,
        **settings_of(recording),
        "tasks": recording.tasks and printable(recording.tasks),
        "start": recording.start and recording.start.isoformat(),
        "key": result.key,
        "warnings": result.warnings,
        "error": result.error and printable(result.error),
    }


def describe(
    method: dict[str, Any], shown: Sequence[Column], done: Iterable[tuple[Recording, JobResult]]
) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "method": method,
        "recordings": [_entry(*each) for each in done],
        "columns": [column._asdict() for column in shown],
    }


def write_description(table: Path, description: dict[str, Any]) -> None:
    text = msgspec.json.encode({"table_sha256": file_hash(table), **description})
    with replacing(description_path(table)) as draft:
        draft.write_bytes(msgspec.json.format(text) + b"\n")


def _earlier(table: Path) -> _Earlier | None:
    with suppress(OSError, msgspec.DecodeError):
        earlier = msgspec.json.decode(description_path(table).read_bytes(), type=_Earlier)
        return earlier if earlier.format == FORMAT else None
    return None


def videos_of(table: Path) -> dict[str, tuple[str, float]]:
    """Returns each lesson's video, and when it begins. A table without a description has none."""
    entries = earlier.recordings if (earlier := _earlier(table)) else []
    return {
        each.lesson: (each.files["video"].path, each.video_offset_s)
        for each in entries
        if "video" in each.files
    }


def _what_is_lost(table: Path, hashes: Container[str | None]) -> str:
    earlier = _earlier(table)
    if not earlier or earlier.table_sha256 != file_hash(table):
        return "it was not as 'analyze' had written it"
    for entry in earlier.recordings:
        for source in entry.files.values() if entry.key else ():
            if source.sha256 not in hashes and not os.path.exists(source.path):
                return f"it held rows of {source.path}, which is gone"
    return ""


def keep_if_irreplaceable(table: Path, hashes: Container[str | None]) -> None:
    """Copies a file that is about to be replaced, unless an analysis could make it again.

    `hashes` are those of the recordings that the new table holds.
    """
    if table.is_file() and table.stat().st_size and (reason := _what_is_lost(table, hashes)):
        names = (table.with_name(f"{table.stem}.old{n}{table.suffix}") for n in count(1))
        copy = next(name for name in names if not os.path.lexists(name))
        shutil.copy2(table, copy)
        if _earlier(table):
            shutil.copy2(description_path(table), description_path(copy))
        log.warning("%s: the earlier file is kept as %s, because %s", table, copy.name, reason)


def recover_parts(table: Path, method: dict[str, Any], folder: Path) -> None:
    """Turns a finished table back into parts, if it is untouched and was made by this method."""
    earlier = _earlier(table)
    if not earlier or msgspec.json.encode(earlier.method) != msgspec.json.encode(method):
        return
    with suppress(OSError, InputError):
        if earlier.table_sha256 != file_hash(table):
            return
        entries = {entry.lesson: entry for entry in earlier.recordings if entry.key.isalnum()}
        own = {column.name for column in columns()} - {"subject"}
        for lesson, rows in groupby(read_seconds(table), itemgetter("lesson")):
            entry = entries.get(lesson)
            if entry and not notes_of(path := part_path(folder, entry.key)):
                seconds = ({name: row[name] for name in row if name in own} for row in rows)
                write_part(path, seconds, PartNotes(entry.warnings, has_events=False))
