import itertools
import math
import time
from datetime import datetime
from unittest.mock import Mock

import gpiozero
import numpy as np
import pytest
from gpiozero.pins.mock import MockFactory

from affectd.common import retention
from affectd.common.errors import SensorError
from affectd.common.samples import EegBlock, Frame
from affectd.cues.camera.cue import CameraCues
from affectd.learner.store import opened
from affectd.protocol import commands
from affectd.protocol.census import NOBODY
from affectd.protocol.commands import Error, Outcome, Personal, Standing
from affectd.protocol.labels import Cue, SensorKind, State
from affectd.protocol.status import Alert, Phase, SensorState
from affectd.sensors.live import panel
from affectd.sensors.live.panel import Panel
from affectd.sensors.rig import Rig
from affectd.settings.devices import PanelSettings
from affectd.unit import health
from affectd.unit.config import Config, LessonSettings, StoreSettings, UnitSettings
from affectd.unit.law import LawSettings
from affectd.unit.sense import lesson
from affectd.unit.sense.dispatcher import SenseDispatcher
from affectd.unit.sense.learner_records import LearnerRecords
from support.builders import NOW, released_state, resting_eeg
from support.clocks import DAY_S, Clocks
from support.programs import eventually

IDS = map(str, itertools.count())


class Headset:
    kinds = frozenset({SensorKind.EEG})
    backlog = 10
    is_open = False
    openings = 0

    def on_sample(self):
        pass

    def samples(self, clock):
        self.is_open, self.openings = True, self.openings + 1
        try:
            while clock.wait(0.02):
                self.on_sample()
                yield EegBlock(clock.now_s(), resting_eeg(0.02, 1), 250, ("Cz",))
        finally:
            self.is_open = False


def in_touch(config, rig, **options):
    lessons = SenseDispatcher(config, rig, **options)
    lessons.contact_until_s = math.inf
    return lessons


class Unit:
    def __init__(self, folder, **tables):
        self.headset = Headset()
        self.config = Config(UnitSettings(state_dir=folder), **tables)
        self.panel = Panel(self.config.panel, self.config.unit.pause_path)
        self.rig, self._skipped_s = Rig([self.headset], panel=self.panel), 0
        self.lessons = in_touch(
            self.config, self.rig, clock=lambda: time.monotonic() + self._skipped_s
        )

    def __call__(self, kind, *arguments, command_id=None, **options):
        return self.lessons.obey_all([kind(command_id or next(IDS), NOW, *arguments, **options)])[0]

    def run(self, seconds):
        self._skipped_s += seconds
        self.lessons.step()


@pytest.fixture
def unit(tmp_path):
    unit = Unit(tmp_path)
    yield unit
    unit.lessons.end()


def test_no_consent_means_no_sensor(unit):
    assert unit(commands.StartLesson, "ada").result.sensors == ()
    unit.run(0.1)
    assert (unit.rig.running, unit.headset.openings) == (False, 0)


def test_a_sensor_is_open_only_while_the_lesson_runs(unit):
    unit(commands.StartLesson, "ada", (SensorKind.EEG,))
    eventually(lambda: unit.lessons.health.sensors[SensorKind.EEG].state is SensorState.OK)
    unit(commands.Pause)
    eventually(lambda: not unit.headset.is_open)
    assert unit.lessons.health.lesson is Phase.PAUSED
    assert unit(commands.AskEstimate).error is Error.PAUSED
    unit(commands.Resume)
    unit(commands.Resume)
    eventually(lambda: unit.headset.is_open)
    unit(commands.EndLesson)
    eventually(lambda: unit.lessons.health.sensors[SensorKind.EEG].state is SensorState.CLOSED)
    assert (unit.headset.is_open, unit.headset.openings) == (False, 2)


def test_a_repeated_command_is_not_carried_out_again(unit):
    first = unit(commands.StartLesson, "ada", command_id="same")
    unit(commands.EndLesson)
    assert unit(commands.StartLesson, "ada", command_id="same") == first
    assert unit.lessons.current is None


def test_an_id_that_is_used_again_for_something_else_is_no_repeat(unit):
    unit(commands.StartLesson, "ada", command_id="c1")
    unit(commands.SelfReport, emotion="bored", command_id="c2")
    unit(commands.AskEstimate, command_id="c3")
    assert unit(commands.Forget, "ada", command_id="c2").ok
    assert unit.lessons.current is None
    unit(commands.StartLesson, "bo", command_id="c1")
    assert unit(commands.AskEstimate, command_id="c3").result is None  # a true duplicate
    later = commands.AskEstimate("c3", NOW.replace(hour=10))
    assert unit.lessons.obey(later).result.emotion.state is State.UNKNOWN


def test_one_lesson_at_a_time_and_a_late_end_spares_the_next(unit):
    assert unit(commands.TakeBaseline).error is Error.NO_LESSON
    first = unit(commands.StartLesson, "ada").result.lesson
    assert unit(commands.StartLesson, "bo").error is Error.IN_LESSON
    unit(commands.EndLesson, first)
    unit(commands.StartLesson, "bo")
    assert unit(commands.EndLesson, first).ok
    assert unit.lessons.current.subject == "bo"


def test_a_report_just_before_the_end_is_still_published(unit):
    unit(commands.StartLesson, "ada")
    unit(commands.SelfReport, emotion="bored")
    unit(commands.EndLesson)
    assert [each.emotion.state for each in unit.lessons.waiting] == [State.BORED]


def test_a_lesson_ends_by_itself(tmp_path):
    unit = Unit(tmp_path, lesson=LessonSettings(max_minutes=0.001))
    unit(commands.StartLesson, "ada")
    unit.run(0.1)
    assert unit.lessons.health.lesson is Phase.IDLE


@pytest.mark.parametrize(("store", "personal"), [(False, "off"), (True, "needs_more_reports")])
def test_reports_are_stored_only_with_consent(unit, store, personal):
    unit(commands.StartLesson, "ada", store=store)
    unit(commands.TaskOutcome, Outcome.WRONG)
    unit.run(0.6)
    assert unit(commands.SelfReport, emotion="confused").result.personal_model is Personal(personal)
    assert unit.config.unit.store_path.exists() is store


def test_a_damaged_store_costs_only_the_personal_model_and_the_status_says_so(unit):
    unit.config.unit.store_path.parent.mkdir()
    unit.config.unit.store_path.write_bytes(b"no database" * 200)
    assert unit(commands.StartLesson, "ada", store=True).ok
    assert unit(commands.SelfReport, emotion="bored").ok
    assert unit.lessons.health.alerts == (Alert.STORE_FAILED,)
    assert unit(commands.Forget, "ada").error is Error.STORAGE_FAILED


@pytest.fixture
def pins(monkeypatch):
    monkeypatch.setattr(gpiozero.Device, "pin_factory", MockFactory())
    return gpiozero.Device.pin_factory.pin(17), gpiozero.Device.pin_factory.pin(27)


def press(button):
    button.drive_low()
    button.drive_high()


def test_the_light_is_lit_exactly_while_a_sensor_is_open(tmp_path, pins):
    unit, (led, _) = Unit(tmp_path, panel=PanelSettings(17, 27)), pins
    unit.headset.on_sample = lambda: seen.add(bool(led.state))
    seen = set()
    assert not led.state
    unit(commands.StartLesson, "ada", (SensorKind.EEG,))
    eventually(lambda: seen)
    unit(commands.EndLesson)
    eventually(lambda: not led.state)
    assert (unit.headset.is_open, seen) == (False, {True})


def test_the_button_pauses_at_once_and_only_the_button_resumes(tmp_path, pins):
    unit, (led, button) = Unit(tmp_path, panel=PanelSettings(17, 27)), pins
    unit(commands.StartLesson, "ada", (SensorKind.EEG,))
    eventually(lambda: unit.headset.is_open)
    press(button)
    eventually(lambda: not unit.headset.is_open and not led.state)  # though the loop never ran
    assert unit(commands.Resume).error is Error.PAUSED
    unit.lessons.end()
    unit.panel.close()

    restarted = Unit(tmp_path, panel=PanelSettings(17, 27))
    restarted(commands.StartLesson, "bo", (SensorKind.EEG,))
    restarted(commands.Resume)
    restarted.run(0.1)
    assert (restarted.rig.running, restarted.headset.openings) == (False, 0)
    assert restarted.lessons.health.alerts == (Alert.PAUSED_BY_BUTTON,)
    press(button)
    restarted.run(0)
    eventually(lambda: restarted.headset.is_open)
    restarted.lessons.end()


def test_a_sensor_that_is_absent_at_the_start_disturbs_no_other_and_joins_later(tmp_path):
    class Camera:
        kinds, backlog, plugged = frozenset({SensorKind.CAMERA}), 3, False

        def samples(self, clock):
            if not self.plugged:
                raise SensorError("no camera")
            while clock.wait(0.1):
                yield Frame(clock.now_s(), np.zeros((48, 64, 3), np.uint8))

    def states():
        lessons.step()
        return [lessons.health.sensors[kind].state for kind in (SensorKind.CAMERA, SensorKind.EEG)]

    camera, headset = Camera(), Headset()
    lessons = in_touch(Config(UnitSettings(state_dir=tmp_path)), Rig([camera, headset]))
    lessons.obey_all([commands.StartLesson("start", NOW, "ada", tuple(SensorKind))])
    eventually(lambda: states() == ["failed", "ok"] and lessons.waiting)
    camera.plugged = True
    eventually(lambda: states() == ["ok", "ok"])
    assert headset.openings == 1
    lessons.end()


@pytest.mark.parametrize(("live", "looked_at"), [(True, 10), (False, 20)])
def test_a_hot_unit_looks_at_every_other_live_frame(tmp_path, monkeypatch, live, looked_at):
    class Camera:
        kinds, backlog = frozenset({SensorKind.CAMERA}), 20

        def samples(self, clock):
            yield from (Frame(index / 10, np.zeros((48, 64, 3), np.uint8)) for index in range(20))

    (tmp_path / "temp").write_text("81000")
    monkeypatch.setattr(health, "_THERMAL", tmp_path / "temp")
    seen, rig = [], Rig([Camera()], live=live)
    monkeypatch.setattr(CameraCues, "observe", lambda _, frame: seen.append(frame) or {})
    lessons = in_touch(Config(UnitSettings(state_dir=tmp_path)), rig)
    lessons.obey_all([commands.StartLesson("start", NOW, "ada", (SensorKind.CAMERA,))])
    eventually(rig.played_out)
    lessons.step()
    assert len(seen) == looked_at


def test_a_clock_that_jumps_moves_only_the_time_of_day(unit, monkeypatch):
    class LongAgo(datetime):
        @classmethod
        def now(cls, zone):
            return datetime(1970, 1, 2, tzinfo=zone)

    unit(commands.StartLesson, "ada")
    with monkeypatch.context() as patch:
        patch.setattr(lesson, "datetime", LongAgo)
        unit.run(1.1)
    unit(commands.SelfReport, emotion="bored")
    unit.run(1.1)
    first, second = unit.lessons.waiting
    assert first.time.year == 1970 < second.time.year
    assert (second.emotion.seq, unit.lessons.phase) == (1, Phase.RUNNING)
    assert first.emotion.offset_s < second.emotion.offset_s < 60


@pytest.mark.parametrize(("place", "standing"), [("us-other", "supports"), ("eu", "missing")])
def test_the_estimate_names_its_grounds_and_a_ban_leaves_only_self_report(
    tmp_path, place, standing
):
    unit = Unit(tmp_path, law=LawSettings(place))
    unit(commands.StartLesson, "ada")
    for _ in range(5):
        unit(commands.TaskOutcome, Outcome.WRONG, 30)
    unit.run(2)
    estimate = unit(commands.AskEstimate).result
    assert estimate.emotion.state is (State.UNKNOWN if place == "eu" else State.FRUSTRATED)
    assert (estimate.cues[Cue.ACTIVITY], estimate.cues[Cue.FACE]) == (standing, Standing.MISSING)


def test_a_sensor_closes_at_its_deadline_though_the_loop_is_stuck(unit, caplog):
    unit(commands.StartLesson, "ada", (SensorKind.EEG,), lease_s=1)
    eventually(lambda: unit.headset.openings and not unit.headset.is_open)
    lesson_id = unit.lessons.current.id
    unit(commands.Renew, lesson_id, unit.lessons.current.now_s)
    eventually(lambda: unit.headset.openings == 2)
    assert "trying again" not in caplog.text


def test_a_command_that_names_another_lesson_changes_nothing(unit):
    first = unit(commands.StartLesson, "ada").result.lesson
    assert unit(commands.StartLesson, "bo", replaces="another").error is Error.IN_LESSON
    assert unit(commands.StartLesson, "bo", replaces=first).ok
    for kind in (commands.Pause, commands.Resume, commands.Renew):
        assert unit(kind, first).error is Error.NO_LESSON
    assert unit.lessons.phase is Phase.RUNNING


def test_a_stop_closes_the_sensors_before_the_forgets_ahead_of_it_touch_the_store(
    unit, monkeypatch
):
    unit(commands.StartLesson, "ada", (SensorKind.EEG,))
    erased = []
    monkeypatch.setattr(
        LearnerRecords,
        "forget",
        lambda _, who: erased.append((len(who), unit.lessons.phase)) or True,
    )
    forgets = [commands.Forget(str(n), NOW, f"leaver-{n}") for n in range(600)]
    unit.lessons.obey_all([*forgets, commands.Pause("stop", NOW)])
    assert erased == [(600, Phase.PAUSED)]


def test_time_without_an_uplink_counts_towards_an_events_expiry(tmp_path):
    clocks = Clocks()
    lessons = in_touch(Config(UnitSettings(state_dir=tmp_path)), Rig([]), clock=clocks.monotonic)
    lessons.obey_all([commands.StartLesson("start", NOW, "ada")])
    for passed_s, expires_s in [(3, 7200), (7000, 200), (999, 0)]:
        clocks.true_s += passed_s
        lessons.step()
        assert lessons.next_waiting().expires_s == expires_s


@pytest.mark.parametrize("days", [400, -3000])
def test_the_first_releases_store_survives_a_wrong_clock_and_still_expires(
    tmp_path, monkeypatch, caplog, days
):
    def reports_after(hours):
        for _ in range(hours):
            clocks.true_s += 3600
            records.expire()
        with opened(config.unit.store_path) as store:
            return len(store.examples("ada"))

    config = Config(UnitSettings(state_dir=tmp_path), store=StoreSettings(retention_days=59))
    config.unit.store_path.parent.mkdir()
    released_state(config.unit.store_path.parent)  # two reports, 57.9 days apart
    monkeypatch.setattr(retention, "time", clocks := Clocks(1_795_000_000.0))
    records, clocks.wrong_s = LearnerRecords(config), days * DAY_S
    assert reports_after(24) == 2
    assert "check the date" in caplog.text
    assert reports_after(24) == 1


def test_the_light_flashes_why_a_lesson_is_paused(tmp_path, pins, monkeypatch):
    monkeypatch.setattr(panel, "_BEAT_S", 0.002)
    unit, (led, _) = Unit(tmp_path, panel=PanelSettings(17, 27)), pins
    unit.lessons.contact_until_s = 0
    unit(commands.StartLesson, "ada", (SensorKind.EEG,))
    eventually(lambda: len(led.states) > 6)
    assert unit.panel._flashes == 3
    assert (unit.headset.openings, unit.lessons.health.button) == (0, True)
    unit(commands.EndLesson)
    assert (unit.panel._led.source, led.state) == (None, False)


@pytest.mark.parametrize("when", ["at the start", "in the lesson"])
def test_a_faulty_light_keeps_the_sensors_closed_until_it_works(
    tmp_path, pins, monkeypatch, caplog, when
):
    monkeypatch.setattr(panel, "_MEND_EVERY_S", 0)
    with monkeypatch.context() as patch:
        if when == "at the start":
            patch.setattr(gpiozero, "LED", Mock(side_effect=OSError("GPIO busy")))
        unit = Unit(tmp_path, panel=PanelSettings(17, 27))
        patch.setattr(type(pins[0]), "_set_state", Mock(side_effect=OSError("GPIO busy")))
        unit(commands.StartLesson, "ada", (SensorKind.EEG,))
        eventually(lambda: unit.run(0) or unit.lessons.health.paused_by == ("panel_fault",))
        assert (unit.headset.openings, unit.lessons.health.alerts) == (0, (Alert.PANEL_FAULT,))
        assert "GPIO busy" in caplog.text
    eventually(lambda: unit.run(0) or unit.headset.is_open)
    unit.lessons.end()


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (commands.TaskOutcome, {"outcome": Outcome.WRONG}),
        (commands.SelfReport, {"emotion": "frustrated"}),
        (commands.TakeBaseline, {}),
        (commands.AskEstimate, {}),
        (commands.PracticePrompt, {}),
    ],
)
def test_a_late_command_about_a_learner_does_not_reach_the_next(unit, kind, arguments):
    first = unit(commands.StartLesson, "ada").result.lesson
    second = unit(commands.StartLesson, "bo", replaces=first).result.lesson
    for _ in range(3):
        assert unit(kind, lesson=first, **arguments).error is Error.NO_LESSON
    unit.run(5)
    assert unit(commands.AskEstimate).result.emotion.state is State.UNKNOWN
    assert unit(kind, lesson=second, **arguments).ok


def test_a_census_has_whoever_is_stored_waiting_or_seated(unit):
    for subject, store in [("stored", True), ("waiting", False), ("gone", True), ("seated", False)]:
        unit(commands.EndLesson)
        if subject == "waiting":
            unit.lessons.waiting.clear()
        unit(commands.StartLesson, subject, store=store)
        if subject != "seated":
            unit(commands.TaskOutcome, Outcome.WRONG)
            unit.run(0.6)
            unit(commands.SelfReport, emotion="confused")
    assert unit(commands.Forget, "gone").result is None
    census = unit(commands.Forget, "gone", census=True).result
    assert census == NOBODY.adding(["stored", "waiting", "seated"])
    unit.config.unit.store_path.write_bytes(b"no database" * 200)
    assert unit(commands.Forget, "gone", census=True).error is Error.STORAGE_FAILED


@pytest.mark.parametrize("reason", ["tutor", "lease", "no_broker"])
@pytest.mark.parametrize(("closed_s", "survives"), [(10, True), (31, False)])
def test_nothing_learnt_of_a_learner_survives_a_long_pause(unit, reason, closed_s, survives):
    unit(commands.StartLesson, "ada", lease_s=20 if reason == "lease" else None)
    engine, lesson_id = unit.lessons.current._engine, unit.lessons.current.id
    unit.run(5)
    assert unit(commands.SelfReport, emotion="bored").ok
    perception = engine.perception  # which holds every normal
    if reason == "tutor":
        unit(commands.Pause)
    unit.lessons.contact_until_s = 0 if reason == "no_broker" else math.inf
    unit.run(15 if reason == "lease" else 0)
    assert unit.lessons.paused_by == (reason,)
    unit.run(closed_s)
    unit.lessons.contact_until_s = math.inf
    unit(commands.Renew, lesson_id, 1000)
    unit(commands.Resume)
    state = unit(commands.AskEstimate).result.emotion.state
    assert (engine.perception is perception, state is State.BORED) == (survives, survives)
