"""The example platform, with a real unit's two services, Mosquitto and the teacher's page."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from fetch import ROOT
from support.browsing import as_teacher
from support.http_api import Platform
from support.one_desk import Site
from support.programs import Program, eventually

EXAMPLE = ROOT / "examples" / "learning_platform.py"


def test_it_is_short_and_needs_nothing_of_ours():
    assert len(EXAMPLE.read_text().splitlines()) < 100
    assert "import affectd" not in EXAMPLE.read_text().replace("from", "import")


def test_a_refusal_ends_it_with_one_line(school):
    token = Platform.added(school, "example", "7B").token
    command = sys.executable, EXAMPLE, school.url, "nobody", "desk"
    environment = os.environ | {"AFFECTD_TOKEN": token}
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert ended.returncode == 1
    assert ended.stderr.startswith("nobody is not on the roster")
    assert ended.stderr.count("\n") == 1


@pytest.mark.slow
def test_it_eases_off_for_a_frustrated_learner_and_its_items_are_on_the_timeline(
    folder, broker, page
):
    with ExitStack() as stack:
        server = Site(folder, stack, broker).server
        server.enrol("ada", "microphone", "store")
        eventually(lambda: server.status("desk").get("lesson") == "idle")
        token = Platform.added(server, "example", "7B").token
        command = sys.executable, "-u", EXAMPLE, server.url, "ada", "desk"
        example = Program(
            *command, stdin=subprocess.PIPE, env=os.environ | {"AFFECTD_TOKEN": token}
        )
        stack.enter_context(example)
        stack.callback(example.kill)

        example.wait_until(lambda: "17 * 23" in example.output)
        code = example.output.partition("#")[2].split()[0]
        assert server.learner(code, "report", {"emotion": "frustrated"}).status == 200
        eventually(lambda: "says" in server.tile("ada"))
        example.communicate(b"400\n" * 6, 60)
        assert example.returncode == 0, example.output
        assert "smaller steps" in example.output
        eventually(lambda: server.status("desk")["lesson"] == "idle")

        as_teacher(page, server, "history")
        page.locator("tbody button").last.click()
        for item in ("17 * 23", "3 * 4", "5 * 6"):
            expect(page.get_by_role("cell", name=item)).to_be_visible()
