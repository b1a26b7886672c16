"""`affectd.analyze`: the command `affectd analyze` as a function."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from io import BytesIO
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from affectd.common.errors import InputError
from affectd.common.progress import progress_bar
from affectd.protocol.events import Event
from affectd.study.analysis import cells, parts
from affectd.study.analysis.plan import AnalysisOutputs, AnalysisPlan, plan_analysis
from affectd.study.analysis.recording import Recording
from affectd.study.analysis.runner import StudyRun
from affectd.study.columns import Kind

if TYPE_CHECKING:
    from pandas import DataFrame

Name = str | PathLike[str]

_FRAME_ROWS = 4096
_DTYPES: dict[Kind, str] = {
    "text": "string",
    "integer": "int64",
    "number": "float64",
    "share": "float64",
    "boolean": "bool",
    "datetime": "object",
}


class Analysis:
    """The results of `analyze`. They are held compressed, and unpacked when first asked for."""

    def __init__(self, run: StudyRun, plan: AnalysisPlan, jobs: int | None) -> None:
        self.failures: dict[str, str] = {lesson: str(why) for lesson, why in run.failures.items()}
        """Why each lesson that is missing could not be analysed."""
        self.description: dict[str, Any] = run.description
        """The data dictionary, the recordings, and the hashes of models and configuration."""
        self._columns, self._plan, self._jobs = run.columns, plan, jobs
        self._keys = [path.name for _, path in run.parts]
        self._has_events = run.has_events
        self._parts = [(recording, path.read_bytes()) for recording, path in run.parts]

    def __repr__(self) -> str:
        return f"<Analysis: {len(self._parts)} analysed, {len(self.failures)} failed>"

    @cached_property
    def events(self) -> list[Event]:
        """The events that a unit would have published, lesson by lesson.

        A table holds no events. If the rows came from one, this analyses the recordings anew.
        """
        if not self._has_events:
            recordings = [recording for recording, _ in self._parts]
            plan = replace(self._plan, recordings=recordings, outputs=AnalysisOutputs())
            again = _analysis_of(plan, self._jobs)
            if again._keys != self._keys:
                raise InputError("a file has changed since the analysis; analyse it again")
            return again.events
        return [
            recording.event(self._plan.config.unit.address, emotion)
            for recording, part in self._parts
            for emotion in parts.emotions_in(BytesIO(part))
        ]

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """A row for each second, with every column of the table. An empty cell is None."""
        return list(self.iter_rows())

    def iter_rows(self) -> Iterator[dict[str, Any]]:
        """Yields the same rows, without keeping them."""
        empty = dict.fromkeys(column.name for column in self._columns)
        for recording, part in self._parts:
            yield from (empty | recording.row(each) for each in parts.seconds_in(BytesIO(part)))

    def to_dataframe(self) -> "DataFrame":
        """Returns the rows as a DataFrame. It needs pandas."""
        import pandas as pd

        rows, dtypes = self.iter_rows(), {each.name: _DTYPES[each.kind] for each in self._columns}
        batches = iter(lambda: list(islice(rows, _FRAME_ROWS)), [])
        frames = (pd.DataFrame(batch, dtype=object).astype(dtypes) for batch in batches)
        return pd.concat(frames, ignore_index=True).infer_objects()


def _analysis_of(plan: AnalysisPlan, jobs: int | None) -> Analysis:
    with progress_bar() as show:
        run = StudyRun(plan, workers=jobs, on_progress=show)
        with run.finished(needs_events=False):
            if not run.parts:
                raise next(iter(run.failures.values()))
            return Analysis(run, plan, jobs)


def _path(name: Name | None) -> Path | None:
    return None if name is None else Path(name).expanduser()


def analyze(
    path: Name | Iterable[Name] | None = None,
    *,
    study: Name | None = None,
    audio: Name | None = None,
    eeg: Name | None = None,
    subject: str = "",
    lesson: str = "",
    video_offset_s: float = 0.0,
    audio_offset_s: float | None = None,
    eeg_offset_s: float = 0.0,
    eeg_stream: str | int = "",
    baseline_s: tuple[float, float] | None = None,
    tasks: Name | None = None,
    start: datetime | str | None = None,
    config: Name | None = None,
    table: Name | None = None,
    report: Name | None = None,
    annotate: Name | None = None,
    jobs: int | None = None,
) -> Analysis:
    """Analyses recordings with the same code as a desk unit, and returns events and rows.

    Args:
        path: A video or sound file, a folder of them, or several of either.
        study: A study list, in place of `path`.
        audio: A sound file, in place of the video's own sound.
        eeg: An EEG file.
        subject: The learner. The default is the file's stem.
        lesson: The lesson's name. The default is the file's stem.
        video_offset_s: When the video begins on the lesson's clock. It may be negative.
        audio_offset_s: The same for the sound.
        eeg_offset_s: The same for the EEG.
        eeg_stream: The name or number of the learner's stream, in an XDF file with several.
        baseline_s: From when to when the learner is at rest.
        tasks: A task log.
        start: The clock time at which the lesson's clock reads zero.
        config: A unit's configuration file.
        table: A .csv or .parquet file to write the rows to. With it, the same call
            again analyses only what is not yet done.
        report: An .html file to draw one recording's timeline into.
        annotate: An .mp4 file to draw what the cues saw into, for one recording.
        jobs: How many recordings to analyse at once. The default is one for each core.

    Raises:
        InputError: An option is unusable, or no recording could be analysed. A bad recording
            among good ones is logged, and listed in `Analysis.failures`.
    """
    names = [path] if isinstance(path, str | PathLike) else list(path or ())
    try:
        began = cells.clock_time(start) if isinstance(start, str) else start
    except ValueError as error:
        raise InputError(f"start: {error}") from None
    common = Recording(
        audio=_path(audio),
        eeg=_path(eeg),
        subject=subject,
        lesson=lesson,
        video_offset_s=video_offset_s,
        audio_offset_s=audio_offset_s,
        eeg_offset_s=eeg_offset_s,
        eeg_stream=str(eeg_stream),
        baseline_s=baseline_s,
        tasks=_path(tasks),
        start=began,
    )
    outputs = AnalysisOutputs(_path(table), _path(report), _path(annotate))
    paths = [Path(name).expanduser() for name in names]
    plan = plan_analysis(paths, _path(study), common, _path(config), outputs)
    return _analysis_of(plan, jobs)
