"""Passes a lesson's outcomes and reports to its unit one at a time, and each only once."""

import asyncio
import secrets
from collections import OrderedDict
from collections.abc import Awaitable, Callable

import msgspec

from affectd.commanding.admission import RateLimit
from affectd.tutor.server.api.platform.errors import ApiError, Cause
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.storage.accounts import digest

POSTS_PER_S, POSTS_AT_ONCE = 2, 30
KEYS_KEPT = 500


class LessonTurns:
    """A unit takes only a few commands a second, so a burst waits here in its order of arrival."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._rate = clock, RateLimit(POSTS_PER_S, POSTS_AT_ONCE)
        self._turn, self._waiting = asyncio.Lock(), 0
        self._done: OrderedDict[bytes, tuple[int, msgspec.Struct]] = OrderedDict()
        self.recorded: set[tuple[str, str]] = set()  # each token's kinds of post that are on record

    async def take(
        self,
        lesson: LiveLesson,
        key: str | None,
        asked: msgspec.Struct,
        send: Callable[[str], Awaitable[msgspec.Struct]],
    ) -> msgspec.Struct:
        """Calls `send` with a command's id, unless a request with this `key` has succeeded.

        The id follows from the key. So a unit whose reply was lost does not act on the retry.
        """
        if self._waiting >= POSTS_AT_ONCE or not self._rate.spend(self._clock()):
            raise ApiError(
                Cause.RATE_LIMITED,
                f"A lesson takes {POSTS_AT_ONCE} posts at once, and then {POSTS_PER_S} a second.",
            )
        name = digest(f"{lesson.record.id} {key or secrets.token_hex(8)}")[:12]
        self._waiting += 1
        try:
            async with self._turn:
                if name in self._done:
                    return self._repeat(name, asked)
                while (wait_s := lesson.command_due_s(self._clock())) > 0:
                    await asyncio.sleep(wait_s)
                receipt = await send(name.hex())
                if key:
                    self._done[name] = hash(asked), receipt
                    if len(self._done) > KEYS_KEPT:
                        self._done.popitem(last=False)
                return receipt
        finally:
            self._waiting -= 1

    def _repeat(self, name: bytes, asked: msgspec.Struct) -> msgspec.Struct:
        before, receipt = self._done[name]
        if before != hash(asked):
            raise ApiError(Cause.KEY_REUSED, "This Idempotency-Key was used for another request.")
        return receipt
