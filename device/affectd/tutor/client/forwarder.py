"""Forwards a tutor's xAPI statements to a learning record store, through a spool on disk."""

import sqlite3
import time
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from affectd.common.database import UnusableError
from affectd.tutor.client.consent_list import ConsentList
from affectd.tutor.client.record_store import RecordStore, StatementSender
from affectd.tutor.client.spool import Spool

MAX_BYTES = 1_000_000_000
KEEP_DAYS = 30
_LOOK_EVERY_S = 0.05


class Forwarder:
    """For a `with` block. A statement that `add` has taken survives an outage and a restart.

    `consenting` has the pseudonyms with consent to store: a set that you keep up to date, or the
    path of a file that lists them. No other learner's statement is spooled or sent.
    """

    def __init__(
        self,
        url: str,
        spool: Path | str,
        *,
        consenting: Container[str] | Path | str,
        credentials_file: Path | str | None = None,
        ca_file: Path | str | None = None,
        max_bytes: int = MAX_BYTES,
        keep_days: float = KEEP_DAYS,
    ) -> None:
        files = [Path(each) if each else None for each in (credentials_file, ca_file)]
        store, self._path = RecordStore(url, *files), Path(spool)
        if isinstance(consenting, Path | str):
            consenting = ConsentList(Path(consenting))
        self._spool = Spool(self._path, consenting, max_bytes, keep_days)
        self._sender = StatementSender(store, self._spool)

    def __enter__(self) -> Self:
        with self._disk():
            self._spool.bring_back()  # so that they count as waiting from the first
        self._sender.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops at once. What is still waiting goes out in the next run."""
        self._sender.close()
        self._spool.close()

    @contextmanager
    def _disk(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UnusableError(f"{self._path}: {error}") from error

    def add(self, *statements: Mapping[str, Any]) -> None:
        """Returns once they are on disk. If it raises, such as SpoolFullError, none was added."""
        with self._disk():
            self._spool.add(statements)
        self._sender.wake()

    def forget(self, subject: str) -> None:
        """Erases the waiting statements whose actor's account has this name."""
        with self._disk():
            self._spool.forget(subject)

    def flush(self, timeout_s: float = 30.0) -> bool:
        """Waits until nothing is waiting, or the store has taken none for `timeout_s`.

        Returns whether nothing is waiting.
        """
        done, deadline_s = -1, 0.0
        while True:
            if done != (done := self._sender.sent + self._sender.refused):
                deadline_s = time.monotonic() + timeout_s
            with self._disk():
                if not self._spool.oldest(1):
                    return True
            if time.monotonic() >= deadline_s:
                return False
            time.sleep(_LOOK_EVERY_S)

    @property
    def waiting(self) -> int:
        with self._disk():
            return self._spool.count(aside=False)

    @property
    def set_aside(self) -> int:
        """How many the store has refused, or have lost their consent while they waited.

        They are tried again each hour and run.
        """
        with self._disk():
            return self._spool.count(aside=True)

    @property
    def passed_over(self) -> int:
        """How many statements `add` has left out in this run, for lack of consent."""
        return self._spool.passed_over

    @property
    def sent(self) -> int:
        """How many statements the store has taken in this run."""
        return self._sender.sent

    @property
    def fault(self) -> str:
        """Why statements are not getting through, or an empty string."""
        return self._sender.fault
