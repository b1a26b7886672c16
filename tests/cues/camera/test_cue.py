import math
from itertools import pairwise

import cv2
import numpy as np
import pytest

from affectd.common.errors import InputError
from affectd.common.samples import Frame
from affectd.cues.camera.body.hands import HandFinder
from affectd.cues.camera.cue import CameraCues
from affectd.cues.camera.face.finder import FaceFinder
from affectd.cues.camera.face.mesh import EYE_CORNERS
from affectd.cues.camera.vision.region import Region
from affectd.inference.models import Model, manifest
from affectd.sensors.files.recording import read_frames
from affectd.settings.desk import DeskSettings
from support.scenes import Lesson, room, row, seated, top

NEUTRAL_CLIP, HAPPY_CLIP = "1001_DFA_NEU_XX.flv", "1001_DFA_HAP_XX.flv"
OTHER_ACTORS_CLIP = "01-01-01-01-01-01-01.mp4"


def clip(data, name):
    return [frame.bgr for frame in read_frames(data / "video" / name)]


def test_a_smiling_learner_is_happy_and_on_screen_within_a_second(portrait):
    lesson = Lesson()
    readings = lesson.hold(seated(portrait), 1)
    assert top(row(readings, "face")[0]) == "happy"
    assert top(readings[-1]["gaze"]) == "on_screen"
    assert lesson.cues.mouth.opening == pytest.approx(0, abs=0.001)


def test_an_empty_noisy_room_is_absent_and_never_neutral():
    rng, lesson = np.random.default_rng(0), Lesson()
    readings = lesson.play(room() + rng.integers(0, 40, (480, 640, 3), np.uint8) for _ in range(20))
    assert all(list(r) == ["gaze"] and top(r["gaze"]) == "absent" for r in readings)
    assert lesson.cues.mouth.opening is None


def test_the_same_frames_give_the_same_readings(portrait):
    pictures = [seated(portrait, x=320 + 30 * math.sin(i / 5)) for i in range(25)]
    first = Lesson().play(pictures)
    assert row(first, "face")
    assert first == Lesson().play(pictures)


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 900, 3), (1080, 1920, 3)])
def test_frames_of_any_size_are_taken(shape):
    assert top(Lesson().hold(np.zeros(shape, np.uint8), 1)[-1]["gaze"]) == "absent"


@pytest.mark.parametrize("time_s", [5.0, 4.0, math.nan, math.inf])
def test_a_frame_that_is_not_later_is_ignored(time_s):
    cues = CameraCues(DeskSettings())
    cues.observe(Frame(5.0, room()))
    assert cues.observe(Frame(time_s, room())) == {}
    assert "gaze" in cues.observe(Frame(5.1, room()))


def test_someone_passing_behind_never_takes_over(portrait):
    lesson = Lesson()
    lesson.hold(seated(portrait, x=200), 1)
    for x in range(620, 100, -20):
        behind = seated(portrait[:, ::-1][:, 62:], x=x, y=130, scale=0.8)
        lesson.play([seated(portrait, x=200, behind=behind)])
        assert lesson.cues.learner.moment.face.box.x == pytest.approx(200, abs=15)
    assert lesson.cues.sitting == 1


def test_someone_walking_past_an_empty_seat_is_never_classified(portrait):
    readings = Lesson().play(seated(portrait, x=x, scale=1.0) for x in range(60, 600, 12))
    assert not row(readings, "face")
    assert top(readings[-10]["gaze"]) == "absent"


@pytest.mark.parametrize("x", [520, 260])
def test_someone_who_stays_behind_after_the_learner_leaves_is_not_classified(portrait, x):
    lesson, behind = Lesson(), seated(portrait, x=x, y=130, scale=0.8)
    lesson.hold(seated(portrait, x=200, behind=behind), 1)
    readings = lesson.hold(behind, 5)
    assert not row(readings[1:], "face")
    assert {top(gaze) for gaze in row(readings[20:], "gaze")} == {"absent"}
    assert row(Lesson().hold(behind, 2), "face"), "that face is one that the detector can find"


def test_the_learner_takes_the_seat_from_a_distant_face(portrait):
    lesson, behind = Lesson(), seated(portrait, x=520, y=130, scale=0.8)
    lesson.hold(behind, 2)
    lesson.hold(seated(portrait, x=200, scale=1.6, behind=behind), 6)
    assert lesson.cues.learner.moment.face.box.x == pytest.approx(200, abs=15)


def test_the_learner_takes_the_seat_from_a_neighbour_at_the_edge(portrait):
    lesson, neighbour = Lesson(), seated(portrait, x=560, y=150, scale=1.05)
    lesson.hold(neighbour, 2)
    lesson.hold(seated(portrait, x=260, scale=1.5, behind=neighbour), 8)
    assert lesson.cues.learner.moment.face.box.x == pytest.approx(260, abs=15)


def test_a_neighbour_never_inherits_the_seat_however_long_the_learner_is_away(portrait):
    lesson, neighbour = Lesson(), seated(portrait, x=540, y=150, scale=1.05)
    lesson.hold(seated(portrait, x=240, behind=neighbour), 2)
    assert not row(lesson.hold(neighbour, 40)[1:], "face")
    assert row(lesson.hold(seated(portrait, x=240, behind=neighbour), 3), "face")


def test_a_distant_face_that_drifts_behind_an_empty_seat_is_never_classified(portrait):
    assert not row(
        Lesson().play(seated(portrait, x=x, scale=0.8) for x in range(200, 400, 3)), "face"
    )


def test_the_next_person_does_not_inherit_the_baseline(portrait):
    lesson = Lesson()
    lesson.cues.take_baseline()
    lesson.hold(seated(portrait), 4)
    assert lesson.cues.learner.normal.was_requested
    assert row(lesson.hold(room(), 2), "posture")[-1].quality == 0
    lesson.hold(seated(portrait), 4)
    assert lesson.cues.sitting == 2
    assert not lesson.cues.learner.normal.was_requested
    assert lesson.cues.baseline_state == "not_taken"


def test_a_seat_before_a_blank_wall_is_seen_to_empty(portrait):
    lesson, wall = Lesson(), np.full((480, 640, 3), 128, np.uint8)
    assert row(lesson.hold(seated(portrait, scale=1.0, behind=wall), 1), "face")
    assert top(lesson.hold(wall, 1)[-1]["gaze"]) == "absent"


def test_a_learner_whose_face_is_hidden_is_off_screen_and_keeps_their_baseline(portrait):
    lesson, hidden = Lesson(), portrait.copy()
    hidden[70:175, 175:275] = hidden[20:60, 190:260].mean(axis=(0, 1))  # the top of a bowed head
    lesson.cues.take_baseline()
    lesson.hold(seated(portrait), 4)
    readings = lesson.hold(seated(hidden), 4)
    assert not row(readings[10:], "face")
    assert {top(gaze) for gaze in row(readings[10:], "gaze")} == {"off_screen"}
    assert lesson.cues.mouth is None
    assert row(lesson.hold(seated(portrait), 1), "face")
    assert lesson.cues.learner.normal.was_requested


def test_a_smile_held_from_the_start_stays_a_smile(portrait):
    lesson = Lesson()
    faces = row(lesson.hold(seated(portrait), 30), "face")
    assert faces[-1].probabilities["happy"] == pytest.approx(faces[1].probabilities["happy"], 0.05)


def test_the_baseline_teaches_where_the_screen_is(portrait):
    for learn_screen, expected in ((True, "on_screen"), (False, "off_screen")):
        lesson = Lesson(screen_right_deg=28, screen_width_deg=10, learn_screen=learn_screen)
        assert top(lesson.hold(seated(portrait), 1)[-1]["gaze"]) == "off_screen"
        lesson.cues.take_baseline()
        assert top(lesson.hold(seated(portrait), 4)[-1]["gaze"]) == expected


def test_sinking_in_the_chair_is_slouching_and_leaning_the_head_is_a_tilt(portrait):
    lesson = Lesson()
    lesson.cues.take_baseline()
    assert top(row(lesson.hold(seated(portrait, y=150), 5), "posture")[-1]) == "upright"
    lesson.play(seated(portrait, y=150 + 7 * i, roll_deg=2 * i) for i in range(10))
    readings = lesson.hold(seated(portrait, y=220, roll_deg=20), 6)
    assert top(row(readings, "posture")[-1]) == "slouching"
    assert top(readings[-1]["tilt"]) == "tilted"
    assert lesson.cues.sitting == 1


def test_a_motionless_learner_costs_few_model_runs(portrait, monkeypatch):
    lesson, sides, call = Lesson(), [], Model.__call__
    lesson.hold(seated(portrait), 10)
    monkeypatch.setattr(Model, "__call__", lambda m, x: sides.append(x.shape[1]) or call(m, x))
    faces = row(lesson.hold(seated(portrait), 10), "face")
    assert max(b.time_s - a.time_s for a, b in pairwise(faces)) < 0.51
    assert sides.count(192) <= 12
    assert 256 not in sides, "the body model"


def test_a_posture_model_that_was_never_trained_is_a_clear_error(monkeypatch):
    shipped = {name: entry for name, entry in manifest().items() if name != "posture"}
    monkeypatch.setattr("affectd.inference.models.manifest", lambda: shipped)
    with pytest.raises(InputError, match="trained_posture"):
        CameraCues(DeskSettings(trained_posture=True))


def test_nothing_of_a_face_shows_in_a_repr(portrait):
    lesson = Lesson()
    lesson.cues.take_baseline()
    lesson.hold(seated(portrait), 4)
    learner = lesson.cues.learner
    for held in (
        learner.moment,
        learner.moment.face,
        learner.moment.face.box,
        learner.normal.usual,
    ):
        assert repr(held) == object.__repr__(held)


def test_a_cut_to_another_person_starts_afresh_but_one_within_a_sitting_does_not(data):
    lesson = Lesson()
    lesson.play(clip(data, NEUTRAL_CLIP) * 2)
    assert lesson.cues.learner.normal.trust == 1
    assert "happy" in map(top, row(lesson.play(clip(data, HAPPY_CLIP)), "face"))
    assert lesson.cues.sitting == 1
    other = [np.ascontiguousarray(bgr[60:420, 187:667]) for bgr in clip(data, OTHER_ACTORS_CLIP)]
    assert row(lesson.play(other[:8]), "face")
    assert lesson.cues.sitting == 2
    assert lesson.cues.learner.normal.trust < 1


def test_the_mouth_follows_the_lips_although_landmarks_are_not_fitted_on_every_frame(data):
    lesson, finder, given, fitted, readings = Lesson(), FaceFinder(), [], [], []
    for bgr in clip(data, NEUTRAL_CLIP) + clip(data, HAPPY_CLIP):
        readings += lesson.play([bgr])
        if lesson.cues.mouth:
            given.append(lesson.cues.learner.moment.mouth_opening)
            fitted.append(next(finder.faces(bgr, Region.whole(bgr))).mouth_opening)
    assert len(given) > 35
    assert np.corrcoef(given, fitted)[0, 1] > 0.85
    assert len(row(readings, "lips")) > 20
    assert not row(readings, "yawn") + row(readings, "hand") + row(readings, "eyes")


def test_a_real_frown_is_a_lowered_brow_and_a_real_smile_is_not(data):
    lesson = Lesson()
    lesson.cues.take_baseline()
    assert not row(lesson.play(clip(data, NEUTRAL_CLIP) * 2 + clip(data, HAPPY_CLIP)), "brow")
    assert row(lesson.play(clip(data, "1001_DFA_DIS_XX.flv")), "brow")


def pointing(data, person, tilt_deg=0):
    (path,) = (data / "camera" / "head-pose").rglob(f"person{person:02}1??{tilt_deg:+}+0.jpg")
    return cv2.imread(str(path))


def test_bowing_to_the_desk_is_writing_and_the_track_recovers_from_it(data):
    lesson = Lesson()
    for tilt_deg, seconds in ((0, 4), (-15, 0.3), (-30, 1), (-60, 1)):
        lesson.hold(pointing(data, 1, tilt_deg), seconds)
    readings = lesson.hold(pointing(data, 1, -90), 5)
    assert {top(posture) for posture in row(readings, "posture")} == {"writing"}
    assert not row(readings, "eyes")
    for tilt_deg, seconds in ((-60, 0.5), (-30, 0.5), (0, 6)):
        readings = lesson.hold(pointing(data, 1, tilt_deg), seconds)
    assert top(readings[15]["gaze"]) == "on_screen"
    assert top(row(readings, "posture")[-1]) == "upright"
    assert lesson.cues.sitting == 1


def test_cuts_between_people_before_the_same_wall_start_afresh(data):
    lesson = Lesson()
    for person in range(1, 5):
        lesson.hold(pointing(data, person), 1.5)
        assert lesson.cues.sitting == person


def test_blinks_in_real_video_are_counted(data):
    lesson = Lesson()
    lesson.play(clip(data, OTHER_ACTORS_CLIP)[3:] * 5)  # two blinks in 3 s, model-labelled
    assert lesson.cues.learner.gestures.blinks_per_min == pytest.approx(40, abs=6)


def test_real_shut_eyes_are_closed_while_they_last(data):
    lesson, pictures = Lesson(), clip(data, OTHER_ACTORS_CLIP)
    assert not row(lesson.play(pictures[3:18]), "eyes")
    assert top(lesson.hold(pictures[18], 2)[-1]["eyes"]) == "closed"
    assert "eyes" not in lesson.play(pictures[19:26])[-1]


def test_a_real_head_going_up_and_down_is_a_nod(data):
    lesson, level, bowed = Lesson(), pointing(data, 3), pointing(data, 3, -15)
    assert not row(lesson.hold(level, 2), "nod")
    assert row(lesson.play(([bowed] * 3 + [level] * 3) * 3), "nod")


def test_writing_with_a_cheek_on_a_hand_is_writing(data, monkeypatch):
    monkeypatch.setattr(HandFinder, "is_over", lambda *_: True)
    lesson = Lesson()
    for tilt_deg, seconds in ((0, 4), (-15, 0.3), (-30, 1)):
        lesson.hold(pointing(data, 1, tilt_deg), seconds)
    readings = lesson.hold(pointing(data, 1, -60), 4)
    assert "hand" in readings[-1]
    assert top(row(readings, "posture")[-1]) == "writing"


def test_how_a_learner_sits_down_is_not_their_upright_posture(portrait):
    lesson = Lesson()
    lesson.hold(seated(portrait, y=150), 3)
    lesson.play(seated(portrait, y=150 + 7 * i) for i in range(10))
    readings = lesson.hold(seated(portrait, y=220), 20)
    assert top(row(readings, "posture")[-1]) == "upright"
    assert lesson.cues.sitting == 1


def test_a_glance_of_the_eyes_alone_is_noticed_within_half_a_second(portrait):
    lesson, ahead = Lesson(), seated(portrait, scale=2.2)
    lesson.hold(ahead, 4.6)
    before = lesson.cues.learner.moment
    y, x = np.indices(ahead.shape[:2], np.float32)
    span_px, moved_px = before.face.eye_span_px, np.zeros_like(x)
    for corners in EYE_CORNERS:
        eye_x, eye_y, _ = before.face.points[corners].mean(axis=0).tolist()
        apart = ((x - eye_x) / (0.12 * span_px)) ** 4 + ((y - eye_y) / (0.06 * span_px)) ** 4
        moved_px += 0.055 * span_px * np.exp(-apart)
    lesson.hold(cv2.remap(ahead, x - moved_px, y, cv2.INTER_LINEAR), 0.5)
    assert lesson.cues.learner.moment.gaze.right_deg > before.gaze.right_deg + 8


def test_a_gaping_mouth_is_measured_in_full_as_a_yawn_needs(data):
    lesson, finder, calm = Lesson(), FaceFinder(), clip(data, NEUTRAL_CLIP)

    def gap(bgr):
        return next(finder.faces(bgr, Region.whole(bgr))).mouth_opening

    widest = max(clip(data, HAPPY_CLIP), key=gap)
    assert gap(widest) > 0.3
    lesson.play(calm * 2)
    for bgr in (widest, calm[-1]):
        lesson.hold(bgr, 0.4)
        for _ in range(10):
            lesson.play([bgr])
            assert lesson.cues.learner.moment.mouth_opening == pytest.approx(gap(bgr), abs=0.03)
