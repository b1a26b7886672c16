import argparse
from functools import partial
from pathlib import Path

from affectd.cli.shared.output import add_json_option, emit
from affectd.common.errors import InputError
from affectd.cues.eeg.cue import EegReading
from affectd.cues.eeg.recordings import baseline_of, readings
from affectd.cues.eeg.spectrum import Contact
from affectd.learner.eeg_baseline import EegBaseline
from affectd.sensors.files.eeg import read_eeg
from affectd.settings.devices import EegDevice


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="OpenBCI GUI, BrainFlow, EDF, BDF or XDF")
    parser.add_argument(
        "--baseline", type=Path, metavar="F", help="a recording whose first 60 s are rest"
    )
    parser.add_argument(
        "--channels",
        type=lambda names: tuple(name.strip() for name in names.split(",")),
        default=(),
        metavar="Fp1,Fp2,...",
        help="the sites of an OpenBCI file's numbered inputs (default: OpenBCI's customary ones)",
    )
    parser.add_argument(
        "--stream", default="", metavar="NAME", help="the learner's, of an XDF file's several"
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    try:
        EegDevice(channels=args.channels)
    except ValueError as error:
        raise InputError(f"--{error}") from error
    rest, read = EegBaseline(), partial(read_eeg, channels=args.channels, stream=args.stream)
    if args.baseline:
        rest = baseline_of(str(args.baseline), read(args.baseline))
    for reading in readings(str(args.file), read(args.file), rest):
        emit(_record(reading), _text(reading), args.json)


def _record(reading: EegReading) -> dict[str, object]:
    window, asymmetry = reading.window, reading.window.frontal_asymmetry()
    return {
        "offset_s": round(window.start_s, 2),
        "usable": window.usable,
        "effort": None if reading.effort is None else round(reading.effort, 4),
        "quality": round(reading.quality, 2),
        "baseline": reading.with_baseline,
        "bands": {name: round(power, 2) for name, power in window.bands().items()},
        "frontal_asymmetry": None if asymmetry is None else round(asymmetry, 2),
        "channels": window.contacts,
    }


def _text(reading: EegReading) -> str:
    window = reading.window
    verdict = "unusable" if reading.effort is None else f"effort {reading.effort:.2f}"
    bands = [f"{name} {power:.0f}" for name, power in window.bands().items()]
    faults = [f"{site} {c}" for site, c in window.contacts.items() if c is not Contact.GOOD]
    return f"{window.start_s:7.1f} s  {verdict}  {', '.join(bands + faults)}"
