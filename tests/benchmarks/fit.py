"""CPU time and peak memory of `affectd fit`, on 30 synthetic recordings and on ten times as many.

python fit.py [--minutes 10]. Every row of the state table has evidence, and two raters label all.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from affectd.cues.catalogue import rows_fed
from benchmarks.files import measure
from support.made_up_study import made_up_study


def study(folder, minutes, recordings):
    made = made_up_study(recordings, 60 * minutes, strength=2, rows=list(rows_fed()), span_s=30)
    table, raters = made.write(folder)
    yield f"fit, {recordings} recordings of {minutes} minutes", ["fit", table, "--raters", raters]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10, help="of each recording")
    minutes = parser.parse_args().minutes
    for recordings in (30, 300):
        measure(study, minutes, recordings)
