"""affectd app: the steps behind the Makefile's targets for a site's MQTT applications."""

import argparse

from affectd.cli.shared.site_steps import add_folder, pass_on, report
from affectd.common.errors import InputError
from affectd.provision.site import applications, fleet
from affectd.provision.site.folder import Folder
from affectd.provision.site.site import Site

_ANSWERS = {"1": True, "yes": True, "true": True, "0": False, "no": False, "false": False}


def _yes_or_no(text: str) -> bool:
    """A mistyped answer must not give an application the right to command."""
    if (answer := _ANSWERS.get(text.strip().lower())) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is neither 1 nor 0")
    return answer


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("step", choices=("add", "list", "renew", "revoke"))
    add_folder(parser)
    parser.add_argument("--app", metavar="NAME")
    parser.add_argument("--read-only", type=_yes_or_no, metavar="1|0", help="it cannot command")


def run(args: argparse.Namespace) -> None:
    folder = Folder(args.folder, args.dry_run)
    site = Site.open(folder)
    if args.step == "list":
        rows = applications.rows(site)
        print(fleet.as_table(rows, applications.HEADINGS) if rows else "no applications yet")
        return
    if not args.app:
        raise InputError("name the application: APP=maths")
    with folder.all_or_nothing():
        site.upgrade()
        if args.step == "add":
            applications.add(site, args.app, args.read_only)
        elif args.step == "renew":
            applications.renew(site, args.app)
        else:
            applications.revoke(site, args.app)
    report(folder)
    if not folder.changed:
        print("nothing to do")
    # A repeat also passes on a revocation that the server missed the first time.
    pass_on(folder, always=args.step == "revoke")
