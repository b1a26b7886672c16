"""The main job: real recordings through the real services to Mosquitto."""

import json

import edfio
import msgspec
import pytest

from affectd.protocol.events import Event
from support.mosquitto import publish
from support.programs import Program, affectd, ffmpeg, json_lines, need

pytestmark = pytest.mark.slow


def test_replay_publishes_what_analyze_prints(data, broker, folder):
    clips = sorted((data / "video").glob("1001_*")) + sorted((data / "video").glob("01-01-08*"))
    inputs = [part for clip in clips for part in ("-i", clip)]
    alike = "".join(f"[{i}:v]scale=-2:480,crop=640:480,setsar=1[v{i}];" for i in range(len(clips)))
    joined = "".join(f"[v{i}][{i}:a]" for i in range(len(clips))) + f"concat={len(clips)}:1:1"
    ffmpeg(
        *inputs,
        "-filter_complex",
        alike + joined,
        "-r",
        30,
        "-t",
        23,
        "-preset",
        "ultrafast",
        folder / "joined.mp4",
    )
    eeg = edfio.read_edf(data / "eeg/formats/eegmat-Subject00_2.edf", lazy_load_data=False)
    eeg.slice_between_seconds(0, 20)
    eeg.write(folder / "short.edf")
    recording = (folder / "joined.mp4", "--eeg", folder / "short.edf")

    publish(broker.settings, [("affectd/ready", b"yes")], retain=True)
    options = f"-h 127.0.0.1 -p {broker.port} -q 1 -t affectd/# -v"
    with Program(need("mosquitto_sub"), *options.split()) as sub:
        try:
            sub.wait_until(lambda: "affectd/ready" in sub.output)
            replay = affectd("replay", *recording, "--broker", broker.address, "--unit", "desk-07")
            assert replay.returncode == 0, replay.stderr
            assert "fell behind" not in replay.stderr
            sub.wait_until(lambda: '"online":false' in sub.output)
        finally:
            sub.terminate()
    lines = [line.split(" ", 1) for line in sub.output.splitlines()]
    published = [payload for topic, payload in lines if topic == "affectd/v1/local/desk-07/emotion"]

    events = [msgspec.json.decode(payload, type=Event) for payload in published]
    assert {"face", "voice", "eeg"} <= {cue for event in events for cue in event.data.cues}
    analysed = [event["data"] for event in json_lines(affectd("analyze", *recording, "--json"))]
    assert [
        json.loads(payload)["data"] | {"lesson": analysed[0]["lesson"]} for payload in published
    ] == analysed
