"""The tokens with which learning programs call the HTTP API. Only their digests are kept."""

import json
import re
import secrets
import sqlite3
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from affectd.common import database
from affectd.common.errors import InputError
from affectd.tutor.server.storage.accounts import digest
from affectd.tutor.server.storage.names import class_key
from affectd.tutor.server.storage.roster import LONGEST_LINE

TOKENS = "tokens.sqlite"
_PREFIX = "affectd_"  # so that a scanner for leaked secrets can know one
_NAME = re.compile(r"\w[\w .@'-]{0,63}")
_FORMAT_1 = """
CREATE TABLE tokens (
  id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, classes TEXT NOT NULL,
  records_consent INTEGER NOT NULL, made_s REAL NOT NULL, digest BLOB NOT NULL UNIQUE)
"""
_ALL = "SELECT id, name, classes, records_consent, made_s FROM tokens"


class Token(NamedTuple):
    """A program's rights, which never change. A name may be used again, but an `id` is not."""

    id: str
    name: str
    classes: tuple[str, ...]
    records_consent: bool
    made_s: float

    @property
    def class_keys(self) -> frozenset[str]:
        return frozenset(map(class_key, self.classes))

    @property
    def author(self) -> str:
        """Its name in the records. No teacher can have such a name."""
        return f"{self.name} (program)"

    @property
    def summary(self) -> str:
        return f"{self.name}: {', '.join(self.classes)}{'; records consent' * self.records_consent}"


def _token(token_id: str, name: str, classes: str, records_consent: int, made_s: float) -> Token:
    return Token(token_id, name, tuple(json.loads(classes)), bool(records_consent), made_s)


def _tidied(classes: Iterable[str]) -> list[str]:
    named = {class_key(name): " ".join(name.split()) for name in classes}
    for name in named.values():
        if not (0 < len(name) <= LONGEST_LINE and name.isprintable()):
            raise InputError(f"a class has 1 to {LONGEST_LINE} plain letters, unlike {name!r}")
    if not named:
        raise InputError("a token needs at least one --class")
    return [named[key] for key in sorted(named)]


class Tokens:
    """The tokens' file. Nothing is cached, so 'affectd tokens' acts on a running server."""

    def __init__(self, folder: Path) -> None:
        self._db = database.connect(folder / TOKENS, _FORMAT_1, 1)

    def close(self) -> None:
        self._db.close()

    def all(self) -> list[Token]:
        return [_token(*row) for row in self._db.execute(f"{_ALL} ORDER BY name")]

    def find(self, secret: str) -> Token | None:
        row = self._db.execute(f"{_ALL} WHERE digest = ?", (digest(secret),)).fetchone()
        return _token(*row) if row else None

    def is_valid(self, token_id: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM tokens WHERE id = ?", (token_id,)).fetchone())

    def add(self, name: str, classes: Iterable[str], records_consent: bool = False) -> str:
        """Returns the new secret, which cannot be read again."""
        if not _NAME.fullmatch(name):
            raise InputError(f"a name is 1 to 64 letters, digits, spaces or .@'_-, unlike {name!r}")
        secret = _PREFIX + secrets.token_hex(24)
        rights = json.dumps(_tidied(classes)), records_consent
        row = secrets.token_hex(8), name, *rights, time.time(), digest(secret)
        try:
            with self._db:
                self._db.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?)", row)
        except sqlite3.IntegrityError:
            raise InputError(
                f"{name!r} has a token already; remove it, or use another name"
            ) from None
        return secret

    def remove(self, name: str) -> None:
        with self._db:
            if not self._db.execute("DELETE FROM tokens WHERE name = ?", (name,)).rowcount:
                raise InputError(f"{name!r}: no such token; 'affectd tokens list' names them")
