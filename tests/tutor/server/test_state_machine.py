"""Mixes consent, pauses, outages, crashes, a full disk and clock jumps, in simulated time.

The tutor is the real Hub with its real files, and each unit has the real lesson logic and gate.
Only the broker and the learner's page are stand-ins.
"""

import asyncio
import math
import random
import selectors
import sqlite3
from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import msgspec
import pytest

from affectd.commanding.admission import Admission, vouched
from affectd.common import retention
from affectd.mqtt.settings import BrokerSettings
from affectd.protocol import commands
from affectd.protocol.status import Status
from affectd.tutor import Address, Delivery, NoReplyError
from affectd.tutor.client.commands import make_command
from affectd.tutor.server import hub as hub_module
from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.messenger import RefusedError
from affectd.tutor.server.settings import Settings, Storage
from affectd.tutor.server.storage import archive
from affectd.tutor.server.storage.roster import Consent, Learner
from affectd.tutor.simulator.dispatcher import SimulatedDispatcher
from support.clocks import Clocks

SUBJECTS = [f"p-{number}" for number in range(12)]
# Each round takes one of each, so that a stop usually meets a fault.
BEGINNINGS = ["start", "start", "start", "consent", "stranger"]
FAULTS = ["link", "broker", "crash", "disk", "clock", "reboot", "nothing"]
STOPS = ["pause", "pause", "withdraw", "withdraw", "end", "unstore", "forget", "unit restart"]
TICK_S, LEASE_BOUND_S, IN_REACH_BOUND_S, LAST_WORDS_S = 0.5, 20, 12, 3


class SkippingSelector(selectors.DefaultSelector):
    """Moves the clock on where another would wait."""

    def __init__(self, clocks):
        super().__init__()
        self._clocks = clocks

    def select(self, timeout=None):
        self._clocks.true_s += timeout + 1e-6
        return []


class Inline(Executor):
    def __init__(self, *_):
        pass

    def submit(self, work, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except sqlite3.Error as error:
            future.set_exception(error)
        return future


@dataclass
class Truth:
    """What was really said about a lesson, and when."""

    subject: str
    sensors: tuple
    store: bool
    code: str = ""  # none if someone else started it, or the teacher was never told that it began
    stops: list = field(default_factory=list)  # [from, until, seconds of last words]
    erased: bool = False
    wrong_s: float = 0  # the tutor's clock, as it began
    blurred: bool = False  # the tutor restarted after its clock had jumped
    unsaved: bool = False  # the tutor crashed with a full disk, while this lesson was on
    pressed_s: float | None = None  # a Pause that the page still holds

    def stopped_for_s(self, at_s):
        return max([-math.inf, *(at_s - a - slack for a, b, slack in self.stops if at_s < b)])


class Unit:
    def __init__(self, world, number):
        self.world, self.address = world, Address("school", f"desk-{number}")
        self.linked, self.wrong_s, self.gate = True, 0, Admission()
        self.lessons = SimulatedDispatcher(self.address, world.seed, world.now, self.date)
        self.reported, self.report_s, self.in_reach_s = None, 0, 0

    def date(self):
        return datetime.fromtimestamp(self.world.clocks.true_s + self.wrong_s, UTC)

    def answer(self, command):
        let_in = self.gate.lets_in(msgspec.json.encode(command), self.world.now(), self.date())
        if not isinstance(let_in, commands.Command):
            return let_in
        reply = vouched(let_in, self.lessons.obey(let_in), "card", twin=False)
        if isinstance(started := reply.result, commands.Started):
            truth = Truth(command.subject, started.sensors, command.store)
            self.world.truths.setdefault(started.lesson, truth)
        return reply

    def step(self):
        world, lessons, now_s = self.world, self.lessons, self.world.now()
        online = self.linked and world.broker_up
        if online:
            lessons.contact_until_s = now_s + commands.NO_BROKER_S
        if not (online and world.hub):
            self.in_reach_s = now_s
        lessons.step()
        for event in lessons.outbox:
            world.sensed.setdefault((event.data.lesson, event.data.seq), self.when(event))
        while online and lessons.outbox:
            world.queue.append((self.address, lessons.outbox.popleft()))
        said = {"terms": lessons.terms, "paused_by": lessons.paused_by, "lesson": lessons.phase}
        status = Status(online, "1", card="card", **(said if online else {}))
        if world.broker_up and (status != self.reported or now_s > self.report_s + 30):
            self.reported, self.report_s = status, now_s
            world.news[self.address] = status

    def when(self, event):
        current = self.lessons.current
        own = current and current.id == event.data.lesson
        return current.permit.origin_s + event.data.offset_s if own else self.world.now()


class World:
    """Also the tutor's client, with the broker behind it."""

    broker = BrokerSettings()

    def __init__(self, seed, folder):
        self.seed, self.rng, self.folder, self.clocks = seed, random.Random(seed), folder, Clocks()
        self.units = [Unit(self, number) for number in range(2)]
        self.broker_up, self.disk_full, self.hub, self.tasks = True, False, None, []
        self.queue, self.taken, self.news, self.databases = [], 0, {}, []
        self.truths, self.sensed, self.consents, self.was_open = {}, {}, {}, {}
        self.lawful_s, self.on_since_disk_filled = {}, set()

    def now(self):
        return self.clocks.true_s

    connected = can_send = property(lambda self: self.broker_up)

    async def send(self, address, kind, /, timeout_s, **arguments):
        unit = next(each for each in self.units if each.address == address)
        sent_at = datetime.fromtimestamp(self.clocks.time(), UTC)
        command, until_s = (
            make_command(kind, {"sent_at": sent_at} | arguments),
            self.now() + timeout_s,
        )
        while self.now() < until_s:
            await asyncio.sleep(0.01)
            reply = (
                unit.linked and self.broker_up and self.rng.random() > 0.05 and unit.answer(command)
            )
            if reply and reply.now:
                command = msgspec.structs.replace(command, sent_at=reply.now)
            elif reply and self.rng.random() > 0.05:
                return reply
            else:
                await asyncio.sleep(1.5)
        raise NoReplyError("no reply")

    async def events(self):
        while True:
            while self.broker_up and self.taken < len(self.queue):
                (unit, event), self.taken = self.queue[self.taken], self.taken + 1
                late = self.now() - self.sensed[event.data.lesson, event.data.seq] > 5
                yield Delivery(event, unit, late=late)
            await asyncio.sleep(TICK_S)

    async def statuses(self):
        self.news |= {unit.address: unit.reported for unit in self.units if unit.reported}
        while True:
            while self.broker_up and self.news:
                yield self.news.popitem()
            await asyncio.sleep(TICK_S)

    def overhear_tasks(self, _):
        """No other program sends outcomes here."""

    def ack(self, *deliveries):
        acked = {each.event.id for each in deliveries}
        left = [each for each in self.queue if each[1].id not in acked]
        self.queue, self.taken = left, self.taken - (len(self.queue) - len(left))

    def in_background(self, work):
        async def refusable():
            with suppress(RefusedError, sqlite3.Error):
                await work

        self.tasks.append(asyncio.create_task(refusable()))

    def set_disk(self, full):
        self.disk_full = full
        for db in self.databases:
            with suppress(sqlite3.ProgrammingError):  # it is closed
                db.execute(f"PRAGMA query_only = {full:d}")

    def start_tutor(self):
        self.stack, self.taken = ExitStack(), 0
        self.pages_from_s = self.now() + 1  # a page takes a moment to find that it is back
        self.hub = hub_module.Hub(
            Settings(storage=Storage(self.folder)), self.broker, "+", self.stack
        )
        self.set_disk(self.disk_full)
        for truth in self.truths.values():
            truth.blurred |= truth.wrong_s != self.clocks.wrong_s
        self.in_background(self.hub.work())

    async def crash(self):
        for task in self.tasks:
            task.cancel()
        for task in self.tasks:
            with suppress(asyncio.CancelledError):
                await task
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        for lesson in self.on_since_disk_filled:
            self.truths[lesson].unsaved = True
        was_full = self.disk_full
        self.set_disk(True)  # nothing is written on the way out
        self.stack.close()
        self.hub, self.tasks, self.disk_full = None, [], was_full

    async def seat(self, subject, unit):
        lesson = await self.hub.conductor.start(subject, unit.address.unit, minutes=3)
        self.hub.save_lessons()
        truth = self.truths[lesson.record.id]
        truth.code, truth.wrong_s = lesson.record.code, self.clocks.wrong_s
        assert self.consents[subject].covers(truth.sensors, truth.store)

    def change_consent(self, subject, consent):
        """None forgets. A consent that is given counts only if the disk takes it."""
        before, conductor = self.consents.get(subject, Consent()), self.hub.conductor
        for truth in (each for each in self.truths.values() if each.subject == subject):
            truth.erased |= not consent or before.store > consent.store
            if truth.code and not (consent and consent.covers(truth.sensors, truth.store)):
                truth.stops.append([self.now(), math.inf, 0])
        after = consent or Consent()
        if self.disk_full:
            after = Consent(*map(min, *map(msgspec.structs.astuple, (before, after))))
        if subject in self.consents or not (self.disk_full and consent):
            self.consents[subject] = after
        learners = [Learner(subject, consent=consent)]
        self.in_background(conductor.save(learners, "t") if consent else conductor.forget(subject))

    async def tell_pause(self, truth, lesson):
        if await self.hub.conductor.pause(lesson, self.now() - truth.pressed_s):
            truth.pressed_s = None

    async def act(self, move, unit, subject):
        rng, hub = self.rng, self.hub
        truth = unit.lessons.current and self.truths[unit.lessons.current.id]
        subject = truth.subject if truth and move != "start" else subject
        lesson = hub and truth and hub.room.by_code.get(truth.code)
        paused = truth and any(b == math.inf for _, b, _ in truth.stops)
        given = self.consents.get(subject, Consent())
        match move:
            case "start" if hub:
                self.in_background(self.seat(subject, unit))
            case "consent" if hub:
                self.change_consent(subject, Consent(True, True, False, rng.random() < 0.8))
            case "withdraw" if hub:
                self.change_consent(subject, msgspec.structs.replace(given, microphone=False))
            case "unstore" if hub:
                self.change_consent(subject, msgspec.structs.replace(given, store=False))
            case "forget" if hub:
                self.change_consent(subject, None)
            case "end" if lesson:
                truth.stops.append([self.now(), math.inf, LAST_WORDS_S])
                self.in_background(hub.conductor.end([lesson]))
            case "pause" if truth and truth.code and not paused:
                truth.stops.append([self.now(), math.inf, 0])
                truth.pressed_s = self.now()
            case "resume" if lesson and not truth.pressed_s:
                if self.broker_up and hub.room.units.online(unit.address):
                    truth.stops = [[a, min(b, self.now()), slack] for a, b, slack in truth.stops]
                self.in_background(hub.conductor.resume(lesson))
            case "stranger" if unit.linked and self.broker_up:
                terms = {"subject": subject, "sensors": ["microphone"], "sent_at": unit.date()}
                unit.answer(make_command(commands.StartLesson, terms))
                unit.in_reach_s = self.now()
            case "link":
                unit.linked = False
            case "broker":
                self.broker_up = False
            case "crash" if hub:
                await self.crash()
            case "reboot" if hub:
                await self.crash()
                self.start_tutor()
            case "disk":
                self.set_disk(True)
            case "unit restart":
                unit.lessons.end()
            case "clock":
                self.clocks.wrong_s = rng.choice([-120, 120, 400 * 86400, -400 * 86400])
                unit.wrong_s = rng.choice([-120, 0, 120])
            case "mend":
                self.mend()

    def mend(self):
        self.broker_up = True
        for unit in self.units:
            unit.linked = True
        self.set_disk(False)
        self.on_since_disk_filled.clear()
        if not self.hub:
            self.start_tutor()

    def check_sensors(self, unit):
        lesson, now_s = unit.lessons.current, self.now()
        if lesson and self.disk_full:
            self.on_since_disk_filled.add(lesson.id)
        if not unit.lessons.open:
            self.was_open[unit] = None
            return
        truth, consent = self.truths[lesson.id], self.consents.get(lesson.subject)
        stopped_s = max([-math.inf, *(now_s - a for a, b, _ in truth.stops if now_s < b)])
        assert stopped_s <= LEASE_BOUND_S
        assert min(stopped_s, now_s - unit.in_reach_s) <= IN_REACH_BOUND_S
        assert stopped_s <= 2 * TICK_S or self.was_open.get(unit) == lesson.id, "it opened again"
        self.was_open[unit] = lesson.id
        if consent is None or consent.covers(truth.sensors, False):
            self.lawful_s[lesson.id] = now_s
        since_s = max(unit.in_reach_s, self.lawful_s.setdefault(lesson.id, now_s))
        assert now_s - since_s <= IN_REACH_BOUND_S, "open without consent"

    async def wait(self, seconds):
        for _ in range(round(seconds / TICK_S)):
            for truth in self.truths.values() if self.now() > self.pages_from_s else ():
                if (
                    truth.pressed_s
                    and self.hub
                    and (lesson := self.hub.room.by_code.get(truth.code))
                ):
                    self.in_background(self.tell_pause(truth, lesson))
            await asyncio.sleep(TICK_S)
            for unit in self.units:
                unit.step()
                self.check_sensors(unit)

    async def play(self):
        self.start_tutor()
        for subject in SUBJECTS:
            self.change_consent(subject, Consent(True, True, False, True))
        pick = self.rng.choice
        for _ in range(12):
            unit, subject = pick(self.units), pick(SUBJECTS)
            faults = [pick(FAULTS) for _ in range(3)]
            moves = [pick(BEGINNINGS), *faults[:2], pick(STOPS), faults[2], "mend", "resume"]
            for move in [*moves, pick(["end", "end", "nothing"])]:
                await self.wait(pick([0.5, 1, 2, 5, 10, 25]))
                await self.act(move, unit, subject)
        self.mend()
        await self.wait(45)
        assert not self.hub.school.erasures.listed
        until_s = self.now() - 5
        query = "SELECT id, seq FROM events JOIN lessons USING (key)"
        stored = set(await self.hub.room.stored.call(lambda h: h.db.execute(query).fetchall()))
        await self.crash()
        return stored, until_s


def in_simulated_time(world, story, monkeypatch):
    connect = sqlite3.connect

    def connect_unsynced(path):
        db = connect(path)
        db.execute("PRAGMA synchronous = OFF")
        world.databases += [db] * (path != ":memory:")
        return db

    monkeypatch.setattr(sqlite3, "connect", connect_unsynced)
    monkeypatch.setattr(archive, "ThreadPoolExecutor", Inline)
    monkeypatch.setattr(retention, "time", world.clocks)
    monkeypatch.setattr(hub_module, "AsyncClient", lambda *_, **__: world)
    monkeypatch.setattr(
        hub_module, "Classroom", partial(Classroom, clock=world.now, date_s=world.clocks.time)
    )
    loop = asyncio.SelectorEventLoop(SkippingSelector(world.clocks))
    loop.time, faults = world.now, []
    loop.set_exception_handler(lambda _, fault: faults.append(fault))
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        outcome = runner.run(story())
    assert not faults
    return outcome


def test_a_start_that_is_still_being_repeated_is_given_up_at_a_withdrawal(tmp_path, monkeypatch):
    async def story():
        world.start_tutor()
        world.change_consent("ada", Consent(microphone=True))
        await world.wait(2)
        unit.linked = False  # which the tutor has yet to learn
        world.in_background(world.seat("ada", unit))
        await world.wait(5)
        assert unit.address in world.hub.room.starting
        world.change_consent("ada", Consent())
        await world.wait(5)
        unit.linked = True
        await world.wait(30)
        await world.crash()

    world = World(0, tmp_path)
    unit = world.units[0]
    in_simulated_time(world, story, monkeypatch)
    assert not world.truths  # no lesson ever began


@pytest.mark.parametrize("seed", range(12))
def test_no_sensor_is_open_and_nothing_is_stored_beyond_the_bounds_and_nothing_is_lost(
    seed, tmp_path, monkeypatch
):
    world = World(seed, tmp_path)
    stored, until_s = in_simulated_time(world, world.play, monkeypatch)
    assert world.sensed
    for (lesson, seq), at_s in world.sensed.items():
        truth, kept = world.truths[lesson], (lesson, seq) in stored
        slack_s = LEASE_BOUND_S if truth.blurred or truth.unsaved else 0.1
        if not truth.store or truth.erased or truth.stopped_for_s(at_s) > slack_s:
            assert not kept, (truth, at_s)
        elif truth.code and not truth.unsaved and at_s < until_s:
            assert kept or any(a - 2 < at_s < b for a, b, _ in truth.stops), (truth, at_s)
