"""The Unix socket between the two services: one closed-schema JSON message a line."""

import socket
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from affectd.protocol.commands import MAX_COMMAND_BYTES, Command, Reply
from affectd.protocol.events import Emotion
from affectd.protocol.labels import SensorKind
from affectd.protocol.schema import UNREADABLE, Closed, Count, Id, Moment
from affectd.protocol.status import (
    Alerts,
    LessonTerms,
    PauseReasons,
    Phase,
    PilotState,
    SensorHealth,
    SparedWork,
)

MAX_LINE = 2 * MAX_COMMAND_BYTES
_SEND_TIMEOUT_S = 2.0


class _Message(Closed, frozen=True, tag=True):
    pass


class Observation(_Message, frozen=True, omit_defaults=True):
    """The sense service's part of an event. The uplink adds the rest.

    Without consent to store, it has `expires_s` seconds left to be delivered in.
    """

    subject: Id
    time: Moment
    emotion: Emotion
    expires_s: Annotated[int, Meta(ge=0, le=100_000)] | None = None

    @property
    def gist(self) -> tuple[str, str, int]:
        """What stays the same when it is sent again."""
        return self.subject, self.emotion.lesson, self.emotion.seq


class Answer(_Message, frozen=True):
    reply: Reply


class Health(_Message, frozen=True):
    lesson: Phase
    sensors: dict[SensorKind, SensorHealth]
    dropped: Count
    alerts: Alerts
    terms: LessonTerms | None = None
    paused_by: PauseReasons = ()
    button: bool = False
    pilot: PilotState = PilotState.OFF
    spared: SparedWork = ()


class Stored(_Message, frozen=True):
    """The broker or the outbox has the observation, so the sense service may let go of it."""

    lesson: Id
    seq: Count


class Order(_Message, frozen=True):
    command: Command


class BrokerContact(_Message, frozen=True):
    """Sensors may be open until then, by the monotonic clock that both services share."""

    until_s: float
    twin: bool


Upward = Observation | Answer | Health
Downward = Stored | Order | BrokerContact


class Link:
    """One end of the socket. After any fault `open` is false, and the owner starts afresh."""

    def __init__(self, connection: socket.socket, expects: Any) -> None:
        connection.settimeout(_SEND_TIMEOUT_S)
        self._socket = connection
        self._decoder = msgspec.json.Decoder(expects)
        self._buffer = b""

    def fileno(self) -> int:
        return self._socket.fileno()

    @property
    def open(self) -> bool:
        return self.fileno() >= 0

    def close(self) -> None:
        self._socket.close()

    def send(self, message: Upward | Downward) -> None:
        try:
            self._socket.sendall(msgspec.json.encode(message) + b"\n")
        except OSError:
            self.close()

    def receive(self) -> Iterator[Any]:
        """Call when readable. Gives None for each line that does not fit the schema."""
        try:
            data = self._socket.recv(MAX_LINE)
        except OSError:
            data = b""
        *lines, self._buffer = (self._buffer + data).split(b"\n")
        if len(self._buffer) > MAX_LINE:
            lines.append(b"")
        if not data or len(self._buffer) > MAX_LINE:
            self.close()
        for line in lines:
            try:
                yield self._decoder.decode(line)
            except UNREADABLE:
                yield None
