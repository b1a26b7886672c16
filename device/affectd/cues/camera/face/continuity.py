"""Notices a cut in a recording, by comparing coarse views that are a moment apart."""

import math

from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.vision.pacing import changed_share, glance, likeness
from affectd.cues.camera.vision.region import Picture, Region


def head_glance(bgr: Picture, face_box: Region) -> Picture:
    return glance(bgr, face_box.upright().moved(down=0.1, zoom=2.4))


def seat_glance(bgr: Picture, place: Region) -> Picture:
    return glance(bgr, place.moved(down=0.5, zoom=3.0))


def is_cut(before: tuple[Picture, Face], after: tuple[Picture, Face], place: Region) -> bool:
    """Whether two frames, each with its face, differ as much as after a cut to someone else.

    A quick turn leaves the seat much as it was, a quick shift takes the head along unchanged,
    and a hand covers only a small part of either.
    """
    heads = [head_glance(bgr, face.box) for bgr, face in (before, after)]
    if changed_share(heads[0], heads[1], levels=25) < 0.25:
        return False
    turn_deg = math.dist(*((face.yaw_deg, face.pitch_deg) for _, face in (before, after)))
    head_limit, seat_limit = (0.78, 0.78) if turn_deg > 20 else (0.84, 0.97)
    if likeness(*heads) >= head_limit:
        return False
    return likeness(*(seat_glance(bgr, place) for bgr, _ in (before, after))) < seat_limit
