"""The stream of events and actions, as server-sent events."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing, suppress

import msgspec
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from affectd.common.errors import InputError
from affectd.tutor.client.sequence import LATE_S
from affectd.tutor.server.api.platform.caller import Caller
from affectd.tutor.server.api.platform.errors import ApiError, Cause
from affectd.tutor.server.api.platform.operation import Operation
from affectd.tutor.server.api.platform.shapes import Gap, StreamChoice
from affectd.tutor.server.live import feed
from affectd.tutor.server.live.feed import Post

MESSAGES = {
    "emotion": feed.StreamedEvent,
    "action": feed.StreamedAction,
    "started": feed.LessonStarted,
    "ended": feed.LessonEnded,
    "gap": Gap,
}
STREAMS_PER_LESSON = 4
_QUIET_S = 10.0  # proxies close a connection that stays silent
_AT_ONCE = 200  # posts, which bounds what waits for a slow reader


def _message(number: int, name: str, data: bytes) -> bytes:
    return b"id: %d\nevent: %s\ndata: %s\n\n" % (number, name.encode(), data)


def _written(post: Post, now_s: float) -> bytes:
    late = post.perishable and now_s - post.at_s > LATE_S
    data = post.data[:-1] + b',"late":true}' if late else post.data
    return _message(post.number, post.name, data)


class _FeedReader:
    """One stream's place in the feed. It reads from after the post numbered `after`."""

    def __init__(self, caller: Caller, lesson_id: str | None, after: int | None) -> None:
        self._caller, self._hub, self._feed = caller, caller.hub, caller.hub.room.feed
        self._lesson_id = lesson_id
        self._channels: Collection[str] = (
            {feed.channel_of(lesson_id)} if lesson_id else caller.classes
        )
        self._restarted = after is not None and not self._feed.first <= after <= self._feed.last
        if after is None:
            after = self._feed.last
        self._place = self._told_of = self._feed.first if self._restarted else after

    def _gap(self, cause: str) -> bytes:
        return _message(self._place, "gap", msgspec.json.encode({"cause": cause}))

    def _next(self) -> bytes:
        """What is new. The first part says so if anything has gone before it could be read."""
        parts, now_s = [], self._hub.room.clock()
        if (dropped := self._feed.last_dropped(self._channels)) > max(self._place, self._told_of):
            parts.append(self._gap("dropped"))
            self._told_of = dropped
        posts, self._place = self._feed.read(self._channels, self._place, _AT_ONCE)
        classes, everything = self._caller.classes, self._caller.own_lesson is None
        parts += [
            _written(each, now_s)
            for each in posts
            if each.group in classes and (everything or each.for_learner)
        ]
        return b"".join(parts)

    def _may_go_on(self) -> bool:
        with suppress(sqlite3.Error):
            return not self._hub.stopping and self._hub.tokens.is_valid(self._caller.token.id)
        return False

    async def chunks(self) -> AsyncGenerator[bytes]:
        hub, clock = self._hub, self._hub.room.clock
        until_s = clock() + hub.settings.api.stream_s
        quiet_s = min(_QUIET_S, hub.settings.api.idle_s / 3)
        with self._feed.reading(self._channels) as news:
            # An id without data moves a client's Last-Event-ID, and is no message.
            opening = self._gap("restart") if self._restarted else b"id: %d\n\n" % self._place
            yield b"retry: 1000\n" + opening
            written_s = clock()
            while clock() < until_s and self._may_go_on():
                news.clear()
                chunk = self._next()
                behind = self._place < self._feed.last
                over = self._lesson_id and self._lesson_id not in hub.room.by_id
                if chunk or clock() - written_s >= quiet_s:
                    yield chunk or b": still here\n\n"
                    written_s = clock()
                    if self._caller.own_lesson is None:
                        hub.programs.note_following(self._caller.token.id, self._channels)
                if behind:
                    await asyncio.sleep(0)  # others get a turn while it catches up
                elif over:
                    return
                else:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(min(written_s + quiet_s, until_s) - clock()):
                            await news.wait()
                    self._place = news.first - 1 if news.is_set() else self._feed.last


class _EventStream(StreamingResponse):
    """Holds one of the caller's places for streams until the connection is done with.

    A reader that stops reading keeps its place, so the limit also bounds the stalled ones.
    """

    def __init__(self, caller: Caller, holder: str, chunks: AsyncGenerator[bytes]) -> None:
        super().__init__(chunks, 200, {"X-Accel-Buffering": "no"}, "text/event-stream")
        self._open, self._holder, self._chunks = caller.traffic.streams, holder, chunks
        self._open[holder] += 1

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with aclosing(self._chunks):
                await super().__call__(scope, receive, send)
        finally:
            self._open[self._holder] -= 1
            if not self._open[self._holder]:
                del self._open[self._holder]


async def follow_events(caller: Caller, choice: StreamChoice) -> StreamingResponse:
    """Streams the events and actions of the token's classes. A lesson's stream token works too.

    The server ends a stream from time to time. Connect again with Last-Event-ID, and lose nothing.
    """
    last_id = caller.request.headers.get("last-event-id", "").strip()
    if not re.fullmatch(r"[0-9]{0,20}", last_id):
        raise InputError("Last-Event-ID: use the id of the last message that you got")
    if own := caller.own_lesson:
        if choice.lesson not in (None, own.record.id):
            raise ApiError(Cause.NOT_ALLOWED, "A stream token opens only its own lesson.")
        lesson_id: str | None = own.record.id
        holder, most = feed.channel_of(own.record.id), STREAMS_PER_LESSON
    else:
        lesson_id, holder, most = choice.lesson, caller.token.id, caller.hub.settings.api.streams
        if lesson_id and last_id:
            caller.find_lesson(lesson_id)
        elif lesson_id:
            caller.open_lesson(lesson_id)
        else:
            caller.trail.classes.update(caller.token.classes)
    if caller.traffic.streams[holder] >= most:
        raise ApiError(Cause.TOO_MANY_STREAMS, f"This token has {most} streams open already.")
    reader = _FeedReader(caller, lesson_id, int(last_id) if last_id else None)
    return _EventStream(caller, holder, reader.chunks())


OPERATIONS = [
    Operation(
        *("GET", "/events", follow_events, tuple(MESSAGES.values()), StreamChoice),
        action="stream",
        streams=True,
    )
]
