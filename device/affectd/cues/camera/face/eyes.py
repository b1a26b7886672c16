"""A close look at one eye: where its iris lies and how far its lids are apart."""

import math
from dataclasses import dataclass
from enum import IntEnum

from affectd.common.samples import Frame
from affectd.cues.camera.budget import Allowance
from affectd.cues.camera.face.mesh import EYE_CORNERS, Face, averaging
from affectd.cues.camera.face.sighting import Sighting
from affectd.cues.camera.vision.pacing import Pace
from affectd.cues.camera.vision.region import Picture, Region, as_input, stretched
from affectd.inference.models import Model

MAX_BLINK_S = 0.5
_TURNED_DEG = 8.0  # eyes counter a turn of the head, so an older reading would mislead
_LIDS_GAIN, _USUAL_ERROR = 1.4, 0.115  # a glimpse understates how far the lids come down
_CORRECTION = 0.3  # of the glimpses' error in the lids, at each close look
_LIDS_MOVED = 0.08  # two eyes of one moment differ by less
_SIDE_PX = 64
_EYE_WIDTH = 0.3  # in distances between the outer corners
_AHEAD_RIGHT, _AHEAD_DOWN = -0.06, -0.06  # the iris of a left eye that looks straight ahead
_CENTRES = averaging(*EYE_CORNERS)
_OUTLINE = 16  # the landmarks after these are the brow and the skin around
_OUTER, _INNER = 0, 8
_LOWER_LID, _UPPER_LID = slice(3, 6), slice(11, 14)


class Side(IntEnum):
    LEFT = 0
    RIGHT = 1


@dataclass(frozen=True, slots=True, repr=False)
class Eye:
    """In widths of the eye. The iris is measured from where it lies when looking ahead."""

    iris_right: float
    iris_up: float
    opening: float


class EyeReader:
    def __init__(self) -> None:
        self._model = Model("iris_landmark")

    def read(
        self, bgr: Picture, face: Face, side: Side, shift_px: tuple[float, float] = (0, 0)
    ) -> Eye:
        """`shift_px` is how far the eyes have gone since the face's points were fitted."""
        x, y, _depth = (_CENTRES[side] @ face.points).tolist()
        x, y = x + shift_px[0], y + shift_px[1]
        view = Region(x, y, 2.3 * _EYE_WIDTH * face.eye_span_px, face.box.roll_rad)
        # The model knows the left eye only; the right one is shown to it in a mirror.
        mirror = -1 if side is Side.RIGHT else 1
        cut = stretched(view.cut(bgr, _SIDE_PX, oversample=2))[:, ::mirror]
        outline, iris = self._model(as_input(cut))
        points = [complex(x, y) for x, y, _depth in outline.reshape(-1, 3)[:_OUTLINE].tolist()]
        width = max(abs(points[_INNER] - points[_OUTER]), 1.0)
        offset = (complex(*iris[0, :2].tolist()) - (points[_INNER] + points[_OUTER]) / 2) / width
        right, down = offset.real, offset.imag
        lower, upper = points[_LOWER_LID], points[_UPPER_LID]
        gap = (sum(lower) - sum(upper)).imag / len(lower)
        return Eye(mirror * (right - _AHEAD_RIGHT), _AHEAD_DOWN - down, max(gap, 0.0) / width)


def readable_sides(face: Face) -> tuple[Side, ...]:
    """In a turned face, the nose begins to hide the further eye."""
    if abs(face.yaw_deg) <= 25:
        return tuple(Side)
    return (Side.LEFT if face.yaw_deg > 0 else Side.RIGHT,)


class EyeWatch:
    """Follows the lids by each frame's glimpse, and takes a close look when the eyes have moved.

    A close look is at one eye. It places the iris, and corrects the glimpses of the lids.
    """

    def __init__(self, reader: EyeReader, allowance: Allowance) -> None:
        self.opening = math.inf  # until the first reading
        self._reader, self._allowance = reader, allowance
        self._eyes: dict[Side, Eye] = {}
        self._head_deg = (math.inf, math.inf)
        self._lids_error, self._looks = _USUAL_ERROR, 0
        self._open_s = -math.inf
        self.is_blinking = self._has_moved = False
        self._pace = Pace(0.3, 2.0)

    @property
    def steady(self) -> list[Eye]:
        """The latest eyes, leaving out blinks, which would look like glances down."""
        return list(self._eyes.values())

    def observe(self, frame: Frame, sighting: Sighting, shut_below: float, closely: bool) -> None:
        """Without `closely`, it follows the lids alone."""
        face, time_s = sighting.face, frame.time_s
        seen = _LIDS_GAIN * sighting.motion.glimpse.eye_opening
        self.opening = max(0.0, seen - self._lids_error)
        if self.opening >= shut_below:
            self._open_s = time_s
        if not closely or math.dist(self._head_deg, (face.yaw_deg, face.pitch_deg)) > _TURNED_DEG:
            self._eyes = {}
        lids_differ = any(abs(eye.opening - self.opening) > _LIDS_MOVED for eye in self.steady)
        self.is_blinking = 0 < time_s - self._open_s <= MAX_BLINK_S
        if sighting.change.blinked or self.is_blinking:
            return
        self._has_moved |= sighting.change.glanced or lids_differ or not self._eyes
        if closely and self._pace.take(time_s, self._has_moved and self._allowance.allows(time_s)):
            self._look_closely(frame, sighting, seen)

    def _look_closely(self, frame: Frame, sighting: Sighting, seen: float) -> None:
        face, sides = sighting.face, readable_sides(sighting.face)
        self._allowance.spend(frame.time_s)
        if self._has_moved:  # the other eye's reading is from before
            self._eyes, self._head_deg = {}, (face.yaw_deg, face.pitch_deg)
        self._looks, self._has_moved = self._looks + 1, False
        side = sides[self._looks % len(sides)]
        eye = self._eyes[side] = self._reader.read(
            frame.bgr, face, side, sighting.motion.shift_px()
        )
        share = max(_CORRECTION, 1 / self._looks)
        self._lids_error += share * (seen - eye.opening - self._lids_error)
