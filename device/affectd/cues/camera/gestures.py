"""Follows a face's shapes through time, and says which have lasted long enough to be gestures."""

import math
from collections import deque

from affectd.cues.camera.face.eyes import MAX_BLINK_S
from affectd.cues.camera.gaze import Direction
from affectd.cues.camera.moment import FaceMoment
from affectd.cues.camera.vision.pacing import JITTER_S
from affectd.cues.labels import Gesture

# How long a shape must last to be the gesture, rather than a blink, a vowel or a glance.
HOLD_S = {
    Gesture.BROW_LOWERED: 0.5,
    Gesture.GRIMACING: 0.5,
    Gesture.YAWNING: 1.5,
    Gesture.EYES_CLOSED: 1.0,
    Gesture.TILTED: 1.0,
    Gesture.HEAD_BACK: 1.0,
}
STARE_S = 12.0
_LIDS_OVER_S, _LIDS_HEAVY_SHARE = 2.5, 0.6
_GLANCES, _GLANCES_WITHIN_S, _GLANCE_S = 4, 30.0, 0.5
_STARE_DEG = 6.0
_NOD_DEG, _NOD_SWINGS, _NOD_WITHIN_S = 4.0, 3, 1.5
_LIP_TRAVEL, _LIPS_WITHIN_S = 0.025, 0.6
_RATE_OVER_S, _RATE_AFTER_S = 60.0, 10.0


class _Swings:
    """The times at which an angle turned back by at least a nod's depth."""

    def __init__(self) -> None:
        self._low, self._high = math.inf, -math.inf
        self._rising: bool | None = None
        self._times_s: deque[float] = deque(maxlen=8)

    def count(self, time_s: float, angle_deg: float) -> int:
        self._low, self._high = min(self._low, angle_deg), max(self._high, angle_deg)
        rose = self._rising is not True and angle_deg - self._low >= _NOD_DEG
        fell = self._rising is not False and self._high - angle_deg >= _NOD_DEG
        if rose or fell:
            self._rising, self._low, self._high = rose, angle_deg, angle_deg
            self._times_s.append(time_s)
        return sum(time_s - swing_s <= _NOD_WITHIN_S for swing_s in self._times_s)


class Gestures:
    """Follows one learner's face through time."""

    def __init__(self) -> None:
        self._watched_s = 0.0  # time with the face in view, which is what the blink rate is over
        self.spoke_s = -math.inf  # when the lips last moved
        self._blinks: deque[float] = deque()
        self._glances: deque[float] = deque(maxlen=_GLANCES)
        self.interrupt()

    def interrupt(self) -> None:
        """The face is out of sight, so nothing that was under way can be said to have lasted."""
        self._last_s: float | None = None
        self._shut_since_s: float | None = None
        self._away_since_s: float | None = None
        self._heavy_share = 0.0
        self._since_s: dict[Gesture, float] = {}
        self._fixation: tuple[float, Direction] | None = None
        self._nods, self._shakes = _Swings(), _Swings()
        self._lips: deque[tuple[float, float]] = deque()

    def forget_act(self) -> None:
        """A practice prompt is over, and nothing in it may add to a later gesture."""
        self.interrupt()
        self._glances.clear()

    @property
    def blinks_per_min(self) -> float | None:
        if self._watched_s < _RATE_AFTER_S:
            return None
        return 60 * len(self._blinks) / min(self._watched_s, _RATE_OVER_S)

    def observe(self, time_s: float, moment: FaceMoment) -> set[Gesture]:
        step_s = 0.0 if self._last_s is None else time_s - self._last_s
        self._watched_s, self._last_s = self._watched_s + step_s, time_s
        self._count_blinks(time_s, moment.lids_shut)
        shapes = moment.shapes()
        self._since_s = {
            shape: self._since_s.get(shape, time_s) for shape in HOLD_S.keys() & shapes
        }
        shown = {g for g, since in self._since_s.items() if time_s - since + JITTER_S >= HOLD_S[g]}
        # Lids droop and lift, so they are judged by their share of the time.
        heavy = Gesture.HEAVY_LIDS in shapes
        self._heavy_share += (heavy - self._heavy_share) * -math.expm1(-step_s / _LIDS_OVER_S)
        if self._heavy_share > _LIDS_HEAVY_SHARE:
            shown.add(Gesture.HEAVY_LIDS)
        if self.lips_move(time_s, moment.mouth_opening):
            shown.add(Gesture.LIPS_MOVING)
        if self._is_staring(time_s, moment.gaze, moment.lids_shut or Gesture.LIPS_MOVING in shown):
            shown.add(Gesture.STARING)
        nods = self._nods.count(time_s, moment.face.pitch_deg)
        shakes = self._shakes.count(time_s, moment.face.yaw_deg)
        # A speaker's head beats time, which is no sign of following along.
        if (
            nods >= _NOD_SWINGS
            and shakes < _NOD_SWINGS - 1
            and time_s - self.spoke_s > _NOD_WITHIN_S
        ):
            shown.add(Gesture.NODDING)
        return shown

    def eyes_wander(self, time_s: float, looks_away: bool) -> bool:
        """Counts glances away from both screen and desk, and says whether there have been many."""
        if not looks_away:
            self._away_since_s = None
        elif self._away_since_s is None:
            self._away_since_s = time_s
        elif time_s - self._away_since_s + JITTER_S >= _GLANCE_S:
            self._glances.append(time_s)
            self._away_since_s = math.inf  # this glance has been counted
        return len(self._glances) == _GLANCES and time_s - self._glances[0] <= _GLANCES_WITHIN_S

    def _count_blinks(self, time_s: float, shut: bool) -> None:
        if shut and self._shut_since_s is None:
            self._shut_since_s = time_s
        elif not shut and self._shut_since_s is not None:
            if time_s - self._shut_since_s <= MAX_BLINK_S + JITTER_S:
                self._blinks.append(self._watched_s)
            self._shut_since_s = None
        while self._blinks and self._watched_s - self._blinks[0] > _RATE_OVER_S:
            self._blinks.popleft()

    def lips_move(self, time_s: float, opening: float) -> bool:
        """Takes the lips' gap, also from a frame in which nothing else was measured."""
        self._lips.append((time_s, opening))
        while time_s - self._lips[0][0] > _LIPS_WITHIN_S:
            self._lips.popleft()
        openings = [opening for _, opening in self._lips]
        moving = max(openings) - min(openings) > _LIP_TRAVEL
        self.spoke_s = time_s if moving else self.spoke_s
        return moving

    def _is_staring(self, time_s: float, gaze: Direction, stirred: bool) -> bool:
        if stirred or self._fixation is None or math.dist(self._fixation[1], gaze) > _STARE_DEG:
            self._fixation = (time_s, gaze)
        return time_s - self._fixation[0] >= STARE_S
