"""What must outlast a restart: the roster, consent, open lessons, and stops yet to be sent."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple, replace

from affectd.common import database
from affectd.protocol.labels import SensorKind
from affectd.protocol.schema import Closed
from affectd.protocol.topics import Address
from affectd.tutor.server.storage import held, snapshot
from affectd.tutor.server.storage.accounts import digest
from affectd.tutor.server.storage.erasures import Erasures
from affectd.tutor.server.storage.name_hashes import NameHashes
from affectd.tutor.server.storage.roster import CONSENTS, Consent, Learner
from affectd.tutor.server.storage.writes import PendingWrites, Statement

NEVER_S = 1e9  # an offset that no lesson reaches
# An outbox holds events for 7 days by default, and the supplied broker for 14 more.
FORGOTTEN_FOR_S = 30 * 86400
_FORMAT_1 = """
CREATE TABLE learners (subject TEXT PRIMARY KEY, learner BLOB NOT NULL);
CREATE TABLE consents (subject TEXT, recorded_s REAL, recorded_by TEXT, consent BLOB);
CREATE INDEX consents_of ON consents (subject);
CREATE TABLE lessons (site TEXT, unit TEXT, record BLOB NOT NULL, PRIMARY KEY (site, unit));
CREATE TABLE units (site TEXT, unit TEXT, hidden INTEGER DEFAULT 0, PRIMARY KEY (site, unit));
CREATE TABLE errands (
  site TEXT, unit TEXT, kind TEXT, about TEXT, PRIMARY KEY (site, unit, kind, about));
CREATE TABLE erasures (subject TEXT PRIMARY KEY);
CREATE TABLE shunned (digest BLOB PRIMARY KEY, until_s REAL NOT NULL)
"""
# The erasures that the most units owe are the newest, so they get the highest numbers.
_TO_FORMAT_2 = """
ALTER TABLE erasures RENAME TO unwiped;
CREATE TABLE erasures (number INTEGER PRIMARY KEY, subject TEXT NOT NULL, wiped INTEGER NOT NULL);
INSERT INTO erasures SELECT NULL, about, about NOT IN unwiped FROM errands
  WHERE kind = 'forget' GROUP BY about ORDER BY count(*);
INSERT INTO erasures SELECT NULL, subject, 0 FROM unwiped
  WHERE subject NOT IN (SELECT subject FROM erasures);
CREATE TABLE cards (
  site TEXT, unit TEXT, card TEXT, confirmed INTEGER NOT NULL, PRIMARY KEY (site, unit, card));
INSERT INTO cards SELECT site, unit, '', (SELECT count(*) FROM erasures) FROM units;
REPLACE INTO cards SELECT site, unit, '', min(number) - 1
  FROM errands JOIN erasures ON subject = about WHERE kind = 'forget' GROUP BY site, unit;
CREATE TABLE endings (
  site TEXT, unit TEXT, lesson TEXT, ended_s REAL, stores_until_s REAL,
  PRIMARY KEY (site, unit, lesson));
INSERT INTO endings SELECT site, unit, about, NULL, NULL FROM errands WHERE kind = 'end';
ALTER TABLE units RENAME COLUMN hidden TO retired;
ALTER TABLE shunned RENAME TO forgotten;
DROP TABLE errands;
DROP TABLE unwiped
"""
_TO_FORMAT_3 = """
CREATE TABLE hash_key (key BLOB NOT NULL);
INSERT INTO hash_key VALUES (randomblob(32));
CREATE TABLE barred (hash TEXT PRIMARY KEY) WITHOUT ROWID;
UPDATE learners SET learner = CAST(json_set(CAST(learner AS TEXT), '$.withdrawn', json((
  SELECT json_group_array(DISTINCT given.key)
  FROM consents, json_each(CAST(consent AS TEXT)) AS given
  WHERE consents.subject = learners.subject AND given.value
  AND NOT json_extract(CAST(learner AS TEXT), '$.consent.' || given.key)))) AS BLOB)
"""
_TO_FORMAT_5 = "ALTER TABLE erasures ADD COLUMN only_pilot INTEGER NOT NULL DEFAULT 0"
_UPGRADES = (_TO_FORMAT_2, _TO_FORMAT_3, held.TABLE, _TO_FORMAT_5)
_ADD_LEARNER = "REPLACE INTO learners VALUES (?, ?)"
_ADD_CONSENT = "INSERT INTO consents VALUES (?, ?, ?, ?)"


class LessonRecord(Closed, frozen=True):
    """An open lesson, without anything about how it is going. `ours` means started here.

    `started_s` is Unix time, `monotonic_s` is the same moment by the machine's steady clock, and
    `retained_from_s` by the clock that old lessons are deleted by.
    `paused` is the learner's wish. Nothing is stored from between the offsets of one of `pauses`.
    """

    unit: Address
    id: str
    subject: str
    started_s: float
    ours: bool = False
    sensors: tuple[SensorKind, ...] = ()
    store: bool = False
    code: str = ""
    monotonic_s: float = 0
    retained_from_s: float | None = None
    lease_s: float | None = None
    minutes: float | None = None
    paused: bool = False
    pauses: tuple[tuple[float, float], ...] = ()
    pilot: bool = False  # the consent
    keeps_seconds: bool = False  # the unit was new enough to take that consent
    program: str = ""  # the id of the token that started it, if it was started over HTTP


class Ending(NamedTuple):
    """When a lesson ended here, and the last moment that its history takes, in Unix time."""

    ended_s: float | None = None
    stores_until_s: float | None = None


def _consent_row(learner: Learner) -> tuple[object, ...]:
    given = msgspec.json.encode(learner.consent)
    return learner.subject, learner.recorded_s, learner.recorded_by, given


def _mark(subject: str, what: str) -> str:
    return f"{digest(subject).hex()}.{what}"


class School:
    """The copy in memory is the one that counts. Changes reach the disk with the next `flush`,
    so a stop holds even if the disk refuses it. Only a consent that is given waits for the disk.
    """

    def __init__(self, folder: Path) -> None:
        self._db = db = database.connect(folder / "school.sqlite", _FORMAT_1, 1, *_UPGRADES)
        self._writes = PendingWrites(db, folder)
        self.erasures = Erasures(db, self._writes)
        self.hashes = NameHashes(db, self._writes)
        self.learners = {
            subject: msgspec.json.decode(blob, type=Learner)
            for subject, blob in db.execute("SELECT * FROM learners")
        }
        self.held = held.Held(db, self._writes)
        units = db.execute("SELECT * FROM units").fetchall()
        self.units = {Address(site, unit) for site, unit, _ in units}
        self.retired = {Address(site, unit) for site, unit, retired in units if retired}
        self.endings: dict[Address, dict[str, Ending]] = {}  # until the unit has confirmed them
        for site, unit, lesson, *ending in db.execute("SELECT * FROM endings"):
            self.endings.setdefault(Address(site, unit), {})[lesson] = Ending(*ending)
        self._forgotten = {key for (key,) in db.execute("SELECT digest FROM forgotten")}
        self._needs_rewriting = False

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.flush()
        self._db.close()

    def flush(self) -> None:
        self._writes.flush()

    def repeat_unsaved_stops(self, now_s: float) -> None:
        """Carries out again the stops that an earlier run could only leave a mark of."""
        marks = self._writes.marks
        for subject, learner in list(self.learners.items()) if marks else ():
            kept = [_mark(subject, name) not in marks for name in CONSENTS]
            self.withdraw(replace(learner, consent=Consent(*kept), recorded_s=now_s))
            if _mark(subject, "forget") in marks:
                self.forget(subject, now_s)
        for record in self.open_lessons():
            if f"{record.id}.end" in marks:
                self.close_lesson(record, Ending())

    def withdraw(self, wanted: Learner) -> bool:
        """Takes back each consent that `wanted` lacks, and returns whether there was one.
        Taking back `store` or `pilot` also erases."""
        if (before := self.learners.get(wanted.subject)) is None:
            return False
        pairs = list(zip(astuple(before.consent), astuple(wanted.consent), strict=True))
        lost = list(compress(CONSENTS, (old > new for old, new in pairs)))
        if not lost:
            return False
        subject, when = wanted.subject, (wanted.recorded_by, wanted.recorded_s)
        left = Consent(*(old and new for old, new in pairs))
        after = replace(before, consent=left, recorded_by=when[0], recorded_s=when[1])
        after = replace(after, withdrawn=tuple(sorted({*before.withdrawn, *lost})))
        self.learners[subject] = after
        self._writes.add(("learner", subject), _ADD_LEARNER, subject, msgspec.json.encode(after))
        self._writes.add(object(), _ADD_CONSENT, *_consent_row(after))
        for name in lost:
            self._writes.mark(_mark(subject, name))
        self._erase_withdrawn(before, after)
        return True

    def _erase_withdrawn(self, before: Learner, after: Learner) -> None:
        """Without `store`, all that was kept goes. Without `pilot`, only what a pilot kept."""
        if before.consent.store > after.consent.store:
            self.erasures.add(after.subject)
        elif before.consent.pilot > after.consent.pilot:
            self.erasures.add(after.subject, only_pilot=True)

    def save_learners(self, learners: list[Learner]) -> None:
        """Writes them now. If the disk refuses, only what `withdraw` has done holds."""
        rows: list[Statement] = []
        known = self.held.learners | self.learners
        learners = [self.hashes.with_past(each, known.get(each.subject)) for each in learners]
        for each in learners:
            rows.append((_ADD_LEARNER, (each.subject, msgspec.json.encode(each))))
            if (
                before := self.learners.get(each.subject)
            ) is None or before.consent != each.consent:
                rows.append((_ADD_CONSENT, _consent_row(each)))
        confirmed = [each for each in learners if each.subject in self.held.learners]
        for each in confirmed:
            self._erase_withdrawn(self.held.learners[each.subject], each)
        self._writes.flush([*rows, *((held.RELEASE, (each.subject,)) for each in confirmed)])
        for each in confirmed:
            self.held.drop(each.subject)
        self.learners.update({each.subject: each for each in learners})

    def consents(self, subject: str) -> list[dict[str, Any]]:
        rows = self._db.execute(
            "SELECT * FROM consents WHERE subject = ? ORDER BY rowid", (subject,)
        )
        return [
            {"at_s": at_s, "by": by, "consent": msgspec.json.decode(blob, type=Consent)}
            for _, at_s, by, blob in rows
        ]

    def forget(self, subject: str, now_s: float) -> None:
        known = self.learners.pop(subject, None)
        self.hashes.bar(known or self.held.learners.get(subject) or Learner(subject))
        self._writes.add(("learner", subject), "DELETE FROM learners WHERE subject = ?", subject)
        self._writes.add(("consents", subject), "DELETE FROM consents WHERE subject = ?", subject)
        self._writes.mark(_mark(subject, "forget"))
        self.held.drop(subject)
        self._note_forgotten([subject], now_s)
        self.erasures.add(subject)

    def hold_everyone(self, strangers: Iterable[str], now_s: float) -> None:
        """Takes the learners off the roster until each is confirmed. Their lessons are over."""
        nameless = {subject: Learner(subject) for subject in strangers}
        for learner in (nameless | self.held.learners | self.learners).values():
            self.held.add(learner, now_s)
        self.learners.clear()
        self._writes.add(object(), "DELETE FROM learners")
        self._writes.add(object(), "DELETE FROM lessons")
        self._note_forgotten(self.held.learners, now_s)

    def last_snapshot_s(self) -> float:
        return max(snapshot.stamps(self._db).values(), default=0)

    def _note_forgotten(self, subjects: Iterable[str], now_s: float) -> None:
        for key in (digest(each) for each in subjects if each not in self.learners):
            self._forgotten.add(key)
            sql = "REPLACE INTO forgotten VALUES (?, ?)"
            self._writes.add(key, sql, key, now_s + FORGOTTEN_FOR_S)

    def allows(
        self, subject: str, sensors: Iterable[SensorKind], store: bool, pilot: bool = False
    ) -> bool:
        """Whether nothing that is recorded here forbids such a lesson."""
        if learner := self.learners.get(subject):
            return learner.consent.covers(sensors, store, pilot)
        return not self.has_forgotten(subject)

    def may_keep_observations(self, subject: str) -> bool:
        """A held learner's stay, out of reach, until someone has confirmed their consent."""
        learner = self.learners.get(subject)
        return learner.consent.pilot if learner else subject in self.held.learners

    def has_forgotten(self, subject: str) -> bool:
        """Whether this pseudonym was forgotten in the last 30 days."""
        return digest(subject) in self._forgotten

    def finish_erasures(self, now_s: float) -> None:
        """Drops the last copy of each pseudonym that is now erased everywhere."""
        if finished := self.erasures.take_finished():
            self._note_forgotten(finished, now_s)
            self._needs_rewriting = True
        if self._needs_rewriting:
            self.tidy(now_s)

    def tidy(self, now_s: float) -> None:
        """Drops what has expired, and rewrites the file so that no free page keeps a name."""
        self._needs_rewriting = True
        self._note_forgotten((each.subject for each in self.erasures.listed), now_s)
        self.flush()
        database.erase(self._db, "DELETE FROM forgotten WHERE until_s < ?", now_s, always=True)
        self._forgotten = {key for (key,) in self._db.execute("SELECT digest FROM forgotten")}
        self._needs_rewriting = False

    def note_unit(self, unit: Address, *, retired: bool = False) -> None:
        if unit not in self.units or retired != (unit in self.retired):
            self.units.add(unit)
            (self.retired.add if retired else self.retired.discard)(unit)
            self._writes.add(("unit", unit), "REPLACE INTO units VALUES (?, ?, ?)", *unit, retired)

    def open_lessons(self) -> list[LessonRecord]:
        """Returns those on disk, less any that has ended since."""
        rows = self._db.execute("SELECT record FROM lessons")
        records = [msgspec.json.decode(blob, type=LessonRecord) for (blob,) in rows]
        return [each for each in records if each.id not in self.endings.get(each.unit, ())]

    def save_lesson(self, record: LessonRecord) -> None:
        row = *record.unit, msgspec.json.encode(record)
        self._writes.add(("lesson", record.unit), "REPLACE INTO lessons VALUES (?, ?, ?)", *row)

    def close_lesson(self, record: LessonRecord, ending: Ending | None) -> None:
        """With an `ending`, the unit has yet to confirm it."""
        unit = record.unit
        if record.code or ending is not None:
            sql = "DELETE FROM lessons WHERE (site, unit) = (?, ?)"
            self._writes.add(("lesson", unit), sql, *unit)
        if ending is not None:
            self.endings.setdefault(unit, {})[record.id] = ending
            sql = "REPLACE INTO endings VALUES (?, ?, ?, ?, ?)"
            self._writes.add(("ending", unit, record.id), sql, *unit, record.id, *ending)
            self._writes.mark(f"{record.id}.end")

    def confirm_end(self, unit: Address, lesson: str) -> None:
        if self.endings.get(unit, {}).pop(lesson, None) is not None:
            sql = "DELETE FROM endings WHERE (site, unit, lesson) = (?, ?, ?)"
            self._writes.add(("ending", unit, lesson), sql, *unit, lesson)
            if not self.endings[unit]:
                del self.endings[unit]
