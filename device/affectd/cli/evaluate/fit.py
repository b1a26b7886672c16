import argparse

from affectd.cli.evaluate.shared import add_scoring_options, show
from affectd.evaluation.fusion.refitting import PARTS, evaluate


def configure(parser: argparse.ArgumentParser) -> None:
    add_scoring_options(parser)
    parser.add_argument("--only", choices=PARTS, help="one part of the scores (default: all)")


def run(args: argparse.Namespace) -> None:
    show(evaluate(args.data, [args.only] if args.only else PARTS), args)
