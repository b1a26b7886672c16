"""What is due to a unit, and in which order."""

import math
import random
import time
from contextlib import ExitStack, closing, contextmanager

import pytest
from msgspec.structs import replace

from affectd.protocol import commands
from affectd.protocol.census import NOBODY
from affectd.protocol.commands import Error, Renewed, Reply
from affectd.protocol.status import Alert, LessonTerms, OutboxHealth, Phase, PilotState, Status
from affectd.protocol.topics import Address
from affectd.tutor.feedback.rules import Advisor
from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.reconciler import PAGES_FIRST_S, Reconciler
from affectd.tutor.server.storage.archive import Archive
from affectd.tutor.server.storage.roster import Consent, Learner
from affectd.tutor.server.storage.school import NEVER_S, LessonRecord, School
from support.clocks import Clocks
from support.events import DESK

RUNNING = Status(True, "1", Phase.RUNNING, terms=LessonTerms("one", (), False, 18), card="a")


@contextmanager
def tutor(folder, clocks):
    with ExitStack() as stack:
        parts = School(folder), Archive(None), Archive(None)
        room = Classroom(
            *(stack.enter_context(closing(each)) for each in parts),
            Advisor(),
            clock=clocks.monotonic,
            date_s=clocks.time,
        )
        if not room.lessons:
            room.school.save_learners([Learner("ada")])
            now = {"started_s": clocks.time(), "monotonic_s": clocks.monotonic()}
            room.open(LessonRecord(DESK, "one", "ada", ours=True, code="C", lease_s=18, **now))
        room.on_status(DESK, RUNNING)
        yield room, Reconciler(room)


@pytest.fixture
def clocks():
    return Clocks()


def kinds(due):
    return ["pause" if each.pauses else each.kind.__struct_config__.tag for each in due]


def test_only_what_should_be_open_is_renewed(tmp_path, clocks):
    with tutor(tmp_path, clocks) as (room, reconciler):

        def after(seconds):
            clocks.true_s += seconds
            return kinds(reconciler.due())

        assert [after(0), after(4), after(1)] == [["lesson.renew"], [], ["lesson.renew"]]
        room.on_status(DESK, Status(True, "1", Phase.PAUSED, alerts=(Alert.TWIN,), card="a"))
        assert after(5) == []
        room.on_status(DESK, RUNNING)
        room.pause(room.lessons[DESK])
        assert [after(0), after(5)] == [["pause"], ["pause"]]
        clocks.true_s += 5
        reconciler.answered(*reconciler.due(), Reply("x", True, result=Renewed(20, "ada", ())))
        assert after(60) == []
        room.on_status(DESK, RUNNING)  # someone else has resumed it
        assert after(0) == ["pause"]


def test_a_unit_that_is_away_is_left_its_stop_and_its_erasure_once(tmp_path, clocks):
    with tutor(tmp_path, clocks) as (room, reconciler):
        room.on_status(DESK, Status(False, "1", card="a"))
        assert reconciler.due() == []
        room.school.forget("ada", time.time())
        room.enforce_consent()
        due = reconciler.due()
        assert kinds(due) == ["lesson.end", "forget"]
        for each in due:
            reconciler.answered(each, None)
        clocks.true_s += 60
        assert reconciler.due() == []
        room.on_status(DESK, RUNNING)
        end, forget = reconciler.due()
        reconciler.answered(forget, Reply("x", False, Error.OTHER_CARD))
        assert (end.kind, room.school.erasures.waiting(5)[1]) == (commands.EndLesson, 1)


@pytest.mark.parametrize("wrong_s", [0, -120, 400 * 86400])
def test_after_a_restart_pages_speak_first_and_a_pause_is_placed_by_the_units_clock(
    tmp_path, clocks, wrong_s
):
    with tutor(tmp_path, clocks):
        clocks.true_s, clocks.wrong_s = clocks.true_s + 600, wrong_s
    with tutor(tmp_path, clocks) as (room, reconciler):
        assert reconciler.due() == []
        clocks.true_s += PAGES_FIRST_S
        assert kinds(reconciler.due()) == ["lesson.renew"]
        room.pause(room.lessons[DESK], ago_s=13)
        reconciler.answered(*reconciler.due(), Reply("x", True, result=Renewed(603, "ada", ())))
        assert room.lessons[DESK].record.pauses == ((590, NEVER_S),)


@pytest.mark.parametrize(("held", "most_commands"), [(0, 1), (30, 2), (120, 4), (600, 12)])
def test_a_card_is_sent_only_the_leavers_that_it_may_hold(tmp_path, clocks, held, most_commands):
    leavers = [f"leaver-{number}" for number in range(600)]
    on_card, sent = {*random.Random(0).sample(leavers, held), "stays", "later"}, []
    with tutor(tmp_path, clocks) as (room, reconciler):
        for subject in leavers:
            room.school.forget(subject, 0)
        while due := [each for each in reconciler.due() if each.kind is commands.Forget]:
            sent += due
            on_card -= set(due[0].arguments["subjects"])
            census = NOBODY.adding(on_card) if due[0].arguments["census"] else None
            reconciler.answered(*due, Reply("x", True, result=census))
        assert on_card == {"stays", "later"}
        assert (len(sent) <= most_commands, room.school.erasures.waiting(5)) == (True, ({}, 0))


def test_a_census_speaks_neither_for_a_later_erasure_nor_for_another_card(tmp_path, clocks):
    with tutor(tmp_path, clocks) as (room, reconciler):
        erasures = room.school.erasures
        for number in range(60):
            room.school.forget(f"leaver-{number}", 0)
        first = reconciler.due()[-1]
        room.school.forget("later", 0)
        reconciler.answered(first, Reply("x", True, result=NOBODY))
        second = reconciler.due()[-1]
        assert second.arguments["subjects"] == ["later"]
        reconciler.answered(second, Reply("x", True, result=NOBODY))
        room.on_status(DESK, Status(True, "1", card="b"))
        assert reconciler.due()[-1].arguments["card"] == "b"
        assert len(erasures.owed(DESK, "b")) == 61


@pytest.mark.parametrize("paused", [False, True])
def test_an_old_idle_status_from_a_crashed_broker_ends_no_lesson_but_the_units_word_does(
    tmp_path, clocks, paused
):
    with tutor(tmp_path, clocks) as (room, reconciler):
        if paused:
            room.pause(room.lessons[DESK])
            reconciler.answered(*reconciler.due(), Reply("x", True, result=Renewed(0, "ada", ())))
        room.on_status(DESK, Status(True, "1", Phase.IDLE, card="a"))
        clocks.true_s += 8  # the longest that a unit waits before it connects again
        room.sweep()
        assert DESK in room.lessons
        reconciler.answered(*reconciler.due(), Reply("x", False, Error.NO_LESSON))
        assert not room.lessons


def test_erasures_leave_room_for_renewals_and_for_a_unit_whose_lesson_was_ended(tmp_path, clocks):
    with tutor(tmp_path, clocks) as (room, reconciler):
        others = [Address("school", f"desk-{number}") for number in range(300)]
        for unit in others:
            room.on_status(unit, Status(True, "1", outbox=OutboxHealth(9, 0), card="a"))
        room.school.forget("ada", 0)
        room.enforce_consent()
        assert 0 < len(reconciler.due(others)) <= 100
        assert kinds(reconciler.due([DESK])) == ["lesson.end", "forget"]


@pytest.mark.parametrize("keeps", [True, False])
def test_only_a_unit_in_a_pilot_is_told_when_pause_was_pressed(tmp_path, clocks, keeps):
    with tutor(tmp_path, clocks) as (room, reconciler):
        lesson = room.lessons[DESK]
        lesson.record, lesson.origin_s = replace(lesson.record, keeps_seconds=keeps), math.inf
        room.pause(lesson, ago_s=8)
        told = []
        while not lesson.pause_confirmed:
            (sent,) = reconciler.due()
            told.append(sent.arguments.get("paused_from_s"))
            reconciler.answered(sent, Reply("x", True, result=Renewed(20, "ada", ())))
        assert told == [None, *[12] * keeps]


@pytest.mark.parametrize("leavers", [3, 130])
@pytest.mark.parametrize("pilot", [PilotState.OFF, None])
def test_withdrawing_from_a_pilot_erases_only_that_and_asks_no_older_unit(
    tmp_path, clocks, pilot, leavers
):
    names = [f"p{number}" for number in range(leavers)]
    with tutor(tmp_path, clocks) as (room, _):
        school = room.school
        school.save_learners([Learner(n, consent=Consent(store=True, pilot=True)) for n in names])
        for name in names:
            school.withdraw(Learner(name, consent=Consent(store=name != "p1")))
    with tutor(tmp_path, clocks) as (room, reconciler):
        erasures, sent = room.school.erasures, {False: set(), True: set()}
        room.on_status(DESK, Status(True, "1", card="a"))  # its age shows only once it senses
        for each in reconciler.due():
            reconciler.answered(each, Reply("x", True))
        assert len(erasures.owed(DESK, "a")) == leavers
        room.on_status(DESK, replace(RUNNING, pilot=pilot))
        for _ in range(10):
            clocks.true_s += 5
            for each in (due for due in reconciler.due() if due.kind is commands.Forget):
                sent["only_pilot" in each.arguments].update(each.arguments["subjects"])
                census = NOBODY.adding(names) if each.arguments["census"] else None
                reconciler.answered(each, Reply("x", True, result=census))
        assert sent == {False: {"p1"}, True: set(names) - {"p1"} if pilot else set()}
        assert erasures.owed(DESK, "a") == []
