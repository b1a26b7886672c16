import gc
import math
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from affectd.common.samples import Frame, Sound, Spare
from affectd.cues.camera.cue import CameraCues
from affectd.protocol.commands import Pause, Resume, SelfReport, StartLesson
from affectd.protocol.labels import Attention, SensorKind
from affectd.protocol.status import Alert, Spared
from affectd.sensors.rig import Rig
from affectd.unit.config import Config, UnitSettings
from affectd.unit.engine.engine import Engine
from affectd.unit.sense import lesson
from affectd.unit.sense.dispatcher import SenseDispatcher
from affectd.unit.sense.shedding import Shedder
from support.builders import NOW
from support.scenes import room, seated


def frames(*times_s):
    return [Frame(time_s, np.zeros((1, 1, 3), np.uint8)) for time_s in times_s]


def times(samples):
    return [sample.time_s for sample in samples]


def test_a_unit_that_has_fallen_behind_keeps_only_the_newest_frame_for_a_while():
    shedder, sound = Shedder(), Sound(1.0, np.zeros(1600, np.float32))
    assert times(shedder.affordable(frames(0.1, 0.2), 0.9)) == [0.1, 0.2]
    assert times(shedder.affordable([sound, *frames(1.2, 1.3, 4.3)], 4.4)) == [1.0, 4.3]
    assert times(shedder.affordable(frames(4.4, 4.5), 4.5)) == [4.5]
    assert times(shedder.affordable(frames(20.0, 20.1), 20.1)) == [20.0, 20.1]
    assert shedder.shed == 3


class LiveDesk(Rig):
    """A live camera on a clock of its own and without a thread."""

    kinds, running, has_unread_frames = frozenset({SensorKind.CAMERA}), True, False

    def __init__(self):
        super().__init__([self], live=True)
        self.now_s, self.waiting = 0.0, []

    def open(self, sensors, origin_s, read):
        self.is_open, self._read = True, read

    def close(self):
        self.is_open, self._read = False, None

    def drain(self):
        samples, self.waiting = self.waiting, []
        return list(self._read(samples))

    def show(self, picture, seconds):
        """Gives each event with the time at which it was made."""
        until_s, made = self.now_s + seconds, []
        while self.now_s < until_s:
            self.now_s += 0.1
            self.waiting = [Frame(self.now_s, picture)]
            self.lessons.step()
            made += [(self.now_s, each.emotion) for each in self.lessons.waiting]
            self.lessons.waiting.clear()
        return made


@pytest.fixture
def live(tmp_path):
    desk = LiveDesk()
    config = Config(UnitSettings(state_dir=tmp_path))
    desk.lessons = SenseDispatcher(config, desk, clock=lambda: desk.now_s)
    desk.lessons.contact_until_s = math.inf
    desk.lessons.obey_all([StartLesson("start", NOW, "ada", (SensorKind.CAMERA,))])
    desk.now_s = 0.03  # a camera knows nothing of ticks
    return desk


def test_a_live_frame_does_not_wait_for_its_tick(live, portrait):
    (made_s, emotion), *_ = live.show(seated(portrait), 1.5)
    assert (made_s, emotion.offset_s) == pytest.approx((0.93, 1.0))


def test_a_learner_who_returns_and_does_not_sit_still_is_seen_within_two_seconds(live, portrait):
    live.show(room(), 9)
    sat_s, made = live.now_s, []
    while live.now_s < sat_s + 2.2:
        made += live.show(seated(portrait, x=320 + 60 * math.sin(2 * live.now_s)), 0.01)
    assert {Attention.ON_SCREEN, Attention.OFF_SCREEN} & {each.attention for _, each in made}


def test_a_replay_equals_its_analysis_through_stalls_at_its_start_middle_and_end(
    tmp_path, monkeypatch, portrait
):
    desk, config = LiveDesk(), Config(UnitSettings(state_dir=tmp_path))
    desk.live = False
    monkeypatch.setattr(lesson, "time", SimpleNamespace(sleep=lambda _: None))
    lessons = SenseDispatcher(config, desk, replay=True, clock=lambda: desk.now_s)
    lessons.obey(StartLesson("start", NOW, "ada", (SensorKind.CAMERA,)))
    desk.now_s = 0.5
    lessons.enforce()
    empty, taken = room(), seated(portrait)
    recording = [Frame(index / 10, taken if index > 24 else empty) for index in range(60)]
    for index, frame in enumerate(recording):
        if index == 20:  # the decoder gets no CPU
            desk.now_s += 2.5
            lessons.step()
        desk.now_s, desk.waiting = max(desk.now_s, frame.time_s), [frame]
        if frame is not recording[-1]:
            lessons.step()
    desk.now_s += 2.5
    replayed = [each.emotion for each in [*lessons.waiting, *lessons.current.finish()]]
    assert replayed == list(Engine(lessons.current.id, config, desk.kinds).play(recording))


def test_a_recording_whose_last_frames_come_just_after_a_drain_is_not_overtaken(live, monkeypatch):
    def drain_and_end():
        live.running = False
        return []

    live.live, live.now_s = False, 5.0
    monkeypatch.setattr(live, "drain", drain_and_end)
    live.lessons.step()
    assert live.lessons.current._engine.now_s == pytest.approx(2)


def test_the_faces_normal_goes_with_the_lesson_without_waiting_for_the_collector(live, portrait):
    live.show(seated(portrait), 2)
    (camera,) = live.lessons.current._engine.perception._watchers
    normal, camera = weakref.ref(camera.learner.normal), weakref.ref(camera)
    gc.disable()
    try:
        live.lessons.end()
        assert (camera(), normal()) == (None, None)
    finally:
        gc.enable()


def test_shed_frames_are_counted_in_the_status(live):
    live.now_s, live.waiting = 4.0, [Frame(time_s, room()) for time_s in (0.1, 0.2, 3.9)]
    live.lessons.step()
    assert live.lessons.health.sensors[SensorKind.CAMERA].dropped == 2


def test_an_empty_seat_ends_the_sitting_and_the_next_pupil_is_not_sensed(live, portrait):
    lessons, sitting = live.lessons, live.lessons.current._engine.perception
    live.show(seated(portrait), 3)
    left_s, sitting = live.now_s, weakref.ref(sitting)
    while not lessons.paused_by:
        live.show(room(), 0.1)
    print("paused after", live.now_s - left_s)
    assert 30 <= live.now_s - left_s < 33
    assert live.show(seated(portrait), 3) == []
    gc.collect()
    assert (lessons.paused_by, live.is_open, sitting()) == (("empty_seat",), False, None)
    seq = lessons.current._engine.emotion().seq
    lessons.obey_all([Resume("back", NOW)])
    made = [emotion for _, emotion in live.show(seated(portrait), 3)]
    assert (made[0].seq, made[-1].attention) == (seq, Attention.ON_SCREEN)


def test_the_next_pupils_lesson_replaces_one_that_is_paused_at_an_empty_seat(live):
    start = StartLesson("next", NOW, "bo", (SensorKind.CAMERA,))
    live.show(room(), 2)
    assert live.lessons.obey(start).error == "in_lesson"
    live.now_s += 30
    assert live.lessons.obey_all([start])[0].ok
    assert (live.lessons.current.subject, live.is_open) == ("bo", True)


def test_the_least_useful_work_goes_first_and_comes_back_last():
    shedder, spared = Shedder(), []
    for tick in range(1300):
        shedder.note_delay(0.4 if tick < 100 else 0.05, tick / 10)
        if shedder.spared not in spared[-1:]:
            spared.append(shedder.spared)
    order = tuple(Spared)
    rising = [order[:count] for count in range(len(order) + 1)]
    assert spared == rising + rising[-2::-1]


@pytest.mark.parametrize(("live", "delays_s"), [(True, [0.9] * 15 + [0.1]), (False, [2.5])])
def test_nothing_is_spared_by_a_unit_that_catches_up_or_a_replay_that_lags(live, delays_s):
    shedder = Shedder(live=live)
    for tick, delay_s in enumerate(delays_s * 100):
        shedder.note_delay(delay_s, tick / 10)
        assert shedder.spared == ()


def test_a_unit_that_stays_behind_says_what_it_leaves_out(live, monkeypatch):
    told, picture = [], room()
    monkeypatch.setattr(CameraCues, "note", lambda _, notice: told.append(notice))
    while Spared.FRAMES not in live.lessons.health.spared:
        live.now_s += 0.1
        live.waiting = [Frame(live.now_s - 0.4, picture)]
        live.lessons.step()
    assert live.lessons.health.alerts == (Alert.SHORT_OF_CPU,)
    assert Spare(frozenset(Spared)) in told
    live.lessons.end()
    assert (live.lessons.health.alerts, live.lessons.health.spared) == ((), ())


def test_frames_gather_only_while_no_event_is_near(live, portrait, monkeypatch):
    gathering = []
    monkeypatch.setattr(live, "gather_frames", gathering.append)
    live.show(seated(portrait), 15)
    gathering.clear()
    for _ in range(120):
        before = gathering[-3:]
        if live.show(seated(portrait), 0.01):
            assert not any(before)
    assert sum(gathering) > 100
    assert gathering[-1]
    live.lessons.obey_all([SelfReport("report", NOW, emotion="bored")])
    live.lessons.step()
    assert not gathering[-1]


def test_fusion_and_sound_wait_for_a_slow_camera_thread_but_not_for_ever(live, portrait):
    picture, lesson = seated(portrait), live.lessons.current
    live.show(picture, 3)
    taken_s, live.has_unread_frames = live.now_s, True
    live.now_s += 1.5
    for _ in range(15):
        live.now_s, taken_s = live.now_s + 0.1, taken_s + 0.1
        live.waiting = [Frame(taken_s, picture), Sound(live.now_s - 0.1, np.zeros(1600, "f"))]
        live.lessons.step()
        assert lesson._engine.now_s == pytest.approx(taken_s, abs=0.1)
        assert lesson._engine.fuser.attention is Attention.ON_SCREEN
    live.now_s += 10
    live.lessons.step()
    assert lesson._engine.now_s == pytest.approx(live.now_s - 3, abs=0.1)
    live.waiting = [Sound(live.now_s - 0.1, np.zeros(1600, "f"))]
    live.lessons.step()
    assert len(lesson._held) == 1
    live.lessons.obey_all([Pause("pause", NOW)])
    assert lesson._held == []
