"""What the commands behind the provisioning targets share: their options and their last words."""

import argparse
import logging
from pathlib import Path

from affectd.common.errors import AffectdError, InputError
from affectd.provision.backup.archive import KEY_FILE
from affectd.provision.district import cluster
from affectd.provision.install.remote import Machine
from affectd.provision.server import bundle, remote_steps
from affectd.provision.site import membership
from affectd.provision.site.folder import Folder

log = logging.getLogger(__name__)


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "docs/technicians.md explains each step, as its make target."
    parser.add_argument("--folder", type=typed_path, default=Path("site"), help="default: site")
    parser.add_argument("--dry-run", action="store_true", help="only say what would change")


def typed_path(text: str) -> Path:
    """Not every shell expands the ~ in NAME=~/file."""
    return Path(text).expanduser()


def wheel_of(args: argparse.Namespace) -> Path:
    if not (args.wheel and args.wheel.is_file()):
        raise InputError("give the software to install with --wheel; 'make wheel' builds it")
    return Path(args.wheel)


def report(folder: Folder, *, key_is_new: bool = True) -> None:
    """Prints the files that a step has changed."""
    for name, content in folder.changed.items():
        verb = "remove" if content is None else "write"
        print(f"{'would ' * folder.dry_run}{verb} {folder.root / name}", flush=True)
    if key_is_new and KEY_FILE in folder.changed and not folder.dry_run:
        log.warning(
            "keep a copy of %s away from this machine and from the backups, as in a password "
            "manager: no backup opens without it",
            folder.root / KEY_FILE,
        )


def pass_on(folder: Folder, *, always: bool = False) -> None:
    """Has the server take up the changes. Without one, it says what to do by hand."""
    changed = {name.partition("/")[0] for name in folder.changed}
    cluster.follow(folder, always=always)
    server = bundle.recorded(folder)
    if server and (always or changed & {*remote_steps.PARTS, "site.toml", "apps"}):
        if folder.dry_run:
            print(f"would pass this on to {server.host}")
            return
        try:
            remote_steps.install(Machine(server.host), folder, None)
        except AffectdError as error:
            raise AffectdError(
                f"{folder.root} has changed, but {server.host} has not taken that up, "
                "nor any revocation: run 'make server'"
            ) from error
    elif not folder.dry_run:
        if "broker" in changed and not folder.read(membership.RECORD):
            log.info("next, run 'make server'; or copy broker/ to your Mosquitto, and restart it")
        if "tutor/tutor.pem" in folder.changed and "tutor/ca.pem" not in folder.changed:
            log.info("next, give each tutor the files in %s, and restart it", folder.root / "tutor")
    written = (name for name, content in folder.changed.items() if content and not folder.dry_run)
    for home in sorted({Path(name).parent for name in written if name.startswith("apps/")}):
        log.info("next, give %s the files in %s, and restart it", home.name, folder.root / home)
