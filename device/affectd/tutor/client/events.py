"""The client's connection for events.

The broker keeps an event until the tutor has taken it, or with `manual_ack` has acknowledged it.
So a slow or absent tutor costs memory at the broker, which has a disk, and none here.
"""

import secrets
import time
from collections import OrderedDict, deque
from collections.abc import Collection, Iterable
from typing import NamedTuple

from paho.mqtt.client import Client, MQTTMessage

from affectd.mqtt.connection import Connection
from affectd.protocol.events import Event
from affectd.protocol.schema import UNREADABLE
from affectd.protocol.tolerant import TolerantDecoder
from affectd.protocol.topics import ANY, Address, sender
from affectd.tutor.client.config import ClientLogin
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.client.overtaking import Overtakers
from affectd.tutor.client.sequence import Sequencer, Timing, remember
from affectd.tutor.client.worker import ConnectionThread, bounded

WINDOW = 10_000
_CLUSTER_WINDOW = 30_000  # with room for the events that wait for overtaken ones
_NAMED_KEEP_S = 14 * 86_400
_UNNAMED_KEEP_S = 3600
_SHARED = (
    "another process seems to be using the session {!r} too: the broker lets only one have it, so "
    "they keep evicting each other, and each gets only some events. Stop one, or give it another "
    "session"
)
_DECODER = TolerantDecoder(Event)


class _Arrival(NamedTuple):
    topic: str
    payload: bytes
    arrived_s: float
    via: Client | None
    mid: int
    qos: int


_Key = tuple[Address, str, int]


def _key(delivery: Delivery) -> _Key:
    return delivery.unit, delivery.event.data.lesson, delivery.event.data.seq


class EventThread(ConnectionThread[Delivery]):
    def __init__(
        self,
        settings: ClientLogin,
        units: Collection[Address],
        session: str | None,
        sequencer: Sequencer,
        manual_ack: bool,
    ) -> None:
        self._units, self._sequencer = frozenset(units), sequencer
        self._named = bool(session or settings.client_id)
        self._inbox: deque[_Arrival] = deque()
        self._taken: deque[tuple[_Arrival, _Key | None]] = deque()
        self._manual_ack = manual_ack
        self.last_lessons: OrderedDict[Address, str] = (
            OrderedDict()
        )  # of the events that were taken
        self._unacked: set[_Key] = set()
        self._unfollowed: set[Address] = set()
        self._overtakers = Overtakers[_Arrival]() if settings.is_cluster else None
        self._window = _CLUSTER_WINDOW if settings.is_cluster else WINDOW
        # '/' cannot occur in a name, so a session is never mistaken for a unit or another client.
        name = f"affectd-tutor/{session}" if session else f"affectd-{secrets.token_hex(7)}"
        if_shared = _SHARED.format(session) if session else ""
        if settings.client_id:  # an application has one session, whatever it calls it
            name, if_shared = settings.client_id, settings.if_shared("events")
        connection = Connection(
            settings,
            name,
            [unit.topic("emotion") for unit in units],
            self._received,
            window=self._window,
            keep_s=_NAMED_KEEP_S if self._named else _UNNAMED_KEEP_S,
            if_shared=if_shared,
        )
        super().__init__(connection)

    def _received(self, message: MQTTMessage) -> None:
        payload, via = bounded(message.payload), self.connection.client
        self._inbox.append(
            _Arrival(message.topic, payload, time.monotonic(), via, message.mid, message.qos)
        )

    def _has_items(self) -> bool:
        return bool(self._inbox)

    def take(self) -> Delivery | None:
        while self._inbox:
            with self.lock:
                if self.closed or not self._inbox:
                    break
                self._stop_waiting()
                arrival = self._inbox.popleft()
                delivery = None
                if found := self._read(arrival):
                    timing = self._timing(arrival)
                    if self._must_wait(found[1], arrival, timing):
                        continue
                    delivery = self._sequencer.take(*found, timing)
                if delivery:
                    remember(self.last_lessons, delivery.unit, delivery.event.data.lesson)
                if delivery and self._overtakers:
                    self._inbox.extendleft(reversed(self._overtakers.behind(delivery.event)))
                key = _key(delivery) if delivery and self._manual_ack else None
                if key:
                    self._unacked.add(key)
                self._taken.append((arrival, key))
            if not key:
                self.wake()
            if delivery:
                return delivery
        return None

    def ack(self, deliveries: Iterable[Delivery]) -> None:
        self._unacked.difference_update([_key(each) for each in deliveries])
        self.wake()

    def _must_wait(self, event: Event, arrival: _Arrival, timing: Timing) -> bool:
        if self._overtakers is None or not self._sequencer.follows_a_gap(event, timing):
            return False
        return self._overtakers.hold(event, arrival, timing.resumed_s)

    def _stop_waiting(self) -> None:
        """Call with the lock held."""
        if self._overtakers and self.connection.ready:
            read_until_s = self._inbox[0].arrived_s if self._inbox else time.monotonic()
            overdue = self._overtakers.overdue(self.connection.resumed_s, read_until_s)
            self._inbox.extendleft(reversed(overdue))

    def _read(self, arrival: _Arrival) -> tuple[Address, Event] | None:
        if arrival.topic.endswith("/status"):  # amqtt sends a newcomer what others subscribed to
            return None
        unit = sender(arrival.topic)
        try:
            event = _DECODER.decode(arrival.payload)
        except UNREADABLE:
            self._ignore(arrival.topic, "is no emotion event")
            return None
        if unit is None or event.source != unit.source:
            self._ignore(arrival.topic, "claims another source")
            return None
        if self._named and self._units.isdisjoint(_covering(unit)):
            self._unfollowed.add(unit)
            self._ignore(arrival.topic, "this session no longer follows")
            return None
        return unit, event

    def _timing(self, arrival: _Arrival) -> Timing:
        return Timing(
            arrival.arrived_s,
            time.monotonic(),
            time.time(),
            not self._inbox,
            self.connection.resumed_s,
        )

    def _work(self) -> bool:
        client = self.connection.client
        if self._overtakers:
            with self.lock:
                self._stop_waiting()
        # In the order of arrival, as MQTT demands. So a repeat also waits for its original.
        while self._taken and self._taken[0][1] not in self._unacked:
            arrival, _ = self._taken.popleft()
            if client and arrival.via is client:  # otherwise it comes again, as a repeat
                client.ack(arrival.mid, arrival.qos)
        while client and self._unfollowed:  # subscriptions from a run that followed other units
            client.unsubscribe(
                [each.topic("emotion") for each in _covering(self._unfollowed.pop())]
            )
        # Only a broker that ignores the window, or a publisher at QoS 0, can overfill it.
        return len(self._inbox) <= self._window

    def _finish(self) -> None:
        self._work()
        self.connection.hang_up(forget=not self._named)


def _covering(unit: Address) -> tuple[Address, ...]:
    return unit, Address(unit.site, ANY), Address(ANY, ANY)
