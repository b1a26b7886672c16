"""A synthetic pilot: tables of seconds with only the contract's columns, and raters' spans."""

import csv
from dataclasses import dataclass

import numpy as np

from affectd.common.probability import softmax
from affectd.cues.catalogue import rows_fed
from affectd.protocol.labels import STATES
from affectd.study.labels import Label

# The face that goes with each state, in the order of STATES.
AS_SHIPPED = ("happy", "neutral", "fear", "angry", "sad")
UNLIKE = ("angry", "neutral", "happy", "sad", "surprise")
MOSTLY_CALM = (0.2, 0.45, 0.13, 0.1, 0.12)


@dataclass
class MadeUpStudy:
    tabled: dict
    labels: list

    def write(self, folder):
        """Returns the paths of the table and of the raters' file."""
        table, raters = folder / "table.csv", folder / "raters.csv"
        with table.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["subject", "lesson", *next(iter(self.tabled.values()))])
            for key, columns in self.tabled.items():
                for row in np.array(list(columns.values())).round(3).T.tolist():
                    writer.writerow([*key, *("" if cell != cell else cell for cell in row)])
        with raters.open("w", newline="") as file:
            csv.writer(file).writerows([Label._fields, *self.labels])
        return table, raters


def _evidence(name, labels, shown, strength, rng):
    """Each learner has a bias, and the noise lasts for some seconds."""
    size = (len(shown), len(labels))
    noise = rng.normal(0, 0.7, size) + rng.normal(0, 0.7, size)[np.arange(len(shown)) // 8]
    logits = noise + rng.normal(0, 0.5, size[1]) + strength * (shown[:, None] == labels)
    said = softmax(logits)
    if name not in ("face", "voice", "gaze", "posture", "eeg"):  # a sign, which is mostly absent
        said = np.where(noise.max(axis=1, keepdims=True) > 1.2, 0.8 * said, np.nan)
    quality = np.where(np.isnan(said[:, 0]), np.nan, rng.uniform(0.5, 1, len(shown)))
    columns = {f"{name}_{label}": cells for label, cells in zip(labels, said.T, strict=True)}
    return columns | {f"{name}_quality": quality}


def made_up_study(
    learners=8,
    seconds=150,
    faces=UNLIKE,
    strength=4,
    mix=MOSTLY_CALM,
    slips=0.1,
    rows=("face",),
    span_s=15,
    seed=0,
):
    """Only the face, and the voice if it is among the `rows`, tell of the state."""
    rng, tabled, labels = np.random.default_rng(seed), {}, []
    for number in range(learners):
        key = (f"pupil{number:03}", f"maths{number:03}")
        states = rng.choice(len(STATES), seconds // span_s, p=mix)
        face = np.array(faces)[states.repeat(span_s)]
        tabled[key] = {"offset_s": np.arange(len(face), dtype=float)}
        for name in rows:
            shown = {"face": face, "voice": face, "gaze": np.full(len(face), "on_screen")}
            own = shown.get(name, np.full(len(face), ""))
            power = 8 if name == "gaze" else strength
            tabled[key] |= _evidence(name, np.array(rows_fed()[name]), own, power, rng)
        for rater in ("first", "second"):
            slipped = rng.choice(len(STATES), len(states), p=mix)
            said = np.where(rng.random(len(states)) < slips, slipped, states)
            labels += [
                Label(*key, rater, at * span_s, (at + 1) * span_s, STATES[state])
                for at, state in enumerate(said)
            ]
    return MadeUpStudy(tabled, labels)
