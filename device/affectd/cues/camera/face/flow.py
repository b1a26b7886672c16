"""Follows a few spots of a face from frame to frame, by optical flow."""

from typing import NamedTuple

import cv2
import numpy as np

from affectd.cues.camera.face.glimpse import SIDE_PX
from affectd.cues.camera.face.mesh import EYE_CORNERS, Face, averaging
from affectd.cues.camera.vision.region import Picture, Region

# Two on the nose, two on the chin, the eyes and the mouth. The jaw is followed by its movement
# alone: how an open mouth looks depends on skin and teeth.
_SPOTS = averaging([168, 6], [195, 5], [200, 199], [175, 152], *EYE_CORNERS, [13, 14])
_WINDOW_PX = (15, 15)  # a chin has little texture to follow
_MAX_JAW_STEP = 0.12  # a spot that the flow has lost can land anywhere


class Step(NamedTuple):
    """Movements are in eye spans, to the right and down. Mismatches are in the face's contrast."""

    head_px: complex  # in pixels of the cut
    jaw_dropped: float
    eyes: complex  # against the nose
    nose_mismatch: float
    eye_mismatch: float  # beyond the nose's, which has the noise and the light that all spots share
    mouth_mismatch: float  # likewise

    def __repr__(self) -> str:
        return "Step(...)"


class Spots:
    """Starts from a face's landmarks, in a cut of the same frame."""

    def __init__(self, face: Face, view: Region, cut: Picture) -> None:
        in_picture = _SPOTS @ face.points[:, :2]
        self._spots, self._bridge = (
            view.locate(in_picture, SIDE_PX).astype(np.float32),
            in_picture[0],
        )
        self._spans_per_px = view.side / SIDE_PX / face.eye_span_px
        self.contrast = float(cv2.meanStdDev(cut[16:48, 16:48])[1].item()) + 1

    def shift_px(self, view: Region) -> tuple[float, float]:
        """Returns how far the bridge of the nose has gone in the picture."""
        right, down = (view.place(self._spots[0], SIDE_PX) - self._bridge).tolist()
        return right, down

    def step(self, before: Picture, after: Picture, guess_px: complex) -> Step:
        """Measures the step between two cuts. The spots stay put until `move`."""
        spots, found, errors = cv2.calcOpticalFlowPyrLK(
            before,
            after,
            self._spots,
            self._moved(guess_px),
            winSize=_WINDOW_PX,
            maxLevel=1,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            minEigThreshold=1e-6,
        )
        bridge, nose, *chin, left, right, _ = (
            (spots - self._spots).view(np.complex64).ravel().tolist()
        )
        outcomes = zip(found.tolist(), errors.tolist(), strict=True)
        wrong = [error / self.contrast if is_found else 1.0 for (is_found,), (error,) in outcomes]
        head, spans, noise = (bridge + nose) / 2, self._spans_per_px, (wrong[0] + wrong[1]) / 2
        # By the distance from the nose, which a tilt of the head leaves as it is.
        start = self._spots.view(np.complex64).ravel().tolist()
        reaches = [spot - (start[0] + start[1]) / 2 for spot in start[2:4]]
        growths = (abs(r + moved - head) - abs(r) for r, moved in zip(reaches, chin, strict=True))
        drops = [min(_MAX_JAW_STEP, max(-_MAX_JAW_STEP, growth * spans)) for growth in growths]
        eyes = ((left + right) / 2 - bridge) * spans
        return Step(
            head, sum(drops) / 2, eyes, noise, (wrong[4] + wrong[5]) / 2 - noise, wrong[6] - noise
        )

    def move(self, by_px: complex) -> None:
        self._spots = self._moved(by_px)

    def _moved(self, by_px: complex) -> Picture:
        return self._spots + np.array((by_px.real, by_px.imag), np.float32)
