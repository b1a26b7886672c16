"""What observers noted, in the lessons of learners who consented to a pilot."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from affectd.common import database
from affectd.common.tables import LESSON_PREFIX
from affectd.protocol.schema import Closed, Id, Seconds
from affectd.tutor.server.storage.history import HistoryFilter, Name
from affectd.tutor.server.storage.names import class_key
from affectd.tutor.server.storage.roster import as_text
from affectd.tutor.server.storage.school import LessonRecord

FILE = "observations.sqlite"
MAX_OBSERVATIONS = 2000  # of one observer in one lesson
COLUMNS = ("lesson", "subject", "rater", "time", "offset_s", "state", "behavior", "class", "unit")
_FORMAT_1 = """
CREATE TABLE lessons (
  key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, site TEXT, unit TEXT, subject TEXT, class TEXT,
  started_s REAL, retained_from_s REAL, pauses TEXT, length_s REAL, UNIQUE (id, site, unit));
CREATE TABLE observations (
  key INTEGER REFERENCES lessons ON DELETE CASCADE, observer TEXT, id TEXT, offset_s REAL,
  state TEXT, behavior TEXT, PRIMARY KEY (key, observer, id)) WITHOUT ROWID
"""
_LESSON = "(id, site, unit) = (?1, ?2, ?3)"
_SAVE_LESSON = """
INSERT INTO lessons VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL) ON CONFLICT (id, site, unit)
DO UPDATE SET pauses = excluded.pauses
"""
# A learner's page may tell of a pause only some time after the press.
_DELETE_PAUSED = f"""
DELETE FROM observations WHERE key = (SELECT key FROM lessons WHERE {_LESSON})
AND offset_s > ?4 AND offset_s < ?5
"""
# An undone observation leaves its id, so that a copy that comes late cannot bring it back.
_ADD = """
INSERT INTO observations VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key, observer, id)
DO UPDATE SET offset_s = NULL, state = NULL, behavior = NULL WHERE excluded.state IS NULL
"""
_OBSERVED = """
SELECT key, subject, class, count(*) FROM lessons JOIN observations USING (key)
WHERE state IS NOT NULL AND started_s >= ? AND started_s < ? GROUP BY key ORDER BY started_s
"""

SeenState = Literal[
    "interested", "neutral", "confused", "frustrated", "bored", "concentrating", "delight", "?"
]
Behavior = Literal["", "on task", "on-task conversation", "off task", "gaming the system"]


class PointObservation(Closed, frozen=True):
    """The page makes up `id`, by which a repeat is known. A `state` of null undoes it.

    `of` names the lesson, and `offset_s` is on its clock.
    """

    id: Id
    of: Annotated[tuple[Id, Id, Id], Meta(description="a lesson's id, site and unit")]
    offset_s: Seconds
    state: SeenState | None
    behavior: Behavior = ""


class ObservedLesson(NamedTuple):
    """`length_s` is None until the lesson has ended."""

    key: int
    subject: str
    started_s: float
    pauses: list[list[float]]
    length_s: float | None


class Observations:
    """Changes to lessons wait in memory for the next `flush`. Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self._db = database.connect(folder and folder / FILE, _FORMAT_1, 1)
        self._db.execute("PRAGMA foreign_keys = ON")
        self._changed: dict[Name, tuple[LessonRecord, str]] = {}
        self._ended: dict[Name, float] = {}
        self._subjects = {each for (each,) in self._db.execute("SELECT subject FROM lessons")}

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.flush()
        self._db.close()

    def note_lesson(self, record: LessonRecord, group: str) -> None:
        """Call it as a lesson begins or changes. It is kept, so that observations can come late."""
        if record.pilot:
            self._changed[record.id, *record.unit] = record, group
            self._subjects.add(record.subject)

    def note_end(self, record: LessonRecord, length_s: float) -> None:
        if record.pilot:
            self._ended[record.id, *record.unit] = length_s

    def flush(self) -> None:
        with self._db:
            for name, (record, group) in self._changed.items():
                times = record.started_s, record.retained_from_s or record.started_s
                row = *name, record.subject, group, *times, json.dumps(record.pauses)
                self._db.execute(_SAVE_LESSON, row)
                self._db.executemany(_DELETE_PAUSED, [(*name, *each) for each in record.pauses])
            ends = [(*name, length_s) for name, length_s in self._ended.items()]
            self._db.executemany(f"UPDATE lessons SET length_s = ?4 WHERE {_LESSON}", ends)
        self._changed, self._ended = {}, {}

    def lesson(self, name: Name) -> ObservedLesson | None:
        self.flush()
        query = f"SELECT key, subject, started_s, pauses, length_s FROM lessons WHERE {_LESSON}"
        if (row := self._db.execute(query, name).fetchone()) is None:
            return None
        return ObservedLesson(*row)._replace(pauses=json.loads(row[3]))

    def is_full(self, lesson: ObservedLesson, observer: str, observation_id: str) -> bool:
        others = "SELECT count(*) FROM observations WHERE (key, observer) = (?, ?) AND id != ?"
        (count,) = self._db.execute(others, (lesson.key, observer, observation_id)).fetchone()
        return bool(count >= MAX_OBSERVATIONS)

    def add(self, observer: str, seen: Iterable[tuple[ObservedLesson, PointObservation]]) -> None:
        """Writes all or nothing. A repeat changes nothing."""
        with self._db:
            for lesson, each in seen:
                said = round(each.offset_s, 1), each.state, each.behavior
                row = lesson.key, observer, each.id, *(said if each.state else (None,) * 3)
                self._db.execute(_ADD, row)

    def erase(self, subjects: Collection[str]) -> None:
        if gone := self._subjects.intersection(subjects):
            self._changed = {k: v for k, v in self._changed.items() if v[0].subject not in gone}
            delete = "DELETE FROM lessons WHERE subject IN (SELECT value FROM json_each(?))"
            database.erase(self._db, delete, json.dumps(list(gone)), always=True)
            self._subjects -= gone

    def keep_only(self, allowed: Callable[[str], bool]) -> None:
        self.erase([each for each in self._subjects if not allowed(each)])

    def expire(self, before_s: float) -> None:
        database.erase(self._db, "DELETE FROM lessons WHERE retained_from_s < ?", before_s)

    def chosen(self, choice: HistoryFilter, subjects: Collection[str]) -> dict[int, int]:
        """The number of observations in each chosen lesson of these learners, oldest first."""
        self.flush()
        group, members = class_key(choice.group), set(choice.members)
        rows = self._db.execute(_OBSERVED, (choice.from_s, choice.to_s))
        return {
            key: count
            for key, subject, given_in, count in rows
            if subject in subjects
            and choice.subject in ("", subject)
            and (not group or subject in members or class_key(given_in) == group)
        }

    def rows(self, key: int, zone: tzinfo | None) -> list[list[object]]:
        """One lesson's observations, as cells under COLUMNS."""
        query = """SELECT l.id, subject, observer, started_s, offset_s, state, behavior, class,
            site || '/' || unit FROM lessons AS l JOIN observations USING (key)
            WHERE key = ? AND state IS NOT NULL ORDER BY offset_s, observer"""
        found: list[list[object]] = []
        for lesson, subject, observer, started_s, offset_s, *rest in self._db.execute(
            query, (key,)
        ):
            time = datetime.fromtimestamp(started_s + offset_s, UTC).astimezone(zone)
            when = time.isoformat(timespec="seconds"), offset_s
            whose = LESSON_PREFIX + lesson, subject, as_text(observer)
            found.append([*whose, *when, *map(as_text, rest)])
        return found
