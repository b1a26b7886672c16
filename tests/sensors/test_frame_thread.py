import threading
import time

import numpy as np
import pytest

from affectd.common.samples import Frame, ReadFrame
from affectd.protocol.labels import SensorKind
from affectd.sensors import frame_thread
from affectd.sensors.rig import Rig
from support.programs import eventually


class Camera:
    """Gives a frame for each release of `shutter`."""

    kinds, backlog = frozenset({SensorKind.CAMERA}), 3

    def __init__(self):
        self.shutter, self.taken, self.is_open = threading.Semaphore(0), 0, False

    def samples(self, clock):
        self.is_open = True
        try:
            while not clock.closing.is_set():
                if self.shutter.acquire(timeout=0.01):
                    yield Frame(self.taken, np.zeros((1, 1, 3), np.uint8))
                    self.taken += 1
        finally:
            self.is_open = False

    def take(self, count=1):
        wanted = self.taken + count
        self.shutter.release(count)
        eventually(lambda: self.taken == wanted)


class Cue:
    def __init__(self):
        self.began, self.may_end = [], threading.Event()

    def __call__(self, frames):
        for frame in frames:
            self.began.append(frame.time_s)
            assert self.may_end.wait(60)
            yield ReadFrame(frame.time_s)


@pytest.fixture
def desk():
    camera, cue = Camera(), Cue()
    rig = Rig([camera], live=True)
    rig.open([camera], time.monotonic(), cue)
    yield camera, cue, rig
    cue.may_end.set()
    rig.close(60)


def test_frames_are_read_while_the_service_is_busy_and_none_is_lost(desk):
    camera, cue, rig = desk
    cue.may_end.set()
    for count in range(1, 21):
        camera.take()
        eventually(lambda count=count: len(cue.began) == count)
    drained = []
    eventually(lambda: drained.extend(rig.drain()) or len(drained) == 20)
    assert drained == [ReadFrame(index) for index in range(20)]
    assert rig.health()[SensorKind.CAMERA].dropped == 0


def test_a_slow_cue_gets_the_newest_frames_and_the_rest_are_counted(desk):
    camera, cue, rig = desk
    camera.take()
    eventually(lambda: cue.began)
    camera.take(10)
    cue.may_end.set()
    eventually(lambda: cue.began == [0, 8, 9, 10])
    assert rig.health()[SensorKind.CAMERA].dropped == 7


def test_the_camera_closes_while_a_cue_is_stuck_and_no_further_frame_is_read(desk, monkeypatch):
    camera, cue, rig = desk
    camera.take()
    eventually(lambda: cue.began)
    camera.take(2)
    rig.close()
    eventually(lambda: not camera.is_open)
    assert not rig.hung
    monkeypatch.setattr(frame_thread, "HUNG_S", 0)
    assert rig.hung
    cue.may_end.set()
    eventually(lambda: not rig.running)
    assert (cue.began, rig.drain(), rig.hung) == ([0], [], False)


def test_a_cue_that_raises_closes_the_camera_and_fails_the_service():
    camera = Camera()
    rig = Rig([camera], live=True)
    rig.open([camera], time.monotonic(), lambda frames: 1 / 0)
    camera.shutter.release()
    eventually(lambda: not rig.running)
    assert not camera.is_open
    with pytest.raises(ZeroDivisionError):
        rig.drain()


def test_gathered_frames_are_read_once_they_are_wanted_and_dropped_on_closing(desk, monkeypatch):
    monkeypatch.setattr(frame_thread, "GATHER_S", 3600)
    camera, cue, rig = desk
    cue.may_end.set()

    def gather_two():
        rig.gather_frames(True)
        while camera.taken < len(cue.began) + 2:  # the thread may be waiting for one already
            camera.take()

    gather_two()
    rig.gather_frames(False)
    eventually(lambda: cue.began == list(range(camera.taken)))
    gather_two()
    rig.close(60)
    assert (rig.running, rig.drain()) == (False, [])
