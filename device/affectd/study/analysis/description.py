"""The file beside a table that describes it: its columns, its recordings and how it was made."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec

from affectd.common.errors import InputError
from affectd.common.files import replacing
from affectd.study.analysis.job import JobResult, timing_of
from affectd.study.analysis.method import file_hash
from affectd.study.analysis.parts import PartNotes, notes_of, part_path, write_part
from affectd.study.analysis.recording import Recording, printable
from affectd.study.columns import Column, columns
from affectd.study.table_reader import read_seconds

FORMAT = 1


class _Entry(msgspec.Struct):
    lesson: str
    key: str = ""
    warnings: list[str] = []


class _Earlier(msgspec.Struct):
    """What resuming needs of a description."""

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
        **timing_of(recording),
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


def recover_parts(table: Path, method: dict[str, Any], folder: Path) -> None:
    """Turns a finished table back into parts, if it is untouched and was made by this method."""
    with suppress(OSError, InputError, msgspec.DecodeError):
        earlier = msgspec.json.decode(description_path(table).read_bytes(), type=_Earlier)
        same_method = msgspec.json.encode(earlier.method) == msgspec.json.encode(method)
        if earlier.format != FORMAT or not same_method or earlier.table_sha256 != file_hash(table):
            return
        entries = {entry.lesson: entry for entry in earlier.recordings if entry.key.isalnum()}
        own = {column.name for column in columns()} - {"subject"}
        for lesson, rows in groupby(read_seconds(table), itemgetter("lesson")):
            entry = entries.get(lesson)
            if entry and not notes_of(path := part_path(folder, entry.key)):
                seconds = ({name: row[name] for name in row if name in own} for row in rows)
                write_part(path, seconds, PartNotes(entry.warnings, has_events=False))
