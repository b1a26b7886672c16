"""Fits the effort model: logistic heads over band powers, each leaving one person out."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from affectd.common.electrodes import CYTON_SITES
from affectd.cues.eeg.effort import COLUMNS, MODEL_SITES, features
from affectd.evaluation.eeg.corpora import EegRecording, load_eegmat, windows
from affectd.learner.eeg_baseline import BASELINE_S, EegBaseline, Powers
from training import export, options

MONTAGES = (MODEL_SITES, MODEL_SITES, CYTON_SITES, ("Fp1", "Fp2"), ("Cz",))
RANDOM_MONTAGES = 2
REGULARISATION_C = (
    0.00002  # people differ far more than windows do, so only a very plain rule transfers
)

Example = tuple[NDArray[np.float32], int]


def _powers(recording: EegRecording, start_s: float, end_s: float = np.inf) -> list[Powers]:
    """Cut twice, a second apart, for twice the examples."""
    cuts = (windows(recording.part(start_s + shift_s, end_s)) for shift_s in (0, 1))
    return [window.powers for cut in cuts for window in cut if window.usable]


def _examples(
    rest: EegRecording, task: EegRecording, rng: np.random.Generator
) -> Iterator[Example]:
    half_s = task.signal.end_s / 2
    late_rest, whole_task = _powers(rest, BASELINE_S), _powers(task, 0)
    at_rest = EegBaseline(_powers(rest, 0, BASELINE_S))
    at_work = EegBaseline(_powers(task, 0, half_s))
    # Seen from a baseline taken at work, rest is the mirror image of effort. Training on that
    # too keeps the model from learning only "unlike the baseline".
    views = [
        (late_rest, at_rest, 1, 0),
        (whole_task, at_rest, 1, 1),
        (_powers(task, half_s), at_work, -1, 0),
        (late_rest, at_work, -1, 1),
        (late_rest, EegBaseline(), 1, 0),
        (whole_task, EegBaseline(), 1, 1),
    ]
    sizes = rng.integers(2, len(MODEL_SITES), RANDOM_MONTAGES)
    montages = [*MONTAGES, *(rng.choice(MODEL_SITES, size, replace=False) for size in sizes)]
    for stretch, baseline, sign, label in views:
        for powers in stretch:
            for sites in montages:
                rows = [row for row, site in enumerate(powers.sites) if site in sites]
                if rows:
                    kept = tuple(powers.sites[row] for row in rows)
                    covariance = powers.covariance_uv2[:, rows][:, :, rows]
                    inputs, _ = features(Powers(kept, covariance), baseline)
                    inputs.reshape(-1, COLUMNS)[:, :-1] *= sign
                    yield inputs[0], label


def _fit(inputs: NDArray[np.float32], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """Weights for one block of the input: a heavily shrunk direction, then its scale and bias."""
    used = inputs[:, -1] > 0  # the block's constant
    inputs, labels = inputs[used], labels[used]
    shrunk = LogisticRegression(C=REGULARISATION_C, class_weight="balanced").fit(inputs, labels)
    direction = shrunk.coef_[0]
    scaled = LogisticRegression(class_weight="balanced").fit((inputs @ direction)[:, None], labels)
    weights: NDArray[np.float64] = direction * scaled.coef_[0, 0]
    weights[-1] += scaled.intercept_[0] / inputs[0, -1]
    return weights


def main() -> None:
    args = options.parser(__doc__).parse_args()
    rng = np.random.default_rng(0)
    people = load_eegmat(args.data)
    rows = [(*row, rest.person) for rest, task in people for row in _examples(rest, task, rng)]
    inputs, labels, owners = (np.array(column) for column in zip(*rows, strict=True))
    names = [rest.person for rest, _ in people]
    layer = torch.nn.Linear(inputs.shape[1], len(names), bias=False).requires_grad_(False)
    for head, name in enumerate(names):
        blocks = np.hsplit(inputs[owners != name], 2)
        weights = [_fit(block, labels[owners != name]) for block in blocks]
        layer.weight[head] = torch.from_numpy(np.concatenate(weights))
    model = export.to_tflite(layer, (torch.from_numpy(inputs[:1]),))
    export.publish("eeg", export.quantize_weights(model), names)


if __name__ == "__main__":
    main()
