"""A simulated unit. Its connection, its checks on commands and its messages are a real unit's."""

import math
import random
import time
from datetime import UTC, datetime

from affectd import __version__
from affectd.commanding.admission import Admission, vouched
from affectd.mqtt.settings import BrokerSettings
from affectd.mqtt.unit_session import UnitSession
from affectd.protocol.commands import NO_BROKER_S, Reply
from affectd.protocol.events import Event
from affectd.protocol.labels import SensorKind
from affectd.protocol.status import (
    SIMULATED_CARD,
    Alert,
    OutboxHealth,
    PilotState,
    SensorHealth,
    SensorState,
    Status,
)
from affectd.protocol.topics import Address
from affectd.tutor.simulator.dispatcher import SimulatedDispatcher

_STATUS_EVERY_S = 30


class SimulatedUnit:
    def __init__(self, broker: BrokerSettings, address: Address, seed: int) -> None:
        self.address = address
        self.session = UnitSession(
            broker, address, SIMULATED_CARD, self._on_command, watch_for_twins=False
        )
        self.lessons = SimulatedDispatcher(address, seed)
        self.sent = 0
        self.denied = self.announced = False
        self._admission = Admission()
        self._in_flight_session = 0
        self._status_s, self._status_gist = -math.inf, object()

    def step(self, readable: bool) -> None:
        self.lessons.twin = Alert.TWIN in self.lessons.faults
        self.session.step(readable)
        self._note_contact()
        self.lessons.step()
        if self.session.ready:
            self._publish_status()
            self._deliver()

    def _note_contact(self) -> None:
        if self.session.ready or self.lessons.in_own_lesson:
            self.lessons.contact_until_s = time.monotonic() + NO_BROKER_S

    def _deliver(self) -> None:
        """Sends one event at a time, so that an outage cannot reorder them."""
        if self.lessons.outbox and self._in_flight_session != self.session.sessions:
            self._in_flight_session, event = self.session.sessions, self.lessons.outbox[0]
            self.session.publish("emotion", event, lambda taken: self._on_ack(event, taken))

    def _on_ack(self, event: Event, taken: bool) -> None:
        self._in_flight_session, outbox = 0, self.lessons.outbox
        self.sent += taken
        self.denied |= not taken
        if outbox and outbox[0] is event:  # unless it was forgotten meanwhile
            outbox.popleft()

    def _publish_status(self) -> None:
        lessons, now_s = self.lessons, time.monotonic()
        faults, behind = lessons.faults, len(lessons.outbox) > 1
        asked = self.session.sessions, self.session.roll_calls
        gist = asked, lessons.terms, lessons.paused_by, behind, faults
        if gist == self._status_gist and now_s < self._status_s:
            return
        # Jittered, or the whole fleet would report in the same instant.
        self._status_s, self._status_gist = now_s + _STATUS_EVERY_S * random.uniform(0.5, 1), gist
        opened = () if lessons.paused_by else lessons.open
        states = {kind: SensorState.FAILED if kind in faults else SensorState.OK for kind in opened}
        status = Status(
            online=True,
            version=__version__,
            lesson=lessons.phase,
            sensors={
                kind: SensorHealth(states.get(kind, SensorState.CLOSED)) for kind in SensorKind
            },
            temperature_c=85.0 if Alert.HOT in faults else 45.0 + 6 * len(opened),
            outbox=OutboxHealth(len(lessons.outbox), lessons.dropped),
            refused=0,
            alerts=tuple(alert for alert in Alert if alert in faults),
            button=Alert.PAUSED_BY_BUTTON in faults,
            terms=lessons.terms,
            paused_by=lessons.paused_by,
            pilot=PilotState.KEEPING if lessons.terms and lessons.terms.pilot else PilotState.OFF,
        )
        self.session.publish("status", status, self._on_status_ack)

    def _on_status_ack(self, taken: bool) -> None:
        self.announced = True
        self.denied |= not taken

    def _on_command(self, payload: bytes, _kept: bool) -> None:
        self._note_contact()
        self._admission.learner = self.lessons.current.subject if self.lessons.current else None
        command = self._admission.lets_in(payload, time.monotonic(), datetime.now(UTC))
        if isinstance(command, Reply):
            self.session.publish("reply", command)
        elif command:
            reply = vouched(command, self.lessons.obey(command), SIMULATED_CARD, self.lessons.twin)
            self.session.publish("reply", reply)
