import argparse

from affectd.cli.shared.options import add_config, identifier
from affectd.cli.shared.output import emit
from affectd.learner.export import stored_records
from affectd.unit.config import load_config


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", type=identifier, metavar="PSEUDONYM")
    add_config(parser, of_unit=True)


def run(args: argparse.Namespace) -> None:
    unit = load_config(args.config).unit
    for record in stored_records(unit.store_path, unit.pilot_path, args.subject):
        emit(record, "", as_json=True)
