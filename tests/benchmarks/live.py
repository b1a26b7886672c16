"""Both services as real processes, with every sensor, and Mosquitto over TLS.

The camera is paced frames, the microphone is PulseAudio's, and the Cyton is on a pseudo-terminal.
With --peer, the peer takes the same frames and sound at the same time, through the same drivers.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from peer_feed import FRAMES, SOUND, SOUND_RATE_HZ
from peer_recording import save_decoded
from peer_scenes import scenes

from affectd.protocol.commands import EMPTY_SEAT_S
from affectd.unit.config import load_config
from support import usage
from support.builders import resting_eeg
from support.cyton import Cyton
from support.desk import Desk, Tutor
from support.mosquitto import Mosquitto, self_signed
from support.programs import Program, ffmpeg
from support.subscription import Subscription
from support.virtual_microphone import VirtualMicrophone

PI_4, PI_5 = 45, 10  # estimates of how much slower their cores are
STILL, RESTLESS = "actor", "restless"  # the last of the comparison's scenes with such a title
# The footage, the cap with its slowdown, and whether self-reports bring an event every second.
SCENES = {
    "empty": ("wall", None, False),
    "talking": (STILL, None, False),
    "restless": (RESTLESS, None, False),
    "eventful": (STILL, None, True),
    "pi5": (RESTLESS, (usage.ThreadCap, PI_5), True),
    "pi4": (STILL, (usage.ThreadCap, PI_4), True),
    "restless-pi4": (RESTLESS, (usage.ThreadCap, PI_4), True),
    "one-core-pi4": (RESTLESS, (usage.CpuCap, PI_4), True),
    "half-pi4": (RESTLESS, (usage.ThreadCap, 2 * PI_4), True),
}
USUAL = ("empty", "talking", "restless", "restless-pi4")
SENSORS = """
[law]
jurisdiction = "elsewhere"
reviewed_on = 2020-01-01
[camera]
driver = "usb"
[microphone]
driver = "pyaudio"
name = "vmic"
[eeg]
driver = "openbci"
serial_port = "{port}"
"""
TLS = 'host = "localhost"\nca_file = "broker.pem"\ncert_file = "unit.pem"\nkey_file = "unit.key"'
CAMERA = Path(__file__).parents[1] / "support" / "paced_camera.py"
PEER = Path(__file__).parent / "peer_live.py"
FRAME_S, SETTLE_S = 0.1, 8


def film(folder, footage, data, seconds):
    """Raw frames, and a WAV file that repeats in step with them."""
    raw = ("-pix_fmt", "bgr24", "-f", "rawvideo", folder / "frames")
    wav = ("-ar", 48000, "-ac", 1, "-t", seconds, folder / "sound.wav")
    if footage == "wall":
        ffmpeg("-f", "lavfi", "-i", "color=0xa0a8b0:640x480:10:2,noise=alls=6:allf=t", *raw)
        ffmpeg("-f", "lavfi", "-i", "anoisesrc=a=0.005:c=pink:seed=1", *wav)
        return
    scene = [scene for scene in scenes(data) if scene.title.startswith(footage)][-1]
    save_decoded(scene.make(), folder)
    (folder / FRAMES).rename(folder / "frames")
    ffmpeg("-stream_loop", -1, "-f", "f32le", "-ar", SOUND_RATE_HZ, "-i", folder / SOUND, *wav)


def watch(name, pids, seconds, each_second=lambda: None):
    """Prints what the services use over so many seconds. A third pid is the peer's."""
    meters = (usage.cpu_s, usage.wake_ups, usage.written_bytes)
    before, began_s = [[meter(pid) for pid in pids] for meter in meters], time.monotonic()
    had_s = usage.thread_cpu_s(pids[0])
    for _ in range(seconds):
        each_second()
        time.sleep(1)
    after = [[meter(pid) for pid in pids] for meter in meters]
    cpu, wakes, written = np.subtract(after, before) / (time.monotonic() - began_s)
    rss, pss = ([usage.memory_mb(pid, kind) for pid in pids] for kind in ("Rss", "Pss"))
    print(f"{name}, sense + uplink:")
    for label, (sense, uplink, *peer), digits in [
        ("CPU, ms a second", 1000 * cpu, 2),
        ("wake-ups a second", wakes, 1),
        ("RSS, MB", rss, 0),
        ("PSS, MB", pss, 0),
        ("written, bytes a second", written, 0),
    ]:
        line = f"  {label}: {sense:.{digits}f} + {uplink:.{digits}f} = {sense + uplink:.{digits}f}"
        for theirs in filter(None, peer):
            line += f"; the peer {theirs:.{digits}f}, ratio {(sense + uplink) / theirs:.2f}"
        print(line)
    ran_s = usage.thread_cpu_s(pids[0])
    each = [1000 * (ran_s[tid] - had_s[tid]) / seconds for tid in sorted(ran_s.keys() & had_s)]
    print(
        "  each thread of sense, oldest first, ms a second:", ", ".join(f"{ms:.1f}" for ms in each)
    )


def tell_of_events(messages, origin_s, began_s):
    """An event's latency runs from the last frame that its tick could have seen."""
    emotions = [json.loads(message.payload)["data"] for message in messages]
    ticks_s = np.array([origin_s + emotion["offset_s"] for emotion in emotions])
    frames_s = ticks_s - (ticks_s - began_s) % FRAME_S
    late_ms = 1000 * ([message.timestamp for message in messages] - frames_s)
    median, p99, longest = np.percentile(late_ms, [50, 99, 100])
    print(
        f"  frame to subscriber, {len(emotions)} events: median {median:.0f} ms, "
        f"99th percentile {p99:.0f} ms, longest {longest:.0f} ms"
    )
    held_s = np.diff(ticks_s)
    for field in ("expression", "attention", "cues"):
        shares = Counter()
        for emotion, seconds in zip(emotions, held_s, strict=False):
            for label in np.atleast_1d(emotion[field]):
                shares[label] += seconds / held_s.sum()
        print(f"  {field}:", ", ".join(f"{label} {part:.0%}" for label, part in shares.items()))


def run(name, folder, stack, args):
    footage, cap, eventful = SCENES[name]
    film(folder, footage, args.data, args.seconds + 90)
    # In memory, as a camera's frames are. Otherwise whoever reads one first pays for the disk.
    memory = stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
    (folder / "frames").symlink_to(shutil.move(folder / "frames", memory))
    (certificate, key), (unit, _) = self_signed(folder, "broker"), self_signed(folder, "unit")
    listener = f"allow_anonymous true\ncafile {unit}\ncertfile {certificate}\nkeyfile {key}"
    broker = stack.enter_context(closing(Mosquitto(folder, f"{listener}\nset_tcp_nodelay true")))
    broker.start()
    microphone = stack.enter_context(closing(VirtualMicrophone(folder, folder / "sound.wav")))
    cyton = stack.enter_context(closing(Cyton(folder / "port", resting_eeg(args.seconds + 90))))
    desk = stack.enter_context(closing(Desk(folder, broker)))
    desk.configure(SENSORS.format(port=cyton.port), TLS)
    settings = load_config(desk.config).broker
    tutor = stack.enter_context(closing(Tutor(settings)))
    events = stack.enter_context(Subscription(settings, "affectd/v1/+/+/emotion"))

    sense = [sys.executable, CAMERA, folder, "sense", "--config", desk.config]
    for _ in range(2):  # the first start compiles the modules, as an installation has
        desk.close()
        if desk.processes:
            tutor.status(online=False)
        started_s = time.monotonic()
        desk.start("uplink")
        desk.processes["sense"] = subprocess.Popen(
            sense, env=microphone.env, stderr=subprocess.DEVNULL
        )
        tutor.status(lesson="idle")
    pids = [desk.processes[service].pid for service in ("sense", "uplink")]
    cpu = " + ".join(f"{usage.cpu_s(pid):.2f}" for pid in pids)
    print(f"ready after {time.monotonic() - started_s:.2f} s, with {cpu} s of CPU")
    if footage == "wall":
        time.sleep(2)
        watch("no lesson", pids, min(30, args.seconds))

    microphone.plug()
    began_s = time.monotonic()
    (folder / "began").write_text(repr(began_s))
    if args.peer and not cap:
        # As affectd sets for itself. Our microphone driver would otherwise leave a thread spinning.
        peer = Program(args.peer, PEER, folder, env=microphone.env | {"OPENBLAS_NUM_THREADS": "1"})
        stack.callback(peer.kill)
        peer.wait_until((folder / "peer-ready").exists)
        pids.append(peer.pid)
    used_s = usage.cpu_s(pids[0])
    tutor.ask("lesson.start", subject="ada", sensors=["camera", "microphone", "eeg"])
    print(f"a lesson starts with {usage.cpu_s(pids[0]) - used_s:.2f} s of CPU")
    time.sleep(SETTLE_S)
    for pid in pids if cap else ():
        stack.enter_context(closing(cap[0](pid, cap[1])))
    early = events.messages.qsize()
    title = f"{name}, {cap[1]} times slower" if cap else name
    seconds = (
        min(args.seconds, int(EMPTY_SEAT_S) - SETTLE_S - 2) if footage == "wall" else args.seconds
    )
    watch(title, pids, seconds, lambda: eventful and tutor.send("self_report", emotion="bored"))
    messages = [events.messages.get() for _ in range(events.messages.qsize())][early:]
    tell_of_events(messages, float((folder / "origin").read_text()), began_s)
    spared = {work for status in tutor.heard("status") for work in status.get("spared", ())}
    print("  spared at some time:", ", ".join(sorted(spared)) or "nothing")
    sensors = tutor.status()["sensors"].items()
    print("  sensors:", ", ".join(f"{k} {s['state']}, {s['dropped']} dropped" for k, s in sensors))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=" ".join(SCENES))
    parser.add_argument("--seconds", type=int, default=48)
    parser.add_argument("--peer", metavar="PYTHON", help="the peer's, as in .venv-peer/bin/python")
    parser.add_argument("--data", type=Path, default=os.environ.get("DATA", "data"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="affectd-") as compiled:
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=compiled)
        for name in args.scenes or USUAL:
            with tempfile.TemporaryDirectory(prefix="affectd-") as folder, ExitStack() as stack:
                run(name, Path(folder), stack, args)


if __name__ == "__main__":
    main()
