"""What a unit, real or simulated, does on its connection: its topics, its will and its commands."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec
from msgspec.structs import replace
from paho.mqtt.client import MQTTMessage

from affectd import __version__
from affectd.common.errors import BrokerError
from affectd.mqtt.connection import Connection, OnAck
from affectd.mqtt.login import make_client
from affectd.mqtt.settings import BrokerSettings
from affectd.mqtt.twins import TwinWatch
from affectd.protocol.commands import NO_BROKER_S
from affectd.protocol.events import CONTENT_TYPE
from affectd.protocol.schema import UNREADABLE
from affectd.protocol.status import Status
from affectd.protocol.tolerant import TolerantDecoder
from affectd.protocol.topics import Address, Channel, roll_call_topic

OFFLINE = Status(online=False, version=__version__)
_STATUSES = TolerantDecoder(Status)
_GOODBYE_S, _ECHO_EVERY_S = 2.0, 30.0
_LONGEST_CATCH_UP_S = 5.0  # a flood of commands must not keep a unit from becoming ready


class UnitSession:
    """It is `ready` once it has read the commands that the broker kept for it.

    `heard_s` is when the last round trip began that the broker has answered. Nothing else counts
    as contact, because other packets may have waited in a buffer. `roll_calls` counts how often
    a tutor has asked for the status.
    """

    def __init__(
        self,
        settings: BrokerSettings,
        address: Address,
        card: str,
        on_command: Callable[[bytes, bool], None],
        *,
        keep_s: int = 0,
        no_broker_s: float = NO_BROKER_S,
        watch_for_twins: bool = True,
    ) -> None:
        """`on_command` also learns whether it was kept, which with `keep_s` a broker does."""
        make_client(settings, "")  # a bad credential file stops the service at its start
        self.address, self.card, self._on_command = address, card, on_command
        self.ready = False
        self.ready_s = self.heard_s = -math.inf
        self.twins, self._watching = TwinWatch(no_broker_s), watch_for_twins
        self.connection = Connection(
            settings,
            address.client_id,
            [address.topic("command")],
            self._received,
            window=1000,
            keep_s=keep_s,
            retry_s=(0.5, 8.0),
            will=self._will,
            quiet=True,
            echo_every_s=_ECHO_EVERY_S,
        )
        self._session, self._began_s = 0, 0.0
        self._commands = self.roll_calls = 0
        self._pinged_s = -math.inf

    @property
    def sessions(self) -> int:
        return self.connection.sessions

    def _signed(self, status: Status) -> bytes:
        return msgspec.json.encode(replace(status, card=self.card, connection=self.twins.name))

    def _will(self) -> tuple[str, bytes]:
        self.twins.new_name()
        return self.address.topic("status"), self._signed(OFFLINE)

    def step(self, readable: bool) -> None:
        self.connection.step(readable)
        if self.ready and not self.connection.ready:
            self.ready = False
            self.twins.disconnected(time.monotonic())
        if self.connection.ready and self._session != self.sessions:
            self._session, self._began_s = self.sessions, time.monotonic()
            if self._watching and not self.connection.settings.is_cluster:  # which retains none
                self.connection.listen_if_allowed(self.address.topic("status"))
            self.connection.listen_if_allowed(roll_call_topic(self.address.site))
            self._ping()

    def check_contact(self, every_s: float, *, thorough: bool = False) -> float | None:
        """Pings the broker if that is due, and returns when it next is.

        With `thorough`, a cluster's answer shows that a command would get through as well.
        """
        if self.ready and time.monotonic() >= self._pinged_s + every_s:
            self._ping(thorough=thorough)
        return self._pinged_s + every_s if self.ready else None

    def _ping(self, *, thorough: bool = True) -> None:
        self._pinged_s = time.monotonic()
        answered = partial(self._answered, self._pinged_s, self._commands)
        self.connection.ping(answered, thorough=thorough)

    def _answered(self, sent_s: float, commands: int, _accepted: bool) -> None:
        now_s = time.monotonic()
        if not self.ready:
            # The broker sends its queue in instalments: a round trip without one shows its end.
            if commands != self._commands and now_s - self._began_s < _LONGEST_CATCH_UP_S:
                self._ping()
                return
            self.ready, self.ready_s = True, now_s
            self.twins.connected(now_s)
        self.heard_s = sent_s

    def _received(self, message: MQTTMessage) -> None:
        if message.topic.endswith("/status"):
            if self._watching and message.topic == self.address.topic("status"):
                with suppress(*UNREADABLE):
                    status = _STATUSES.decode(bytes(message.payload))
                    self.twins.hear(status, bool(message.retain), time.monotonic())
        elif message.topic == roll_call_topic(self.address.site):
            self.roll_calls += 1
        elif not message.retain:  # a retained command would be obeyed again at every start
            self._commands += 1
            # A cluster may hand over what it had sent to a lost connection after newer commands.
            overtaken = message.dup and self.connection.settings.is_cluster
            self._on_command(bytes(message.payload), not self.ready or overtaken)
        if self.connection.client:
            self.connection.client.ack(message.mid, message.qos)

    def publish(
        self,
        channel: Channel,
        message: object,
        on_ack: OnAck | None = None,
        expires_s: int | None = None,
    ) -> None:
        """Always encodes afresh from a typed value."""
        self.connection.send(
            self.address.topic(channel),
            self._signed(message) if isinstance(message, Status) else msgspec.json.encode(message),
            on_ack,
            retain=channel == "status",
            content_type=CONTENT_TYPE if channel == "emotion" else None,
            expires_s=expires_s,
        )

    def say_goodbye(self) -> None:
        """Says 'offline' and then hangs up, since a clean disconnect sends no will."""
        client = self.connection.client
        if client and self.connection.ready:
            client.on_message = None  # unacknowledged, a command waits for the next start
            self.publish("status", OFFLINE, lambda _: client.disconnect())

    def close(self) -> None:
        self.say_goodbye()
        with suppress(BrokerError):
            self.connection.wait(lambda: not self.connection.ready, _GOODBYE_S)
        self.connection.drop()
