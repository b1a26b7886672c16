"""Follows a face from one fit of its landmarks to the next, far cheaper than a fit."""

from dataclasses import dataclass

import cv2
import numpy as np

from affectd.cues.camera.face.glimpse import SIDE_PX, ZOOM, Glimpse, GlimpseReader, cut_of
from affectd.cues.camera.face.mesh import EYE_CORNERS, Face, averaging
from affectd.cues.camera.vision.region import Picture, Region

# The chin is followed by its movement alone: how an open mouth looks depends on skin and teeth.
# The spots are two on the nose, two on the chin, and the eyes.
_SPOTS = averaging([168, 6], [195, 5], [200, 199], [175, 152], *EYE_CORNERS)
_WINDOW_PX = (15, 15)  # a chin has little texture to follow
_MAX_JAW_STEP = 0.12  # a spot that the flow has lost can land anywhere
_SAME_VIEW = 0.05  # in sides, and in radians
_CELLS, _UNCHANGED = (16, 16), 0.12  # no cell of a still face changes by more of its contrast
_JOLT_MISMATCH, _JOLT_STEP = 0.2, 0.2  # in the face's contrast, and in sides
_LIPS_GAIN = 1.15  # a glimpse understates how far the lips move
_BLINKING = 0.04  # a change of the eyes' opening
_GLANCE = 0.008  # in eye spans: how far the eyes' spots follow a quick move of the irises


@dataclass(slots=True, repr=False)
class Change:
    """What has happened since the frame before."""

    stirred: bool = False
    blinked: bool = False
    glanced: bool = False  # the eyes have moved sideways in the head
    jolted: bool = False  # too much for an expression: a hand, a quick turn or a cut
    jaw_dropped: float = 0.0  # in eye spans


@dataclass(slots=True, repr=False)
class _Cut:
    view: Region
    pixels: Picture
    cells: Picture
    glimpse: Glimpse


def _level(cut: Picture) -> float:
    """The brightness of the face above the mouth."""
    return float(cv2.mean(cut[14:38, 16:48])[0]) + 1


def _cells(cut: Picture) -> Picture:
    return cv2.resize(cut, _CELLS, interpolation=cv2.INTER_AREA)


class Motion:
    """Adds what the glimpses show to have changed since a fit, so their own bias cancels out.

    `face` is the result. Its `points` stay those of the fit.
    """

    _cut: _Cut  # the latest that differed from the one before

    def __init__(
        self, bgr: Picture, face: Face, reader: GlimpseReader, last: "Motion | None" = None
    ) -> None:
        """`last` must have just followed this frame. Its cut is reused if the face is in it."""
        self.face = self.fitted = face
        self._reader, view = reader, face.box.moved(zoom=ZOOM)
        if last and _is_same_view(last._cut.view, view):
            self._cut = last._cut
        else:
            pixels = cut_of(bgr, view)
            self._cut = _Cut(view, pixels, _cells(pixels), reader.read(pixels))
        self._view, pixels = self._cut.view, self._cut.pixels
        self._first, self._first_box = self.glimpse, self.glimpse.box(self._view)
        spots = _SPOTS @ face.points[:, :2]
        self._spots, self._bridge = self._view.locate(spots, SIDE_PX).astype(np.float32), spots[0]
        self._level = _level(pixels)
        self._contrast = cv2.meanStdDev(pixels[16:48, 16:48])[1].item() + 1
        self._spans_per_px = self._view.side / SIDE_PX / face.eye_span_px

    @property
    def glimpse(self) -> Glimpse:
        return self._cut.glimpse

    @property
    def is_lost(self) -> bool:
        """Whether the glimpses have stopped seeing a face."""
        return self.glimpse.presence_logit < min(0.0, self._first.presence_logit - 2)

    def shift_px(self) -> tuple[float, float]:
        """Returns how far the bridge of the nose has gone in the picture since the fit."""
        right, down = (self._cut.view.place(self._spots[0], SIDE_PX) - self._bridge).tolist()
        return right, down

    def follow(self, bgr: Picture) -> Change:
        """Takes the next frame."""
        pixels, before = cut_of(bgr, self._view), self._cut
        # Optical flow would take a change of exposure for movement.
        pixels = cv2.convertScaleAbs(pixels, alpha=self._level / _level(pixels))
        cells = _cells(pixels)
        if cv2.norm(cells, before.cells, cv2.NORM_INF) < _UNCHANGED * self._contrast:
            return Change()
        now, last = self._reader.read(pixels), before.glimpse
        self._cut = _Cut(self._view, pixels, cells, now)
        shift = (now.right - last.right, now.down - last.down)
        dropped, glance, mismatch = self._follow_spots(before.pixels, shift)
        jolted = mismatch > _JOLT_MISMATCH or max(map(abs, shift)) > _JOLT_STEP or self.is_lost
        if not self.is_lost:
            self._carry(now)
        blinked = abs(now.eye_opening - last.eye_opening) > _BLINKING
        return Change(True, blinked, glance > _GLANCE, jolted, dropped)

    def _carry(self, now: Glimpse) -> None:
        fitted, first = self.fitted, self._first
        box, start, end = fitted.box, self._first_box, now.box(self._view)
        box = Region(
            box.x + end.x - start.x,
            box.y + end.y - start.y,
            box.side * end.side / start.side,
            box.roll_rad + end.roll_rad - start.roll_rad,
        )
        self.face = Face(
            fitted.points,
            box,
            fitted.eye_span_px * box.side / fitted.box.side,
            fitted.yaw_deg + now.yaw_deg - first.yaw_deg,
            fitted.pitch_deg + now.pitch_deg - first.pitch_deg,
            max(0.0, fitted.mouth_opening + _LIPS_GAIN * (now.mouth_opening - first.mouth_opening)),
            fitted.brow_height,
            fitted.presence_logit,
        )
        # The view keeps its size, as a change in that would pass for a movement of the jaw.
        view = Region(box.x, box.y, self._view.side, box.roll_rad)
        if not _is_same_view(self._view, view):
            self._view = view

    def _follow_spots(self, before: Picture, shift: tuple[float, float]) -> tuple[float, ...]:
        """Returns the chin's drop, the eyes' move, and how much the nose has changed."""
        spots, followed, errors = cv2.calcOpticalFlowPyrLK(
            before,
            self._cut.pixels,
            self._spots,
            self._spots + np.array(shift, np.float32) * SIDE_PX,
            winSize=_WINDOW_PX,
            maxLevel=1,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            minEigThreshold=1e-6,
        )
        (x0, y0), (x1, y1), *chin, (left_eye, _), (right_eye, _) = (spots - self._spots).tolist()
        right, down = (x0 + x1) / 2, (y0 + y1) / 2
        self._spots = self._spots + np.array((right, down), np.float32)
        drops = ((y - down) * self._spans_per_px for _, y in chin)
        dropped = sum(min(_MAX_JAW_STEP, max(-_MAX_JAW_STEP, drop)) for drop in drops) / len(chin)
        nose = zip(followed.tolist()[:2], errors.tolist(), strict=False)
        mismatch = sum(e / self._contrast if found else 1.0 for (found,), (e,) in nose) / 2
        return dropped, abs((left_eye + right_eye) / 2 - x0) * self._spans_per_px, mismatch


def _is_same_view(one: Region, other: Region) -> bool:
    return abs(one.roll_rad - other.roll_rad) < _SAME_VIEW and one.is_near(other, _SAME_VIEW)
