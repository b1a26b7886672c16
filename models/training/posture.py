"""Fits a posture model to a school's own photos, scores it leaving people out, and publishes it.

Lay the photos out as FOLDERS/person/upright, .../slouching and, if there are any, .../writing.
Keep the camera still for each person. Their first three upright photos are their baseline.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from affectd.common.errors import InputError
from affectd.cues.camera.body.posture import MODEL, by_rules
from affectd.cues.labels import Posture
from affectd.evaluation.camera.posture_folders import read_folders
from affectd.inference.models import Model
from affectd.scoring import metrics
from affectd.scoring.metrics import Array
from training import export, options

HIDDEN_UNITS, STEPS = 16, 400
MAX_FOLDS = 10
JITTER = 0.04  # about how much the landmarks wander between two photos of one posture


def fit(features: Array, labels: Array, classes: int) -> nn.Module:
    torch.manual_seed(0)
    inputs, targets = torch.from_numpy(features), torch.from_numpy(labels)
    network = nn.Sequential(
        nn.Linear(inputs.shape[1], HIDDEN_UNITS), nn.ReLU(), nn.Linear(HIDDEN_UNITS, classes)
    )
    weights = 1 / targets.bincount(minlength=classes).clamp(min=1)
    loss = nn.CrossEntropyLoss(weights, label_smoothing=0.05)
    optimiser = torch.optim.AdamW(network.parameters(), lr=0.02, weight_decay=0.05)
    for _ in range(STEPS):
        optimiser.zero_grad()
        loss(network(inputs + JITTER * torch.randn_like(inputs)), targets).backward()
        optimiser.step()
    return network.eval()


def leaving_people_out(features: Array, labels: Array, people: Array, classes: int) -> Array:
    folds, guesses = people % MAX_FOLDS, np.zeros_like(labels)
    for fold in np.unique(folds):
        left_out = folds == fold
        network = fit(features[~left_out], labels[~left_out], classes)
        guesses[left_out] = network(torch.from_numpy(features[left_out])).argmax(dim=1).numpy()
    return guesses


def train(folders: Path) -> None:
    examples = read_folders(folders)
    names = [label for label in Posture if any(e.label is label for e in examples)]
    features = np.array([e.departure.model_input for e in examples], np.float32)
    labels = np.array([names.index(e.label) for e in examples])
    people = np.unique([e.person for e in examples], return_inverse=True)[1]
    ruled = (by_rules(e.departure, e.at_desk) for e in examples)
    guesses = {
        "the rules": np.array([np.argmax([shares[name] for name in names]) for shares in ruled]),
        "the model, people left out": leaving_people_out(features, labels, people, len(names)),
    }
    print(f"{len(labels)} photos of {people.max() + 1} people; chance is {1 / len(names):.3f}")
    for name, guess in guesses.items():
        low, high = metrics.interval(metrics.balanced_accuracy, labels, guess, people)
        balanced = metrics.balanced_accuracy(labels, guess)
        print(f"{name}: balanced accuracy {balanced:.3f} [{low:.3f}, {high:.3f}]")
    network = fit(features, labels, len(names))
    model = export.to_tflite(network, (torch.zeros(1, features.shape[1]),))
    # The quantizer averages each sample's range, which for so few features would clip them.
    extremes = np.stack([features.min(axis=0), features.max(axis=0)])
    calibration = np.concatenate([features, _corners(extremes)])[:, np.newaxis]
    export.publish(MODEL, export.quantize_int8(model, calibration), names)
    int8 = Model(MODEL)
    answers = np.array([int8(row[np.newaxis])[0].argmax() for row in features])
    agreement = metrics.accuracy(network(torch.from_numpy(features)).argmax(1).numpy(), answers)
    print(f"the int8 file agrees with the float model on {agreement:.3f} of the photos")
    print("If the model beats the rules, set trained_posture = true under [desk].")


def _corners(extremes: Array) -> Array:
    choices = np.random.default_rng(0).integers(2, size=(200, extremes.shape[1]))
    return np.take_along_axis(extremes, choices, axis=0)


def main() -> int:
    parser = options.parser(__doc__)
    parser.add_argument("--folders", type=Path, required=True)
    try:
        train(parser.parse_args().folders)
    except InputError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main())
