"""Sensors close by themselves: the real services, a real Mosquitto, and a Cyton as the witness."""

import json
import shutil
import signal
import socket
import threading
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import msgspec
import pytest

from affectd.common.wakeup import Wakeup
from affectd.mqtt.settings import BrokerSettings
from affectd.mqtt.unit_session import UnitSession
from affectd.protocol.census import Census
from affectd.protocol.status import Status
from affectd.protocol.topics import Address
from affectd.unit.config import Config, UnitSettings
from affectd.unit.uplink.safe_outbox import SafeOutbox
from affectd.unit.uplink.service import Uplink
from support.builders import observations, resting_eeg
from support.cable import Cable
from support.cyton import Cyton
from support.desk import Desk
from support.mosquitto import self_signed
from support.programs import eventually, ffmpeg
from support.site import School
from support.subscription import Subscription

pytestmark = pytest.mark.slow

QUICK = "[lesson]\nno_broker_s = 3\n[outbox]\nhold_s = 0.5\n"


@pytest.fixture
def cyton(folder):
    with closing(Cyton(folder / "port", resting_eeg(60))) as cyton:
        yield cyton


@pytest.fixture
def cable(broker):
    with closing(Cable(broker)) as cable:
        yield cable


@pytest.fixture
def desk(folder, cable, cyton):
    with closing(Desk(folder, cable)) as desk:
        desk.tables = (
            f'[eeg]\ndriver = "openbci"\nserial_port = "{cyton.port}"\n'
            '[law]\njurisdiction = "us-other"\nreviewed_on = 2020-01-01\n'
        )
        desk.configure(desk.tables + QUICK)
        yield desk


def begin(desk, tutor, cyton, **terms):
    desk.start("uplink", "sense")
    tutor.status(lesson="idle")
    started = tutor.ask("lesson.start", subject="ada", sensors=["eeg"], **terms)
    eventually(lambda: cyton.streaming)
    return started["result"]["lesson"]


def openings(desk):
    return desk.log.count("goes on")


def test_sensors_close_without_a_broker_and_the_lesson_then_goes_on(desk, tutor, cyton, cable):
    begin(desk, tutor, cyton)
    uplink = desk.processes["uplink"]
    faults = [
        (lambda: setattr(cable, "cut", True), lambda: setattr(cable, "cut", False)),
        (lambda: uplink.send_signal(signal.SIGSTOP), lambda: uplink.send_signal(signal.SIGCONT)),
        (lambda: desk.kill("uplink"), lambda: desk.start("uplink")),
    ]
    for fail, mend in faults:
        assert tutor.ask("self_report", emotion="bored")["ok"]
        fail()
        eventually(lambda: not cyton.streaming, 12)  # sooner than MQTT's keep-alive would tell
        mend()
        eventually(lambda: cyton.streaming)
    assert "is paused by: no_broker" in desk.log
    last = tutor.ask("estimate")["result"]["emotion"]["seq"]
    eventually(lambda: {each["seq"] for each in tutor.emotions} >= set(range(last)))
    assert not any("twin" in status.get("alerts", ()) for status in tutor.heard("status"))


@pytest.mark.parametrize(("away", "protocol"), [("cable", "5"), ("uplink", "3.1.1")])
def test_a_stop_that_came_meanwhile_is_obeyed_before_anything_reopens(
    desk, tutor, cyton, cable, away, protocol
):
    desk.configure(desk.tables + QUICK, f'protocol = "{protocol}"')
    begin(desk, tutor, cyton)
    cable.cut = True
    if away == "uplink":
        desk.kill("uplink")
    eventually(lambda: not cyton.streaming)
    before = openings(desk)
    for _ in range(50):  # more than a broker sends at once
        tutor.send("estimate")
    tutor.send("pause")
    tutor.send("resume")  # late, and so it no longer holds
    cable.cut = False
    if away == "uplink":
        desk.start("uplink")
    tutor.status(paused_by=["tutor"])
    assert (openings(desk), cyton.streaming) == (before, False)


def test_a_lease_runs_out_and_only_a_fresh_renewal_reopens(desk, tutor, cyton):
    lesson = begin(desk, tutor, cyton, lease_s=3)
    status = tutor.status(paused_by=["lease"])
    consents = {"sensors": ["eeg"], "store": False, "pilot": False}
    assert status["terms"] == {"lesson": lesson, "lease_s": 3} | consents
    eventually(lambda: not cyton.streaming)
    late = tutor.ask("lesson.renew", lesson=lesson, offset_s=0)["result"]
    assert (late["subject"], late["paused_by"]) == ("ada", ["lease"])
    skewed = (datetime.now(UTC) - timedelta(minutes=2)).isoformat()
    fresh = {"lesson": lesson, "offset_s": late["offset_s"], "sent_at": skewed}
    assert tutor.ask("lesson.renew", **fresh)["result"]["paused_by"] == []
    assert tutor.ask("pause", lesson=lesson, sent_at=skewed)["ok"]
    refusal = tutor.ask("resume", lesson=lesson, sent_at=skewed)
    assert refusal["error"] == "stale"
    assert tutor.ask("resume", lesson=lesson, sent_at=refusal["now"])["ok"]


def test_an_empty_seat_pauses_until_resumed_or_replaced(desk, tutor, folder):
    ffmpeg("-f", "lavfi", "-i", "color=gray:s=320x240:r=10:d=60", folder / "wall.mkv")
    desk.configure('[camera]\ndriver = "recording"\nfile = "wall.mkv"\n[lesson]\nempty_seat_s = 2')
    desk.start("uplink", "sense")
    tutor.status(lesson="idle")
    tutor.ask("lesson.start", subject="ada", sensors=["camera"])
    eventually(
        lambda: tutor.status(paused_by=["empty_seat"])["sensors"]["camera"]["state"] == "closed"
    )
    assert tutor.ask("resume")["ok"]
    eventually(lambda: desk.log.count("paused by: empty_seat") == 2)
    lesson = tutor.ask("lesson.start", subject="bo")["result"]["lesson"]
    assert tutor.status(lesson="running")
    eventually(lambda: tutor.status()["terms"]["lesson"] == lesson)


def test_an_end_does_not_wait_behind_six_hundred_forgets(desk, tutor, cyton):
    begin(desk, tutor, cyton, store=True)
    for number in range(600):
        tutor.send("forget", subject=f"leaver-{number}", wait=False)
    assert tutor.ask("lesson.end")["ok"]
    eventually(lambda: not cyton.streaming)


def test_nothing_sensed_after_a_forget_is_published_on_reconnecting(desk, tutor, cyton, cable):
    desk.configure(desk.tables + "[outbox]\nhold_s = 10")
    begin(desk, tutor, cyton, lease_s=20)
    cable.cut = True
    eventually(lambda: b'"ada"' in desk.on_disk())
    heard, told = len(tutor.emotions), len(tutor.heard("status"))
    cable.cut = False
    eventually(lambda: any(s.get("outbox", {}).get("depth") for s in tutor.heard("status")[told:]))
    assert tutor.ask("lesson.end")["ok"]  # as a tutor would that has only now seen the unit
    census = msgspec.convert(tutor.ask("forget", subject="bo", census=True)["result"], Census)
    assert (census.may_hold("ada"), census.may_hold("cy")) == (True, False)  # by the outbox alone
    assert tutor.ask("forget", subjects=["ada", "bo"])["ok"]
    assert b'"ada"' not in desk.on_disk()
    tutor.ask("lesson.start", subject="next")
    eventually(lambda: tutor.emotions[heard:])
    assert {event["subject"] for event in tutor.heard("emotion")[heard:]} == {"next"}


def test_only_events_without_consent_to_store_expire_at_the_broker(desk, tutor, broker):
    desk.start("uplink", "sense")
    tutor.status(lesson="idle")
    with Subscription(broker.settings, "affectd/v1/+/+/emotion") as wire:
        said = {}
        for subject, store in [("kept", True), ("passing", False)]:
            tutor.ask("lesson.start", subject=subject, store=store)
            while subject not in said:
                message = wire.messages.get(timeout=30)
                said[json.loads(message.payload)["subject"]] = message.properties
            tutor.ask("lesson.end")
    assert {each.ContentType for each in said.values()} == {"application/cloudevents+json"}
    assert not hasattr(said["kept"], "MessageExpiryInterval")
    assert 7100 < said["passing"].MessageExpiryInterval <= 7203


@pytest.mark.parametrize(("protocol", "reads_status"), [("5", True), ("3.1.1", False)])
def test_twins_raise_an_alert_and_neither_senses_until_one_is_gone(
    desk, tutor, cyton, broker, folder, protocol, reads_status
):
    if not reads_status:  # as under the first release's access rules
        broker.allow("write #", "read +/+/+/+/command", "read +/+/+/+/reply")
    desk.configure(desk.tables + QUICK, f'protocol = "{protocol}"')
    desk.start("uplink", "sense")
    eventually(lambda: "connected to" in desk.log)
    eventually(lambda: tutor.ask("lesson.start", subject="ada", sensors=["eeg"])["ok"])
    eventually(lambda: cyton.streaming)
    shutil.copytree(
        folder / "state", folder / "clone/state", ignore=shutil.ignore_patterns("*.sock")
    )
    with closing(Desk(folder / "clone", broker)) as clone:
        clone.configure(QUICK, f'protocol = "{protocol}"')
        clone.start("uplink", "sense")
        for each in (desk, clone):
            eventually(lambda each=each: "another unit is also /school/desk" in each.log)
        eventually(lambda: not cyton.streaming)
        before = len(tutor.heard("reply"))
        eventually(lambda: tutor.send("pause") and tutor.heard("reply")[before:])
        assert {reply.get("error") for reply in tutor.heard("reply")[before:]} == {"twin"}
        if reads_status:
            tutor.status(alerts=["twin"])
    eventually(lambda: "connected to" in desk.log.rpartition("another unit")[2])
    assert not cyton.streaming
    assert tutor.ask("resume")["ok"]
    eventually(lambda: cyton.streaming)


def test_a_sites_own_broker_lets_twins_see_each_other(folder):
    with closing(School(folder)) as school, ExitStack() as stack:
        school.do("unit", "--unit", "desk")
        twins = [
            stack.enter_context(
                closing(
                    UnitSession(school.login("desk"), Address("school", "desk"), "card", Mock())
                )
            )
            for _ in range(2)
        ]

        def both_know():
            for each in twins:
                was_ready = each.ready
                each.step(True)
                if each.ready and not was_ready:
                    each.publish("status", Status(True, "0.1.0"))
            return all(each.twins.found(time.monotonic()) for each in twins)

        eventually(both_know)
        assert all(each.twins._can_read for each in twins)


def test_a_replacement_is_no_twin_and_cannot_confirm_for_the_card_before(desk, tutor, folder):
    def restarted():
        before = tutor.heard("status")[-1]["connection"] if tutor.heard("status") else "none"
        desk.start("uplink")
        eventually(lambda: tutor.status(online=True, lesson="idle")["connection"] != before)
        return tutor.status()["card"]

    desk.start("sense")
    old = restarted()
    desk.kill("uplink")
    assert tutor.status(online=False)["card"] == old
    assert restarted() == old
    assert tutor.ask("forget", subject="ada", card=old)["ok"]
    desk.processes["uplink"].send_signal(signal.SIGSTOP)  # a dead Pi leaves its status online
    with closing(Desk(folder / "spare", desk.broker)) as spare:
        spare.start("uplink", "sense")
        eventually(lambda: tutor.status(lesson="idle")["card"] != old)
        assert tutor.ask("forget", subject="ada", card=old)["error"] == "other_card"
        assert tutor.ask("forget", subject="ada", card=tutor.status()["card"])["ok"]
    assert not any("twin" in status.get("alerts", ()) for status in tutor.heard("status"))


@pytest.mark.parametrize("stuck_in", ["getaddrinfo", "TLS"])
def test_connecting_does_not_keep_events_from_being_stored(folder, monkeypatch, stuck_in):
    authority, _ = self_signed(folder, "authority")
    released, lookup = threading.Event(), socket.getaddrinfo
    if stuck_in == "getaddrinfo":
        monkeypatch.setattr(socket, "getaddrinfo", lambda *a: released.wait(60) and lookup(*a))
    with ExitStack() as stack:
        stack.callback(released.set)
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        settings = BrokerSettings(port=silent.getsockname()[1], ca_file=authority)
        config = Config(UnitSettings(state_dir=folder), settings)
        listener, sense = (stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(2))
        listener.bind(str(config.unit.socket_path))
        listener.listen()
        sense.connect(str(config.unit.socket_path))
        sense.sendall(msgspec.json.encode(observations(1)[0]) + b"\n")
        outbox = stack.enter_context(closing(SafeOutbox(config.unit.outbox_path, config.outbox)))
        uplink = stack.enter_context(closing(Uplink(config, listener, outbox, Wakeup())))
        eventually(lambda: uplink.step() or outbox.outbox.health.depth)
        assert not uplink._session.connection.fault  # the first attempt is still under way
