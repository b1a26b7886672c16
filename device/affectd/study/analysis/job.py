"""Analyses one recording into a part, unless a part of the very same input is already there."""

import logging
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from affectd.common.errors import AffectdError, InputError
from affectd.common.files import require_file
from affectd.common.samples import TaskResult
from affectd.protocol.events import Emotion
from affectd.study.analysis.method import file_hash, method_of, value_hash
from affectd.study.analysis.parts import PartNotes, notes_of, part_path, write_part
from affectd.study.analysis.recording import Recording, printable
from affectd.unit.config import Config
from affectd.unit.engine.seconds import Second

if TYPE_CHECKING:
    from affectd.study.analysis.playthrough import Watcher

_one_collector = threading.Lock()  # the logger is shared by a caller's threads


@dataclass(frozen=True)
class Job:
    recording: Recording
    tasks: tuple[TaskResult, ...]
    config: Config
    method: dict[str, Any]
    parts: Path
    needs_events: bool


@dataclass(frozen=True)
class JobResult:
    """`key` names the part, and `hashes` has each file's SHA-256. Or else there is an error."""

    key: str = ""
    hashes: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    reused: bool = False
    has_events: bool = True
    error: AffectdError | None = None


def settings_of(recording: Recording) -> dict[str, Any]:
    """Returns what a recording's results depend on, apart from its files."""
    names = ("video_offset_s", "audio_offset_s", "eeg_offset_s", "baseline_s", "eeg_stream")
    return {name: getattr(recording, name) for name in names}


class _Collector(logging.Filter):
    def __init__(self, warnings: list[str]) -> None:
        self._warnings = warnings

    def filter(self, record: logging.LogRecord) -> bool:
        if (message := printable(record.getMessage())) not in self._warnings:
            self._warnings.append(message)
        return False


@contextmanager
def _collecting(warnings: list[str]) -> Iterator[None]:
    """Holds back what affectd logs, and lists each message once."""
    logger, handler = logging.getLogger("affectd"), logging.Handler(logging.WARNING)
    handler.addFilter(_Collector(warnings))
    with _one_collector:
        logger.addHandler(handler)
        propagates, logger.propagate = logger.propagate, False
        try:
            yield
        finally:
            logger.removeHandler(handler)
            logger.propagate = propagates


def _stamps(recording: Recording) -> list[tuple[int, int]]:
    for path in recording.files.values():
        require_file(path)
    return [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, recording.files.values())]


def play_job(
    job: Job,
    on_progress: Callable[[float], None],
    watchers: Sequence["Watcher"] = (),
    on_emotion: Callable[[Emotion], None] | None = None,
) -> Iterator[Emotion | Second]:
    """Yields the events and the seconds, and keeps nothing."""
    from affectd.study.analysis.playthrough import Playthrough  # loads the decoders

    playthrough = Playthrough(job.recording, job.tasks, job.config)
    for result in playthrough.play(watchers):
        if not isinstance(result, Emotion):
            on_progress(min(1.0, result["offset_s"] / (playthrough.length_s or math.inf)))
        elif on_emotion:
            on_emotion(result)
        yield result


def run_job(job: Job, results: Iterable[Emotion | Second], *, may_reuse: bool = True) -> JobResult:
    """Saves the results of `play_job`, which is not even started if their part is there."""
    recording = job.recording
    if method_of(job.config) != job.method:
        raise AffectdError(f"{recording.main_file}: the models or settings changed during the run")
    stamps = _stamps(recording)
    hashes = {kind: file_hash(path) for kind, path in recording.files.items()}
    # The names count too, because the part's warnings mention them.
    names = [printable(path.name) for path in (*recording.files.values(), recording.tasks) if path]
    key = value_hash([job.method, names, hashes, settings_of(recording), job.tasks])
    path = part_path(job.parts, key)
    notes = notes_of(path) if may_reuse else None
    if notes and (notes.has_events or not job.needs_events):
        return JobResult(key, hashes, notes.warnings, reused=True, has_events=notes.has_events)

    def checked() -> Iterator[Emotion | Second]:
        yield from results
        if _stamps(recording) != stamps:
            raise InputError(f"{recording.main_file}: a file changed while it was analysed")

    notes = PartNotes([])
    with _collecting(notes.warnings):
        write_part(path, checked(), notes)
    return JobResult(key, hashes, notes.warnings)
