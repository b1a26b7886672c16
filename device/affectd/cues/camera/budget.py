"""Limits how often each costly step of the camera cues runs, however much the learner moves.

The limits are in the lesson's own time, so the same frames give the same answers on any machine.
"""

import math


class Allowance:
    """So many runs a second on average. Unused ones are saved up, as far as `burst`."""

    def __init__(self, per_s: float, burst: float) -> None:
        self.per_s, self.burst = per_s, burst
        self._clear_s = -math.inf  # when all that has been spent will have been earned again

    def allows(self, time_s: float, keep: float = 0.0) -> bool:
        """Whether a run would still leave `keep` runs for more urgent needs."""
        return max(0.0, self._clear_s - time_s) * self.per_s + 1 + keep <= self.burst

    def spend(self, time_s: float, runs: float = 1.0) -> None:
        """Counts runs, also those that could not wait. The debt is never more than one burst."""
        owed_s = max(0.0, self._clear_s - time_s) + runs / self.per_s
        self._clear_s = time_s + min(owed_s, 2 * self.burst / self.per_s)

    def take(self, time_s: float, keep: float = 0.0) -> bool:
        """Whether a run is allowed; if so, it is counted."""
        allowed = self.allows(time_s, keep)
        if allowed:
            self.spend(time_s)
        return allowed


class Budget:
    """The allowances of one lesson. They outlast a change of learner, which would renew them."""

    def __init__(self) -> None:
        self.fits = Allowance(1.4, 10)  # of the face's landmarks
        self.eyes = Allowance(0.8, 6)
        self.searches = Allowance(1.0, 8)  # for a face, while none is followed
        self.audits = Allowance(1 / 3, 3)  # of the track, by the detector
        self.snapshots = Allowance(1.2, 8)  # for signs of life, in a face that is not yet still
        self.heads = Allowance(1 / 5, 3)
        self.hands = Allowance(1 / 20, 3)
        self.spared: frozenset[str] = frozenset()
        """The work that is left out for now, because the unit is short of CPU."""
