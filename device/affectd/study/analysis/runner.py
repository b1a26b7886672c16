"""Analyses the recordings of a plan, and writes the outputs."""

import logging
import os
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from affectd.common.errors import AffectdError, InputError
from affectd.common.files import replacing
from affectd.protocol.events import Emotion, Event
from affectd.study.analysis import description, parts
from affectd.study.analysis.job import Job, JobResult, play_job, run_job
from affectd.study.analysis.method import method_of
from affectd.study.analysis.plan import AnalysisPlan
from affectd.study.analysis.recording import Recording
from affectd.study.analysis.task_log import TaskLog
from affectd.study.analysis.workers import run_jobs, usable_cores
from affectd.study.columns import columns
from affectd.study.table_writer import write_seconds
from affectd.study.timeline import Timeline

if TYPE_CHECKING:
    from affectd.study.analysis.playthrough import Watcher

log = logging.getLogger(__name__)


class StudyRun:
    """One run over a plan's recordings. `on_progress` gets the share of the work that is done."""

    def __init__(
        self,
        plan: AnalysisPlan,
        *,
        workers: int | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        if workers is not None and workers < 1:
            raise InputError("--jobs must be 1 or more")
        self._plan, self._workers, self._on_progress = plan, workers or usable_cores(), on_progress
        self._method: dict[str, Any] = {}
        self._results: dict[int, JobResult] = {}
        self._folder = Path()
        recordings = plan.recordings
        groups = dict.fromkeys(name for each in recordings for name in each.groups)
        self.columns = columns(timed=any(each.start for each in recordings), groups=groups)

    @property
    def failures(self) -> dict[str, AffectdError]:
        """The error of each lesson that could not be analysed."""
        return {recording.lesson: result.error for recording, result in self._all if result.error}

    @property
    def parts(self) -> list[tuple[Recording, Path]]:
        """The recordings that were analysed, in the plan's order, with their results' files."""
        done = ((recording, result.key) for recording, result in self._all if not result.error)
        return [(recording, parts.part_path(self._folder, key)) for recording, key in done]

    @property
    def has_events(self) -> bool:
        """False if a part was recovered from the table, which holds no events."""
        return all(result.has_events for result in self._results.values())

    @property
    def description(self) -> dict[str, Any]:
        return description.describe(self._method, self.columns, self._all)

    @property
    def _all(self) -> list[tuple[Recording, JobResult]]:
        return [(each, self._results[at]) for at, each in enumerate(self._plan.recordings)]

    @contextmanager
    def finished(
        self, *, needs_events: bool, on_event: Callable[[Event], None] | None = None
    ) -> Iterator[None]:
        """Does all the work. The parts can be read until the block ends.

        A lone recording's error is raised. Among many, each is logged and listed in `failures`.
        """
        table = self._plan.outputs.table
        alone = len(self._plan.recordings) == 1
        if not (alone and on_event and not table):  # what is only printed need not be hashed
            self._method = method_of(self._plan.config)
        with self._parts_folder(table) as self._folder:
            if table and not needs_events:
                description.recover_parts(table, self._method, self._folder)
            jobs = list(self._jobs(needs_events))
            if alone:
                self._run_here(jobs[0][1], on_event)
            else:
                self._run_in_workers(jobs)
                if on_event:
                    self._tell(on_event)
            if table and self.parts:
                hashes = {each for done in self._results.values() for each in done.hashes.values()}
                description.keep_if_irreplaceable(table, hashes)
                rows = (each.row(s) for each, path in self.parts for s in parts.seconds_in(path))
                write_seconds(table, self.columns, rows)
                description.write_description(table, self.description)
            yield

    @contextmanager
    def _parts_folder(self, table: Path | None) -> Iterator[Path]:
        """The parts of a table stay beside it until every recording is in it."""
        if table is None:
            with tempfile.TemporaryDirectory(prefix="affectd-") as name:
                yield Path(name)
            return
        folder = table.with_name(f"{table.name}.parts")
        folder.mkdir(exist_ok=True)
        try:
            yield folder
            if not self.failures:
                parts.remove_parts(folder)
        except KeyboardInterrupt:
            if len(self._plan.recordings) > 1:
                log.info("stopped; to go on from here, run the same again")
            raise
        finally:
            if folder.exists() and not any(folder.iterdir()):
                folder.rmdir()

    def _jobs(self, needs_events: bool) -> Iterator[tuple[int, Job]]:
        recordings = self._plan.recordings
        subjects = {each.subject for each in recordings}
        read_log = lru_cache(maxsize=1)(partial(TaskLog, subjects=subjects))
        uses = Counter((each.subject, each.tasks) for each in recordings)
        for index, each in enumerate(recordings):
            only_one = uses[each.subject, each.tasks] == 1
            try:
                tasks = read_log(each.tasks).tasks_of(each, only_one=only_one) if each.tasks else ()
            except InputError as error:
                if len(recordings) == 1:
                    raise
                self._note(index, JobResult(error=error))
                continue
            job = Job(each, tasks, self._plan.config, self._method, self._folder, needs_events)
            yield index, job

    def _run_here(self, job: Job, on_event: Callable[[Event], None] | None) -> None:
        outputs, recording = self._plan.outputs, job.recording
        timeline = Timeline(outputs.report) if outputs.report else None
        watchers: list[Watcher] = [timeline.see] if timeline else []

        def on_emotion(emotion: Emotion) -> None:
            if timeline:
                timeline.emotions.append(emotion)
            if on_event:
                on_event(recording.event(job.config.unit.address, emotion))

        with ExitStack() as stack:
            if outputs.annotate:
                watchers.append(stack.enter_context(_filming(recording, outputs.annotate)))
            results = play_job(job, self._on_progress, watchers, on_emotion)
            if not job.method:  # only printed, so there is no part to keep
                deque(results, maxlen=0)
                self._note(0, JobResult())
            else:
                self._note(0, run_job(job, results, may_reuse=not (watchers or on_event)))
        if timeline:  # after the job, so that the models are gone before the plotting library comes
            timeline.write(str(recording.main_file))

    def _run_in_workers(self, jobs: list[tuple[int, Job]]) -> None:
        # The largest go first, so that no core is left alone with one at the end.
        sizes = {index: 1 + sum(map(_size, job.recording.files.values())) for index, job in jobs}
        jobs.sort(key=lambda each: -sizes[each[0]])
        shares, done, total = dict.fromkeys(sizes, 0.0), 0.0, sum(sizes.values())
        with closing(run_jobs(jobs, self._workers)) as all_news:
            for index, news in all_news:
                if isinstance(news, JobResult):
                    self._note(index, news)
                share = 1.0 if isinstance(news, JobResult) else news
                done, shares[index] = done + (share - shares[index]) * sizes[index], share
                self._on_progress(min(1.0, done / total))

    def _tell(self, on_event: Callable[[Event], None]) -> None:
        for recording, path in self.parts:
            for emotion in parts.emotions_in(path):
                on_event(recording.event(self._plan.config.unit.address, emotion))

    def _note(self, index: int, result: JobResult) -> None:
        self._results[index] = result
        for warning in result.warnings:
            log.warning("%s", warning)
        if (count := len(self._plan.recordings)) > 1:
            lesson = self._plan.recordings[index].lesson
            head = f"[{len(self._results)}/{count}] {lesson}"
            if result.error:
                log.error("%s failed: %s", head, " ".join(str(result.error).splitlines()))
            else:
                log.info("%s %s", head, "was done before" if result.reused else "is done")


def _size(path: Path) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


@contextmanager
def _filming(recording: Recording, path: Path) -> Iterator["Watcher"]:
    from affectd.sensors.files.recording import tracks
    from affectd.study.analysis.film import Film

    held = tracks(recording.video) if recording.video else set()
    if "video" not in held:
        raise InputError(f"{recording.main_file}: there is no picture to annotate")
    with_sound = bool(recording.audio) or "audio" in held
    with replacing(path) as draft, closing(Film(draft, with_sound=with_sound)) as film:
        yield film.see
