"""The committed TypeScript types are current, and the real compiler agrees with real traffic."""

import json
import subprocess
from contextlib import closing

import msgspec
import pytest

from affectd.tutor import Client, commands
from affectd.tutor.simulate import Fleet, running
from fetch import ROOT
from support.http_api import Platform
from support.pages import Server
from support.programs import need
from support.subscription import Subscription
from typescript_types import TYPES, declarations

SENT = {"id": "a", "sent_at": "2027-01-01T00:00:00Z"}
WRONG = [
    ("State", "angry"),
    ("Command", {"type": "lesson.start", **SENT}),
    ("Command", {"type": "pause", "subject": "ada", **SENT}),
    ("Command", {"type": "forget", **SENT}),
    ("FeelingReport", {}),
    ("FeelingReport", {"emotion": "bored", "pad": {"pleasure": 0, "arousal": 0, "dominance": 0}}),
    ("StreamMessage", {"name": "emotion", "data": {"cause": "restart"}}),
]


def test_the_types_are_current():
    assert TYPES.read_text("utf-8") == declarations(), "run 'make schemas'"


@pytest.fixture
def tsc():
    need("node")
    if not (path := ROOT / "tests/node_modules/.bin/tsc").exists():
        pytest.skip("run 'npm install --prefix tests'")
    return path


def mqtt_traffic(broker):
    """Commands of many kinds, and what a simulated unit says to it."""
    asked = [
        (commands.StartLesson, {"subject": "bo", "sensors": ["camera"], "weights": {"face": 1}}),
        (commands.SelfReport, {"emotion": "confused"}),
        (commands.TaskOutcome, {"outcome": "wrong", "item": "1/2"}),
        *((kind, {}) for kind in (commands.AskEstimate, commands.Pause, commands.Resume)),
        *((kind, {}) for kind in (commands.EndLesson, commands.EndLesson)),
        (commands.Forget, {"subject": "bo"}),
    ]
    with (
        Subscription(broker.settings, "affectd/#") as witness,
        running(Fleet(broker.settings, 1, idle=True)),
        Client(broker.settings, "local") as client,
    ):
        for kind, arguments in asked:
            reply = client.send("sim-0001", kind, timeout_s=60, **arguments)
            if kind is commands.SelfReport:
                next(client.events(60))
        while True:
            message = witness.messages.get(timeout=30)
            channel, payload = message.topic.rpartition("/")[2], json.loads(message.payload or "0")
            if payload:
                yield f'Payloads["{channel}"]', payload
            if payload == msgspec.json.decode(msgspec.json.encode(reply)):
                return


def http_traffic(folder, broker):
    with (
        running(Fleet(broker.settings, 1, idle=True)),
        closing(Server(folder, "--broker", broker.address)) as server,
    ):
        server.start().log_in().enrol("ada", "camera")
        platform = Platform.added(server, "maths", "7B")
        with platform.stream() as stream:
            lesson = platform.begin("ada", "sim-0001")
            messages = stream.until("emotion")
            yield "OpenLesson", lesson
            yield "ClosedLesson", platform.ok("DELETE", f"/lessons/{lesson['lesson']}")
            for each in messages + stream.until("ended"):
                yield "StreamMessage", {"name": each.name, "data": each.data}


@pytest.mark.slow
def test_tsc_accepts_the_browser_example_and_real_messages_and_no_wrong_one(tsc, folder, broker):
    real = [*mqtt_traffic(broker), *http_traffic(folder, broker)]
    assert len({name for name, _ in real}) == 7
    lines = [f"import type * as affectd from {json.dumps(str(TYPES))};"]
    for number, (name, value) in enumerate(real + WRONG):
        lines += ["// @ts-expect-error"] * (number >= len(real))
        lines.append(f"export const message{number}: affectd.{name} = {json.dumps(value)};")
    (folder / "messages.ts").write_text("\n".join(lines))
    options = [
        "--strict",
        "--noEmit",
        "--allowJs",
        "--checkJs",
        "--target",
        "es2022",
        "--module",
        "esnext",
    ]
    files = [folder / "messages.ts", ROOT / "examples/lesson.js"]
    done = subprocess.run([tsc, *options, *files], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
