"""When to publish an event, and when to ask the learner how they feel. Times are in ticks."""

from collections.abc import Hashable

from affectd.fusion.smoothing import TICK_S


def ticks(seconds: float) -> int:
    return round(seconds / TICK_S)


MIN_GAP = ticks(1)
MAX_GAP = ticks(10)
FIRST_EVENT = ticks(1)  # by when the cues have had their first look

UNSURE_FOR = ticks(30)
ASK_FOR = ticks(30)
BETWEEN_ASKS = ticks(300)
MAX_ASKS = 3


class EventPolicy:
    """On a change, at most once a second; without one, every ten seconds."""

    def __init__(self) -> None:
        self._said: Hashable = None
        self._last = FIRST_EVENT - MIN_GAP

    def next_due(self, gist: Hashable) -> int:
        """Returns the tick of the next event, if the gist stays as it is."""
        return self._last + (MAX_GAP if gist == self._said else MIN_GAP)

    def due(self, tick: int, gist: Hashable) -> bool:
        if tick < self.next_due(gist):
            return False
        self._said, self._last = gist, tick
        return True


class AskPolicy:
    """Asks for a self-report after a long stretch of not knowing, a few times a lesson at most."""

    def __init__(self) -> None:
        self._unsure_for = 0
        self._asks = 0
        self._asking_until = self._quiet_until = 0

    def answered(self, tick: int) -> None:
        self._asking_until, self._quiet_until = 0, tick + BETWEEN_ASKS

    def wants_report(self, tick: int, unsure: bool) -> bool:
        self._unsure_for = self._unsure_for + 1 if unsure else 0
        if self._unsure_for >= UNSURE_FOR and tick >= self._quiet_until and self._asks < MAX_ASKS:
            self._asks += 1
            self._asking_until, self._quiet_until = tick + ASK_FOR, tick + BETWEEN_ASKS
        return tick < self._asking_until
