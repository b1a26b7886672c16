"""The options that name a recording's files, and the playback of those files."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from affectd.common.errors import InputError
from affectd.unit.config import Config

if TYPE_CHECKING:
    from affectd.sensors.files.playback import Playback

SUBJECT = "recording"


def add_recording(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", nargs="?", type=Path, metavar="VIDEO")
    add_other_tracks(parser)


def add_other_tracks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--audio", type=Path, metavar="F", help="in place of the video's own sound")
    parser.add_argument(
        "--eeg", type=Path, metavar="F", help="OpenBCI GUI, BrainFlow, EDF, BDF or XDF"
    )


def playback(args: argparse.Namespace, config: Config) -> "Playback":
    from affectd.sensors.files.playback import Playback  # a study's main process does without it

    if not (args.video or args.audio or args.eeg):
        raise InputError("give a VIDEO, --audio or --eeg")
    return Playback.of(args.video, args.audio, args.eeg, config.eeg.channels)
