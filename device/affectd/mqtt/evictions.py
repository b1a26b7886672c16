"""Notices that another process is using a connection's client id. It reads no clock.

The two then evict each other without end. MQTT 3.1.1 cannot say so, and on MQTT 5 Mosquitto 2.0
does not, so this goes by how soon each connection is closed.
"""

import math

BRIEF_S = 3.0  # the other process is back within a second
_IN_A_ROW = 4


class Evictions:
    def __init__(self) -> None:
        self._since_s, self._brief = math.inf, 0

    def connected(self, now_s: float) -> None:
        self._since_s = now_s

    def unreachable(self) -> None:
        """An evicted client finds its broker still there, so this was an outage."""
        self._brief = 0

    def dropped(self, now_s: float) -> None:
        self._brief = self._brief + 1 if now_s - self._since_s < BRIEF_S else 0

    @property
    def found(self) -> bool:
        return self._brief >= _IN_A_ROW
