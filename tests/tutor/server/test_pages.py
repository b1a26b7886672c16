"""The three pages in real Chromium, under their own content security policy."""

import re
import signal
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from affectd.protocol.status import Alert, Phase, Status
from affectd.tutor.simulator.fleet import Fleet, running
from fetch import ROOT
from support.browsing import as_learner, as_teacher, press, shows
from support.desk import Tutor
from support.mosquitto import publish
from support.one_desk import Site
from support.pages import LOGIN, Server
from support.programs import eventually

pytestmark = pytest.mark.slow


def test_the_first_teacher_sets_up_and_logs_in_by_keyboard(page, folder, broker):
    with closing(Server(folder, "--broker", broker.address)) as server:
        page.goto(server.start().url)
        shows(page, "No teacher yet")
        page.goto(server.link)
        page.get_by_label("Name").focus()
        for text, key in (
            ("Teacher", "Tab"),
            (LOGIN["password"], "Tab"),
            (LOGIN["password"], "Enter"),
        ):
            page.keyboard.type(text)
            page.keyboard.press(key)
        shows(page, "No lesson is running")
        assert "setup" not in page.url
        press(page, "Log out")
        page.get_by_label("Name").fill("teacher")
        for password, outcome in (
            ("wrong", "do not match"),
            (LOGIN["password"], "Class at a glance"),
        ):
            page.get_by_label("Password").fill(password)
            page.keyboard.press("Enter")
            shows(page, outcome)
        broker.close()
        shows(page, "The broker cannot be reached")


def test_a_teacher_takes_a_class_from_its_roster_to_forgetting(page, school):
    name = "<img src=x> =Zoë"
    roster = f"Name;Class;Desk;Camera;Store\r\n{name};9Z;sim-0001;Yes;Yes\r\nNo Desk;9Z;none;;\r\n"
    school.enrol("last-year", name="No Desk")
    as_teacher(page, school, "learners")
    press(page, "Add a learner")
    expect(page.get_by_role("checkbox", checked=False)).to_have_count(5)
    page.keyboard.press("Escape")
    file = {"name": "9z.csv", "mimeType": "text/csv", "buffer": roster.encode("utf-8-sig")}
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_label("Who is No Desk?").select_option("Another learner: add them")
    shows(page, "2 rows: 2 new.")
    press(page, "Load")
    shows(page, "Loaded: 2 new.")
    page.get_by_role("link", name="Class").click()
    press(page, "Start lessons")
    page.get_by_role("dialog").get_by_label("Class").select_option("9Z")
    page.get_by_label("Everyone here").check()
    press(page, "Start")
    shows(page, "No unit none has been seen. Close this to try again.")
    for _ in range(2):
        press(page, "Close")
    tile = page.locator(".tile", has_text=name)
    expect(tile).to_contain_text(re.compile(r"Seems \w+\d+%"))
    (slip,) = school.teacher(
        "links", {"lessons": [school.teacher("history?group=9Z")["lessons"][0]["id"]]}
    )["slips"]
    school.learner(slip["code"], "hand", {"on": True})
    shows(page, "Asks for help.")
    press(page, f"Seen: {name}")
    shows(page, "Nobody is waiting")
    tile.press("Enter")
    expect(page.get_by_role("img", name="Share of the time")).to_be_visible()
    shows(page, "Asked for help.")
    press(page, "End lesson")
    press(page, "End")
    expect(tile).to_have_count(0)
    page.get_by_role("link", name="Units").click()
    shows(page, "9 units, 0 with a problem")
    page.get_by_role("link", name="History").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export events").click()
    assert slip["lesson"] in download.value.path().read_text()
    press(page, f"Timeline of {name}")
    press(page, "Forget this learner")
    press(page, "Forget")
    shows(page, "No stored lesson")
    assert "Zoë".encode() not in school.on_disk()


def test_a_pause_outlasts_a_dead_tutor_and_a_reload_and_the_page_tells_the_truth(
    page, folder, broker
):
    server = Server(folder, "--broker", broker.address)
    with running(Fleet(broker.settings, 1, idle=True)), closing(server):
        as_learner(page, server.start().log_in(), "ada", "sim-0001", "microphone")
        shows(page, "Hears how you sound")
        server.stop(signal.SIGKILL)
        press(page, "Pause")
        shows(page, "Not paused yet: the server cannot be reached")
        expect(page.locator("body")).not_to_contain_text("button")  # none is fitted
        address = page.url
        page.goto("about:blank")
        broker.stop()
        server.start()
        page.goto(address)
        shows(page, "Your desk has not confirmed the pause yet")
        broker.start()
        shows(page, "Paused. Nothing is sensed")
        assert server.tile("ada")["own_pause"]
        refusal = server.request("/api/teacher/resume", {"lessons": [server.tile("ada")["lesson"]]})
        assert "only they can go on" in refusal.json["error"]
        press(page, "Resume")
        shows(page, "Hears how you sound")


def test_an_empty_seat_twins_and_retiring_on_the_pages(page, folder, broker):
    with ExitStack() as stack:
        site = Site(folder, stack, broker)
        server, listener = site.server, stack.enter_context(closing(Tutor(broker.settings)))

        def goes_on(resume):
            """The seat is still empty, so the lesson then pauses again."""
            seen = len(listener.heard("status"))
            resume()
            eventually(lambda: "running" in [s["lesson"] for s in listener.heard("status")[seen:]])
            listener.status(lesson="paused")

        as_learner(page, server, "ada", "desk", "camera")
        shows(page, "Paused, because the seat was empty. If you are not Ada")
        goes_on(lambda: press(page, "I\u2019m back"))
        server.enrol("bea", "microphone")
        as_teacher(page, server, "class")
        page.locator(".tile", has_text="The seat was empty").click()
        goes_on(lambda: press(page, "Ada is back: resume"))
        shows(page, "The seat was empty")
        site.reaches("paused", "empty_seat")
        press(page, "Start lessons")
        page.get_by_role("checkbox", name="Bea").check()
        page.get_by_label("Desk of Bea").fill("desk")
        page.get_by_label("Length in minutes").fill("35")
        press(page, "Start")
        shows(page, "Give each learner only their own")
        assert [tile["subject"] for tile in server.teacher("glance")["tiles"]] == ["bea"]
        page.keyboard.press("Escape")

        site.desk.close()
        shows(page, "Unit offline")
        server.teacher("forget", {"subject": "ada"})
        page.get_by_role("link", name="Learners").click()
        shows(page, "Erasing 1 learner (ada): waiting for 1 unit (desk).")
        page.get_by_role("main").get_by_role("link", name="Units").click()
        press(page, "Retire: desk")
        shows(page, "Wipe or destroy that card.")
        press(page, "Retire")
        shows(page, "No unit has been seen")
        assert server.teacher("forgetting")["waiting"] == {}
        twins = Status(True, "1", Phase.IDLE, alerts=(Alert.TWIN,), card="a")
        publish(broker.settings, [("affectd/v1/school/desk-9/status", twins)])
        shows(page, "Two units have the id desk-9")


def test_make_class_shows_a_class(page):
    command = [sys.executable, ROOT / "tools" / "demo_class.py"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            _, url, _, name, _, password = next(x for x in demo.stdout if "Teacher" in x).split()
            page.goto(url)
            page.get_by_label("Name").fill(name)
            page.get_by_label("Password").fill(password)
            press(page, "Log in")
            expect(page.locator(".tile")).to_have_count(20)
            shows(page, "Seems interested")
        finally:
            demo.send_signal(signal.SIGINT)
        assert (demo.communicate(timeout=60)[1], demo.returncode) == ("", 0)
