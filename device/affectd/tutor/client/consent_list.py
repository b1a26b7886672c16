"""A file of the learners whose statements may be forwarded, with one pseudonym on each line."""

import re
from pathlib import Path

from affectd.common.errors import InputError
from affectd.common.files import require_file
from affectd.protocol.schema import ID_PATTERN

MAX_BYTES = 10_000_000


def _read(path: Path) -> frozenset[str]:
    require_file(path)  # an empty one is more likely a failed export than a list of nobody
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a list of pseudonyms has at most {MAX_BYTES:,} bytes")
        lines = [line.strip(' \t"') for line in path.read_text("utf-8-sig").splitlines()]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    for number, line in enumerate(lines, 1):
        if line and not re.fullmatch(ID_PATTERN, line):
            raise InputError(f"{path}, line {number}: write one pseudonym, and nothing else")
    return frozenset(filter(None, lines))


class ConsentList:
    """Follows the file as it changes. While it cannot be read, any question raises InputError."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._held = self._version(), _read(path)

    def _version(self) -> tuple[int, ...]:
        try:
            found = self._path.stat()
        except OSError as error:
            raise InputError(f"{self._path}: {error.strerror}") from None
        return found.st_ino, found.st_mtime_ns, found.st_size

    def __contains__(self, subject: object) -> bool:
        if (version := self._version()) != self._held[0]:
            self._held = version, _read(self._path)
        return subject in self._held[1]
