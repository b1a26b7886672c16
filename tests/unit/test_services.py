"""The two services as real processes, against a real Mosquitto."""

import json
import random
import socket
import subprocess
import threading
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from affectd.unit.config import load_config
from affectd.unit.sense import service as sense_service
from affectd.unit.sense.service import SenseService
from support.builders import observations
from support.desk import Desk, Tutor
from support.forked import Forked
from support.mosquitto import Mosquitto, self_signed
from support.programs import affectd, assert_refused, eventually, json_lines, need

pytestmark = pytest.mark.slow


def begin(desk, tutor, **arguments):
    desk.start("uplink", "sense")
    tutor.status(lesson="idle")
    return tutor.ask("lesson.start", **{"subject": "ada"} | arguments)["result"]


def offset_s(tutor):
    return tutor.ask("estimate")["result"]["emotion"]["offset_s"]


def reach(tutor, wanted_s):
    """Waits until the lesson has got so far. It asks less often than the limit on commands."""
    eventually(lambda: offset_s(tutor) > wanted_s, every_s=0.2)


def feel(tutor, emotion):
    """Reports an emotion, and waits until its event is made."""
    assert tutor.ask("self_report", emotion=emotion)["ok"]
    reach(tutor, offset_s(tutor) + 1)


def reported(tutor):
    """The states of the self-reports, each event once; no seq may be missing or out of turn."""
    emotions = list({emotion["seq"]: emotion for emotion in tutor.emotions}.values())
    assert [emotion["seq"] for emotion in emotions] == list(range(len(emotions)))
    return [e["state"] for e in emotions if e["basis"] == "self_report" and e["since_s"] < 5]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_lesson_opens_only_what_was_consented_to(desk, tutor, sample, protocol):
    recordings = "".join(
        f'[{table}]\ndriver = "recording"\nfile = "{sample}"\n'
        for table in ("camera", "microphone")
    )
    desk.configure(recordings, f'protocol = "{protocol}"')
    started = begin(desk, tutor, sensors=["camera", "eeg"])
    assert started["sensors"] == ["camera"]
    sensors = tutor.status(lesson="running")["sensors"]
    assert (sensors["microphone"]["state"], sensors["eeg"]["state"]) == ("closed", "not_fitted")
    eventually(lambda: any(emotion["expression"] == "happy" for emotion in tutor.emotions))
    assert {event["subject"] for event in tutor.heard("emotion")} == {"ada"}
    assert tutor.emotions[0]["lesson"] == started["lesson"]
    assert tutor.ask("lesson.end")["ok"]
    tutor.status(lesson="idle")
    assert "ada" not in json.dumps(tutor.heard("status")) + desk.log


def test_run_starts_both_and_says_goodbye(desk, tutor):
    desk.start("run")
    tutor.status(lesson="idle")
    start = ("send", "lesson.start", "subject=007", "weights.voice=0", "--config", desk.config)
    assert json_lines(affectd(*start, "--json"))[0]["ok"]
    assert "in_lesson" in affectd(*start).stderr
    assert eventually(lambda: tutor.heard("emotion"))[0]["subject"] == "007"
    desk.processes["run"].terminate()
    assert desk.processes["run"].wait(20) == 0
    tutor.status(online=False)


def test_the_uplink_does_not_outlive_a_killed_run(desk, tutor):
    desk.start("run")
    tutor.status(lesson="idle")
    desk.kill("run")
    tutor.status(online=False)


def test_the_status_is_retained_and_the_will_tells_of_a_crash(desk, tutor, broker):
    begin(desk, tutor)
    eventually(lambda: tutor.emotions)
    desk.kill("sense")
    eventually(lambda: "lesson" not in tutor.status(online=True))
    assert tutor.ask("estimate")["error"] == "unavailable"
    desk.kill("uplink")
    tutor.status(online=False)
    with closing(Tutor(broker.settings)) as latecomer:
        latecomer.status(online=False)
        assert latecomer.heard("emotion") == latecomer.heard("reply") == []


def test_a_retained_command_is_ignored(desk, tutor):
    tutor.send("forget", retain=True, subject="ada")
    begin(desk, tutor)
    tutor.send("lesson.end", retain=True)
    assert tutor.ask("estimate")["ok"]
    assert len(tutor.heard("reply")) == 2


def test_no_event_is_lost_to_a_denial_an_outage_or_a_killed_uplink(desk, tutor, broker):
    begin(desk, tutor)
    feel(tutor, "bored")
    broker.allow("read #", "write +/+/+/+/command", "write +/+/+/+/reply", "write +/+/+/+/status")
    feel(tutor, "curious")
    feel(tutor, "confused")
    eventually(lambda: "denied" in desk.log)
    assert tutor.ask("self_report", emotion="angry")["ok"]
    desk.kill("uplink")
    broker.close()
    desk.start("uplink")
    eventually(lambda: "cannot reach" in desk.log)
    known = len(tutor.heard("status"))
    broker.start()
    eventually(lambda: tutor.heard("status")[known:])
    assert reported(tutor) == ["bored"]
    broker.allow("readwrite #")
    eventually(lambda: len(reported(tutor)) == 4)
    assert reported(tutor) == ["bored", "interested", "confused", "frustrated"]


def test_forgetting_leaves_no_trace_and_sends_nothing_more(desk, tutor, broker):
    broker.allow("read #", "write +/+/+/+/command", "write +/+/+/+/reply", "write +/+/+/+/status")
    begin(desk, tutor, subject="to-be-forgotten", store=True)
    assert tutor.ask("task_outcome", outcome="skipped", item="an item's text", skill="½")["ok"]
    reach(tutor, 1)
    assert b"an item's text" not in desk.on_disk() + desk.log.encode()
    feel(tutor, "confused")
    eventually(
        lambda: b"to-be-forgotten" in (desk.folder / "state/uplink/outbox.sqlite").read_bytes()
    )
    assert (
        json_lines(affectd("learners", "list", "--json", "--config", desk.config))[0]["reports"]
        == 1
    )
    (stored,) = json_lines(
        affectd("learners", "export", "to-be-forgotten", "--config", desk.config)
    )
    assert (stored["reported"]["state"], stored["cue_outputs"]["activity.struggling"]) == (
        "confused",
        1,
    )
    assert tutor.ask("forget", subject="to-be-forgotten")["ok"]
    assert b"to-be-forgotten" not in desk.on_disk()
    assert b"struggling" not in desk.on_disk()
    broker.allow("readwrite #")
    tutor.ask("lesson.start", subject="next")
    assert {event["subject"] for event in eventually(lambda: tutor.heard("emotion"))} == {"next"}


def test_a_faulty_sense_process_gets_nothing_past_the_uplink(desk, tutor):
    desk.start("uplink")
    tutor.status(online=True)
    (honest,) = observations(1)
    good = json.loads(msgspec.json.encode(honest))
    smuggled = [
        good | {"frame": "AAAA"},
        good | {"subject": "A" * 500},
        good | {"emotion": good["emotion"] | {"landmarks": [0.1]}},
        {"type": "Answer", "reply": {"id": "AAAA", "ok": True}},
    ]
    flood = [replace(honest, emotion=replace(honest.emotion, seq=seq)) for seq in range(200)]
    with socket.socket(socket.AF_UNIX) as sense:
        sense.connect(str(desk.folder / "state/link.sock"))
        sense.sendall(b"".join(msgspec.json.encode(each) + b"\n" for each in [*smuggled, *flood]))
        eventually(lambda: tutor.status()["refused"] + len(tutor.emotions) == 204)
    assert len(tutor.emotions) < 100
    assert "AAAA" not in json.dumps([tutor.heard(each) for each in ("emotion", "reply", "status")])


def test_the_sense_process_has_no_network_socket_and_the_uplink_no_model(desk, tutor):
    begin(desk, tutor)
    sense, uplink = (Path(f"/proc/{desk.processes[name].pid}") for name in ("sense", "uplink"))
    links = [str(path.readlink()) for path in (sense / "fd").iterdir()]
    sockets = [link[8:-1] for link in links if link.startswith("socket:")]
    assert sockets
    assert set(sockets) <= set((sense / "net/unix").read_text().split())
    libraries = (uplink / "maps").read_text()
    assert not [name for name in ("numpy", "cv2", "litert") if f"/{name}" in libraries]


def test_a_signal_stops_both_services_in_good_order(desk, tutor):
    desk.start("uplink", "sense")
    tutor.status(lesson="idle")
    processes = desk.processes.values()
    for process in processes:
        process.terminate()
    assert [process.wait(20) for process in processes] == [0, 0]


def test_a_slow_sense_service_hands_over_several_events_between_two_steps(desk, tutor, monkeypatch):
    def handed_over():
        left.append(len(service.lessons.waiting))
        return not left[-1]

    monkeypatch.setattr(sense_service, "_STORED_WITHIN_S", 30)  # however busy the machine is
    left = []
    desk.start("uplink")
    tutor.status(online=True)
    with closing(SenseService(load_config(desk.config))) as service:
        service.lessons.waiting.extend(observations(20))
        service.serve(handed_over, 0.05)
    assert max(before - after for before, after in pairwise(left)) > 2
    eventually(lambda: [emotion["seq"] for emotion in tutor.emotions] == list(range(20)))


def test_the_service_does_not_sleep_on_a_change_that_it_has_yet_to_tell(desk, tutor):
    desk.start("uplink")
    tutor.status(online=True)
    with closing(SenseService(load_config(desk.config))) as service:
        service.serve(lambda: service._wait_s() > 1, 0.05)
        service._rig.panel.paused = True  # like a sensor that has shut, it rings no wakeup
        assert service._wait_s() < 1


def test_a_corrupt_outbox_is_replaced_and_the_status_says_so(desk, tutor):
    (desk.folder / "state/uplink").mkdir(parents=True)
    (desk.folder / "state/uplink/outbox.sqlite").write_bytes(b"no database" * 200)
    begin(desk, tutor)
    eventually(lambda: tutor.emotions)
    assert tutor.status()["alerts"] == ["outbox_replaced"]


@pytest.fixture
def uplink(desk):
    with closing(Forked("uplink", "--config", desk.config, log=desk.folder / "log")) as uplink:
        yield uplink


def test_a_hundred_kills_lose_no_event_and_reorder_none(desk, tutor, uplink):
    """The test is the sense service here, so that events come as fast as the gate allows."""
    desk.configure("[outbox]\nhold_s = 0")
    rng, stored = random.Random(0), 0
    (honest,) = observations(1)
    for _ in range(100):
        uplink.start()
        with socket.socket(socket.AF_UNIX) as sense, suppress(OSError):
            eventually(
                lambda sense=sense: sense.connect_ex(str(desk.folder / "state/link.sock")) == 0
            )
            killer = threading.Timer(rng.uniform(0, 0.25), uplink.kill)
            killer.start()
            lines = sense.makefile("rb")
            for _ in range(5):
                event = replace(honest, emotion=replace(honest.emotion, seq=stored))
                sense.sendall(msgspec.json.encode(event) + b"\n")
                if not any(b"Stored" in line for line in iter(lines.readline, b"")):
                    break
                stored += 1
        killer.join()
    uplink.start()
    eventually(lambda: stored - 1 in (emotion["seq"] for emotion in tutor.emotions), 120)
    arrived = [emotion["seq"] for emotion in tutor.emotions]
    assert stored > 100
    assert arrived == sorted(arrived)
    assert set(arrived) >= set(range(stored))


def test_a_second_uplink_is_refused(desk, tutor):
    desk.start("uplink")
    tutor.status(online=True)
    assert_refused(affectd("uplink", "--config", desk.config), "already running")


def test_mutual_tls_with_a_password(folder):
    server, unit = self_signed(folder, "server"), self_signed(folder, "unit")
    (folder / "secret").write_bytes(b"correct horse\r\n")
    passwords = folder / "passwords"
    subprocess.run(
        [need("mosquitto_passwd"), "-c", "-b", passwords, "desk", "correct horse"], check=True
    )
    tls = f"cafile {unit[0]}\ncertfile {server[0]}\nkeyfile {server[1]}\nrequire_certificate true"
    with (
        closing(Mosquitto(folder, f"{tls}\npassword_file {passwords}")) as broker,
        closing(Desk(folder, broker)) as desk,
    ):
        broker.start()
        keys = (
            'host = "localhost"\ncert_file = "unit.pem"\nkey_file = "unit.key"\nusername = "desk"\n'
        )
        desk.configure(broker=keys + 'ca_file = "unit.pem"\npassword_file = "secret"')
        assert "certificate verify failed" in affectd("watch", "--config", desk.config).stderr
        desk.configure(broker=keys + 'ca_file = "server.pem"')
        assert "refused us" in affectd("watch", "--config", desk.config).stderr
        desk.configure(broker=keys + 'ca_file = "server.pem"\npassword_file = "secret"')
        with closing(Tutor(load_config(desk.config).broker)) as tutor:
            begin(desk, tutor)
            eventually(lambda: tutor.emotions)
            assert tutor.status()["alerts"] == ["certificate_expiring"]  # in 30 days
