"""Chooses among the nodes of a cluster, and notices when the chosen one stops working.

A node that is cut off from the others still answers pings, but passes no message on. So a client
sends itself an echo now and then, which only a majority of the nodes can accept.
"""

import math
import random
import secrets
from collections import deque
from collections.abc import Callable, Hashable

from msgspec.structs import replace

from affectd.mqtt.settings import BrokerSettings

STALL_S = 10.0  # longer than the nodes take to elect a queue's new leader
_FIRST_TRY_S = 3.0


class Failover:
    """It reads no clock. With a single broker it has one node, which it never gives up.

    A node is left when a question has had no answer for `echo_every_s`, and at least STALL_S. If it
    has answered nothing else either, STALL_S is enough. So units, whose echoes are rare, stay on a
    node that is only busy: by reconnecting all at once they would make it busier.
    """

    def __init__(self, settings: BrokerSettings, echo_every_s: float) -> None:
        hosts = [settings.host, *settings.other_hosts]
        random.shuffle(hosts)  # which spreads the clients, also those of a node that fails
        self._nodes = deque(
            replace(settings, host=host, other_hosts=(*hosts[at + 1 :], *hosts[:at]))
            for at, host in enumerate(hosts)
        )
        self._is_cluster, self._echo_every_s = settings.is_cluster, echo_every_s
        self._untried = len(hosts) - 1
        self._asked_s: dict[Hashable, float] = {}  # oldest first
        self._echoes: dict[bytes, Callable[[bool], object]] = {}
        self._delivered_s = self._answered_s = self._echoed_s = -math.inf

    @property
    def node(self) -> BrokerSettings:
        return self._nodes[0]

    def move_on(self) -> bool:
        """Chooses the next node. Returns whether it is untried since the last success."""
        self._nodes.rotate(-1)
        self._untried -= 1
        return self._untried >= 0

    def is_slow_to_start(self, waited_s: float) -> bool:
        """Whether a program that is starting should try another node, and not wait for this one."""
        return self._untried > 0 and waited_s > _FIRST_TRY_S

    def connected(self, now_s: float) -> None:
        self._untried = len(self._nodes) - 1
        self._echoed_s = now_s - random.uniform(0, self._echo_every_s / 2)

    def disconnected(self) -> None:
        self._asked_s.clear()
        self._echoes.clear()

    def asked(self, what: Hashable, now_s: float) -> None:
        if self._is_cluster:
            self._asked_s[what] = now_s

    def answered(self, what: Hashable, now_s: float) -> None:
        self._asked_s.pop(what, None)
        self._answered_s = now_s

    def delivered(self, now_s: float) -> None:
        """A node that delivers messages is working, even if an answer waits behind them."""
        self._delivered_s = now_s

    def is_stalled(self, now_s: float) -> bool:
        oldest_s = next(iter(self._asked_s.values()), now_s)
        waited_s = now_s - max(oldest_s, self._delivered_s)
        is_silent = now_s - self._answered_s > STALL_S
        return waited_s > STALL_S and (is_silent or waited_s > self._echo_every_s)

    def is_echo_due(self, now_s: float) -> bool:
        return self._is_cluster and now_s - self._echoed_s > self._echo_every_s

    def new_echo(self, now_s: float, on_return: Callable[[bool], object] | None = None) -> bytes:
        """Returns the payload to send. Without `on_return`, the node need only accept it."""
        payload, self._echoed_s = secrets.token_bytes(8), now_s
        if on_return:
            self._echoes[payload] = on_return
            self.asked(payload, now_s)
        return payload

    def hear_echo(self, payload: bytes) -> None:
        self._asked_s.pop(payload, None)
        if on_return := self._echoes.pop(payload, None):
            on_return(True)
