"""Trains the network that reads a face's place, pose, lips and eyes, and publishes it."""

import math
import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from affectd.common.errors import InputError
from affectd.cues.camera.face.glimpse import MODEL, SIDE_PX, Glimpse
from affectd.cues.camera.vision.region import Picture
from training import export, options
from training.face_network import mixed_precision
from training.glimpse import pool
from training.glimpse.views import Views

STEPS, PAIRS, PEAK_RATE = 16_000, 32, 3e-3
LAYERS = ((32, 4), (32, 1), (64, 2), (64, 1), (64, 2), (64, 1))  # width and stride
# An error of so much costs as much in each output.
UNITS = torch.tensor([0.04, 0.04, 0.05, 0.08, 10, 8, 0.03, 0.04, 0.06, 0.06, 1])
CENTRES = torch.tensor([0, 0, 0, 0, 0, 0, 0.04, 0.27, 0, 0, 0])
# The final weight of a difference between two views of one face. From the start, it would keep
# the lips and the eyes from being learned at all.
STEADINESS = 0.6


class GlimpseNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 1
        for width, stride in LAYERS:
            size = 7 if inputs == 1 else 3
            layers += [nn.Conv2d(inputs, width, size, stride, size // 2, bias=False)]
            layers += [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            inputs = width
        side = SIDE_PX // math.prod(stride for _, stride in LAYERS)
        self.body = nn.Sequential(*layers, nn.Conv2d(inputs, 160, side), nn.ReLU(), nn.Flatten())
        self.head = nn.Linear(160, len(Glimpse._fields))

    def forward(self, cuts: Tensor) -> Tensor:
        features = self.body(cuts.unsqueeze(-1).permute(0, 3, 1, 2))
        with torch.autocast("cpu", enabled=False):
            return self.head(features.float()) * UNITS + CENTRES


def batch(faces: dict[str, Picture], rows: Picture, views: Views) -> list[Tensor]:
    made = [view for r in rows for view in views.pair(faces["pictures"][r], faces["labels"][r])]
    return [torch.from_numpy(np.stack(column)) for column in zip(*made, strict=True)]


def loss_of(answers: Tensor, targets: Tensor, counts: Tensor, steadiness: float) -> Tensor:
    errors, counts = ((answers - targets) / UNITS)[:, :-1], counts[:, :-1]
    apart = (errors[::2] - errors[1::2]) * counts[::2] * counts[1::2]
    wrong, unsteady = ((each.square() + 0.04).sqrt().mean() for each in (errors * counts, apart))
    presence = functional.binary_cross_entropy_with_logits(answers[:, -1], targets[:, -1])
    return wrong + steadiness * unsteady + 0.3 * presence


@torch.no_grad()
def report(network: nn.Module, held_out: list[Tensor], step: int) -> None:
    cuts, targets, counts = held_out
    errors = ((network.eval()(cuts) - targets).abs() * counts).sum(0) / counts.sum(0)
    named = zip(Glimpse._fields[:-1], errors.tolist(), strict=False)
    print(f"step {step}:", ", ".join(f"{name} {error:.3f}" for name, error in named), flush=True)
    network.train()


def fit(faces: dict[str, Picture], steps: int, checkpoint: Path) -> nn.Module:
    torch.manual_seed(0)
    network = GlimpseNetwork().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, PEAK_RATE, steps, pct_start=0.04, anneal_strategy="linear", final_div_factor=100
    )
    chances = np.cumsum(faces["weights"] * ~faces["validates"])
    held_out = batch(faces, np.flatnonzero(faces["validates"]).repeat(3), Views(1))
    rng, views = np.random.default_rng(0), Views(0)
    for step in range(1, steps + 1):
        rows = np.searchsorted(chances, rng.uniform(0, chances[-1], PAIRS))
        cuts, targets, counts = batch(faces, rows, views)
        with mixed_precision():
            answers = network(cuts)
        optimiser.zero_grad()
        loss_of(answers, targets, counts, STEADINESS * max(0, 2 * step / steps - 1)).backward()
        optimiser.step()
        schedule.step()
        if step % 1000 == 0 or step == steps:
            report(network, held_out, step)
            torch.save(network.state_dict(), checkpoint)
    return network.eval()


def publish(network: nn.Module, faces: dict[str, Picture]) -> None:
    """The last layer stays in float, as the outputs differ in scale by more than int8 spans."""
    model = export.to_tflite(network, (torch.zeros(1, SIDE_PX, SIDE_PX),))
    cuts = batch(faces, np.flatnonzero(~faces["validates"])[::300], Views(2))[0].numpy()
    in_float = ("INPUT", "FULLY_CONNECTED", "MUL", "ADD", "OUTPUT")
    export.publish(MODEL, export.quantize_int8(model, cuts[:, np.newaxis], in_float))


def main() -> int:
    parser = options.parser(__doc__)
    parser.add_argument("--steps", type=int, default=STEPS)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    cache = args.work / "glimpse_pool.npz"
    try:
        if not cache.exists():
            np.savez(cache, allow_pickle=False, **pool.build(args.data))
    except InputError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    faces = dict(np.load(cache))
    publish(fit(faces, args.steps, args.work / "glimpse.pt"), faces)
    return 0


if __name__ == "__main__":
    sys.exit(main())
