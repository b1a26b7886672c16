"""How closely the cues follow a face, against Google's landmarks fitted afresh to every picture."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from affectd.cues.camera.cue import CameraCues
from affectd.cues.camera.face import glimpse
from affectd.cues.camera.face.eyes import EyeReader, readable_sides
from affectd.cues.camera.face.finder import FaceFinder
from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.vision.region import Picture, Region
from affectd.evaluation.camera.corpora import acted_clips, grid_clips, pointing04
from affectd.evaluation.camera.cues import GAZE_TEST_PEOPLE
from affectd.evaluation.camera.lessons import frames_of, pictures_of
from affectd.scoring.report import Figure, ScoreReport
from affectd.sensors.files.photo import read_photo
from affectd.settings.desk import DeskSettings

_MEASURES = ("yaw, degrees", "pitch, degrees", "lips' gap, eye spans", "lids' gap, eye widths")
_SHUT = 0.55  # of a clip's median opening
_MAX_TURN_DEG = 45

Measures = tuple[float, float, float, float]


class _Teacher:
    def __init__(self) -> None:
        self._finder, self._eyes = FaceFinder(), EyeReader()

    def face(self, bgr: Picture) -> Face | None:
        return next(self._finder.faces(bgr, Region.whole(bgr)), None)

    def measures(self, bgr: Picture, face: Face) -> Measures:
        openings = [self._eyes.read(bgr, face, side).opening for side in readable_sides(face)]
        return face.yaw_deg, face.pitch_deg, face.mouth_opening, sum(openings) / len(openings)


def _errors(name: str, pairs: Picture) -> list[Figure]:
    means = np.abs(pairs[:, 0] - pairs[:, 1]).mean(axis=0).tolist()
    named = zip(_MEASURES, means, strict=True)
    return [Figure(name, f"mean error of {what}", mean, len(pairs)) for what, mean in named]


def _photo_pairs(data: Path, teacher: _Teacher) -> Iterator[tuple[Measures, Measures]]:
    reader = glimpse.GlimpseReader()
    for pose in pointing04(data, between=True):
        turn_deg = max(abs(pose.pan_deg), abs(pose.tilt_deg))
        if pose.person in GAZE_TEST_PEOPLE and turn_deg <= _MAX_TURN_DEG:
            bgr = read_photo(pose.path)
            if face := teacher.face(bgr):
                view = glimpse.view_of(face.box, glimpse.ZOOM * face.box.side)
                seen = reader.read(glimpse.cut_of(bgr, view))
                ours = seen.yaw_deg, seen.pitch_deg, seen.mouth_opening, seen.eye_opening
                yield teacher.measures(bgr, face), ours


def _clip_pairs(path: Path, teacher: _Teacher) -> Iterator[tuple[Measures, Measures]]:
    """Plays the clip forwards, for the speaker to be given the seat, and scores it backwards."""
    pictures, cues = pictures_of(path), CameraCues(DeskSettings())
    for index, frame in enumerate(frames_of([*pictures, *reversed(pictures)])):
        cues.observe(frame)
        moment = cues.learner.moment if cues.learner and index >= len(pictures) else None
        if moment and (face := teacher.face(frame.bgr)):
            head = moment.face.yaw_deg, moment.face.pitch_deg
            yield (
                teacher.measures(frame.bgr, face),
                (*head, moment.mouth_opening, moment.eye_opening),
            )


def _video_figures(name: str, paths: Iterable[Path], teacher: _Teacher) -> list[Figure]:
    clips = [np.array(pairs) for path in paths if (pairs := list(_clip_pairs(path, teacher)))]
    lids = [clip[..., -1] / np.median(clip[..., -1], axis=0) for clip in clips]
    truly, called = np.concatenate(lids).T < _SHUT
    shares = {"shut eyes found": called[truly], "open eyes called shut": called[~truly]}
    return _errors(name, np.concatenate(clips)) + [
        Figure(name, what, float(each.mean()), len(each))
        for what, each in shares.items()
        if len(each)
    ]


def score_following(data: Path) -> ScoreReport:
    teacher = _Teacher()
    photos = np.array(list(_photo_pairs(data, teacher)))
    return ScoreReport(
        [
            *_errors("glimpses alone, Pointing'04 people 8-10", photos),
            *_video_figures("followed, GRID", grid_clips(data), teacher),
            *_video_figures("followed, actors", (c.path for c in acted_clips(data)), teacher),
        ]
    )
