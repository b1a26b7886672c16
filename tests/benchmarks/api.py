"""The HTTP API and its stream, with a class of simulated units and with ten times as many.

The broker, the fleet, the server and the clients share this machine. Each unit sends an event a
second. CPU time is the server's, and includes its ordinary work meanwhile.
"""

import argparse
import asyncio
import json
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.http_api import Platform
from support.mosquitto import Mosquitto
from support.pages import Server
from support.programs import AFFECTD, eventually
from support.usage import cpu_s, memory_mb, written_bytes

WORKERS = 30  # as a platform's web server has


@contextmanager
def measured(server, name):
    """Yields a list for remarks."""
    pid, began_s, remarks = server.process.pid, time.monotonic(), []
    before_s, before_bytes = cpu_s(pid), written_bytes(pid)
    yield remarks
    figures = f"{time.monotonic() - began_s:.2f} s; CPU {cpu_s(pid) - before_s:.2f} s"
    figures += f"; {(written_bytes(pid) - before_bytes) / 1e6:.1f} MB written"
    print(f"  {name}: {'; '.join([figures, f'{memory_mb(pid):.0f} MB', *remarks])}")


def send_all(platform, name, requests):
    """Each request has a connection of its own, as from PHP."""

    def send(request):
        began_s = time.monotonic()
        connection, response = platform.send(*request)
        with closing(connection):
            content = response.read()
        assert response.status < 300, content
        return json.loads(content), time.monotonic() - began_s

    with measured(platform.server, name) as remarks, ThreadPoolExecutor(WORKERS) as threads:
        replies, waits_s = zip(*threads.map(send, requests), strict=True)
        remarks.append(f"a reply takes {statistics.median(waits_s) * 1000:.0f} ms (median)")
    return replies


def stream_request(server, token, last_id=""):
    headers = f"Host: 127.0.0.1:{server.port}\r\nAuthorization: Bearer {token}"
    return f"GET /api/v1/events HTTP/1.1\r\n{headers}\r\nLast-Event-ID: {last_id}\r\n\r\n".encode()


def follow(server, name, tokens, seconds):
    delays_s, seqs = [], defaultdict(list)

    async def read(number, token):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        with closing(writer), suppress(TimeoutError):
            writer.write(stream_request(server, token))
            async with asyncio.timeout(seconds):
                while line := await reader.readline():
                    if line.startswith(b'data: {"specversion'):
                        event = json.loads(line[6:])
                        sent_s = datetime.fromisoformat(event["time"]).timestamp()
                        delays_s.append(time.time() - sent_s)
                        seqs[number, event["subject"]].append(event["data"]["seq"])

    async def read_all():
        await asyncio.gather(asyncio.sleep(seconds), *map(read, range(len(tokens)), tokens))

    with measured(server, name) as remarks:
        asyncio.run(read_all())
        if tokens:
            broken = sum(s != list(range(s[0], s[0] + len(s))) for s in seqs.values())
            median_s, worst_s = (
                statistics.median(delays_s),
                statistics.quantiles(delays_s, n=100)[-1],
            )
            remarks.append(f"{len(delays_s):,} events, {broken} lessons with a loss or repeat")
            remarks.append(
                f"unit to reader {median_s * 1000:.0f} ms, 99% in {worst_s * 1000:.0f} ms"
            )


def connected(server, token, last_id, stack, buffer_bytes=None):
    link = stack.enter_context(socket.socket())
    if buffer_bytes:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_bytes)
    link.connect(("127.0.0.1", server.port))
    link.sendall(stream_request(server, token, last_id))
    return link


def resume(platform):
    with ExitStack() as stack:
        server, count = platform.server, 0
        head = connected(server, platform.token, "", stack).makefile("rb")
        last = int(next(line for line in head if line.startswith(b"id: "))[4:])
        with measured(server, "resuming from the beginning") as remarks:
            for line in connected(server, platform.token, 0, stack).makefile("rb"):
                if found := re.match(rb"id: (\d+)", line):
                    count += 1
                    if int(found[1]) >= last:
                        break
            remarks.append(f"{count:,} messages")


def run(server, learners, seconds):
    platform = Platform.added(server, "bench", "7B", records_consent=True)
    eventually(lambda: len(server.teacher("units")["units"]) == learners, 120)
    consent = {"camera": True, "store": True}
    rows = [
        {"subject": f"p-{n}", "name": f"Learner {n}", "desk": f"sim-{n:04}", "consent": consent}
        for n in range(1, learners + 1)
    ]
    send_all(platform, "loading the roster", [("POST", "/roster", {"learners": rows})])
    starts = [("POST", "/lessons", {"subject": row["subject"]}) for row in rows]
    lessons = send_all(platform, "starting every lesson", starts)
    paths = [f"/lessons/{each['lesson']}" for each in lessons]
    follow(server, "no stream", [], seconds)
    task = {"outcome": "right", "item": "1/2 + 1/3", "skill": "fractions", "time_on_task_s": 20}
    send_all(platform, "an outcome from each", [("POST", f"{p}/tasks", task) for p in paths])
    follow(server, "one stream of everyone", [platform.token], seconds)
    follow(server, "ten such streams", [platform.token] * 10, seconds)
    follow(server, "a stream for each lesson", [e["stream_token"] for e in lessons], seconds)
    send_all(platform, "listing the lessons", [("GET", "/lessons")])
    resume(platform)
    with ExitStack() as stack:
        for _ in range(10):
            connected(server, platform.token, 0, stack, buffer_bytes=4096)
        follow(server, "one stream, beside ten that never read", [platform.token], seconds)
    send_all(platform, "ending every lesson", [("DELETE", path) for path in paths])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", type=int, nargs="+", default=[30, 300])
    parser.add_argument("--seconds", type=int, default=8, help="of each way to stream")
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    for learners in args.learners:
        print(f"{learners} learners:")
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            broker = stack.enter_context(closing(Mosquitto(folder)))
            broker.start()
            (settings := folder / "server.toml").write_text(
                f"[api]\nrequests_per_s = {learners * 5}\n"
            )
            server = Server(folder, "--broker", broker.address, "--settings", settings)
            stack.enter_context(closing(server))
            simulate = ["simulate", "--broker", broker.address, "--idle", "--units", str(learners)]
            fleet = subprocess.Popen([*AFFECTD, *simulate], stdout=subprocess.DEVNULL)
            stack.enter_context(fleet)
            stack.callback(fleet.kill)
            run(server.start().log_in(), learners, args.seconds)


if __name__ == "__main__":
    main()
