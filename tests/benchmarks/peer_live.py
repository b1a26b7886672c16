"""The peer on live sensors, through affectd's own camera and microphone drivers.

Usage: python peer_live.py FOLDER, in the peer's environment. FOLDER is the paced camera's.
"""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
sys.path.insert(0, str(Path(__file__).parents[2] / "device"))

import numpy as np
from peer_stack import step

from affectd.common.samples import Sound
from affectd.sensors.base import Clock
from affectd.sensors.live.cameras import UsbCamera
from affectd.sensors.live.microphone import Microphone
from affectd.sensors.reader import SensorReader
from affectd.settings.devices import CameraDevice, MicrophoneDevice
from support.paced_camera import fit_paced_camera

fit_paced_camera(Path(sys.argv[1]))
microphone = SensorReader(Microphone(MicrophoneDevice("pyaudio", name="vmic")), time.monotonic())
silence = Sound(0, np.zeros(0, np.float32))
for index, frame in enumerate(UsbCamera(CameraDevice("usb")).samples(Clock())):
    step(index, frame.bgr, np.concatenate([each.pcm for each in [silence, *microphone.drain()]]))
    if index == 30:  # every model has run by now
        Path(sys.argv[1], "peer-ready").touch()
