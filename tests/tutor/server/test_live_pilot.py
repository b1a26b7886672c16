"""A whole pilot: a real unit and tutor, consent, observers, both exports, the report and a fit."""

from contextlib import ExitStack, closing

import pytest

import demo_sample
from affectd.study.columns import columns
from affectd.study.table_reader import read_seconds
from support.desk import Desk
from support.pages import Server
from support.programs import affectd, eventually, json_lines
from support.subscription import Subscription

pytestmark = pytest.mark.slow


def test_from_consent_to_a_fit(folder, broker, monkeypatch):
    def on_unit(*words):
        return affectd("learners", *words, "--config", desk.config)

    def seat_at(offset_s):
        def seat():
            (found,) = observer.teacher("round")["seats"]
            return found["offset_s"] > offset_s and found

        return eventually(seat, every_s=0.1)

    monkeypatch.setattr(demo_sample, "AWAY_S", (0, 0))
    demo_sample.write_sample(folder / "seat.mkv", 30)
    with ExitStack() as stack:
        heard = stack.enter_context(Subscription(broker.settings, "#"))
        server = stack.enter_context(closing(Server(folder, "--broker", broker.address)))
        desk = stack.enter_context(closing(Desk(folder, broker)))
        desk.configure(f'[camera]\ndriver = "recording"\nfile = "{folder}/seat.mkv"\n')
        desk.start("uplink", "sense")
        observer = server.start().log_in().colleague("olga", "7B", observer=True)

        idle = folder / "idle-desk.csv"  # a table without rows
        assert on_unit("table", "--out", idle).returncode == 0
        server.enrol("p-no", "camera", "store")
        server.teacher("end", {"lessons": [server.begin("p-no", "desk")["lesson"]]})
        for subject, state in [("p-ada", "concentrating"), ("p-bo", "bored")]:
            server.enrol(subject, "camera", "pilot")
            tile = server.begin(subject, "desk")
            eventually(lambda: server.status("desk")["pilot"] == "keeping")
            eventually(
                lambda s=subject: server.tile(s).get("seems", {}).get("attention") == "on_screen"
            )
            seat = seat_at(seat_at(0)["offset_s"] + 1)
            seen = {"id": "a", "of": seat["of"], "offset_s": seat["offset_s"], "state": state}
            answer = observer.teacher("observe", {"observer": "olga", "observations": [seen]})
            assert answer == {"refused": {}}
            assert server.learner(tile["code"], "report", {"emotion": "confused"}).status == 200
            server.teacher("end", {"lessons": [tile["lesson"]]})
        eventually(lambda: len(json_lines(on_unit("list", "--json"))) == 2, every_s=0.5)

        table, raters = folder / "desk.csv", folder / "observations.csv"
        assert on_unit("table", "--out", table).returncode == 0
        raters.write_bytes(server.request("/api/teacher/observations.csv").content)
        seconds = list(read_seconds(table))
        assert {each["subject"] for each in seconds} == {"p-ada", "p-bo"}
        assert {each["subject"] for each in seconds if "face_happy" in each} == {"p-ada", "p-bo"}

        server.enrol("p-ada", "camera", new=False)
        server.teacher("forget", {"subject": "p-bo"})
        eventually(lambda: not server.teacher("forgetting")["waiting"])
        assert not list((folder / "state/sense/pilot").glob("*.gz"))

    traffic = b"".join(heard.messages.get().payload for _ in range(heard.messages.qsize()))
    assert b'"pilot":"keeping"' in traffic
    assert b'"basis":"population"' in traffic
    own = [each.name for each in columns() if each.name.startswith(("face_", "gaze_", "sign_"))]
    assert [name for name in own if name.encode() in traffic] == []

    for labels in (["--raters", raters], []):
        figures = json_lines(
            affectd("evaluate", "pilot", idle, table, *labels, "--json", cwd=folder)
        )
        (left_out,) = (each for each in figures if each["metric"] == "share left out")
        assert (left_out["count"], left_out["value"]) == (2, 0)
        (fit,) = json_lines(affectd("fit", idle, table, *labels, "--json", cwd=folder))
        assert (fit["learners"], fit["labels"], fit["written"]) == (2, 2, None)
