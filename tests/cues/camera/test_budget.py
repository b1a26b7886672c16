"""What the camera cues spend on a learner who never keeps still, and on a unit short of CPU."""

import math
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectd.common.samples import Spare
from affectd.cues.camera.body.hands import HandFinder
from affectd.cues.camera.budget import Allowance
from affectd.inference.models import Model
from affectd.protocol.status import Spared
from support.scenes import Lesson, row, seated, top


@pytest.fixture
def calls(monkeypatch):
    counts, call = Counter(), Model.__call__
    monkeypatch.setattr(Model, "__call__", lambda m, *x: counts.update([m.name]) or call(m, *x))
    return counts


def swaying(portrait, index):
    x, y, roll_deg = (reach * math.sin(index / n) for reach, n in ((60, 5), (12, 3), (9, 7)))
    return seated(portrait, x=320 + x, y=190 + y, roll_deg=roll_deg), 320 + x


@given(st.lists(st.floats(0, 3), max_size=200))
def test_an_allowance_never_gives_more_than_its_rate_and_its_burst(steps_s):
    allowance, times_s = Allowance(0.5, 4), np.cumsum([0, *steps_s])
    assert sum(map(allowance.take, times_s)) <= 4 + 0.5 * times_s[-1] + 1e-6


def test_an_allowance_keeps_runs_for_urgent_needs_and_recovers_from_any_debt():
    allowance = Allowance(1, 3)
    assert [allowance.take(0, keep=1) for _ in range(3)] == [True, True, False]
    assert allowance.take(0)
    allowance.spend(0, runs=1000)
    assert not allowance.allows(3.9)
    assert allowance.allows(4)


def test_a_swaying_learner_is_followed_with_about_a_fit_a_second(portrait, calls):
    lesson = Lesson()
    lesson.hold(seated(portrait), 1)
    calls.clear()
    for index in range(100):
        bgr, x = swaying(portrait, index)
        lesson.play([bgr])
        assert lesson.cues.learner.moment.face.box.x == pytest.approx(x, abs=25)
    assert lesson.cues.sitting == 1
    assert calls["face_landmark"] <= 16
    assert calls["face"] >= 20


def test_waving_and_jerking_about_cost_no_more_than_the_allowances(portrait, calls):
    lesson, rng = Lesson(), np.random.default_rng(0)
    for index in range(200):
        bgr, x = swaying(portrait, 2 * index)
        hand = round(x + rng.uniform(-90, 90)), round(rng.uniform(190, 330))
        lesson.play([cv2.circle(bgr, hand, 40, (140, 160, 215), cv2.FILLED)])
    assert calls["face"] >= 20
    assert calls["face_landmark"] <= 70
    assert calls["iris_landmark"] <= 25
    assert calls["palm_detection_lite"] <= 4
    assert not calls["pose_landmark_full"]


def test_a_hand_is_reported_while_it_rests_at_the_face_and_no_longer(portrait, monkeypatch):
    lesson, clear = Lesson(), seated(portrait)
    covered = cv2.circle(clear.copy(), (370, 260), 75, (0, 0, 0), cv2.FILLED)
    monkeypatch.setattr(HandFinder, "is_over", lambda _, bgr, __: bgr is covered)
    assert not row(lesson.hold(clear, 9), "hand")
    assert len(row(lesson.hold(covered, 6)[30:], "hand")) == 30
    assert not row(lesson.hold(clear, 3)[15:], "hand")


def test_spared_work_stops_and_comes_back_while_the_rest_goes_on(portrait, calls):
    lesson = Lesson()
    lesson.cues.note(Spare(frozenset({Spared.HANDS, Spared.EYES})))
    readings = lesson.hold(seated(portrait), 5)
    assert not calls["palm_detection_lite"] + calls["iris_landmark"]
    assert top(readings[-1]["gaze"]) == "on_screen"
    assert top(row(readings, "face")[-1]) == "happy"
    assert not row(readings, "eyes")
    lesson.cues.note(Spare(frozenset()))
    lesson.hold(seated(portrait), 3)
    assert min(calls["palm_detection_lite"], calls["iris_landmark"]) > 0
