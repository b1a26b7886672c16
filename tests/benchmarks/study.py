"""Time and memory of the three commands in the researcher's guide, at 3 and at 30 recordings.

python study.py [--seconds 40] [--jobs N] [COUNT...]. The recordings are one actor's clips, joined
in a different order for each. Memory is the peak of all of a command's processes together.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.programs import AFFECTD, ffmpeg
from support.studies import guide_commands, write_study
from support.usage import memory_mb

SPAN_S = 10
ACTED = {"neutral": "NEU", "interested": "HAP", "frustrated": "ANG", "bored": "SAD"}
# A clip of two seconds is played there and back, so that its loop has no cut.
_PICTURE = (
    "fps=30,scale=640:480,split[a][b];[b]reverse[c];[a][c]concat,loop=-1:300,"
    "setpts=N/30/TB,noise=alls=4:allf=t"
)
_FORMAT = (
    f"-vf {_PICTURE} -af apad=whole_dur=5,aloop=-1:220500 -c:v libx264 -preset veryfast -b:v 1M"
)


def family(pid):
    """A process and all that descend from it."""
    lists = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for child in " ".join(lists).split() for each in family(child))]


def measure(name, words, folder):
    began_s, peak_mb = time.monotonic(), 0.0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([*AFFECTD, *words], cwd=folder, stdout=output, stderr=output)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(OSError, KeyError):  # a process may end while it is looked at
                peak_mb = max(peak_mb, sum(memory_mb(pid, "Pss") for pid in family(process.pid)))
            time.sleep(0.05)
        _, process.returncode, used = ended
        if process.returncode:
            output.seek(0)
            sys.exit(output.read().decode())
    cpu_s, wall_s = used.ru_utime + used.ru_stime, time.monotonic() - began_s
    print(f"  {name:<22}{cpu_s:7.1f} s CPU{wall_s:8.1f} s{peak_mb:6.0f} MB", flush=True)


def run(count, args, clips):
    def write_video(stem, order):
        (clips / "list.txt").write_text("".join(f"file {state}.mp4\n" for state in order))
        ffmpeg("-f", "concat", "-i", clips / "list.txt", "-c", "copy", stem.with_suffix(".mp4"))

    with tempfile.TemporaryDirectory() as name:
        folder, rounds = Path(name), max(1, args.seconds // (SPAN_S * len(ACTED)))
        write_study(folder, count, list(ACTED) * rounds, SPAN_S, write_video)
        print(f"{count} recordings of {rounds * SPAN_S * len(ACTED)} s")
        analyze, report, fit = guide_commands()
        analyze += ["--jobs", args.jobs] if args.jobs else []
        measure("analyze", analyze, folder)
        measure("analyze, run again", analyze, folder)
        measure("evaluate pilot", report, folder)
        measure("fit", fit, folder)
        written = [each for each in ("pilot.html", "states.toml") if (folder / each).exists()]
        rows = len((folder / "seconds.csv").read_bytes().splitlines()) - 1
        print(f"  wrote {rows} rows, {' and '.join(written)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[3, 30], metavar="COUNT")
    parser.add_argument("--seconds", type=int, default=40)
    parser.add_argument("--jobs")
    parser.add_argument("--data", type=Path, default=os.environ.get("DATA", "data"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for state, code in ACTED.items():
            source = args.data / f"video/1001_DFA_{code}_XX.flv"
            target = f"{name}/{state}.mp4"
            ffmpeg("-i", source, "-t", SPAN_S, *_FORMAT.split(), target)
        for count in args.counts:
            run(count, args, Path(name))


if __name__ == "__main__":
    main()
