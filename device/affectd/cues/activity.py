"""The activity cue: what the tutor's record of tasks suggests. It needs no sensor."""

from collections import deque
from enum import StrEnum

from affectd.common.evidence import Evidence, Readings
from affectd.common.samples import TaskResult
from affectd.cues.base import CueReader
from affectd.protocol.commands import Outcome

_RECENT_S = 300.0
_GUESS_S = 3.0
_LONG_S = 120.0
_STUCK_AFTER = 3  # setbacks in a row
_SETBACKS = (Outcome.WRONG, Outcome.HINT)  # a skip neither adds to a run of these nor ends it
_FADE = 0.5  # what each older outcome counts, against the one after it


class Activity(StrEnum):
    SUCCEEDING = "succeeding"
    STRUGGLING = "struggling"
    STUCK = "stuck"
    GUESSING = "guessing"


class ActivityCue(CueReader[TaskResult]):
    def __init__(self) -> None:
        self._recent: deque[tuple[float, Activity]] = deque(maxlen=4)
        self._setbacks = 0

    def observe(self, task: TaskResult) -> Readings:
        time_s, outcome = task.time_s, Outcome(task.outcome)
        while self._recent and time_s - self._recent[0][0] > _RECENT_S:
            self._recent.popleft()
        earlier = self._setbacks if self._recent else 0
        self._setbacks = 0 if outcome is Outcome.RIGHT else earlier + (outcome in _SETBACKS)
        if self._recent:  # fusion takes two readings with one time for a repeat
            time_s = max(time_s, self._recent[-1][0] + 1e-3)
        self._recent.append((time_s, self._judge(outcome, task.time_on_task_s)))
        scores = dict.fromkeys(Activity, 0.0)
        for age, (_, activity) in enumerate(reversed(self._recent)):
            scores[activity] += _FADE**age
        total = sum(scores.values())
        probabilities = {activity: score / total for activity, score in scores.items()}
        # One outcome says little; the quality nears 1 as they add up.
        return {"activity": Evidence(time_s, probabilities, (total * (1 - _FADE)) ** 2)}

    def _judge(self, outcome: Outcome, time_on_task_s: float | None) -> Activity:
        if outcome is Outcome.RIGHT:
            return Activity.SUCCEEDING
        if time_on_task_s is not None and time_on_task_s < _GUESS_S:
            return Activity.GUESSING
        if self._setbacks >= _STUCK_AFTER or (time_on_task_s or 0) > _LONG_S:
            return Activity.STUCK
        return Activity.STRUGGLING
