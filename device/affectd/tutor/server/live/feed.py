"""The last few minutes of events and actions, in memory, for the HTTP API's streams.

Readers share one buffer and each holds only its place in it, so a slow one takes no memory.
"""

import asyncio
import time
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import asdict, astuple

from affectd.protocol.events import Event
from affectd.protocol.schema import Closed, Count, Id
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.client.sequence import remember
from affectd.tutor.feedback.rules import Action, Kind
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.storage.names import class_key
from affectd.tutor.server.storage.roster import Learner

KEPT_S, MAX_POSTS = 300.0, 50_000
EndCause = Literal["asked", "time_up", "unit", "consent", "program_gone"]


class StreamedEvent(Event, frozen=True, omit_defaults=True):
    """An emotion event. If it is `late`, it is too old to act on.

    `missed` counts the events of this lesson that were lost on their way from the unit.
    """

    missed: Count = 0
    late: bool = False


class StreamedAction(Action, frozen=True, omit_defaults=True):
    """What the feedback rules suggest. If it is `late`, it is too old to act on."""

    late: bool = False


class LessonStarted(Closed, frozen=True):
    """A lesson has begun, whoever started it."""

    lesson: Id
    subject: Id
    desk: str


class LessonEnded(Closed, frozen=True):
    """A lesson is over. Nothing of it follows."""

    lesson: Id
    cause: EndCause


class Post(NamedTuple):
    """A message in the buffer. `lesson` is None if the message tells nothing about a learner."""

    number: int
    at_s: float
    name: str
    data: bytes
    group: str  # a class's key
    lesson_id: str
    lesson: LiveLesson | None
    offset_s: float
    for_learner: bool
    perishable: bool  # whether it is yet to be marked `late`, once it is old


class FeedBell(asyncio.Event):
    """Rings for a reader. No post before the one numbered `first` was for that reader."""

    first = 0

    def ring(self, number: int) -> None:
        if not self.is_set():
            self.first = number
            self.set()


def channel_of(lesson_id: str) -> str:
    """A reader follows classes by their keys, or a lesson by this, which is no class's key."""
    return f"\0{lesson_id}"


class Feed:
    """Keeps nothing of a class that is not `watched`, which is one that no token has."""

    def __init__(self, learners: Mapping[str, Learner], clock: Callable[[], float]) -> None:
        self._learners, self._clock = learners, clock
        self.watched: frozenset[str] = frozenset()
        # Numbers count on from the date, so that no number of an earlier run is given again.
        self.first = self.last = time.time_ns() // 1000
        self.endings: OrderedDict[str, tuple[str, EndCause]] = OrderedDict()  # with the class
        self._posts: list[Post] = []
        self._dropped: OrderedDict[str, int] = OrderedDict()  # each channel's last lost number
        self._readers: dict[str, set[FeedBell]] = {}
        self._groups: dict[LiveLesson, str] = {}  # as each open lesson's learner had it
        self._unstored: set[LiveLesson] = set()  # ended, with posts yet to be dropped
        self._due: set[LiveLesson] = set()  # to be dropped at the next `tidy`

    def group_of(self, subject: str) -> str:
        learner = self._learners.get(subject)
        return class_key(learner.group) if learner else ""

    def _add(
        self,
        lesson: LiveLesson,
        group: str,
        name: str,
        message: msgspec.Struct,
        offset_s: float = 0,
    ) -> None:
        self.last += 1
        for_teacher = isinstance(message, Action) and message.action is Kind.TELL_TEACHER
        about = None if isinstance(message, LessonEnded) else lesson
        self._posts.append(
            Post(
                *(self.last, self._clock(), name, msgspec.json.encode(message), group),
                *(lesson.record.id, about, offset_s, not for_teacher),
                perishable=not getattr(message, "late", True),
            )
        )
        for channel in (group, channel_of(lesson.record.id)):
            for reader in self._readers.get(channel, ()):
                reader.ring(self.last)
        if len(self._posts) > MAX_POSTS:
            self._drop_oldest(MAX_POSTS // 50)

    def _watched_group(self, lesson: LiveLesson) -> str:
        self._groups[lesson] = group = self.group_of(lesson.record.subject)
        return group if group in self.watched else ""

    def started(self, lesson: LiveLesson) -> None:
        if group := self._watched_group(lesson):
            record = lesson.record
            message = LessonStarted(record.id, record.subject, "/".join(record.unit))
            self._add(lesson, group, "started", message)

    def heard(self, lesson: LiveLesson, delivery: Delivery) -> None:
        if self.watched and (group := self._watched_group(lesson)):
            event = asdict(delivery.event)
            message = StreamedEvent(**event, missed=delivery.missed, late=delivery.late)
            self._add(lesson, group, "emotion", message, message.data.offset_s)

    def advised(self, lesson: LiveLesson, action: Action) -> None:
        if group := self._watched_group(lesson):
            self._add(lesson, group, "action", StreamedAction(*astuple(action)), action.offset_s)

    def ended(self, lesson: LiveLesson, cause: EndCause) -> None:
        was = self._groups.pop(lesson, "")  # a learner who is forgotten has no class any more
        if (group := self.group_of(lesson.record.subject) or was) in self.watched:
            remember(self.endings, lesson.record.id, (group, cause))
            self._add(lesson, group, "ended", LessonEnded(lesson.record.id, cause))
        if self._posts and not lesson.record.store:
            self._unstored.add(lesson)

    def _note_dropped(self, posts: list[Post]) -> None:
        last = {each.group: each.number for each in posts}
        last |= {channel_of(each.lesson_id): each.number for each in posts}
        for channel, number in last.items():
            remember(self._dropped, channel, max(number, self._dropped.get(channel, 0)))

    def _drop_oldest(self, count: int) -> None:
        self._note_dropped(self._posts[:count])
        del self._posts[:count]

    def _drop(self, doomed: list[Post]) -> None:
        if numbers := {each.number for each in doomed}:
            self._note_dropped(doomed)
            self._posts = [each for each in self._posts if each.number not in numbers]

    def follow_roster(self) -> None:
        """Drops the posts of whoever was forgotten, changed class, or withdrew consent to store."""

        def has_lost(lesson: LiveLesson, group: str) -> bool:
            learner = self._learners.get(lesson.record.subject)
            if learner is None or class_key(learner.group) != group:
                return True
            return lesson.over and not (lesson.record.store and learner.consent.store)

        held = {(each.lesson, each.group) for each in self._posts}
        lost = {(lesson, group) for lesson, group in held if lesson and has_lost(lesson, group)}
        if lost:
            self._drop([each for each in self._posts if (each.lesson, each.group) in lost])

    def drop_since(self, lesson: LiveLesson, offset_s: float) -> None:
        """Drops what was sensed after the learner pressed Pause."""
        self._drop([e for e in self._posts if e.lesson is lesson and e.offset_s > offset_s])

    def tidy(self) -> None:
        """Drops what is old, and the lessons that have ended with no consent to store them."""
        self._drop_oldest(bisect_right(self._posts, self._clock() - KEPT_S, key=attrgetter("at_s")))
        # A reader that keeps up has a moment to take such a lesson's last events.
        if due := self._due:
            self._drop([each for each in self._posts if each.lesson in due])
        self._due, self._unstored = self._unstored, set()

    def read(self, channels: Collection[str], after: int, limit: int) -> tuple[list[Post], int]:
        """Looks at up to `limit` posts. Returns those of these channels, and how far it got."""
        start = bisect_right(self._posts, after, key=attrgetter("number"))
        seen = self._posts[start : start + limit]
        lessons = {each[1:] for each in channels if each.startswith("\0")}
        found = [each for each in seen if each.group in channels or each.lesson_id in lessons]
        return found, seen[-1].number if len(seen) == limit else self.last

    def last_dropped(self, channels: Collection[str]) -> int:
        """A reader of these channels that has not got this far has missed something."""
        return max(self._dropped.get(each, 0) for each in channels)

    @contextmanager
    def reading(self, channels: Collection[str]) -> Iterator[FeedBell]:
        """Yields a bell that rings whenever these channels have news."""
        news = FeedBell()
        for each in channels:
            self._readers.setdefault(each, set()).add(news)
        try:
            yield news
        finally:
            for each in channels:
                self._readers[each].remove(news)
                if not self._readers[each]:
                    del self._readers[each]

    def wake_readers(self) -> None:
        for readers in self._readers.values():
            for reader in readers:
                reader.ring(self.last + 1)
