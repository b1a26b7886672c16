"""affectd beside MediaPipe with openSMILE: CPU, memory and start-up. 'make bench' runs this."""

import os

# As the 'affectd' command sets them. The peer gets them too, so that no idle pool spins for it.
os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

import peer_recording as recording
from peer_scenes import add_scene_options, chosen

from affectd.common.errors import InputError

HERE = Path(__file__).parent
# The child reads its own peak: the one that wait4 reports starts from its parent's.
ANALYZE = """
from affectd.cli.main import main
status = main()
from peer_feed import peak_mb
print('{"peak_mb": %f}' % peak_mb())
raise SystemExit(status)
"""


def run(folder, *command):
    """Both sides keep their bytecode, as installed programs do."""
    cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    env = os.environ | cache | {"SPAWNED_S": str(time.monotonic())}
    done = subprocess.run(command, cwd=HERE, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def in_turn(folder, rounds, *commands):
    """Returns each command's medians."""
    results = [[run(folder, *command) for command in commands] for _ in range(rounds)]
    sides = zip(*results, strict=True)
    return [{key: median(each[key] for each in side) for key in side[0]} for side in sides]


def row(name, ours, peers, digits, remark=""):
    figures = f"{ours:9.{digits}f}{peers:9.{digits}f}{ours / peers:8.2f}"
    print(f"  {name:<40}{figures}   {remark}".rstrip(), flush=True)


def analyze_mb(steps, folder):
    recording.save_encoded(steps, folder)
    files = (folder / recording.VIDEO, "--eeg", folder / recording.EDF)
    command = (sys.executable, "-c", ANALYZE, "analyze", *files)
    return min(run(folder, *command)["peak_mb"] for _ in range(2))  # the first compiles bytecode


def compare(listed, folder, args):
    commands = [
        (args.peer.absolute(), "peer_stack.py", folder),
        (sys.executable, "peer_affectd.py", folder),
    ]
    print(f"{'CPU, ms a recorded second':<42}{'affectd':>9}{'peer':>9}{'ratio':>8}")
    results = []
    for scene in listed:
        steps = scene.make()
        if not results:  # a first round fills the caches
            recording.save_decoded(steps[:30], folder)
            in_turn(folder, 1, *commands)
        recording.save_decoded(steps, folder)
        peer, ours = in_turn(folder, args.rounds, *commands)
        title = scene.title + ", held out" * scene.held_out
        row(title, ours["cpu_ms"], peer["cpu_ms"], 1)
        results.append((ours, peer))
    ours, peer = max(results, key=lambda pair: pair[0]["cpu_ms"] / pair[1]["cpu_ms"])
    row("the worst", ours["cpu_ms"], peer["cpu_ms"], 1, "target 0.30")
    ours_mb, peer_mb = max(o["peak_mb"] for o, _ in results), min(p["peak_mb"] for _, p in results)
    print("Memory and start-up")
    row("peak memory, MB", ours_mb, peer_mb, 0, "target 0.50")
    row("of 'analyze', with its decoders", analyze_mb(steps, folder), peer_mb, 0, "target 0.50")
    row("start-up, s", ours["start_s"], peer["start_s"], 2, "target under 1 s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the Python of the peer's environment")
    add_scene_options(parser)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=2, metavar="N")
    args = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            compare(chosen(args), Path(folder), args)
    except InputError as error:
        parser.exit(2, f"{error}\nGive a talking person, with sound: make bench VIDEO=file\n")


if __name__ == "__main__":
    main()
