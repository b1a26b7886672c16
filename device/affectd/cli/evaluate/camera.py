"""affectd evaluate camera"""

import argparse

from affectd.cli.evaluate.shared import add_scoring_options, show
from affectd.common.errors import InputError
from affectd.evaluation.camera import cues as camera_cues
from affectd.evaluation.camera import faces as camera_faces
from affectd.evaluation.camera import groups as camera_groups
from affectd.evaluation.camera import lessons
from affectd.evaluation.camera import signs as camera_signs
from affectd.evaluation.camera.following import score_following
from affectd.evaluation.camera.presence import score_presence

_PARTS = {
    "crops": camera_faces.score_crops,
    "svm": camera_faces.score_svm,
    "frames": camera_faces.score_frames,
    "spoiled": camera_faces.score_spoiled,
    "signs": camera_signs.score_signs,
    "groups": camera_groups.score_groups,
    "video": lessons.score_video,
    "gaze": camera_cues.score_gaze,
    "posture": camera_cues.score_posture,
    "hands": camera_cues.score_hands,
    "presence": score_presence,
    "following": score_following,
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of: {', '.join(_PARTS)} (default: all)"
    )
    add_scoring_options(parser)


def run(args: argparse.Namespace) -> None:
    for part in args.parts:
        if part not in _PARTS:
            raise InputError(f"no part '{part}': choose from {', '.join(_PARTS)}")
    for part in args.parts or _PARTS:
        show(_PARTS[part](args.data), args)
