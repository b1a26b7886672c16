"""A made-up study for the three commands of the researcher's guide."""

import re
import shlex
from pathlib import Path

import numpy as np

from affectd.protocol.labels import STATES

GUIDE = Path(__file__).parents[2] / "docs/researchers.md"


def guide_commands():
    """The words of each command, after 'affectd'."""
    block = re.search(r"three commands:\s+```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
    return [shlex.split(line)[1:] for line in block.splitlines()]


def write_study(folder, learners, states, span_s, write_recording):
    """Each learner goes through the states in an order of their own. Ben errs one time in ten."""
    rng = np.random.default_rng(0)
    (folder / "recordings").mkdir()
    rows = {name: ["subject,start_s,end_s,state"] for name in ("anna", "ben")}
    for subject in (f"p{number:02}" for number in range(1, learners + 1)):
        order = rng.permutation(states).tolist()
        write_recording(folder / "recordings" / subject, order)
        for at, state in enumerate(order):
            span = f"{subject},{at * span_s},{(at + 1) * span_s}"
            rows["anna"].append(f"{span},{state}")
            rows["ben"].append(f"{span},{state if rng.random() > 0.1 else rng.choice(STATES)}")
    for name, lines in rows.items():
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")
