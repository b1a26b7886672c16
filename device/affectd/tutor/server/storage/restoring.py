"""Restores the tutor's files from a snapshot, without undoing any withdrawal.

A file that is sound and newer than the snapshot stays. If the roster's file is one of those, it
says whose history may come back. If not, nothing can vouch for a consent, and everyone is held.
"""

import re
import shutil
import sqlite3
import tarfile
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import IO, Literal

import msgspec

from affectd.common import database
from affectd.common.errors import InputError
from affectd.tutor.server.storage import held, observations
from affectd.tutor.server.storage.accounts import Accounts
from affectd.tutor.server.storage.folder_lock import STAGING, locked
from affectd.tutor.server.storage.history import History
from affectd.tutor.server.storage.roster import Learner
from affectd.tutor.server.storage.school import School
from affectd.tutor.server.storage.snapshot import (
    HISTORY,
    MANIFEST,
    MARKS,
    SCHOOL,
    is_sound,
    open_as_it_is,
    stamps,
)
from affectd.tutor.server.storage.tokens import TOKENS

_TEACHERS = "teachers.sqlite"
_NEWER = "newer"  # a folder in the tar, with a later snapshot
_MEMBER = re.compile(rf"({_NEWER}/)?\w[\w.-]*")
# A tablet may have been unpaired since, or a token removed, and a call for help is over.
_NEVER_RESTORED = {"tablets.sqlite", TOKENS, "help.sqlite"}
_WORK = {SCHOOL: ("learners",), HISTORY: ("lessons",), "library.sqlite": ("scripts", "pictures")}
_WORK[observations.FILE] = ("observations",)


class _Manifest(msgspec.Struct):
    format: Literal[1]
    id: str


def _unpack(source: IO[bytes], into: Path) -> str:
    """Returns the snapshot's id."""
    (into / _NEWER).mkdir(mode=0o700)
    try:
        with tarfile.open(fileobj=source, mode="r|") as tar:
            for member in tar:
                if member.isfile() and _MEMBER.fullmatch(member.name):
                    (into / member.name).touch(0o600)
                    with (into / member.name).open("wb") as file:
                        shutil.copyfileobj(tar.extractfile(member) or source, file)
        if not (into / SCHOOL).exists():
            raise FileNotFoundError
        return msgspec.json.decode((into / MANIFEST).read_bytes(), type=_Manifest).id
    except (tarfile.TarError, FileNotFoundError, msgspec.DecodeError) as error:
        raise InputError("that is not a whole snapshot of this affectd or an older one") from error


def _follows(path: Path, snapshot_id: str) -> bool:
    """Whether the database is sound, and has grown from the one in that snapshot."""
    with suppress(sqlite3.DatabaseError), open_as_it_is(path) as db:
        return snapshot_id in stamps(db) and is_sound(db)
    return False


def _is_usable(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError), open_as_it_is(path) as db:
        return is_sound(db)
    return False


def _holds_work(path: Path) -> bool:
    with suppress(sqlite3.DatabaseError), open_as_it_is(path) as db:
        tables = _WORK.get(path.name, ())
        return is_sound(db) and any(db.execute(f"SELECT 1 FROM {t}").fetchone() for t in tables)
    return False


def _token_names(path: Path) -> set[str]:
    with suppress(sqlite3.DatabaseError), open_as_it_is(path) as db:
        return {name for (name,) in db.execute("SELECT name FROM tokens")}
    return set()


def _everyone(school: School) -> dict[str, Learner]:
    return school.held.learners | school.learners


def _still_stored(subject: str, then: School, now: School) -> bool:
    """Whether the learner's history has not been erased at any time between two rosters."""
    if subject not in _everyone(now):
        return False
    before, after = then.consents(subject), now.consents(subject)
    since = after[max(0, len(before) - 1) :]
    return after[: len(before)] == before and all(each["consent"].store for each in since)


def _still_observed(subject: str, then: School, now: School) -> bool:
    """Whether the learner's observations have not been erased at any time between two rosters."""
    before, after = then.consents(subject), now.consents(subject)
    since = [each["consent"] for each in after[max(0, len(before) - 1) :]]
    erased = any(old.store > new.store for old, new in pairwise(since))
    erased |= any(each.subject == subject for each in then.erasures.unwiped)
    return after[: len(before)] == before and all(each.pilot for each in since) and not erased


def _delete_rows(path: Path, subjects: Collection[str]) -> None:
    """Deletes these learners from every table that has a column `subject`."""
    with open_as_it_is(path) as db:
        db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        query = """SELECT t.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
            WHERE t.type = 'table' AND c.name = 'subject'"""
        for (table,) in db.execute(query).fetchall():
            delete = f'DELETE FROM "{table}" WHERE subject IN (SELECT value FROM json_each(?))'
            database.erase(db, delete, msgspec.json.encode(list(subjects)).decode())


class _Restoration:
    """Prepares the lost files in `stage`. It changes the live folder only in `finish`."""

    def __init__(self, folder: Path, stage: Path, snapshot_id: str) -> None:
        self._folder, self._stage, self._now_s = folder, stage, time.time()
        self._id = snapshot_id
        self.names = sorted({path.name for path in stage.glob("*.sqlite")} - _NEVER_RESTORED)
        self.lost = [name for name in self.names if not _follows(folder / name, snapshot_id)]
        self.erased = self.held = 0

    def _home(self, name: str) -> Path:
        return self._stage if name in self.lost else self._folder

    def _take_newer(self) -> None:
        """A later snapshot knows better who may be sensed, and who may look."""
        (self._stage / "then").mkdir()
        shutil.copy(self._stage / SCHOOL, self._stage / "then")
        for name in {SCHOOL, _TEACHERS} & set(self.lost):
            if _follows(self._stage / _NEWER / name, self._id):
                (self._stage / _NEWER / name).replace(self._stage / name)
        for mark in [*self._folder.glob(MARKS), *(self._stage / _NEWER).glob(MARKS)]:
            (self._stage / mark.name).touch()

    def _repeat_recent_erasures(self, school: School) -> None:
        """A roster that was begun anew may still know of a learner who has been forgotten."""
        path = self._folder / SCHOOL
        if path.exists():
            with suppress(InputError, sqlite3.Error), closing(School(self._folder)) as other:
                for subject in _everyone(school).keys() - _everyone(other).keys():
                    if other.has_forgotten(subject):
                        school.forget(subject, self._now_s)
                for erasure in other.erasures.listed:
                    school.erasures.add(erasure.subject, only_pilot=erasure.only_pilot)

    def _sift(self, history: History, then: School, school: School) -> None:
        """Erases the lessons that must not come back, and holds those that nothing vouches for."""
        held.release_all_lessons(history.db)
        stored = {subject for (subject,) in history.db.execute("SELECT subject FROM lessons")}
        erased = stored & {each.subject for each in school.erasures.unwiped if not each.only_pilot}
        if HISTORY in self.lost:
            erased |= {each for each in stored if not _still_stored(each, then, school)}
        history.erase(list(erased))
        self.erased = len(erased)
        if SCHOOL in self.lost:  # of those enrolled since, only the pseudonyms are left
            school.hold_everyone(stored - erased, self._now_s)
            school.tidy(self._now_s)
        held.hold_lessons(history.db, school.held.learners)

    def prepare(self, stack: ExitStack) -> None:
        self._take_newer()
        then = stack.enter_context(closing(School(self._stage / "then")))
        school = stack.enter_context(closing(School(self._home(SCHOOL))))
        school.repeat_unsaved_stops(self._now_s)
        if SCHOOL in self.lost:
            self._repeat_recent_erasures(school)
        school.flush()
        if {SCHOOL, HISTORY} & {*self.lost}:
            with closing(History(self._home(HISTORY) / HISTORY)) as history:
                self._sift(history, then, school)
        self.held = len(school.held.learners)
        forgotten = _everyone(then).keys() - _everyone(school).keys()
        for name in set(self.lost) - {SCHOOL, HISTORY}:
            _delete_rows(self._stage / name, forgotten)
        if observations.FILE in self.lost:
            with closing(observations.Observations(self._stage)) as noted:
                noted.keep_only(lambda subject: _still_observed(subject, then, school))
        if _TEACHERS in self.lost:
            with open_as_it_is(self._stage / _TEACHERS) as db, db:
                db.execute("DELETE FROM sessions")

    def finish(self) -> None:
        """The roster goes first, so that a run which is cut short can be repeated."""
        for name in _NEVER_RESTORED:
            if not _is_usable(self._folder / name):
                (self._folder / name).unlink(missing_ok=True)
        for name in sorted(self.lost, key=lambda each: each != SCHOOL):
            (self._folder / f"{name}-journal").unlink(missing_ok=True)
            (self._stage / name).replace(self._folder / name)

    def report(self) -> Iterator[str]:
        yield f"in {self._folder}:"
        for name in self.names:
            yield (
                f"restored {name}" if name in self.lost else f"kept {name}: it is sound, and newer"
            )
        if self.erased:
            yield f"learners whose history was left out, as it has been erased since: {self.erased}"
        if self.held:
            yield (
                f"learners who are held back: {self.held}. The record of later withdrawals is "
                "lost, so an administrator must confirm each of them on the Learners page."
            )
        if lost := _token_names(self._stage / TOKENS) - _token_names(self._folder / TOKENS):
            yield (
                "tokens that were not restored, as each may have been removed since: "
                f"{', '.join(sorted(lost))}. Add those that are still wanted anew."
            )
        if _TEACHERS in self.lost:
            with closing(Accounts(self._folder)) as accounts:
                names = ", ".join(accounts.names()) or "none"
            yield f"teachers, of whom you must remove any who has left since: {names}"


def restore(folder: Path, source: IO[bytes], *, overwrite: bool) -> list[str]:
    """Restores what is lost or damaged, and returns a report. The tutor must be stopped."""
    with locked(folder):
        (stage := folder / STAGING).mkdir(mode=0o700)
        try:
            restoration = _Restoration(folder, stage, _unpack(source, stage))
            used = [name for name in restoration.lost if _holds_work(folder / name)]
            if used and not overwrite:
                raise InputError(
                    f"{folder}: {', '.join(used)} did not grow from this backup, and would lose "
                    "what it holds; run 'make backup' to keep that, and then add OVERWRITE=1"
                )
            with ExitStack() as stack:
                restoration.prepare(stack)
            restoration.finish()
            return list(restoration.report())
        except sqlite3.Error as error:
            raise InputError(f"{folder}: cannot restore: {error}") from error
        finally:
            shutil.rmtree(stage)
