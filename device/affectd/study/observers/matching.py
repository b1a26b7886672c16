"""Finds the lesson that each of an observer's marks is about, and its time in that lesson."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import NamedTuple

from affectd.common.errors import InputError
from affectd.common.tables import LESSON_PREFIX
from affectd.protocol.events import HOLDS_S
from affectd.protocol.pad import Point
from affectd.study.analysis.recording import as_id
from affectd.study.label_map import folded
from affectd.study.observers.marks import Mark, Whose
from affectd.study.observers.times import DAY_S, Stamp, day_of

NO_LEARNER = "about nobody in the lessons"
NO_CLOCK = "at a clock time, where the lesson's start is not known"
NO_LESSON = "at a clock time outside the learner's lessons"
_LONGEST_NAME_WORDS = 8


@dataclass(frozen=True, eq=False)
class LessonSpan:
    """A lesson that labels can be matched to.

    `began` is the clock time of its second 0. Its zone is the observers', unless that is UTC.
    `reports` has the time of each of the learner's own reports, and its word or its point.
    `video` is the stem of its recording, which begins at `video_offset_s`.
    """

    subject: str
    lesson: str
    length_s: float
    began: datetime | None = None
    reports: Sequence[tuple[float, Point | str]] = ()
    video: str = ""
    video_offset_s: float = 0.0


class Placed(NamedTuple):
    lesson: LessonSpan
    start_s: float
    end_s: float

    @property
    def inside(self) -> bool:
        return self.end_s >= 0 and self.start_s <= self.lesson.length_s + HOLDS_S


class Unplaced(NamedTuple):
    """Why a mark has no lesson. With `fatal`, it has several, and only the user can choose."""

    reason: str
    name: str
    fatal: bool = False


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", folded(name[:400])))


class Matcher:
    def __init__(self, lessons: Iterable[LessonSpan], zone: tzinfo | None = None) -> None:
        self._all, self._zone = frozenset(lessons), zone
        self._named: dict[str, set[LessonSpan]] = defaultdict(set)
        self._worded: dict[tuple[str, ...], set[LessonSpan]] = defaultdict(set)
        for each in self._all:
            for name in (each.lesson, LESSON_PREFIX + each.lesson, each.subject):
                self._named[folded(name)].add(each)
                self._worded[_words(name)].add(each)
        # A video's name is only a hint, and gives way to a learner or lesson of that name.
        taken = set(self._worded)
        for each in self._all:
            if each.video and _words(each.video) not in taken:
                self._worded[_words(each.video)].add(each)
        self._candidates, self.local_start = cache(self._find), cache(self._local_start)
        self.shift_s = cache(self._shift_s)

    def _hinted(self, hint: str) -> list[set[LessonSpan]]:
        """The lessons of each name that is in the hint, as 'p01' is in 'p01_coder_A'."""
        words, found, at = _words(hint), [], 0
        while at < len(words):
            ends = range(min(len(words), at + _LONGEST_NAME_WORDS), at, -1)
            end = next((end for end in ends if words[at:end] in self._worded), None)
            # A bare number within a longer name is as likely a date or a take.
            if end and (end - at == len(words) or not "".join(words[at:end]).isdigit()):
                found.append(self._worded[words[at:end]])
            at = end or at + 1
        return found

    def _called(self, name: str) -> set[LessonSpan]:
        """The lessons of a whole name. Events hold a name such as 'Zoë A' in the form of an id."""
        as_in_events = as_id(unicodedata.normalize("NFC", name))
        return self._named.get(folded(name)) or self._named.get(folded(as_in_events), set())

    def _all_hinted(self, whose: Whose) -> list[set[LessonSpan]]:
        parts = (each for hint in whose.hints for each in self._hinted(hint))
        return [*map(self._called, whose.hints), *parts]

    def _find(self, whose: Whose) -> frozenset[LessonSpan]:
        found = self._all
        for name in filter(None, (whose.lesson, whose.subject)):
            named = self._called(name.removeprefix("'"))
            # Beside a lesson's id, the learner may go by a name that only the observers use.
            if named or found is self._all:
                found = frozenset(named or ()) & found
        for named in self._all_hinted(whose):
            found = frozenset(named) & found or found
        return found

    def _names_a_lesson(self, whose: Whose) -> bool:
        return bool(whose.lesson or whose.subject) or any(self._all_hinted(whose))

    def _shift_s(self, whose: Whose, lesson: LessonSpan) -> float | None:
        """What turns a time on the lesson's video into the lesson's. None for any other time."""
        for video, shift_s in whose.media:
            own = folded(video) in ("", folded(lesson.video))
            if own or any(lesson in named for named in self._hinted(video)):
                return shift_s + lesson.video_offset_s
        return None

    def _local_start(self, lesson: LessonSpan, utc_offset_s: int | None = None) -> datetime:
        """When the lesson began, on the observer's clock."""
        assert lesson.began
        if utc_offset_s is not None:
            return lesson.began.astimezone(timezone(timedelta(seconds=utc_offset_s)))
        own = None if lesson.began.tzinfo is UTC else lesson.began.tzinfo
        return lesson.began.astimezone(self._zone or own)

    def _since_start_s(self, lesson: LessonSpan, stamp: Stamp, day_first: bool) -> float:
        began = self.local_start(lesson, stamp.utc_offset_s)
        began_s = began.hour * 3600 + began.minute * 60 + began.second + began.microsecond / 1e6
        if not stamp.day:
            return (stamp.seconds - began_s + DAY_S / 2) % DAY_S - DAY_S / 2
        day = day_of(stamp.day, day_first)
        return (day - began.date()).days * DAY_S + stamp.seconds - began_s if day else -2 * DAY_S

    def _place(self, mark: Mark, clock: bool, day_first: bool, day: str) -> Placed | Unplaced:
        whose, start = mark.whose, mark.start
        name, lessons = whose.lesson or whose.subject, self._candidates(whose)
        if not lessons:
            return Unplaced(NO_LEARNER, name)
        name = name or whose.hints[-1]
        length_s = (mark.end or start).seconds - start.seconds
        if not (clock if start.clock is None else start.clock):
            if len(lessons) > 1:
                # A file that names none of them may be about a recording that was not analysed.
                named = bool(whose.lesson or whose.subject) or lessons != self._all
                reason = f"fits {len(lessons)} lessons; name the lesson by its id"
                return Unplaced(reason if named else f"with a name that {reason}", name, named)
            (lesson,) = lessons
            start_s = start.seconds + (self.shift_s(whose, lesson) or 0.0)
            return Placed(lesson, start_s, start_s + length_s)
        if not (timed := [lesson for lesson in lessons if lesson.began]):
            return Unplaced(NO_CLOCK, name)
        start = start if start.day else start._replace(day=day)
        starts = ((each, self._since_start_s(each, start, day_first)) for each in timed)
        found = [p for each, at_s in starts if (p := Placed(each, at_s, at_s + length_s)).inside]
        # Just after one lesson's last event, the next may have begun.
        found = [each for each in found if each.start_s <= each.lesson.length_s] or found
        if len(found) > 1:
            fix = "add a column with the date, the subject or the lesson's id"
            return Unplaced(f"fits {len(found)} lessons at that time; {fix}", name, True)
        return found[0] if found else Unplaced(NO_LESSON, name)

    def place(self, marks: Sequence[Mark], file_name: str) -> list[Placed | Unplaced]:
        """Places one file's marks.

        9:14:05 may be a clock time, and 4/1/27 may be in April. The file is read in the one way
        that puts most of its marks inside lessons.
        """
        dated = re.search(r"\d{4}-\d\d-\d\d", file_name)
        day = dated[0] if dated else ""

        def fit(placed: list[Placed | Unplaced]) -> int:
            return sum(isinstance(each, Placed) and each.inside for each in placed)

        def by_clock(day: str) -> list[Placed | Unplaced]:
            first = [self._place(mark, True, True, day) for mark in marks]
            if all(re.match(r"\d{4}|$", mark.start.day) for mark in marks):
                return first
            second = [self._place(mark, True, False, day) for mark in marks]
            if first != second and fit(first) == fit(second) > 0:
                raise InputError(
                    f"{marks[0].where}: does the day or the month come first? "
                    "Write dates as 2027-01-31"
                )
            return max(first, second, key=fit)

        best = [self._place(mark, False, True, day) for mark in marks]
        if fit(best) < len(marks) or any(mark.start.clock for mark in marks):
            clocked = by_clock(day)
            if day and not fit(clocked):  # the name has the day of the export, perhaps
                clocked = by_clock("")
            longest_s = max((lesson.length_s for lesson in self._all), default=0) + HOLDS_S
            sure = all(m.start.clock or m.start.seconds > longest_s for m in marks)
            if fit(clocked) > fit(best) or (
                sure and all(m.start.clock is not False for m in marks)
            ):
                best = clocked
        for mark, each in zip(marks, best, strict=True):
            if isinstance(each, Unplaced) and each.fatal:
                raise InputError(f"{mark.where}: {each.name!r} {each.reason}")
        if len(self._all) == 1:
            # If part of a file names the only lesson, the rest is about other recordings.
            named = {whose: self._names_a_lesson(whose) for whose in {m.whose for m in marks}}
            for at, mark in enumerate(marks if any(named.values()) else ()):
                if not named[mark.whose]:
                    best[at] = Unplaced(NO_LEARNER, next(filter(None, mark.whose.hints)))
        return best
