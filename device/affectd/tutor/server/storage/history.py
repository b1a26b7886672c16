"""Lessons' events, notes and tasks in SQLite: on disk with consent to store, or else in memory."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple

from affectd.common import database
from affectd.protocol.events import Event, Pad
from affectd.protocol.labels import STATES
from affectd.protocol.schema import Closed
from affectd.protocol.topics import Address
from affectd.tutor.feedback.feelings import quoted
from affectd.tutor.server.storage import tasks as task_table
from affectd.tutor.server.storage.names import class_key
from affectd.tutor.server.storage.school import Ending, LessonRecord

MAX_EVENTS = 86_400  # a lesson's: one a second for a day
MAX_NOTES = 1000
PAGE = 50
PRACTICE, IMAGINED = 1, 2  # in the column `acted`, where 0 is real
# Numbers are hundredths, and each set of labels is written once: some 50 bytes an event.
_FORMAT_1 = """
CREATE TABLE lessons (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT, site TEXT, unit TEXT, subject TEXT, class TEXT,
  started_s REAL, ended_s REAL, accepts_until_s REAL, UNIQUE (id, site, unit));
CREATE INDEX lessons_by_time ON lessons (started_s);
CREATE INDEX lessons_by_subject ON lessons (subject, started_s);
CREATE TABLE labels (
  label INTEGER PRIMARY KEY, state TEXT, basis TEXT, expression TEXT, attention TEXT, cues TEXT,
  learning_emotion TEXT, acted INTEGER,
  UNIQUE (state, basis, expression, attention, cues, learning_emotion, acted));
CREATE TABLE events (
  key INTEGER REFERENCES lessons ON DELETE CASCADE, seq INTEGER, time_s INTEGER, offset INTEGER,
  since INTEGER, confidence INTEGER, interested INTEGER, neutral INTEGER, confused INTEGER,
  frustrated INTEGER, bored INTEGER, pleasure INTEGER, arousal INTEGER, dominance INTEGER,
  label INTEGER, PRIMARY KEY (key, seq)) WITHOUT ROWID;
CREATE TABLE notes (key INTEGER REFERENCES lessons ON DELETE CASCADE, note BLOB);
CREATE INDEX notes_of ON notes (key)
"""
_COUNT = "(SELECT count(*) FROM events WHERE events.key = lessons.key)"
_TO_FORMAT_2 = f"""
ALTER TABLE lessons ADD COLUMN pauses TEXT NOT NULL DEFAULT '[]';
ALTER TABLE lessons ADD COLUMN size INTEGER NOT NULL DEFAULT 0;
ALTER TABLE lessons ADD COLUMN retained_from_s REAL;
UPDATE lessons SET size = {_COUNT};
CREATE TRIGGER counted AFTER INSERT ON events
  BEGIN UPDATE lessons SET size = size + 1 WHERE key = new.key; END
"""
_TO_FORMAT_4 = """
CREATE TABLE unsent (
  aside INTEGER, key INTEGER REFERENCES lessons ON DELETE CASCADE, is_task INTEGER, number INTEGER,
  PRIMARY KEY (key, aside, is_task, number)) WITHOUT ROWID
"""
_PAUSED_AT = """EXISTS (SELECT 1 FROM json_each({pauses}) AS pause WHERE
  {offset_s} > json_extract(pause.value, '$[0]') AND {offset_s} < json_extract(pause.value, '$[1]'))
"""
_ADD_LESSON = """
INSERT OR IGNORE INTO lessons (id, site, unit, subject, class, started_s, retained_from_s)
VALUES (?, ?, ?, ?, ?, ?, ?)
"""
_LESSON = "(id, site, unit) = (?, ?, ?)"
_LABELS = ("state", "basis", "expression", "attention", "cues", "learning_emotion", "acted")
_NUMBERS = ("seq", "time_s", "offset", "since", "confidence", *STATES, *Pad.__struct_fields__)
_FIELDS = ("id", "site", "unit", "subject", *_NUMBERS, *_LABELS)
# A batch goes in as one JSON array. Row by row, a busy event loop would starve it of the GIL.
# It keeps the events whose lesson is here, and was open and not paused when they were sensed.
_TAKEN = f"""
WITH batch ({", ".join(_FIELDS)}) AS (
  SELECT {", ".join(f"json_extract(value, '$[{at}]')" for at in range(len(_FIELDS)))}
  FROM json_each(?)),
taken AS (
  SELECT key, batch.* FROM batch CROSS JOIN lessons USING (id, site, unit, subject)
  WHERE seq < {MAX_EVENTS} AND offset / 100.0 <= ifnull(accepts_until_s - started_s, 1e9)
  AND (pauses = '[]' OR NOT {_PAUSED_AT.format(pauses="pauses", offset_s="offset / 100.0")}))
"""
_ADD_EVENTS = (
    f"INSERT OR IGNORE INTO labels {_TAKEN} SELECT NULL, {', '.join(_LABELS)} FROM taken",
    f"INSERT OR IGNORE INTO events {_TAKEN} SELECT key, {', '.join(_NUMBERS)}, label "
    f"FROM taken CROSS JOIN labels USING ({', '.join(_LABELS)})",
)
# A learner's page may tell of a pause only some time after the press.
_OF_LESSON = "key = (SELECT key FROM lessons WHERE (id, site, unit) = (?1, ?2, ?3))"
_NOTE = "json_extract(CAST(note AS TEXT), '$.{}')".format
_DELETE_PAUSED = (
    *(
        f"DELETE FROM {table} WHERE {_OF_LESSON} AND "
        + _PAUSED_AT.format(pauses="?4", offset_s="offset / 100.0")
        for table in ("events", "tasks")
    ),
    f"DELETE FROM notes WHERE {_OF_LESSON} AND {_NOTE('kind')} = 'feedback' AND "
    + _PAUSED_AT.format(pauses="?4", offset_s=_NOTE("offset_s")),
    # Every statement here must use all four values.
    f"DELETE FROM unsent AS u WHERE {_OF_LESSON} AND ?4 != '[]' AND NOT iif(is_task, "
    "EXISTS (SELECT 1 FROM tasks WHERE (key, number) = (u.key, u.number)), "
    "EXISTS (SELECT 1 FROM events WHERE (key, seq) = (u.key, u.number)))",
    f"UPDATE lessons SET size = {_COUNT}, pauses = ?4 WHERE {_OF_LESSON}",
)
_ALLOWED = "(:among = 'null' OR subject IN (SELECT value FROM json_each(:among)))"
_CHOSEN = f"""
started_s >= :from_s AND started_s < :to_s
AND (:group = '' OR class IN (SELECT value FROM json_each(:spellings))
  OR subject IN (SELECT value FROM json_each(:members)))
AND (:subject = '' OR subject = :subject)
AND {_ALLOWED}
"""
Name = tuple[str, str, str]
"""A lesson's id, site and unit."""


class Note(Closed, frozen=True):
    """Feedback that was given, or a result of practice."""

    offset_s: float
    kind: Literal["feedback", "hand", "attempt", "answers", "tablet"]
    details: dict[str, Any]


class HistoryFilter(Closed, frozen=True):
    """Chooses lessons. `among` holds the only learners that the teacher may see.

    `group` finds the lessons that were given in that class, and all those of its `members` now.
    """

    group: str = ""
    subject: str = ""
    from_s: float = 0
    to_s: float = 1e11
    among: tuple[str, ...] | None = None
    members: tuple[str, ...] = ()


def _fields(unit: Address, event: Event) -> tuple[object, ...]:
    e = event.data
    numbers = (e.offset_s, e.since_s, e.confidence, *astuple(e.states), *astuple(e.pad))
    return (
        *(e.lesson, *unit, event.subject, e.seq, int(event.time.timestamp())),
        *[round(each * 100) for each in numbers],
        *(e.state, e.basis, e.expression, e.attention, " ".join(e.cues)),
        *(e.learning_emotion or "", IMAGINED if e.imagined else e.pretended),
    )


class History:
    def __init__(self, path: Path | None) -> None:
        upgrades = _TO_FORMAT_2, task_table.TABLE, _TO_FORMAT_4, task_table.FINGERPRINTS
        self.db = database.connect(path, _FORMAT_1, 1, *upgrades)
        self.db.execute("PRAGMA foreign_keys = ON")

    def close(self) -> None:
        self.db.close()

    def write(
        self,
        lessons: Iterable[tuple[LessonRecord, str]],
        events: Iterable[tuple[Address, Event]],
        notes: Iterable[tuple[Name, Note]],
        ended: Iterable[tuple[Name, Ending]],
        tasks: Iterable[task_table.NewTask] = (),
    ) -> None:
        """Writes all or nothing. `lessons`, each with its class, are new or have new pauses."""
        many, latest = self.db.executemany, {(r.id, *r.unit): (r, group) for r, group in lessons}
        pauses = [(*name, json.dumps(r.pauses)) for name, (r, _) in latest.items() if r.pauses]
        with self.db:
            many(
                _ADD_LESSON,
                [
                    (*n, r.subject, g, r.started_s, r.retained_from_s)
                    for n, (r, g) in latest.items()
                ],
            )
            many(
                f"UPDATE lessons SET ended_s = ?, accepts_until_s = ? WHERE {_LESSON} "
                "AND accepts_until_s IS NULL",
                [(*ending, *name) for name, ending in ended],
            )
            batch = msgspec.json.encode([_fields(*each) for each in events]).decode()
            for statement in _ADD_EVENTS:
                self.db.execute(statement, (batch,))
            many(
                f"INSERT INTO notes SELECT key, ? FROM lessons WHERE {_LESSON} AND "
                f"(SELECT count(*) FROM notes WHERE notes.key = lessons.key) < {MAX_NOTES}",
                [(msgspec.json.encode(note), *name) for name, note in notes],
            )
            task_table.add_tasks(self.db, tasks)
            for statement in _DELETE_PAUSED:
                many(statement, pauses)

    def close_all_but(self, lesson_ids: list[str]) -> None:
        """Ends the lessons whose end a crash kept from being written. They still take the
        events that the crash left at the broker."""
        last = "SELECT started_s + ifnull(max(offset), 0) / 100.0 FROM events WHERE key = l.key"
        with self.db:
            self.db.execute(
                f"UPDATE lessons AS l SET ended_s = ({last}) "
                "WHERE ended_s IS NULL AND id NOT IN (SELECT value FROM json_each(?))",
                (msgspec.json.encode(lesson_ids).decode(),),
            )

    def drop(self, names: list[Name]) -> None:
        with self.db:
            self.db.executemany(f"DELETE FROM lessons WHERE {_LESSON}", names)

    def expire(self, before_s: float) -> int:
        """Deletes the lessons that began before this, and returns how many they were."""
        delete = "DELETE FROM lessons WHERE ifnull(retained_from_s, started_s) < ?"
        with self.db:
            return self.db.execute(delete, (before_s,)).rowcount

    def erase(self, subjects: list[str]) -> None:
        """Deletes their lessons, and rewrites the file: expired ones may have left a stray copy."""
        delete = "DELETE FROM lessons WHERE subject IN (SELECT value FROM json_each(?))"
        database.erase(self.db, delete, msgspec.json.encode(subjects).decode(), always=True)

    def timeline(self, name: Name) -> dict[str, Any] | None:
        query = f"SELECT key, subject, started_s FROM lessons WHERE {_LESSON}"
        if (lesson := self.db.execute(query, name).fetchone()) is None:
            return None
        (events,) = self.db.execute(
            "SELECT json_group_array(json_array("
            "offset / 100.0, state, confidence / 100.0, basis, attention, acted)) "
            "FROM (SELECT * FROM events JOIN labels USING (label) WHERE key = ? ORDER BY seq)",
            lesson[:1],
        ).fetchone()
        notes = self.db.execute("SELECT note FROM notes WHERE key = ? ORDER BY rowid", lesson[:1])
        return {
            "subject": lesson[1],
            "started_s": lesson[2],
            "events": msgspec.Raw(events.encode()),
            "notes": [msgspec.Raw(note) for (note,) in notes],
            "reports": self._reports(lesson[0]),
            "tasks": [task._asdict() for task in task_table.tasks_of(self.db, lesson[0])],
        }

    def _reports(self, key: int) -> list[dict[str, Any]]:
        """Each self-report once, as the learner gave it. Its events all date it to one moment."""
        rows = self.db.execute(
            "SELECT offset - since, acted, pleasure, arousal, dominance FROM events "
            "JOIN labels USING (label) WHERE key = ? AND basis = 'self_report' ORDER BY seq",
            (key,),
        )
        reports, last = [], -math.inf
        for at, acted, *pad in rows:
            if at > last + 10:
                point = pad[0] / 100, pad[1] / 100, pad[2] / 100
                details = quoted(point) | {"imagined": acted == IMAGINED}
                reports.append({"offset_s": at / 100, "kind": "report", "details": details})
            last = at
        return reports

    def classes(self, among: tuple[str, ...] | None = None) -> list[str]:
        query = f"SELECT DISTINCT class FROM lessons WHERE {_ALLOWED}"
        return [name for (name,) in self.db.execute(query, {"among": json.dumps(among)})]

    def _values(self, choice: HistoryFilter) -> dict[str, Any]:
        key = class_key(choice.group)
        spellings = [each for each in self.classes() if class_key(each) == key] if key else []
        lists = {"among": choice.among, "members": choice.members, "spellings": spellings}
        return msgspec.structs.asdict(choice) | {k: json.dumps(v) for k, v in lists.items()}

    def chosen(self, choice: HistoryFilter) -> list[int]:
        query = f"SELECT key FROM lessons WHERE {_CHOSEN} ORDER BY started_s"
        return [key for (key,) in self.db.execute(query, self._values(choice))]

    def overview(self, choice: HistoryFilter, page: int) -> dict[str, Any]:
        """A page of the chosen lessons, newest first, with their totals.

        A lesson whose unit was unplugged is closed later, so its last event is its end.
        """
        values = self._values(choice)
        totals = f"SELECT count(*), total(size) FROM lessons WHERE {_CHOSEN}"
        lessons, events = self.db.execute(totals, values).fetchone()
        last = "SELECT offset FROM events WHERE events.key = lessons.key ORDER BY seq DESC LIMIT 1"
        rows = self.db.execute(
            f"SELECT id, site || '/' || unit AS unit, subject, class, started_s, "
            f"min(ended_s, started_s + ifnull(({last}), 0) / 100.0) AS ended_s "
            f"FROM lessons WHERE {_CHOSEN} ORDER BY started_s DESC LIMIT {PAGE} OFFSET :skip",
            values | {"skip": page * PAGE},
        )
        names = [column[0] for column in rows.description]
        listed = [dict(zip(names, row, strict=True)) for row in rows]
        return {"count": lessons, "events": events, "page_size": PAGE, "lessons": listed}
