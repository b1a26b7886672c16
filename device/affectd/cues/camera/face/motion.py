"""Follows a face from one fit of its landmarks to the next, far cheaper than a fit."""

import math
from dataclasses import dataclass

import cv2

from affectd.common.samples import Frame
from affectd.cues.camera.face.flow import Spots, Step
from affectd.cues.camera.face.glimpse import SIDE_PX, ZOOM, Glimpse, GlimpseReader, cut_of, view_of
from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.vision.pacing import Pace
from affectd.cues.camera.vision.region import Picture, Region

_SAME_VIEW = 0.05  # in sides, and in radians
_CELLS, _UNCHANGED = (16, 16), 0.12  # no cell of a still face changes by more of its contrast
_JOLT_MISMATCH, _JOLT_PX = 0.2, 12.0
_MOVED_PX, _FAR_PX = 2.0, 6.0  # in pixels of the cut, since the last glimpse
_LIDS_STEP, _EYES_MISMATCH = 0.008, 0.04  # the least that may be a blink
_GLANCE = 0.008  # in eye spans: how far the eyes' spots follow a quick move of the irises
_BLINKING = 0.04  # a change of the eyes' opening
_MOUTH_MISMATCH = 0.2  # up to that, the lips are taken to move as the chin does
_TURNED_DEG = 20.0
_GAPE, _GAPE_STEP = 0.2, 0.05  # a glimpse much understates a mouth that is wider, as in a yawn
_LIPS_KEPT = 0.7
_LIPS_GAIN = 1.2  # a glimpse understates how far the lips move


@dataclass(slots=True, repr=False)
class Change:
    """What has happened since the frame before."""

    jaw_dropped: float = 0.0  # in eye spans
    renewed: bool = True  # if not, only the lips' gap is of this frame
    blinked: bool = False
    glanced: bool = False  # the eyes have moved sideways in the head
    jolted: bool = False  # too much for an expression: a hand, a quick turn or a cut


def _level(cut: Picture) -> float:
    """The brightness of the face above the mouth."""
    return float(cv2.mean(cut[14:38, 16:48])[0]) + 1


def _cells(cut: Picture) -> Picture:
    return cv2.resize(cut, _CELLS, interpolation=cv2.INTER_AREA)


def _is_same_view(one: Region, other: Region) -> bool:
    return abs(one.roll_rad - other.roll_rad) < _SAME_VIEW and one.is_near(other, _SAME_VIEW)


class Motion:
    """Adds what the glimpses show to have changed since a fit, so their own bias cancels out.

    `face` is the result, and its `points` stay those of the fit. Optical flow watches every frame,
    and calls for a glimpse when the eyes or the head move.
    """

    _cut: Picture  # the latest
    _cut_view: Region
    _is_glimpsed: bool  # whether `glimpse` holds for that cut
    _lips_error: float
    fitted: Face
    glimpse: Glimpse

    def __init__(
        self, frame: Frame, face: Face, reader: GlimpseReader, last: "Motion | None" = None
    ) -> None:
        """`last` must have just followed this frame. Its cut is reused if the face is in it."""
        self.face = self.fitted = face
        self.mouth_opening = face.mouth_opening
        self._reader, view = reader, view_of(face.box, ZOOM * face.box.side)
        kept = last if last and _is_same_view(last._cut_view, view) else None
        self._view = self._cut_view = kept._cut_view if kept else view
        self._cut = kept._cut if kept else cut_of(frame.bgr, view)
        self.glimpse = self._first = (
            kept.glimpse if kept and kept._is_glimpsed else reader.read(self._cut)
        )
        self._is_glimpsed = True
        # This error changes with each syllable, so it is averaged over the fits.
        error = _LIPS_GAIN * self.glimpse.mouth_opening - face.mouth_opening
        speaks = last and max(face.mouth_opening, last.fitted.mouth_opening) < _GAPE
        self._lips_error = (
            error + _LIPS_KEPT * (last._lips_error - error) if last and speaks else error
        )
        self._first_box = self._first.box(self._view)
        self._spots = Spots(face, self._view, self._cut)
        self._level, self._cells = _level(self._cut), _cells(self._cut)
        self._head_px = 0j  # its movement since the last glimpse
        self._guess_px = 0j  # what the last move of the view will do to the spots
        self._pace = Pace(0.2, 0.3)
        self._pace.ran(frame.time_s)

    @property
    def is_lost(self) -> bool:
        """Whether the glimpses have stopped seeing a face."""
        return self.glimpse.presence_logit < min(0.0, self._first.presence_logit - 2)

    @property
    def wants_fit(self) -> bool:
        """Whether the face has changed so much that the glimpses' bias no longer cancels out."""
        now, then = self.face, self.fitted
        turn_deg = math.hypot(now.yaw_deg - then.yaw_deg, now.pitch_deg - then.pitch_deg)
        narrower, wider = sorted((self.mouth_opening, then.mouth_opening))
        return turn_deg > _TURNED_DEG or (wider > _GAPE and wider - narrower > _GAPE_STEP)

    def shift_px(self) -> tuple[float, float]:
        """Returns how far the eyes have gone in the picture since the fit."""
        return self._spots.shift_px(self._cut_view)

    def follow(self, frame: Frame) -> Change:
        """Takes the next frame."""
        before, cut = self._cut, cut_of(frame.bgr, self._view)
        # Optical flow would take a change of exposure for movement.
        self._cut = cv2.convertScaleAbs(cut, alpha=self._level / _level(cut))
        self._cut_view = self._view
        guess_px, self._guess_px = self._guess_px, 0j
        step = self._spots.step(before, self._cut, guess_px)
        self._head_px += step.head_px - guess_px
        eyes_moved = abs(step.eyes.imag) > _LIDS_STEP or step.eye_mismatch > _EYES_MISMATCH
        if eyes_moved or step.nose_mismatch > _JOLT_MISMATCH or abs(self._head_px) > _FAR_PX:
            self._pace.hurry()
        due = self._is_glimpsed = self._pace.take(frame.time_s, abs(self._head_px) > _MOVED_PX)
        glanced = abs(step.eyes.real) > _GLANCE
        if due and self._has_changed():
            return self._take_glimpse(before, step, guess_px, glanced)
        self._spots.move(step.head_px)
        if step.mouth_mismatch > _MOUTH_MISMATCH:
            self.mouth_opening = self._lips_in(self._reader.read(self._cut))
        else:
            self.mouth_opening = max(0.0, self.mouth_opening + step.jaw_dropped)
        return Change(step.jaw_dropped, renewed=due or glanced, glanced=glanced)

    def _lips_in(self, glimpse: Glimpse) -> float:
        return max(0.0, _LIPS_GAIN * glimpse.mouth_opening - self._lips_error)

    def _has_changed(self) -> bool:
        cells = _cells(self._cut)
        changed = cv2.norm(cells, self._cells, cv2.NORM_INF) > _UNCHANGED * self._spots.contrast
        if changed:
            self._cells = cells
        return changed

    def _take_glimpse(
        self, before: Picture, step: Step, guess_px: complex, glanced: bool
    ) -> Change:
        last, self.glimpse = self.glimpse, self._reader.read(self._cut)
        if not self.is_lost:
            start = self.face.box
            self._carry()
            if step.nose_mismatch > _JOLT_MISMATCH:  # the head may have outrun the flow
                end = self.face.box
                moved = complex(end.x - start.x, end.y - start.y) * SIDE_PX / self._view.side
                again = self._spots.step(before, self._cut, moved + guess_px)
                step = min(step, again, key=lambda each: each.nose_mismatch)
            self._centre_view()
        self._spots.move(step.head_px)
        self._head_px = 0j
        jolted = step.nose_mismatch > _JOLT_MISMATCH or abs(step.head_px) > _JOLT_PX or self.is_lost
        blinked = abs(self.glimpse.eye_opening - last.eye_opening) > _BLINKING
        return Change(step.jaw_dropped, True, blinked, glanced, jolted)

    def _carry(self) -> None:
        fitted, first, now = self.fitted, self._first, self.glimpse
        box, start, end = fitted.box, self._first_box, now.box(self._view)
        size = end.side / start.side
        x, y = box.x + end.x - start.x, box.y + end.y - start.y
        self.mouth_opening = self._lips_in(now)
        self.face = Face(
            fitted.points,
            Region(x, y, box.side * size, box.roll_rad + end.roll_rad - start.roll_rad),
            fitted.eye_span_px * size,
            fitted.yaw_deg + now.yaw_deg - first.yaw_deg,
            fitted.pitch_deg + now.pitch_deg - first.pitch_deg,
            self.mouth_opening,
            fitted.brow_height,
            fitted.presence_logit,
        )

    def _centre_view(self) -> None:
        """The view keeps its size, as a change in that would pass for a movement of the jaw."""
        old, new = self._view, view_of(self.face.box, self._view.side)
        if not _is_same_view(old, new):
            self._view = new
            self._guess_px = complex(old.x - new.x, old.y - new.y) * SIDE_PX / old.side
