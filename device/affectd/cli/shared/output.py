"""Results on standard output: for people, or one JSON object a line."""

import argparse

import msgspec

from affectd.cli.shared.progress import bars_hidden
from affectd.protocol.events import Emotion


def add_json_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")


def emit(record: object, text: str, as_json: bool) -> None:
    with bars_hidden():
        print(msgspec.json.encode(record).decode() if as_json else text, flush=True)


def describe(emotion: Emotion) -> str:
    return (
        f"{emotion.offset_s:7.1f} s  {emotion.state:<10} {emotion.confidence:.2f}  "
        f"expression {emotion.expression:<8}  {emotion.attention:<10}  {' '.join(emotion.cues)}"
        f"{' (imagined)' * emotion.imagined}"
    ).rstrip()
