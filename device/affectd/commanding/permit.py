"""Whether one lesson may have its sensors open. It reads no clock: all times are passed in."""

import math

from affectd.protocol.commands import EMPTY_SEAT_S, StartLesson
from affectd.protocol.status import PausedBy


class Permit:
    """Times are on one monotonic clock. `origin_s` is where the lesson's `offset_s` is 0."""

    def __init__(
        self, start: StartLesson, now_s: float, longest_s: float, empty_seat_s: float = EMPTY_SEAT_S
    ) -> None:
        self.origin_s = now_s
        self.length_s = min(longest_s, (start.minutes or math.inf) * 60)
        self.store, self.pilot, self.lease_s = start.store, start.pilot, start.lease_s
        self.paused_from_s: float | None = None  # the offset of the learner's last Pause, if told
        self.resumes = 0  # each is a person's word that the same learner sits there
        self.lease_until_s = now_s + (start.lease_s or math.inf)
        self.empty_seat_s = empty_seat_s
        self._empty_since_s = math.inf
        self._until_resumed: set[PausedBy] = set()

    def overdue(self, now_s: float) -> bool:
        return now_s - self.origin_s > self.length_s

    def renew(self, offset_s: float, now_s: float) -> None:
        """Counts the lease from `offset_s`, so a late or repeated renewal gains no time."""
        if self.lease_s:
            from_s = min(self.origin_s + offset_s, now_s)
            self.lease_until_s = max(self.lease_until_s, from_s + self.lease_s)

    def pause(self, now_s: float) -> None:
        self.note_seat(False, now_s)  # whoever resumes vouches for the learner
        self._until_resumed.add(PausedBy.TUTOR)

    def resume(self) -> None:
        self.resumes += 1
        self._until_resumed.clear()
        self._empty_since_s = math.inf

    def note_seat(self, empty: bool, now_s: float) -> None:
        """A seat that was last seen empty counts as empty, also while the camera is closed."""
        if now_s - self._empty_since_s >= self.empty_seat_s:
            self._until_resumed.add(PausedBy.EMPTY_SEAT)
        self._empty_since_s = min(self._empty_since_s, now_s) if empty else math.inf

    def paused_by(self, now_s: float) -> set[PausedBy]:
        timed = {
            PausedBy.LEASE: now_s >= self.lease_until_s,
            PausedBy.EMPTY_SEAT: now_s - self._empty_since_s >= self.empty_seat_s,
        }
        return self._until_resumed | {reason for reason, holds in timed.items() if holds}
