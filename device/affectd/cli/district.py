"""affectd district: the step behind 'make district'."""

import argparse
import logging
from pathlib import Path

from affectd.cli.shared.site_steps import report, typed_path
from affectd.provision.district import cluster
from affectd.provision.site.folder import Folder

log = logging.getLogger(__name__)


def _listed(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "docs/reference/district.md explains it, as 'make district'."
    parser.add_argument(
        "--folder", type=typed_path, default=Path("district"), help="default: district"
    )
    parser.add_argument("--dry-run", action="store_true", help="only say what would change")
    parser.add_argument("--nodes", type=_listed, metavar="HOSTS", help="three, with commas")
    parser.add_argument("--port", type=int, help="for MQTT on each node; default: 8883")
    parser.add_argument(
        "--sites", type=_listed, default=[], metavar="FOLDERS", help="to add, with commas"
    )
    parser.add_argument("--host", help="an SSH login on a node, or 'local'; it is remembered")


def run(args: argparse.Namespace) -> None:
    district = Folder(args.folder, args.dry_run)
    given = {"nodes": args.nodes, "port": args.port, "host": args.host}
    sites = cluster.describe(district, given, [typed_path(each) for each in args.sites])
    for folder in (district, *sites):
        report(folder)
    applied = cluster.apply(district)
    if args.dry_run:
        return
    if any(name.startswith("nodes/") for name in district.changed):
        log.info("next, copy each folder in %s to its node, and start it", args.folder / "nodes")
    if not applied:
        log.info("once the nodes run, give them the logins: 'make district HOST=admin@NODE'")
    for site in (each for each in sites if each.changed):
        log.info("then run 'make server' and 'make update UNIT=all' with FOLDER=%s", site.root)
