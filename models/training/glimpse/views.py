"""Views of a stored face as a unit would cut them: off centre, badly lit or partly hidden."""

import math

import cv2
import numpy as np

from affectd.cues.camera.face import glimpse
from affectd.cues.camera.vision.region import Picture, Region
from training.glimpse import pool

_STORED = Region((pool.SIDE_PX - 1) / 2, (pool.SIDE_PX - 1) / 2, pool.SIDE_PX / pool.ZOOM)
_NEAR, _FAR = (0.025, 0.025, 0.035, 0.05), (0.1, 0.08, 0.08, 0.15)  # spreads of the first outputs
_MIRRORED = np.array([-1, 1, 1, -1, -1, 1, 1, 1, -1, 1, 1], np.float32)
_MOUTH, _EYES, _IRIS, _PRESENCE = 6, slice(7, 10), slice(8, 10), 10
_MOUTH_PX, _EYES_PX = (64, 81), (64, 47)
_SHAPE = (glimpse.SIDE_PX, glimpse.SIDE_PX)


class Views:
    def __init__(self, seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._grains = rng.standard_normal((500, *_SHAPE), np.float32)
        lights = rng.normal(0, 1, (500, 3, 3)) * rng.uniform(0, 0.3, (500, 1, 1))
        self._lights = [cv2.resize(np.exp(each).astype(np.float32), _SHAPE) for each in lights]
        gammas = np.exp(rng.normal(0, 0.3, (100, 1)))
        self._tones = (255 * np.linspace(0, 1, 256) ** gammas).astype(np.float32)

    def pair(self, picture: Picture, labels: Picture) -> list[tuple[Picture, Picture, Picture]]:
        """Returns two views of one face, each with its targets and which of them count."""
        mirrored = self._rng.random() < 0.5
        return [self._view(picture, labels, mirrored) for _ in range(2)]

    def _view(
        self, picture: Picture, labels: Picture, mirrored: bool
    ) -> tuple[Picture, Picture, Picture]:
        chances, counts = self._rng.random(12).tolist(), np.ones(len(_MIRRORED), np.float32)
        place = self._rng.standard_normal(4) * (_NEAR if chances[0] < 0.6 else _FAR)
        targets = np.concatenate([place, labels, [1]], dtype=np.float32)
        counts[_IRIS] = labels[3] > 0.15
        if chances[1] < 0.04:  # a view of something else
            angle = 2 * math.pi * chances[2]
            place[:3] = 0.9 * math.cos(angle), 0.9 * math.sin(angle), chances[3]
        elif chances[1] < 0.25:
            picture = self._covered(picture, counts, whole=chances[1] < 0.06)
        if chances[1] < 0.06:
            targets[_PRESENCE], counts[:_PRESENCE] = 0, 0
        right, down, log_size, roll_rad = place.tolist()
        side = _STORED.side * glimpse.ZOOM / math.exp(log_size)
        view = Region(_STORED.x, _STORED.y, side, -roll_rad).moved(right=-right, down=-down)
        cut = view.cut(picture, glimpse.SIDE_PX)
        if chances[4] < 0.2:  # out of focus, or smeared by a movement
            cut = cv2.blur(cut, ((3, 3), (3, 1), (1, 3), (5, 1))[int(4 * chances[5])])
        lit = cv2.LUT(cut, self._tones[int(100 * chances[6])]) * self._lights[int(500 * chances[7])]
        gain = 1.0 if chances[8] < 0.8 else 0.15 + 0.5 * chances[9]
        grain = self._grains[int(500 * chances[10])]
        cut = cv2.addWeighted(lit, gain, grain, 5 * chances[11] ** 2, 0, dtype=cv2.CV_8U)
        if mirrored:
            cut, targets = cv2.flip(cut, 1), targets * _MIRRORED
        return glimpse.standard(cut), targets, counts

    def _covered(self, picture: Picture, counts: Picture, whole: bool) -> Picture:
        """Paints a few ovals on the face, like fingers. What they hide no longer counts."""
        rng, painted = self._rng, picture.copy()
        centre = rng.normal(64, 4, 2) if whole else rng.normal((64, 88), (26, 20))
        tone, angle = float(picture[50:80, 50:80].mean()) + rng.normal(0, 30), rng.uniform(0, 180)
        for _ in range(3):
            axes = rng.uniform(60, 90, 2) if whole else rng.uniform((20, 6), (55, 24))
            oval = ((centre + rng.normal(0, 4, 2)).tolist(), axes.tolist(), angle)
            cv2.ellipse(painted, oval, (tone + rng.normal(0, 14),), cv2.FILLED)
        for outputs, (x, y), reach in ((_MOUTH, _MOUTH_PX, 9), (_EYES, _EYES_PX, 20)):
            part = np.s_[y - 4 : y + 5, x - reach : x + reach]
            counts[outputs] *= np.mean(painted[part] != picture[part]) < 0.3
        return painted
