"""All the camera cues behind one call: a frame in, evidence out."""

import math

from affectd.common.evidence import Evidence, Readings
from affectd.common.samples import Acting, Frame, Mouth, NewLearner, Notice, Spare
from affectd.cues.base import CueReader
from affectd.cues.camera.face.expression import Sign
from affectd.cues.camera.face.tracker import Tracker
from affectd.cues.camera.learner_view import LearnerView, Readers
from affectd.cues.camera.moment import FaceMoment
from affectd.cues.labels import Posture
from affectd.learner.face_normal import ASKED_FOR_S
from affectd.protocol.labels import Attention, BaselineState
from affectd.settings.desk import DeskSettings

_MEASURES_HOLD_S = 0.5


class CameraCues(CueReader[Frame]):
    """One per lesson. It reads no clock, so the same frames give the same answers.

    `mouth` is as of the last frame, and None when someone is there whose lips cannot be seen.
    """

    def __init__(self, settings: DeskSettings) -> None:
        self.mouth: Mouth | None = None
        self.learner: LearnerView | None = None
        self._settings = settings
        self._readers = Readers.load(settings)
        self._tracker = Tracker(settings.min_face_share)
        self._viewed_sitting = 0
        self._time_s = self._acted_until_s = -math.inf
        self._baseline_state = BaselineState.NOT_ASKED
        self._asked: LearnerView | None = None  # whom the latest request was for
        self._rested: LearnerView | None = None  # whose baseline holds for everyone who sits down
        self._lapses_s: float | None = None
        self._notices: list[Notice] = []
        self._seen: tuple[float, FaceMoment, tuple[int, ...]] | None = None  # time, face, picture

    @property
    def sitting(self) -> int:
        """Counts up whenever someone sits down, who may not be the one who sat there before."""
        return self._tracker.seat.sitting

    def take_baseline(self) -> None:
        """The next few seconds show the learner neutral, upright and facing the screen."""
        self._baseline_state, self._asked, self._lapses_s = BaselineState.TAKING, None, None
        if not self._tracker.seat.taken:  # whoever is about to sit there is the learner
            self._tracker.seat.forget()

    def adopt_baseline(self, rested: "CameraCues") -> None:
        self._rested, self._baseline_state = rested.learner, BaselineState.TAKEN

    @property
    def baseline_state(self) -> BaselineState:
        return self._baseline_state

    def advance(self, now_s: float) -> None:
        """Moves a request on. It waits a little for someone to sit down, and is for that person."""
        if self._baseline_state is not BaselineState.TAKING:
            return
        if self._lapses_s is None:
            self._lapses_s = now_s + ASKED_FOR_S
        if self._asked:
            self._asked.normal.advance(now_s)
            self._baseline_state = self._asked.normal.request
        elif now_s > self._lapses_s:
            self._baseline_state = BaselineState.NOT_TAKEN
        elif self.learner:
            self._asked = self.learner
            self._asked.ask_baseline(now_s)

    def note(self, notice: Notice) -> None:
        if isinstance(notice, Acting):
            self._acted_until_s = notice.until_s
        elif isinstance(notice, Spare):
            self._tracker.budget.spared = notice.work

    def observe(self, frame: Frame) -> Readings:
        self._notices = []
        if not self._time_s < frame.time_s < math.inf:  # repeated, out of order, or no number
            return {}
        self._time_s = time_s = frame.time_s
        sitting, sighting = self.sitting, self._tracker.follow(frame)
        if 0 < sitting < self.sitting:
            self._notices.append(NewLearner())
        readings = self._change_learner(time_s)
        self.advance(time_s)
        self.mouth = None
        if self.learner and sighting:
            readings |= self.learner.observe(frame, sighting, self._acted_until_s)
            if not self.learner.mouth_covered:
                self.mouth = Mouth(time_s, sighting.jaw)
        elif self.learner:
            hidden_s = time_s - self._tracker.seat.seen_s
            readings |= self.learner.observe_hidden(frame, hidden_s, self._tracker.heads.found)
        elif self._tracker.seat.is_empty(time_s):
            self.mouth = Mouth(time_s, None)
            readings["gaze"] = Evidence(time_s, {Attention.ABSENT: 1.0}, 1.0)
        # Lips that cannot be seen vouch for no speech.
        self._notices.append(self.mouth or Mouth(time_s, None))
        moment = self.learner.moment if self.learner and sighting else None
        self._seen = (time_s, moment, frame.bgr.shape) if moment else None
        return readings

    def measures(self, now_s: float) -> dict[str, float]:
        seen = self._seen
        if seen is None or now_s - seen[0] > _MEASURES_HOLD_S:
            return {}
        _, moment, (height, width, _) = seen
        face = moment.face
        return {
            "head_yaw_deg": face.yaw_deg,
            "head_pitch_deg": face.pitch_deg,
            "head_roll_deg": face.roll_deg,
            "head_x": face.box.x / width,
            "head_y": face.box.y / height,
            "head_size": face.box.side / height,
            "gaze_right_deg": moment.gaze.right_deg,
            "gaze_up_deg": moment.gaze.up_deg,
            "eye_opening": moment.eye_opening,
            **{f"sign_{sign}": float(sign in moment.signs) for sign in Sign},
        }

    def notices(self) -> list[Notice]:
        return self._notices

    def _change_learner(self, time_s: float) -> Readings:
        readings: Readings = {}
        taken = self._tracker.seat.taken
        if self.learner and not (taken and self._viewed_sitting == self.sitting):
            self.learner = None
            if self._asked:  # the baseline goes with the one whom it was for
                self._baseline_state, self._asked = BaselineState.NOT_TAKEN, None
            # Fusion holds a posture for long, so it is withdrawn when its owner leaves.
            readings["posture"] = Evidence(time_s, dict.fromkeys(Posture, 1 / len(Posture)), 0.0)
        if taken and not self.learner:
            self.learner = LearnerView(self._settings, self._readers, self._tracker.budget)
            self._viewed_sitting = self.sitting
            if self._rested:
                self.learner.adopt_baseline(self._rested)
        return readings
