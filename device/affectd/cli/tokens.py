import argparse
import logging
import sqlite3
from contextlib import closing
from datetime import date

from affectd.cli.tutor import add_settings, settings_of
from affectd.common.errors import AffectdError, InputError
from affectd.tutor.server.storage.accounts import plain_name
from affectd.tutor.server.storage.audit import OPERATOR, Audit, Entry
from affectd.tutor.server.storage.tokens import TOKENS, Tokens

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", choices=("add", "remove", "list"), help="add prints the token, only this once"
    )
    parser.add_argument("name", nargs="?", help="the program that uses the token")
    rights = parser.add_argument_group("with add")
    rights.add_argument(
        "--class",
        dest="classes",
        action="append",
        default=[],
        metavar="CLASS",
        help="repeat it for each class that the program may work with",
    )
    rights.add_argument(
        "--records-consent",
        action="store_true",
        help="its rosters may give and withdraw consent: only for the school's own records system",
    )
    add_settings(parser)


def _change(args: argparse.Namespace, tokens: Tokens, audit: Audit) -> None:
    name = plain_name(args.name)
    if args.action == "remove":
        tokens.remove(name)
        audit.add(Entry(OPERATOR, "changed", "remove_token", detail=name))
        log.info("removed %s; its streams and lessons end", name)
        return
    secret = tokens.add(name, args.classes, args.records_consent)
    (summary,) = (each.summary for each in tokens.all() if each.name == name)
    audit.add(Entry(OPERATOR, "changed", "add_token", detail=summary))
    log.info("added %s. Keep its token now: it cannot be shown again", summary)
    print(secret)


def run(args: argparse.Namespace) -> None:
    if (args.action == "list") != (args.name is None):
        raise InputError("'list' takes no name; add and remove take one")
    if args.action != "add" and (args.classes or args.records_consent):
        raise InputError("--class and --records-consent go with 'add'")
    folder = settings_of(args).storage.folder
    if args.action != "add" and not folder.is_dir():
        raise InputError(f"{folder}: no tutor's data here; give the server's --settings or --data")
    try:
        with closing(Tokens(folder)) as tokens:
            if args.action == "list":
                for each in tokens.all():
                    print(f"{each.summary}; added {date.fromtimestamp(each.made_s)}")
            else:
                with closing(Audit(folder)) as audit:
                    _change(args, tokens, audit)
    except sqlite3.Error as error:
        raise AffectdError(f"{folder / TOKENS}: {error}; nothing was changed") from error
