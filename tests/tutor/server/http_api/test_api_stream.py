"""The stream, the limits, other sites, and programs that vanish, with short timeouts."""

import threading
from contextlib import ExitStack, closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import pytest
from playwright.sync_api import expect

from affectd.tutor.server.storage.tokens import Tokens
from affectd.tutor.simulator.fleet import Fleet, running
from fetch import ROOT
from support.http_api import Platform
from support.mosquitto import Mosquitto
from support.pages import Server
from support.programs import eventually

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

RULES = """
quiet_s = 0
[rules.teacher]
state = "bored"
for_s = 0
basis = ["self_report"]
action = "tell_teacher"
message = "For the teacher alone."
[rules.learner]
state = "bored"
for_s = 0
basis = ["self_report"]
action = "activating_stimulus"
message = "Stand up and <b>stretch</b>."
"""


@pytest.fixture(scope="module")
def port_of_examples():
    pages = partial(SimpleHTTPRequestHandler, directory=ROOT / "examples")
    with ThreadingHTTPServer(("127.0.0.1", 0), pages) as site:
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        yield site.server_port
        site.shutdown()


@pytest.fixture(scope="module")
def school(tmp_path_factory, port_of_examples):
    folder = tmp_path_factory.mktemp("api")
    with closing(Mosquitto(folder)) as broker:
        broker.start()
        (folder / "rules.toml").write_text(RULES)
        server = Server(folder, "--broker", broker.address, "--settings", folder / "server.toml")

        def configure(limits=""):
            (folder / "server.toml").write_text(
                '[feedback]\nrules = "rules.toml"\n'
                f'[api]\norigins = ["http://localhost:{port_of_examples}/"]\n{limits}'
            )

        def restart(limits=""):
            assert server.stop() == 0
            configure(limits)
            server.start()

        configure()
        server.restart = restart
        with running(Fleet(broker.settings, 9, idle=True)), closing(server):
            yield server.start().log_in()
            assert "Traceback" not in server.log


def seated(school, name, desk, *consents):
    """A program with a class of its own, and a lesson that it has started."""
    platform = Platform.added(school, name, name)
    school.enrol(f"p-{name}", "camera", *consents, group=name)
    return platform, platform.begin(f"p-{name}", desk)


def remove(school, name):
    with closing(Tokens(school.data)) as tokens:
        tokens.remove(name)


def test_a_stream_has_only_its_classes_and_resumes_without_loss_or_repeat(school):
    seated(school, "other", "sim-0001")
    platform, lesson = seated(school, "own", "sim-0002", "store")
    path = f"/lessons/{lesson['lesson']}"
    with platform.stream(last_event_id="0") as stream:
        before = stream.until("emotion")
    assert [each.name for each in before] == ["gap", "started", "emotion"]
    platform.ok("POST", f"{path}/reports", {"emotion": "bored"})
    eventually(lambda: school.learner(lesson["panel"].partition("#")[2], "view").json["feedback"])
    with Platform(school, lesson["stream_token"]).stream(last_event_id=before[-1].id) as learners:
        platform.ok("DELETE", path)
        assert [e.data["rule"] for e in learners if e.name == "action"] == ["learner"]
    with platform.stream(last_event_id=before[-1].id) as stream:
        after = stream.until("ended")
    events = [each.data for each in before + after if each.name == "emotion"]
    assert [each["data"]["seq"] for each in events] == list(range(len(events)))
    assert {each["subject"] for each in events} == {"p-own"}
    assert [e.data["rule"] for e in after if e.name == "action"] == ["teacher", "learner"]
    assert Platform(school, lesson["stream_token"]).refusal("GET", "/events")[0] == 401


def test_a_forgotten_learner_is_gone_from_what_can_be_resumed(school):
    platform, lesson = seated(school, "leaver", "sim-0003", "store")
    with platform.stream(last_event_id="0") as stream:
        first = stream.until("emotion")[0]
    school.teacher("forget", {"subject": "p-leaver"})
    with platform.stream(last_event_id=first.id) as stream:
        assert [each.data for each in stream.until("ended")] == [
            {"cause": "dropped"},
            {"lesson": lesson["lesson"], "cause": "consent"},
        ]


def test_removing_a_token_ends_its_streams_and_its_lessons(school):
    platform, lesson = seated(school, "removed", "sim-0004")
    learners = Platform(school, lesson["stream_token"])
    assert learners.refusal("GET", f"/lessons/{lesson['lesson']}") == (401, "bad_token")
    with platform.stream() as stream, learners.stream() as own:
        remove(school, "removed")
        Platform.added(school, "removed", "removed")  # the name alone gives nothing back
        assert "ended" not in [each.name for each in (*stream, *own)]
    assert platform.refusal("GET", "/lessons") == (401, "bad_token")
    eventually(lambda: school.status("sim-0004")["lesson"] == "idle")


def test_a_named_site_embeds_the_panel_and_follows_the_stream(school, browser, port_of_examples):
    platform, lesson = seated(school, "embedded", "sim-0005")
    example = f"lesson.html#{lesson['panel']}#{lesson['stream_token']}"
    with closing(browser.new_context()) as context:
        page = context.new_page()
        page.goto(f"http://localhost:{port_of_examples}/{example}")
        platform.ok("POST", f"/lessons/{lesson['lesson']}/reports", {"emotion": "bored"})
        expect(page.get_by_role("status")).to_have_text("Stand up and <b>stretch</b>.")
        panel = page.frame_locator("iframe")
        panel.get_by_role("link", name="Practice").click()  # which must not lose the lesson
        expect(panel.get_by_role("link", name="Practice")).to_have_attribute("aria-current", "page")
        panel.get_by_role("button", name="Pause", exact=True).click()
        eventually(lambda: school.tile("p-embedded")["phase"] == "paused")
        calling = """async ([url, token]) => (await fetch(url, {method: "POST", body: "{}", headers:
          {Authorization: token, "Content-Type": "application/json", "Idempotency-Key": "k"}})
          .catch(() => ({}))).status ?? "blocked" """
        request = [f"{school.url}/api/v1/lessons", f"Bearer {platform.token}"]
        assert page.evaluate(calling, request) == 400
        assert page.evaluate(calling, [f"{school.url}/api/teacher/end", "x"]) == "blocked"
        with page.expect_console_message(lambda line: "frame-ancestors" in line.text):
            page.evaluate("url => { document.querySelector('iframe').src = url }", school.url)
        with page.expect_console_message(lambda line: "frame-ancestors" in line.text):
            page.goto(f"http://127.0.0.1:{port_of_examples}/{example}")
        assert page.evaluate(calling, request) == "blocked"


def test_after_a_restart_a_stream_tells_of_the_gap_and_unattended_lessons_end(school):
    followed, lesson = seated(school, "followed", "sim-0006")
    _, with_panel = seated(school, "panel", "sim-0007")
    vanished, left = seated(school, "vanished", "sim-0008")
    with followed.stream() as stream:
        last = stream.until("emotion")[-1]
        school.restart("idle_s = 4")
        list(stream)
    with followed.stream(last_event_id=last.id) as stream:
        gap, *rest = stream.until("emotion")
        assert (gap.name, gap.data) == ("gap", {"cause": "restart"})
        assert int(last.id) < int(rest[-1].id)

        def only_the_last_has_ended():
            assert school.learner(with_panel["panel"].partition("#")[2], "view").status == 200
            return school.status("sim-0008").get("lesson") == "idle"

        eventually(only_the_last_has_ended, every_s=0.2)
        assert vanished.ok("GET", f"/lessons/{left['lesson']}")["cause"] == "program_gone"
        assert followed.ok("GET", f"/lessons/{lesson['lesson']}")["panel"] == lesson["panel"]
    lapses = school.teacher("glance")["lapses"]
    assert ("p-vanished", "program_gone") in [(each["subject"], each["cause"]) for each in lapses]


def test_an_outcome_outlasts_a_crash_and_its_retry_counts_once(school):
    platform, lesson = seated(school, "crash", "sim-0009", "store")
    path, tile = f"/lessons/{lesson['lesson']}/tasks", lesson | {"unit": lesson["desk"]}
    for item in ("retried", "last"):
        platform.ok("POST", path, {"outcome": "right", "item": item}, idempotency_key=item)
    school.close()
    school.start()
    retry = "POST", path, {"outcome": "right", "item": "retried"}
    eventually(lambda: platform.call(*retry, idempotency_key="retried").status == 200)
    assert [task["item"] for task in school.timeline(tile).json["tasks"]] == ["retried", "last"]


def test_past_a_limit_the_refusal_says_when_to_try_again(school):
    school.restart("requests_per_s = 1\nstreams = 2\nstream_s = 3")
    hasty, other = (Platform.added(school, name, "none") for name in ("hasty", "calm"))
    answers = (hasty.call("GET", "/desks") for _ in range(1000))
    refused = next(each for each in answers if each.status != 200)
    assert (refused.json["code"], refused.headers["Retry-After"]) == ("rate_limited", "1")
    with ExitStack() as stack:
        streams = [stack.enter_context(other.stream()) for _ in range(2)]
        assert other.refusal("GET", "/events") == (429, "too_many_streams")
        assert [list(islice(each, 1)) for each in streams] == [[], []]  # they end by themselves
        assert streams[0].last_id
        stack.enter_context(other.stream(last_event_id=streams[0].last_id))
    assert other.refusal("GET", "/events", last_event_id="x") == (400, "bad_request")
