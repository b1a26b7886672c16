"""What a unit keeps for a pilot, when it keeps nothing, and how all of it is erased."""

import gc
import gzip
import json
import math
import secrets
import shutil
import time
import weakref
from collections import Counter
from datetime import UTC, datetime

import pytest

from affectd.cli.main import main
from affectd.common import retention
from affectd.common.errors import InputError
from affectd.common.evidence import Evidence
from affectd.common.samples import NewLearner
from affectd.learner.pilot_store import PilotStore
from affectd.protocol import commands
from affectd.protocol.census import NOBODY
from affectd.protocol.commands import Error, Outcome
from affectd.protocol.status import PilotState
from affectd.sensors.rig import Rig
from affectd.study.columns import columns
from affectd.study.table_reader import open_seconds
from affectd.unit.config import load_config
from affectd.unit.engine.perception import Perception
from affectd.unit.sense import pilot_records
from affectd.unit.sense.dispatcher import SenseDispatcher
from support.builders import NOW
from support.clocks import DAY_S, Clocks


class PilotUnit:
    """A unit without sensors, on a clock that only the test moves."""

    def __init__(self, folder, settings=""):
        self.path, self.now_s = folder / "unit.toml", 0.0
        self.path.write_text(f'[unit]\nstate_dir = "state"\n[store]\n{settings}')
        self.config = load_config(self.path)
        self.store = PilotStore(self.config.unit.pilot_path)
        self.lessons = SenseDispatcher(self.config, Rig([]), clock=lambda: self.now_s)
        self.lessons.contact_until_s = math.inf

    def __call__(self, kind, *arguments, **options):
        return self.lessons.obey_all([kind(secrets.token_hex(4), NOW, *arguments, **options)])[0]

    def run(self, seconds, gaze=None):
        for _ in range(round(seconds * 2)):
            if gaze:
                engine = self.lessons.current._engine
                engine.post({"gaze": Evidence(engine.now_s, {gaze: 1.0}, 1.0)}, engine.now_s)
            self.now_s += 0.5
            self.lessons.step()

    def lesson(self, subject, seconds=3, **terms):
        self(commands.StartLesson, subject, **{"pilot": True} | terms)
        self(commands.TaskOutcome, Outcome.WRONG)
        self.run(seconds)
        self(commands.SelfReport, emotion="confused")
        self(commands.EndLesson)

    def kept(self, column="offset_s"):
        self(commands.Forget, "nobody", only_pilot=True)  # it waits for every write
        return [s.get(column) for each in self.store.lessons() for s in self.store.seconds(each)]

    @property
    def state(self):
        return self.lessons.health.pilot


@pytest.fixture
def unit(tmp_path):
    return PilotUnit(tmp_path)


def test_no_other_consent_keeps_a_second(unit):
    unit(commands.StartLesson, "ada", store=True)
    unit.run(70)
    assert (unit.state, unit.lessons.terms.pilot) == (PilotState.OFF, False)
    unit(commands.EndLesson)
    assert (unit.kept(), unit.store.folder.exists()) == ([], False)


def test_the_card_is_written_once_a_minute_and_only_its_owner_can_read(unit):
    unit(commands.StartLesson, "ada", pilot=True)
    assert (unit.state, unit.lessons.terms.pilot) == (PilotState.KEEPING, True)
    unit.run(59)
    assert unit.kept() == []
    unit.run(71)
    assert unit.kept() == list(range(1, 121))
    unit(commands.EndLesson)
    assert unit.kept() == list(range(1, 131))
    (kept,) = unit.store.lessons()
    assert len(gzip.decompress(kept.path.read_bytes()).splitlines()) == 1 + 3
    assert [p.stat().st_mode & 0o777 for p in (kept.path, *kept.path.parents[:2])] == [
        *(0o600, 0o700, 0o700)
    ]


def test_the_geometry_of_a_face_is_never_kept(unit, monkeypatch):
    measures = {"head_x": 0.5, "head_size": 0.3, "eye_opening": 0.3, "sign_yawn": 1}
    monkeypatch.setattr(Perception, "measures", lambda *_: measures)
    unit.lesson("ada")
    assert [name for name in measures if any(unit.kept(name))] == ["sign_yawn"]


def test_nothing_is_kept_of_a_pause(unit):
    unit(commands.StartLesson, "ada", pilot=True)
    unit.run(2)
    unit(commands.Pause)
    assert unit.kept() == [1, 2]
    unit.run(5)
    unit(commands.Resume)
    unit.run(2)
    unit(commands.Pause)
    unit.run(2)
    unit(commands.EndLesson)
    assert unit.kept() == [1, 2, 8, 9]


@pytest.mark.parametrize("pressed_s", [0, 30.5, 60, 100, 125])
def test_a_pause_that_comes_late_erases_the_seconds_since_the_press(unit, pressed_s):
    lesson = unit(commands.StartLesson, "ada", pilot=True).result.lesson
    unit.run(130)
    unit(commands.Renew, lesson, pause=True, paused_from_s=pressed_s)
    unit(commands.Resume)
    unit.run(2)
    unit(commands.EndLesson)
    assert unit.kept() == [*range(1, int(pressed_s) + 1), 131, 132]


@pytest.mark.parametrize("cause", ["seat", "no_broker"])
def test_once_the_sitter_may_have_changed_only_a_resume_lets_it_go_on(unit, cause):
    unit(commands.StartLesson, "ada", pilot=True)
    unit.run(2, "absent")  # she has yet to sit down
    unit.run(3, "on_screen")
    if cause == "seat":
        unit.run(2, "absent")
    else:
        unit.lessons.contact_until_s = 0
        unit.run(31)
        unit.lessons.contact_until_s = math.inf
    unit.run(3, "on_screen")
    assert (unit.state, unit.lessons.paused_by) == (PilotState.UNSURE_WHO, ())
    unit(commands.SelfReport, emotion="bored")
    unit.run(1, "on_screen")
    unit(commands.Resume)
    unit.run(2, "on_screen")
    assert unit.state is PilotState.KEEPING
    unit(commands.EndLesson)
    assert unit.kept() == [3, 4, 5, unit.now_s - 1, unit.now_s]


def test_the_table_is_that_of_analyze_with_the_clock_and_a_last_report(unit, tmp_path, capsys):
    unit.lesson("ada", 2.5)
    unit.kept()
    assert not main(["learners", "table", "--config", str(unit.path)])
    (table := tmp_path / "table.csv").write_text(capsys.readouterr().out)
    with open_seconds(table) as found:
        assert found.columns == [each.name for each in columns(timed=True)]
        first, _, last = found.seconds
    assert (first["subject"], first["activity_quality"] > 0) == ("ada", True)
    assert (last["basis"], last["state"], last["offset_s"] - last["since_s"]) == (
        *("self_report", "confused", 2.5),
    )
    assert (last["time"] - first["time"]).total_seconds() == pytest.approx(2)
    assert abs((datetime.now(UTC) - last["time"]).total_seconds()) < 60


def test_list_and_export_tell_of_the_seconds(unit, capsys):
    unit.lesson("ada", store=True)
    unit.lesson("bo")
    unit.kept()
    main(["learners", "list", "--json", "--config", str(unit.path)])
    listed = map(json.loads, capsys.readouterr().out.splitlines())
    found = [(each["subject"], each["reports"], each["pilot_seconds"]) for each in listed]
    assert found == [("ada", 1, 4), ("bo", 0, 4)]
    main(["learners", "export", "bo", "--config", str(unit.path)])
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(r["subject"], r["pilot_second"]["seq"]) for r in records] == [
        ("bo", seq) for seq in range(4)
    ]


@pytest.mark.parametrize("only_pilot", [False, True])
def test_forget_erases_the_seconds_also_of_the_running_lesson(unit, tmp_path, only_pilot):
    for subject in ("ada", "bo"):
        unit.lesson(subject, store=True)
    unit(commands.StartLesson, "ada", pilot=True)
    unit.run(5)
    unit.kept()
    (blocks := tmp_path / "same-blocks").hardlink_to(unit.store.lessons("ada")[0].path)
    unit.lessons.waiting.clear()
    census = unit(commands.Forget, "ada", only_pilot=only_pilot, census=True).result
    assert census.may_hold("bo")
    assert (unit.lessons.current, set(unit.kept("subject"))) == (None, {"bo"})
    assert set(blocks.read_bytes()) == {0}
    left = unit(commands.Forget, "nobody", census=True).result
    assert left == NOBODY.adding(["bo", *["ada"] * only_pilot])  # her self-report


def test_forgetting_only_the_pilot_spares_a_lesson_that_is_in_none(unit):
    unit(commands.StartLesson, "ada")
    assert unit(commands.Forget, "ada", only_pilot=True).ok
    assert unit.lessons.current


def test_a_power_cut_at_any_byte_loses_only_the_block_that_it_tears(unit):
    unit.lesson("ada", 61)
    assert len(unit.kept()) == 62
    path = unit.store.lessons()[0].path
    whole, counts = path.read_bytes(), []
    for size in range(0, len(whole), 7):
        for tail in (b"", bytes(50)):
            path.write_bytes(whole[:size] + tail)
            counts.append(sum(len(list(unit.store.seconds(e))) for e in unit.store.lessons()))
    assert counts[::2] == sorted(counts[::2])
    assert {0, 60} <= set(counts) <= {0, 60, 62}
    path.write_bytes(whole[:20])
    assert unit(commands.Forget, "ada").ok
    assert not path.exists()


def test_a_newer_format_is_refused_but_can_be_erased(unit):
    unit.lesson("ada")
    unit.kept()
    path = unit.store.lessons()[0].path
    path.write_bytes(gzip.compress(b'{"format": 2}\n'))
    with pytest.raises(InputError, match="format 2 by a newer affectd"):
        unit.store.lessons()
    assert unit(commands.Forget, "bo", census=True).error is Error.STORAGE_FAILED
    assert (unit(commands.Forget, "ada").ok, path.exists()) == (True, False)


def test_the_oldest_lessons_make_room(tmp_path):
    unit = PilotUnit(tmp_path, "pilot_megabytes = 2")
    unit.store.folder.mkdir(parents=True)
    for age_s, subject in ((20, "oldest"), (10, "old")):
        path = unit.store.begin(subject, "l", time.time() - age_s)
        unit.store.append(path, 0, [{"offset_s": 1, "padding": secrets.token_hex(600_000)}])
    unit.lesson("new")
    assert set(unit.kept("subject")) == {"old", "new"}


def test_a_full_card_shows_in_the_status_and_stops_no_lesson(unit, monkeypatch):
    monkeypatch.setattr(pilot_records, "_SPARE_BYTES", shutil.disk_usage(unit.path).total + 1)
    unit(commands.StartLesson, "ada", pilot=True)
    unit.run(61)
    assert (unit.kept(), unit.state) == ([], PilotState.FAILED)
    assert unit(commands.AskEstimate).ok


def test_seconds_expire(tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "time", clocks := Clocks())
    unit = PilotUnit(tmp_path, "retention_days = 2")
    unit.lesson("ada")
    for is_kept in (True, False):
        unit.kept()
        clocks.true_s += 1.5 * DAY_S
        unit.now_s += 601
        unit.lessons.step()
        assert bool(unit.kept()) is is_kept


@pytest.mark.parametrize("pilot", [False, True])
def test_a_learners_normal_goes_with_the_lesson_without_waiting_for_the_collector(unit, pilot):
    unit(commands.StartLesson, "ada", pilot=pilot, store=True)
    unit.run(2)
    perception = weakref.ref(unit.lessons.current._engine.perception)
    gc.disable()
    try:
        unit(commands.EndLesson)
        assert perception() is None
    finally:
        gc.enable()


def test_a_swap_between_two_seconds_is_noticed_but_whoever_was_vouched_for_may_sit_down(unit):
    def sit_down():
        unit.lessons.current._engine.perception._tell_others(NewLearner())
        unit.run(2, "on_screen")

    unit(commands.StartLesson, "ada", pilot=True)
    unit.run(2, "on_screen")
    unit(commands.Pause)
    unit(commands.Resume)
    sit_down()  # the camera has to find her again
    assert unit.state is PilotState.KEEPING
    sit_down()
    assert unit.state is PilotState.UNSURE_WHO
    unit(commands.EndLesson)
    assert unit.kept() == [1, 2, 3, 4]


def test_a_cue_that_the_lesson_has_turned_off_is_not_kept(unit):
    unit.lesson("ada", weights={"activity": 0})
    assert unit.kept("activity_quality") == [None] * 4


def test_a_pause_that_comes_after_the_end_and_a_restart_still_erases(unit, tmp_path):
    unit.lesson("bo")
    lesson = unit(commands.StartLesson, "ada", pilot=True).result.lesson
    unit.run(5)
    unit(commands.EndLesson)
    unit.kept()
    unit = PilotUnit(tmp_path)
    assert unit(commands.Renew, lesson, pause=True, paused_from_s=2).error is Error.NO_LESSON
    assert Counter(unit.kept("subject")) == {"bo": 4, "ada": 2}


def test_no_fault_logs_the_digest_of_a_pseudonym(unit, caplog):
    unit.lesson("ada")
    unit.kept()
    path = unit.store.lessons()[0].path
    path.write_bytes(path.read_bytes()[:-3])
    unit.kept()
    path.write_bytes(gzip.compress(b'{"format": 2}\n'))
    unit(commands.Forget, "bo", census=True)
    path.unlink()
    path.mkdir()
    assert unit(commands.Forget, "ada").error is Error.STORAGE_FAILED
    assert all(words in caplog.text for words in ("torn", "newer", "Is a directory"))
    assert path.name.split("-")[1] not in caplog.text
