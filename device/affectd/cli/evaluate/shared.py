"""What the evaluate commands share: their options, and printing a report."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from affectd.cli.shared.output import add_json_option, emit
from affectd.scoring.report import Figure, ScoreReport


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("DATA"),
        required=not os.environ.get("DATA"),
        help="the folder of corpora (default: $DATA)",
    )
    parser.add_argument(
        "--pictures", type=Path, metavar="DIR", help="draw the confusion matrices into this folder"
    )
    add_json_option(parser)


def show_figures(figures: Sequence[Figure], as_json: bool) -> None:
    width = max(len(figure.condition) for figure in figures)
    metric_width = max(20, *(len(figure.metric) for figure in figures))
    for figure in figures:
        spread = " [{:.3f}, {:.3f}]".format(*figure.interval) if figure.interval else ""
        text = f"{figure.condition:<{width}}  {figure.metric:<{metric_width}}"
        emit(figure, f"{text} {figure.value:.3f}{spread}  n={figure.count}", as_json)


def show(report: ScoreReport, args: argparse.Namespace) -> None:
    show_figures(report.figures, args.json)
    if args.pictures:
        args.pictures.mkdir(parents=True, exist_ok=True)
        for confusion in report.confusions:
            path = confusion.draw(args.pictures)
            emit({"picture": str(path)}, f"wrote {path}", args.json)
