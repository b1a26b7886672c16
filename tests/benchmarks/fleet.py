"""A simulated fleet through Mosquitto: losses, latency, one client's top rate, and shared work.

    python tests/benchmarks/fleet.py [latency] [rate] [workers] [--seconds 30] [--units 1000]

Broker, fleet and clients all run on this machine, over loopback without TLS.
"""

import argparse
import asyncio
import itertools
import json
import math
import multiprocessing
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parents[1]))

from affectd.commanding.permit import Permit
from affectd.protocol.events import envelope
from affectd.protocol.labels import SensorKind
from affectd.tutor import Address, AsyncClient, Client, commands, partition
from affectd.tutor.simulator.lesson import SimulatedLesson
from support.mosquitto import Mosquitto
from support.programs import AFFECTD

EVENTS, TARGET_PER_S = 50_000, 10_000
WORKERS = 4


def listen(address, units, ready, results):
    """One worker, in a process of its own. A unit rounds `time` down, so ages err high."""
    seqs, ages_ms, marks = defaultdict(list), [], Counter()
    with Client(address, units=units) as client:
        ready.wait()
        first = next(client.events())
        started_s = time.process_time()
        for delivery in (each for part in ([first], client.events(3)) for each in part):
            event = delivery.event
            ages_ms.append(1000 * (time.time() - event.time.timestamp()))
            seqs[event.data.lesson].append(event.data.seq)
            marks.update(missed=delivery.missed, late=delivery.late)
    results.put((dict(seqs), ages_ms, marks, time.process_time() - started_s))


def fleet(broker, args, shares):
    ready, results = multiprocessing.Barrier(len(shares) + 1), multiprocessing.Queue()
    for share in shares:
        arguments = broker.address, share, ready, results
        multiprocessing.Process(target=listen, args=arguments, daemon=True).start()
    ready.wait()
    size = ["--units", str(args.units), "--seconds", str(args.seconds)]
    output = subprocess.check_output([*AFFECTD, "simulate", "--broker", broker.address, *size])
    seqs, ages_ms, marks, cpu_s = zip(*(results.get(timeout=60) for _ in shares), strict=True)
    lessons = [each for worker in seqs for each in worker.items()]
    got = Counter((lesson, seq) for lesson, heard in lessons for seq in heard)
    ages = sorted(age for worker in ages_ms for age in worker)
    return {
        "sent": json.loads(output.splitlines()[-1])["sent"],
        "received": len(got),
        "doubled": got.total() - len(got),
        "lessons_out_of_order": sum(heard != list(range(len(heard))) for _, heard in lessons),
        **sum(map(Counter, marks), Counter()),
        "per_worker": [len(worker) for worker in ages_ms],
        **{f"p{p}_ms": round(ages[(len(ages) - 1) * p // 100], 1) for p in (50, 99, 100)},
        "client_cpu_share": round(sum(cpu_s) / args.seconds, 3),
    }


def latency(broker, args):
    yield fleet(broker, args, [None])


def workers(broker, args):
    units = [Address("local", f"sim-{number + 1:04}") for number in range(args.units)]
    yield fleet(broker, args, partition(units, WORKERS))


def packets(units):
    """Ready-made MQTT packets, so that the publisher takes little of the processor."""
    now, rng = datetime.now(UTC), random.Random(0)
    start = commands.StartLesson("start", now, "learner", tuple(SensorKind))
    lessons = [
        (
            Address("local", f"sim-{n:04}"),
            SimulatedLesson(start, Permit(start, 0, math.inf), time.monotonic, rng, {}),
        )
        for n in range(units)
    ]
    for count in range(EVENTS):
        unit, lesson = lessons[count % units]
        event = envelope(unit, "learner", now, lesson.next_event(count // units + 1.0))
        topic, mid = unit.topic("emotion").encode(), (count % 65535 + 1).to_bytes(2)
        body = len(topic).to_bytes(2) + topic + mid + msgspec.json.encode(event)
        yield bytes([0x32, len(body) % 128 + 128, len(body) // 128]) + body


def pour(port, ready_made, per_s):
    with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rb") as answers:
        link.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        acks = threading.Thread(target=answers.read, args=(4 + 4 * len(ready_made),))
        acks.start()
        began_s = time.monotonic()
        for first in range(0, len(ready_made), 10):
            time.sleep(max(0, began_s + first / per_s - time.monotonic()))
            link.sendall(b"".join(ready_made[first : first + 10]))
        acks.join()


def plain(settings, begin):
    with Client(settings, session="bench") as client:
        begin()
        return sum(not each.missed for each in itertools.islice(client.events(10), EVENTS))


def with_asyncio(settings, begin):
    async def main():
        whole = 0
        async with AsyncClient(settings, session="bench") as client:
            begin()
            async for delivery in client.events(10):
                whole += not delivery.missed
                if whole == EVENTS:
                    break
        return whole

    return asyncio.run(main())


def rate(broker, args):
    """First a backlog, as fast as the client can; then events that arrive live at the target."""
    ready_made = list(packets(args.units))
    ways = [("5", plain), ("5", with_asyncio), ("3.1.1", plain)]
    for offered, (protocol, how) in itertools.product((math.inf, TARGET_PER_S), ways):
        settings = replace(broker.settings, protocol=protocol)
        publisher = multiprocessing.Process(target=pour, args=(broker.port, ready_made, offered))
        if backlog := offered == math.inf:
            with Client(settings, session="bench"):
                pass
            publisher.run()
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        received = how(settings, (lambda: None) if backlog else publisher.start)
        wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
        yield {
            "offered_per_s": "backlog" if backlog else offered,
            "mqtt": protocol,
            "client": how.__name__,
            "sent": EVENTS,
            "received": received,
            "events_per_s": round(received / wall_s),
            "events_per_cpu_s": round(received / cpu_s),
        }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (latency, rate, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    for name in options.parts or parts:
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Mosquitto(Path(folder), Mosquitto.AS_SHIPPED)) as mosquitto,
        ):
            mosquitto.start()
            for result in parts[name](mosquitto, options):
                print(json.dumps({"benchmark": name} | result), flush=True)
