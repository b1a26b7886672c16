"""The repacked networks against Google's own files, which this downloads as set-up does."""

import shutil

import cv2
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import fetch
from affectd.common import resources
from affectd.cues.camera.vision.region import as_input
from affectd.inference.models import Model
from repack import RECIPES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def originals():
    return fetch.google_originals()


def both_answers(originals, name, bgr):
    original = Interpreter(model_content=originals[name], num_threads=1)
    original.allocate_tensors()
    (detail,), darkest = original.get_input_details(), RECIPES[name].darkest
    batch = as_input(cv2.resize(bgr, detail["shape"][1:3].tolist()))
    rgb = batch / 255 * (1 - darkest) + darkest
    original.set_tensor(detail["index"], rgb.astype(np.float32))
    original.invoke()
    theirs = [original.get_tensor(each["index"]) for each in original.get_output_details()[:2]]
    return Model(name)(batch), theirs


@pytest.mark.parametrize("name", ["face_detection_short_range", "face_landmark"])
def test_the_face_networks_answer_as_googles_do(originals, portrait, name):
    for ours, theirs in zip(*both_answers(originals, name, portrait[40:200, 145:305]), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=0.01)


def test_the_rounded_iris_network_is_within_a_third_of_a_pixel(originals, portrait):
    ours, theirs = both_answers(originals, "iris_landmark", portrait[71:131, 174:234])
    assert np.abs(ours[1] - theirs[1]).reshape(-1, 3)[:, :2].max() < 0.33


def test_the_rounded_body_network_places_nose_and_shoulders_alike(originals, portrait):
    framed = cv2.copyMakeBorder(portrait, 50, 438, 275, 213, cv2.BORDER_CONSTANT)
    ours, theirs = both_answers(originals, "pose_landmark_full", framed)
    assert min(ours[1].item(), theirs[1].item()) > 0.9
    assert np.abs(ours[0] - theirs[0]).reshape(-1, 5)[[0, 11, 12], :2].max() < 3


@pytest.mark.parametrize(
    ("name", "logits"), [("pose_detection", 0.2), ("palm_detection_lite", 0.5)]
)
def test_the_rounded_detectors_score_alike_beside_black_padding(originals, portrait, name, logits):
    padded = cv2.copyMakeBorder(portrait, 100, 0, 50, 50, cv2.BORDER_CONSTANT)
    (_, ours), (_, theirs) = both_answers(originals, name, padded)
    likeliest = np.argsort(theirs.ravel())[-10:]
    assert ours.ravel()[likeliest] == pytest.approx(theirs.ravel()[likeliest], abs=logits)


@pytest.fixture
def bare_checkout(originals, tmp_path, monkeypatch):
    shutil.copy(resources.MODELS / "manifest.json", tmp_path)
    monkeypatch.setattr(fetch, "MODELS", tmp_path)
    monkeypatch.setattr(fetch, "google_originals", lambda: originals)
    return tmp_path


def test_set_up_makes_the_very_files_that_the_manifest_lists(bare_checkout):
    assert len(fetch.repacking_needs()) == 2
    fetch.fetch_models()
    assert fetch.repacking_needs() == []
    made = list((bare_checkout / "google").iterdir())
    assert len(made) == 2
    for path in made:
        assert path.read_bytes() == (resources.MODELS / "google" / path.name).read_bytes()


def test_a_file_that_comes_out_otherwise_is_not_kept(bare_checkout, monkeypatch):
    monkeypatch.setattr("repack.NOTICE", "another")
    with pytest.raises(SystemExit, match=r"\.tflite: came out with the hash"):
        fetch.fetch_models()
    assert not list(bare_checkout.rglob("*.tflite"))
