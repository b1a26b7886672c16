"""The client's connection for commands, replies and statuses.

It is apart from the events' connection, so that no backlog can hold up a reply. Its session is
not kept: statuses come again anyway, and a command must not outlive its timeout.
"""

import math
import random
import secrets
import time
from collections import OrderedDict, deque
from collections.abc import Collection, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
from paho.mqtt.client import MQTTMessage

from affectd.common.errors import BrokerError, InputError
from affectd.mqtt.connection import Connection
from affectd.protocol.commands import (
    MAX_COMMAND_AGE_S,
    RENEW_EVERY_S,
    Command,
    Error,
    Renew,
    Reply,
    Resume,
    SensingCommand,
    Started,
    TaskOutcome,
)
from affectd.protocol.schema import UNREADABLE
from affectd.protocol.status import Status
from affectd.protocol.tolerant import TolerantDecoder
from affectd.protocol.topics import Address, sender
from affectd.tutor.client.config import ClientLogin
from affectd.tutor.client.overheard import OverheardTasks
from affectd.tutor.client.presence import Presence
from affectd.tutor.client.sequence import remember
from affectd.tutor.client.worker import ConnectionThread, bounded

RETRY_S = 1.5
# The more requests wait, the less often they are looked through. Otherwise a busy client would
# spend on that the time that it needs to read their replies.
_LOOK_EVERY_S, _LOOK_S_PER_REQUEST, _LONGEST_LOOK_S = 0.04, 0.001, 1.0
_WINDOW = 20_000  # every unit's retained status comes at once
_STATUS, _REPLY = TolerantDecoder(Status), TolerantDecoder(Reply)


class NoReplyError(BrokerError, TimeoutError):
    """A command got no reply in time. The unit may still have carried it out."""


class ReadOnlyError(BrokerError):
    """The application's certificate may read events and statuses, but send no command."""


def make_command(kind: type[Command], arguments: Mapping[str, Any], strict: bool = True) -> Command:
    """Builds a command with a new id and time, and checks it as the unit would."""
    tag = kind.__struct_config__.tag
    try:
        fields = msgspec.to_builtins(dict(arguments))
        fresh = {"id": secrets.token_hex(8), "sent_at": datetime.now(UTC)}
        command = msgspec.convert(fresh | fields | {"type": tag}, kind, strict=strict)
        msgspec.json.encode(command)  # text that is not Unicode must fail here, not in our thread
        return command
    except (msgspec.ValidationError, TypeError, UnicodeError) as error:
        raise InputError(f"{tag}: {error}") from error


@dataclass
class Request:
    unit: Address
    command: Command
    outcome: Future[Reply] = field(default_factory=Future)
    rate_limited: Reply | None = None  # a refusal that a retry may yet overcome
    sent_in: int = 0  # which of the connection's sessions
    again_s: float = 0.0
    redated: bool = False
    copies: int = 0  # how often it has been sent
    outdated: int = 0  # copies from before `simplify`, whose refusals may still come

    def redate(self, units_now: datetime) -> bool:
        """Dates the command by the unit's clock, to be sent again. Only once, and only if it is
        fresh by our own clock: then the unit refused it because the two clocks differ."""
        age_s = (datetime.now(UTC) - self.command.sent_at).total_seconds()
        if self.redated or age_s > MAX_COMMAND_AGE_S:
            return False
        self.command = msgspec.structs.replace(self.command, sent_at=units_now)
        self.redated, self.sent_in = True, 0
        return True

    def simplify(self) -> bool:
        """Cuts an outcome down to what every release knows, to be sent again under the same id.

        Returns whether the unit's refusal may have been of the full command.
        """
        if not isinstance(full := self.command, TaskOutcome):
            return False
        if (plain := full.simplified()) != full:
            self.command, self.sent_in, self.outdated = plain, 0, self.copies
        self.outdated -= 1
        return self.outdated >= 0

    def settle(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # the caller has given up, or has its reply
            if isinstance(outcome, Reply):
                self.outcome.set_result(outcome)
            else:
                self.outcome.set_exception(outcome)


class CommandThread(ConnectionThread[tuple[Address, Status]]):
    def __init__(self, settings: ClientLogin, units: Collection[Address]) -> None:
        self._requests: dict[tuple[Address, str | None], list[Request]] = {}
        self._new: deque[Request] = deque()
        self._look_again_s = 0.0
        self.presence = Presence(units)
        self._statuses: OrderedDict[Address, Status] = OrderedDict()
        self._started: OrderedDict[Address, str] = OrderedDict()  # each unit's last lesson of ours
        self._first_release: OrderedDict[Address, bool] = OrderedDict()
        self.overheard: OverheardTasks | None = None
        self._units, self._overhears_in = units, 0  # which of the connection's sessions
        self._read_only = settings.read_only
        topics = [unit.topic("status") for unit in units]
        topics = [unit.topic("reply") for unit in units if not settings.read_only] + topics
        name = settings.client_id or f"affectd-{secrets.token_hex(7)}"
        if_shared = settings.if_shared("commands and statuses") if settings.client_id else ""
        super().__init__(
            Connection(settings, name, topics, self._received, window=_WINDOW, if_shared=if_shared)
        )

    def with_lesson(
        self, unit: Address, kind: type[Command], arguments: dict[str, Any], heard: str | None
    ) -> dict[str, Any]:
        """Has a command about a learner name its lesson.

        By default, that is the last one that this client started on the unit, or else `heard`.
        """
        if not issubclass(kind, SensingCommand | Resume):
            return arguments
        if self._first_release.get(unit):
            return arguments | {"lesson": None}
        return {"lesson": self._started.get(unit, heard)} | arguments

    def submit(self, unit: Address, command: Command) -> Request:
        if self._read_only:
            raise ReadOnlyError(
                f"{command.__struct_config__.tag} was not sent to {unit.source}: this "
                "application's certificate is read-only. The school's technician can change that "
                "with 'make app APP=NAME READ_ONLY=0'"
            )
        request = Request(unit, command)
        with self.lock:
            if self.closed:
                raise BrokerError("the client is closed") from self.failure
            self._requests.setdefault((unit, command.id), []).append(request)
            self._new.append(request)
        self.wake()
        return request

    def timed_out(self, request: Request) -> Reply:
        """Returns the unit's last 'rate_limited' reply, or else raises NoReplyError."""
        if request.rate_limited:
            return request.rate_limited
        cause = (
            "is it online?" if self.connection.ready else self.connection.fault or "no broker yet"
        )
        raise NoReplyError(f"{request.unit.source} did not reply: {cause}") from None

    def _received(self, message: MQTTMessage) -> None:
        topic = message.topic
        if not message.payload:  # a retained status being cleared
            return
        if topic.endswith("/command"):
            if self.overheard and not message.retain and (unit := sender(topic)):
                self.overheard.hear_command(unit, bounded(message.payload))
            return
        try:
            decoder = _STATUS if topic.endswith("/status") else _REPLY
            said, unit = decoder.decode(bounded(message.payload)), sender(topic)
        except UNREADABLE:
            unit = None
        if unit is None:
            self._ignore(topic, "does not fit its schema")
        elif isinstance(said, Status):
            if self.presence.is_news(unit, said, time.monotonic()):
                self._note_status(unit, said)
                if self.overheard:
                    self.overheard.hear_status(unit, said)
        elif isinstance(said, Reply):
            if self.overheard:
                self.overheard.hear_reply(unit, said)
            for request in self._requests.get((unit, said.id), ()):
                if isinstance(said.result, Started) and not request.outcome.done():
                    remember(self._started, unit, said.result.lesson)
                if said.error is Error.RATE_LIMITED:
                    request.rate_limited = said
                elif said.error is Error.MALFORMED and request.simplify():
                    pass  # it fitted our schema, so the unit is of an older release
                elif not (said.error is Error.STALE and said.now and request.redate(said.now)):
                    request.settle(said)

    def _note_status(self, unit: Address, status: Status) -> None:
        with self.lock:
            remember(self._statuses, unit, status)
            remember(self._first_release, unit, status.is_first_release)

    def _has_items(self) -> bool:
        return bool(self._statuses)

    def take(self) -> tuple[Address, Status] | None:
        with self.lock:
            return self._statuses.popitem(last=False) if self._statuses else None

    def _unsettled(self) -> list[Request]:
        with self.lock:
            for key, requests in list(self._requests.items()):
                requests[:] = [request for request in requests if not request.outcome.done()]
                if not requests:
                    del self._requests[key]
            return [request for requests in self._requests.values() for request in requests]

    def _work(self) -> bool:
        """Sends each new request at once. Looking through all the others is done less often."""
        connection, now_s = self.connection, time.monotonic()
        if self.overheard and connection.ready and self._overhears_in != connection.sessions:
            self._overhears_in = connection.sessions
            for unit in self._units:
                connection.listen_if_allowed(unit.topic("command"))
        requests = [self._new.popleft() for _ in range(len(self._new))]
        if now_s >= self._look_again_s:
            requests = self._unsettled()
            wait_s = min(_LOOK_S_PER_REQUEST * len(requests), _LONGEST_LOOK_S)
            self._look_again_s = now_s + max(_LOOK_EVERY_S, wait_s)
            self.presence.call_the_roll(connection)
            for unit, status in self.presence.gone_silent(connection.ready, now_s):
                self._note_status(unit, status)
        for request in requests if connection.ready else ():
            due = request.sent_in != connection.sessions or now_s >= request.again_s
            if due and not request.outcome.done():
                self._publish(request, now_s)
        return True

    def _publish(self, request: Request, now_s: float) -> None:
        """Sends the same bytes each time, by which the unit knows a repeat."""
        connection, command = self.connection, request.command
        topic, payload = request.unit.topic("command"), msgspec.json.encode(command)
        request.sent_in, request.again_s = connection.sessions, math.inf
        request.copies += 1
        if self.overheard and isinstance(command, TaskOutcome):
            self.overheard.pass_over(request.unit, command)
        if isinstance(command, Renew) and not command.pause and connection.client:
            # At QoS 0, a site's renewals never fill the queue in which a stop would wait.
            connection.client.publish(topic, payload)
            request.again_s = now_s + RENEW_EVERY_S
        else:
            connection.send(topic, payload, partial(self._acknowledged, request))

    def _acknowledged(self, request: Request, accepted: bool) -> None:
        request.again_s = time.monotonic() + RETRY_S * random.uniform(0.7, 1.3)
        if not accepted:
            broker, unit = self.connection.settings, request.unit.source
            cause = "this login is read-only, or is not for that unit"
            request.settle(
                BrokerError(f"the broker at {broker} denied a command to {unit}: {cause}")
            )

    def _finish(self) -> None:
        for request in self._unsettled():
            request.settle(BrokerError("the client was closed before the reply came"))
        self.connection.hang_up()
