"""Finds the faces in a picture, and fits their landmarks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from affectd.cues.camera.face.mesh import Face, Mesh
from affectd.cues.camera.vision.detector import FACES, Detector
from affectd.cues.camera.vision.region import Picture, Region, direction_rad

MAX_FACES = 8


def desk_windows(bgr: Picture) -> tuple[Region, Region]:
    """The windows that a unit searches: all of the picture, and its middle for a small face."""
    whole = Region.whole(bgr)
    return whole, whole.moved(zoom=0.55)


def photo_windows(bgr: Picture) -> list[Region]:
    """The windows to search in a photo, where a face may be very large, small or askew."""
    whole = Region.whole(bgr)
    steps = (0.0, -0.3, 0.3)
    tiles = [whole.moved(right=x, down=y, zoom=0.4) for x, y in product(steps, steps)]
    askew = [replace(whole, roll_rad=roll_rad) for roll_rad in (-0.8, 0.8)]
    return [*desk_windows(bgr), whole.moved(zoom=1.8), *tiles, *askew]


def is_centred(box: Region, face: Face) -> bool:
    """Whether a face that was fitted in the box lies well within it."""
    return box.is_near(face.box, 0.12)


class FaceFinder:
    def __init__(self) -> None:
        self._detector = Detector(FACES)
        self._mesh = Mesh()

    def boxes(self, bgr: Picture, window: Region) -> list[Region]:
        """The detector's boxes within the window, the largest first. Some may hold no face."""
        found = self._detector.detect(bgr, window)[:MAX_FACES]
        boxes = [replace(d.box, roll_rad=direction_rad(*d.keypoints[:2])) for d in found]
        return sorted(boxes, key=lambda box: -box.side)

    def follow(self, bgr: Picture, box: Region) -> Face | None:
        """Fits landmarks near the box, and again if it was off centre, which makes them poor."""
        face = self._mesh.fit(bgr, box)
        if face and not is_centred(box, face):
            return self._mesh.fit(bgr, face.box)
        return face

    def confirm(self, bgr: Picture, box: Region) -> Face | None:
        """The face in one of the detector's boxes, which are rough and sometimes wrong."""
        rough = self._mesh.fit(bgr, box)
        return rough and self.follow(bgr, rough.box)

    def faces(self, bgr: Picture, window: Region) -> Iterator[Face]:
        return filter(None, (self.confirm(bgr, box) for box in self.boxes(bgr, window)))
