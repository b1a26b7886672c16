"""The tutor's pages with a school year of history, and then live with a large site.

A year is 30 learners with a 45-minute lesson on each of 190 days, at an event every 5 s. All of it
is synthetic. The broker, the fleet, the server and Chromium share this machine.
"""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.large_site import (
    enrol,
    fill_history,
    idle_units,
    learners_pages,
    main_thread_meter,
    start_lessons,
    teachers_page,
    tutor,
)
from support.pages import chromium
from support.programs import AFFECTD, eventually
from support.usage import cpu_s, memory_mb, run_measured

LIVE_S, GIVE_UP_S = 5, 10


def timed(work, *arguments):
    began_s = time.monotonic()
    work(*arguments)
    return time.monotonic() - began_s


def spread(times_s):
    return f"median {statistics.median(times_s) * 1000:.0f} ms, worst {max(times_s) * 1000:.0f} ms"


def alongside(server, name, work):
    """Times a long job, and the class view's request meanwhile."""
    waits_s, peak_mb, before_s = [], 0, cpu_s(server.process.pid)
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(timed, work)
        while not (waits_s and job.done()):
            waits_s.append(timed(server.request, "/api/teacher/glance"))
            peak_mb = max(peak_mb, memory_mb(server.process.pid))
            time.sleep(0.2)
    print(
        f"{name}: {job.result():.1f} s; server CPU {cpu_s(server.process.pid) - before_s:.1f} s, "
        f"{peak_mb:.0f} MB; class view meanwhile: {spread(waits_s)}"
    )


def year(server, folder):
    def download():
        with closing(server.connect()) as link, (folder / "events.csv").open("wb") as file:
            link.request("GET", "/api/teacher/events.csv", headers={"Cookie": server.cookie})
            shutil.copyfileobj(link.getresponse(), file)

    alongside(server, "export of the history", download)
    used = run_measured(*AFFECTD, "evaluate", "pilot", "events.csv", cwd=folder)
    print(f"evaluate pilot on its {(folder / 'events.csv').stat().st_size / 1e6:.0f} MB: {used}")


def loads(server, page, code):
    def load(path, ready):
        page.goto(server.url + path)
        page.wait_for_selector(ready)

    def timeline():
        page.locator("tbody button").last.click()
        page.wait_for_selector(".timeline")

    for name, path, ready in (
        ("class", "/#class", ".tile"),
        ("learners", "/#learners", "tbody tr"),
        ("scripts", "/#practice", "tbody tr"),
        ("units", "/#units", "tbody tr"),
        ("learner", f"/learn#{code}", ".bubble"),
        ("practice", f"/practice#{code}", ".menu"),
        ("history", "/#history", "tbody tr"),
    ):
        times_s = [page.goto("about:blank") or timed(load, path, ready) for _ in range(3)]
        print(f"  load of the {name} page: {spread(times_s)}")
    page.get_by_label("To", exact=True).fill(f"{datetime.fromtimestamp(time.time() - 86400):%F}")
    page.wait_for_selector("td:text-is('Running')", state="detached")
    print(f"  a stored lesson's timeline: {timed(timeline) * 1000:.0f} ms")


def live(server, page, slips, name):
    """From a learner's report, through the unit and back, to their tile on the teacher's page."""
    page_s = main_thread_meter(page)

    def busy_s():
        return page_s(), cpu_s(server.process.pid)

    def report(slip):
        assert server.learner(slip["code"], "report", {"emotion": "bored"}).status == 200
        shown = "at => document.querySelector('.tiles').children[at].textContent.includes('Says:')"
        until_s = time.monotonic() + GIVE_UP_S
        while not page.evaluate(shown, slip["at"]) and time.monotonic() < until_s:
            time.sleep(0.05)

    before, took_s = busy_s(), timed(time.sleep, LIVE_S)
    page_share, server_share = ((b - a) / took_s for a, b in zip(before, busy_s(), strict=True))
    delays_s = [time.sleep(random.random()) or timed(report, slip) for slip in slips]
    print(
        f"{name}: report to tile: {spread(delays_s)}, {sum(s >= GIVE_UP_S for s in delays_s)} of "
        f"{len(slips)} not within {GIVE_UP_S} s; the page's main thread {page_share:.0%} of "
        f"a core, the server {server_share:.0%} and {memory_mb(server.process.pid):.0f} MB"
    )


def site(server, page, units):
    seats, slips = enrol(server, units), []
    alongside(
        server,
        f"starting {units:,} stored lessons",
        lambda: slips.extend(start_lessons(server, seats)),
    )
    loads(server, page, slips[0]["code"])
    page.goto(f"{server.url}/#class")
    page.wait_for_selector(".tile")
    live(server, page, slips[1:9], "the class view as it opens")
    if more := page.query_selector("text=Show everyone"):
        more.click()
        page.keyboard.press("End")
        live(server, page, slips[-8:], f"with all {units:,} tiles")
    page.keyboard.press("Home")
    with learners_pages(server, slips):
        live(server, page, slips[9:17], "and with every learner's page open")
    tiles = server.teacher("glance")["tiles"]
    fresh, lost = (
        sum("seems" in tile or "says" in tile for tile in tiles),
        sum(tile["missed"] for tile in tiles),
    )
    print(
        f"{fresh:,} of {units:,} tiles are fresh; {lost} events lost; load {os.getloadavg()[0]:.1f}"
    )
    page.goto("about:blank")

    def forget():
        server.teacher("forget", {"subject": "p-1"})
        eventually(lambda: not server.teacher("forgetting")["waiting"], 120)

    alongside(server, "forgetting a learner, here and on every unit", forget)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument("--days", type=int, default=190)
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as name:
        fill_history((folder := Path(name)) / "data/history.sqlite", args.days)
        with tutor(folder, args.units) as (server, broker), chromium() as browser:
            year(server, folder)
            with idle_units(server, broker, args.units):
                site(server, teachers_page(server, browser), args.units)


if __name__ == "__main__":
    main()
