"""Everything that the camera cues know about one person in the seat. It goes when they go."""

import math
from dataclasses import dataclass

from affectd.common.evidence import Evidence, Readings
from affectd.common.samples import Frame
from affectd.cues.camera.body.hands import HandFinder, HandWatch
from affectd.cues.camera.body.posture import PostureJudge
from affectd.cues.camera.body.posture_cue import PostureCue
from affectd.cues.camera.budget import Budget
from affectd.cues.camera.face.departure import RecentLooks, face_departure
from affectd.cues.camera.face.expression import ExpressionReader, Sign, probabilities
from affectd.cues.camera.face.eyes import EyeReader, EyeWatch
from affectd.cues.camera.face.hidden import BRIEF_LOSS_S
from affectd.cues.camera.face.mesh import Face
from affectd.cues.camera.face.sighting import Sighting
from affectd.cues.camera.gaze import Screen, direction
from affectd.cues.camera.gestures import Gestures
from affectd.cues.camera.moment import FaceMoment, shut_below, with_hand
from affectd.cues.camera.vision.pacing import Pace
from affectd.cues.camera.vision.region import Region
from affectd.cues.camera.vision.scales import ramp
from affectd.cues.labels import GESTURE_ROWS, Gesture
from affectd.learner.face_normal import FaceMeasures, FaceNormal
from affectd.protocol.labels import Attention, BaselineState
from affectd.protocol.status import Spared
from affectd.settings.desk import DeskSettings

BEHIND_HAND = 0.4  # what a hand over the face leaves of the expression's quality
_NORMAL_QUALITY = 0.3  # poorer looks say nothing about the learner's normal
_STRANGER = 0.4  # what is left of the quality while nothing is known of that normal
_SPEECH_PAUSE_S = 0.6
_GESTURE_PROBABILITY = 0.9
_HIDDEN_GAZE = {Attention.ON_SCREEN: 0.1, Attention.OFF_SCREEN: 0.9}


def gaze_shares(on_screen: float) -> dict[Attention, float]:
    return {Attention.ON_SCREEN: on_screen, Attention.OFF_SCREEN: 1 - on_screen}


def gesture_readings(time_s: float, shown: set[Gesture], quality: float) -> Readings:
    return {
        row: Evidence(time_s, {gesture: _GESTURE_PROBABILITY}, quality)
        for row, gestures in GESTURE_ROWS.items()
        for gesture in gestures
        if gesture in shown
    }


@dataclass(frozen=True)
class Readers:
    """The models, which hold nothing of any learner."""

    expressions: ExpressionReader
    eyes: EyeReader
    hands: HandFinder
    postures: PostureJudge

    @classmethod
    def load(cls, settings: DeskSettings) -> "Readers":
        postures = PostureJudge(settings.trained_posture)
        return cls(ExpressionReader(), EyeReader(), HandFinder(), postures)


class LearnerView:
    def __init__(self, settings: DeskSettings, readers: Readers, budget: Budget) -> None:
        self.normal = FaceNormal()
        self.gestures = Gestures()
        self.moment: FaceMoment | None = None  # as last seen
        self.mouth_covered = False
        self._settings, self._readers, self._budget = settings, readers, budget
        self._screen = Screen.of(settings)
        self._eyes = EyeWatch(readers.eyes, budget.eyes)
        self._hands = HandWatch(readers.hands, budget.hands)
        self._posture = PostureCue(readers.postures)
        self._look_pace = Pace(0.3)
        self._recent = RecentLooks()
        self._mirror = self._looks_away = False
        self._signs: frozenset[Sign] = frozenset()
        self._shown: set[Gesture] = set()
        self._gaze: tuple[dict[Attention, float], float] = (_HIDDEN_GAZE, 0.0)  # with its quality
        self._quality = 0.0
        self._acted_until_s = -math.inf

    @property
    def _usual(self) -> FaceMeasures | None:
        return self.normal.usual if self.normal.trust == 1 else None

    def ask_baseline(self, now_s: float) -> None:
        self.normal.ask(now_s)
        self._posture.normal.ask(now_s)

    def adopt_baseline(self, rested: "LearnerView") -> None:
        self.normal, self._screen = rested.normal, rested._screen
        if rested._posture.normal.was_requested:
            self._posture.normal = rested._posture.normal

    def observe(self, frame: Frame, sighting: Sighting, acted_until_s: float) -> Readings:
        """Returns the evidence in a frame. Until `acted_until_s` the learner acts an emotion."""
        time_s, opening = frame.time_s, sighting.motion.mouth_opening
        acting = time_s <= acted_until_s
        if not acting and acted_until_s > self._acted_until_s:  # the act leaves nothing behind
            self._recent, self._acted_until_s = RecentLooks(), acted_until_s
            self._signs, self._shown = frozenset(), set()
            self.gestures.forget_act()
        readings: Readings = {}
        if sighting.change.renewed or (last := self.moment) is None or last.lids_shut:
            readings = self._read_face(frame, sighting, acting)
        else:
            self.moment = FaceMoment(
                last.face, opening, last.eye_opening, last.gaze, last.usual, last.signs
            )
            self._shown.discard(Gesture.LIPS_MOVING)
            if self.gestures.lips_move(time_s, opening):
                self._shown.add(Gesture.LIPS_MOVING)
        readings["gaze"] = Evidence(time_s, *self._gaze)
        shown = self._shown
        if self.gestures.eyes_wander(time_s, self._looks_away):
            shown = shown | {Gesture.EYES_WANDERING}
        # A poor picture makes these doubtful too, but they are coarser than an expression.
        return readings | self._gesture_readings(time_s, shown, (1 + self._quality) / 2)

    def _read_face(self, frame: Frame, sighting: Sighting, acting: bool) -> Readings:
        """Works out the gaze and the gestures. Returns the expression and the posture, if due."""
        face, time_s, usual = sighting.face, frame.time_s, self._usual
        if sighting.is_clear:
            closely = Spared.EYES not in self._budget.spared
            self._eyes.observe(frame, sighting, shut_below(usual), closely)
        gaze, opening = direction(face, self._eyes.steady), sighting.motion.mouth_opening
        moment = FaceMoment(face, opening, self._eyes.opening, gaze, usual, self._signs)
        self.moment, shown = moment, self.gestures.observe(time_s, moment)
        on_screen = self._screen.likelihood(gaze)
        self._looks_away = on_screen < 0.5 and self._screen.at_desk(gaze) < 0.5
        self._shown, self._gaze = shown, (gaze_shares(on_screen), ramp(face.box.side, 20, 60))
        if not self._look_is_due(time_s, sighting):
            return {}
        self._watch_hands(frame, face, self.mouth_covered or Gesture.TILTED in shown)
        measures = self._look(frame, moment)
        if not acting:
            self._learn(time_s, measures, on_screen > 0.5)
        self._posture.see_face(frame, face, on_screen > 0.5 and not acting)
        readings = self._posture_reading(time_s, moment.at_desk(self._screen))
        return {"face": self._expression(time_s, measures)} | readings

    def observe_hidden(self, frame: Frame, hidden_s: float, head: Region | None) -> Readings:
        """The learner is there, but turned away, bent over the desk or behind their hands."""
        self.gestures.interrupt()
        if hidden_s < BRIEF_LOSS_S or self.moment is None:
            return {"gaze": Evidence(frame.time_s, _HIDDEN_GAZE, 0.3)}
        readings = {"gaze": Evidence(frame.time_s, _HIDDEN_GAZE, 0.7)}
        self._watch_hands(frame, self.moment.face, suspected=self.moment.bowed_deg < 10)
        if head:
            self._posture.see_head(head)
        # A face that is buried in the hands is not writing, unlike one with a hand at its cheek.
        at_desk = 0.0 if self._hands.over_face else self.moment.at_desk(self._screen)
        readings |= self._posture_reading(frame.time_s, at_desk)
        return readings | self._gesture_readings(frame.time_s, set(), 0.0)

    def _look_is_due(self, time_s: float, sighting: Sighting) -> bool:
        """A face in the middle of a blink misleads the network, so a look waits for its end."""
        if not sighting.is_clear or self._eyes.is_blinking:
            return False
        return self._look_pace.take(time_s)

    def _watch_hands(self, frame: Frame, face: Face, suspected: bool) -> None:
        if Spared.HANDS in self._budget.spared:
            self._hands.rest()
        else:
            self._hands.observe(frame, face, suspected)

    def _look(self, frame: Frame, moment: FaceMoment) -> FaceMeasures:
        self._mirror = not self._mirror
        look = self._readers.expressions.read(frame.bgr, moment.face, (self._mirror,))
        self.mouth_covered = look.mouth_covered
        self._quality = look.quality * (BEHIND_HAND if self._hands.over_face else 1.0)
        return moment.measures(look)

    def _learn(self, time_s: float, measures: FaceMeasures, on_screen: bool) -> None:
        """Adds a look to the normal, whatever it shows, if it is from the usual side."""
        asked = self.normal.request is BaselineState.TAKING
        if self._quality >= _NORMAL_QUALITY and (on_screen or asked):
            self.normal.see(time_s, measures)
            if asked and self.normal.request is BaselineState.TAKEN:
                self._screen = Screen.of(self._settings, self.normal.usual)

    def _expression(self, time_s: float, measures: FaceMeasures) -> Evidence:
        talking = time_s - self.gestures.spoke_s <= _SPEECH_PAUSE_S
        shown = face_departure(measures, self.normal.usual)
        self._signs = shown.signs
        shares = probabilities(self._recent.add(time_s, shown.logits, talking))
        known = _STRANGER + (1 - _STRANGER) * self.normal.trust
        return Evidence(time_s, shares, self._quality * known)

    def _posture_reading(self, time_s: float, at_desk: float) -> Readings:
        evidence = self._posture.report(time_s, at_desk)
        return {"posture": evidence} if evidence else {}

    def _gesture_readings(self, time_s: float, shown: set[Gesture], quality: float) -> Readings:
        if self._hands.over_face:
            shown, quality = with_hand(shown), 1.0
        return gesture_readings(time_s, shown, quality) if shown else {}
