"""CPU time and memory for webhooks, xAPI and tasks, at the usual size and at ten times that.

The receivers are mocks on loopback. Their own work is left out of the figures. A client's memory
includes the tests' helpers.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from affectd.tutor import Forwarder, to_xapi
from affectd.tutor.feedback.rules import Action, Kind, Tone
from affectd.tutor.server.storage import unsent
from affectd.tutor.server.storage.history import History
from affectd.tutor.webhook import Webhook
from support.events import event
from support.mosquitto import Mosquitto
from support.pages import Server
from support.programs import eventually
from support.receivers import Receiver
from support.stored_class import TASK_S, store_lesson
from support.usage import cpu_s, numbers

HOME = "https://school.example"
LEARNERS, TASKS = 30, 30
STEPS = [(f"skill{n % 5} {n}", "wrong", ("neutral", "confused")[n % 2]) for n in range(TASKS)]


class Counter(Receiver):
    count = 0

    def note(self, post):
        self.count += post.body.count(b'"actor"') or 1

    def answer(self, post):
        return 200, b"[]"


def post_actions(url, count, _):
    with closing(Webhook(url, "whsec_" + "A" * 44)) as webhook:
        for n in range(count):
            webhook(Action("/a/b", "ada", "one", n, "rule", Kind.HINT, "Try again.", Tone.WARM))


def forward_events(url, count, folder):
    with Forwarder(url, folder / "spool", consenting={event(0).subject}) as forwarder:
        for first in range(0, count, 100):
            forwarder.add(*(to_xapi(event(seq), HOME) for seq in range(first, first + 100)))
        assert forwarder.flush()


def peak_mb(pid):
    return numbers(f"/proc/{pid}/status")["VmHWM"] * 1024 / 1e6


def measured(job, *arguments):
    before_s = time.process_time()
    job(*arguments)
    return time.process_time() - before_s, peak_mb("self")


def in_a_client(label, job, count):
    with (
        tempfile.TemporaryDirectory() as name,
        closing(Counter()) as receiver,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        spent_s, mb = process.submit(measured, job, receiver.url, count, Path(name)).result()
        print(f"{label}: {receiver.count:,} of {count:,}, {spent_s:.2f} s of CPU, {mb:.0f} MB")


@contextmanager
def timed(label, server):
    before_s, pid = cpu_s(server.process.pid), server.process.pid
    yield
    print(f"{label}: {cpu_s(pid) - before_s:.2f} s of CPU, {peak_mb(pid):.0f} MB")


def in_the_tutor(days):
    with (
        tempfile.TemporaryDirectory() as name,
        closing(Mosquitto(folder := Path(name))) as broker,
        closing(Counter()) as store,
        closing(Server(folder, "--broker", broker.address, "--settings", folder / "s")) as server,
    ):
        now_s, size = time.time(), days * LEARNERS * TASKS * (TASK_S + 1)
        with closing(History(server.data / "history.sqlite")) as history:
            unsent.note_from_now_on(history.db)
            for n in range(days * LEARNERS):
                store_lesson(history, f"p{n % LEARNERS}", STEPS, now_s + n)
        (folder / "s").write_text(f'[xapi]\nurl = "{store.url}"\nhome_page = "{HOME}"\n')
        store.always = 503, {"Retry-After": "3600"}
        broker.start()
        server.start().log_in()
        month = f"{datetime.fromtimestamp(now_s):%Y-%m}"
        with timed(f"summary of {days * LEARNERS} lessons", server):
            assert len(server.teacher(f"task_summary?group=7B&month={month}")["items"]) == TASKS
        with timed(f"export of {days * LEARNERS * TASKS:,} tasks", server):
            assert server.request("/api/teacher/tasks.csv").status == 200
        server.stop()
        store.always, store.count = None, 0
        with timed(f"the tutor forwards {size:,} statements", server.start()):
            eventually(lambda: store.count >= size, 600)


def main():
    for scale in (1, 10):
        in_a_client("signed webhooks", post_actions, 100 * scale)
        in_a_client("Forwarder", forward_events, 10_000 * scale)
        in_the_tutor(scale)


if __name__ == "__main__":
    main()
