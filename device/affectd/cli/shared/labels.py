"""The options that say where a pilot's labels come from."""

import argparse
import logging
import re
from collections.abc import Iterable
from datetime import datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from affectd.study.label_map import load_label_map
from affectd.study.labels import LabelSet, LessonSpan, from_raters, from_reports

log = logging.getLogger(__name__)


def time_zone(text: str) -> tzinfo | None:
    try:
        if re.match(r"[-+]\d", text):
            return datetime.strptime(text, "%z").tzinfo
        return ZoneInfo(text)
    except (LookupError, ValueError, OSError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is no time zone; write it as Europe/Berlin or +01:00"
        ) from None


def add_label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--raters",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="observers' files: ELAN, BORIS, or a table of spans or points "
        "(default: the learners' self-reports)",
    )
    parser.add_argument(
        "--label-map",
        type=Path,
        metavar="FILE",
        help="a table with the columns label and state, for other words than ours and BROMP's",
    )
    parser.add_argument(
        "--label",
        action="append",
        default=[],
        metavar="WORD=STATE",
        help="one more entry of the label map, such as sleepy=bored",
    )
    parser.add_argument(
        "--zone",
        type=time_zone,
        help="of observers' clock times that name none, such as Europe/Berlin "
        "(default: the lessons' own, or else this computer's)",
    )


def labels_of(args: argparse.Namespace, lessons: Iterable[LessonSpan]) -> LabelSet:
    """The observers' labels, or else the self-reports. Logs what was left out."""
    label_map = load_label_map(args.label_map, args.label)
    if args.raters:
        found = from_raters(args.raters, lessons, label_map, args.zone)
    else:
        found = from_reports(lessons, label_map)
    for note in found.notes():
        log.warning("%s", note)
    return found
