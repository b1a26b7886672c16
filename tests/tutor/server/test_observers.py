"""Observers note what they see, without ever receiving a guess."""

import csv
import io
import os
import time
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from affectd.tutor.server.app import ROUTES
from support.axe import assert_accessible
from support.browsing import PHONE, as_learner, as_teacher, double_tap, press, shows
from support.programs import eventually

pytestmark = pytest.mark.slow

OWN = ("/api/teacher/round", "/api/teacher/observe")


def exported(server, query=""):
    answer = server.request(f"/api/teacher/observations.csv?{query}")
    assert answer.status == 200
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))


def seat_of(observer, subject):
    return next(each for each in observer.teacher("round")["seats"] if each["subject"] == subject)


def note(observer, seat, key, state="bored", **more):
    seen = {"id": key, "of": seat["of"], "offset_s": seat["offset_s"], "state": state} | more
    name = observer.request("/api/session").json["teacher"]
    return observer.teacher("observe", {"observer": name, "observations": [seen]})["refused"]


@pytest.fixture(scope="module")
def olga(school):
    return school.colleague("olga", "7B", observer=True)


def test_an_observer_reaches_nothing_of_a_teachers(school, olga):
    for route in (each for each in ROUTES if each.path.startswith("/api/teacher/")):
        path = route.path.format(table="events", id="x")
        asking = school if path in OWN else olga
        assert asking.request(path, {} if "POST" in route.methods else None).status == 403, path
    both = {"name": "x", "password": "a long password", "admin": True, "observer": True}
    assert school.request("/api/teacher/save_teacher", both).status == 400


def test_the_round_has_only_consenting_learners_of_their_class_and_no_guess(school, olga):
    school.enrol("p-in", "camera", "pilot")
    school.enrol("p-out", "camera", "store")
    school.enrol("p-far", "camera", "pilot", group="9Z")
    tiles = [school.begin(s, f"sim-000{n}") for n, s in enumerate(("p-in", "p-out", "p-far"), 1)]
    eventually(lambda: school.tile("p-in").get("seems"))
    states = [school.status(f"sim-000{n}")["pilot"] for n in (1, 2)]
    assert states == ["keeping", "off"]
    (seat,) = olga.teacher("round")["seats"]
    assert seat.keys() == {"of", "subject", "name", "group", "offset_s", "paused"}
    for tile in tiles[1:]:
        other = {"of": [tile["lesson"], *tile["unit"].split("/")], "offset_s": 0}
        assert note(olga, other, "a") == {"a": "not_allowed"}
    for _ in range(3):
        assert note(olga, seat, "a") == {}
    entries = school.teacher("record?teacher=olga&kind=changed")["entries"]
    assert [each["action"] for each in entries if each["classes"] == ["7B"]] == ["observe"]
    kim, lee = school.colleague("kim", "7b"), school.colleague("lee", "9Z")
    assert [len(exported(each)) for each in (kim, lee)] == [1, 0]
    assert (len(exported(school, "group=7+B")), exported(school, "group=9Z")) == (1, [])
    assert lee.request("/api/teacher/observations.csv?subject=p-in").status == 403
    entries = school.teacher("record?subject=p-in")["entries"]
    done = {(each["teacher"], each["action"]) for each in entries}
    assert done >= {("olga", "round"), ("olga", "observe"), ("kim", "observations.csv")}
    school.teacher("end", {"lessons": [each["lesson"] for each in tiles]})


def test_repeats_undoing_pauses_and_notes_that_come_after_the_end(school, olga):
    school.enrol("p-late", "camera", "pilot")
    tile = school.begin("p-late", "sim-0004")
    seat, began = seat_of(olga, "p-late"), datetime.now(UTC)
    for key, state in [("a", "bored"), ("a", "bored"), ("b", None), ("b", "confused")]:
        assert note(olga, seat, key, state) == {}
    assert note(olga, seat, "future", offset_s=900) == {"future": "ended"}
    later = eventually(lambda: (now := seat_of(olga, "p-late"))["offset_s"] > 1.5 and now)
    assert note(olga, later, "unheard") == {}
    ago_s = seat_of(olga, "p-late")["offset_s"] - (seat["offset_s"] + 0.2)
    school.learner(tile["code"], "pause", {"on": True, "ago_s": ago_s})
    assert seat_of(olga, "p-late")["paused"]
    assert note(olga, later, "p") == {"p": "paused"}
    school.teacher("end", {"lessons": [tile["lesson"]]})
    assert note(olga, seat, "c", "?", behavior="off task") == {}
    rows = exported(school, "subject=p-late&zone=Asia/Tokyo")
    assert [(r["lesson"], r["rater"], r["state"], r["behavior"]) for r in rows] == [
        (f"lesson-{tile['lesson']}", "olga", "bored", ""),
        (f"lesson-{tile['lesson']}", "olga", "?", "off task"),
    ]
    assert rows[0]["time"].endswith("+09:00")
    assert abs((datetime.fromisoformat(rows[0]["time"]) - began).total_seconds()) < 10
    batch = {"observer": "someone else", "observations": []}
    assert olga.request("/api/teacher/observe", batch).status == 409


@pytest.mark.parametrize("how", ["forget", "withdraw"])
def test_an_erasure_takes_the_observations_and_lets_no_late_one_in(school, olga, how):
    subject = f"p-{how}"
    school.enrol(subject, "camera", "store", "pilot")
    school.begin(subject, "sim-0005")
    assert note(olga, seat := seat_of(olga, subject), "a") == {}
    if how == "forget":
        school.teacher("forget", {"subject": subject})
    else:
        school.enrol(subject, "camera", "store", new=False)
        assert school.teacher(f"history?subject={subject}")["count"] == 1
    assert not school.tile(subject)
    assert subject.encode() not in (school.data / "observations.sqlite").read_bytes()
    school.enrol(subject, "camera", "store", "pilot", new=how == "forget")
    assert note(olga, seat, "b") == {"b": "not_allowed"}
    eventually(lambda: not school.teacher("forgetting")["waiting"])


def picture(page, name):
    if folder := os.environ.get("AFFECTD_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def test_a_round_on_a_phone_with_a_wrong_clock_that_loses_its_connection(school, page):
    def whose_turn(name):
        expect(page.get_by_role("heading", level=1)).to_have_text(name)

    def noted():
        return [(r["subject"], r["state"], r["behavior"]) for r in exported(school, "group=8A")]

    def unreliable(route):
        if network == "up":
            return route.continue_()
        if network == "loses answers":
            route.fetch()
        return route.abort()

    names = {"p-zoe": "Zoë <b>Ash</b>", "p-bo": "Bo", "p-cy": "Cy"}
    for desk, (subject, name) in enumerate(names.items(), 6):
        school.enrol(subject, "camera", "pilot", name=name, group="8A")
        school.begin(subject, f"sim-000{desk}")
    omar = school.colleague("omar", "8A", observer=True)
    page.set_viewport_size(PHONE)
    page.clock.set_system_time(time.time() - 86400)
    as_teacher(page, omar, "class")
    whose_turn(names["p-zoe"])
    assert page.url.endswith("/observe")
    assert_accessible(page)
    picture(page, "observe")
    before_s = seat_of(omar, "p-zoe")["offset_s"]
    double_tap(page, "Confused", gap_s=0)
    whose_turn("Bo")
    press(page, "Skip")
    press(page, "Bored")
    press(page, "Undo")
    whose_turn("Cy")
    shows(page, "Everything is saved.")
    assert noted() == [("p-zoe", "confused", "")]
    offset_s = float(exported(school, "group=8A")[0]["offset_s"])
    assert before_s - 2 <= offset_s <= seat_of(omar, "p-zoe")["offset_s"]

    network = "loses answers"
    page.route("**/api/teacher/*", unreliable)
    page.get_by_role("radio", name="BROMP").check()
    page.get_by_role("radio", name="Off task").check()
    press(page, "Cannot tell")
    eventually(lambda: page.evaluate("1") and len(noted()) == 2)
    network = "down"
    shows(page, "No connection.")
    press(page, "Concentrating")
    shows(page, "on this phone, waiting to be sent.")
    assert_accessible(page)
    picture(page, "observe-offline")
    page.on("dialog", lambda asking: asking.accept())
    page.reload()
    shows(page, "on this phone, waiting to be sent.")
    network = "up"
    shows(page, "Everything is saved.")
    assert noted() == [
        *(("p-zoe", "confused", ""), ("p-zoe", "concentrating", "")),
        ("p-cy", "?", "off task"),
    ]
    page.unroute_all(behavior="ignoreErrors")
    as_teacher(page, school, "history")
    expect(page.get_by_role("link", name="Export observations")).to_be_visible()


def test_a_learner_is_told_what_a_pilot_keeps_and_a_teacher_withdraws_them(school, page):
    code = as_learner(page, school, "p-told", "sim-0009", "camera", "pilot")["code"]
    shows(page, "You are in a pilot study")
    assert_accessible(page)
    picture(page, "learner")
    tile = school.tile("p-told")
    view = school.learner(code, "view").json | {"pilot_state": "unsure_who"}  # as a real unit says
    page.route("**/api/learner/view*", lambda route: route.fulfill(json=view))
    page.evaluate("localStorage.language = 'es'")
    page.reload()
    shows(page, "Participas en un estudio piloto")
    with page.expect_request("**/api/learner/pause") as sent:
        press(page, "Sí, soy yo")
    assert sent.value.post_data_json == {"on": False}
    page.unroute_all(behavior="ignoreErrors")

    glance = school.teacher("glance") | {"tiles": [tile | {"unsure_who": True}]}
    page.route("**/api/teacher/glance*", lambda route: route.fulfill(json=glance))
    as_teacher(page, school, "class")
    page.get_by_text("Pilot on hold").click()
    picture(page, "on-hold")
    with page.expect_response("**/api/teacher/resume") as answer:
        press(page, "P-Told is back: resume")
    assert answer.value.ok
    page.unroute_all(behavior="ignoreErrors")

    as_teacher(page, school, "learners")
    press(page, "Edit P-Told")
    page.get_by_label("Pilot study").uncheck()
    press(page, "Save")
    shows(page, "Erase the pilot data of P-Told?")
    press(page, "Erase and save")
    eventually(lambda: school.timeline(tile).status == 404)
