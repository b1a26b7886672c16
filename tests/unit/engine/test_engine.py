import math
from itertools import combinations, pairwise
from unittest.mock import Mock

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affectd.common.evidence import Evidence
from affectd.common.samples import EegBlock, Frame, NewLearner, Sound
from affectd.cues.camera.cue import CameraCues
from affectd.cues.voice.cue import VoiceCue
from affectd.protocol.events import Emotion
from affectd.protocol.labels import EXPRESSIONS, Basis, Cue, SensorKind
from affectd.protocol.pad import NamedEmotion
from affectd.sensors.files.playback import Playback
from affectd.sensors.files.recording import read_clip
from affectd.unit.config import Config
from affectd.unit.engine.engine import Engine
from support.builders import bare_engine, drive, expression, resting_eeg


def room(picture, pcm, seconds):
    eeg = resting_eeg(seconds, 2)
    for step in range(seconds * 10):
        yield Frame(step / 10, picture)
        yield Sound(step / 10, pcm[step * 1600 : (step + 1) * 1600])
        yield EegBlock(step / 10, eeg[:, step * 25 : (step + 1) * 25], 250, ("Fp1", "Fp2"))


def hiss(seconds):
    return np.random.default_rng(0).normal(0, 0.1, seconds * 16000).astype(np.float32)


def assert_empty_seat(pcm):
    picture = np.random.default_rng(0).integers(90, 140, (480, 640, 3), np.uint8)
    emotions = list(Engine("l", Config(), set(SensorKind)).play(room(picture, pcm, 12)))
    assert {(e.state, e.expression, e.cues) for e in emotions} == {("unknown", "unknown", ())}
    assert {e.attention for e in emotions if e.offset_s > 3} == {"absent"}


def test_an_empty_noisy_room_is_unknown_and_absent():
    assert_empty_seat(hiss(12))


def test_an_angry_voice_at_an_empty_seat_changes_nothing(data):
    clips = sorted((data / "voice/cremad").glob("1001_*_ANG_*"))
    assert_empty_seat(np.concatenate([read_clip(clip) for clip in clips]))


@pytest.mark.parametrize("kinds", [k for n in range(4) for k in combinations(SensorKind, n)])
def test_any_subset_of_sensors_works(kinds, portrait):
    last = list(Engine("l", Config(), set(kinds)).play(room(portrait, hiss(3), 3)))[-1]
    assert (Cue.FACE in last.cues) is (SensorKind.CAMERA in kinds) is (last.state == "interested")
    assert (Cue.EEG in last.cues) is (SensorKind.EEG in kinds)


def test_the_events_are_the_same_however_far_ahead_the_frames_are_read(data):
    recording = Playback.of(max((data / "video").glob("01-*.mp4")), None, None, ())
    plain, hasty = (Engine("l", Config(), recording.kinds) for _ in range(2))
    samples = list(recording)
    read = [hasty.perception.read_ahead(s) if isinstance(s, Frame) else s for s in samples]
    emotions = list(plain.play(samples))
    assert Cue.VOICE in emotions[-1].cues, "the voice has had to hear of the lips"
    assert list(hasty.play(read)) == emotions


def test_a_new_learner_is_announced_even_if_a_pause_kept_their_frame_back(portrait, monkeypatch):
    heard, engine = [], Engine("l", Config(), {SensorKind.CAMERA, SensorKind.MICROPHONE})
    monkeypatch.setattr(CameraCues, "notices", Mock(side_effect=[[NewLearner()], []]))
    monkeypatch.setattr(VoiceCue, "note", lambda _, notice: heard.append(notice))
    engine.perception.read_ahead(Frame(0.1, portrait))
    assert heard == []
    engine.feed(engine.perception.read_ahead(Frame(5, portrait)))
    assert heard == [NewLearner()]


def test_the_voice_baseline_goes_when_someone_else_sits_down(portrait, monkeypatch):
    forgotten, engine = [], Engine("l", Config(), {SensorKind.CAMERA, SensorKind.MICROPHONE})
    monkeypatch.setattr(VoiceCue, "forget_speaker", lambda _: forgotten.append(engine.now_s))
    for step in range(120):
        engine.feed(Frame(step / 10, np.full_like(portrait, 128) if 30 <= step < 70 else portrait))
    assert len(forgotten) == 1
    assert forgotten[0] > 6.9


def test_the_same_samples_give_the_same_events(sample):
    recording = Playback.of(sample, None, None, ())
    first, second = (list(Engine("l", Config(), recording.kinds).play(recording)) for _ in range(2))
    assert first == second != []


def test_events_come_at_most_once_a_second_and_at_least_every_ten():
    engine = bare_engine()
    restless = drive(engine, 30, lambda t: {"face": expression(t, EXPRESSIONS[int(t * 2) % 7])})
    emotions = restless + drive(engine, 60)
    gaps = [round(b.offset_s - a.offset_s, 2) for a, b in pairwise(emotions)]
    assert (min(gaps), max(gaps)) == (1, 10)
    assert [emotion.seq for emotion in emotions] == list(range(len(emotions)))


NUMBERS = st.sampled_from([0, 0.3, 1, -1, 7, math.nan, math.inf])
EVIDENCE = st.tuples(
    st.sampled_from(["face", "voice", "gaze", "eeg", "posture"]),
    st.sampled_from([0, 0, -0.5, -100, 100, math.nan]),
    st.dictionaries(
        st.sampled_from([*EXPRESSIONS, "absent", "on_screen", "high", "writing"]),
        NUMBERS,
        max_size=2,
    ),
    NUMBERS,
)


@settings(max_examples=200)
@given(st.lists(EVIDENCE, max_size=30), st.sampled_from(["product", "vote", "mean", "hybrid"]))
def test_no_evidence_can_make_an_invalid_event(stream, rule):
    config = msgspec.convert({"fusion": {"rule": rule}}, Config)
    engine = bare_engine(config)
    for name, skew_s, probabilities, quality in stream:
        engine.fuser.post(
            {name: Evidence(engine.now_s + skew_s, probabilities, quality)}, engine.now_s
        )
        engine.advance(engine.now_s + 0.2)
        emotion = msgspec.json.decode(msgspec.json.encode(engine.emotion()), type=Emotion)
        assert sum(msgspec.structs.astuple(emotion.states)) == pytest.approx(1, abs=0.03)
        assert emotion.state == "unknown" or emotion.confidence >= config.fusion.threshold


@given(st.integers(0, 2**32))
@settings(max_examples=20)
def test_unsound_repeated_and_late_evidence_changes_no_event(seed):
    def run(spoil):
        engine, rng, emotions = bare_engine(), np.random.default_rng(seed), []
        for step in range(1, 60):
            now_s, label = step / 10, EXPRESSIONS[rng.integers(2) + step // 20]
            engine.fuser.post({"face": expression(now_s, label)}, now_s)
            for time_s, probability in [
                (now_s, 1),
                (now_s - 1, 1),
                (now_s + 0.01, math.nan),
            ] * spoil:
                engine.fuser.post({"face": expression(time_s, "angry", probability)}, now_s)
            emotions += engine.advance(now_s)
        return emotions

    assert run(spoil=True) == run(spoil=False)


def test_a_report_overrides_the_sensors_for_a_while():
    engine, smile = bare_engine(), lambda t: {"face": expression(t, "happy")}
    drive(engine, 5, smile)
    engine.report(NamedEmotion.BORED.point)
    during, after = drive(engine, 59, smile), drive(engine, 3, smile)
    assert {(e.state, e.basis, e.expression) for e in during} == {("bored", "self_report", "happy")}
    assert (during[0].pad.arousal, during[0].learning_emotion) == (-0.62, "boredom")
    assert (after[-1].state, after[-1].basis) == ("interested", Basis.POPULATION)


def test_an_unsure_unit_asks_for_a_report_three_times_at_most():
    emotions = bare_engine().advance(3600)
    assert sum(b.wants_report and not a.wants_report for a, b in pairwise(emotions)) == 3


@pytest.mark.parametrize(
    "readings",
    [lambda t: {"face": expression(t, "happy")}, lambda t: {"gaze": Evidence(t, {"absent": 1}, 1)}],
)
def test_a_sure_unit_and_an_empty_seat_ask_nothing(readings):
    assert not any(emotion.wants_report for emotion in drive(bare_engine(), 90, readings, 2))


def test_a_baseline_is_reported_for_each_sensor_and_lapses_without_samples(portrait):
    engine = Engine("l", Config(), {SensorKind.CAMERA, SensorKind.EEG})
    assert set(engine.perception.baselines().values()) == {"not_asked"}
    engine.take_baseline()
    assert set(engine.perception.baselines().values()) == {"taking"}
    for step in range(50):
        engine.feed(Frame(step / 10, portrait))
    assert engine.perception.baselines() == {"camera": "taken", "eeg": "taking"}
    engine.advance(80)
    assert engine.perception.baselines() == {"camera": "taken", "eeg": "not_taken"}
    engine.take_baseline()
    engine.advance(100)
    assert engine.perception.baselines()["camera"] == "not_taken"


def test_an_acted_face_does_not_become_the_normal(portrait):
    engine = Engine("l", Config(), {SensorKind.CAMERA})
    engine.take_baseline()
    engine.practise(5)
    for step in range(50):
        engine.feed(Frame(step / 10, portrait))
    assert engine.perception.baselines() == {"camera": "taking"}
