"""Settings that units share: shared/all.toml for the site, and shared/ROOM.toml for a room."""

import tomllib
from collections.abc import Collection
from pathlib import PurePath

from affectd.common.errors import InputError
from affectd.cues.catalogue import rows_fed
from affectd.fusion.table import StateTable, checked_table
from affectd.provision.site.editing import ROSTERS_OWN, Keys, by_key
from affectd.provision.site.folder import Folder
from affectd.provision.site.roster import ALL, room_name
from affectd.unit.config import Config

_STATE_TABLE = ("fusion", "state_table")
BUNDLED_TABLE = "shared-states.toml"


def _read(folder: Folder, name: str) -> Keys:
    path = folder.root / name
    folder.load(name, Config)
    keys = by_key(tomllib.loads((folder.read(name) or b"").decode("utf-8-sig")))
    for table, key in keys:
        if (table in ("law", "unit", "broker") and key != "protocol") or key in ROSTERS_OWN:
            raise InputError(
                f"{path}: {table}.{key} cannot be shared; 'make site' or 'make unit' sets it"
            )
    if _STATE_TABLE in keys:
        named = _table_named(keys)
        checked_table(rows_fed(), folder.load(named, StateTable), folder.root / named)
    return keys


def _table_named(keys: Keys) -> str:
    return str(PurePath("shared", keys[_STATE_TABLE]))


class SharedSettings:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._names = {
            room_name(PurePath(name).stem): name for name in folder.names("shared/[!.]*.toml")
        }
        self._read: dict[str, Keys] = {}

    def _of(self, room: str) -> Keys:
        if room not in self._read:
            self._read[room] = _read(self._folder, self._names[room]) if room in self._names else {}
        return self._read[room]

    def file_of(self, room: str) -> str:
        return self._names.get(room, f"shared/{room}.toml")

    def unused(self, rooms: Collection[str]) -> list[str]:
        """The files that are for none of these rooms, and are no state table either."""
        keys = map(self._of, (ALL, *rooms))
        tables = {f"shared/{each.get(_STATE_TABLE)}" for each in keys}
        return [
            n for room, n in self._names.items() if room not in (ALL, *rooms) and n not in tables
        ]

    def give(self, bundle: str, room: str) -> Keys:
        """Returns a room's settings. A state table that they name is copied into the bundle."""
        keys, folder = self._of(ALL) | self._of(room), self._folder
        if _STATE_TABLE not in keys:
            folder.remove(f"{bundle}/{BUNDLED_TABLE}")
            return keys
        folder.write(f"{bundle}/{BUNDLED_TABLE}", folder.read(_table_named(keys)) or b"")
        return keys | {_STATE_TABLE: BUNDLED_TABLE}
