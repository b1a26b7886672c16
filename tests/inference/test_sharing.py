import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from affectd.common import resources
from affectd.inference import models as inference
from affectd.inference.models import Model

SIDES_PX = {
    "face_landmark": 192,
    "iris_landmark": 64,
    "palm_detection_lite": 192,
    "hand_landmark_lite": 224,
    "pose_detection": 224,
}


def answer(model, portrait):
    return model(cv2.resize(portrait, (SIDES_PX[model.name],) * 2)[np.newaxis])[0].tolist()


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Files that no other test holds open, under a name with accents and spaces."""
    folder = tmp_path / "modèles à moi"
    shutil.copytree(resources.MODELS / "google", folder / "google")
    shutil.copy(resources.MODELS / "manifest.json", folder)
    monkeypatch.setattr(resources, "MODELS", folder)
    return folder


@pytest.fixture
def loads(monkeypatch):
    made = []
    monkeypatch.setattr(inference, "Interpreter", lambda **o: made.append(o) or Interpreter(**o))
    return made


def test_networks_of_one_file_share_it_and_no_file_is_loaded_again(copy, loads, portrait):
    for model in [Model(name) for name in SIDES_PX] * 2:
        answer(model, portrait)
    assert len(loads) == 1


def test_an_update_during_a_lesson_does_not_change_a_checked_model(copy, portrait):
    heads, palms = Model("pose_detection"), Model("palm_detection_lite")
    before = answer(heads, portrait)
    answer(palms, portrait)
    (copy / "google" / "camera.tflite").unlink()
    (copy / "google" / "camera.tflite").write_bytes(b"another release")
    assert answer(heads, portrait) == before


def test_threads_that_share_files_get_the_answers_of_one_thread(portrait):
    models = [Model(name) for name in SIDES_PX] * 4
    alone = [answer(model, portrait) for model in models]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda model: answer(model, portrait), models)) == alone


def test_a_file_is_released_with_its_last_model(copy):
    models = [Model(name) for name in SIDES_PX]
    assert str(copy) in Path("/proc/self/maps").read_text()
    del models
    assert str(copy) not in Path("/proc/self/maps").read_text()
