"""Teachers, their classes, their passwords and their log-ins."""

import hashlib
import hmac
import json
import re
import secrets
import sqlite3
import time
import unicodedata
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from affectd.common import database
from affectd.common.errors import InputError
from affectd.tutor.server.storage.names import class_key

SESSION_S = 12 * 3600
PASSWORD_LENGTHS = range(10, 257)
_COST = (2**15, 8, 3)  # scrypt's N, r and p
_NAME = re.compile(r"\w[\w .@'-]{0,63}")
_EMAIL = re.compile(r"[^@\s]{1,64}@[^@\s]{1,190}")
_APOSTROPHES = str.maketrans("\u2018\u2019", "''")
_FORMAT_1 = """
CREATE TABLE teachers (name TEXT PRIMARY KEY, password TEXT NOT NULL);
CREATE TABLE sessions (digest BLOB PRIMARY KEY, name TEXT NOT NULL, expires_s REAL NOT NULL)
"""
# Until format 2 every teacher had every class. The oldest account becomes the administrator.
_TO_FORMAT_2 = """
ALTER TABLE teachers ADD COLUMN admin INTEGER NOT NULL DEFAULT 0;
ALTER TABLE teachers ADD COLUMN every_class INTEGER NOT NULL DEFAULT 0;
ALTER TABLE teachers ADD COLUMN classes TEXT NOT NULL DEFAULT '[]';
ALTER TABLE teachers ADD COLUMN email TEXT NOT NULL DEFAULT '';
ALTER TABLE teachers ADD COLUMN identity TEXT NOT NULL DEFAULT '';
UPDATE teachers SET every_class = 1, admin = rowid = (SELECT min(rowid) FROM teachers)
"""
_TO_FORMAT_3 = "ALTER TABLE teachers ADD COLUMN observer INTEGER NOT NULL DEFAULT 0"
_TEACHERS = "SELECT name, admin, every_class, classes, email, observer FROM teachers"


class Teacher(NamedTuple):
    """An account's rights. `email` is the address by which the school's sign-in knows them.

    An `observer` can reach only the observers' page, which shows no guess.
    """

    name: str
    admin: bool = False
    every_class: bool = False
    classes: tuple[str, ...] = ()
    email: str = ""
    observer: bool = False

    @property
    def summary(self) -> str:
        classes = "every class" if self.every_class else ", ".join(self.classes) or "no class"
        parts = (classes, "administrator" * self.admin, "observer" * self.observer, self.email)
        return f"{self.name}: {'; '.join(filter(None, parts))}"

    def has_classes_of(self, other: "Teacher") -> bool:
        ours, theirs = ({class_key(name) for name in each.classes} for each in (self, other))
        return self.every_class or (not other.every_class and theirs <= ours)


def _teacher(name: str, admin: int, every: int, classes: str, email: str, observer: int) -> Teacher:
    named = tuple(json.loads(classes))
    return Teacher(name, bool(admin), bool(every), named, email, bool(observer))


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def plain_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).translate(_APOSTROPHES).strip().lower()


def _scrypt(password: str, salt: str, n: int, r: int, p: int) -> str:
    typed = unicodedata.normalize("NFKC", password).encode()
    key = hashlib.scrypt(typed, salt=salt.encode(), n=n, r=r, p=p, maxmem=2**27)
    return f"scrypt${n}${r}${p}${salt}${key.hex()}"


def hash_password(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise InputError(
            f"a password has {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters"
        )
    return _scrypt(password, secrets.token_hex(16), *_COST)


def password_fits(password: str, stored: str | None) -> bool:
    """Checks a password. It takes just as long for a teacher who does not exist."""
    if not stored:
        _scrypt(password, "nobody", *_COST)
        return False
    _, n, r, p, salt, _ = stored.split("$")
    return hmac.compare_digest(_scrypt(password, salt, int(n), int(r), int(p)), stored)


class Accounts:
    """The teachers' file. Nothing is cached, so 'affectd teachers' acts on a running server."""

    def __init__(self, folder: Path) -> None:
        upgrades = _TO_FORMAT_2, _TO_FORMAT_3
        self._db = database.connect(folder / "teachers.sqlite", _FORMAT_1, 1, *upgrades)
        # What a full disk refused: a teacher must still get in, to end lessons, and out.
        self._unsaved: dict[bytes, tuple[str, str | None, float]] = {}

    def close(self) -> None:
        self._db.close()

    def names(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT name FROM teachers ORDER BY name")]

    def stored_password(self, name: str) -> str | None:
        row = self._db.execute("SELECT password FROM teachers WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def teachers(self) -> list[Teacher]:
        return [_teacher(*row) for row in self._db.execute(f"{_TEACHERS} ORDER BY name")]

    def teacher(self, name: str) -> Teacher:
        if row := self._db.execute(f"{_TEACHERS} WHERE name = ?", (name,)).fetchone():
            return _teacher(*row)
        raise InputError(f"there is no teacher {name!r}")

    @contextmanager
    def _change(self) -> Iterator[None]:
        """A transaction that is undone if it would leave teachers without an administrator."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield
            if self._db.execute("SELECT max(admin) FROM teachers").fetchone() == (0,):
                raise InputError("that is the last administrator: first make another teacher one")

    def _set_rights(self, teacher: Teacher) -> None:
        if teacher.observer and teacher.admin:
            raise InputError("an observer can be neither an administrator nor the first account")
        email = teacher.email.strip().lower()
        if email and not _EMAIL.fullmatch(email):
            raise InputError(f"{email!r} is not an email address")
        if email and any(e.email == email and e.name != teacher.name for e in self.teachers()):
            raise InputError(f"another teacher has the address {email}")
        named = {class_key(name): " ".join(name.split()) for name in teacher.classes}
        classes = json.dumps([named[key] for key in sorted(named) if key])
        if self.teacher(teacher.name).email not in ("", email):  # it may have let someone else in
            self._db.execute("DELETE FROM sessions WHERE name = ?", (teacher.name,))
        self._db.execute(
            "UPDATE teachers SET admin = ?2, every_class = ?3, classes = ?4, email = ?5, "
            "observer = ?6, identity = CASE email WHEN ?5 THEN identity ELSE '' END "
            "WHERE name = ?1",
            (teacher.name, teacher.admin, teacher.every_class, classes, email, teacher.observer),
        )

    def add(self, teacher: Teacher, hashed: str = "") -> None:
        """Adds a teacher. The first one is always an administrator who has every class."""
        if not _NAME.fullmatch(name := teacher.name):
            raise InputError(f"a name is 1 to 64 letters, digits, spaces or .@'_-, unlike {name!r}")
        with self._change():
            if name in (names := self.names()):
                raise InputError(f"there is already a teacher called {name}")
            self._db.execute("INSERT INTO teachers (name, password) VALUES (?, ?)", (name, hashed))
            self._set_rights(teacher if names else teacher._replace(admin=True, every_class=True))

    def update(self, teacher: Teacher) -> None:
        with self._change():
            self._set_rights(teacher)

    def set_password(self, name: str, hashed: str) -> None:
        """Changes a teacher's password, which logs them out everywhere."""
        with self._change():
            self._db.execute("UPDATE teachers SET password = ? WHERE name = ?", (hashed, name))
            self._db.execute("DELETE FROM sessions WHERE name = ?", (name,))

    def remove(self, name: str) -> None:
        with self._change():
            self._db.execute("DELETE FROM sessions WHERE name = ?", (name,))
            self._db.execute("DELETE FROM teachers WHERE name = ?", (name,))

    def recognise(self, email: str, issuer: str, person: str) -> str | None:
        """Finds the teacher whom a provider vouches for.

        The first sign-in ties the address to one `person`, so that a later owner cannot use it.
        """
        query = "SELECT name, identity FROM teachers WHERE email = ? AND email != ''"
        if (row := self._db.execute(query, (email.strip().lower(),)).fetchone()) is None:
            return None
        name: str = row[0]
        known_issuer, _, known_person = row[1].partition(" ")
        if known_issuer == issuer:
            return name if known_person == person else None
        with suppress(sqlite3.Error), self._db:  # a full disk must not keep a teacher out
            update = "UPDATE teachers SET identity = ? WHERE name = ?"
            self._db.execute(update, (f"{issuer} {person}", name))
        return name

    def log_in(self, name: str) -> str:
        token, now_s = secrets.token_urlsafe(32), time.time()
        try:
            with self._db:
                self._db.execute("DELETE FROM sessions WHERE expires_s < ?", (now_s,))
                row = (digest(token), name, now_s + SESSION_S)
                self._db.execute("INSERT INTO sessions VALUES (?, ?, ?)", row)
        except sqlite3.Error:
            self._unsaved[digest(token)] = name, self.stored_password(name), now_s + SESSION_S
        return token

    def whose(self, token: str) -> str | None:
        if unsaved := self._unsaved.get(digest(token)):
            name, password, expires_s = unsaved
            valid = expires_s > time.time() and password == self.stored_password(name)
            return name if valid else None
        query = "SELECT name FROM sessions WHERE digest = ? AND expires_s > ?"
        row = self._db.execute(query, (digest(token), time.time())).fetchone()
        return row[0] if row else None

    def log_out(self, token: str) -> None:
        if name := self.whose(token):
            self._unsaved[digest(token)] = name, None, 0
            with suppress(sqlite3.Error), self._db:
                self._db.execute("DELETE FROM sessions WHERE digest = ?", (digest(token),))


class Attempts:
    """Limits failed log-ins. Failures from one address alone do not lock out the others."""

    WINDOW_S = 300.0
    _MAX_KEYS = 10_000

    def __init__(self) -> None:
        self._times: OrderedDict[tuple[str, str], list[float]] = OrderedDict()

    @staticmethod
    def _limits(address: str, name: str) -> dict[tuple[str, str], int]:
        return {(address, f"={name}"): 5, (address, ""): 20, ("", f"={name}"): 30}

    def begin(self, address: str, name: str, now_s: float) -> float:
        """Returns the seconds to wait, or 0. A try counts as failed until it has succeeded."""
        limits = self._limits(address, name)
        recent = {
            key: [at_s for at_s in self._times.get(key, ()) if at_s > now_s - self.WINDOW_S]
            for key in limits
        }
        if full := [times[0] for key, times in recent.items() if len(times) >= limits[key]]:
            return max(full) + self.WINDOW_S - now_s
        for key, times in recent.items():
            self._times[key] = [*times, now_s]
            self._times.move_to_end(key)
        while len(self._times) > self._MAX_KEYS:
            self._times.popitem(last=False)
        return 0

    def succeeded(self, address: str, name: str) -> None:
        for key in self._limits(address, name):
            del self._times.get(key, [])[-1:]
