"""Task outcomes on their way through the real tutor: to its pages, exports and record store."""

import csv
import io
import time
from contextlib import closing
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from affectd.cli.main import main
from affectd.study.analysis.recording import Recording
from affectd.study.analysis.task_log import TaskLog
from affectd.tutor.server.storage.history import History
from affectd.tutor.simulator.fleet import Fleet, running
from support.axe import assert_accessible
from support.browsing import PHONE, as_teacher, press, shows
from support.pages import Server
from support.programs import eventually
from support.receivers import MockRecordStore
from support.stored_class import store_lesson

pytestmark = pytest.mark.slow

ITEM = '=1+1, "<img src=x>" ½'


def outcomes(server, tile):
    return [(task["outcome"], task["item"]) for task in server.timeline(tile).json["tasks"]]


def send(broker, tile, *arguments):
    site, unit = tile["unit"].split("/")
    where = ["--broker", broker.address, "--site", site, "--unit", unit]
    return main(["send", "task_outcome", *arguments, *where])


def test_outcomes_from_http_and_mqtt_are_drawn_exported_and_erased(school, page, tmp_path):
    school.enrol("p-ada", "camera", "store", name="Ada")
    tile = school.begin("p-ada", "sim-0001")
    task = {"outcome": "wrong", "item": ITEM, "skill": "@sums", "kind": "quiz", "time_on_task_s": 4}
    assert school.learner(tile["code"], "task", task).status == 200
    assert send(school.broker, tile, "outcome=right", "item=stray", "lesson=another") == 1
    assert send(school.broker, tile, "outcome=skipped", "item=Question 2") == 0
    eventually(lambda: outcomes(school, tile) == [("wrong", ITEM), ("skipped", "Question 2")])

    as_teacher(page, school, "history")
    press(page, "Timeline of Ada")
    expect(page.get_by_role("cell").filter(has_text=f"Wrong: {ITEM}")).to_be_visible()
    expect(page.locator(".timeline .outcome-mark")).to_have_count(2)
    assert_accessible(page)
    school.learner(tile["code"], "pause", {"on": True})
    assert school.learner(tile["code"], "task", task).status == 409
    school.teacher("end", {"lessons": [tile["lesson"]]})
    assert len(outcomes(school, tile)) == 2

    content = school.request("/api/teacher/tasks.csv").content.decode("utf-8-sig")
    first, second = csv.DictReader(io.StringIO(content))
    assert (first["item"], first["skill"], first["time_on_task_s"]) == (
        f"'{ITEM}",
        "'@sums",
        "4.00",
    )
    assert (second["subject"], second["outcome"], second["skill"]) == ("p-ada", "skipped", "")
    (log := tmp_path / "tasks.csv").write_text(content, "utf-8-sig")
    filmed = datetime.fromisoformat(first["time"]) - timedelta(seconds=30)
    for start, at_s in ((filmed, 30), (None, float(first["offset_s"]))):
        tasks = TaskLog(log).tasks_of(Recording(subject="p-ada", start=start), only_one=True)
        assert [task.outcome for task in tasks] == ["wrong", "skipped"]
        assert (tasks[0].time_s, tasks[0].time_on_task_s) == (at_s, 4)
    other = school.colleague("kim", "9Z").request("/api/teacher/tasks.csv")
    assert b"Question 2" not in other.content
    assert b"Question 2" in school.on_disk()
    school.teacher("forget", {"subject": "p-ada"})
    assert b"Question 2" not in school.on_disk()


def test_an_mqtt_outcome_that_is_sent_again_counts_once(school):
    school.enrol("p-cy", "store")
    tile = school.begin("p-cy", "sim-0003")
    for name, item in (("a", "first"), ("a", "first"), ("b", "first"), ("a", "second")):
        assert send(school.broker, tile, f"id={name}", "outcome=wrong", f"item={item}") == 0
    eventually(lambda: ("wrong", "second") in outcomes(school, tile))
    assert [item for _, item in outcomes(school, tile)] == ["first", "first", "second"]


def test_without_consent_to_store_tasks_are_shown_but_never_written(school):
    school.enrol("p-bea", "camera")
    tile = school.begin("p-bea", "sim-0002")
    school.learner(tile["code"], "task", {"outcome": "hint", "item": "unstored item"})
    assert outcomes(school, tile) == [("hint", "unstored item")]
    school.teacher("end", {"lessons": [tile["lesson"]]})
    assert school.timeline(tile).status == 404
    assert b"unstored item" not in school.on_disk()


def test_a_teacher_sees_tasks_across_their_class_and_cannot_narrow_it(school, page):
    now_s = time.time()
    with closing(History(school.data / "history.sqlite")) as history:
        for n in range(6):
            school.enrol(f"p{n}", "store", group="8C")
            store_lesson(history, f"p{n}", [(ITEM, "wrong", "frustrated")], now_s, "8C")
    path = f"/api/teacher/task_summary?group=8c&month={datetime.fromtimestamp(now_s):%Y-%m}"
    own, other = school.colleague("lee", "8C"), school.colleague("max", "9Z")
    assert [len(each.request(path).json["items"]) for each in (own, other)] == [1, 0]
    for narrower in ("&subject=p0", "&from_s=1", "&among=p0", "-01"):
        assert own.request(path + narrower).status == 400
    page.set_viewport_size(PHONE)
    as_teacher(page, own, "history")
    press(page, "Tasks across a class")
    row = page.get_by_role("row").filter(has_text=ITEM)
    expect(row.get_by_role("cell")).to_have_text([ITEM, "5", "Few or none", *["Half or more"] * 2])
    shows(page, "What this cannot tell")
    assert_accessible(page)


def test_a_record_store_gets_only_what_may_be_kept_despite_an_outage_and_a_crash(folder, broker):
    server = Server(folder, "--broker", broker.address, "--settings", folder / "server.toml")
    with (
        closing(MockRecordStore()) as store,
        running(Fleet(broker.settings, 3, idle=True)),
        closing(server),
    ):
        (folder / "login").write_text(store.login)
        (folder / "server.toml").write_text(
            f'[xapi]\nurl = "{store.url}"\nhome_page = "https://school.example"\n'
            'credentials_file = "login"\n'
        )
        store.always = 503
        server.start().log_in()
        tiles = []
        for n, (subject, consents) in enumerate({"a": ["store"], "b": ["store"], "c": []}.items()):
            server.enrol(subject, "camera", *consents)
            tiles.append(tile := server.begin(subject, f"sim-000{n + 1}"))
            server.learner(tile["code"], "task", {"outcome": "right", "item": ITEM})
        eventually(lambda: all(server.timeline(each).json["events"] for each in tiles))
        server.teacher("end", {"lessons": [each["lesson"] for each in tiles]})
        server.teacher("forget", {"subject": "b"})
        eventually(lambda: b"affectd_record_store_fault 1" in server.request("/metrics").content)
        server.close()
        store.always = None
        server.start()
        eventually(
            lambda: len(store.statements) == len(server.timeline(tiles[0]).json["events"]) + 1
        )
    statements = list(store.statements.values())
    assert {each["actor"]["account"]["name"] for each in statements} == {"a"}
    assert statements[0]["object"]["definition"]["name"] == {"und": ITEM}
    assert "s3cret" not in server.log
    assert "Traceback" not in server.log
