"""The tutor with too little CPU: how soon a report reaches its tile, and whether leases hold.

Every learner's page is open, and one teacher follows them all. The server is made so many times
slower, by stopping and continuing it. The broker and the simulated units run at full speed.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from affectd.tutor import Client
from support.large_site import enrol, idle_units, learners_pages, start_lessons, tutor
from support.usage import CpuCap, cpu_s

REPORT_EVERY_S = 2


def follow(server, slips, seconds):
    """Has learners report while a class page asks. Returns the delays, and the last tiles."""
    sent_s, delays_s, until_s = {}, {}, time.monotonic() + seconds

    def report(slip):
        sent_s[slip["at"]] = time.monotonic()
        server.learner(slip["code"], "report", {"emotion": "interested"})

    with ThreadPoolExecutor(8) as threads:
        next_s = 0
        while time.monotonic() < until_s:
            if next_s <= time.monotonic() < until_s - 2 * REPORT_EVERY_S:
                threads.submit(report, slips.pop())
                next_s = time.monotonic() + REPORT_EVERY_S
            time.sleep(1)
            tiles = server.teacher("glance")["tiles"]
            for at, at_s in list(sent_s.items()):
                if "says" in tiles[at]:
                    delays_s.setdefault(at, time.monotonic() - at_s)
    unseen_s = [time.monotonic() - at_s for at, at_s in sent_s.items() if at not in delays_s]
    return list(delays_s.values()), unseen_s, tiles


def slowed(server, broker, slips, slowdown, seconds):
    pid = server.process.pid
    with ThreadPoolExecutor(1) as thread, Client(broker.settings, listen=False) as client:
        lapsed = thread.submit(lambda: {u for u, s in client.statuses() if "lease" in s.paused_by})
        with closing(CpuCap(pid, slowdown)) if slowdown > 1 else nullcontext():
            before_s, began_s = cpu_s(pid), time.monotonic()
            shown_s, unseen_s, tiles = follow(server, slips, seconds)
            share = (cpu_s(pid) - before_s) / (time.monotonic() - began_s)
    print(
        f"{slowdown:g} times slower: {share:.0%} of a core; {len(shown_s)} reports shown, after a "
        f"median of {statistics.median(shown_s or [0]):.1f} s and at most "
        f"{max(shown_s, default=0):.1f} s; {len(unseen_s)} not shown, for up to "
        f"{max(unseen_s, default=0):.0f} s; {sum('seems' in t or 'says' in t for t in tiles)} "
        f"tiles fresh and {sum(t['phase'] == 'behind' for t in tiles)} marked as behind; "
        f"{len(lapsed.result())} leases lapsed; load {os.getloadavg()[0]:.1f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slowdowns", nargs="*", type=float, default=[1, 5, 10])
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=30, help="at each slowdown")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        tutor(Path(name), args.units) as (server, broker),
        idle_units(server, broker, args.units),
    ):
        slips = start_lessons(server, enrol(server, args.units, "microphone"))
        with learners_pages(server, list(slips)):
            for slowdown in args.slowdowns:
                slowed(server, broker, slips, slowdown, args.seconds)


if __name__ == "__main__":
    main()
