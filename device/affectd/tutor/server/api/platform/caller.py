"""Who is calling the API, what they may reach, and how often."""

import asyncio
import hmac
from collections import Counter
from weakref import WeakKeyDictionary

from starlette.requests import Request

from affectd.commanding.admission import RateLimit
from affectd.tutor.server.api.platform.errors import ApiError, Cause
from affectd.tutor.server.api.platform.turns import LessonTurns
from affectd.tutor.server.api.trail import Trail
from affectd.tutor.server.api.web import hub_of
from affectd.tutor.server.live.feed import EndCause
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.storage.audit import Entry
from affectd.tutor.server.storage.names import class_key
from affectd.tutor.server.storage.roster import Learner
from affectd.tutor.server.storage.tokens import Token

BURST_S = 5  # a token may use so many seconds' worth of requests at once


class Traffic:
    """What the API remembers between requests. None of it is written to disk."""

    def __init__(self) -> None:
        self.rates: dict[str, RateLimit] = {}
        self.streams: Counter[str] = Counter()
        self.turns: WeakKeyDictionary[LiveLesson, LessonTurns] = WeakKeyDictionary()
        self.starts: dict[str, asyncio.Event] = {}  # by learner; set once the start is over
        self.loading: set[str] = set()  # the tokens whose roster is being matched


def stream_token(lesson: LiveLesson) -> str:
    """Opens one lesson's stream. It cannot be turned back into the code of the learner's page."""
    record = lesson.record
    return f"{record.id}.{hmac.digest(record.code.encode(), b'stream', 'sha256').hex()[:32]}"


class Caller:
    """The program behind a request. Making one checks its token and its rate.

    With `streaming`, a lesson's stream token passes too, and `own_lesson` is then that lesson.
    """

    def __init__(self, request: Request, *, streaming: bool = False) -> None:
        self.request, self.hub, self.trail = request, hub_of(request), Trail()
        self.traffic: Traffic = request.app.state.traffic
        self.own_lesson: LiveLesson | None = None
        self.token = self._identify(streaming)
        self.classes = self.token.class_keys
        self.hub.programs.admit(self.token)
        # A learner's browser holds a stream token, and must not use up the program's requests.
        if not self.own_lesson:
            self._spend()

    def _identify(self, streaming: bool) -> Token:
        scheme, _, secret = self.request.headers.get("authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            raise ApiError(Cause.BAD_TOKEN, "Send the header 'Authorization: Bearer TOKEN'.")
        if token := self.hub.tokens.find(secret):
            return token
        lesson = self.hub.room.by_id.get(secret.rpartition(".")[0]) if streaming else None
        if lesson and hmac.compare_digest(secret.encode(), stream_token(lesson).encode()):
            for token in self.hub.tokens.all():
                if token.id == lesson.record.program:
                    self.own_lesson = lesson
                    return token
        self.hub.audit.add(Entry("", "refused", "token"))
        raise ApiError(Cause.BAD_TOKEN, "This token is unknown here. It may have been removed.")

    def _spend(self) -> None:
        per_s, rates = self.hub.settings.api.requests_per_s, self.traffic.rates
        if self.token.id not in rates:
            rates[self.token.id] = RateLimit(per_s, BURST_S * per_s)
        if not rates[self.token.id].spend(self.hub.room.clock()):
            raise ApiError(Cause.RATE_LIMITED, f"A token may make {per_s:g} requests a second.")

    def check_token(self) -> None:
        """Checks again, after a wait in which the token may have been removed."""
        if not self.hub.tokens.is_valid(self.token.id):
            raise ApiError(Cause.BAD_TOKEN, "This token has been removed.")

    def has_class(self, group: str) -> bool:
        return class_key(group) in self.classes

    def sees(self, subject: str) -> bool:
        return self.hub.room.feed.group_of(subject) in self.classes

    def not_yours(self, what: str) -> ApiError:
        classes = ", ".join(self.token.classes)
        return ApiError(Cause.NOT_YOUR_CLASS, f"{what} This token has only {classes}.")

    def learner(self, subject: str) -> Learner:
        """Another class's learner is refused in the same words as one who does not exist."""
        if learner := self.hub.school.learners.get(subject):
            self.trail.learners[subject] = learner.group
        if not (learner and self.has_class(learner.group)):
            raise self.not_yours(f"{subject} is not on the roster of your classes.")
        return learner

    def find_lesson(self, lesson_id: str) -> LiveLesson | EndCause:
        """Returns an open lesson of the token's classes, or why it has ended."""
        room = self.hub.room
        if lesson := room.by_id.get(lesson_id):
            if not self.sees(lesson.record.subject):
                raise self.not_yours("That lesson is not in one of your classes.")
            self.learner(lesson.record.subject)
            self.attend(lesson)
            return lesson
        if (ended := room.feed.endings.get(lesson_id)) and ended[0] in self.classes:
            return ended[1]
        raise ApiError(Cause.NOT_FOUND, "There is no such lesson. It may have ended long ago.")

    def open_lesson(self, lesson_id: str) -> LiveLesson:
        if isinstance(found := self.find_lesson(lesson_id), LiveLesson):
            return found
        raise ApiError(Cause.LESSON_ENDED, f"The lesson has ended, with the cause '{found}'.")

    def started(self, lesson: LiveLesson) -> bool:
        return lesson.record.program == self.token.id

    def attend(self, lesson: LiveLesson) -> None:
        if self.started(lesson):
            lesson.attended_s = self.hub.room.clock()
