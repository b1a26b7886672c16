"""Fetches the table of what a unit has kept for a pilot."""

import gzip
import shutil
import tempfile
from pathlib import Path

from affectd.common.errors import InputError
from affectd.common.files import replacing
from affectd.provision.install.remote import Machine
from affectd.provision.install.system import CURRENT

# In memory, so that the card never holds a copy that a later erasure would miss.
_STAGING = "/dev/shm"
_PACK = 'umask 022; "$0" learners table | gzip -1 > "$1"'


def prepare_folder(to: Path | None, site: Path, *, dry_run: bool) -> Path:
    if to is None:
        raise InputError("name a folder for the tables: TO=pilot")
    if to.resolve().is_relative_to(site.resolve()):
        raise InputError(f"{to}: lies inside the site's folder, which backups copy; give another")
    if not dry_run:
        to.mkdir(mode=0o700, exist_ok=True)
    return to


def fetch_table(machine: Machine, path: Path, *, dry_run: bool) -> None:
    """Replaces `path`. A unit that keeps nothing gives a table without rows."""
    if not dry_run:
        with machine.temporary_copy({}, _STAGING) as there, tempfile.TemporaryFile() as packed:
            staged = f"{there}/table.csv.gz"
            machine.as_root("bash", "-o", "pipefail", "-c", _PACK, f"{CURRENT}/bin/affectd", staged)
            machine.run("cat", staged, stdout=packed)
            packed.seek(0)
            with replacing(path) as draft, gzip.open(packed) as table, draft.open("wb") as file:
                draft.chmod(0o600)
                shutil.copyfileobj(table, file)
        with path.open("rb") as file:
            machine.say(f"write {path}: {sum(1 for _ in file) - 1:,} seconds")
    else:
        machine.say(f"would write {path}")
