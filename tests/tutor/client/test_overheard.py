"""Outcomes between a client and a unit, and as a third program overhears them."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from msgspec.structs import replace

from affectd.common.errors import InputError
from affectd.protocol.commands import (
    Error,
    Outcome,
    Reply,
    Resume,
    Started,
    StartLesson,
    TaskOutcome,
)
from affectd.protocol.status import LessonTerms, Status
from affectd.tutor import Client
from affectd.tutor.client.commands import make_command
from affectd.tutor.client.overheard import OverheardTasks
from affectd.tutor.simulator.fleet import Fleet, running
from support.events import DESK
from support.mosquitto import publish
from support.subscription import Subscription

TASK = TaskOutcome("1", datetime.now(UTC), Outcome.SKIPPED, 4.0, "½ + ¼", "fractions", "quiz")
LATER = replace(TASK, sent_at=TASK.sent_at + timedelta(seconds=9), item="next")
REDATED = replace(TASK.simplified(), sent_at=LATER.sent_at)
OK, OLD, PAUSED = (
    Reply("1", True),
    Reply("1", False, Error.MALFORMED),
    Reply("1", False, Error.PAUSED),
)


@pytest.mark.parametrize(
    ("traffic", "items"),
    [
        ([TASK, OK], [TASK.item]),
        ([OK, TASK], [TASK.item]),
        ([TASK, TASK, OK, TASK, OK], [TASK.item]),
        ([TASK], []),
        ([TASK, PAUSED], []),
        ([TASK, OLD, TASK.simplified(), OK], [TASK.item]),
        ([TASK, OLD, TASK.simplified(), REDATED, OK], [TASK.item]),
        ([TASK, OK, OK, LATER, OK], [TASK.item, "next"]),
        ([TASK, PAUSED, LATER, OK], ["next"]),
        ([b'{"type": "task_outcome"', b'{"type": "pause", "id": "task_outcome"}', OK], []),
    ],
)
def test_an_outcome_counts_once_and_only_if_the_unit_took_it(traffic, items):
    heard = []
    listener = OverheardTasks(lambda _, task: heard.append(task.item))
    for each in traffic:
        if isinstance(each, Reply):
            listener.hear_reply(DESK, each)
        else:
            listener.hear_command(
                DESK, each if isinstance(each, bytes) else msgspec.json.encode(each)
            )
    assert heard == items


def test_an_outcome_that_names_no_lesson_is_of_the_one_that_its_unit_was_in():
    heard = []
    listener = OverheardTasks(lambda _, task: heard.append(task.lesson))

    def outcome(name, **more):
        listener.hear_command(DESK, msgspec.json.encode(replace(TASK, id=name, **more)))
        listener.hear_reply(DESK, Reply(name, True))

    outcome("a")
    listener.hear_status(DESK, Status(True, "1", terms=LessonTerms("adas", (), True)))
    outcome("b")
    listener.hear_reply(DESK, Reply("start", True, result=Started("beas", ())))
    outcome("c")
    outcome("d", lesson="named")
    assert heard == [None, "adas", "beas", "named"]


def test_a_clients_own_outcome_is_passed_over_when_a_stalled_broker_echoes_each_try():
    heard, retry = [], replace(TASK, sent_at=LATER.sent_at)
    listener = OverheardTasks(lambda _, task: heard.append(task))
    for each in (TASK, retry):
        listener.pass_over(DESK, each)
    for each in (TASK, retry):
        listener.hear_command(DESK, msgspec.json.encode(each))
        listener.hear_reply(DESK, OK)
    assert heard == []


@pytest.mark.parametrize("takes_it", [True, False])
def test_a_unit_that_refuses_the_new_fields_gets_the_outcome_without_them(broker, takes_it):
    with (
        Subscription(broker.settings, DESK.topic("command")) as unit,
        Client(broker.settings, listen=False) as client,
        ThreadPoolExecutor() as threads,
    ):
        given = {"outcome": "skipped", "item": "7", "skill": "a", "kind": "quiz", "lesson": "one"}
        asked = threads.submit(client.send, DESK, TaskOutcome, timeout_s=30, **given)
        seen = []
        while not asked.done():
            if not unit.messages.empty():
                seen.append(sent := json.loads(unit.messages.get().payload))
                fine = takes_it and "item" not in sent
                reply = Reply(sent["id"], fine, None if fine else Error.MALFORMED)
                publish(broker.settings, [(DESK.topic("reply"), reply)])
            wait([asked], 0.01)
    assert asked.result().error == (None if takes_it else Error.MALFORMED)
    same = {key: seen[0][key] for key in ("type", "id", "sent_at", "lesson")}
    assert (seen[0], seen[-1]) == (same | given, same | {"outcome": "hint"})


@pytest.mark.parametrize("item", ["", "x" * 201, "two\nlines", "end\n", "\udcff", 7])
def test_an_item_that_is_not_one_short_line_of_text_is_refused(item):
    with pytest.raises(InputError, match="task_outcome"):
        make_command(TaskOutcome, {"outcome": "right", "item": item})


def test_a_late_command_does_not_reach_the_next_learner_of_another_program(broker):
    with (
        running(Fleet(broker.settings, 1, idle=True)) as fleet,
        Client(broker.settings, listen=False) as teacher,
        Client(broker.settings) as app,
    ):
        (unit,) = fleet.addresses
        ada = teacher.send(unit, StartLesson, subject="ada", sensors=["camera"]).result.lesson
        next(app.events())
        assert app.send(unit, TaskOutcome, outcome="wrong").ok
        bea = teacher.send(unit, StartLesson, subject="bea", replaces=ada).result.lesson
        assert app.send(unit, TaskOutcome, outcome="wrong").error is Error.NO_LESSON
        assert app.send(unit, Resume).error is Error.NO_LESSON
        assert app.send(unit, TaskOutcome, outcome="wrong", lesson=bea).ok
