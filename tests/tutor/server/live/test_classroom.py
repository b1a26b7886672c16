"""Following lessons, on a clock that the test moves."""

import asyncio
import json
import time
from contextlib import ExitStack, closing, contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from affectd.protocol.events import CueExpressions, Pad, Recognised
from affectd.protocol.labels import Basis, Expression, State
from affectd.protocol.status import (
    SIMULATED_CARD,
    LessonTerms,
    PausedBy,
    Phase,
    PilotState,
    SensorHealth,
    SensorState,
    Status,
)
from affectd.protocol.topics import Address
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.feedback.rules import Advisor
from affectd.tutor.server.api import views
from affectd.tutor.server.api.observing import paused_by_learner
from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.practice import verdict
from affectd.tutor.server.storage.archive import Archive
from affectd.tutor.server.storage.history import History, HistoryFilter
from affectd.tutor.server.storage.roster import Consent, Learner
from affectd.tutor.server.storage.school import LessonRecord, School
from support.events import DESK, event


class Room(Classroom):
    now_s = 0.0

    def begin(self, lesson, store=False, ago_s=0):
        self.school.save_learners([Learner("ada", consent=Consent(store=True))])
        terms = (time.time() - ago_s, True, (), store, f"CODE{lesson}", self.now_s - ago_s)
        return self.open(LessonRecord(DESK, lesson, "ada", *terms))

    def hear(self, lesson, seq, late=False, **fields):
        made = event(seq, lesson=lesson, offset_s=seq + 1)
        made = replace(made, subject="ada", data=replace(made.data, **fields))
        self.on_event(Delivery(made, DESK, late=late))

    def told(self, phase, online=True, unit=DESK, **more):
        self.on_status(unit, Status(online, "1", phase, **more))

    def after(self, seconds):
        """The lesson that is then open."""
        self.now_s += seconds
        self.sweep()
        self.school.flush()
        return self.lessons[DESK].record.id if self.lessons else None

    def offsets(self, lesson):
        found = asyncio.run(self.stored.call(History.timeline, (lesson, *DESK)))
        return found and [row[0] for row in json.loads(bytes(found["events"]))]

    def tile(self):
        return views.tile(self, self.lessons[DESK], self.now_s)


@contextmanager
def opened(folder):
    with ExitStack() as stack:
        parts = [
            stack.enter_context(closing(p)) for p in (School(folder), Archive(None), Archive(None))
        ]
        room = None
        room = Room(*parts, Advisor(), clock=lambda: room.now_s if room else 0)
        yield room


@pytest.fixture
def room(tmp_path):
    with opened(tmp_path) as room:
        yield room


def test_a_lesson_outlasts_a_trailing_status_and_an_outage_but_not_an_idle_unit(room):
    room.told(Phase.IDLE)
    room.after(100)
    room.begin("one")
    assert room.after(2) == "one"
    room.told(None, online=False)
    assert room.after(600) == "one"
    assert room.tile()["phase"] == "offline"
    room.told(Phase.IDLE)
    assert room.after(4) is None
    assert (room.by_code, room.school.open_lessons()) == ({}, [])
    assert list(room.school.endings[DESK]) == ["one"]


def test_a_lesson_ended_while_its_unit_was_away_stays_unseen_after_a_restart(tmp_path):
    with opened(tmp_path) as room:
        room.close([room.begin("one")], grace_s=0)
    with opened(tmp_path) as room:
        room.told(Phase.RUNNING)
        room.hear("one", 8, late=True)
        room.hear("one", 9)
        assert room.lessons == {}


def test_an_earlier_lesson_does_not_displace_ours_but_a_later_one_does(room):
    room.begin("ours")
    room.hear("earlier", 7)
    assert room.after(0) == "ours"
    room.hear("ours", 0)
    room.hear("later", 0)
    assert (room.after(0), room.by_code) == ("later", {})


def test_a_strangers_lesson_shows_is_not_stored_and_goes_with_its_unit(room):
    room.hear("theirs", 0)
    assert (room.tile()["store"], room.offsets("theirs")) == (False, None)
    room.told(None, online=False)
    assert room.after(4) is None
    assert room._dropped == [("theirs", *DESK)]


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize(("sensor", "ended"), [("camera", False), ("microphone", True)])
def test_a_strangers_lesson_ends_if_it_has_a_sensor_without_consent(room, released, sensor, ended):
    room.school.save_learners([Learner("ada", consent=Consent(camera=True))])
    terms = {} if released else {"card": "a", "terms": LessonTerms("theirs", (sensor,), False)}
    room.told(Phase.RUNNING, sensors={sensor: SensorHealth(SensorState.OK)}, **terms)
    room.hear("theirs", 59)
    assert (DESK not in room.lessons, DESK in room.school.endings) == (ended, ended)


@pytest.mark.parametrize(("pilot", "erased"), [(False, [("ada", True)]), (True, [])])
def test_what_a_strangers_pilot_kept_without_consent_is_erased(room, pilot, erased):
    room.school.save_learners([Learner("ada", consent=Consent(pilot=pilot))])
    room.told(Phase.RUNNING, card="a", terms=LessonTerms("theirs", ("camera",), False, pilot=True))
    room.hear("theirs", 59)
    assert [each[1:] for each in room.school.erasures.owed(DESK, "a")] == erased


def test_a_tile_says_when_a_pilot_waits_to_hear_who_sits_there(room):
    room.school.save_learners([Learner("ada", consent=Consent(pilot=True))])
    room.open(LessonRecord(DESK, "l", "ada", time.time(), True, pilot=True))
    for state in PilotState:
        room.told(Phase.RUNNING, terms=LessonTerms("l", (), False, pilot=True), pilot=state)
        assert ("unsure_who" in room.tile()) is (state is PilotState.UNSURE_WHO)


def test_an_observer_is_told_of_the_desks_button_but_of_no_other_reason_for_a_pause(room):
    room.school.save_learners([Learner("ada", consent=Consent(pilot=True))])
    lesson = room.open(LessonRecord(DESK, "l", "ada", time.time(), True, pilot=True))
    for reason in PausedBy:
        room.told(Phase.PAUSED, terms=LessonTerms("l", (), False, pilot=True), paused_by=(reason,))
        assert paused_by_learner(room, lesson) is (reason is PausedBy.BUTTON)


def test_nothing_is_kept_from_a_pause_even_if_its_press_is_told_late(room):
    lesson = room.begin("one", store=True, ago_s=10)
    for seq in range(8):
        room.hear("one", seq)
    assert len(room.offsets("one")) == 8
    room.pause(lesson, ago_s=5.5)
    room.after(10)
    room.resume(lesson)
    room.after(5)
    room.close([lesson])
    for seq in range(8, 22):
        room.hear("one", seq, late=True)
    assert room.offsets("one") == [1, 2, 3, 4, 20, 21, 22]
    assert asyncio.run(room.stored.call(History.overview, HistoryFilter(), 0))["events"] == 7


def test_a_tile_says_that_the_sense_service_is_down(room):
    room.begin("one")
    room.told(Phase.RUNNING)
    room.hear("one", 0)
    assert room.tile()["phase"] == "running"
    room.told(None)
    assert (room.tile()["phase"], "seems" in room.tile()) == ("down", False)


def test_an_event_that_overtakes_the_reply_is_kept(room):
    room.starting[DESK] = []
    room.hear("one", 0)
    room.hear("one", 1)
    assert asyncio.run(room.write()) == []
    room.begin("one", store=True)
    room.finish_starting(DESK)
    assert (len(asyncio.run(room.write())), room.offsets("one")) == (2, [1, 2])


def test_stragglers_are_stored_only_from_before_the_end(room):
    room.close([room.begin("one", store=True, ago_s=30)], grace_s=0)
    for seq in (10, 28, 500):
        room.hear("one", seq, late=True)
    assert (room.offsets("one"), room.lessons) == ([11, 29], {})


def test_a_lesson_whose_end_was_lost_in_a_crash_still_takes_what_the_broker_kept(room):
    room.begin("one", store=True)
    room.hear("one", 4)
    asyncio.run(room.stored.call(History.close_all_but, ["another"]))
    room.hear("one", 9)
    (listed,) = asyncio.run(room.stored.call(History.overview, HistoryFilter(), 0))["lessons"]
    assert (room.offsets("one"), listed["ended_s"] is None) == ([5, 10], False)


def test_a_lesson_that_is_closed_hours_after_its_unit_went_lasted_until_its_last_event(room):
    def listed():
        return asyncio.run(room.stored.call(History.overview, HistoryFilter(), 0))["lessons"][0]

    room.begin("one", store=True, ago_s=13 * 3600)
    room.hear("one", 599, late=True)
    assert listed()["ended_s"] is None
    assert room.after(1) is None
    assert listed()["ended_s"] - listed()["started_s"] == pytest.approx(600)


def test_a_pause_calls_for_a_new_baseline(room):
    lesson = room.begin("one")
    lesson.baseline = True
    room.told(Phase.RUNNING)
    assert lesson.baseline
    room.told(Phase.PAUSED)
    assert not lesson.baseline


def test_a_forgotten_learner_does_not_return_with_late_events(room):
    room.close([room.begin("one", store=True)])
    room.school.forget("ada", time.time())
    room.hear("one", 0)
    assert room.stored.lessons  # as when the disk has refused it
    asyncio.run(room.stored.erase(["ada"]))
    room.hear("one", 1)
    room.hear("another", 0)
    assert (room.offsets("one"), room.lessons) == (None, {})


def test_an_erasure_waits_for_each_card_until_it_confirms_or_is_retired(room):
    away, fake, erasures = Address("school", "away"), Address("school", "sim"), room.school.erasures
    room.told(Phase.IDLE, unit=away, card="old")
    room.told(Phase.IDLE, unit=fake, card=SIMULATED_CARD)
    room.school.forget("ada", time.time())
    room.told(Phase.IDLE, card="first-seen-now")
    room.told(None, online=False, unit=fake, card=SIMULATED_CARD)
    assert erasures.waiting(5) == ({"ada": [away, DESK]}, 2)
    room.told(Phase.IDLE, unit=away, card="new")
    erasures.confirm(away, "new", 1)
    erasures.confirm(DESK, "first-seen-now", 1)
    assert (erasures.waiting(5), room.units.absent_cards(away)) == (({"ada": [away]}, 1), ["old"])
    room.units.retire(away)
    assert erasures.take_finished() == []
    erasures.wiped(list(erasures.unwiped))
    assert (erasures.take_finished(), erasures.waiting(5)) == (["ada"], ({}, 0))


def test_what_is_stored_for_erasures_grows_with_learners_plus_units(room, tmp_path):
    for number in range(1000):
        room.told(Phase.IDLE, unit=Address("school", f"desk-{number}"), card="a")
    for number in range(600):
        room.school.forget(f"leaver-{number}", time.time())
    room.school.flush()
    assert (tmp_path / "school.sqlite").stat().st_size < 300 * (1000 + 600)
    waiting, units = room.school.erasures.waiting(5)
    assert (len(waiting), len(waiting["leaver-0"]), units) == (600, 5, 1000)


def test_old_late_and_acted_events_are_not_shown_as_how_someone_seems(room):
    room.begin("one")
    room.hear("one", 0, state=State.BORED)
    assert room.tile()["seems"]["state"] == "bored"
    room.after(16)
    assert "seems" not in room.tile()
    room.hear("one", 1, late=True)
    assert "seems" not in room.tile()
    room.hear("one", 2, expressions=CueExpressions())
    assert ("seems" in room.tile(), room.tile()["phase"]) == (False, "practice")


def test_lasting_frustration_flags_the_teacher_but_an_imagined_one_does_not(room):
    lesson, feeling = room.begin("one"), {"state": State.FRUSTRATED, "confidence": 0.9}
    for seq in range(50):
        room.hear("one", seq, basis=Basis.SELF_REPORT, since_s=seq, imagined=True, **feeling)
    assert (room.tile()["need"], lesson.feedback) == (False, None)
    for seq in range(50, 200):
        room.hear("one", seq, since_s=seq - 50, **feeling)
    assert "seemed frustrated" in views.calls(room)[0]["message"]
    assert lesson.feedback[1].action != "tell_teacher"


def test_old_lessons_expire(room):
    for lesson, days in (("old", 181), ("new", 179)):
        room.begin(lesson, store=True, ago_s=days * 86400)
        room.hear(lesson, 0)
    asyncio.run(room.stored.call(History.expire, time.time() - 180 * 86400))
    count = asyncio.run(
        room.stored.call(lambda h: h.db.execute("SELECT count(*) FROM events").fetchone())
    )
    assert (room.offsets("old"), room.offsets("new"), count) == (None, [1], (1,))


STEPS = st.tuples(
    st.sampled_from(["keep", "pass", "hear", "late", "idle", "wait", "end"]), st.integers(0, 5)
)


@settings(max_examples=25)
@given(st.lists(STEPS, max_size=14))
def test_whatever_happens_only_consented_lessons_are_kept_and_links_die(tmp_path_factory, steps):
    with opened(tmp_path_factory.mktemp("room")) as room:
        begun, consented = set(), set()
        for seq, (step, number) in enumerate(steps):
            lesson = f"l{number}"
            if step in ("keep", "pass") and lesson not in begun:  # a unit never reuses an id
                room.begin(lesson, store=step == "keep")
                begun.add(lesson)
                consented |= {lesson} if step == "keep" else set()
            elif step in ("hear", "late"):
                room.hear(lesson, seq, late=step == "late")
                begun.add(lesson)
            elif step == "idle":
                room.told(Phase.IDLE)
            elif step == "end":
                room.close(list(room.lessons.values()))
            room.after(10 * (step == "wait"))
            linked = [each for each in room.lessons.values() if each.record.code]
            assert list(room.by_code.values()) == linked
            assert room.school.open_lessons() == [each.record for each in linked]
        kept = asyncio.run(room.stored.call(History.overview, HistoryFilter(), 0))["lessons"]
        assert {each["id"] for each in kept} == consented


def test_an_attempt_counts_the_face_that_prevailed_and_the_last_voice():
    def look(face, confidence, voice=None):
        return CueExpressions(Recognised(Expression(face), confidence), voice)

    heard = Recognised(Expression.SAD, 0.6)
    looks = [look("neutral", 0.99)] * 2 + [look("angry", 0.6), look("angry", 0.8)]
    looks += [look("angry", 0.7, heard), look("neutral", 0.99, heard)]
    assert verdict(looks) == look("angry", 0.7, heard)
    assert verdict([CueExpressions()]) == CueExpressions()


def test_a_report_shows_until_the_events_have_caught_up_but_not_past_a_pause_or_a_minute(room):
    def report():
        lesson.awaited = point = (-0.65, -0.62, -0.33)
        lesson.accepted = room.now_s, point
        assert "says" in room.tile()

    room.told(Phase.RUNNING)
    lesson = room.begin("one")
    room.hear("one", 0, late=True)
    assert room.tile()["phase"] == "behind"
    report()
    room.hear("one", 1)
    assert "says" in room.tile()
    room.hear("one", 2, late=True, basis=Basis.SELF_REPORT, pad=Pad(*lesson.awaited))
    assert "says" in room.tile()
    room.hear("one", 3)
    assert "seems" in room.tile()
    report()
    room.pause(lesson)
    room.resume(lesson)
    assert "says" not in room.tile()
    report()
    room.hear("one", 4, late=True)
    room.now_s += 61
    assert (room.tile()["phase"], "says" in room.tile()) == ("running", False)
