"""The pilot store: the cues' outputs for each second, of learners who consented to a pilot.

Each lesson is one gzip file, which changes only at its end. Its first line of JSON is a header,
and each further line is a block of seconds. A power cut can thus tear only the last block, and no
erasure rewrites another learner's data. A file's name holds a digest of the pseudonym and a date,
so that erasing and expiry also reach a file that cannot be read.
"""

import gzip
import hashlib
import logging
import os
import zlib
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from affectd.common.errors import InputError
from affectd.protocol.schema import UNREADABLE

log = logging.getLogger(__name__)

FORMAT = 1
_READ_BYTES = 8192
_ZEROS = bytes(2**20)


class _Header(msgspec.Struct):
    format: int
    subject: str = ""
    lesson: str = ""


class _Block(msgspec.Struct):
    """`origin_s` is the Unix time of offset 0. A column holds null where a value is not known."""

    origin_s: float
    columns: dict[str, list[Any]]


class KeptLesson(NamedTuple):
    subject: str
    lesson: str
    path: Path


def _digest(subject: str) -> str:
    return hashlib.sha256(subject.encode()).hexdigest()[:24]


def _stamp_s(path: Path) -> int:
    return int(path.name.partition("-")[0])


def _lesson_of(path: Path) -> str:
    return path.name.split("-", 2)[2].removesuffix(".jsonl.gz")


def _title(path: Path) -> str:
    """Names a file in a message. Its own name would leave a learner's digest in the journal."""
    return f"{path.parent}: lesson {_lesson_of(path)}"


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yields the place and text of each line whose checksum is right, up to the first damage."""
    with suppress(FileNotFoundError), path.open("rb") as file:  # it may have just been erased
        waiting = b""
        while waiting := waiting or file.read(_READ_BYTES):
            member, place = zlib.decompressobj(wbits=31), file.tell() - len(waiting)
            with suppress(zlib.error):
                line = member.decompress(waiting)
                while not member.eof and (waiting := file.read(_READ_BYTES)):
                    line += member.decompress(waiting)
            if not member.eof:
                log.warning("%s: its torn end, as after a power cut, is left out", _title(path))
                return
            yield place, line
            waiting = member.unused_data


def _blocks(path: Path) -> Iterator[tuple[int, _Block]]:
    for place, line in islice(_lines(path), 1, None):
        yield place, msgspec.json.decode(line, type=_Block)


def _wipe(path: Path, place: int = 0) -> None:
    """Overwrites the file from there on, so that no block keeps its data once it is freed."""
    with path.open("r+b") as file:
        file.seek(place)
        for left in range(path.stat().st_size - place, 0, -len(_ZEROS)):
            file.write(_ZEROS[:left])
        file.flush()
        os.fdatasync(file.fileno())


class PilotStore:
    """Its folder exists only once a second has been kept."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _files(self, subject: str | None = None) -> list[Path]:
        """Oldest first. Unlike a glob, it fails if the folder cannot be read."""
        try:
            paths = list(self.folder.iterdir())
        except FileNotFoundError:
            return []
        whose = _digest(subject) if subject else "*"
        return sorted(p for p in paths if p.match(f"{'[0-9]' * 12}-{whose}-*.jsonl.gz"))

    def begin(self, subject: str, lesson: str, stamp_s: float) -> Path:
        """Makes a lesson's file. Retention counts from `stamp_s`."""
        path = self.folder / f"{max(0, int(stamp_s)):012}-{_digest(subject)}-{lesson}.jsonl.gz"
        path.touch(0o600, exist_ok=False)
        self._write(path, _Header(FORMAT, subject, lesson))
        self._sync_folder()
        return path

    def append(self, path: Path, origin_s: float, seconds: Sequence[dict[str, Any]]) -> None:
        names = dict.fromkeys(name for second in seconds for name in second)
        self._write(path, _Block(origin_s, {n: [each.get(n) for each in seconds] for n in names}))

    def cut(self, lesson: str, after_s: float) -> None:
        """Erases a lesson's seconds after this offset."""
        for path in self._files():
            if _lesson_of(path) == lesson:
                self._cut(path, after_s)

    def _cut(self, path: Path, after_s: float) -> None:
        for place, block in _blocks(path):
            offsets_s = block.columns["offset_s"]
            if (count := bisect_right(offsets_s, after_s)) < len(offsets_s):
                _wipe(path, place)
                os.truncate(path, place)
                earlier = {name: values[:count] for name, values in block.columns.items()}
                self._write(path, _Block(block.origin_s, earlier))
                return

    @staticmethod
    def _write(path: Path, line: _Header | _Block) -> None:
        with path.open("r+b") as file:  # this mode cannot bring an erased file back
            file.seek(0, os.SEEK_END)
            file.write(gzip.compress(msgspec.json.encode(line) + b"\n", mtime=0))
            file.flush()
            os.fdatasync(file.fileno())

    def lessons(self, subject: str | None = None) -> list[KeptLesson]:
        """Returns the lessons that can be read, oldest first."""
        headers = ((path, self._header(path)) for path in self._files(subject))
        return [KeptLesson(found.subject, found.lesson, path) for path, found in headers if found]

    @staticmethod
    def _header(path: Path) -> _Header | None:
        try:
            with gzip.open(path) as file:
                header = msgspec.json.decode(file.readline(1024), type=_Header)
        except (FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error, *UNREADABLE):
            return None
        if header.format > FORMAT:
            raise InputError(
                f"{_title(path)}: written in format {header.format} by a newer affectd; upgrade"
            )
        return header

    def seconds(self, kept: KeptLesson) -> Iterator[dict[str, Any]]:
        """Yields a lesson's seconds, each with its `subject`, `lesson` and clock `time`."""
        for _, block in _blocks(kept.path):
            for values in zip(*block.columns.values(), strict=True):
                pairs = zip(block.columns, values, strict=True)
                second = {name: value for name, value in pairs if value is not None}
                time = datetime.fromtimestamp(round(block.origin_s + second["offset_s"], 2), UTC)
                yield {"subject": kept.subject, "lesson": kept.lesson, "time": time} | second

    def newest_s(self) -> float | None:
        return max(map(_stamp_s, self._files()), default=None)

    def forget(self, subjects: Collection[str]) -> None:
        digests = set(map(_digest, subjects))
        self._erase(path for path in self._files() if path.name.split("-")[1] in digests)

    def expire(self, cutoff_s: float) -> None:
        self._erase(path for path in self._files() if _stamp_s(path) < cutoff_s)

    def drop_nameless(self) -> None:
        """Erases each file whose header is damaged, which no census could tell of."""
        self._erase(path for path in self._files() if self._header(path) is None)

    def trim(self, max_bytes: int) -> int:
        """Erases the oldest lessons until the rest fit, and returns how many they were."""
        used, surplus = 0, []
        for path in reversed(self._files()):
            used += path.stat().st_size
            surplus += [path] * (used > max_bytes)
        self._erase(surplus)
        return len(surplus)

    def _erase(self, paths: Iterable[Path]) -> None:
        for path in (doomed := list(paths)):
            _wipe(path)
            path.unlink()
        if doomed:
            self._sync_folder()

    def _sync_folder(self) -> None:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
