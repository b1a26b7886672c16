"""Sends commands to units: those that the reconciler finds due, and those that people ask for."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from affectd.common.errors import AffectdError, BrokerError
from affectd.protocol.commands import Command, Error, Reply, Result
from affectd.protocol.topics import Address
from affectd.tutor.client.client import AsyncClient
from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.instruction import REPLY_S, Instruction
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.live.reconciler import Reconciler

_LOOK_EVERY_S = 0.05
NO_ANSWER = "The unit did not answer."
REFUSALS = {
    Error.IN_LESSON: "The unit is still in another lesson.",
    Error.NO_LESSON: "The lesson has ended.",
    Error.PAUSED: "The unit is paused.",
    Error.UNAVAILABLE: "The unit is not ready. Try again in a moment.",
    Error.RATE_LIMITED: "That was too quick. Try again in a moment.",
    Error.STALE: "The clocks of the unit and the server disagree.",
    Error.STORAGE_FAILED: "The unit cannot use its storage.",
    Error.TWIN: "Two units have this id, so neither senses. Tell your technician.",
}


class RefusedError(AffectdError):
    """A unit did not do as asked. The message is fit for a page."""


class Messenger:
    def __init__(self, client: AsyncClient, classroom: Classroom) -> None:
        self._client, self._room, self._reconciler = client, classroom, Reconciler(classroom)
        self._sending: set[asyncio.Task[Reply]] = set()

    @property
    def connected(self) -> bool:
        return self._client.can_send

    @property
    def hears_events(self) -> bool:
        """Until it does, the broker may not be keeping a new lesson's events for us."""
        return self._client.connected

    def reconcile(self, units: Iterable[Address] | None = None) -> None:
        """Sends what is due to these units, or to all. It waits for no reply."""
        for due in self._reconciler.due(units) if self._client.can_send else ():
            sending = asyncio.create_task(self._deliver(due))
            self._sending.add(sending)
            sending.add_done_callback(self._sending.discard)
            if due.lesson:
                due.lesson.pending.add(sending)
                sending.add_done_callback(due.lesson.pending.discard)
            sending.add_done_callback(partial(self._answered, due))

    async def _deliver(self, due: Instruction) -> Reply:
        return await self._client.send(due.unit, due.kind, timeout_s=due.timeout_s, **due.arguments)

    def _answered(self, sent: Instruction, sending: asyncio.Task[Reply]) -> None:
        if not sending.cancelled():
            silent = isinstance(sending.exception(), BrokerError)
            self._reconciler.answered(sent, None if silent else sending.result())
            self.reconcile([sent.unit])

    async def settle(self, units: list[Address], waits: Callable[[Address], object]) -> None:
        """Reconciles these units, and gives those that are within reach a while to get there."""
        self.reconcile(units)
        known = self._room.units
        for _ in range(round(REPLY_S / _LOOK_EVERY_S)):
            units = [u for u in units if waits(u) and (known.online(u) or not known.status(u))]
            if not (units and self._client.can_send):
                return
            await asyncio.sleep(_LOOK_EVERY_S)

    async def send(
        self, unit: Address, kind: type[Command], timeout_s: float = REPLY_S, **arguments: Any
    ) -> Result | None:
        try:
            reply = await self._client.send(unit, kind, timeout_s=timeout_s, **arguments)
        except BrokerError:
            raise RefusedError(NO_ANSWER) from None
        if reply.error or not reply.ok:
            raise RefusedError(REFUSALS.get(reply.error or Error.MALFORMED, "The unit refused."))
        return reply.result

    async def ask(
        self, lesson: LiveLesson, kind: type[Command], /, **arguments: Any
    ) -> Result | None:
        """Sends a command on a learner's behalf, and returns its result."""
        if lesson.over:
            raise RefusedError(REFUSALS[Error.NO_LESSON])
        if not lesson.may_command(self._room.clock()):
            raise RefusedError(REFUSALS[Error.RATE_LIMITED])
        # It must not reach whoever has the desk next: it names its lesson, and ends with it.
        if not (
            (status := self._room.units.status(lesson.record.unit)) and status.is_first_release
        ):
            arguments["lesson"] = lesson.record.id
        sending = asyncio.ensure_future(self.send(lesson.record.unit, kind, **arguments))
        lesson.pending.add(sending)
        try:
            await asyncio.wait([sending])
        finally:
            lesson.pending.discard(sending)
            sending.cancel()
        if sending.cancelled():
            raise RefusedError(REFUSALS[Error.NO_LESSON if lesson.over else Error.PAUSED])
        return sending.result()
