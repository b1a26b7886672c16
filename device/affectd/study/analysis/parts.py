"""Keeps each finished recording's results in a file of their own, so that a study can resume.

A part is named by a hash of all that it depends on, so a part of other files, models or settings
is never found. It holds no subject or group, so correcting those costs no new analysis.
"""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from affectd.common.files import replacing
from affectd.protocol.events import Emotion
from affectd.unit.engine.seconds import Second

_EVENT, _SECOND, _NOTES = b"e", b"s", b"n"
_OURS = re.compile(r"\.?[0-9a-f]{64}(\.\d+)?\.part")


class PartNotes(msgspec.Struct):
    """A part that was recovered from a finished table has no events."""

    warnings: list[str]
    has_events: bool = True


def part_path(folder: Path, key: str) -> Path:
    return folder / f"{key}.part"


def write_part(path: Path, results: Iterable[Emotion | Second], notes: PartNotes) -> None:
    """The notes are written last, so they may grow while the results come."""
    with replacing(path) as draft, gzip.open(draft, "wb", compresslevel=3) as file:
        for result in results:
            mark = _EVENT if isinstance(result, Emotion) else _SECOND
            file.write(mark + msgspec.json.encode(result) + b"\n")
        file.write(_NOTES + msgspec.json.encode(notes) + b"\n")


def _lines(part: Path | BinaryIO, mark: bytes) -> Iterator[bytes]:
    with gzip.open(part) as file:
        yield from (line[1:] for line in file if line.startswith(mark))


def seconds_in(part: Path | BinaryIO) -> Iterator[Second]:
    return map(msgspec.json.Decoder(dict).decode, _lines(part, _SECOND))


def emotions_in(part: Path | BinaryIO) -> Iterator[Emotion]:
    return map(msgspec.json.Decoder(Emotion).decode, _lines(part, _EVENT))


def notes_of(path: Path) -> PartNotes | None:
    """Returns a part's notes, or None if the part is missing or fails its checksum."""
    try:
        (line,) = _lines(path, _NOTES)
        return msgspec.json.decode(line, type=PartNotes)
    except (OSError, EOFError, ValueError, zlib.error):
        return None


def remove_parts(folder: Path) -> None:
    """Removes the parts and their drafts, and the folder if that empties it."""
    for path in folder.iterdir():
        if _OURS.fullmatch(path.name):
            path.unlink()
    with suppress(OSError):
        folder.rmdir()
