"""What each cue alone made of the labelled times, from the evidence in a table of seconds."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from affectd.fusion.table import StateTable
from affectd.protocol.labels import Cue
from affectd.study.fitting.hearing import Hearing, hear, rows_in
from affectd.study.fitting.pooling import Pool
from affectd.study.pilot import Comparisons, LabelledLesson, people_of
from affectd.study.recorded import OFFSET


def cues_alone(lessons: Sequence[LabelledLesson], table: StateTable) -> dict[Cue, Comparisons]:
    """Compares the labels with each cue's mean probabilities over the seconds it was heard in.

    There is no smoothing and no threshold, so the guess is the likeliest state.
    """
    parts, people = defaultdict(list), people_of(lessons)
    for at, each in enumerate(lessons):
        columns = {**each.lesson.evidence, "offset_s": each.lesson.rows[:, OFFSET] / 100}
        if not (rows := rows_in(table, [columns])):
            continue
        hearing, windows, truth = hear(table, rows, columns), each.windows, each.truth
        widths = [len(table.cues[name].labels) for name in rows]
        for cue in {table.cues[name].cue for name in rows}:
            own = np.array([table.cues[name].cue is cue for name in rows])
            names = [name for name, kept in zip(rows, own, strict=True) if kept]
            alone = Hearing(names, hearing.claims[own.repeat(widths)], hearing.quality[own])
            sums = each.lesson.time_in((Pool.of(table, names)(alone) * alone.heard).T, windows)
            heard = sums.any(axis=1)
            shares = sums[heard] / sums[heard].sum(axis=1, keepdims=True)
            whose = (np.full(len(shares), people[at]), np.full(len(shares), at))
            said = np.tile([other is cue for other in Cue], (len(shares), 1))
            parts[cue].append((*whose, truth[heard], shares.argmax(axis=1), shares, said))
    return {cue: Comparisons.joined(found) for cue, found in parts.items()}
