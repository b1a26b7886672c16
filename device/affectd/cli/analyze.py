"""affectd analyze"""

import argparse
import logging
import signal
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from affectd.cli.shared.options import add_config
from affectd.cli.shared.output import add_json_option, describe, emit
from affectd.cli.shared.recordings import add_other_tracks
from affectd.common.errors import AffectdError, InputError
from affectd.common.progress import progress_bar
from affectd.protocol.events import Event
from affectd.study.analysis import cells
from affectd.study.analysis.plan import AnalysisOutputs, plan_analysis
from affectd.study.analysis.recording import Recording
from affectd.study.analysis.runner import StudyRun

log = logging.getLogger(__name__)

T = TypeVar("T")
_MOST_NAMED = 10


def _parsed(read: Callable[[str], T]) -> Callable[[str], T]:
    def parse(text: str) -> T:
        try:
            return read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def configure(parser: argparse.ArgumentParser) -> None:
    seconds = _parsed(cells.seconds)
    parser.add_argument(
        "files", nargs="*", type=Path, metavar="VIDEO", help="video or sound files, or folders"
    )
    parser.add_argument("--study", type=Path, metavar="LIST", help="a row for each recording")
    add_other_tracks(parser)
    add_config(parser)
    parser.add_argument("--jobs", type=int, metavar="N", help="default: one for each core")

    about = parser.add_argument_group("about the recording")
    about.add_argument("--subject", default="", metavar="NAME", help="default: the file's stem")
    about.add_argument("--lesson", default="", metavar="NAME", help="default: the file's stem")
    for track in ("video", "audio", "eeg"):
        about.add_argument(
            f"--{track}-offset",
            type=seconds,
            metavar="S",
            help=f"when the {track} begins on the lesson's clock; negative if before its start",
        )
    about.add_argument(
        "--eeg-stream", default="", metavar="NAME", help="the learner's, of an XDF file's several"
    )
    about.add_argument(
        "--baseline", type=seconds, nargs=2, metavar=("FROM", "TO"), help="the learner's rest"
    )
    about.add_argument("--tasks", type=Path, metavar="LOG", help="a table of task outcomes")
    about.add_argument(
        "--start", type=_parsed(cells.clock_time), metavar="TIME", help="as 2027-01-31T09:15+01:00"
    )

    results = parser.add_argument_group("results")
    add_json_option(results)
    results.add_argument(
        "--table", type=Path, metavar="OUT", help="write a row for each second: .csv or .parquet"
    )
    results.add_argument(
        "--report",
        type=Path,
        nargs="?",
        const=Path("timeline.html"),
        metavar="HTML",
        help="also draw the timeline into one self-contained page (default: timeline.html)",
    )
    results.add_argument(
        "--annotate", type=Path, metavar="MP4", help="also draw what the cues saw on the video"
    )


def run(args: argparse.Namespace) -> None:
    common = Recording(
        audio=args.audio,
        eeg=args.eeg,
        subject=args.subject,
        lesson=args.lesson,
        video_offset_s=args.video_offset or 0.0,
        audio_offset_s=args.audio_offset,
        eeg_offset_s=args.eeg_offset or 0.0,
        eeg_stream=args.eeg_stream,
        baseline_s=args.baseline and tuple(args.baseline),
        tasks=args.tasks,
        start=args.start,
    )
    outputs = AnalysisOutputs(args.table, args.report, args.annotate)
    plan = plan_analysis(args.files, args.study, common, args.config, outputs)
    many, prints = len(plan.recordings) > 1, args.json or not args.table

    def show(event: Event) -> None:
        emit(event, f"{event.data.lesson}  " * many + describe(event.data), args.json)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    with progress_bar() as on_progress:
        study = StudyRun(plan, workers=args.jobs, on_progress=on_progress)
        with study.finished(needs_events=prints, on_event=show if prints else None):
            if args.table and study.parts:
                log.info("wrote %s", args.table)
    if failures := study.failures:
        names = ", ".join(list(failures)[:_MOST_NAMED]) + ", ..." * (len(failures) > _MOST_NAMED)
        bad_input = all(isinstance(error, InputError) for error in failures.values())
        raise (InputError if bad_input else AffectdError)(
            f"{len(failures)} of {len(plan.recordings)} recordings failed: {names}"
        )
