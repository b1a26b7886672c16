"""Stops one of three RabbitMQ nodes during lessons, and counts what is lost, repeated or late.

    python tests/benchmarks/district.py [leader] [other] [silent] [--units 200] [--every-s 5]

`leader` kills the node that leads a tutor's queue of events, and `other` one that leads none.
`silent` freezes the leader, as a power cut would. Each stop gets a new cluster.

There are two sites, each with a tutor that leases its lessons and acknowledges twice a second, as
the reference tutor does. Every unit has its own certificate and session. All runs on this machine.
Leases cost the most. With `--leased` under 1, the other units only send events, and ping less.
"""

import argparse
import asyncio
import json
import logging
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from affectd.common.errors import BrokerError
from affectd.protocol.commands import LEASE_S, RENEW_EVERY_S
from affectd.tutor import AsyncClient, commands
from affectd.tutor.client.overtaking import Overtakers
from affectd.tutor.client.sequence import Sequencer
from affectd.tutor.simulator import fleet as simulated
from affectd.tutor.simulator.dispatcher import SimulatedDispatcher
from support import usage
from support.programs import eventually
from support.rabbitmq import District

SITES = ("north", "south")
LATE_S = 2.0
MEASURE_S, AFTER_S = 10, 30
_STARTS_AT_ONCE = 20


class Signals:
    """What the processes of one run share."""

    def __init__(self):
        self.start, self.sensing, self.finish, self.drained = (
            multiprocessing.Event() for _ in range(4)
        )
        self.reports, self.processes = multiprocessing.Queue(), []

    def wait_for(self, count):
        def arrived():
            assert not any(each.exitcode for each in self.processes), "a process has failed"
            return not self.reports.empty()

        return [eventually(arrived, 900, 0.2) and self.reports.get() for _ in range(count)]


class Desks(simulated.Fleet):
    """Units that ping as often as real ones do, and note when each was last connected."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.ready_s, self.paused = {}, set()

    def _check_start(self, _batch, deadline_s):
        """Like real units, they try again if a busy node fails to make their queue."""
        assert time.monotonic() < deadline_s, "the units cannot connect"

    def _step(self, index, readable):
        unit = self._units[index]
        unit.session.check_contact(3 if (terms := unit.lessons.terms) and terms.lease_s else 10)
        super()._step(index, readable)
        self.ready_s[index] = unit.session.ready_s
        if unit.lessons.paused_by:
            self.paused.add(index)


def run_units(district, site, units, every_s, signals):
    made, observe, sensing = Counter(), SimulatedDispatcher._observe, threading.Event()

    def observe_less_often(self, lesson):
        if sensing.is_set() and (self._next_offset_s + hash(self._address)) % every_s == 0:
            made[self._address.unit] += 1
            observe(self, lesson)

    SimulatedDispatcher._observe = observe_less_often
    simulated._CONNECT_S = simulated.PATIENCE_S = 180  # on a machine that has too much to do
    simulated._CONNECTING_AT_ONCE = 10
    logins = {unit: district.login(site, unit) for unit in units}
    desks = Desks(logins[units[0]], len(units), site=site, idle=True, logins=logins)
    with simulated.running(desks):
        signals.reports.put(None)
        signals.sensing.wait()
        sensing.set()
        signals.finish.wait()
        sensing.clear()
        ready_s, paused = list(desks.ready_s.values()), len(desks.paused)
    signals.reports.put({"made": made, "ready_s": ready_s, "paused": paused, "site": site})


def counting(owner, name, counts, key, when):
    method, counts[key] = getattr(owner, name), 0

    def counted(*arguments):
        counts[key] += when(result := method(*arguments))
        return result

    setattr(owner, name, counted)


async def teach(client, unit, slots, lease_s, started):
    """Starts a lesson, and renews any lease for ever."""
    terms = {"subject": "learner", "sensors": ["microphone"], "lease_s": lease_s}
    async with slots:  # as the reference tutor does: repeats of slow starts would swamp the nodes
        reply = await client.send(unit, commands.StartLesson, timeout_s=60, **terms)
    lesson = reply.result.lesson
    started.append(began_s := time.monotonic())
    await asyncio.sleep(random.uniform(0, RENEW_EVERY_S))
    while lease_s:
        due = asyncio.create_task(asyncio.sleep(RENEW_EVERY_S))
        with suppress(BrokerError):
            offset_s = time.monotonic() - began_s
            await client.send(
                unit, commands.Renew, lesson=lesson, offset_s=offset_s, timeout_s=RENEW_EVERY_S
            )
        await due


async def tutor(district, site, units, leased, signals):
    counts, seqs, delays, unacked, started = Counter(), defaultdict(list), [], [], []
    counting(Sequencer, "take", counts, "repeats_dropped", lambda delivery: delivery is None)
    counting(Overtakers, "hold", counts, "waited_for_overtaken", bool)

    async def listen():
        async for delivery in client.events():
            event = delivery.event
            seqs[delivery.unit.unit].append(event.data.seq)
            delays.append((time.monotonic(), time.time() - event.time.timestamp()))
            counts.update(missed=delivery.missed, from_another_site=delivery.unit.site != site)
            unacked.append(delivery)

    async def acknowledge():
        while True:
            await asyncio.sleep(0.5)
            client.ack(*unacked)
            unacked.clear()

    config = district.config(site)
    async with AsyncClient.from_config(config, session="tutor", manual_ack=True) as client:
        tasks = [asyncio.create_task(each) for each in (listen(), acknowledge())]
        signals.reports.put(None)
        await asyncio.to_thread(signals.start.wait)
        lessons, slots = [], asyncio.Semaphore(_STARTS_AT_ONCE)
        for at, unit in enumerate(units):
            lease_s = LEASE_S if at < leased * len(units) else None
            lessons.append(asyncio.create_task(teach(client, unit, slots, lease_s, started)))
        while len(started) < len(units):
            await asyncio.sleep(0.2)
            await asyncio.gather(*(each for each in lessons if each.done()))  # raises any failure
        signals.reports.put(None)
        await asyncio.to_thread(signals.drained.wait)
        for task in lessons:
            task.cancel()
        heard = -1
        while heard < len(delays):
            heard = len(delays)
            await asyncio.sleep(3)
        for task in tasks:
            task.cancel()
    signals.reports.put({"seqs": dict(seqs), "delays": delays, "counts": counts, "site": site})


def cores(groups):
    """The CPU that each group of processes uses, in cores, over the next few seconds."""

    def used():
        return {
            name: sum(usage.cpu_s(each.pid) for each in group) for name, group in groups.items()
        }

    before = used()
    time.sleep(MEASURE_S)
    return {name: round((s - before[name]) / MEASURE_S, 3) for name, s in used().items()}


def memory_mb(nodes):
    return round(sum(usage.memory_mb(node.pid) for node in nodes))


def choose(district, stop):
    leaders, queue = [], "mqtt-subscription-affectd-tutor/tutorqos1"
    for site in SITES:
        find = (
            f'Name = rabbit_misc:r(<<"{site}">>, queue, <<"{queue}">>),'
            "{ok, Q} = rabbit_amqqueue:lookup(Name), element(2, amqqueue:get_pid(Q))."
        )
        leaders.append(district.nodes[0].control("eval", find)[0][0].strip("'").partition("@")[2])
    wanted = (lambda host: host not in leaders) if stop == "other" else leaders[0].__eq__
    return next(node for node in district.nodes if wanted(node.host))


def outcome(fleets, tutors, stopped_s):
    made = {(each["site"], unit): n for each in fleets for unit, n in each["made"].items()}
    seqs = {(each["site"], unit): s for each in tutors for unit, s in each["seqs"].items()}
    delays = [pair for each in tutors for pair in each["delays"]]
    before = sorted(delay_s for at_s, delay_s in delays if at_s < stopped_s)
    late_at_s = [at_s - stopped_s for at_s, s in delays if at_s > stopped_s and s > LATE_S]
    moved_s = [s - stopped_s for each in fleets for s in each["ready_s"] if s > stopped_s]
    return {
        "events": sum(made.values()),
        "lost": sum(len(set(range(n)) - set(seqs.get(unit, ()))) for unit, n in made.items()),
        "delivered_twice": sum(len(heard) - len(set(heard)) for heard in seqs.values()),
        "lessons_out_of_order": sum(heard != sorted(heard) for heard in seqs.values()),
        **{k: sum(each["counts"][k] for each in tutors) for k in tutors[0]["counts"]},
        **{f"before_p{p}_ms": round(1000 * before[len(before) * p // 100]) for p in (50, 99)},
        "units_moved": len(moved_s),
        "all_units_back_s": round(max(moved_s, default=0), 1),
        "last_late_event_s": round(max(late_at_s, default=0), 1),
        "longest_delay_s": round(max(delay_s for _, delay_s in delays), 1),
        "lessons_paused": sum(each["paused"] for each in fleets),
    }


def run(district, units, stop, options):
    signals, began_s, found = Signals(), time.monotonic(), {}

    def launch(target):
        processes = [multiprocessing.Process(target=target, args=[s], daemon=True) for s in SITES]
        for process in processes:
            process.start()
        signals.processes += processes
        signals.wait_for(len(SITES))
        return processes

    def note(what):
        print(f"{time.monotonic() - began_s:4.0f} s: {what}", file=sys.stderr, flush=True)

    district.start()
    note("the cluster is up")
    groups = {"nodes": district.nodes}
    groups["tutors"] = launch(
        lambda site: asyncio.run(tutor(district, site, units, options.leased, signals))
    )
    found["nodes_mb_empty"] = memory_mb(district.nodes)
    groups["units"] = launch(
        lambda site: run_units(district, site, units, options.every_s, signals)
    )
    note("the units are connected")
    time.sleep(MEASURE_S / 2)  # for the new queues to settle
    found["cores_idle"] = cores(groups)
    signals.start.set()
    signals.wait_for(len(SITES))
    found["cores_leases"] = cores(groups)
    victim = choose(district, stop)
    signals.sensing.set()
    found["cores_leases_and_events"] = cores(groups)
    found["nodes_mb"], found["load"] = memory_mb(district.nodes), round(os.getloadavg()[0], 1)
    note(f"stopping {victim.host}, after {found}")
    stopped_s = time.monotonic()
    victim.freeze() if stop == "silent" else victim.kill()
    time.sleep(options.after_s)
    signals.finish.set()
    fleets = signals.wait_for(len(SITES))
    signals.drained.set()
    return outcome(fleets, signals.wait_for(len(SITES)), stopped_s) | found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stops", nargs="*", metavar="STOP", help="leader, other or silent")
    parser.add_argument("--units", type=int, default=200, help="in both sites together")
    parser.add_argument("--every-s", type=int, default=5, help="between a unit's events")
    parser.add_argument("--leased", type=float, default=1, help="the share of lessons, 0 to 1")
    parser.add_argument("--after-s", type=float, default=AFTER_S, help="of lessons after the stop")
    options = parser.parse_args()
    if not set(options.stops) <= {"leader", "other", "silent"}:
        parser.error("a stop is leader, other or silent")
    logging.disable(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the nodes are stopped
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    ids = [f"sim-{number + 1:04}" for number in range(options.units // len(SITES))]
    for name in options.stops or ["leader"]:
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(District(Path(folder), dict.fromkeys(SITES, ids))) as cluster,
        ):
            size = {
                "units": len(ids) * len(SITES),
                "every_s": options.every_s,
                "leased": options.leased,
            }
            result = run(cluster, ids, name, options)
            print(json.dumps({"benchmark": name} | size | result), flush=True)
