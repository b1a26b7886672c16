"""The step of 'make states': gives a site or a room a state table, or takes the last one back."""

import hashlib
import logging
from pathlib import Path

import msgspec
import tomlkit

from affectd.common.errors import InputError
from affectd.common.files import require_file
from affectd.cues.catalogue import rows_fed
from affectd.fusion.table import SHIPPED, load_table
from affectd.provision.site import steps
from affectd.provision.site.folder import Folder
from affectd.provision.site.roster import ALL, room_name
from affectd.provision.site.site import Site
from affectd.unit.config import Config

log = logging.getLogger(__name__)

_RECORD = "records/state-tables.json"
_History = dict[str, list[str | None]]  # by room: the tables that were replaced, oldest first


def _history(folder: Folder) -> _History:
    try:
        return msgspec.json.decode(folder.read(_RECORD) or b"{}", type=_History)
    except msgspec.DecodeError as error:
        raise InputError(f"{folder.root / _RECORD}: damaged; remove it") from error


def _kept(folder: Folder, path: Path) -> str:
    """Checks a table and keeps a copy, named by its content so that none replaces another."""
    require_file(path)
    load_table(rows_fed(), path)
    content = path.read_bytes()
    name = f"state-tables/{hashlib.sha256(content).hexdigest()[:12]}.toml"
    folder.write(f"shared/{name}", content)
    return name


def choose(site: Site, typed: str, room: str | None) -> None:
    """Names a table in the shared settings, and brings the bundles up to date.

    `typed` is a file, or 'previous', or 'shipped'.
    """
    folder, room = site.folder, room_name(room or ALL)
    units = [each for each in site.records.fittings().values() if room in (ALL, each.room)]
    if room != ALL and not units:
        raise InputError(f"ROOM: no unit is in a room called {room}")
    name, history = site.shared.file_of(room), _history(folder)
    if folder.read(name):
        folder.load(name, Config)
    document = tomlkit.parse((folder.read(name) or b"").decode("utf-8-sig"))
    fusion, replaced = document.setdefault("fusion", {}), history.setdefault(room, [])
    present = fusion.get("state_table")
    if typed == "previous":
        if not replaced:
            raise InputError(
                f"TABLE=previous: 'make states' has given {room} no table to take back"
            )
        wanted = replaced.pop()
    elif typed == "shipped":  # a room that names no table would get the site's
        wanted = None if room == ALL else _kept(folder, SHIPPED)
    else:
        wanted = _kept(folder, Path(typed).expanduser())
    if typed != "previous":
        if wanted == present:
            return
        replaced.append(present and str(present))
    fusion.pop("state_table", None)
    fusion.update({"state_table": wanted} if wanted else {})
    folder.write(name, tomlkit.dumps(document))
    folder.write(_RECORD, msgspec.json.encode(history))
    steps.refresh(Site.open(folder), units)
    if wanted:
        _warn_of_overrides(folder, [each.unit for each in units], f"shared/{wanted}")


def _warn_of_overrides(folder: Folder, units: list[str], table: str) -> None:
    own_table, own_fusion = [], []
    for unit in units:
        fusion = folder.load(f"units/{unit}/unit.toml", Config).fusion
        given = fusion.state_table and folder.read(f"units/{unit}/{fusion.state_table.name}")
        if given != folder.read(table):
            own_table.append(unit)
        elif fusion.min_confidence or fusion.rule != "product":
            own_fusion.append(unit)
    if own_table:
        log.warning("these keep their own state table, or their room's: %s", ", ".join(own_table))
    if own_fusion:
        log.warning(
            "these set [fusion] rule or min_confidence, so a fit's scores do not hold for them: %s",
            ", ".join(own_fusion),
        )
