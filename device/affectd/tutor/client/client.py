"""A tutor's client, for plain and for asyncio code. docs/tutor-developers.md is its manual."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

from affectd.common.errors import BrokerError, InputError
from affectd.mqtt.login import make_client
from affectd.mqtt.settings import SILENT, BrokerSettings, settings_of
from affectd.protocol.commands import Command, Reply
from affectd.protocol.events import Event
from affectd.protocol.schema import checked_id
from affectd.protocol.status import Status
from affectd.protocol.topics import ANY, Address
from affectd.tutor.client.commands import CommandThread, Request, make_command
from affectd.tutor.client.config import ClientLogin, load_client_config
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.client.events import EventThread
from affectd.tutor.client.overheard import OnTask, OverheardTasks
from affectd.tutor.client.sequence import LATE_S, Sequencer
from affectd.tutor.client.worker import ConnectionThread

T = TypeVar("T")
TIMEOUT_S = 10.0
_ITEMS_PER_TURN = 50  # so that a backlog does not starve an event loop's other tasks


class _Base:
    def __init__(
        self,
        broker: BrokerSettings | str,
        site: str = ANY,
        *,
        session: str | None = None,
        units: Iterable[Address | str] | None = None,
        after: Iterable[Event] = (),
        late_s: float = LATE_S,
        listen: bool = True,
        wait: bool = True,
        manual_ack: bool = False,
    ) -> None:
        """
        `session` names a place at the broker, where events wait while the tutor is down. The
        bundle of an application has its own place, and needs no name.
        `units` follows only these. `after` is the last event of each lesson that an earlier run
        handled. An event older than `late_s` is late. Without `listen`, no events are asked for.
        Without `wait`, a failed first attempt to connect is only logged, and others follow.
        With `manual_ack`, the broker keeps each event until it is passed to `ack`.
        """
        self.broker = settings_of(broker)
        self.site = site if site == ANY else checked_id(site, "site")
        login = ClientLogin.of(self.broker)
        for each in {login, login.for_events}:
            make_client(each, "")  # a bad credential file is an error now
        self._units = None if units is None else frozenset(map(self._address, units))
        if self._units is not None and not self._units:
            raise InputError("units is empty: name at least one, or leave it out to follow all")
        followed = sorted(self._units or [Address(site, ANY)])
        self._sequencer = Sequencer(math.inf, late_s)
        for event in after:
            self._sequencer.skip_to(event)
        session = None if session is None else checked_id(session, "session")
        self._commands = CommandThread(login, followed)
        self._events = EventThread(login.for_events, followed, session, self._sequencer, manual_ack)
        self._threads: list[ConnectionThread[Any]] = [
            self._commands,
            *([self._events] if listen else []),
        ]
        self._wait, self._opened = wait, False

    @classmethod
    def from_config(cls, path: Path | str, **options: Any) -> Self:
        """Makes a client with the broker, credentials and site of a tutor.toml or a unit.toml."""
        config = load_client_config(path)
        return cls(config.broker, options.pop("site", config.unit.site), **options)

    @property
    def connected(self) -> bool:
        return all(thread.connection.ready for thread in self._threads)

    @property
    def can_send(self) -> bool:
        """Whether the connection for commands is up, whatever the one for events does."""
        return self._commands.connection.ready

    @property
    def ignored(self) -> int:
        """How many messages were malformed, oversized, or not from the unit that they name."""
        return sum(thread.ignored for thread in self._threads)

    def ack(self, *deliveries: Delivery) -> None:
        """Tells the broker that these events are safely handled, for instance on disk. With
        `manual_ack` and a `session`, the next run gets every event that was not acknowledged."""
        self._events.ack(deliveries)

    def overhear_tasks(self, on_task: OnTask) -> None:
        """Calls `on_task(unit, command)` for each TaskOutcome that a unit takes from another
        program. It runs on the client's own thread, so it must be quick, and must not raise."""
        self._commands.overheard = OverheardTasks(on_task)

    def _address(self, unit: Address | str) -> Address:
        if isinstance(unit, str):
            if self.site == ANY:
                raise InputError(f"{unit!r} has no site: use Address(site, unit), or name a site")
            unit = Address(self.site, unit)
        return Address(checked_id(unit[0], "site"), checked_id(unit[1], "unit"))

    def _open(self) -> None:
        if self._opened:
            raise RuntimeError("a client can be entered only once")
        self._opened = True
        self._commands.logs_faults = not self._wait
        for thread in self._threads:
            thread.start()
        deadline_s = time.monotonic() + TIMEOUT_S
        for thread in self._threads:
            thread.tried.wait(deadline_s - time.monotonic())
            if self._wait and not thread.connection.sessions:
                cause = thread.connection.fault or f"the broker at {self.broker} {SILENT}"
                raise BrokerError(cause) from thread.failure
        self._sequencer.listening_since_s = time.monotonic()

    def _close(self) -> None:
        for thread in self._threads:
            thread.stop()

    def _running(self, thread: ConnectionThread[Any]) -> bool:
        if not self._opened:
            raise RuntimeError("use the client in a 'with' or an 'async with' block")
        if thread not in self._threads:
            raise RuntimeError("this client was made with listen=False")
        if thread.failure:
            raise BrokerError(f"the client has failed: {thread.failure!r}") from thread.failure
        return not thread.closed

    def _submit(self, unit: Address | str, kind: type[Command], arguments: Any) -> Request:
        address = self._address(unit)
        followed = address in self._units if self._units else self.site in (ANY, address.site)
        if not followed:
            raise InputError(f"{address.source} is not among the units that this client follows")
        self._running(self._commands)
        heard = self._events.last_lessons.get(address)
        command = make_command(kind, self._commands.with_lesson(address, kind, arguments, heard))
        return self._commands.submit(address, command)


class Client(_Base):
    """A tutor's connection to its units, for a `with` block. Any thread may call any method."""

    def __enter__(self) -> Self:
        try:
            self._open()
        except BaseException:
            self._close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def events(self, idle_s: float | None = None) -> Iterator[Delivery]:
        """Each event once, in order within its lesson. Ends on close, or after `idle_s` of none."""
        return self._stream(self._events, idle_s)

    def statuses(self, idle_s: float | None = None) -> Iterator[tuple[Address, Status]]:
        """Every unit's status, and then its updates. A slow reader gets only each unit's latest."""
        self._commands.presence.wanted = True
        return self._stream(self._commands, idle_s)

    def _stream(self, thread: ConnectionThread[T], idle_s: float | None) -> Iterator[T]:
        while self._running(thread):
            if item := thread.take():
                yield item
                continue
            available = thread.available()
            try:
                available.result(idle_s)
            except TimeoutError:
                available.cancel()
                return

    def send(
        self,
        unit: Address | str,
        kind: type[Command],
        /,
        *,
        timeout_s: float = TIMEOUT_S,
        **arguments: Any,
    ) -> Reply:
        """Repeats the command until the unit replies, and raises NoReplyError if it does not."""
        request = self._submit(unit, kind, arguments)
        try:
            return request.outcome.result(timeout_s)
        except TimeoutError:
            return self._commands.timed_out(request)
        finally:
            request.outcome.cancel()


class AsyncClient(_Base):
    """Client, for an `async with` block. No call blocks the event loop, and each can be cancelled
    without losing an event."""

    async def __aenter__(self) -> Self:
        try:
            await asyncio.to_thread(self._open)
        except BaseException:
            await asyncio.to_thread(self._close)
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self._close)

    def events(self, idle_s: float | None = None) -> AsyncIterator[Delivery]:
        return self._stream(self._events, idle_s)

    def statuses(self, idle_s: float | None = None) -> AsyncIterator[tuple[Address, Status]]:
        self._commands.presence.wanted = True
        return self._stream(self._commands, idle_s)

    async def _stream(self, thread: ConnectionThread[T], idle_s: float | None) -> AsyncIterator[T]:
        while self._running(thread):
            for _ in range(_ITEMS_PER_TURN):
                if not (item := thread.take()):
                    break
                yield item
            if item:
                await asyncio.sleep(0)
                continue
            try:
                async with asyncio.timeout(idle_s):
                    await asyncio.wrap_future(thread.available())
            except TimeoutError:
                return

    async def send(
        self,
        unit: Address | str,
        kind: type[Command],
        /,
        *,
        timeout_s: float = TIMEOUT_S,
        **arguments: Any,
    ) -> Reply:
        request = self._submit(unit, kind, arguments)
        try:
            async with asyncio.timeout(timeout_s):
                return await asyncio.wrap_future(request.outcome)
        except TimeoutError:
            return self._commands.timed_out(request)
        finally:
            request.outcome.cancel()
