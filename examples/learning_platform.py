"""A tiny learning platform that uses only HTTP. It sets tasks, and eases off on frustration.

AFFECTD_TOKEN=... python learning_platform.py http://127.0.0.1:8750 ada desk-07
"""

import json
import os
import sys
import threading
import time
import uuid
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

URL, SUBJECT, DESK = sys.argv[1:]
TASKS = {"hard": ["17 * 23", "19 * 26", "24 * 37", "28 * 43"], "easy": ["3 * 4", "5 * 6"]}
frustrated = threading.Event()


def call(method: str, path: str, body: object = None, **headers: str) -> Any:
    """Sends a request. If the tutor is busy or away it tries again, which the key makes safe."""
    headers["Authorization"] = f"Bearer {os.environ['AFFECTD_TOKEN']}"
    headers["Idempotency-Key"] = uuid.uuid4().hex
    content = None if body is None else json.dumps(body).encode()
    request = Request(f"{URL}/api/v1{path}", content, headers, method=method)
    for _ in range(10):
        try:
            return urlopen(request, timeout=60)
        except HTTPError as refusal:
            problem, wait_s = json.load(refusal)["error"], refusal.headers["Retry-After"]
        except OSError as error:
            problem, wait_s = f"{URL}: {error}", "2"
        if not wait_s:
            break
        time.sleep(int(wait_s))
    raise RuntimeError(problem)


def follow(lesson: str) -> None:
    """Reads the lesson's stream, and resumes it whenever it breaks off."""
    fields = {"id": "0"}  # from the beginning
    while fields.get("event") != "ended":
        try:
            for line in call("GET", f"/events?lesson={lesson}", **{"Last-Event-ID": fields["id"]}):
                name, _, fields[name] = line.decode().rstrip("\n").partition(": ")
                if name == "data" and fields["event"] == "emotion":
                    event = json.loads(fields["data"])
                    if event["data"]["state"] == "frustrated" and not event.get("late"):
                        frustrated.set()
        except (OSError, HTTPException, RuntimeError):
            time.sleep(1)


def set_task(lesson: str, item: str) -> None:
    began_s, (left, right) = time.monotonic(), map(int, item.split(" * "))
    answer = input(f"What is {item}?\n").strip()
    outcome = "skipped" if not answer else "right" if answer == str(left * right) else "wrong"
    took_s = time.monotonic() - began_s
    task = {"outcome": outcome, "item": item, "skill": "multiplication", "time_on_task_s": took_s}
    try:
        call("POST", f"/lessons/{lesson}/tasks", task)
    except RuntimeError as refusal:  # such as when the learner has pressed Pause
        print(refusal)


def main() -> None:
    started = json.load(call("POST", "/lessons", {"subject": SUBJECT, "desk": DESK}))
    lesson = started["lesson"]
    print("Your own page, with Pause, is", started["panel"])
    threading.Thread(target=follow, args=[lesson], daemon=True).start()
    try:
        for item in TASKS["hard"]:
            set_task(lesson, item)
            if frustrated.wait(1):
                print("That seems like hard going. Here are some smaller steps.")
                for easier in TASKS["easy"]:
                    set_task(lesson, easier)
                break
    finally:
        call("DELETE", f"/lessons/{lesson}")
    print("Well done.")


try:
    main()
except RuntimeError as refusal:
    sys.exit(str(refusal))
