import json
import re
from contextlib import closing
from typing import get_args

import msgspec
import pytest
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from jsonschema import Draft7Validator, Draft202012Validator

from affectd.protocol.commands import Command
from affectd.protocol.contract import MESSAGES, documents
from affectd.tutor import Client, commands
from affectd.tutor.simulator.fleet import simulate
from fetch import ROOT
from support.desk import Desk
from support.events import DESK
from support.programs import affectd
from support.subscription import Subscription

FOLDER = ROOT / "docs" / "schemas"
COMMITTED = {path.name: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}
del COMMITTED["openapi.json"]  # the tutor's own, with its own tests
API = COMMITTED["asyncapi.json"]


def validators(channel):
    """The JSON Schema, and the AsyncAPI file's payload, which is in draft 7."""
    payload = API["components"]["messages"][channel]["payload"]
    return [
        Draft202012Validator(COMMITTED[f"{channel}.schema.json"]),
        Draft7Validator({"allOf": [payload], "components": API["components"]}),
    ]


def test_the_committed_files_are_current():
    assert documents() == COMMITTED, "run: python -m affectd.protocol.contract docs/schemas"


@pytest.mark.parametrize("channel", MESSAGES)
def test_each_schema_is_valid(channel):
    Draft202012Validator.check_schema(COMMITTED[f"{channel}.schema.json"])


@pytest.mark.parametrize(
    ("fits", "arguments"),
    [
        (True, {"type": "lesson.start", "subject": "ada", "weights": {"voice": 0.5}}),
        (False, {"type": "lesson.start", "subject": "ada", "weights": {"smell": 0.5}}),
        (False, {"type": "lesson.start", "subject": "ada", "weights": {"voice": 3}}),
        (False, {"type": "lesson.start", "subject": "Ada Lovelace"}),
        (False, {"type": "lesson.start"}),
        (False, {"type": "pause", "note": "free text"}),
        (False, {"type": "reboot"}),
        (True, {"type": "self_report", "emotion": "neutral", "pad": None}),
        (False, {"type": "self_report", "emotion": "hungry"}),
        (False, {"type": "self_report"}),
        (
            False,
            {
                "type": "self_report",
                "emotion": "bored",
                "pad": {"pleasure": 0, "arousal": 0, "dominance": 0},
            },
        ),
    ],
)
def test_the_schemas_and_the_code_agree_on_commands(fits, arguments):
    command = {"id": "c1", "sent_at": "2027-01-11T09:08:50Z"} | arguments
    try:
        decoded = bool(msgspec.convert(command, Command))
    except msgspec.ValidationError:
        decoded = False
    assert [decoded, *(each.is_valid(command) for each in validators("command"))] == [fits] * 3


def a_lesson_with_every_command(client):
    client.send(DESK, commands.Pause)
    started = client.send(
        DESK, commands.StartLesson, subject="ada", store=True, weights={"voice": 0.5}
    )
    client.send(DESK, commands.Renew, lesson=started.result.lesson)
    client.send(DESK, commands.TakeBaseline)
    client.send(DESK, commands.TaskOutcome, outcome="hint", time_on_task_s=12)
    client.send(DESK, commands.SelfReport, emotion="confused")
    client.send(DESK, commands.PracticePrompt)
    client.send(DESK, commands.AskEstimate)
    next(each for each in client.events(30) if each.event.data.expressions)
    client.send(DESK, commands.Resume)
    client.send(DESK, commands.EndLesson)
    client.send(DESK, commands.Forget, subject="ada", census=True)


@pytest.mark.slow
def test_real_traffic_fits_the_committed_files_and_the_cloudevents_sdk(broker, folder, sample):
    with Subscription(broker.settings, "#") as wire:
        with closing(Desk(folder, broker)) as desk, Client(broker.address) as client:
            desk.start("uplink", "sense")
            next(status for _, status in client.statuses(60) if status.lesson)
            a_lesson_with_every_command(client)
        replayed = affectd("replay", sample, "--broker", broker.address, "--unit", "replay")
        assert replayed.returncode == 0, replayed.stderr
        simulate(broker.address, 3, 1)
    topics = {
        name: re.sub(r"\{\w+\}", "[^/]+", each["address"]) for name, each in API["channels"].items()
    }
    seen = {channel: [] for channel in MESSAGES}
    while not wire.messages.empty():
        message = wire.messages.get()
        (channel,) = (name for name, topic in topics.items() if re.fullmatch(topic, message.topic))
        seen[channel].append(said := json.loads(message.payload))
        qos = API["operations"][channel]["bindings"]["mqtt"]["qos"]
        assert message.qos == (0 if said.get("type") == "lesson.renew" else qos)
        for validator in validators(channel):
            validator.validate(said)
            assert not validator.is_valid(said | {"more": 1})
        if channel == "emotion":
            read = JSONFormat().read(CloudEvent, message.payload)
            assert (read.get_id(), read.get_data()) == (said["id"], said["data"])
    assert len({each["type"] for each in seen["command"]}) == len(get_args(Command))
    results = {each.get("error") or each.get("result", {}).get("type") for each in seen["reply"]}
    assert results >= {None, "no_lesson", "lesson", "report", "estimate", "census"}
    assert {each["online"] for each in seen["status"]} == {True, False}
    assert any(e["source"] == "/local/replay" and e["data"]["cues"] for e in seen["emotion"])
