"""Checks a user's file before it is read, and writes one so that it is never left half done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from affectd.common.errors import InputError


def require_file(path: Path) -> None:
    """Refuses what is missing, unreadable, empty or no plain file."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: a folder or device, not a file")
        with path.open("rb") as file:
            if not file.read(1):
                raise InputError(f"{path}: the file is empty")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the file's place unless the block fails."""
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        yield path
        return
    path = path.resolve()
    draft = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    try:
        draft.touch(path.stat().st_mode if path.exists() else 0o666)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
