"""affectd inspect voice"""

import argparse
from pathlib import Path

from affectd.cli.shared.batch import for_each_file
from affectd.cli.shared.output import add_json_option, emit
from affectd.common.errors import InputError
from affectd.cues.voice.classifier import VoiceReading
from affectd.cues.voice.clips import ClipListener, baseline_of
from affectd.sensors.files.recording import read_sound


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clips", nargs="+", metavar="CLIP", help="a sound or video file")
    parser.add_argument(
        "--baseline",
        action="append",
        default=[],
        type=Path,
        metavar="CLIP",
        help="neutral speech of the same speaker; give it three times for the full effect",
    )
    parser.add_argument(
        "--utterances", action="store_true", help="a line for each utterance, with its times"
    )
    add_json_option(parser)


def _neutral(listener: ClipListener, path: Path) -> VoiceReading:
    opinion = listener.listen(read_sound(path))
    if opinion is None:
        raise InputError(f"{path}: no speech found, so it cannot be a baseline")
    return opinion


def run(args: argparse.Namespace) -> None:
    listener = ClipListener()
    baseline = baseline_of(_neutral(listener, path) for path in args.baseline)

    def show(clip: str, opinion: VoiceReading | None, **span_s: float) -> None:
        expression = opinion.probabilities(baseline) if opinion else {}
        record = {
            "file": clip,
            **{name: round(time_s, 1) for name, time_s in span_s.items()},
            "found": opinion is not None,
            "expression": {label: round(share, 4) for label, share in expression.items()},
            "quality": round(opinion.quality, 2) if opinion else 0.0,
            "speech_s": round(opinion.speech_s, 1) if opinion else 0.0,
        }
        likeliest = sorted(expression.items(), key=lambda item: -item[1])[:3]
        answer = ", ".join(f"{label} {share:.0%}" for label, share in likeliest)
        text = f"{answer} (quality {record['quality']:.2f})" if opinion else "no speech"
        when = " {start_s:.1f} to {end_s:.1f} s".format(**span_s) if span_s else ""
        emit(record, f"{clip}{when}: {text}", args.json)

    def inspect(path: Path, clip: str) -> None:
        if not args.utterances:
            show(clip, listener.listen(read_sound(path)))
            return
        reading = None
        for start_s, end_s, reading in listener.utterances(read_sound(path)):
            show(clip, reading, start_s=start_s, end_s=end_s)
        if reading is None:
            show(clip, None)

    for_each_file(args.clips, inspect)
