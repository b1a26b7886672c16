"""The topics of one connection: those that it needs, and those that a broker may refuse it."""

from collections.abc import Sequence
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from affectd.mqtt.settings import BrokerSettings

_TOPICS_PER_PACKET = 200  # of at most 150 bytes each, which keeps a packet under the limit


class Subscriptions:
    def __init__(self, settings: BrokerSettings, needed: Sequence[str]) -> None:
        self._needed, self._is_v5 = needed, settings.protocol == "5"
        self._is_cluster = settings.is_cluster
        self._optional: dict[int, str] = {}  # by packet
        self._forbidden: set[str] = set()
        self.unanswered = 0  # packets for the needed topics

    def ask_for_needed(self, client: Client) -> None:
        """Call at the start of each connection."""
        how: Any = SubscribeOptions(qos=1, retainAsPublished=True) if self._is_v5 else 1
        starts = range(0, len(self._needed), _TOPICS_PER_PACKET)
        self.unanswered, self._optional = len(starts), {}
        for start in starts:
            client.subscribe([(t, how) for t in self._needed[start : start + _TOPICS_PER_PACKET]])

    def ask_for_optional(self, client: Client, topic: str) -> None:
        """Never asks again after a refusal, because some brokers also close the connection."""
        # At QoS 0, a cluster would keep the session on one node, and lose it with that node.
        qos = int(self._is_cluster)
        how: Any = SubscribeOptions(qos, noLocal=True) if self._is_v5 else qos
        if topic not in self._forbidden and (mid := client.subscribe([(topic, how)])[1]):
            self._optional[mid] = topic

    def take_answer(self, mid: int, codes: list[ReasonCode]) -> ReasonCode | None:
        """Returns the reason, if the broker has refused a needed topic."""
        refusal = next((code for code in codes if code.is_failure), None)
        if (topic := self._optional.pop(mid, None)) is None:
            self.unanswered -= 1
            return refusal
        if refusal:
            self._forbidden.add(topic)
        return None
