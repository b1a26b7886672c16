import argparse
import getpass
import logging
import sys
from contextlib import closing
from typing import Any

from affectd.cli.tutor import add_settings, settings_of
from affectd.common.errors import InputError
from affectd.tutor.server.storage.accounts import Accounts, Teacher, hash_password, plain_name
from affectd.tutor.server.storage.audit import OPERATOR, Audit, Entry

log = logging.getLogger(__name__)

_RIGHTS = ("admin", "every_class", "classes", "email", "observer")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=("add", "set", "password", "remove", "list"),
        help="a password is asked for, or else read from standard input",
    )
    parser.add_argument("name", nargs="?")
    parser.add_argument("--long", action="store_true", help="with list: show each one's rights")
    parser.add_argument(
        "--no-password", action="store_true", help="with add or password: only --email signs in"
    )
    rights, switch = parser.add_argument_group("with add or set"), argparse.BooleanOptionalAction
    rights.add_argument(
        "--class",
        dest="classes",
        action="append",
        metavar="CLASS",
        help="repeat it for each of their classes; with set, these replace the earlier ones",
    )
    rights.add_argument("--every-class", action=switch, help="sees every learner")
    rights.add_argument("--admin", action=switch, help="manages teachers, and reads the record")
    rights.add_argument("--observer", action=switch, help="has only the observers' page")
    rights.add_argument("--email", metavar="ADDRESS", help="for the school's own sign-in")
    add_settings(parser)


def _password() -> str:
    try:
        if not sys.stdin.isatty():
            return sys.stdin.buffer.readline(4096).decode("utf-8-sig").rstrip("\r\n")
        password = getpass.getpass()
        if password != getpass.getpass("Again: "):
            raise InputError("the two passwords differ")
    except (EOFError, UnicodeError):
        raise InputError("no password could be read") from None
    return password


def _hashed(args: argparse.Namespace, teacher: Teacher) -> str:
    if args.no_password and not teacher.email:
        raise InputError("a teacher without a password needs an --email to sign in with")
    return "" if args.no_password else hash_password(_password())


def _with_rights(args: argparse.Namespace, teacher: Teacher) -> Teacher:
    given = {key: getattr(args, key) for key in _RIGHTS if getattr(args, key) is not None}
    if args.action == "set" and not given:
        raise InputError("'set' needs --class, --every-class, --admin, --observer or --email")
    if given and args.action not in ("add", "set"):
        raise InputError("rights such as --class and --admin go with 'add' or 'set'")
    narrowed: dict[str, Any] = {"every_class": False} if args.classes else {}
    return teacher._replace(**narrowed | given)


def _change(args: argparse.Namespace, accounts: Accounts, name: str) -> Entry:
    teacher = _with_rights(args, Teacher(name) if args.action == "add" else accounts.teacher(name))
    if args.action == "remove":
        accounts.remove(name)
        return Entry(OPERATOR, "changed", "remove_teacher", detail=name)
    if args.action == "add":
        accounts.add(teacher, _hashed(args, teacher))
    elif args.action == "set":
        accounts.update(teacher)
    else:
        accounts.set_password(name, _hashed(args, teacher))
    saved = accounts.teacher(name)
    log.info("saved %s", saved.summary)
    if not (saved.every_class or saved.classes or saved.admin):
        log.warning("they see no learner until they have a class: use 'set' with --class")
    detail = saved.summary + "; password set" * (args.action != "set")
    return Entry(OPERATOR, "changed", "save_teacher", detail=detail)


def run(args: argparse.Namespace) -> None:
    if (args.action == "list") != (args.name is None):
        raise InputError("'list' takes no name; add, set, password and remove take one")
    folder, name = settings_of(args).storage.folder, plain_name(args.name or "")
    if args.action != "add" and not folder.is_dir():
        raise InputError(f"{folder}: no tutor's data here; give the server's --settings or --data")
    with closing(Accounts(folder)) as accounts:
        names = accounts.names()
        if args.action == "list":
            for each in accounts.teachers():
                print(each.summary if args.long else each.name)
        elif args.action == "add" and name in names:
            raise InputError(f"{name!r} exists already; 'affectd teachers password' sets a new one")
        elif args.action != "add" and name not in names:
            raise InputError(f"{name!r}: no such teacher in {folder}")
        else:
            with closing(Audit(folder)) as audit:
                audit.add(_change(args, accounts, name))
