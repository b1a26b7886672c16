"""Puts back in order the events that a cluster hands over out of order after a reconnection.

What a cluster has sent to a lost connection returns to the queue only once the cluster notices the
loss. Newer events may reach the next connection before that. So for a while after it resumes, an
event that follows a gap waits for the gap to be filled.
"""

import math
from collections import defaultdict
from operator import itemgetter
from typing import Generic, TypeVar

from affectd.protocol.events import Event

T = TypeVar("T")
WAIT_S = 30.0  # the nodes give up a silent one after about 10 s


class Overtakers(Generic[T]):
    """Holds an item for each event that waits. It reads no clock."""

    def __init__(self) -> None:
        self._held: defaultdict[tuple[str, str], list[tuple[int, T]]] = defaultdict(list)
        self._given_up_s = -math.inf  # the last resumption whose wait is over

    def hold(self, event: Event, item: T, resumed_s: float) -> bool:
        """Call for an event that follows a gap. Returns False if the time to wait is over."""
        if waits := resumed_s > self._given_up_s:
            self._held[event.source, event.data.lesson].append((event.data.seq, item))
        return waits

    def behind(self, event: Event) -> list[T]:
        """Lets go of the rest of this event's lesson, in order, if its successor is among them."""
        key = event.source, event.data.lesson
        if any(seq == event.data.seq + 1 for seq, _ in self._held.get(key, ())):
            return self._release(key)
        return []

    def overdue(self, resumed_s: float, read_until_s: float) -> list[T]:
        """Lets go of everything, once all that arrived during the wait has been read."""
        if resumed_s <= self._given_up_s or read_until_s < resumed_s + WAIT_S:
            return []
        self._given_up_s = resumed_s
        return [item for key in list(self._held) for item in self._release(key)]

    def _release(self, key: tuple[str, str]) -> list[T]:
        return [item for _, item in sorted(self._held.pop(key), key=itemgetter(0))]
