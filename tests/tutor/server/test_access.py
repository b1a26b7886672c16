"""Each teacher has only their own classes, on every route. What they do is on record."""

import asyncio
from contextlib import ExitStack, closing
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import StreamingResponse

from affectd.protocol.schema import Closed
from affectd.tutor.server.api.gate import teacher_route
from affectd.tutor.server.api.login import cookie_of
from affectd.tutor.server.api.web import query
from affectd.tutor.server.app import ROUTES
from affectd.tutor.server.storage.accounts import Accounts, Teacher
from affectd.tutor.server.storage.audit import Audit, AuditFilter
from affectd.tutor.server.storage.roster import Learner
from support.one_desk import Site
from support.pages import LOGIN
from support.programs import eventually

pytestmark = pytest.mark.slow

TEACHERS = "/api/teacher/"
# These check who is asking in a way of their own.
OTHER_DOORS = ("/api/learner/", "/api/session", "/api/login", "/api/logout", "/api/setup")
OTHER_DOORS += ("/api/password", "/api/tablet/")
# The changes that name no learner, class, lesson or desk. Any other must be refused below.
ABOUT_NOBODY = {"save_script", "add_picture", "remove"}


@pytest.fixture(scope="module")
def kim(school):
    return school.colleague("kim", "7b")


@pytest.fixture(scope="module")
def lessons(school):
    """A stored lesson in Kim's class, and one in another, each with events and a raised hand."""
    school.enrol("p-ours", "camera", "store", name="Olive Ours")
    school.enrol("p-secret", "camera", "store", name="Zelda Secret", group="9Secret")
    tiles = school.begin("p-ours", "sim-0001"), school.begin("p-secret", "sim-0002")
    for tile in tiles:
        school.learner(tile["code"], "hand", {"on": True})
        eventually(lambda tile=tile: school.timeline(tile).json["events"])
    return tiles


def ways_to_name(tile):
    """Every shape of request that names this lesson, or its learner, class or desk."""
    subject, group, lesson, unit = (tile[key] for key in ("subject", "group", "lesson", "unit"))
    form = {"name": "X", "desk": "", "consent": {}}
    return [
        {},
        {"subject": subject},
        {"group": group},
        {"lessons": [lesson]},
        {"unit": unit},
        {"unit": unit, "lesson": lesson},
        {"seats": [{"subject": subject, "desk": "sim-0003"}]},
        form | {"group": "7B", "pseudonym": subject},
        form | {"group": group, "new": True},
        f"name,pseudonym,class,camera\nX,{subject},7B,no\n",
        f"name,class,camera\nX,{group},no\n",
    ]


def walk(server, tile):
    """Yields each teacher's route with its answers to all the ways to name a lesson."""
    for route in (each for each in ROUTES if each.path.startswith(TEACHERS)):
        paths = {
            route.path.format(table=t, id="x") for t in ("events", "practice", "tasks", "roster")
        }
        ways = ways_to_name(tile)
        if "POST" in route.methods:
            asked = [(p + "?apply=true" * isinstance(w, str), w) for p in paths for w in ways]
        else:
            asked = [(f"{p}?{urlencode(w)}",) for p in paths for w in ways if isinstance(w, dict)]
        yield route, [server.request(*each) for each in asked]


def test_no_route_bypasses_the_gate():
    for route in ROUTES:
        gated = route.endpoint.__qualname__.startswith(teacher_route.__name__)
        assert gated or route.path.startswith(OTHER_DOORS), route.path


def test_no_route_shows_or_changes_another_class(school, kim, lessons):
    def facts():
        tile = school.tile("p-secret")
        link = school.learner(theirs["code"], "view")
        return school.teacher("learners"), tile["lesson"], link.status, link.json["hand"]

    theirs = lessons[1]
    before = facts()
    for route, answers in walk(kim, theirs):
        for answer in answers:
            assert answer.status < 500, route.path
            if answer.status == 200:
                assert b"secret" not in answer.content.lower(), route.path
            assert b"Zelda" not in answer.content, route.path
            assert theirs["code"].encode() not in answer.content, route.path
        if "POST" in route.methods and route.path.removeprefix(TEACHERS) not in ABOUT_NOBODY:
            statuses = {answer.status for answer in answers}
            assert 403 in statuses, f"{route.path}: add its shape to ways_to_name"
    assert facts() == before


def test_no_route_answers_without_a_log_in(school, lessons):
    for route in (each for each in ROUTES if each.path.startswith(TEACHERS)):
        path, body = (
            route.path.format(table="events", id="x"),
            {} if "POST" in route.methods else None,
        )
        assert school.request(path, body, cookie=None).status == 401, path


def test_a_teacher_has_all_of_their_own_class(kim, lessons):
    assert "p-ours" in [tile["subject"] for tile in kim.teacher("glance")["tiles"]]
    assert kim.timeline(lessons[0]).json["events"]
    assert kim.teacher("history?subject=p-ours")["count"] == 1
    for table in ("events", "roster"):
        assert b"p-ours" in kim.request(f"{TEACHERS}{table}.csv").content
    loaded = kim.teacher("load_roster?apply=true", "name,class\nBo,7B\nZelda Secret,9Secret\n")
    assert [bool(row["after"]) for row in loaded["rows"]] == [True, False]
    assert "p-secret" not in str(loaded)
    kim.enrol("p-new", "camera", group="7 B")
    kim.teacher("end", {"lessons": [kim.begin("p-new", "sim-0004")["lesson"]]})
    kim.teacher("forget", {"subject": "p-new"})
    for path in ("teachers", "record", "record.csv"):
        assert kim.request(TEACHERS + path).status == 403
    promotion = {"name": "mole", "password": "a long password", "admin": True}
    assert kim.request(f"{TEACHERS}save_teacher", promotion).status == 403


def test_history_goes_with_the_learner_to_their_next_class(school, kim):
    school.enrol("p-mover", "camera", "store")
    tile = school.begin("p-mover", "sim-0005")
    eventually(lambda: kim.timeline(tile).json["events"])
    kim.teacher("end", {"lessons": [tile["lesson"]]})
    school.enrol("p-mover", "camera", "store", new=False, group="8B")
    lee = school.colleague("lee", "8B")
    assert (kim.timeline(tile).status, lee.timeline(tile).status) == (403, 200)
    assert b"p-mover" not in kim.request(f"{TEACHERS}events.csv?group=7B").content
    assert b"p-mover" in lee.request(f"{TEACHERS}events.csv").content


def test_another_class_gets_a_desk_only_once_its_seat_is_empty(folder, broker):
    with ExitStack() as stack:
        site = Site(folder, stack, broker)
        lee = site.server.colleague("lee", "8B")
        lee.enrol("p-next", group="8B")
        site.begin("p-first")
        assert "another lesson" in lee.seat("p-next", "desk")["error"]
        assert lee.request(f"{TEACHERS}clear_unit", {"unit": "school/desk"}).status == 403
        site.server.teacher("clear_unit", {"unit": "school/desk"})
        site.server.enrol("p-gone", "camera")
        site.server.begin("p-gone", "desk")
        site.reaches("paused", "empty_seat")
        assert "lesson" in lee.seat("p-next", "desk")
        assert "another class" in site.server.teacher("record?teacher=lee")["entries"][0]["detail"]


def test_a_change_to_a_teacher_holds_from_their_next_request(school, lessons):
    pat, was = school.colleague("pat", "9Secret"), {"classes": ["9Secret"]}
    assert pat.timeline(lessons[1]).status == 200
    school.teacher("save_teacher", {"name": "pat", "classes": [], "was": was})
    assert (pat.timeline(lessons[1]).status, pat.teacher("glance")["tiles"]) == (403, [])
    stale = school.request(f"{TEACHERS}save_teacher", {"name": "pat", "admin": True, "was": was})
    assert stale.status == 409
    school.teacher("remove_teacher", {"name": "pat"})
    assert pat.request(f"{TEACHERS}glance").status == 401


def test_the_last_administrator_can_neither_leave_nor_step_down(school):
    was = {"admin": True, "every_class": True}
    for path, body, message in (
        ("remove_teacher", {}, "cannot remove yourself"),
        ("save_teacher", {"every_class": True, "was": was}, "last administrator"),
    ):
        answer = school.request(TEACHERS + path, {"name": LOGIN["name"]} | body)
        assert message in answer.json["error"]
    assert school.request("/api/session").json["rights"]["admin"]


def test_the_record_tells_who_did_what_and_keeps_nothing_of_a_forgotten_child(school):
    sam = school.colleague("sam", "6A")
    sam.enrol("p-unusual", "camera", "store", name="Una Usual", group="6A")
    tile = sam.begin("p-unusual", "sim-0006")
    for _ in range(2):
        sam.timeline(tile)
        sam.teacher("glance")
    sam.request(f"{TEACHERS}events.csv")
    sam.request(f"{TEACHERS}teachers")
    sam.enrol("p-unusual", "store", name="Una Usual", new=False, group="6A")

    def record():
        entries = reversed(school.teacher("record?teacher=sam")["entries"])
        return [(e["kind"], e["action"], *e["classes"], e["detail"], e["about"]) for e in entries]

    una = [{"subject": "p-unusual", "name": "Una Usual"}]
    expected = [
        ("changed", "save_learner", "6A", "added", una),
        ("changed", "start", "6A", "", una),
        ("changed", "links", "6A", "", una),
        ("viewed", "timeline", "6A", "", una),
        ("viewed", "glance", "6A", "", []),
        ("exported", "events.csv", "6A", "", []),
        ("refused", "teachers", "", []),
        ("changed", "save_learner", "6A", "consent", una),
    ]
    assert record() == expected
    assert b"6A,consent,1,p-unusual" in school.request(f"{TEACHERS}record.csv").content
    technician = school.colleague("tech", admin=True)
    for path in ("record", "record.csv"):
        assert b"usual" not in technician.request(TEACHERS + path).content.lower()
    school.teacher("remove_teacher", {"name": "tech"})
    sam.teacher("forget", {"subject": "p-unusual"})
    assert record() == [(*e[:-1], []) for e in expected] + [("changed", "forget", "6A", "", [])]
    eventually(lambda: b"usual" not in school.on_disk().lower())


def test_a_failed_log_in_is_recorded_without_what_was_typed(school):
    assert school.request("/api/login", {"name": "my secret words", "password": "x"}).status == 403
    latest = school.teacher("record?kind=refused")["entries"][0]
    assert (latest["teacher"], latest["action"]) == ("", "login")


class Whose(Closed, frozen=True):
    subject: str = ""


@pytest.fixture
def careless(tmp_path):
    """Calls, as Kim, a new route whose handler checks nothing."""
    with closing(Accounts(tmp_path)) as accounts, closing(Audit(tmp_path)) as audit:
        accounts.add(Teacher("head"))
        accounts.add(Teacher("kim", classes=("7B",)))
        learners = {"ada": Learner("ada", group="7B"), "zed": Learner("zed", group="9Z")}
        hub = SimpleNamespace(
            accounts=accounts, audit=audit, school=SimpleNamespace(learners=learners)
        )
        scope = {"type": "http", "method": "GET", "origin": "http://127.0.0.1", "path_params": {}}
        scope["app"] = SimpleNamespace(state=SimpleNamespace(hub=hub))
        cookie = f"{cookie_of(Request(scope))[0]}={accounts.log_in('kim')}".encode()

        def call(work, asked=b""):
            async def handler(hub, request):
                return work(hub, request)

            request = Request(scope | {"headers": [(b"cookie", cookie)], "query_string": asked})
            return asyncio.run(teacher_route("GET", "new", handler).endpoint(request))

        call.hub = hub
        yield call


def test_a_new_route_that_checks_nothing_is_still_kept_to_the_class_and_recorded(careless):
    everyone = careless(lambda hub, _: {"deep": {"list": list(hub.school.learners.values())}}).body
    assert (b"ada" in everyone, b"zed" in everyone) == (True, False)
    with pytest.raises(HTTPException, match="403"):
        careless(lambda hub, _: {"one": hub.school.learners["zed"]})
    with pytest.raises(HTTPException, match="403"):
        careless(lambda _, request: query(request, Whose) and None, b"subject=zed")
    assert {each["kind"] for each in careless.hub.audit.find(AuditFilter())} == {
        "viewed",
        "refused",
    }


def test_a_download_breaks_off_when_its_class_is_taken_away(careless):
    chunks = careless(lambda *_: StreamingResponse(iter([b"first", b"second"]))).body_iterator

    async def download():
        assert await anext(chunks) == b"first"
        careless.hub.accounts.update(Teacher("kim", classes=("8A",)))
        await anext(chunks)

    with pytest.raises(HTTPException, match="403"):
        asyncio.run(download())
