"""'make pictures': retakes the pictures of the teacher's guide, from the simulated class."""

import io
import random
import re
import subprocess
import sys
from contextlib import closing
from typing import Any

from PIL import Image
from playwright.sync_api import Locator, Page, expect, sync_playwright

from fetch import ROOT

_FOLDER = ROOT / "docs" / "pictures"
_HISTORY_S = 100  # long enough for the tiles to show some history, and a variety of states
_TASKS = {  # each item's skill, and the chance of a right answer
    "1/4 + 2/4": ("Adding fractions", 0.9),
    "1/2 + 1/3": ("Adding fractions", 0.2),
    "Which is larger: 2/3 or 3/5?": ("Comparing fractions", 0.6),
    "Put five fractions in order": ("Comparing fractions", 0.4),
}


def _save(view: Page | Locator, name: str) -> None:
    picture = Image.open(io.BytesIO(view.screenshot(animations="disabled"))).convert("RGB")
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(_FOLDER / f"{name}.png", optimize=True)


def _press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()


def _call(page: Page, address: str, path: str, body: Any = None, code: str = "") -> Any:
    headers = {"X-Affectd": "1"} | ({"Authorization": f"Bearer {code}"} if code else {})
    method, url = "GET" if body is None else "POST", f"{address.rstrip('/')}/api/{path}"
    return page.request.fetch(url, method=method, headers=headers, data=body).json()


def _lessons(page: Page, address: str) -> dict[str, list[str]]:
    return {"lessons": [each["lesson"] for each in _call(page, address, "teacher/glance")["tiles"]]}


def _work_through_tasks(page: Page, address: str) -> None:
    """Stands in for a learning program, for as long as the tiles need to fill."""
    slips = _call(page, address, "teacher/links", _lessons(page, address))["slips"]
    rng, each_s = random.Random(0), _HISTORY_S / len(_TASKS)
    for item, (skill, chance) in _TASKS.items():
        page.wait_for_timeout(each_s * 1000)
        for slip in slips:
            outcome = "right" if rng.random() < chance else rng.choice(["wrong", "wrong", "hint"])
            task = {"outcome": outcome, "item": item, "skill": skill, "time_on_task_s": each_s - 5}
            _call(page, address, "learner/task", task, slip["code"])


def _history(page: Page, address: str) -> None:
    _call(page, address, "teacher/end", _lessons(page, address))
    page.set_viewport_size({"width": 1100, "height": 900})
    page.goto(f"{address}#history")
    _press(page, "Timeline of Alder")
    expect(page.locator(".timeline")).to_be_visible()
    _save(page.get_by_role("dialog"), "timeline")
    page.keyboard.press("Escape")
    _press(page, "Tasks across a class")
    expect(page.locator(".bands").first).to_be_visible()
    _save(page.get_by_role("dialog"), "tasks")


def _teacher(page: Page, address: str, name: str, password: str) -> None:
    page.goto(address)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")
    expect(page.locator(".tile").first).to_be_visible()
    _work_through_tasks(page, address)
    _save(page, "class")

    dialog = page.get_by_role("dialog")
    _press(page, "Start lessons")
    page.get_by_label("Everyone here").check()
    _save(dialog, "start-lessons")
    _press(page, "Start")
    expect(page.locator(".slip").first).to_be_visible()
    _save(dialog, "slips")
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Learners").click()
    page.set_viewport_size({"width": 1100, "height": 900})  # room for every consent
    _press(page, "Edit Alder")
    _save(dialog, "learner-consent")
    page.set_viewport_size({"width": 1100, "height": 720})


def main() -> None:
    command = [sys.executable, str(ROOT / "tools" / "demo_class.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert demo.stdout
            welcome = "".join(demo.stdout.readline() for _ in range(4))
            address, name, password, link = re.findall(r"(?:(?=http)|: )(\S+)", welcome)
            with (
                sync_playwright() as playwright,
                closing(playwright.chromium.launch(executable_path="/usr/bin/chromium")) as browser,
            ):
                page = browser.new_page(viewport={"width": 1100, "height": 720})
                _teacher(page, address, name, password)
                page.goto(link)
                expect(page.locator(".guess")).to_be_visible()
                _save(page, "learner-page")
                _history(page, address)
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
