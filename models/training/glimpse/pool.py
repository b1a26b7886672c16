"""The faces that the glimpse network learns from, each labelled by Google's landmarks."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from affectd.cues.camera.face.eyes import EyeReader, readable_sides
from affectd.cues.camera.face.finder import FaceFinder, photo_windows
from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.vision.region import Picture, Region, grey
from affectd.evaluation.camera.corpora import fairface, fer_plus, pointing04
from affectd.evaluation.camera.cues import GAZE_TEST_PEOPLE
from affectd.sensors.files.photo import read_photo

SIDE_PX, ZOOM = 128, 1.8  # of a stored picture, which has the face level in its middle
SHUT = 0.06  # the opening that the iris network gives a shut eye
_SURE_LOGIT = 4.0
_LIDS = ((33, 133, 159, 145), (263, 362, 386, 374))  # per eye: corners, upper and lower lid
_FER_BOX = Region(95.5, 105, 176)  # in a picture that is enlarged four times
_VALIDATION_ONE_IN = 20


class Source(NamedTuple):
    bgr: Picture
    face: Face | None
    weight: float  # how often it is drawn
    validates: bool


def _sources(data: Path) -> Iterator[Source]:
    finder = FaceFinder()

    def in_photo(path: Path) -> tuple[Picture, Face | None]:
        bgr = read_photo(path)
        return bgr, next((f for w in photo_windows(bgr)[:3] for f in finder.faces(bgr, w)), None)

    for pose in pointing04(data, between=True):
        if pose.person not in GAZE_TEST_PEOPLE:
            yield Source(*in_photo(pose.path), 2.5, False)
    for each in fairface(data):
        yield Source(
            *in_photo(each.path), 4, zlib.crc32(each.id.encode()) % _VALIDATION_ONE_IN == 0
        )
    for crop in fer_plus(data).training.crops:
        large = cv2.resize(crop, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
        bgr = cv2.cvtColor(large, cv2.COLOR_GRAY2BGR)
        yield Source(bgr, finder.confirm(bgr, _FER_BOX), 1, False)


def _with_lids_lowered(cut: Picture, points: Picture, share: float) -> Picture:
    """Draws each upper lid down over that share of its eye, as a blink does."""
    grid: Picture = np.indices(cut.shape, np.float32)
    y, x = grid[0], grid[1]
    source_y = y.copy()
    for (x0, y0), (x1, y1), (_, upper), (_, lower) in points[np.array(_LIDS)].tolist():
        width, middle = max(abs(x1 - x0), 1), (y0 + y1) / 2
        arch = np.maximum(0, 1 - (2 * (x - (x0 + x1) / 2) / (1.15 * width)) ** 2)
        lid = middle + arch * (upper - middle) - 0.03 * width
        edge = lid + share * arch * (max(lower - upper, 0) + 0.06 * width)
        top = lid - 0.3 * width
        # The lashes keep their thickness, and the skin above them stretches.
        lashes = 0.05 * width
        stretched = top + (y - top) * (lid - lashes - top) / (edge - lashes - top)
        moved = np.minimum(np.where(y > edge - lashes, y - edge + lid, stretched), y)
        source_y = np.where((y > top) & (y < edge) & (arch > 0), moved, source_y)
    return cv2.remap(cut, x, source_y.astype(np.float32), cv2.INTER_LINEAR)


def _set_in_clutter(cut: Picture, source: Source, rng: np.random.Generator) -> Picture:
    """Fades the edge of a tight photo into blotches, so that the edge cannot give the face away."""
    assert source.face
    inside = np.full(source.bgr.shape[:2], 255, np.uint8)
    share = source.face.box.moved(zoom=ZOOM).cut(inside, len(cut), pad=True).astype(np.float32)
    size = int(rng.integers(5, 30))
    share = (
        np.clip(cv2.blur(share, (size, size)) / 127.5 - 1, 0, 1)
        if rng.random() < 0.6
        else share * 0 + 1
    )
    cells = rng.integers(3, 16, 2)
    blotches = rng.normal(cut.mean() + rng.normal(0, 40), rng.uniform(5, 60), cells).clip(0, 255)
    clutter = cv2.resize(blotches.astype(np.uint8), cut.shape, interpolation=int(rng.integers(2)))
    return cv2.blendLinear(cut, clutter, share, 1 - share)


def build(data: Path) -> dict[str, Picture]:
    """Returns pictures, with their labels from yaw to iris, their weights and their split."""
    reader, rng, rows = EyeReader(), np.random.default_rng(0), []
    for source in _sources(data):
        bgr, face, weight, validates = source
        if face is None or face.presence_logit < _SURE_LOGIT:
            continue
        eyes = [reader.read(bgr, face, side) for side in readable_sides(face)]
        opening, *iris = np.mean([(e.opening, e.iris_right, e.iris_up) for e in eyes], axis=0)
        view = face.box.moved(zoom=ZOOM)
        cut = _set_in_clutter(view.cut(grey(bgr), 2 * SIDE_PX), source, rng)
        variants = [(cut, opening, weight)]
        if opening > 0.18 and (weight > 1 or rng.random() < 0.15):
            share = min(1.0, rng.uniform(0.3, 1.4))
            lowered = _with_lids_lowered(cut, view.locate(face.points[:, :2], 2 * SIDE_PX), share)
            variants.append((lowered, opening + share * (SHUT - opening), max(1, weight / 3)))
        for picture, gap, often in variants:
            small = cv2.resize(picture, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
            labels = (face.yaw_deg, face.pitch_deg, face.mouth_opening, gap, *iris)
            rows.append((small, np.array(labels, np.float32), often, validates))
    columns = map(np.array, zip(*rows, strict=True))
    return dict(zip(("pictures", "labels", "weights", "validates"), columns, strict=True))
