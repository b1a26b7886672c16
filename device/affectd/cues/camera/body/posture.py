"""Upright, slouching or writing, relative to how this learner sits when upright."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from affectd.common.errors import InputError
from affectd.common.probability import softmax
from affectd.cues.camera.body.pose import Body, BodyReader
from affectd.cues.camera.vision.region import Region
from affectd.cues.camera.vision.scales import ramp
from affectd.cues.labels import Posture
from affectd.inference import models
from affectd.learner.normal import median

MODEL = "posture"


@dataclass(frozen=True, slots=True, repr=False)
class Bearing:
    """Head and shoulders, in pixels of the picture. Only a trained model needs the shoulders."""

    head_x: float
    head_y: float
    head_size: float
    head_pitch_deg: float
    head_roll_deg: float
    shoulders_y: float = 0.0
    shoulder_width: float = 0.0
    shoulder_slope_deg: float = 0.0


def median_bearing(bearings: Sequence[Bearing]) -> Bearing:
    return Bearing(*median([astuple(each) for each in bearings]).tolist())


class Departure(NamedTuple):
    """From the upright bearing. Lengths are in sizes of the upright face; angles in radians."""

    head_drop: float
    head_aside: float
    head_nearer: float  # a log ratio, as is shoulders_wider
    neck_shorter: float
    shoulders_drop: float
    shoulders_wider: float
    shoulders_slope: float
    head_bowed: float
    head_tilted: float

    @property
    def model_input(self) -> tuple[float, ...]:
        """What a school's trained model takes."""
        return self[:-1]


def bearing(body: Body | None, face_box: Region, pitch_deg: float) -> Bearing:
    head = (face_box.x, face_box.y, face_box.side, pitch_deg, math.degrees(face_box.roll_rad))
    shoulders = (body.shoulders_y, body.shoulder_width, body.shoulder_slope_deg) if body else ()
    return Bearing(*head, *shoulders)


def departure(now: Bearing, upright: Bearing) -> Departure:
    neck, upright_neck = ((b.shoulders_y - b.head_y) / b.head_size for b in (now, upright))
    return Departure(
        head_drop=(now.head_y - upright.head_y) / upright.head_size,
        head_aside=abs(now.head_x - upright.head_x) / upright.head_size,
        head_nearer=math.log(now.head_size / upright.head_size),
        neck_shorter=upright_neck - neck,
        shoulders_drop=(now.shoulders_y - upright.shoulders_y) / upright.head_size,
        shoulders_wider=math.log((now.shoulder_width + 1) / (upright.shoulder_width + 1)),
        shoulders_slope=math.radians(abs(now.shoulder_slope_deg - upright.shoulder_slope_deg)),
        head_bowed=math.radians(upright.head_pitch_deg - now.head_pitch_deg),
        head_tilted=math.radians(abs(now.head_roll_deg - upright.head_roll_deg)),
    )


def by_rules(change: Departure | None, at_desk: float) -> dict[Posture, float]:
    """`at_desk` is how surely the learner looks down at the desk.

    People hunch as they write, so writing comes first, unless the head has sunk onto the desk.
    """
    writing, slouching = at_desk, 0.5
    if change:
        writing *= ramp(change.head_drop, 1.8, 1.2)
        slouching = max(
            ramp(change.head_drop, 0.1, 0.4),
            ramp(-change.head_nearer, 0.1, 0.35),
            ramp(change.head_aside, 0.4, 1.0) * ramp(change.head_tilted, 0.05, 0.2),
        )
    return {
        Posture.UPRIGHT: (1 - writing) * (1 - slouching),
        Posture.SLOUCHING: (1 - writing) * slouching,
        Posture.WRITING: writing,
    }


class PostureJudge:
    """The rules, or the model that a school has fitted to its own pictures.

    The rules go by the head alone. `bodies` finds the shoulders, and is loaded only for a model.
    """

    def __init__(self, trained: bool) -> None:
        if trained and MODEL not in models.manifest():
            raise InputError("desk.trained_posture is set, but no posture model has been trained")
        self._model = models.Model(MODEL) if trained else None
        self.bodies = BodyReader() if trained else None

    def judge(
        self, now: Bearing | None, upright: Bearing | None, at_desk: float
    ) -> dict[Posture, float]:
        change = departure(now, upright) if now and upright else None
        if self._model is None or change is None:
            return by_rules(change, at_desk)
        shares = softmax(self._model(np.array([change.model_input], np.float32))[0][0]).tolist()
        learned = dict(zip(map(Posture, self._model.labels), shares, strict=True))
        if Posture.WRITING in learned:
            return learned
        # Without pictures of writing, the model would call it slouching.
        writing = by_rules(change, at_desk)[Posture.WRITING]
        return {label: p * (1 - writing) for label, p in learned.items()} | {
            Posture.WRITING: writing
        }
