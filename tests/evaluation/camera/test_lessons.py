"""The camera cues over time, on real faces."""

from itertools import chain

import cv2
import pytest

from affectd.evaluation.camera import following, lessons
from affectd.evaluation.camera.lessons import pictures_of, states_of, to_and_fro


def clip(data, name, seconds):
    return to_and_fro(pictures_of(data / "video" / name), seconds)


@pytest.mark.slow
def test_talking_faces_are_read_with_no_baseline_asked_for(data):
    assert lessons.score_acted(data).value >= 8 / 12


@pytest.mark.slow
def test_every_calm_talker_is_calm(data):
    scores = {figure.metric: figure.value for figure in lessons.score_calm_talkers(data)}
    assert scores["people with no false alarm"] == 1
    assert scores["time neutral or interested"] > 0.8


@pytest.mark.slow
def test_a_long_look_down_is_no_trouble(data):
    scores = {figure.metric: figure.value for figure in lessons.score_calm_bows(data, (1, 2, 4))}
    assert scores["people with no false alarm"] == 1


@pytest.mark.parametrize(
    ("name", "state"), [("1001_DFA_SAD_XX.flv", "confused"), ("1001_DFA_DIS_XX.flv", "frustrated")]
)
def test_a_real_frown_is_confusion_and_a_scowl_frustration(data, name, state):
    states = states_of(chain(clip(data, "1001_DFA_NEU_XX.flv", 5), clip(data, name, 6)))
    assert (states[49], states[-1]) == ("neutral", state)


def test_lowered_lids_and_a_lolling_head_add_up_to_boredom(data):
    pictures = pictures_of(data / "video" / "01-01-01-01-01-01-01.mp4")
    height, width = pictures[0].shape[:2]

    def leant(bgr, degrees):
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
        return cv2.warpAffine(bgr, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)

    awake, drowsy = pictures[3:10], pictures[18]
    start = [*to_and_fro(awake, 4), *(leant(awake[0], degrees) for degrees in range(0, 20, 2))]
    assert states_of([*start, *(leant(bgr, 20) for bgr in to_and_fro(awake, 6))])[-1] == "neutral"
    assert states_of([*start, *[leant(drowsy, 20)] * 60])[-1] == "bored"


@pytest.mark.slow
def test_a_speaker_is_followed_as_closely_as_a_fit_on_every_frame(data, monkeypatch):
    for corpus in ("grid_clips", "acted_clips", "pointing04"):
        listed = getattr(following, corpus)(data)
        some = listed[-1:] if "clips" in corpus else [p for p in listed if p.on_screen][-9:]
        monkeypatch.setattr(following, corpus, lambda *_, some=some, **__: some)
    figures = following.score_following(data).figures
    degrees = [each.value for each in figures if each.metric.endswith("degrees")]
    assert len(degrees) == 6
    assert max(degrees) < 3
    assert max(each.value for each in figures if "gap" in each.metric) < 0.04
