"""Runs jobs in worker processes, so that every core is used and a crash costs one recording.

The workers are plain subprocesses. Unlike those of `multiprocessing`, they do not run the
caller's script again, and one that dies does not break the others.
"""

import os
import pickle
import subprocess
import sys
import traceback
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Lock, Thread
from typing import IO

from affectd.common.errors import AffectdError, InputError
from affectd.study.analysis.job import Job, JobResult, play_job, run_job

News = float | JobResult
"""The share of a job that is done, or its result."""

# Ctrl-C reaches every process in the terminal, and it is the parent that ends the workers.
_PROGRAM = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN);"
    f"import {__name__} as workers; workers.serve()"
)
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def serve() -> None:
    """A worker's whole life. It ends with its parent, at the next message that it cannot send."""
    news = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not write into the pipe
    with suppress(EOFError, BrokenPipeError):
        while True:
            job = pickle.load(sys.stdin.buffer)
            try:
                result = run_job(job, play_job(job, lambda share: _send(news, share)))
            except BrokenPipeError:
                break
            except AffectdError as error:
                result = JobResult(error=error)
            except OSError as error:
                where = error.filename or job.recording.main_file
                result = JobResult(error=InputError(f"{where}: {error.strerror}"))
            except Exception as error:
                traceback.print_exc()
                result = _crash(job, repr(error))
            _send(news, result)
    os._exit(0)  # without flushing the broken pipe once more


def _crash(job: Job, cause: str) -> JobResult:
    return JobResult(
        error=AffectdError(f"{job.recording.main_file}: its analysis crashed: {cause}")
    )


class _Pool:
    def __init__(self, jobs: Sequence[tuple[int, Job]]) -> None:
        self.news: SimpleQueue[tuple[int, News]] = SimpleQueue()
        self._waiting = deque(jobs)
        self._workers: list[subprocess.Popen[bytes]] = []
        self._lock = Lock()

    def feed_one_worker(self) -> None:
        worker = None
        while True:
            with self._lock:
                if not self._waiting:
                    break
                index, job = self._waiting.popleft()
                try:
                    worker = worker or self._start()
                except OSError as error:
                    self.news.put((index, _crash(job, f"no worker started: {error.strerror}")))
                    continue
            try:
                self._follow(worker, index, job)
            except (EOFError, OSError, pickle.UnpicklingError):
                status, worker = _end(worker), None
                cause = f"signal {-status}" if status < 0 else f"exit status {status}"
                self.news.put((index, _crash(job, cause)))
        if worker:
            _end(worker)

    def _start(self) -> "subprocess.Popen[bytes]":
        environment = _ONE_THREAD | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command, pipe = [sys.executable, "-P", "-c", _PROGRAM], subprocess.PIPE
        self._workers.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment))
        return self._workers[-1]

    def _follow(self, worker: "subprocess.Popen[bytes]", index: int, job: Job) -> None:
        assert worker.stdin and worker.stdout  # noqa: PT018
        _send(worker.stdin, job)
        news: News = 0.0
        while not isinstance(news, JobResult):
            news = pickle.load(worker.stdout)
            self.news.put((index, news))

    def stop(self) -> None:
        with self._lock:
            self._waiting.clear()
            for worker in self._workers:
                worker.kill()


def _end(worker: "subprocess.Popen[bytes]") -> int:
    with suppress(BrokenPipeError), worker:  # closes the pipes, on which it ends by itself
        pass
    return worker.wait()


def run_jobs(
    jobs: Sequence[tuple[int, Job]], count: int
) -> Generator[tuple[int, News], None, None]:
    """Starts the jobs in order, and yields each one's news with its number. Close it to stop."""
    pool = _Pool(jobs)
    threads = [Thread(target=pool.feed_one_worker) for _ in range(min(count, len(jobs)))]
    try:
        for thread in threads:
            thread.start()
        left = len(jobs)
        while left:
            index, news = pool.news.get()
            left -= isinstance(news, JobResult)
            yield index, news
    finally:
        pool.stop()
        for thread in filter(Thread.is_alive, threads):
            thread.join()
