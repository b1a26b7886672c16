"""The arm64 side of a72.py. It runs each file twice, and marks the second run in QEMU's log.

Given no file, it prints the addresses of LiteRT's code.
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])

import numpy as np
from ai_edge_litert.interpreter import Interpreter

VOICE_STEPS = 100  # two seconds of speech
_TRACED_STEPS = 37  # the length that the voice's file states


def count(path):
    interpreter = Interpreter(model_path=path, num_threads=1)
    runner = interpreter.get_signature_runner(next(iter(interpreter.get_signature_list())))
    lengths = {_TRACED_STEPS: VOICE_STEPS, 2 * _TRACED_STEPS: 2 * VOICE_STEPS}
    inputs = {
        name: np.random.default_rng(0)
        .uniform(0, 100, [lengths.get(size, size) for size in detail["shape"]])
        .astype(detail["dtype"])
        for name, detail in runner.get_input_details().items()
    }
    runner(**inputs)
    os.write(2, b"MARK start\n")
    runner(**inputs)
    os.write(2, b"MARK stop\n")


for each in sys.argv[2:]:
    count(each)
if not sys.argv[2:]:
    maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    code = [fields[0] for fields in maps if "x" in fields[1] and sys.argv[1] in fields[-1]]
    print(",".join("0x" + span.replace("-", "..0x") for span in code))
