import argparse
import logging
from pathlib import Path

from affectd.cli.evaluate.shared import show_figures
from affectd.cli.shared.labels import add_label_options, labels_of
from affectd.cli.shared.output import add_json_option
from affectd.cli.shared.progress import progress
from affectd.cues.catalogue import rows_fed
from affectd.fusion.table import load_table
from affectd.scoring.page import Page
from affectd.study.groups import with_groups
from affectd.study.lesson_files import read_lessons
from affectd.study.pilot_report import score_pilot
from affectd.tutor.feedback.rules import load_rules

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "events",
        nargs="+",
        type=Path,
        help="a table of 'analyze --table', the tutor's CSV export, or a log of 'watch --json'",
    )
    add_label_options(parser)
    parser.add_argument(
        "--groups",
        type=Path,
        metavar="FILE",
        help="a table with the column subject, and columns to split the results by",
    )
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a group column to show (default: all)",
    )
    parser.add_argument(
        "--rules",
        type=Path,
        metavar="FILE",
        help="the feedback rules whose false alarms are counted (default: the shipped ones)",
    )
    parser.add_argument(
        "--report",
        type=Path,
        default=Path("pilot.html"),
        metavar="HTML",
        help="default: pilot.html",
    )
    parser.add_argument(
        "--state-table",
        type=Path,
        metavar="FILE",
        help="through which each cue alone is scored (default: the shipped one)",
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    page, rules = Page(args.report), load_rules(args.rules)
    table = load_table(rows_fed(), args.state_table)
    lessons = read_lessons(args.events, args.zone, lambda rows: progress(rows, " rows"))
    if args.groups:
        lessons = with_groups(lessons, args.groups)
    labels = labels_of(args, [lesson.span() for lesson in lessons])
    show_figures(score_pilot(lessons, labels, rules, table, page, args.by), args.json)
    log.info("wrote %s", args.report)
