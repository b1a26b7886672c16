import argparse
import logging
from collections import defaultdict
from functools import partial
from pathlib import Path

from affectd.cli.shared.labels import add_label_options, labels_of
from affectd.cli.shared.options import add_config
from affectd.cli.shared.output import add_json_option, emit
from affectd.cli.shared.progress import progress
from affectd.common.errors import InputError
from affectd.cues.catalogue import rows_fed
from affectd.fusion.table import load_table
from affectd.scoring.report import Figure
from affectd.study.fitting.fit import fit_table
from affectd.study.fitting.lessons import read_study, with_labels
from affectd.study.fitting.record import require_destination, write_fitted
from affectd.study.fitting.verdict import judge
from affectd.unit.config import load_config

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tables", nargs="+", type=Path, metavar="TABLE", help="as 'affectd analyze --table' writes"
    )
    add_label_options(parser)
    parser.add_argument(
        "--reports",
        nargs="+",
        action="extend",
        type=Path,
        metavar="EVENTS",
        help="take the self-reports from the tutor's export or a log, and not from the tables",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="write the table here, if it beats the prior (default: only score it)",
    )
    add_config(parser)
    add_json_option(parser)


def _side_by_side(figures: list[Figure]) -> str:
    lines: dict[str, str] = defaultdict(str)
    for figure in figures:
        spread = " [{:z.2f}, {:z.2f}]".format(*figure.interval) if figure.interval else ""
        lines[figure.metric] += f"{f'{figure.value:.3f}{spread}':<24}"
    lines.pop("gain", None)
    lines = {"": f"{'chance':<24}{'prior':<24}fitted", **lines}
    return "\n".join(f"{metric:<19}{cells}".rstrip() for metric, cells in lines.items())


def run(args: argparse.Namespace) -> None:
    if args.raters and args.reports:
        raise InputError("give --raters or --reports, not both")
    settings = load_config(args.config).fusion
    if settings.rule != "product":
        raise InputError(f'{args.config}: fusion.rule: a table is fitted for "product" only')
    prior = load_table(rows_fed(), settings.state_table)
    if args.out:
        inputs = [*args.tables, *(args.raters or args.reports or ()), args.config, args.label_map]
        require_destination(args.out, inputs)
    tabled, spans = read_study(
        args.tables, args.reports or [], args.zone, partial(progress, unit=" rows")
    )
    labels = labels_of(args, spans)
    if not (lessons := with_labels(prior, tabled, labels.labels)):
        raise InputError(f"{args.tables[0]}: no label falls on a lesson with evidence that counts")
    fit = fit_table(prior, settings, lessons)
    verdict, figures, used = judge(fit), list(fit.figures()), int(fit.counts.sum())
    if lost := len(labels.labels) - used:
        log.warning("%d %s left out: the tables have no row for their time", lost, labels.kind)
    for note in verdict.notes:
        log.warning("%s", note)
    if written := args.out if verdict.accepted else None:
        write_fitted(written, fit, verdict, prior, labels.kind)
        ending = f"Wrote {written}, with min_confidence {fit.table.min_confidence}."
    else:
        ending = f"No table was written. {verdict.needed or 'Give --out states.toml to write it.'}"
    text = (
        f"{used} {labels.kind} of {len(fit.counts)} learners, each scored by a table fitted to the "
        f"others, with 95% intervals:\n\n{_side_by_side(figures)}\n\n{verdict.reason}\n{ending}"
    )
    summary = {
        "accepted": verdict.accepted,
        "written": written and str(written),
        "reason": verdict.reason,
        "needed": verdict.needed or None,
        "p": verdict.p,
        "min_confidence": fit.table.min_confidence if verdict.accepted else None,
        "learners": len(fit.counts),
        "labels": used,
        "figures": figures,
    }
    emit(summary, text, args.json)
