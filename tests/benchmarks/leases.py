"""Whether the tutor keeps a large site's leases going: at rest, swamped by pages, and erasing.

Every lesson is stored. The broker, the simulated units and the server share this machine.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from affectd.tutor import Client
from support.large_site import enrol, idle_units, start_lessons, tutor
from support.programs import eventually
from support.usage import cpu_s

LEAVERS, SWAMPING_PAGES = 600, 3


@contextmanager
def measured(server, broker, name):
    with ThreadPoolExecutor(1) as thread, Client(broker.settings, listen=False) as client:
        lapsed = thread.submit(lambda: {u for u, s in client.statuses() if "lease" in s.paused_by})
        before = time.monotonic(), cpu_s(server.process.pid), server.teacher("history")["events"]
        yield
        after = time.monotonic(), cpu_s(server.process.pid), server.teacher("history")["events"]
    took_s, used_s, events = (b - a for a, b in zip(before, after, strict=True))
    print(
        f"{name}: {took_s:.0f} s; server CPU {used_s:.1f} s; {events:,.0f} events stored; "
        f"{len(lapsed.result())} leases lapsed; load {os.getloadavg()[0]:.1f}",
        flush=True,
    )


def load_roster(server, prefix, count, store):
    rows = "".join(f"{prefix} {n},{prefix}-{n},yes,{store}\n" for n in range(1, count + 1))
    server.teacher("load_roster?apply=true", f"name,pseudonym,microphone,store\n{rows}")


def run(server, broker, units, seconds):
    def swamp(until_s):
        while time.monotonic() < until_s:
            server.request("/api/teacher/glance")

    def erase_leavers(prefix, name):
        load_roster(server, prefix, LEAVERS, "yes")  # new ones: no file can undo a withdrawal
        with measured(server, broker, f"erasing {LEAVERS} leavers {name}"):
            load_roster(server, prefix, LEAVERS, "no")
            eventually(lambda: not server.teacher("forgetting")["waiting"], 300, every_s=2)

    erase_leavers("early", "on idle units")
    seats = enrol(server, units, "microphone")  # with a camera, a seat may be found empty
    with measured(server, broker, f"starting {units:,} lessons"):
        start_lessons(server, seats)
    with measured(server, broker, "at rest"):
        time.sleep(seconds)
    erase_leavers("late", "during the lessons")
    with measured(server, broker, "swamped by pages"), ThreadPoolExecutor() as threads:
        list(threads.map(swamp, [time.monotonic() + seconds] * SWAMPING_PAGES))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=20)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        tutor(Path(name), args.units) as (server, broker),
        idle_units(server, broker, args.units),
    ):
        run(server, broker, args.units, args.seconds)


if __name__ == "__main__":
    main()
