"""affectd site: the steps behind the Makefile's targets for a site and its units."""

import argparse
import getpass
import logging
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from affectd.cli.shared.options import host_and_port
from affectd.cli.shared.site_steps import add_folder, pass_on, report, typed_path, wheel_of
from affectd.common import tomlfile
from affectd.common.errors import AffectdError, InputError
from affectd.provision.install import batch, turnover
from affectd.provision.install.remote import Machine
from affectd.provision.install.visits import Visit
from affectd.provision.server import bundle, remote_steps
from affectd.provision.site import fleet, state_tables, steps
from affectd.provision.site.folder import Folder
from affectd.provision.site.roster import TUTOR, Fitting
from affectd.provision.site.site import Site, SiteSettings
from affectd.unit.law import jurisdictions

log = logging.getLogger(__name__)

_SITE_STEPS = ("create", "unit", "renew", "revoke", "replace", "retire", "states")
_UNIT_STEPS = ("provision", "offline", "uninstall", "doctor", "aim", "logs", "pilot")
_NEED_A_UNIT = ("unit", "revoke", "replace", "retire", "provision", "aim", "pilot")
_FITTED = ("host", "room", "camera", "microphone", "eeg", "led_pin", "button_pin", "username")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("step", choices=(*_SITE_STEPS, *_UNIT_STEPS, "status"))
    add_folder(parser)
    site = parser.add_argument_group("create")
    site.add_argument("--site", help="the site's name in topics")
    site.add_argument("--broker", type=host_and_port, metavar="HOST:PORT")
    site.add_argument("--jurisdiction", choices=jurisdictions())
    site.add_argument("--reviewed-on", metavar="YYYY-MM-DD", help="of the school's legal review")
    site.add_argument("--existing", action="store_true", help="your own broker, with passwords")
    site.add_argument("--ca", type=Path, metavar="PEM", help="the authority of your own broker")
    unit = parser.add_argument_group("the other steps")
    unit.add_argument("--unit", metavar="IDS", help="units or rooms, with commas; all; or failed")
    unit.add_argument("--roster", type=typed_path, metavar="CSV")
    for name in _FITTED:
        unit.add_argument(f"--{name.replace('_', '-')}")
    unit.add_argument("--table", metavar="FILE", help="a state table; or previous, or shipped")
    unit.add_argument("--wheel", type=Path, help="the software to install")
    unit.add_argument("--jobs", type=int, default=batch.JOBS, help="so many units at once")
    unit.add_argument("--to", type=typed_path, metavar="FOLDER", help="for a pilot's tables")
    unit.add_argument("--purge", action="store_true", help="uninstall stored data too")
    unit.add_argument("--wiped", action="store_true", help="you have wiped or destroyed its card")


def _ask(question: str, variable: str) -> str:
    if not sys.stdin.isatty():
        raise InputError(f"{question} Set {variable}.")
    return input(f"{question} ").strip()


def _create(args: argparse.Namespace, folder: Folder) -> None:
    host, port = args.broker or (None, None)
    given = {"name": args.site, "host": host, "port": port, "existing": args.existing}
    given |= {"jurisdiction": args.jurisdiction, "reviewed_on": args.reviewed_on}
    values = steps.merged_settings(folder, given)
    questions = {
        "name": ("What is the site called, in one word?", "SITE=north-high"),
        "host": ("What is the broker's host name?", "BROKER=HOST:8883"),
        "jurisdiction": (f"Where is the school ({', '.join(jurisdictions())})?", "JURISDICTION"),
    }
    values |= {key: _ask(*question) for key, question in questions.items() if key not in values}
    if law := jurisdictions().get(str(values["jurisdiction"])):
        print(f"{law.rule}\nThis is not legal advice. {law.source}")
        if law.sensors == "after_review" and not values.get("reviewed_on") and sys.stdin.isatty():
            answer = input("Date of your legal review, YYYY-MM-DD (if any): ")
            values["reviewed_on"] = answer or None
    if steps.create(folder, tomlfile.validated(values, SiteSettings), args.ca).objection:
        print("These units will open no sensor, and run on self-report alone.")


def _issue(args: argparse.Namespace, site: Site) -> None:
    given = {key: getattr(args, key) for key in _FITTED}
    if args.roster:
        if args.unit or any(value for key, value in given.items() if key != "room"):
            raise InputError("ROSTER= describes its units itself; only ROOM= goes with it")
        units = steps.from_roster(site, args.roster, args.room)
    else:
        units = steps.refitted(site, args.unit, given)
        if site.settings.existing and sys.stdin.isatty() and len(units) == 1:
            prompt = f"Broker password of {args.unit} (empty keeps it): "
            units = steps.refitted(site, args.unit, given | {"password": getpass.getpass(prompt)})
    steps.issue(site, units)


def _change_site(args: argparse.Namespace, folder: Folder) -> None:
    replaced: list[Fitting] = []
    unwiped: list[str] = []
    with folder.all_or_nothing():
        if args.step == "create":
            _create(args, folder)
        site = Site.open(folder)
        site.upgrade()
        match args.step:
            case "unit":
                _issue(args, site)
            case "renew":
                steps.renew(site, args.unit)
                if bundle.recorded(folder):
                    bundle.describe(site)
            case "states":
                if args.unit or not args.table:
                    raise InputError("give TABLE=states.toml, for the whole site or for one ROOM=")
                state_tables.choose(site, args.table, args.room)
            case "revoke":
                steps.revoke(site, args.unit)
            case "replace":
                replaced = steps.to_withdraw(site, args.unit)
                turnover.replace(site, replaced, wiped=args.wiped)
            case "retire":
                unwiped = turnover.retire(
                    site, steps.to_withdraw(site, args.unit), wiped=args.wiped
                )
        site.list_units()
    report(folder)
    if not folder.changed:
        print("nothing to do")
    bundled = (name.split("/") for name, content in folder.changed.items() if content)
    written = {parts[1] for parts in bundled if parts[0] == "units"}
    if written and not (replaced or args.dry_run):
        units = ",".join(sorted(written)) if len(written) <= 5 else "all"
        log.info("next, run 'make card' for a new unit, or 'make update UNIT=%s'", units)
    for each in () if args.dry_run else replaced:
        lines = turnover.advice_after_replacing(each, wiped=args.wiped)
        print(f"Next, for {each.unit}:", *(f"  {n}. {t}" for n, t in enumerate(lines, 1)), sep="\n")
    if unwiped:
        log.warning(
            "not wiped, so erasures still wait for it: wipe or destroy the card, "
            "and run 'make retire UNIT=%s WIPED=1'",
            ",".join(unwiped),
        )
    # A repeat also passes on a revocation that the server missed the first time.
    pass_on(folder, always=args.step in ("revoke", "retire"))


def _visit_units(args: argparse.Namespace, folder: Folder) -> None:
    wheel = wheel_of(args) if args.step in ("provision", "offline") else Path()
    visit = Visit(folder, args.step, args.unit, args.host, args.jobs)
    if not visit.units:
        print("nothing to do: this step has failed on no unit")
    elif args.step == "provision":
        visit.refresh_bundles()
        report(folder)
        pass_on(folder)
        visit.install(wheel)
    else:
        acts: dict[str, Callable[[], None]] = {
            "offline": partial(visit.keep_software, wheel),
            "uninstall": partial(visit.uninstall, purge=args.purge),
            "doctor": visit.doctor,
            "aim": visit.aim,
            "pilot": partial(visit.fetch_pilot, args.to),
            "logs": visit.logs,
        }
        acts[args.step]()
        report(folder)


def _status(args: argparse.Namespace, site: Site) -> None:
    if args.unit:
        site.chosen(args.unit)  # a mistyped name is refused before the broker is asked
    rows = fleet.rows(site, fleet.statuses(site), args.unit)
    print(fleet.as_table(rows), flush=True)
    if troubled := sum(bool(cells[-1]) for cells in rows):
        raise AffectdError(f"{troubled} of {len(rows)} units have a problem")


def run(args: argparse.Namespace) -> None:
    folder = Folder(args.folder, args.dry_run)
    if args.step in _NEED_A_UNIT and not (args.unit or (args.step == "unit" and args.roster)):
        raise InputError("name a unit: UNIT=desk-07")
    if args.step in _SITE_STEPS:
        _change_site(args, folder)
    elif args.step == "status":
        _status(args, Site.open(folder))
    elif args.step == "logs" and args.unit == TUTOR and (server := bundle.recorded(folder)):
        remote_steps.logs(Machine(server.host))
    else:
        _visit_units(args, folder)
