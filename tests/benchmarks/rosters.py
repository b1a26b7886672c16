"""A roster with ten columns and made-up names: the server's CPU time, and the page in Chromium."""

import argparse
import random
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from affectd.tutor.server.storage.roster import MAX_LEARNERS
from support.large_site import main_thread_meter, teachers_page, tutor
from support.pages import chromium
from support.usage import cpu_s
from support.workbooks import workbook

HEADINGS = "Student ID,First name,Last name,Class,Desk,Camera,Microphone,Store,Email,Year\n"


def roster(learners):
    rng = random.Random(0)
    names = ["".join(rng.choices("aëioubcdfglmnrst", k=6)) for _ in range(2 * learners)]
    return HEADINGS + "".join(
        f"{n},{names[2 * n]},{names[2 * n + 1]},C{n // 30},desk-{n % 30},yes,no,yes,u{n}@x.test,7\n"
        for n in range(learners)
    )


def run(server, page, text):
    page_s = main_thread_meter(page)

    @contextmanager
    def measured(name):
        before = time.monotonic(), cpu_s(server.process.pid), page_s()
        yield
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        after = time.monotonic(), cpu_s(server.process.pid), page_s()
        figures = (b - a for a, b in zip(before, after, strict=True))
        print(
            "  {}: {:.2f} s; CPU {:.2f} s in the server, {:.2f} s in the page".format(
                name, *figures
            )
        )

    def preview(name, content):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        page.locator("input[type=file]").set_input_files(file)
        page.wait_for_selector("dialog tbody tr")

    page.set_default_timeout(120_000)
    page.goto(f"{server.url}/#learners")
    page.wait_for_selector("input[type=file]", state="attached")
    book = workbook(Roster=text)
    with measured("preview of a workbook"):
        preview("roster.xlsx", book)
    page.keyboard.press("Escape")
    page.wait_for_selector("dialog", state="detached")
    with measured("preview of a CSV file"):
        preview("roster.csv", text.encode())
    with measured("loading it"):
        page.locator("dialog button.primary").click()
        page.wait_for_selector("dialog", state="detached")
        page.wait_for_selector("tbody tr")
    assert len(server.teacher("learners")["learners"]) == text.count("\n") - 1
    page.evaluate("location.hash = 'practice'")
    page.wait_for_selector("h1:text('Learners')", state="detached")
    with measured("opening the Learners page"):
        page.evaluate("location.hash = 'learners'")
        page.wait_for_selector("h1:text('Learners')")
        page.wait_for_selector("tbody tr")
    with measured("typing four letters into its search"):
        page.locator("input[type=search]").press_sequentially("abcd")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", type=int, default=[MAX_LEARNERS // 10, MAX_LEARNERS])
    sizes = parser.parse_args().learners
    with chromium() as browser:
        for learners in sizes:
            print(f"{learners:,} learners", flush=True)
            with tempfile.TemporaryDirectory() as name, tutor(Path(name)) as (server, _):
                run(server, teachers_page(server, browser), roster(learners))


if __name__ == "__main__":
    main()
