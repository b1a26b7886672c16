import json

import numpy as np
import pytest

from affectd.cli.main import main
from affectd.evaluation.voice.conditions import write_wav
from affectd.sensors.files.recording import read_clip


@pytest.fixture
def silence(tmp_path):
    write_wav(tmp_path / "quiet room.wav", np.zeros(16_000, np.float32))
    return tmp_path / "quiet room.wav"


@pytest.fixture
def inspect(capsys):
    def records(*arguments):
        assert main(["inspect", "voice", "--json", *map(str, arguments)]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return records


def test_silence_is_not_found(inspect, silence):
    (record,) = inspect(silence)
    assert (record["file"], record["found"], record["expression"]) == (str(silence), False, {})


def test_a_baseline_without_speech_is_refused(silence, capsys):
    assert main(["inspect", "voice", "--baseline", str(silence), str(silence)]) == 2
    assert capsys.readouterr().err == (
        f"affectd: {silence}: no speech found, so it cannot be a baseline\n"
    )


def test_format_and_neighbours_do_not_change_a_clips_answer(inspect, data, tmp_path):
    clip, stereo = data / "voice/cremad/1001_DFA_ANG_XX.opus", tmp_path / "stereo.wav"
    write_wav(stereo, read_clip(clip), 44_100, channels=2)
    first, converted, again = inspect(clip, stereo, clip)
    assert first == again
    assert first["found"]
    assert converted["expression"] == pytest.approx(first["expression"], abs=0.05)


def test_a_baseline_makes_its_own_kind_of_speech_more_neutral(inspect, data):
    *others, clip = sorted(data.glob("voice/cremad/1001_*_SAD_XX.*"))[:4]
    (alone,) = inspect(clip)
    (relative,) = inspect(*(f"--baseline={path}" for path in others), clip)
    assert relative["expression"]["neutral"] > alone["expression"]["neutral"]


def test_each_utterance_gets_a_row_with_its_times(inspect, data, tmp_path, silence):
    calm, angry = (read_clip(data / f"voice/cremad/1001_DFA_{x}_XX.opus") for x in ("NEU", "ANG"))
    write_wav(tmp_path / "two.wav", np.concatenate([calm, np.zeros(32_000, np.float32), angry]))
    first, second, none = inspect("--utterances", tmp_path / "two.wav", silence)
    assert first["end_s"] < len(calm) / 16_000 + 0.2 < len(calm) / 16_000 + 1.7 < second["start_s"]
    assert second["expression"]["angry"] > first["expression"]["angry"]
    assert not none["found"]
