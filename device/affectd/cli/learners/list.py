import argparse

from affectd.cli.shared.options import add_config
from affectd.cli.shared.output import add_json_option, emit
from affectd.learner.export import holdings
from affectd.unit.config import load_config


def configure(parser: argparse.ArgumentParser) -> None:
    add_config(parser, of_unit=True)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    unit = load_config(args.config).unit
    for held in holdings(unit.store_path, unit.pilot_path):
        pilot = f" and {held.pilot_seconds} seconds for a pilot" * bool(held.pilot_seconds)
        dates = f", {held.first:%F} to {held.last:%F}"
        emit(held, f"{held.subject}: {held.reports} reports{pilot}{dates}", args.json)
