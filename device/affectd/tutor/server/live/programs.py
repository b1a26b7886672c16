"""Ends the lessons of a learning program that has gone away, or whose token was removed."""

from collections import defaultdict
from collections.abc import Iterable

from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.feed import channel_of
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.storage.tokens import Token, Tokens


class ProgramWatch:
    """A lesson goes on while its program asks about it or follows it, or its panel is open."""

    def __init__(self, tokens: Tokens, room: Classroom, idle_s: float) -> None:
        self._tokens, self._room, self._idle_s = tokens, room, idle_s
        self._classes: dict[str, frozenset[str]] = {}  # by token
        for token in tokens.all():
            self.admit(token)
        self._followed_s: defaultdict[str, dict[str, float]] = defaultdict(dict)

    def admit(self, token: Token) -> None:
        """Takes in a token that may have been added since the last sweep."""
        if token.id not in self._classes:
            self._classes[token.id] = token.class_keys
            self._room.feed.watched |= token.class_keys

    def note_following(self, token_id: str, channels: Iterable[str]) -> None:
        """One of the token's streams has just been written to."""
        self._followed_s[token_id].update(dict.fromkeys(channels, self._room.clock()))

    def _is_deserted(self, lesson: LiveLesson, since_s: float) -> bool:
        program, group = lesson.record.program, self._room.feed.group_of(lesson.record.subject)
        if group not in self._classes.get(program, ()):
            return True
        followed = self._followed_s[program]
        attended_s = max(lesson.opened_s, lesson.attended_s)
        return attended_s < since_s and followed.keys().isdisjoint(
            (group, channel_of(lesson.record.id))
        )

    def sweep(self) -> None:
        """If the tokens cannot be read, it still ends the lessons that nobody attends."""
        room, before = self._room, self._classes
        since_s = room.clock() - self._idle_s
        try:
            self._classes = {each.id: each.class_keys for each in self._tokens.all()}
        finally:
            room.feed.watched = frozenset().union(*self._classes.values())
            for program, followed in self._followed_s.items():
                self._followed_s[program] = {k: s for k, s in followed.items() if s >= since_s}
            theirs = [each for each in room.lessons.values() if each.record.program]
            room.lapse([e for e in theirs if self._is_deserted(e, since_s)], "program_gone")
            room.feed.tidy()
            if before.keys() - self._classes.keys():
                room.feed.wake_readers()
