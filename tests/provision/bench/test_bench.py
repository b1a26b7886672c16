import json
from collections import Counter

import pytest

from affectd.common.samples import Frame
from affectd.inference.models import Model
from affectd.provision.bench.drawn_learner import drawn_learner
from affectd.provision.bench.timings import conclusion, measure, workload
from affectd.settings.devices import CameraDevice
from affectd.unit.config import Config, UnitSettings
from support.programs import affectd, assert_refused
from support.scenes import room


def test_the_drawn_learner_sets_the_models_running_as_a_person_would(tmp_path, monkeypatch):
    calls, call = Counter(), Model.__call__
    monkeypatch.setattr(Model, "__call__", lambda m, *x: calls.update([m.name]) or call(m, *x))
    list(measure(Config(UnitSettings(state_dir=tmp_path)), drawn_learner(8)))
    assert min(calls[name] for name in ("face_landmark", "iris_landmark", "face")) >= 4
    assert min(calls[name] for name in ("glimpse", "voice", "eeg")) >= 1


@pytest.mark.parametrize(
    ("watching_ms", "listening_ms", "verdict", "words"),
    [
        (600, 600, "ok", "120% of a core in all, it keeps up"),
        (1200, 500, "warning", "leave some"),
        (2000, 100, "failed", "slow"),
        (100, 1100, "failed", "slow"),
    ],
)
def test_the_verdict_is_that_of_the_worse_thread(watching_ms, listening_ms, verdict, words):
    *threads, total = workload({"watching": watching_ms, "listening": listening_ms})
    assert (total.verdict, any(each.fix for each in threads)) == (verdict, verdict != "ok")
    assert words in conclusion(total)


def test_only_fitted_sensors_count_and_an_empty_seat_earns_a_warning(tmp_path):
    config = Config(UnitSettings(state_dir=tmp_path), camera=CameraDevice("usb"))
    parts = {figure.part for figure in measure(config, drawn_learner(3))}
    assert parts & {"camera", "microphone", "eeg", "empty"} == {"camera"}
    nobody = (Frame(index / 10, room()) for index in range(30))
    assert {each.part: each.verdict for each in measure(config, nobody)}["empty"] == "warning"


def test_it_opens_no_sensor_and_leaves_no_file(tmp_path):
    config = tmp_path / "unit.toml"
    config.write_text(
        '[unit]\nstate_dir = "state"\n[law]\njurisdiction = "elsewhere"\nreviewed_on = 2020-01-01\n'
        '[camera]\ndriver = "usb"\ndevice = "/dev/no-such-camera"\n'
        '[microphone]\ndriver = "pyaudio"\n'
        '[eeg]\ndriver = "openbci"\nserial_port = "/dev/no-such-dongle"\n'
    )
    result = affectd("bench", "--seconds", 5, "--json", "--config", config)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == any(row["verdict"] == "failed" for row in rows)
    figures = {row["part"]: row["value"] for row in rows}
    parts = [figures[part] for part in ("camera", "microphone", "eeg", "fusion")]
    assert min(parts) > 0
    assert figures["total"] >= sum(parts) - 0.05
    assert figures["watching"] >= figures["camera"] - 0.05
    assert "camera" not in result.stderr
    assert list(tmp_path.iterdir()) == [config]


def test_bad_input_is_named(tmp_path):
    assert_refused(affectd("bench", tmp_path / "lesson.mp4"), "lesson.mp4")
    assert_refused(affectd("bench", "--seconds", 0), "--seconds")
