import argparse
import logging
import sys
from pathlib import Path

from affectd.common.errors import AffectdError
from affectd.common.files import require_file
from affectd.tutor.client.forwarder import Forwarder
from affectd.tutor.client.statement_lines import forward_lines

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="events or statements as JSON lines; - is standard input; none sends what waits",
    )
    parser.add_argument("--to", required=True, metavar="URL", help="the store's xAPI endpoint")
    parser.add_argument(
        "--spool", required=True, type=Path, metavar="FILE", help="where statements wait"
    )
    parser.add_argument(
        "--consenting",
        required=True,
        type=Path,
        metavar="FILE",
        help="the pseudonyms with consent to store, one on each line; no other is sent",
    )
    parser.add_argument(
        "--credentials", type=Path, metavar="FILE", help="holds KEY:SECRET, or Bearer TOKEN"
    )
    parser.add_argument("--ca-file", type=Path, metavar="FILE", help="the store's authority")
    parser.add_argument("--home-page", metavar="URL", help="who gave out the events' pseudonyms")
    parser.add_argument(
        "--forget",
        action="append",
        default=[],
        metavar="SUBJECT",
        help="first erase this learner's waiting statements",
    )
    parser.add_argument(
        "--wait",
        type=float,
        default=30,
        metavar="SECONDS",
        help="at the end, how long to wait for a store that takes nothing (default: 30)",
    )


def run(args: argparse.Namespace) -> None:
    for name in set(args.files) - {"-"}:
        require_file(Path(name))
    forwarder = Forwarder(
        args.to,
        args.spool,
        consenting=args.consenting,
        credentials_file=args.credentials,
        ca_file=args.ca_file,
    )
    for subject in args.forget:
        forwarder.forget(subject)
    with forwarder:
        for name in args.files:
            piped = name == "-"
            with open(sys.stdin.fileno() if piped else name, "rb", closefd=not piped) as file:
                forward_lines(file, "standard input" if piped else name, forwarder, args.home_page)
        done = forwarder.flush(args.wait)
        log.info("the store took %d statements", forwarder.sent)
        if count := forwarder.passed_over:
            log.warning("left out %d statements of learners not in %s", count, args.consenting)
        if not done or forwarder.set_aside:
            raise AffectdError(
                f"{args.spool}: {forwarder.waiting} statements wait, and {forwarder.set_aside} "
                "were refused by the store or have lost their consent; the next run tries again"
            )
