"""Tells an annotated video from a recording, without loading the video libraries."""

import os
from pathlib import Path

SUFFIXES = (".mp4", ".mkv", ".mov")
COMMENT = "Annotated by affectd"
_END_BYTES = 4096  # Matroska has its comment near the start, and MP4 and MOV at the very end


def is_annotated(path: Path) -> bool:
    if not (path.suffix.lower() in SUFFIXES and os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        return COMMENT.encode() in head + file.read()
