"""Publishes the unit's status: on a change or a roll call, and otherwise every half minute."""

import math
import time
from datetime import UTC, datetime

from affectd import __version__
from affectd.mqtt.unit_session import UnitSession
from affectd.protocol.status import Alert, OutboxHealth, Status, raised
from affectd.unit.health import is_hot, temperature_c
from affectd.unit.link import Health
from affectd.unit.uplink.certificates import WARN_BEFORE, certificate_expiry
from affectd.unit.uplink.safe_outbox import SafeOutbox

_GAP_S, _EVERY_S = 0.5, 30.0


class StatusReporter:
    def __init__(self, session: UnitSession, outbox: SafeOutbox) -> None:
        self.due_s: float | None = None
        self._session, self._outbox = session, outbox
        self._sent_s, self._sent_in = -math.inf, 0
        self._gist: object = None

    def step(self, health: Health | None, refused: int, twin: bool) -> None:
        """`health` is None while the sense service is down."""
        session, outbox = self._session, self._outbox.outbox.health
        told = health.alerts if health else ()
        states = health and [sensor.state for sensor in health.sensors.values()]
        lesson = health and (
            health.lesson,
            health.terms,
            health.paused_by,
            health.pilot,
            health.spared,
        )
        storage = self._outbox.in_memory, outbox.depth > 1
        gist = lesson, states, told, twin, storage, refused, session.roll_calls
        # A new connection is told at once, before a twin can evict it. The gap bounds all else.
        gap_s = _EVERY_S if gist == self._gist else _GAP_S
        due_s = self._sent_s + gap_s * (self._sent_in == session.sessions)
        self.due_s = due_s if session.ready else None
        if self.due_s is None or time.monotonic() < due_s:
            return
        self._sent_s, self._sent_in, self._gist = time.monotonic(), session.sessions, gist
        self.due_s = self._sent_s + _EVERY_S
        expires = certificate_expiry(session.connection.settings, session.connection.certificate)
        alerts = {
            Alert.CERTIFICATE_EXPIRING: expires and expires - datetime.now(UTC) < WARN_BEFORE,
            Alert.HOT: is_hot(),
            Alert.OUTBOX_IN_MEMORY: self._outbox.in_memory,
            Alert.OUTBOX_REPLACED: self._outbox.replaced,
            Alert.TWIN: twin,
        }
        status = Status(
            online=True,
            version=__version__,
            lesson=health.lesson if health else None,
            sensors=health.sensors if health else None,
            temperature_c=temperature_c(),
            outbox=OutboxHealth(outbox.depth, outbox.dropped + (health.dropped if health else 0)),
            refused=refused,
            certificate_expires=expires,
            alerts=raised(dict.fromkeys(told, True) | alerts),
            terms=health.terms if health else None,
            paused_by=health.paused_by if health else (),
            button=bool(health and health.button),
            pilot=health.pilot if health else None,
            spared=health.spared if health else (),
        )
        session.publish("status", status)
