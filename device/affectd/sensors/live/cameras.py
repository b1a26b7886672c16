"""The Pi's own camera through picamera2, and USB cameras through OpenCV."""

import os
import sys
from typing import Any

import cv2
import numpy as np

from affectd.common.errors import SensorError
from affectd.common.quiet import native_stderr_muted
from affectd.common.samples import FRAME_RATE_HZ, Frame
from affectd.protocol.labels import SensorKind
from affectd.sensors.base import Clock, Samples
from affectd.settings.devices import CameraDevice

SIZE_PX = (640, 480)
_TIMEOUT_S = 1.0
_WARM_UP_S = 3
_PERIOD_S = 1 / FRAME_RATE_HZ
_FOCUS_DIOPTRES = 1.8  # 55 cm, where a learner sits. Left alone, a Camera Module 3 focuses at 1 m.
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class _Camera:
    kinds = frozenset({SensorKind.CAMERA})
    backlog = 6

    def __init__(self, settings: CameraDevice) -> None:
        self._settings = settings

    def _frame(self, clock: Clock, bgr: Any) -> Frame:
        time_s, turn = clock.now_s(), _TURNS.get(self._settings.rotation_deg)
        return Frame(time_s, np.ascontiguousarray(bgr if turn is None else cv2.rotate(bgr, turn)))


class PiCamera(_Camera):
    def _open(self) -> Any:
        from libcamera import CameraManager  # type: ignore[import-not-found]
        from picamera2 import Picamera2

        # A Picamera2() that fails leaks a file descriptor. At one retry a second, a missing or
        # busy camera would use up the process's 1,024 in 17 minutes. So ask libcamera first.
        number = Picamera2.global_camera_info()[self._settings.device]["Num"]
        probe = CameraManager.singleton().cameras[number]
        probe.acquire()
        probe.release()
        return Picamera2(self._settings.device)

    @staticmethod
    def _configuration(camera: Any) -> Any:
        from libcamera import controls

        period_us = 1_000_000 // FRAME_RATE_HZ
        wanted = {
            "FrameDurationLimits": (period_us, period_us),
            # So long a frame would otherwise allow 67 ms of exposure, which blurs a moving face.
            "AeExposureMode": controls.AeExposureModeEnum.Short,
            "AfMode": controls.AfModeEnum.Manual,
            "LensPosition": _FOCUS_DIOPTRES,
        }
        return camera.create_video_configuration(
            main={"size": SIZE_PX, "format": "RGB888"},  # which is BGR in memory
            # Half the resolution is the whole sensor, binned. The mode nearest to SIZE_PX is a
            # crop of its centre, so narrow that a head overflows it.
            sensor={"output_size": tuple(side // 2 for side in camera.sensor_resolution)},
            # picamera2 refuses a control that the camera lacks, and most lenses cannot focus.
            controls={name: wanted[name] for name in wanted if name in camera.camera_controls},
            buffer_count=3,
        )

    def samples(self, clock: Clock) -> Samples:
        try:
            camera = self._open()
        except ImportError as error:
            raise SensorError("picamera2 is missing: apt install python3-picamera2") from error
        except (IndexError, RuntimeError) as error:
            raise SensorError("no Pi camera is free: check its cable") from error
        try:
            camera.configure(self._configuration(camera))
            camera.start()
            yield self._frame(clock, camera.capture_array("main", wait=float(_WARM_UP_S)))
            while True:  # without a timeout, a loose cable makes a capture wait for ever
                yield self._frame(clock, camera.capture_array("main", wait=_TIMEOUT_S))
        except TimeoutError as error:
            camera.cancel_all_and_flush()
            raise SensorError("the camera sends no frames: check its cable") from error
        finally:
            camera.close()


class UsbCamera(_Camera):
    def samples(self, clock: Clock) -> Samples:
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(_WARM_UP_S))
        device = self._settings.device
        with native_stderr_muted():
            capture = cv2.VideoCapture(
                device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
            )
        try:
            if not capture.isOpened():
                raise SensorError(f"cannot open the USB camera {device}")
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, SIZE_PX[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, SIZE_PX[1])
            capture.set(cv2.CAP_PROP_FPS, FRAME_RATE_HZ)
            due_s = 0.0
            # Many cameras ignore the rate. Grab every frame, so that none grows stale in the
            # driver, but decode only those that are due.
            while capture.grab():
                now_s = clock.now_s()
                if now_s >= due_s:
                    decoded, bgr = capture.retrieve()
                    if not decoded:
                        break
                    yield self._frame(clock, bgr)
                    due_s = max(due_s + _PERIOD_S, now_s + _PERIOD_S / 2)
            raise SensorError(f"the USB camera {device} sends no frames")
        finally:
            capture.release()
