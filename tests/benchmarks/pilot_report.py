"""CPU time and peak memory of the pilot report, on 30 synthetic recordings and on 300.

python pilot_report.py [--minutes 10]. Every row of the state table has evidence, each learner has
two group columns, and two raters label all: one with ELAN's export, and one with BORIS's.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from affectd.cues.catalogue import rows_fed
from affectd.protocol.labels import STATES
from benchmarks.files import measure
from support.made_up_study import made_up_study

SPAN_S = 30


def study(folder, minutes, recordings):
    made = made_up_study(recordings, 60 * minutes, rows=list(rows_fed()), span_s=SPAN_S)
    rng = np.random.default_rng(0)
    with made.write(folder)[0].open() as evidence, (folder / "seconds.csv").open("w") as table:
        print(
            "year,glasses,state,cues,since_s", *STATES, next(evidence), sep=",", end="", file=table
        )
        for at, line in enumerate(evidence):
            if at % (2 * SPAN_S) == 0:
                state = rng.choice(STATES)
            learner, shares = at // (60 * minutes), [0.8 if s == state else 0.05 for s in STATES]
            event = (learner % 3, learner % 2, state, "face gaze voice", at % (2 * SPAN_S), *shares)
            print(*event, line, sep=",", end="", file=table)
    with (folder / "elan.txt").open("w") as elan, (folder / "boris.tsv").open("w") as boris:
        print("Observation id\tSubject\tBehavior\tStart (s)\tStop (s)", file=boris)
        for subject, lesson, rater, start_s, end_s, state in made.labels:
            if rater == "first":
                print("affect", subject, 1000 * start_s, 1000 * end_s, state, sep="\t", file=elan)
            else:
                print(lesson, subject, state, start_s, end_s, sep="\t", file=boris)
    arguments = ["evaluate", "pilot", "seconds.csv", "--raters", "elan.txt", "boris.tsv"]
    yield f"evaluate pilot, {recordings} recordings of {minutes} minutes", arguments


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10, help="of each recording")
    minutes = parser.parse_args().minutes
    for recordings in (30, 300):
        measure(study, minutes, recordings)
