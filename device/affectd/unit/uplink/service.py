"""The uplink service: it has the network, and forwards only what passes the gate."""

import fcntl
import logging
import math
import os
import select
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from affectd.common.errors import InputError
from affectd.common.wakeup import Wakeup
from affectd.mqtt.unit_session import UnitSession
from affectd.protocol.status import SIMULATED_CARD
from affectd.unit.config import Config
from affectd.unit.link import Answer, BrokerContact, Health, Link, Observation, Stored, Upward
from affectd.unit.supervisor import Supervisor
from affectd.unit.uplink.card import card_id
from affectd.unit.uplink.courier import Courier
from affectd.unit.uplink.gate import MessageGate
from affectd.unit.uplink.relay import Relay
from affectd.unit.uplink.safe_outbox import SafeOutbox
from affectd.unit.uplink.status import StatusReporter

log = logging.getLogger(__name__)

_SYSTEMD_FD = 3
_LONGEST_WAIT_S = 4.0  # a broker drops a client whose ping is half the keep-alive late
_PINGS_IN_LESSON, _PINGS_IDLE = 10, 3  # within no_broker_s
_CLOSING = 0.02  # this share of no_broker_s is left for the devices to close in
_HUNG_S = 15.0  # without a word from the sense service, which may be loading its models


@contextmanager
def _listening(path: Path) -> Iterator[socket.socket]:
    """The link's socket. Under systemd it is inherited, because the sandbox forbids listening."""
    path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
    inherited = _SYSTEMD_FD if os.environ.get("LISTEN_PID") == str(os.getpid()) else None
    with (
        path.with_suffix(".lock").open("w") as lock,
        socket.socket(socket.AF_UNIX, fileno=inherited) as listener,
    ):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{path}: another uplink is already running here") from None
        if not inherited:
            _listen(listener, path)
        yield listener


def _listen(listener: socket.socket, path: Path) -> None:
    if path.is_socket():
        path.unlink()
    try:
        listener.bind(str(path))
    except OSError as error:
        raise InputError(f"{path}: {error}; set [unit] socket to another path") from error
    path.chmod(0o660)
    listener.listen()


def serve_uplink(
    config: Config, until: Callable[[], bool], wakeup: Wakeup, *, replay: bool = False
) -> None:
    """Runs until `until()` is true. Ring `wakeup` to have it check at once."""
    supervisor = Supervisor()
    with (
        _listening(config.unit.socket_path) as listener,
        closing(SafeOutbox(config.unit.outbox_path, config.outbox)) as outbox,
        closing(Uplink(config, listener, outbox, wakeup, supervisor, replay=replay)) as uplink,
    ):
        while not until():
            uplink.step()


class Uplink:
    """For a replay it keeps nothing: no session at the broker, no card, no watch for twins."""

    def __init__(
        self,
        config: Config,
        listener: socket.socket,
        outbox: SafeOutbox,
        wakeup: Wakeup,
        supervisor: Supervisor | None = None,
        *,
        replay: bool = False,
    ) -> None:
        self._supervisor = supervisor or Supervisor()
        self._listener, self._wakeup = listener, wakeup
        self._no_broker_s = config.lesson.no_broker_s
        self._hold_s = 0 if replay else config.outbox.hold_s
        self._session = UnitSession(
            config.broker,
            config.unit.address,
            SIMULATED_CARD if replay else card_id(config.unit.card_path),
            lambda payload, kept: self._relay.on_command(payload, kept),
            keep_s=0 if replay else math.ceil(config.lesson.max_minutes * 60),
            no_broker_s=self._no_broker_s,
            watch_for_twins=not replay,
        )
        self._gate = MessageGate()
        self._courier = Courier(self._session, outbox, self._on_safe, self._hold_s)
        self._relay: Relay = Relay(self._session, self._courier)
        self._status = StatusReporter(self._session, outbox)
        self._link: Link | None = None
        self._health: Health | None = None
        self._told: BrokerContact | None = None
        self._until_s, self._unanswered_since_s = 0.0, math.inf
        self._dues_s: list[float | None] = []
        self._turned_one_away = self._twin = False
        self._logged = ""

    @property
    def connected(self) -> bool:
        return self._session.ready

    def step(self) -> None:
        # The doctor reads this, through systemd.
        online = "connected" if self._health else "without the sense service"
        fault = self._session.connection.fault
        self._supervisor.made_progress(online if self.connected else fault or "connecting")
        broker = self._session.connection
        sources: list[Any] = [self._wakeup, self._listener, self._link, broker.socket]
        readable = select.select(list(filter(None, sources)), [], [], self._wait_s())[0]
        if self._wakeup in readable:
            self._wakeup.clear()
        self._session.step(broker.socket in readable)  # first, for a forget to precede its events
        if self._link and self._link.open and self._link in readable:
            for message in self._link.receive():
                if self._gate.lets_out(message, time.monotonic(), self._relay.awaited_id):
                    self._on_sense(message)
        self._relay.step()
        self._courier.step()
        self._twin = self._session.twins.found(time.monotonic())
        self._log_changes()
        if self._listener in readable:
            self._accept()
        self._dues_s = self._keep_in_touch()
        if self._link and not self._link.open:
            self._use(None)
        hung = time.monotonic() - self._unanswered_since_s > _HUNG_S
        self._status.step(None if hung else self._health, self._gate.refused, self._twin)

    def _wait_s(self) -> float:
        parts = self._session.connection, self._relay, self._courier, self._status
        dues_s, now_s = [*self._dues_s, *(part.due_s for part in parts)], time.monotonic()
        return min([_LONGEST_WAIT_S, *(max(0, due - now_s) for due in dues_s if due is not None)])

    def _keep_in_touch(self) -> list[float | None]:
        """Pings the broker, and tells the sense service for how long that lets it sense.

        Returns when it has to run again. A lesson with no lease gains no time in the first moments
        of a connection, so that a stop which its tutor has yet to repeat comes first.
        """
        session, now_s = self._session, time.monotonic()
        terms = self._health.terms if self._health else None
        unsure = terms and not (terms.lease_s or self._courier.is_vouched_for(terms.lesson))
        hold_s = self._hold_s if self._health is None or unsure else 0
        trusted_s = max(session.ready_s + hold_s, session.twins.doubt_until_s)
        if session.ready and now_s >= trusted_s:
            self._until_s = session.heard_s + self._no_broker_s * (1 - _CLOSING)
        if self._link and (contact := BrokerContact(self._until_s, self._twin)) != self._told:
            self._link.send(contact)
            self._told, self._unanswered_since_s = contact, min(self._unanswered_since_s, now_s)
        every_s = self._no_broker_s / (_PINGS_IN_LESSON if terms else _PINGS_IDLE)
        # A lease closes the sensors by itself when commands stop coming.
        ping_s = session.check_contact(every_s, thorough=bool(terms and not terms.lease_s))
        return [ping_s, trusted_s if trusted_s > now_s else None]

    def _log_changes(self) -> None:
        broker, unit = self._session.connection, self._session.address.source
        if self._twin:
            level, news = logging.ERROR, f"another unit is also {unit}, so neither senses"
            news += "; give each its own id"
        elif broker.fault:
            level, news = logging.WARNING, f"{broker.fault}; events wait in the outbox"
        else:
            level, news = logging.INFO, f"connected to {broker.settings} as {unit}"
        if news != self._logged and (self.connected or broker.fault):
            log.log(level, "%s", news)
            self._logged = news

    def close(self) -> None:
        self._courier.store_direct()
        self._session.close()
        if self._link:
            self._link.close()

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        if self._link and not self._link.open:
            self._use(None)
        if self._link:
            if not self._turned_one_away:
                log.warning("turning a second sense service away")
            self._turned_one_away = True
            connection.close()
        else:
            self._use(Link(connection, Upward))

    def _use(self, link: Link | None) -> None:
        self._link, self._health, self._told = link, None, None
        self._unanswered_since_s = math.inf
        self._relay.use(link)

    def _on_safe(self, seen: Observation) -> None:
        if self._link:
            self._link.send(Stored(seen.emotion.lesson, seen.emotion.seq))

    def _on_sense(self, message: Upward) -> None:
        match message:
            case Observation() if self._relay.is_forgetting(message.subject):
                self._on_safe(message)  # it crossed the command on the socket, and goes nowhere
            case Observation():
                self._relay.admission.learner = message.subject
                self._courier.take(message)
            case Answer(reply):
                self._relay.on_answer(reply)
            case Health(terms=terms):
                self._health, self._unanswered_since_s = message, math.inf
                if terms and terms.lease_s:
                    self._courier.leased_lesson = terms.lesson
