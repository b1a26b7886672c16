"""The record of who viewed, exported or changed what.

A learner appears in it only by pseudonym, and only while they are on the roster.
"""

import json
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from affectd.common import database
from affectd.protocol.schema import Closed, Count
from affectd.tutor.server.storage.names import class_key

PAGE = 100
REPEAT_S = 900.0  # an open page asks every second, and is noted once in this time
_MAX_WAITING = 10_000
_FORMAT_1 = """
CREATE TABLE entries (
  entry INTEGER PRIMARY KEY AUTOINCREMENT, at_s REAL, retained_from_s REAL, teacher TEXT,
  kind TEXT, action TEXT, classes TEXT, detail TEXT, learners INTEGER);
CREATE TABLE about (
  entry INTEGER REFERENCES entries ON DELETE CASCADE, subject TEXT,
  PRIMARY KEY (entry, subject)) WITHOUT ROWID
"""
_CHOSEN = """
SELECT entry, at_s, teacher, kind, action, classes, detail, learners,
  (SELECT json_group_array(subject) FROM about WHERE about.entry = entries.entry)
FROM entries WHERE (:before = 0 OR entry < :before)
AND :teacher IN ('', teacher) AND :kind IN ('', kind) AND (:subject = ''
  OR EXISTS (SELECT 1 FROM about WHERE about.entry = entries.entry AND subject = :subject)
  OR learners = 0 AND EXISTS (
    SELECT 1 FROM json_each(classes) WHERE value = :every OR class_key(value) = :class))
ORDER BY entry DESC LIMIT :limit
"""
EVERY_CLASS = "every class"
OPERATOR = "(command line)"  # no teacher can have this name

Kind = Literal["viewed", "exported", "changed", "signed_in", "refused"]


class Entry(NamedTuple):
    """One thing that a teacher did. `detail` must never name a learner."""

    teacher: str
    kind: Kind
    action: str
    classes: tuple[str, ...] = ()
    detail: str = ""
    subjects: tuple[str, ...] = ()


class AuditFilter(Closed, frozen=True):
    """`subject` also finds what was done to their whole class. `before` is an entry's number."""

    teacher: str = ""
    kind: Kind | Literal[""] = ""
    subject: str = ""
    before: Count = 0


class Audit:
    """An entry that the disk refuses waits in memory, so that a lesson can still be ended."""

    def __init__(self, folder: Path, retention_s: Callable[[], float] = time.time) -> None:
        self._db = database.connect(folder / "audit.sqlite", _FORMAT_1, 1)
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.create_function("class_key", 1, class_key, deterministic=True)
        self._retention_s = retention_s
        self._waiting: deque[tuple[float, float, Entry, list[str]]] = deque(maxlen=_MAX_WAITING)
        self._noted_s: dict[Entry, float] = {}
        self._named = {each for (each,) in self._db.execute("SELECT DISTINCT subject FROM about")}

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.flush()
        self._db.close()

    def add(
        self,
        entry: Entry,
        roster: Set[str] = frozenset(),
        *,
        later: bool = False,
        routine: bool = False,
    ) -> None:
        """Of the entry's learners, only those on `roster` are named. The rest are counted.

        With `later`, it is written with the next flush. A view, a refusal or a `routine` entry is
        left out if it repeats a recent one.
        """
        if routine or entry.kind in ("viewed", "refused"):
            now_s = time.monotonic()
            if now_s - self._noted_s.get(entry, -REPEAT_S) < REPEAT_S:
                return
            recent = {e: at_s for e, at_s in self._noted_s.items() if now_s - at_s < REPEAT_S}
            self._noted_s = recent | {entry: now_s}
        named = [subject for subject in entry.subjects if subject in roster]
        self._named.update(named)
        self._waiting.append((time.time(), self._retention_s(), entry, named))
        if not later:
            with suppress(sqlite3.Error):
                self.flush()

    def flush(self) -> None:
        with self._db:
            for *times, e, named in self._waiting:
                what = e.teacher, e.kind, e.action, json.dumps(e.classes), e.detail, len(e.subjects)
                insert = "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
                number = self._db.execute(insert, (*times, *what)).lastrowid
                self._db.executemany(
                    "INSERT INTO about VALUES (?, ?)", ((number, s) for s in named)
                )
        self._waiting.clear()

    def keep_only(self, roster: Set[str]) -> None:
        """Erases the pseudonym of everyone who has left the roster. Their entries stay."""
        self._named |= roster  # an expired entry may have left a stray copy of any of them
        if gone := self._named - roster:
            for *_, named in self._waiting:
                named[:] = [subject for subject in named if subject not in gone]
            delete = "DELETE FROM about WHERE subject IN (SELECT value FROM json_each(?))"
            database.erase(self._db, delete, json.dumps(list(gone)), always=True)
            self._named -= gone

    def expire(self, before_s: float) -> None:
        with self._db:
            self._db.execute("DELETE FROM entries WHERE retained_from_s < ?", (before_s,))

    def teachers(self) -> list[str]:
        """Everyone who has an entry, also those who have been removed since."""
        query = "SELECT DISTINCT teacher FROM entries WHERE teacher != '' ORDER BY teacher"
        return [name for (name,) in self._db.execute(query)]

    def find(self, choice: AuditFilter, group: str = "", limit: int = PAGE) -> list[dict[str, Any]]:
        """The newest entries that fit. `group` is the class of the learner who is asked for."""
        values = {name: getattr(choice, name) for name in choice.__struct_fields__}
        values |= {"class": class_key(group), "every": EVERY_CLASS, "limit": limit}
        names = (
            "entry",
            "at_s",
            "teacher",
            "kind",
            "action",
            "classes",
            "detail",
            "count",
            "about",
        )
        found = [dict(zip(names, row, strict=True)) for row in self._db.execute(_CHOSEN, values)]
        return [e | {key: json.loads(e[key]) for key in ("classes", "about")} for e in found]
