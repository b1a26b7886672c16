from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectd.cues.camera.body.posture import Bearing, Departure, PostureJudge, by_rules, departure
from affectd.cues.camera.body.posture_cue import PostureCue
from support.scenes import Lesson, row, seated, top

UPRIGHT = Bearing(320, 180, 140, 0, 0, 360, 300, 0)


@pytest.mark.parametrize(
    ("changes", "at_desk", "expected"),
    [
        ({"head_x": 350, "head_y": 190}, 0, "upright"),
        ({"head_y": 150, "shoulders_y": 335}, 0, "upright"),
        ({"head_y": 240, "shoulders_y": 410}, 0, "slouching"),
        ({"head_size": 100, "shoulders_y": 310}, 0, "slouching"),
        ({"head_x": 450, "head_roll_deg": 12}, 0, "slouching"),
        ({"head_y": 260, "head_pitch_deg": -25}, 1, "writing"),
        ({"head_y": 440, "head_pitch_deg": -25}, 1, "slouching"),
    ],
    ids=["shifting", "taller", "sunk", "reclined", "propped aside", "writing", "head on the desk"],
)
def test_rules(changes, at_desk, expected):
    shares = by_rules(departure(replace(UPRIGHT, **changes), UPRIGHT), at_desk)
    assert max(shares, key=shares.get) == expected


@given(st.builds(Departure, *[st.floats(-5, 5)] * len(Departure._fields)), st.floats(0, 1))
def test_probabilities_sum_to_one(change, at_desk):
    shares = by_rules(change, at_desk).values()
    assert sum(shares) == pytest.approx(1)
    assert min(shares) >= 0


def test_without_a_baseline_only_writing_is_evidence_and_it_ends_at_once():
    cue = PostureCue(PostureJudge(trained=False))
    writing = cue.report(0.0, at_desk=1)
    assert top(writing) == "writing"
    assert writing.quality > 0.5
    assert cue.report(0.1, at_desk=1) is None
    assert cue.report(0.2, at_desk=0).quality == 0


def test_a_schools_model_still_gets_its_eight_measures_of_head_and_shoulders(portrait, monkeypatch):
    given_to_it = []

    class Fitted:
        labels = ("upright", "slouching")

        def __call__(self, measures):
            given_to_it.append(measures)
            return [np.array([[1, 10 * measures[0, 4]]])]  # by the drop of the shoulders

    stand_in = SimpleNamespace(manifest=lambda: {"posture": {}}, Model=lambda _: Fitted())
    monkeypatch.setattr("affectd.cues.camera.body.posture.models", stand_in)
    lesson = Lesson(trained_posture=True)
    lesson.cues.take_baseline()
    assert top(row(lesson.hold(seated(portrait, y=150), 5), "posture")[-1]) == "upright"
    lesson.play(seated(portrait, y=150 + 7 * i) for i in range(10))
    assert top(row(lesson.hold(seated(portrait, y=220), 6), "posture")[-1]) == "slouching"
    assert {measures.shape for measures in given_to_it} == {(1, 8)}
