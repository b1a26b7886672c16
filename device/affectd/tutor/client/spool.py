"""A file in which xAPI statements wait for a learning record store."""

import logging
import sqlite3
import uuid
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from affectd.common import database
from affectd.common.errors import AffectdError, InputError
from affectd.common.retention import RetentionClock

log = logging.getLogger(__name__)

T = TypeVar("T")
MAX_STATEMENT_BYTES = 65_536
_APPLICATION_ID = 0x61667870  # tells a spool from any other database
_FORMAT_1 = f"""
PRAGMA application_id = {_APPLICATION_ID};
CREATE TABLE statements (
  key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, subject TEXT,
  added_s REAL NOT NULL, aside INTEGER NOT NULL DEFAULT 0, json BLOB NOT NULL);
CREATE INDEX in_turn ON statements (aside);
CREATE INDEX by_age ON statements (added_s);
CREATE TABLE size (bytes INTEGER NOT NULL);
INSERT INTO size VALUES (0);
CREATE TRIGGER added AFTER INSERT ON statements
  BEGIN UPDATE size SET bytes = bytes + length(new.json); END;
CREATE TRIGGER removed AFTER DELETE ON statements
  BEGIN UPDATE size SET bytes = bytes - length(old.json); END
"""
_ADD = "INSERT OR IGNORE INTO statements (id, subject, json, added_s) VALUES (?, ?, ?, ?)"
_AMONG = "IN (SELECT value FROM json_each(?))"
_SET_ASIDE = f"UPDATE statements SET aside = 1 WHERE key {_AMONG}"


class SpoolFullError(AffectdError):
    """The spool has reached its limit. None of the statements was added."""


class _Account(msgspec.Struct):
    name: str


class _Actor(msgspec.Struct):
    account: _Account


class _Statement(msgspec.Struct):
    """The parts that every statement needs here. The store checks the rest."""

    id: uuid.UUID
    actor: _Actor
    verb: dict[str, msgspec.Raw]
    object: dict[str, msgspec.Raw]


def spool_row(statement: Mapping[str, Any]) -> tuple[str, str, bytes]:
    """Checks a statement, and returns its id, its learner's pseudonym and its JSON."""
    try:
        content = msgspec.json.encode(statement)
        parts = msgspec.json.decode(content, type=_Statement)
    except (msgspec.MsgspecError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"not an xAPI statement with an id and an account: {error}") from None
    if len(content) > MAX_STATEMENT_BYTES:
        raise InputError(f"a statement has at most {MAX_STATEMENT_BYTES:,} bytes")
    return str(parts.id), parts.actor.account.name, content


def _open(path: Path) -> sqlite3.Connection:
    if path.is_file() and (head := _head(path)) and int.from_bytes(head[68:]) != _APPLICATION_ID:
        raise InputError(f"{path}: that file is not a spool of statements; name a new one")
    return database.connect(path, _FORMAT_1, 1)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(72)


class Spool:
    """Holds at most `max_bytes` of statements, each for `keep_days`. Any thread may use it.

    It takes and gives out only those of the learners who are in `consenting` at that moment.
    """

    def __init__(
        self, path: Path, consenting: Container[str], max_bytes: int, keep_days: float
    ) -> None:
        self._consenting, self.passed_over = consenting, 0
        self._path, self._max_bytes, self._keep_days = path, max_bytes, keep_days
        self._thread = ThreadPoolExecutor(1, "spool")
        self._db = self._thread.submit(_open, path).result()
        self._clock = RetentionClock(path.with_name(f"{path.name}.clock"))

    def _run(self, job: Callable[[], T]) -> T:
        """Runs a job as one transaction, on the one thread that may use the database."""

        def transaction() -> T:
            with self._db:
                return job()

        return self._thread.submit(transaction).result()

    def close(self) -> None:
        self._thread.submit(self._db.close)
        self._thread.shutdown()

    def add(self, statements: Iterable[Mapping[str, Any]]) -> None:
        """Writes all or none. A statement whose id is already waiting is passed over."""
        offered = [spool_row(each) for each in statements]
        allowed = self._allowed(subject for _, subject, _ in offered)
        rows = [row for row in offered if row[1] in allowed]

        def job() -> None:
            now_s = self._clock.stamp_s()
            self._db.executemany(_ADD, [(*row, now_s) for row in rows])
            if self._db.execute("SELECT bytes FROM size").fetchone()[0] > self._max_bytes:
                raise SpoolFullError(f"{self._path}: full, at {self._max_bytes:,} bytes")
            self.passed_over += len(offered) - len(rows)

        self._run(job)

    def _allowed(self, subjects: Iterable[str]) -> set[str]:
        return {each for each in set(subjects) if each in self._consenting}

    def forget(self, subject: str) -> None:
        delete = "DELETE FROM statements WHERE subject = ?"
        self._run(lambda: database.erase(self._db, delete, subject, always=True))

    def count(self, *, aside: bool) -> int:
        query = "SELECT count(*) FROM statements WHERE aside = ?"
        return int(self._run(lambda: self._db.execute(query, (aside,)).fetchone()[0]))

    def oldest(self, count: int) -> list[tuple[int, bytes]]:
        def job() -> list[tuple[int, bytes]]:
            old = "DELETE FROM statements WHERE added_s < ?"
            if lost := self._db.execute(old, (self._clock.cutoff_s(self._keep_days),)).rowcount:
                log.warning(
                    "%s: deleted %d statements that had waited %g days",
                    *(self._path, lost, self._keep_days),
                )
            query = "SELECT key, subject, json FROM statements WHERE aside = 0 ORDER BY key LIMIT ?"
            while True:
                rows = self._db.execute(query, (count,)).fetchall()
                allowed = self._allowed(subject for _, subject, _ in rows)
                if not (held := [key for key, subject, _ in rows if subject not in allowed]):
                    return [(key, content) for key, _, content in rows]
                # Not deleted: a wrong list must not cost the statements that wait.
                self._db.execute(_SET_ASIDE, (str(held),))

        return self._run(job)

    def _change(self, statement: str, *values: object) -> None:
        self._run(lambda: self._db.execute(statement, values).close())

    def remove(self, keys: Sequence[int]) -> None:
        self._change(f"DELETE FROM statements WHERE key {_AMONG}", str(list(keys)))

    def set_aside(self, key: int) -> None:
        self._change(_SET_ASIDE, str([key]))

    def bring_back(self) -> None:
        self._change("UPDATE statements SET aside = 0 WHERE aside = 1")
