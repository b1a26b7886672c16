"""Which commands a unit accepts: those that are well formed, small, fresh and not too many."""

from datetime import datetime

import msgspec

from affectd.protocol import commands
from affectd.protocol.commands import Command, Error, Reply
from affectd.protocol.schema import UNREADABLE, Id

_DECODER = msgspec.json.Decoder(Command)


class RateLimit:
    """A token bucket."""

    def __init__(self, per_s: float, burst: float) -> None:
        self._per_s, self._burst = per_s, burst
        self._tokens, self._at_s = burst, 0.0

    def spend(self, now_s: float) -> bool:
        self._tokens = min(self._burst, self._tokens + (now_s - self._at_s) * self._per_s)
        self._at_s = now_s
        allowed = self._tokens >= 1
        self._tokens -= allowed
        return allowed


class _Addressed(msgspec.Struct):
    id: Id


def _id_of(payload: bytes) -> str | None:
    try:
        return msgspec.json.decode(payload, type=_Addressed).id
    except UNREADABLE:
        return None


def _read(payload: bytes) -> Command | Error:
    if len(payload) > commands.MAX_COMMAND_BYTES:
        return Error.TOO_LARGE
    try:
        command: Command = _DECODER.decode(payload)
    except UNREADABLE:
        return Error.MALFORMED
    return command


class Admission:
    """`learner` is whoever was sensed last. A `forget` of them is a stop, and is never limited."""

    def __init__(self) -> None:
        per_s = commands.MAX_COMMANDS_PER_S
        self.learner: str | None = None
        self._commands, self._renewals = RateLimit(per_s, per_s), RateLimit(per_s, per_s)
        self._refusals = RateLimit(per_s, 5 * per_s)

    def lets_in(
        self, payload: bytes, now_s: float, now: datetime, kept: bool = False
    ) -> Command | Reply | None:
        """Returns the command or its refusal. In a flood it returns None, and nobody is told.

        Of the commands that a broker has `kept` while the unit was away, only stops still hold.
        """
        command = _read(payload)
        if isinstance(command, commands.Forget) and (kept or self.learner in command.named):
            return command
        if not isinstance(command, Error) and commands.is_stop(command):
            return command
        if kept:
            return None
        limit = self._renewals if isinstance(command, commands.Renew) else self._commands
        if not limit.spend(now_s):
            if not self._refusals.spend(now_s):
                return None
            command = Error.RATE_LIMITED
        if isinstance(command, Error):
            return commands.reply_to(_id_of(payload), command)
        age_s = (now - command.sent_at).total_seconds()
        if age_s > commands.MAX_COMMAND_AGE_S and not isinstance(command, commands.NEVER_STALE):
            return Reply(command.id, ok=False, error=Error.STALE, now=now)
        return command


def vouched(command: Command, reply: Reply, card: str, twin: bool) -> Reply:
    """The reply that may be sent: a unit speaks neither for its twin nor for another card."""
    if twin:
        return commands.reply_to(reply.id, Error.TWIN)
    if isinstance(command, commands.Forget) and command.card not in (None, card):
        return commands.reply_to(reply.id, Error.OTHER_CARD)
    return reply
