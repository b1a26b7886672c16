"""Counts the instructions that a Pi 4's Cortex-A72 runs for one call of each network.

QEMU runs LiteRT's arm64 build, and logs each block of its code. Run it as root on x86-64 Debian.
Google's networks are counted with float weights, and with int8 ones.
"""

import argparse
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

sys.path += [str(Path(__file__).parents[1] / "platform"), str(Path(__file__).parents[2] / "tools")]

from arm64 import PACKAGES
from debian_root import CACHE, require_host, run, unpack

import fetch
import repack
from affectd.inference.models import verified_path

OURS = ("glimpse", "face", "voice", "voice_gate")
RARE = ("palm_detection_lite", "hand_landmark_lite", "pose_detection", "pose_landmark_full")
GUEST = Path(__file__).with_name("a72_guest.py")
_BLOCK = re.compile(rb"IN: .*\n0x0*(\w+):(.*\n(?:0x.*\n)*)")
_RUN = re.compile(rb"Trace [^/]*/0*(\w+)")
_MARK = re.compile(rb"^MARK (\w+)\n", re.MULTILINE)


def emulator():
    """Returns the command for QEMU, and that for the guest."""
    qemu = unpack("qemu-user", ["trixie"], "amd64", ["qemu-user"]) / "usr/bin/qemu-aarch64"
    root = unpack("bookworm-arm64", ["bookworm"], "arm64", PACKAGES)
    litert = CACHE / f"litert-{version('ai-edge-litert')}"
    if not litert.exists():
        wheel = ("--no-deps", "--only-binary=:all:", "--python-version=3.11", "--target", litert)
        platforms = (f"--platform=manylinux_2_{glibc}_aarch64" for glibc in (17, 27, 28))
        pinned = f"ai-edge-litert=={version('ai-edge-litert')}"
        run(sys.executable, "-m", "pip", "install", *wheel, *platforms, pinned)
    algebra = ":".join(f"/usr/lib/aarch64-linux-gnu/{name}" for name in ("blas", "lapack"))
    # A reserved address space puts the libraries in the same place in every run.
    options = ("-cpu", "cortex-a72", "-R", "16G", "-L", root, "-E", f"LD_LIBRARY_PATH={algebra}")
    return (qemu, *options), (root / "usr/bin/python3", "-I", GUEST, litert)


def counts_in(log):
    """Yields the instructions that run between each pair of the guest's marks."""
    sizes, runs, rest = {}, None, b""
    while chunk := log.read(1 << 22):
        text = rest + chunk
        end = text.rfind(b"\nTrace ") + 1 if len(chunk) == 1 << 22 else len(text)
        text, rest = text[:end], text[end:]
        for address, code in _BLOCK.findall(text):
            sizes[address] = code.count(b"\n")
        for part in _MARK.split(text):
            if part == b"start":
                runs = Counter()
            elif part == b"stop":
                yield sum(sizes[address] * times for address, times in runs.items())
                runs = None
            elif runs is not None:
                runs.update(_RUN.findall(part))


def instructions(paths):
    qemu, guest = emulator()
    logging = ("-d", "in_asm,exec,nochain", "-dfilter", run(*qemu, *guest).strip())
    with subprocess.Popen([*qemu, *logging, *guest, *paths], stderr=subprocess.PIPE) as process:
        yield from counts_in(process.stderr)
    if process.returncode:
        sys.exit(f"the guest ended with status {process.returncode}")


def networks(folder, rare):
    """Yields each network's title and file."""
    for name in () if rare else OURS:
        yield f"{name}, int8, as shipped", verified_path(name)
    for name, original in fetch.google_originals().items():
        shipped = repack.RECIPES[name]
        variants = {
            "float": math.inf,
            "int8": 0 if shipped.int8_from == math.inf else shipped.int8_from,
        }
        for kind, int8_from in variants.items() if (name in RARE) == rare else ():
            path = folder / f"{name}-{kind}.tflite"
            with patch.dict(repack.RECIPES, {name: shipped._replace(int8_from=int8_from)}):
                path.write_bytes(repack.repacked({name: original}))
            yield f"{name}, {kind}" + ", as shipped" * (int8_from == shipped.int8_from), path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="count these .tflite files instead")
    parser.add_argument("--rare", action="store_true", help="the large networks, which seldom run")
    args = parser.parse_args()
    require_host()
    with tempfile.TemporaryDirectory() as folder:
        listed = {path.name: path for path in args.files}
        listed = listed or dict(networks(Path(folder), args.rare))
        for title, count in zip(listed, instructions(listed.values()), strict=True):
            print(f"{title:<60}{count / 1e6:8.2f} million", flush=True)


if __name__ == "__main__":
    main()
