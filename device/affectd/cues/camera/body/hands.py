"""A hand over the face, from Google's palm detector and hand landmarks."""

import math
from dataclasses import replace

import numpy as np

from affectd.common.samples import Frame
from affectd.cues.camera.budget import Allowance
from affectd.cues.camera.face.continuity import head_glance
from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.vision.detector import PALMS, Detection, Detector
from affectd.cues.camera.vision.pacing import Pace, changed_share
from affectd.cues.camera.vision.region import Picture, Region, as_input, direction_rad
from affectd.inference.models import Model

_SIDE_PX = 224
_WRIST, _MIDDLE_KNUCKLE = 0, 2
_WITHIN_REACH, _TOUCHING = 1.5, 0.6  # in face sizes, from the middle of the face
# Both models take a cheek and ear for a palm and thumb, above all from the side.
_MAX_YAW_DEG = 25.0
_SURE, _LIKELY = 0.95, 0.6
_CLEAR_OF_HEAD = 0.7
_CHANGED, _UNSETTLED = 0.03, 0.1  # shares of the view around the face


class HandFinder:
    def __init__(self) -> None:
        self._detector = Detector(PALMS)
        self._landmarks = Model("hand_landmark_lite")

    def is_over(self, bgr: Picture, face: Face) -> bool:
        if abs(face.yaw_deg) > _MAX_YAW_DEG:
            return False
        palms = self._detector.detect(bgr, face.box.upright().moved(down=0.4, zoom=3.6))
        near = [palm for palm in palms if face.box.distance(palm.box) < _WITHIN_REACH]
        return any(self._touches(bgr, palm, face.box) for palm in near[:2])

    def _touches(self, bgr: Picture, palm: Detection, face_box: Region) -> bool:
        fingers_rad = direction_rad(palm.keypoints[_WRIST], palm.keypoints[_MIDDLE_KNUCKLE])
        view = replace(palm.box, roll_rad=fingers_rad + math.pi / 2).moved(down=-0.5, zoom=2.6)
        landmarks, presence = self._landmarks(as_input(view.cut(bgr, _SIDE_PX, pad=True)))
        x, y, _depth = view.place(landmarks.reshape(-1, 3), _SIDE_PX).T
        gaps = np.hypot(x - face_box.x, y - face_box.y) / face_box.side
        needed = _LIKELY if gaps[_WRIST] > _CLEAR_OF_HEAD else _SURE
        return bool(presence.item() > needed and gaps.min() < _TOUCHING)


class HandWatch:
    """Looks for a hand when the view around the face has changed, and has come to rest.

    A hand that is waved about says nothing of the learner's state, so it gets no look.
    """

    def __init__(self, finder: HandFinder, allowance: Allowance) -> None:
        self.over_face = self._last_found = False
        self._finder, self._allowance = finder, allowance
        self._box: Region | None = None
        self._checked: Picture | None = None
        self._latest: Picture | None = None
        self._glance_pace = Pace(0.8)
        self._pace = Pace(1.5, 8.0)

    def rest(self) -> None:
        """Drops the last answer, without looking again."""
        self.over_face, self._checked = False, None

    def observe(self, frame: Frame, face: Face, suspected: bool) -> None:
        time_s = frame.time_s
        urgent = suspected or self._last_found
        allowed = self._pace.due(time_s, urgent) and self._allowance.allows(time_s, not urgent)
        if not (allowed or self.over_face) or not self._glance_pace.take(time_s):
            return
        # The landmarks wander under a hand, so the view stays where the hand was found.
        self._box = self._box if self.over_face and self._box else face.box
        before, view = self._latest, head_glance(frame.bgr, self._box)
        self._latest, changed = view, _changed(self._checked, view)
        if allowed and changed > _CHANGED and _changed(before, view) < _UNSETTLED:
            self._pace.ran(time_s)
            self._allowance.spend(time_s)
            self._checked = view
            self.over_face = self._last_found = self._finder.is_over(frame.bgr, face)
        elif self.over_face and changed > _UNSETTLED:
            self.rest()


def _changed(before: Picture | None, after: Picture) -> float:
    return 1.0 if before is None else changed_share(before, after, levels=25)
