"""Keeps the seat for a learner who bends over their paper: they show no face, and have not left."""

import math
from dataclasses import replace

from affectd.common.samples import Frame
from affectd.cues.camera.budget import Allowance
from affectd.cues.camera.face.continuity import seat_glance
from affectd.cues.camera.face.life import Watchlist
from affectd.cues.camera.face.seat import Seat
from affectd.cues.camera.vision.detector import HEADS, Detection, Detector
from affectd.cues.camera.vision.pacing import Pace, likeness
from affectd.cues.camera.vision.region import Picture, Region

MAX_HIDDEN_S = 300.0  # a coat on the chair must not stay a learner for ever
BRIEF_LOSS_S = 0.5  # a face is often back before the head is worth looking for
_UNDISTURBED = 0.95


def _face_box_of(head: Detection) -> Region:
    """This detector's boxes are all one size. Its last two points span about three faces."""
    return replace(head.box, side=math.dist(*head.keypoints[2:]) / 3)


class HeadSearch:
    """`seat_view` is the seat as it last looked with the learner in it.

    `found` is the head that it has seen there since the face was lost, if any.
    """

    def __init__(self, allowance: Allowance) -> None:
        self.found: Region | None = None
        self._allowance = allowance
        self.seat_view: Picture | None = None
        self._heads = Detector(HEADS)
        self._pace = Pace(1.0)

    def has_left(self, frame: Frame, seat: Seat, faces: Watchlist) -> bool:
        hidden_s = frame.time_s - seat.seen_s
        if hidden_s > MAX_HIDDEN_S or seat.place is None:
            return True
        if hidden_s < BRIEF_LOSS_S or not self._pace.due(frame.time_s):
            return False
        if not self._allowance.allows(frame.time_s):
            return False
        view = seat_glance(frame.bgr, seat.place)
        if self.seat_view is not None and likeness(self.seat_view, view) >= _UNDISTURBED:
            return False
        self._pace.ran(frame.time_s)
        self._allowance.spend(frame.time_s)
        self.seat_view = view
        heads = map(_face_box_of, self._heads.detect(frame.bgr, seat.place.moved(down=0.5, zoom=5)))
        for head in heads:
            if seat.admits(frame.time_s, head) and not faces.bars(frame, head):
                self.found = head
                return False
        return True
