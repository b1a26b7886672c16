"""The camera cues on single photos, where nothing can be followed through time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from affectd.cues.camera.body.pose import Body, BodyReader
from affectd.cues.camera.body.posture import Bearing, bearing, median_bearing
from affectd.cues.camera.face.crop import given_crop
from affectd.cues.camera.face.departure import FaceDeparture, face_departure, measures_of
from affectd.cues.camera.face.expression import Look, probabilities
from affectd.cues.camera.face.eyes import Side
from affectd.cues.camera.face.finder import FaceFinder, photo_windows
from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.gaze import Screen, direction
from affectd.cues.camera.learner_view import BEHIND_HAND, Readers
from affectd.cues.camera.moment import FaceMoment, with_hand
from affectd.cues.camera.vision.region import Picture
from affectd.cues.labels import Gesture, Posture
from affectd.learner.face_normal import FaceMeasures, baseline_of
from affectd.protocol.labels import Expression
from affectd.settings.desk import DeskSettings


@dataclass(frozen=True, repr=False)
class Portrait:
    """What one photo shows of the person nearest the camera. The others are only located."""

    moment: FaceMoment
    others: Sequence[Face]
    expression: dict[Expression, float]
    quality: float
    mouth_covered: bool
    on_screen: float
    gestures: set[Gesture]
    body: Body | None
    posture: dict[Posture, float] | None


class PortraitReader:
    def __init__(self, settings: DeskSettings) -> None:
        self._settings = settings
        self._finder = FaceFinder()
        self._readers = Readers.load(settings)
        self._rests: list[FaceMeasures] = []
        self._bearings: list[Bearing] = []
        self._usual: FaceMeasures | None = None
        self._upright: Bearing | None = None

    def faces(self, bgr: Picture) -> list[Face]:
        """The largest first."""
        for window in photo_windows(bgr):
            if faces := list(self._finder.faces(bgr, window)):
                return sorted(faces, key=lambda face: -face.box.side)
        return []

    def moment(self, bgr: Picture, face: Face) -> FaceMoment:
        eyes = [self._readers.eyes.read(bgr, face, side) for side in Side]
        opening = max(eye.opening for eye in eyes)  # a wink is not closed eyes
        gaze = direction(face, eyes)
        return FaceMoment(face, face.mouth_opening, opening, gaze, self._usual)

    def bearing(
        self, bgr: Picture, face: Face, bodies: BodyReader | None
    ) -> tuple[Bearing | None, Body | None]:
        """Takes in the shoulders if `bodies` is given, and has no bearing if they are not seen."""
        body = bodies.read(bgr, face.box) if bodies else None
        return (bearing(body, face.box, face.pitch_deg) if body or not bodies else None), body

    def add_baseline(self, bgr: Picture) -> bool:
        """Takes a photo of the person neutral, upright and facing the screen, if it has a face."""
        faces = self.faces(bgr)
        if not faces:
            return False
        look = self._readers.expressions.read(bgr, faces[0])
        self._add_rest(self.moment(bgr, faces[0]).measures(look))
        if upright := self.bearing(bgr, faces[0], self._readers.postures.bodies)[0]:
            self._bearings.append(upright)
            self._upright = median_bearing(self._bearings)
        return True

    def add_baseline_crop(self, bgr: Picture) -> None:
        look = self._readers.expressions.read_crop(given_crop(bgr))
        self._add_rest(measures_of(look))

    def read_crop(self, bgr: Picture) -> tuple[FaceDeparture, Look]:
        look = self._readers.expressions.read_crop(given_crop(bgr))
        return face_departure(measures_of(look), self._usual), look

    def read(self, bgr: Picture) -> Portrait | None:
        faces = self.faces(bgr)
        if not faces:
            return None
        face, *others = faces
        look = self._readers.expressions.read(bgr, face)
        moment = self.moment(bgr, face)
        shown = face_departure(moment.measures(look), self._usual)
        moment = replace(moment, signs=shown.signs)
        screen = Screen.of(self._settings, self._usual)
        has_hand = self._readers.hands.is_over(bgr, face)
        at_desk = moment.at_desk(screen)
        postures = self._readers.postures
        now, body = self.bearing(bgr, face, postures.bodies) if self._upright else (None, None)
        judged = postures.judge(now, self._upright, at_desk)
        return Portrait(
            moment=moment,
            others=others,
            expression=probabilities(shown.logits),
            quality=look.quality * (BEHIND_HAND if has_hand else 1.0),
            mouth_covered=look.mouth_covered,
            on_screen=screen.likelihood(moment.gaze),
            gestures=with_hand(moment.shapes()) if has_hand else moment.shapes(),
            body=body,
            posture=judged if now or at_desk > 0.5 else None,
        )

    def _add_rest(self, rest: FaceMeasures) -> None:
        self._rests.append(rest)
        self._usual = baseline_of(self._rests)
