"""Keeps track of which units are online, without relying on retained messages or on wills.

A cluster gives a new subscriber no retained status, and a node that fails sends no wills.
"""

import math
from collections import OrderedDict
from collections.abc import Collection, Iterator

from affectd.mqtt.connection import Connection
from affectd.protocol.status import Status
from affectd.protocol.topics import ANY, Address, roll_call_topic
from affectd.tutor.client.sequence import remember

GONE_S = 100.0  # three statuses missed


class Presence:
    """It reads no clock. Set `wanted` once somebody reads the statuses."""

    def __init__(self, units: Collection[Address]) -> None:
        self.wanted = False
        self._sites = {unit.site for unit in units} - {ANY}
        self._online: OrderedDict[Address, tuple[Status, float]] = OrderedDict()  # oldest first
        self._called_in, self._resumed_s = 0, -math.inf
        self._deaf_s = -math.inf

    def is_news(self, unit: Address, status: Status, now_s: float) -> bool:
        """Notes a status. False for an earlier connection's will, which a node may send late."""
        if status.online:
            remember(self._online, unit, (status, now_s))
        elif unit in self._online:
            current = self._online[unit][0].connection
            if current and status.connection not in (None, current):
                return False
            del self._online[unit]
        return True

    def call_the_roll(self, connection: Connection) -> None:
        """Asks every unit for its status: at first, and after any time in which none was kept."""
        if not (self.wanted and connection.client and connection.ready):
            return
        kept = self._called_in and connection.resumed_s > self._resumed_s
        if self._called_in != connection.sessions and not kept:
            for site in self._sites:
                connection.client.publish(roll_call_topic(site))
        self._called_in, self._resumed_s = connection.sessions, connection.resumed_s

    def gone_silent(self, listening: bool, now_s: float) -> Iterator[tuple[Address, Status]]:
        """The units that stopped reporting without a will, each with the status to assume."""
        if not listening:  # then silence says nothing about a unit
            self._deaf_s = now_s
        while self._online:
            unit, (last, heard_s) = next(iter(self._online.items()))
            if now_s - max(heard_s, self._deaf_s) <= GONE_S:
                return
            del self._online[unit]
            yield unit, Status(False, last.version, card=last.card, connection=last.connection)
