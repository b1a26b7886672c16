"""Lessons, outcomes, rosters and refusals, through a real server and broker."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from affectd.tutor.server.api.platform.openapi import OPERATIONS, description
from support.http_api import DESCRIPTION, Platform
from support.programs import affectd, assert_refused, eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def maths(school):
    made = affectd("tokens", "add", "Maths", "--class", "7 b", "--data", school.data)
    assert made.returncode == 0, made.stderr
    return Platform(school, made.stdout.split()[-1])


@pytest.fixture(scope="module")
def records(school):
    return Platform.added(school, "records", "8A", "8B", records_consent=True)


def tile_of(lesson):
    return {"unit": lesson["desk"], "lesson": lesson["lesson"]}


def on_record(school, who):
    entries = school.teacher("record")["entries"]
    return [(e["kind"], e["action"]) for e in reversed(entries) if e["teacher"] == who]


def test_the_description_is_made_from_the_code(maths):
    remake = "python -m affectd.tutor.server.api.platform.openapi > docs/schemas/openapi.json"
    assert description() == DESCRIPTION, f"run: {remake}"
    assert maths.ok("GET", "/openapi.json") == DESCRIPTION
    assert maths.ok("GET", "/openapi.json", authorization=None) == DESCRIPTION


def test_a_lesson_is_stored_and_shown_like_any_other(school, maths):
    school.enrol("p-ada", "camera", "store")
    lesson = maths.begin("p-ada", "sim-0001")
    path = f"/lessons/{lesson['lesson']}"
    assert (lesson["sensors"], lesson["store"], lesson["phase"]) == (["camera"], True, "running")
    assert school.tile("p-ada")["lesson"] == lesson["lesson"]
    assert school.learner(lesson["panel"].partition("#")[2], "view").json["subject"] == "p-ada"
    for item in ("1/2 + 1/3", "=2/3"):
        maths.ok("POST", f"{path}/tasks", {"outcome": "wrong", "item": item, "skill": "fractions"})
    assert maths.ok("POST", f"{path}/reports", {"emotion": "sad"})["mood"] == "upset"
    assert school.tile("p-ada")["need"]
    eventually(lambda: maths.ok("GET", path)["latest"])
    assert lesson["lesson"] in [each["lesson"] for each in maths.ok("GET", "/lessons")["lessons"]]
    desks = {each["desk"]: each for each in maths.ok("GET", "/desks")["desks"]}
    assert (desks[lesson["desk"]]["lesson"], desks["local/sim-0009"]["busy"]) == (
        lesson["lesson"],
        False,
    )
    for method in ("DELETE", "DELETE", "GET"):
        assert maths.ok(method, path)["cause"] == "asked"
    eventually(lambda: school.status("sim-0001")["lesson"] == "idle")
    assert maths.refusal("POST", f"{path}/tasks", {"outcome": "right"}) == (409, "lesson_ended")
    eventually(lambda: len(school.timeline(tile_of(lesson)).json["tasks"]) == 2)
    changes = [action for kind, action in on_record(school, "maths (program)") if kind == "changed"]
    assert changes == ["start", "post_task", "post_report", "end"]
    assert maths.token.encode() not in school.on_disk()


def test_retries_make_no_doubles(school, maths):
    school.enrol("p-again", "store")
    eventually(lambda: school.status("sim-0002"))
    start = "POST", "/lessons", {"subject": "p-again", "desk": "sim-0002"}
    with ThreadPoolExecutor(3) as threads:
        starts = list(threads.map(lambda _: maths.call(*start), range(3)))
        assert sorted(each.status for each in starts) == [200, 200, 201]
        (lesson_id,) = {each.json["lesson"] for each in starts}
        task = "POST", f"/lessons/{lesson_id}/tasks", {"outcome": "right", "item": "first"}
        list(threads.map(lambda _: maths.ok(*task, idempotency_key="one"), range(3)))
    other = *task[:2], {"outcome": "wrong", "item": "second"}
    assert maths.refusal(*other, idempotency_key="one") == (422, "key_reused")
    maths.ok(*other, idempotency_key="two")
    tile = tile_of(starts[0].json)
    tasks = eventually(lambda: "second" in str(t := school.timeline(tile).json["tasks"]) and t)
    assert len(tasks) == 2


def test_a_burst_of_outcomes_is_paced_to_the_unit(school, maths):
    school.enrol("p-quick", "store")
    lesson = maths.begin("p-quick", "sim-0003")
    for number in range(8):
        task = {"outcome": "right", "item": f"q{number}"}
        maths.ok("POST", f"/lessons/{lesson['lesson']}/tasks", task)
    eventually(lambda: len(school.timeline(tile_of(lesson)).json["tasks"]) == 8)


def test_starting_again_does_not_undo_a_pause(school, maths):
    school.enrol("p-pause", "camera")
    lesson = maths.begin("p-pause", "sim-0004")
    school.learner(lesson["panel"].partition("#")[2], "pause", {"on": True})
    again = maths.ok("POST", "/lessons", {"subject": "p-pause", "desk": "sim-0004"})
    assert (again["lesson"], again["phase"]) == (lesson["lesson"], "paused")
    task = f"/lessons/{lesson['lesson']}/tasks", {"outcome": "right"}
    assert maths.refusal("POST", *task) == (409, "paused")
    maths.ok("POST", f"/lessons/{lesson['lesson']}/reports", {"emotion": "sad"})
    assert school.tile("p-pause")["need"]  # distress gets through, though the unit refuses it
    elsewhere = {"subject": "p-pause", "desk": "sim-0009"}
    assert maths.refusal("POST", "/lessons", elsewhere) == (409, "in_lesson")


def test_no_operation_shows_or_changes_another_class(school, maths):
    school.enrol("p-secret", "camera", "store", group="9Z", name="Zelda Secret")
    school.enrol("p-mine")
    tile = school.begin("p-secret", "sim-0005")
    before = school.teacher("learners")
    rows = [{"subject": "p-secret"}, {"subject": "P-SECRET", "class": "7B", "name": "X"}]
    bodies = {
        "/lessons": [{"subject": "p-secret", "desk": "sim-0009"}],
        "/lessons/{lesson}/tasks": [{"outcome": "wrong"}],
        "/lessons/{lesson}/reports": [{"emotion": "sad"}],
        "/roster": [{"learners": [row]} for row in (*rows, {"subject": "p-mine", "class": "9Z"})],
    }
    for operation in OPERATIONS:
        path = operation.path.format(lesson=tile["lesson"])
        path += f"?lesson={tile['lesson']}" * operation.streams
        for body in bodies[operation.path] if operation.method == "POST" else [None]:
            asked = operation.method, path, body
            for secret in (None, "Bearer nonsense", f"Bearer {tile['code']}"):
                refusal = maths.refusal(*asked, authorization=secret, cookie=school.cookie)
                assert refusal == (401, "bad_token")
            answer = maths.call(*asked)
            if body or tile["lesson"] in path:
                assert (answer.status, answer.json["code"]) == (403, "not_your_class"), asked
            else:
                assert not {"p-secret", tile["lesson"]} & set(answer.content.decode().split('"'))
    taking = {"subject": "p-mine", "desk": "sim-0005"}
    assert maths.refusal("POST", "/lessons", taking) == (409, "desk_busy")
    assert (school.teacher("learners"), school.tile("p-secret")["need"]) == (before, False)
    assert ("refused", "end") in on_record(school, "maths (program)")
    with_token = {"authorization": f"Bearer {maths.token}", "cookie": None}
    assert school.request("/api/teacher/glance", **with_token).status == 401


def test_a_teachers_lesson_takes_outcomes_but_gives_no_link(school, maths):
    school.enrol("p-taught")
    path = f"/lessons/{school.begin('p-taught', 'sim-0006')['lesson']}"
    shown = maths.ok("GET", path)
    assert (shown["panel"], shown["stream_token"]) == (None, None)
    assert maths.ok("POST", f"{path}/tasks", {"outcome": "skipped"})["stored"] is False


@pytest.mark.parametrize(
    ("request_", "status", "code", "words"),
    [
        (("POST", "/lessons", "{"), 400, "bad_request", "not JSON"),
        (("POST", "/lessons", "[" * 5000), 400, "bad_request", "not JSON"),
        (("POST", "/lessons", "[]"), 400, "bad_request", "JSON object"),
        (("POST", "/lessons", {"desk": "sim-0009"}), 400, "bad_request", "subject: missing"),
        (("POST", "/lessons", {"subject": "p-bad", "sensors": []}), 400, "bad_request", "sensors"),
        (("POST", "/lessons", {"subject": "p-bad"}), 400, "bad_request", "no usual desk"),
        (("POST", "/lessons", {"subject": "p-bad", "desk": None}), 400, "bad_request", "no usual"),
        (("POST", "/lessons", {"subject": 1042}), 400, "bad_request", "in quotes"),
        (
            ("POST", "/lessons/x/tasks", {"outcome": "hint", "item": 7}),
            400,
            "bad_request",
            "quotes",
        ),
        (("POST", "/lessons", {"subject": "p-bad", "desk": "x"}), 404, "not_found", "No unit x"),
        (("POST", "/lessons", {"subject": "nobody"}), 403, "not_your_class", "nobody"),
        (("POST", "/lessons", " " * 16_001), 413, "too_large", "16 KB"),
        (("POST", "/lessons/x/tasks", {"outcome": "so-so"}), 400, "bad_request", '"skipped"'),
        (("POST", "/lessons/x/tasks", {"outcome": "right"}), 404, "not_found", "no such lesson"),
        (("POST", "/roster", {"learners": [{}]}), 400, "bad_request", "#1: give a subject"),
        (("POST", "/roster", {"learners": [{"name": "A"}] * 2}), 400, "bad_request", "same name"),
        (("POST", "/roster", {"learners": [{"name": "A"}] * 2001}), 400, "bad_request", "2,000"),
        (("GET", "/events?after=1"), 400, "bad_request", "after: unknown key"),
        (("GET", "/nothing"), 404, "not_found", "openapi.json"),
        (("PUT", "/lessons", {}), 405, "bad_method", "no PUT"),
    ],
)
def test_a_refusal_names_its_cause(school, maths, request_, status, code, words):
    if "p-bad" not in str(maths.ok("GET", "/roster")):
        school.enrol("p-bad")
    answer = maths.call(*request_)
    assert (answer.status, answer.json["code"]) == (status, code)
    assert words in answer.json["error"]


def test_a_client_that_is_still_sending_gets_its_refusal(maths):
    huge = b" " * 20_000_000
    assert maths.refusal("POST", "/roster", huge, connection="close") == (413, "too_large")


def test_by_default_no_other_site_may_call_or_embed(school, maths):
    assert maths.refusal("GET", "/desks", origin="https://learn.example") == (403, "not_allowed")
    asking = {"origin": "https://learn.example", "access_control_request_method": "POST"}
    preflight = maths.call("OPTIONS", "/lessons", **asking)
    assert (preflight.status, preflight.headers["Access-Control-Allow-Origin"]) == (403, None)
    assert maths.refusal("GET", "/desks", host="other.example") == (421, "unknown_host")
    assert "frame-ancestors 'none'" in school.request("/learn").headers["Content-Security-Policy"]


def load(platform, *rows, **options):
    return platform.ok("POST", "/roster", {"learners": list(rows)} | options)["learners"]


def consent_of(platform, subject):
    (found,) = (e for e in platform.ok("GET", "/roster")["learners"] if e["subject"] == subject)
    return {name for name, given in found["consent"].items() if given}


def test_a_roster_adds_and_changes_learners_and_can_be_sent_again(school, maths):
    rows = [
        {"subject": "u-1", "name": "Una One", "desk": "sim-0007"},
        {"name": "Tom Two", "school_id": "0042"},
        {"name": "Far Away", "class": "9Z"},
    ]
    for options, expected in (({"dry_run": True}, "added"), ({}, "added"), ({}, "unchanged")):
        results = load(maths, *rows, **options)
        assert [each["result"] for each in results] == [expected, expected, "skipped"]
    assert "Una" not in json.dumps(maths.ok("GET", "/roster"))
    assert load(maths, {"subject": "u-1", "name": "Una Uno"})[0]["result"] == "changed"
    (doubt,) = load(maths, namesake := {"subject": "u-2", "name": "Tom Two"})
    assert (doubt["result"], doubt["maybe"]) == ("skipped", [results[1]["subject"]])
    assert load(maths, namesake | {"new": True})[0]["result"] == "added"
    eventually(lambda: school.status("sim-0007"))
    lesson = maths.ok("POST", "/lessons", {"subject": "u-1"})
    assert (lesson["desk"], lesson["sensors"]) == ("local/sim-0007", [])


def test_an_ordinary_token_changes_no_consent(school, maths):
    school.enrol("p-firm", "camera", "store", name="Fay Firm")
    for consent in ({"microphone": True}, {"store": False}):
        rows = [{"subject": "u-along"}, {"subject": "p-firm", "consent": consent}]
        assert maths.refusal("POST", "/roster", {"learners": rows}) == (403, "not_allowed")
    new = {"learners": [{"subject": "u-along", "consent": {"camera": True}}]}
    assert maths.refusal("POST", "/roster", new) == (403, "not_allowed")
    assert "u-along" not in str(school.teacher("learners"))
    (renamed,) = load(maths, {"subject": "p-firm", "name": "Someone Else"})
    assert "must not pass" in renamed["reason"]
    assert consent_of(maths, "p-firm") == {"camera", "store"}


def test_a_records_system_gives_and_withdraws_consent_but_undoes_no_withdrawal(school, records):
    row = {"subject": "r-1", "name": "Rae One", "class": "8A"}
    load(records, row | {"consent": {"camera": True, "store": True}})
    assert school.teacher("consents?subject=r-1")["consents"][0]["by"] == "records (program)"
    path = f"/lessons/{records.begin('r-1', 'sim-0008')['lesson']}"
    load(records, row | {"consent": {"camera": False}})
    assert records.ok("GET", path)["cause"] == "consent"
    assert load(records, row | {"consent": {"camera": True}})[0]["withheld"] == ["camera"]
    assert consent_of(records, "r-1") == {"store"}
    school.teacher("forget", {"subject": "r-1"})
    assert "forgotten" in load(records, row)[0]["reason"]
    school.enrol("p-kept", "camera", "store")
    outside = {"subject": "p-kept", "class": "8A", "consent": {"store": False}}
    assert load(records, outside, {"subject": "r-2", "class": "8B"})[0]["result"] == "skipped"
    assert school.teacher("consents?subject=p-kept")["learner"]["consent"]["store"]


def test_the_tokens_command(tmp_path):
    def tokens(*arguments):
        return affectd("tokens", *arguments, "--data", tmp_path / "new")

    assert_refused(tokens("list"), "no tutor's data")
    assert tokens("add", "quiz", "--class", "7B", "--class", "8a").stdout.startswith("affectd_")
    assert_refused(tokens("add", "Quiz", "--class", "7B"), "has a token already")
    assert_refused(tokens("add", "other"), "--class")
    assert tokens("list").stdout.startswith("quiz: 7B, 8a; added")
    assert tokens("remove", "quiz").returncode == 0
    assert_refused(tokens("remove", "quiz"), "no such token")
