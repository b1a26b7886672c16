"""One connection to a broker, which renews itself and is driven by its owner's loop.

Each attempt gets a new paho client. So nothing queues inside paho during an outage, and nothing
that was given up meanwhile is sent afterwards.
"""

import logging
import math
import random
import select
import ssl
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from affectd.common.errors import BrokerError, InputError
from affectd.mqtt import dialling
from affectd.mqtt.evictions import Evictions
from affectd.mqtt.failover import Failover
from affectd.mqtt.login import make_client
from affectd.mqtt.settings import SILENT, BrokerSettings
from affectd.mqtt.subscriptions import Subscriptions
from affectd.mqtt.tls_alerts import TlsAlerts
from affectd.protocol.topics import ECHO, echo_topic

log = logging.getLogger(__name__)

OnAck = Callable[[bool], object]
TIMEOUT_S = 10.0
_POLL_S = 0.05  # while an attempt to connect lasts, or the socket is full
_READS_PER_STEP = 256
_BAD_LOGIN = "Bad user name or password"
_CLOSED_AT_ONCE = (
    "let us in, and closed the connection at once: another process may be using our session"
)
_NO_TOPIC = "affectd/v1/none"
# A cluster keeps a session on several nodes only if it outlasts its connection.
_LEAST_KEEP_S = 300
_ECHO_EXPIRES_S = 30


class Connection:
    """Call `step` whenever `socket` is readable or `due_s` has come. It is not thread-safe.

    `sessions` counts the connections that became ready.
    """

    def __init__(
        self,
        settings: BrokerSettings,
        client_id: str,
        topics: Sequence[str],
        on_message: Callable[[MQTTMessage], None],
        *,
        window: int | None = None,
        keep_s: int = 0,
        retry_s: tuple[float, float] = (0.1, 1.0),
        will: Callable[[], tuple[str, bytes]] | None = None,
        quiet: bool = False,
        echo_every_s: float = 5.0,
        if_shared: str = "",
    ) -> None:
        """
        The broker sends at most `window` unacknowledged messages (on MQTT 3.1.1 it chooses the
        number itself). With `keep_s` it holds messages for so long while we are away, and the
        owner acknowledges each one through `client`. `retry_s` is the first wait after a failure,
        and the longest. `will` gives a topic and a payload before each attempt. With `quiet`,
        the owner logs `fault`. A cluster's node is tested every `echo_every_s`. `if_shared` is
        the fault to report once another process seems to use the same `client_id`.
        """
        self._failover, self._echo_topic = Failover(settings, echo_every_s), echo_topic(client_id)
        topics = [*topics, self._echo_topic] if settings.is_cluster else topics
        self.client: Client | None = None
        self.ready = False
        self.sessions = 0
        self.fault = ""
        self.resumed_s = -math.inf
        self._client_id, self._on_message = client_id, on_message
        self._subscriptions = Subscriptions(settings, topics)
        self._window, self._keep_s, self._will, self._quiet = window, keep_s, will, quiet
        self._attempt: dialling.Attempt | None = None
        self._on_ack: dict[int, OnAck] = {}
        self._heard, self._dialled_s = 0, 0.0
        self._retry_range_s, self._retry_s, self._retry_at_s = retry_s, retry_s[0], 0.0
        self._refusal, self._alerts = "", TlsAlerts()
        self._if_shared, self._evictions, self._said_shared = if_shared, Evictions(), False

    @property
    def settings(self) -> BrokerSettings:
        """Its `host` is the node that is in use, or next to be tried."""
        return self._failover.node

    @property
    def socket(self) -> Any:
        return self.client.socket() if self.client else None

    @property
    def is_dialling(self) -> bool:
        return self._attempt is not None

    @property
    def certificate(self) -> bytes | None:
        """The broker's, in DER."""
        with suppress(OSError, ValueError):  # the connection has just been lost
            return self.socket.getpeercert(True) if isinstance(self.socket, ssl.SSLSocket) else None
        return None

    @property
    def has_work(self) -> bool:
        """Whether TLS has already taken bytes off the socket, which select() cannot see."""
        return isinstance(self.socket, ssl.SSLSocket) and self.socket.pending() > 0

    @property
    def due_s(self) -> float | None:
        """When `step` has work that no readable socket will announce, keeping alive aside."""
        if self._attempt or (self.client and self.socket and self.client.want_write()):
            return time.monotonic() + _POLL_S
        if self.client is None:
            return self._retry_at_s
        return 0.0 if self.has_work or self.socket is None else None

    def step(self, readable: bool) -> None:
        if self.client is None and time.monotonic() >= self._retry_at_s:
            self._connect()
        if client := self.client:
            for _ in range(_READS_PER_STEP if readable or self.has_work else 0):
                heard = self._heard
                client.loop_read()
                if heard == self._heard:
                    break
            if client.want_write():
                client.loop_write()
            client.loop_misc()
            if client.socket() is None or self._refusal:
                lost = "has dropped the connection" if self.ready else self._alerts.refusal
                if self._if_shared and self._subscriptions.unanswered and not lost:
                    lost = _CLOSED_AT_ONCE
                cause = self._refusal or lost or SILENT
                self._fail(f"the broker at {self.settings} {cause}", stay=self.ready)
        self._watch_node(time.monotonic())

    def _watch_node(self, now_s: float) -> None:
        failover, starting = self._failover, self._attempt and not self.sessions
        if failover.is_stalled(now_s):
            self._fail(f"the broker at {self.settings} has passed nothing on for too long")
        elif starting and failover.is_slow_to_start(now_s - self._dialled_s):
            self._fail(f"the broker at {self.settings} {SILENT}")
        elif self.ready and failover.is_echo_due(now_s):
            self._send_echo()

    def wait(self, done: Callable[[], object], timeout_s: float = TIMEOUT_S) -> None:
        """Steps until `done()`, for an owner with no loop. Raises BrokerError at any fault."""
        deadline_s = time.monotonic() + timeout_s
        while not done():
            self.step(bool(select.select(list(filter(None, [self.socket])), [], [], 0.01)[0]))
            if self.client is None and self.fault:
                raise BrokerError(self.fault)
            if time.monotonic() > deadline_s:
                raise BrokerError(f"the broker at {self.settings} {SILENT}")

    def _connect(self) -> None:
        if self._attempt is None:
            will = self._will() if self._will else None
            self._dialled_s = time.monotonic()
            self._attempt = dialling.Attempt(partial(self._open, self.settings, will))
        if self._attempt.done():
            attempt, self._attempt = self._attempt, None
            try:
                self.client = attempt.result()
            except (OSError, InputError) as error:
                self._alerts.note(error)
                if refusal := self._alerts.refusal:
                    self._fail(f"the broker at {self.settings} {refusal}")
                else:
                    self._fail(f"cannot reach the broker at {self.settings}: {error}")

    def _open(self, node: BrokerSettings, will: tuple[str, bytes] | None) -> Client:
        keep_s = self._keep_s or _LEAST_KEEP_S * node.is_cluster
        client = make_client(node, self._client_id, keep=bool(keep_s))
        client.manual_ack_set(bool(self._keep_s))
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_message, client.on_publish = self._received, self._acknowledged
        client.on_unsubscribe = self._unsubscribed
        self._alerts.listen(client)
        return dialling.dial(client, node, keep_s, self._window, will)

    def _complain(self, fault: str) -> None:
        """Logs each fault once, and none before the first success: that one the owner reports."""
        if fault != self.fault and self.sessions and not self._quiet:
            log.warning("%s; trying again", fault)
        self.fault = fault

    def _is_evicted(self) -> bool:
        """Notes the end of a connection. Logs only the first of a run of evictions."""
        if self.ready:
            self._evictions.dropped(time.monotonic())
        elif self.client is None or self._refusal:
            self._evictions.unreachable()
        said, self._said_shared = self._said_shared, bool(self._if_shared and self._evictions.found)
        if self._said_shared:
            if not said:
                log.error("%s", self._if_shared)
            self.fault, self._retry_s = self._if_shared, self._retry_range_s[1]
        return self._said_shared

    def _fail(self, fault: str, *, stay: bool = False) -> None:
        """Tries a cluster's other nodes at once. With `stay`, this one gets another try first."""
        another = not stay and self._failover.move_on()
        if not self._is_evicted() and (self.sessions or not another):
            self._complain(fault)
        self.drop()
        self._refusal = self._alerts.refusal = ""
        self._on_ack.clear()
        self._subscriptions.unanswered = 0
        if another:
            return
        # The jitter keeps a school's units from all coming back in the same instant.
        self._retry_at_s = time.monotonic() + self._retry_s * random.uniform(0.5, 1)
        self._retry_s = min(2 * self._retry_s, self._retry_range_s[1])

    def _connected(
        self, client: Client, _u: Any, flags: ConnectFlags, code: ReasonCode, _p: Any
    ) -> None:
        self._alerts.stop_listening(client)
        if code.is_failure:
            self._refusal = f"refused us: {code}"
            if code == _BAD_LOGIN and self.settings.cert_file and not self.settings.username:
                self._refusal = "does not know our login: it is revoked, or 'make district' is due"
            return
        if flags.session_present:
            self.resumed_s = time.monotonic()
        self._subscriptions.ask_for_needed(client)

    def _subscribed(self, _c: Client, _u: Any, mid: int, codes: list[ReasonCode], _p: Any) -> None:
        if refusal := self._subscriptions.take_answer(mid, codes):
            self._refusal = f"refused us a subscription: {refusal}"
        if not (self.ready or self._subscriptions.unanswered or self._refusal):
            self.ready, self.fault, self._retry_s = True, "", self._retry_range_s[0]
            self.sessions += 1
            self._failover.connected(time.monotonic())
            self._evictions.connected(time.monotonic())

    def _received(self, client: Client, _u: Any, message: MQTTMessage) -> None:
        self._heard += 1
        if self.settings.is_cluster:
            if message.topic.startswith(ECHO):
                client.ack(message.mid, message.qos)
                self._failover.hear_echo(bytes(message.payload))
                return
            self._failover.delivered(time.monotonic())
            if message.dup and not self._keep_s:  # it was sent to a lost connection, and is old
                return
        self._on_message(message)

    def _acknowledged(self, _c: Client, _u: Any, mid: int, code: ReasonCode, _p: Any) -> None:
        self._heard += 1
        self._failover.answered(mid, time.monotonic())
        if on_ack := self._on_ack.pop(mid, None):
            if code.is_failure:
                self._complain(f"the broker at {self.settings} denied a message: {code}")
            on_ack(not code.is_failure)

    def _unsubscribed(self, _c: Client, _u: Any, mid: int, _codes: Any, _p: Any) -> None:
        self._failover.answered(mid, time.monotonic())
        if on_ack := self._on_ack.pop(mid, None):
            on_ack(True)

    def send(
        self,
        topic: str,
        payload: bytes,
        on_ack: OnAck | None = None,
        *,
        retain: bool = False,
        content_type: str | None = None,
        expires_s: int | None = None,
    ) -> None:
        """Publishes at QoS 1. Only MQTT 5 has `content_type` and `expires_s`.

        `on_ack` learns whether the broker took it. It is not called if the link drops.
        """
        if self.client and self.ready:
            properties = None
            if self.settings.protocol == "5" and (content_type or expires_s):
                properties = dialling.properties(
                    PacketTypes.PUBLISH, ContentType=content_type, MessageExpiryInterval=expires_s
                )
            sent = self.client.publish(topic, payload, 1, retain, properties)
            if sent.rc is not MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
                self._await(sent.mid, on_ack)
            elif on_ack:
                on_ack(False)

    def _await(self, mid: int, on_ack: OnAck | None) -> None:
        self._failover.asked(mid, time.monotonic())
        if on_ack:
            self._on_ack[mid] = on_ack

    def ping(self, on_ack: OnAck, *, thorough: bool = False) -> None:
        """Makes a round trip that changes nothing: paho offers no ping, so it unsubscribes.

        On a cluster, a `thorough` one goes through our own queue, behind all that waits there.
        """
        if thorough and self.ready and self.settings.is_cluster:
            self._send_echo(on_ack)
        elif self.client and self.ready and (mid := self.client.unsubscribe(_NO_TOPIC)[1]):
            self._await(mid, on_ack)

    def _send_echo(self, on_return: OnAck | None = None) -> None:
        payload = self._failover.new_echo(time.monotonic(), on_return)
        self.send(self._echo_topic, payload, expires_s=_ECHO_EXPIRES_S)

    def listen_if_allowed(self, topic: str) -> None:
        """Subscribes to one more topic in this session. A refusal is no fault."""
        if self.client and self.ready:
            self._subscriptions.ask_for_optional(self.client, topic)

    def hang_up(self, *, forget: bool = False) -> None:
        """With `forget`, the broker drops what it would have kept for us."""
        if self.client:
            dialling.hang_up(self.client)
        if forget and self.sessions:
            with suppress(
                OSError, InputError
            ):  # a clean start: the one way that both versions have
                client = make_client(self.settings, self._client_id)
                dialling.hang_up(dialling.dial(client, self.settings))
        self.drop()

    def drop(self) -> None:
        """Closes without a word, so that the broker publishes the will."""
        if self._attempt:
            self._attempt.discard()
        if self.socket:
            self.socket.close()
        self.client, self.ready, self._attempt = None, False, None
        self._failover.disconnected()
