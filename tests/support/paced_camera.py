"""Runs affectd with a USB camera that shows raw frames in a loop, at ten a second.

Usage: python paced_camera.py FOLDER ARGUMENTS. FOLDER holds `frames`, and `began` with the
monotonic time of the first. The time at which a lesson began is left there as `origin`.
"""

import math
import os
import sys
import time
from functools import partial
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")  # as affectd would

import cv2
import numpy as np

SHAPE, PERIOD_S = (480, 640, 3), 0.1


class Capture:
    """As with a real camera, a frame costs one copy, and none is in the process beforehand."""

    def __init__(self, folder, *_):
        self._file = os.open(folder / "frames", os.O_RDONLY)
        self._count = os.fstat(self._file).st_size // math.prod(SHAPE)
        self._began_s = float((folder / "began").read_text())
        self._index = self._latest()

    def _latest(self):
        return math.floor((time.monotonic() - self._began_s) / PERIOD_S)

    def isOpened(self):  # noqa: N802
        return True

    def set(self, *_):
        return True

    def grab(self):
        self._index = max(self._index + 1, self._latest())
        time.sleep(max(0, self._began_s + self._index * PERIOD_S - time.monotonic()))
        return True

    def retrieve(self):
        bgr = np.empty(SHAPE, np.uint8)
        os.preadv(self._file, [bgr], self._index % self._count * bgr.size)
        return True, bgr

    def release(self):
        os.close(self._file)


def fit_paced_camera(folder):
    cv2.VideoCapture = partial(Capture, folder)


if __name__ == "__main__":
    from affectd.cli.main import main
    from affectd.sensors.rig import Rig

    def noting_origin(rig, sensors, origin_s, read, open_sensors=Rig.open):
        (Path(sys.argv[1]) / "origin").write_text(repr(origin_s))
        open_sensors(rig, sensors, origin_s, read)

    fit_paced_camera(Path(sys.argv[1]))
    Rig.open = noting_origin
    sys.exit(main(sys.argv[2:]))
