"""A small network's quick reading of a face: its place, pose, lips and eyes, for every frame.

Training imports this, so both see the same pixels.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from affectd.cues.camera.vision.region import Picture, Region, grey
from affectd.inference.models import Model

MODEL = "glimpse"
SIDE_PX = 64
ZOOM = 1.15  # of the view, against the face's box
_LEVEL_RAD = 0.3  # the network copes with so much tilt
_FLAT_GREY_LEVELS = 2.0


class Glimpse(NamedTuple):
    """The first four place the face in the view. The rest are as `Face` and `Eye` have them."""

    right: float  # this and the next are in sides of the view
    down: float
    log_size: float  # 0 for a box that fills the view as usual
    roll_rad: float
    yaw_deg: float
    pitch_deg: float
    mouth_opening: float
    eye_opening: float
    iris_right: float  # this and the next are too rough to take the place of a close look
    iris_up: float
    presence_logit: float

    def __repr__(self) -> str:
        return "Glimpse(...)"

    def box(self, view: Region) -> Region:
        box = view.moved(right=self.right, down=self.down, zoom=math.exp(self.log_size) / ZOOM)
        return Region(box.x, box.y, box.side, view.roll_rad + self.roll_rad)


def view_of(box: Region, side_px: float) -> Region:
    """Returns a view of the box, on whole pixels and if possible upright, which is quick to cut."""
    side = max(1, round(side_px))
    x, y = (round(middle - (side - 1) / 2) + (side - 1) / 2 for middle in (box.x, box.y))
    return Region(x, y, side, box.roll_rad if abs(box.roll_rad) > _LEVEL_RAD else 0.0)


def cut_of(bgr: Picture, view: Region) -> Picture:
    """Takes a view that `view_of` gave."""
    side = round(view.side)
    left, top = round(view.x - (side - 1) / 2), round(view.y - (side - 1) / 2)
    part = bgr[max(top, 0) : top + side, max(left, 0) : left + side]
    if view.roll_rad or min(left, top) < 0 or part.shape[:2] != (side, side):
        return view.cut_grey(bgr, SIDE_PX, oversample=2)
    large = cv2.resize(grey(part), (2 * SIDE_PX, 2 * SIDE_PX))
    return cv2.resize(large, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)


def standard(cut: Picture) -> Picture:
    """Takes out exposure and contrast, as they are in the middle of the cut."""
    mean, spread = cv2.meanStdDev(cut[12:52, 14:50])
    gain = 1 / (spread.item() + _FLAT_GREY_LEVELS)
    return cv2.addWeighted(cut, gain, cut, 0, -gain * mean.item(), dtype=cv2.CV_32F)


class GlimpseReader:
    def __init__(self) -> None:
        self._model = Model(MODEL)

    def read(self, cut: Picture) -> Glimpse:
        return Glimpse(*self._model(standard(cut)[np.newaxis])[0][0].tolist())
