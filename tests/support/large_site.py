"""A school-sized tutor for benchmarks: a year of history, simulated units, and learners' pages."""

import asyncio
import json
import random
import re
import resource
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from subprocess import DEVNULL

from affectd.commanding.permit import Permit
from affectd.protocol import commands
from affectd.protocol.events import envelope
from affectd.protocol.topics import Address
from affectd.tutor.server.storage.history import History
from affectd.tutor.server.storage.school import LessonRecord
from affectd.tutor.simulator.lesson import SimulatedLesson
from support.clocks import Clocks
from support.mosquitto import Mosquitto
from support.pages import Server
from support.programs import AFFECTD, Program, eventually
from support.usage import run_measured

ROOT = Path(__file__).parents[2]
LEARNERS, LESSON_S, EVERY_S = 30, 45 * 60, 5
FEELINGS = ("interested", "bored", "confused", "frustrated")


def fill_history(path, days):
    """One day goes through the server's own code; the others are copies of it."""
    rng, now = random.Random(0), datetime.now(UTC)
    with closing(History(path)) as history:
        for number in range(1, LEARNERS + 1):
            unit, subject = Address("local", f"sim-{number:04}"), f"p-{number}"
            start, clocks, events = (
                commands.StartLesson("s", now, subject, ("camera",)),
                Clocks(0),
                [],
            )
            lesson = SimulatedLesson(start, Permit(start, 0, LESSON_S), clocks.monotonic, rng, {})
            for at_s in map(float, range(1, LESSON_S, EVERY_S)):
                if at_s % 900 == 451:
                    clocks.true_s = at_s - 1
                    lesson.obey(commands.SelfReport("r", now, emotion=rng.choice(FEELINGS)))
                events.append((unit, envelope(unit, subject, now, lesson.next_event(at_s))))
            began_s = time.time() - 86400
            record, ended_s = LessonRecord(unit, lesson.id, subject, began_s), began_s + LESSON_S
            history.write([(record, "7B")], events, [], [((lesson.id, *unit), (ended_s, ended_s))])
        columns = [row[1] for row in history.db.execute("PRAGMA table_info(events)")][1:]
        with history.db as db:
            for day in range(1, days):
                values = {"shift": day * LEARNERS, "ago": day * 86400, "last": LEARNERS}
                db.execute(
                    "INSERT INTO lessons SELECT key + :shift, lower(hex(randomblob(8))), site, "
                    "unit, subject, class, started_s - :ago, ended_s - :ago, 0, pauses, 0, NULL "
                    "FROM lessons WHERE key <= :last",
                    values,
                )
                copy = f"SELECT key + :shift, {', '.join(columns)} FROM events WHERE key <= :last"
                db.execute(f"INSERT INTO events {copy}", values)
        (count,) = history.db.execute("SELECT count(*) FROM events").fetchone()
    size_mb = path.stat().st_size / 1e6
    print(f"history: {days * LEARNERS:,} lessons, {count:,} events, {size_mb:.0f} MB")


@contextmanager
def tutor(folder, units=0):
    """A tutor that keeps everything, with a teacher logged in, and its broker."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)  # the broker inherits it
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2 * units + 1024), most))
    (settings := folder / "server.toml").write_text("[storage]\nretention_days = 3660\n")
    with (
        closing(Mosquitto(folder, Mosquitto.AS_SHIPPED)) as broker,
        closing(Server(folder, "--broker", broker.address, "--settings", settings)) as server,
    ):
        broker.start()
        try:
            yield server.start().log_in(), broker
        finally:
            print(server.log.partition("\n")[2], end="", file=sys.stderr)  # any warnings


@contextmanager
def idle_units(server, broker, units):
    """Simulated units, in a process of their own. The tutor has heard of them all."""
    words = "simulate", "--broker", broker.address, "--idle", "--units", str(units)
    with Program(*AFFECTD, *words) as program:
        try:
            eventually(lambda: len(server.teacher("units")["units"]) == units, 120, every_s=1)
            yield
        finally:
            program.kill()


def enrol(server, count, sensor="camera"):
    """Learners p-1 and up, in classes of 30, with consent to store. Returns a seat for each."""
    numbers = range(1, count + 1)
    rows = (f"Learner {n},p-{n},{'7B' if n <= LEARNERS else n // 30},yes,yes\n" for n in numbers)
    server.teacher(
        "load_roster?apply=true", f"name,pseudonym,class,{sensor},store\n{''.join(rows)}"
    )
    return [{"subject": f"p-{n}", "desk": f"sim-{n:04}"} for n in numbers]


def start_lessons(server, seats):
    """Returns each learner's slip, with its code, and its place `at` on the class's page."""
    for _ in range(5):  # on a busy machine, a unit may not answer in time
        started = server.teacher("start", {"seats": seats})["seats"]
        if not (seats := [a for a, b in zip(seats, started, strict=True) if "error" in b]):
            break
    assert not seats, started
    lessons = [tile["lesson"] for tile in server.teacher("glance")["tiles"]]
    slips = server.teacher("links", {"lessons": lessons})["slips"]
    return [slip | {"at": at} for at, slip in enumerate(slips)]


@contextmanager
def learners_pages(server, slips):
    """Each asks for news as the page does, without the cost of a browser each."""
    stop = threading.Event()

    async def follow(code):
        await asyncio.sleep(random.random() * 2)
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        headers, version = f"Host: 127.0.0.1:{server.port}\r\nAuthorization: Bearer {code}", 0
        with closing(writer):
            while not stop.is_set():
                line = f"GET /api/learner/view?since={version} HTTP/1.1"
                writer.write(f"{line}\r\n{headers}\r\n\r\n".encode())
                size = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
                version = json.loads(await reader.readexactly(int(size)))["version"]
                await asyncio.sleep(0.2)

    async def follow_all():
        await asyncio.gather(*(follow(slip["code"]) for slip in slips))

    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(asyncio.run, follow_all())
        try:
            yield
        finally:
            stop.set()
        following.result()


def teachers_page(server, browser):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    cookie, _, value = server.cookie.partition("=")
    page.context.add_cookies([{"name": cookie, "value": value, "url": server.url}])
    return page


def main_thread_meter(page):
    """Returns a function that gives the CPU seconds of the page's main thread so far."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def used_s():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    return used_s


def make(folder, target, *words, **options):
    """Runs a technician's step on the site in `folder`, and says what it used.

    The wheel is built only if there is none, and that is not counted.
    """
    command = "make", "-C", ROOT, "-o", "setup", f"VENV={sys.prefix}", f"FOLDER={folder / 'site'}"
    if not any(ROOT.glob("dist/affectd-*.whl")):
        run_measured(*command, "wheel")
    return run_measured(*command, "-o", "wheel", target, *words, stdin=DEVNULL, **options)


def new_site(folder, units):
    """A site whose room 'lab' has so many units. Says what issuing their bundles used."""
    make(folder, "site", "SITE=school", "BROKER=localhost:8883", "JURISDICTION=eu")
    rows = (f"desk-{n},desk-{n}.invalid,lab,usb\n" for n in range(units))
    (roster := folder / "room.csv").write_text(f"unit,host,room,camera\n{''.join(rows)}")
    return make(folder, "unit", f"ROSTER={roster}")
