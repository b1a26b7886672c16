"""The scenes of the comparison. The synthetic ones are made from the corpora, with fixed seeds.

Settings are chosen on the tuning scenes. The held-out ones have other people and other movements.
"""

import math
import os
from collections.abc import Callable
from functools import partial
from itertools import chain, cycle, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from peer_feed import FRAME_RATE_HZ, SHAPE
from peer_recording import STEPS, clip_steps, talking, vga

from affectd.cues.camera.face.finder import FaceFinder
from affectd.cues.camera.vision.region import Region
from affectd.evaluation.camera.corpora import acted_clips, grid_clips, labelled_pictures, pointing04
from affectd.evaluation.camera.stillness import badly_lit, grainy
from affectd.sensors.files.photo import read_photo
from affectd.sensors.files.recording import tracks

_HAND_PHOTO, _HAND_OVAL = 82, ((124, 122), (76, 34), -38)  # a hand and wrist in Intel's frames
_HAND_PHOTO_FACE_PX = 50
_HAND_EVERY_S, _HAND_FOR_S = 7, 3.5
_BAR_PX = 24  # black, beside GRID's pictures
_PIXELS = np.indices(SHAPE[:2], np.float32)[::-1]


class Scene(NamedTuple):
    title: str
    held_out: bool
    make: Callable[[], list]


def _wanderings(rng, count):
    """Smooth random courses of about -1 to 1, each a slow drift with a speaker's beats on top."""
    rates_hz = rng.uniform((0.07, 0.2, 0.7), (0.15, 0.45, 1.3), (count, 3))
    turns = np.multiply.outer(np.arange(STEPS) / FRAME_RATE_HZ, rates_hz) + rng.random((count, 3))
    return np.sin(2 * math.pi * turns) @ (0.55, 0.35, 0.12)


def _swayed(bgr, box, side_px, course):
    """Returns the picture with its face shifted, tilted, brought nearer and turned, and where."""
    right, down, nearer, roll, yaw, pitch = course
    side = side_px * (1 + 0.15 * nearer)
    place = Region(320 + 0.7 * side_px * right, 210 + 0.25 * side_px * down, side, 0.25 * roll)
    x, y = (_PIXELS[0] - place.x) / side, (_PIXELS[1] - place.y) / side
    cos, sin = math.cos(place.roll_rad), math.sin(place.roll_rad)
    x, y = x * cos + y * sin, y * cos - x * sin
    # In a turn, the middle of a face moves further than its edges.
    depth = np.exp(-(x * x + 0.7 * y * y) / 0.16)
    x, y = x - 0.17 * yaw * depth, y - 0.1 * pitch * depth
    maps = (np.float32(box.x) + x * box.side, np.float32(box.y) + y * box.side)
    maps = (each.astype(np.float32) for each in maps)
    return cv2.remap(bgr, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), place


def _hand(data):
    photo = read_photo(labelled_pictures(data, "hand-over-face")[_HAND_PHOTO][0])
    oval = cv2.ellipse(np.zeros(photo.shape[:2], np.float32), _HAND_OVAL, 1, cv2.FILLED)
    return photo, cv2.blur(oval * (cv2.subtract(photo[..., 2], photo[..., 1]) > 12), (3, 3))


def _with_hand(bgr, place, hand, time_s, course):
    """Every few seconds the hand comes up, waves about the chin and the cheeks, and sinks."""
    raised = math.sin(math.pi * min(1, time_s % _HAND_EVERY_S / _HAND_FOR_S)) ** 0.5
    to = place.moved(right=0.7 * course[0], down=2.2 - 1.8 * raised + 0.3 * course[1])
    matrix = cv2.getRotationMatrix2D(
        _HAND_OVAL[0], 30 + 30 * course[2], place.side / _HAND_PHOTO_FACE_PX
    )
    matrix[:, 2] += np.subtract((to.x, to.y), _HAND_OVAL[0])
    skin, share = (cv2.warpAffine(each, matrix, SHAPE[1::-1]) for each in hand)
    return cv2.blendLinear(skin, bgr, share, 1 - share)


def _face_box(bgr):
    return next(FaceFinder().faces(bgr, Region.whole(bgr))).box


def speakers(paths):
    """Each speaker has an equal part of the minute, and says their sentence again and again."""
    count = STEPS // len(paths)
    return [step for path in paths for step in islice(cycle(clip_steps(path)), count)]


def restless(data, paths, seed):
    """Speakers who never stop swaying and turning, with a hand, in flickering, changing light."""
    steps = [(bgr[:, _BAR_PX:-_BAR_PX], pcm) for bgr, pcm in speakers(paths)]
    rng, hand = np.random.default_rng(seed), _hand(data)
    count, pictures = len(steps) // len(paths), []
    for index, ((bgr, _), course) in enumerate(zip(steps, _wanderings(rng, 9), strict=True)):
        if index % count == 0:
            box, side_px = _face_box(bgr), rng.uniform(100, 190)
        swayed, place = _swayed(bgr, box, side_px, course[:6].tolist())
        pictures.append(_with_hand(swayed, place, hand, index / FRAME_RATE_HZ, course[6:]))
    return _over(grainy(badly_lit(pictures)), steps)


def _over(pictures, steps):
    return [(bgr, pcm) for bgr, (_, pcm) in zip(pictures, steps, strict=False)]


def _flowing(photos, frames_each):
    """Fills the gaps between photos of one movement, by following their optical flow."""
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    for before, after in pairwise(photos):
        flow = finder.calc(
            *(cv2.cvtColor(each, cv2.COLOR_BGR2GRAY) for each in (before, after)), None
        )
        for share in np.arange(frames_each, dtype=np.float32) / frames_each:
            nearer, way = (before, -share) if share <= 0.5 else (after, 1 - share)
            source = np.dstack(_PIXELS) + way * flow
            yield cv2.remap(nearer, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def signers(data, part, voices):
    """Real signs at about their real speed, with a cut every two seconds, under others' speech."""
    clips = {}
    for path, row in labelled_pictures(data, "hand-over-face")[part]:
        clips.setdefault(row["clip"], []).append(vga(read_photo(path)))
    pictures = [bgr for photos in clips.values() for bgr in _flowing(photos, 5)]
    return _over(grainy(cycle(pictures)), talking(voices))


def looking_about(data, person, seed, voices):
    """Real turns of the head, 15 degrees at a time, as far as a profile and a deep bow."""
    poses = [p for p in pointing04(data, between=True) if (p.person, p.series) == (person, 1)]
    paths = {(pose.pan_deg, pose.tilt_deg): pose.path for pose in poses}
    rng, way = np.random.default_rng(seed), [(0, 0)] * 5
    while len(way) <= STEPS // 3:
        pan, tilt = 15 * rng.integers(-6, 7), rng.choice((-60, -30, -15, 0, 0, 15))
        there = [(0, t) for t in (-15, -30, -60, 15) if 0 < t * tilt <= tilt * tilt]
        there += [(p, tilt) for p in range(15 * np.sign(pan), pan, 15 * np.sign(pan) or 1)]
        way += chain(there, there[-1:] * 3, there[::-1], [(0, 0)] * 3)
    photos = {pose: vga(read_photo(paths[pose])) for pose in set(way)}
    return _over(grainy(_flowing(map(photos.get, way), 3)), talking(voices))


def scenes(data):
    acted = [clip for clip in acted_clips(data) if "audio" in tracks(clip.path)]
    listed = [
        Scene(f"actor {name}", False, partial(talking, [c.path for c in acted if c.actor == name]))
        for name in sorted({clip.actor for clip in acted})
    ]
    grid = grid_clips(data)
    for seed, (people, signs, person) in enumerate(
        ((grid[:5], slice(50), 1), (grid[5:], slice(50, None), 8))
    ):
        makers = {
            "GRID speakers": partial(speakers, people),
            "restless, synthetic": partial(restless, data, people[:3], seed),
            "signing, synthetic": partial(signers, data, signs, people),
            "looking about, synthetic": partial(looking_about, data, person, seed, people),
        }
        listed += [Scene(title, bool(seed), make) for title, make in makers.items()]
    return listed


def add_scene_options(parser):
    parser.add_argument("--video", type=Path, help="a talking person, for the corpora's scenes")
    parser.add_argument("--data", type=Path, default=os.environ.get("DATA", "data"))
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out scenes")


def chosen(args):
    if args.video:
        return [Scene(args.video.name, False, partial(talking, [args.video]))]
    return [scene for scene in scenes(args.data) if not (args.tuning and scene.held_out)]
