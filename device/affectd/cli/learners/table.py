import argparse
import sys
from pathlib import Path

from affectd.cli.shared.options import add_config
from affectd.learner.pilot_store import PilotStore
from affectd.study.columns import columns
from affectd.study.table_writer import write_csv, write_seconds
from affectd.unit.config import load_config


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "docs/reference/live-pilot.md explains what is kept, and when."
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: CSV on standard output")
    add_config(parser, of_unit=True)


def run(args: argparse.Namespace) -> None:
    store = PilotStore(load_config(args.config).unit.pilot_path)
    seconds = (second for lesson in store.lessons() for second in store.seconds(lesson))
    if args.out:
        write_seconds(args.out, columns(timed=True), seconds)
    else:
        write_csv(sys.stdout, columns(timed=True), seconds)
