from contextlib import closing

import av
import numpy as np
import pytest

import affectd
from affectd.common.samples import Frame
from affectd.evaluation.voice.conditions import write_wav
from affectd.sensors.files.recording import read_clip, read_frames
from affectd.study.analysis.film import Film
from affectd.study.analysis.folders import recordings_in
from affectd.study.analysis.recording import Recording
from demo_sample import write_sample
from support.builders import bare_engine, resting_eeg
from support.eeg_formats import WRITERS, xdf_file, xdf_header, xdf_samples


def column(analysis, name):
    return [row[name] for row in analysis.rows]


def test_a_row_for_each_second(sample):
    analysis = affectd.analyze(sample)
    assert column(analysis, "offset_s") == [1, 2, 3]
    last = analysis.rows[-1]
    assert (last["subject"], last["lesson"], last["state"]) == ("sample", "sample", "interested")
    assert last["face_happy"] > 0.5
    assert last["sign_smile"] == 1
    assert last["voice_angry"] is None


def test_a_file_that_began_earlier_loses_its_start_and_a_later_one_waits(tmp_path):
    microvolts = resting_eeg(11)
    WRITERS["gui.txt"](tmp_path / "early.txt", microvolts, 250)
    WRITERS["gui.txt"](tmp_path / "exact.txt", microvolts[:, 550:], 250)
    exact = column(affectd.analyze(eeg=tmp_path / "exact.txt"), "eeg_high")
    assert any(exact)
    early = column(affectd.analyze(eeg=tmp_path / "early.txt", eeg_offset_s=-2.2), "eeg_high")
    assert early[::2] == exact[::2]  # between these, a window's last block may still be under way
    late = column(affectd.analyze(eeg=tmp_path / "exact.txt", eeg_offset_s=3), "eeg_high")
    assert late == [None] * 3 + exact
    with pytest.raises(affectd.InputError, match="a file ends before the lesson starts"):
        affectd.analyze(eeg=tmp_path / "exact.txt", eeg_offset_s=-60)


def test_sound_with_an_offset_is_the_same_as_sound_that_was_cut(data, tmp_path):
    pcm = read_clip(data / "voice/cremad/1001_DFA_ANG_XX.opus")
    write_wav(tmp_path / "exact.wav", pcm)
    write_wav(tmp_path / "early.wav", np.concatenate([np.zeros(20_000, np.float32), pcm]))
    exact = column(affectd.analyze(tmp_path / "exact.wav"), "voice_angry")
    early = affectd.analyze(tmp_path / "early.wav", audio_offset_s=-1.25)
    assert exact[-1]
    assert column(early, "voice_angry") == pytest.approx(exact, abs=0.04)
    assert column(early, "voice_age_s") == column(
        affectd.analyze(tmp_path / "exact.wav"), "voice_age_s"
    )


@pytest.mark.parametrize(("offset_s", "span_s"), [(0, (40, 80)), (-40, (-40, 0))])
def test_rest_anywhere_in_the_eeg_counts_from_the_start(eeg, offset_s, span_s):
    path = eeg("ada.edf", 80)
    plain = affectd.analyze(path, eeg_offset_s=offset_s)
    rested = affectd.analyze(path, eeg_offset_s=offset_s, baseline_s=span_s)
    assert column(rested, "offset_s") == column(plain, "offset_s")
    assert (plain.rows[4]["eeg_quality"], rested.rows[4]["eeg_quality"]) == (0.4, 1)


def test_a_faces_rest_holds_before_its_span_and_after_the_learner_was_away(tmp_path, caplog):
    write_sample(tmp_path / "ada.mkv", 14)  # the seat is empty from 7 to 12 s
    plain = column(affectd.analyze(tmp_path / "ada.mkv"), "face_quality")
    rested = column(affectd.analyze(tmp_path / "ada.mkv", baseline_s=(2, 6)), "face_quality")
    assert rested[0] > plain[0] + 0.1
    assert rested[12] > plain[12] + 0.1
    (warning,) = caplog.messages
    assert "no baseline for the microphone" in warning


def test_a_baseline_outside_the_recording_is_refused(eeg):
    with pytest.raises(affectd.InputError, match="the baseline lies outside"):
        affectd.analyze(eeg("ada.edf"), baseline_s=(100, 160))


def test_tasks_reach_the_activity_cue_at_their_times(eeg, tmp_path, caplog):
    (log := tmp_path / "tasks.csv").write_text("offset_s,outcome\n2.5,right\n500,wrong")
    analysis = affectd.analyze(eeg("ada.edf"), tasks=log)
    assert column(analysis, "activity_age_s") == [None, None, 0.5, 1.5, 2.5, 3.5]
    log.write_text("offset_s,outcome\n500,wrong")
    affectd.analyze(eeg("ada.edf"), tasks=log)
    assert "no task in" in caplog.text


def test_the_annotated_video_shows_the_face_and_keeps_the_sound(sample, tmp_path):
    for _ in range(2):  # an earlier annotated video may be replaced
        affectd.analyze(sample, annotate=tmp_path / "seen.mp4")
    frames = list(read_frames(tmp_path / "seen.mp4"))
    assert len(frames) == 30
    green = np.abs(frames[-1].bgr[:, :640].astype(int) - (80, 220, 80)).max(axis=2) < 50
    assert green.sum() > 300
    with av.open(tmp_path / "seen.mp4") as container:
        assert container.streams.audio[0].duration / 16_000 == pytest.approx(3, abs=0.2)
    assert [path.name for path in tmp_path.iterdir()] == ["seen.mp4"]


@pytest.mark.parametrize("name", ["ada.mp4", "seen.mkv", "seen.mov"])
def test_an_annotated_video_is_never_taken_for_a_recording(eeg, tmp_path, name):
    with closing(Film(seen := tmp_path / name, with_sound=False)) as film:
        engine, rng = bare_engine(), np.random.default_rng(0)
        film.see(engine, Frame(0.0, rng.integers(0, 255, (480, 640, 3), np.uint8)))
    recording = eeg("ada.txt")
    for paths in ([tmp_path], [seen, recording]):
        (found,) = recordings_in(paths, Recording())
        assert found.files == {"eeg": recording}
    with pytest.raises(affectd.InputError, match="has drawn on this video"):
        affectd.analyze(seen)


def test_two_learners_in_one_xdf_file_get_their_own_streams(tmp_path):
    chunks = [xdf_header(n, "EEG", ("Fp1", "Cz"), 250, name=f"amp {n}") for n in (1, 2)]
    for n in (1, 2):
        chunks.append(xdf_samples(n, np.arange(750 * n) / 250, resting_eeg(3 * n, 2).T))
    (tmp_path / "pair.xdf").write_bytes(xdf_file(*chunks))
    (study := tmp_path / "study.csv").write_text(
        "subject,eeg,EEG stream\nada,pair.xdf,amp 1\nben,pair.xdf,2"
    )
    rows = affectd.analyze(study=study, jobs=1).rows
    assert [row["subject"] for row in rows] == ["ada"] * 3 + ["ben"] * 6
