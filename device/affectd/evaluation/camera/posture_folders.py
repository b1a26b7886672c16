"""A school's own posture photos, as FOLDER/person/label/photo, turned into the cue's features."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from affectd.common.errors import InputError
from affectd.cues.camera.body.pose import BodyReader
from affectd.cues.camera.body.posture import Departure, departure, median_bearing
from affectd.cues.camera.gaze import Screen
from affectd.cues.camera.portrait import PortraitReader
from affectd.cues.labels import Posture
from affectd.sensors.files.photo import is_photo, read_photo
from affectd.settings.desk import DeskSettings

log = logging.getLogger(__name__)

BASELINE_PHOTOS = 3


@dataclass(frozen=True)
class PosturePhoto:
    person: str
    label: Posture
    departure: Departure
    at_desk: float


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not path.name.startswith("."))


def _person(folder: Path, reader: PortraitReader, bodies: BodyReader) -> Iterator[PosturePhoto]:
    seen = []
    for labelled in filter(Path.is_dir, _visible(folder)):
        if labelled.name.lower() not in list(Posture):
            raise InputError(f"{labelled}: name the folder one of {', '.join(Posture)}")
        for path in filter(is_photo, _visible(labelled)):
            bgr = read_photo(path)
            faces = reader.faces(bgr)
            if faces and (bearing := reader.bearing(bgr, faces[0], bodies)[0]):
                at_desk = reader.moment(bgr, faces[0]).at_desk(Screen.of(DeskSettings()))
                seen.append((Posture(labelled.name.lower()), bearing, at_desk))
            else:
                log.warning("%s: left out, because no face with shoulders was found", path)
    baseline = [i for i, (label, *_) in enumerate(seen) if label is Posture.UPRIGHT]
    baseline = baseline[:BASELINE_PHOTOS]
    if len(baseline) < BASELINE_PHOTOS:
        raise InputError(f"{folder}: needs {BASELINE_PHOTOS} usable photos in upright/")
    upright = median_bearing([seen[index][1] for index in baseline])
    for index, (label, bearing, at_desk) in enumerate(seen):
        if index not in baseline:
            yield PosturePhoto(folder.name, label, departure(bearing, upright), at_desk)


def read_folders(root: Path) -> list[PosturePhoto]:
    """Each person's first upright photos are their baseline, and are left out."""
    reader, bodies = PortraitReader(DeskSettings()), BodyReader()
    examples = [
        e for folder in filter(Path.is_dir, _visible(root)) for e in _person(folder, reader, bodies)
    ]
    if len({e.person for e in examples}) < 2 or len({e.label for e in examples}) < 2:
        raise InputError(f"{root}: needs person/posture/photo, for two people and two postures")
    return examples
