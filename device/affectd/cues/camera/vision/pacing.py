"""Running a model only as often as its answer can change."""

import math

import cv2
import numpy as np

from affectd.cues.camera.vision.region import Picture, Region

JITTER_S = 0.02  # frame times wander, and 0.1 + 0.2 is not 0.3
_GLANCE_PX = 16


class Pace:
    """Due soon after the last run if something has changed, and late if not."""

    def __init__(self, soon_s: float, late_s: float | None = None) -> None:
        self._soon_s, self._late_s = soon_s, late_s or soon_s
        self._last_s = -math.inf

    def due(self, time_s: float, changed: bool = True) -> bool:
        return time_s - self._last_s + JITTER_S >= (self._soon_s if changed else self._late_s)

    def take(self, time_s: float, changed: bool = True) -> bool:
        """Whether it is due; if so, this counts as a run."""
        due = self.due(time_s, changed)
        if due:
            self._last_s = time_s
        return due

    def ran(self, time_s: float) -> None:
        self._last_s = time_s

    def hurry(self) -> None:
        self._last_s = -math.inf


def glance(bgr: Picture, region: Region) -> Picture:
    """A few coloured cells: enough to tell that a view has changed, and no more."""
    return region.cut(bgr, _GLANCE_PX, oversample=4)


def changed_share(before: Picture, after: Picture, levels: int) -> float:
    """The share of two glances' cells that differ by more than so many levels in some colour."""
    return np.count_nonzero(cv2.absdiff(before, after).max(axis=2) > levels) / _GLANCE_PX**2


def likeness(before: Picture, after: Picture) -> float:
    """The correlation of two glances, which exposure leaves alone; 0 if one is blank."""
    first, second = ((view - np.array(cv2.mean(view)[:3])).ravel() for view in (before, after))
    return float(first @ second) / (math.sqrt((first @ first) * (second @ second)) + 1)
