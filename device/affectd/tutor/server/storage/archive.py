"""A History on a thread of its own, so that no disk holds up the live pages."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from affectd.protocol.events import Event
from affectd.protocol.topics import Address
from affectd.tutor.server.storage.history import History, Name, Note
from affectd.tutor.server.storage.school import Ending, LessonRecord
from affectd.tutor.server.storage.tasks import NewTask

P = ParamSpec("P")
T = TypeVar("T")
_MAX_WAITING = 20_000  # events, notes and tasks: twice what a broker sends unacknowledged


class Archive:
    """What is added to its lists is written with the next flush."""

    def __init__(self, path: Path | None) -> None:
        self._thread = ThreadPoolExecutor(1, "history")
        self._history = self._thread.submit(History, path).result()
        self._flushing = asyncio.Lock()
        self.lessons: list[tuple[LessonRecord, str]] = []
        self.events: list[tuple[Address, Event]] = []
        self.notes: list[tuple[Name, Note]] = []
        self.ended: list[tuple[Name, Ending]] = []
        self.tasks: list[NewTask] = []

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(work)))

    async def flush(self) -> None:
        """Writes all that was added so far. If the disk refuses, it waits for the next flush."""
        async with self._flushing:
            batch = (self.lessons, self.events, self.notes, self.ended, self.tasks)
            if not any(batch):
                return
            self.lessons, self.events, self.notes, self.ended, self.tasks = [], [], [], [], []
            try:
                await self._run(lambda: self._history.write(*batch))
            except sqlite3.Error:
                self.lessons[:0], self.events[:0], self.notes[:0], self.ended[:0] = batch[:4]
                self.tasks[:0] = batch[4]
                del self.events[_MAX_WAITING:], self.notes[_MAX_WAITING:], self.tasks[_MAX_WAITING:]
                raise

    async def call(
        self, job: Callable[Concatenate[History, P], T], *args: P.args, **options: P.kwargs
    ) -> T:
        """Runs a job on the history's thread, after writing all that was added before."""
        with suppress(sqlite3.Error):  # a full disk must not stand in the way of a deletion
            await self.flush()
        return await self._run(lambda: job(self._history, *args, **options))

    def run_now(
        self,
        job: Callable[Concatenate[sqlite3.Connection, P], T],
        *args: P.args,
        **options: P.kwargs,
    ) -> T:
        """Runs a job on what is written so far, and blocks. It is for other threads."""
        return self._thread.submit(lambda: job(self._history.db, *args, **options)).result()

    async def erase(self, subjects: list[str]) -> None:
        """Deletes these learners' lessons, and also what still waits to be written of them."""
        async with self._flushing:
            gone = set(subjects)
            self.lessons = [each for each in self.lessons if each[0].subject not in gone]
            self.events = [each for each in self.events if each[1].subject not in gone]
            await self._run(lambda: self._history.erase(subjects))

    def close(self) -> None:
        batch = (self.lessons, self.events, self.notes, self.ended, self.tasks)
        self._thread.submit(self._history.write, *batch)
        self._thread.submit(self._history.close)
        self._thread.shutdown()
