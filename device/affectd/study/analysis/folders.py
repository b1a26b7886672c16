"""Finds the recordings among files and folders."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from affectd.common.errors import InputError
from affectd.sensors.files.eeg import read_eeg
from affectd.study.analysis.film_mark import is_annotated
from affectd.study.analysis.recording import Recording, stem_of

log = logging.getLogger(__name__)

_SUFFIXES = {
    "video": "mp4 m4v mov mkv webm avi wmv asf flv mpg mpeg ts mts m2ts ogv 3gp mxf dv vob h264",
    "audio": "wav w64 flac mp3 m4a aac ogg oga opus wma aif aiff aifc caf amr mka ac3",
    "eeg": "edf bdf xdf xdfz",
}
_KINDS = {f".{suffix}": kind for kind, names in _SUFFIXES.items() for suffix in names.split()}
_TEXT = (".txt", ".csv", ".tsv")  # may be EEG, but also notes, labels or a table
_MOST_NAMED = 5


def recordings_in(paths: Sequence[Path], common: Recording) -> list[Recording]:
    """Returns the recordings, each once, with the settings of `common`.

    A file that is named is a recording by itself. In a folder, files with one stem go together.
    With no paths, the files of `common` are the recording.
    """
    found: dict[str, Recording] = {}
    for path in paths:
        if path.is_dir():
            groups = list(_in_folder(path))
            if not groups:
                raise InputError(f"{path}: the folder holds no video, sound or EEG file")
        elif is_annotated(path):  # which *.mp4 names too
            log.info("%s: passing over this annotated video", path)
            continue
        else:
            is_eeg = _kind(path) == "eeg" and not common.eeg
            groups = [{"eeg" if is_eeg else "video": path}]
        for files in groups:
            recording = replace(common, **files | common.files)  # type: ignore[arg-type]
            found.setdefault(os.path.abspath(next(iter(files.values()))), recording)
    if paths and not found:
        raise InputError(f"{paths[0]}: affectd has drawn on this video; analyse the recording")
    return list(found.values()) or [common]


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _kind(path: Path) -> str | None:
    if _suffix(path) not in _TEXT:
        return _KINDS.get(_suffix(path))
    try:
        next(read_eeg(path))
    except InputError:
        return None
    return "eeg"


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Yields the files below a folder, sorted, less hidden ones. It follows links, but once."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.endswith(".parts"):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            yield from _walk(path, seen)


def _in_folder(folder: Path) -> Iterator[dict[str, Path]]:
    stems: dict[tuple[Path, str], dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    others = []
    for path in _walk(folder, set()):
        if (kind := _kind(path)) and not is_annotated(path):
            stems[path.parent, stem_of(path).casefold()][kind].append(path)
        else:
            others.append(path.name)
    if others and stems:
        more = f" and {len(others) - _MOST_NAMED} more" * (len(others) > _MOST_NAMED)
        log.info("%s: passing over %s%s", folder, ", ".join(others[:_MOST_NAMED]), more)
    for kinds in stems.values():
        main, *beside = (kind for kind in _SUFFIXES if kind in kinds)
        for first, *rivals in (kinds[kind] for kind in beside):
            if rivals:
                raise InputError(
                    f"{kinds[main][0]}: both {first.name} and {rivals[0].name} could go with it; "
                    "move one away, or name the files in a study list"
                )
        for path in kinds[main]:
            yield {main: path} | {kind: kinds[kind][0] for kind in beside}
