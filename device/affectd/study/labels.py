"""The labels that a pilot is scored against and fitted to: observers', or the learners' own."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta, tzinfo
from pathlib import Path
from typing import NamedTuple

from affectd.common.errors import InputError
from affectd.protocol.labels import State
from affectd.protocol.pad import Point, state_at
from affectd.study.label_map import LabelMap, plain
from affectd.study.observers.files import read_marks
from affectd.study.observers.matching import NO_CLOCK, NO_LESSON, LessonSpan, Matcher, Placed
from affectd.tutor.feedback.feelings import WORDS, word_at

__all__ = ["Label", "LabelSet", "LessonSpan", "from_raters", "from_reports"]

POINT_S = 5.0  # an observer looks, and then notes; a learner feels, and then reports
SELF = ""  # the rater of a self-report
ANNOTATIONS, SELF_REPORTS = "annotations", "self-reports"
UNKNOWN_LABEL, NO_STATE = "with a label that is not in the map", "marked as no state"
# Their nearest states are bored, neutral and confused, which is not what the learner said.
_NO_LEARNING_STATE = ("sad", "anxious", "shamed")
_NAMED = 12  # in a line about what was left out
_FIXES = {
    UNKNOWN_LABEL: "give such a label a state with --label WORD=STATE or --label-map",
    NO_CLOCK: "give each recording's start in the study list",
}


class Label(NamedTuple):
    """One rater's state for a span of a lesson, in seconds. A point starts where it ends."""

    subject: str
    lesson: str
    rater: str
    start_s: float
    end_s: float
    state: State

    @property
    def window(self) -> tuple[float, float]:
        """The seconds that the label speaks of: the span, or those just before the point."""
        is_point = self.start_s == self.end_s
        return max(0.0, self.start_s - POINT_S * is_point), self.end_s


@dataclass
class LabelSet:
    """`left_out` counts what gave no label, by the reason and by the word or learner."""

    kind: str
    labels: list[Label] = field(default_factory=list)
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)
    fixes: dict[str, str] = field(default_factory=_FIXES.copy)
    remarks: list[str] = field(default_factory=list)

    def state_of(self, word: str, label_map: LabelMap) -> State | None:
        """The word's state. A word without one is counted as left out."""
        state = label_map.state(word)
        if state is None or state is State.UNKNOWN:
            self.left_out[NO_STATE if state else UNKNOWN_LABEL, plain(word)] += 1
            return None
        return state

    def notes(self, *, for_sharing: bool = False) -> Iterator[str]:
        """A line for each reason why something was left out. One to share names no learner."""
        yield from () if for_sharing else self.remarks
        reasons: dict[str, Counter[str]] = defaultdict(Counter)
        for (reason, name), count in self.left_out.items():
            reasons[reason][name] = count
        for reason, names in reasons.items():
            if for_sharing and reason not in (UNKNOWN_LABEL, NO_STATE):
                yield f"{self.kind} left out, {reason}: {names.total()}"
                continue
            most = [f"{name[:60]!r} ({count})" for name, count in names.most_common(_NAMED)]
            more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            fix = f"; {self.fixes[reason]}" if reason in self.fixes else ""
            yield f"{self.kind} left out, {reason}: {', '.join(most)}{more}{fix}"


def from_raters(
    paths: Sequence[Path],
    lessons: Iterable[LessonSpan],
    label_map: LabelMap | None = None,
    zone: tzinfo | None = None,
) -> LabelSet:
    """Reads observers' files, and matches their labels to the lessons. Repeats count once."""
    lessons, label_map, found = list(lessons), label_map or LabelMap(), LabelSet(ANNOTATIONS)
    matcher, raters = Matcher(lessons, zone), dict[str, str]()
    notes = set[str]()
    for path in {path.resolve(): path for path in paths}.values():
        marks, ignored = read_marks(path, label_map)
        notes.update(ignored)
        if not marks:
            found.remarks.append(f"{path} holds no annotations")
        stated = [(m, state) for m in marks if (state := found.state_of(m.word, label_map))]
        places = matcher.place([mark for mark, _ in stated], path.name)
        unshifted = False
        for (mark, state), at in zip(stated, places, strict=True):
            if isinstance(at, Placed):
                if matcher.shift_s(mark.whose, at.lesson) is None and mark.whose.media:
                    unshifted |= bool(mark.whose.media[0][1] or at.lesson.video_offset_s)
                start_s, end_s = (round(max(0.0, time_s), 3) for time_s in at[1:])
                whose = (
                    at.lesson.subject,
                    at.lesson.lesson,
                    raters.setdefault(plain(mark.rater), mark.rater),
                )
                found.labels.append(Label(*whose, start_s, end_s, state))
            else:
                found.left_out[at.reason, at.name] += 1
        if unshifted:
            found.remarks.append(
                f"{path}: its video is not known as a lesson's, so no time offset is applied; "
                "its times are taken for the lesson's"
            )
    if notes:
        named = [tier[:60] for tier in sorted(notes)[:_NAMED]]
        found.remarks.append(f"ignoring the tiers that name no state: {named}")
    found.labels = list(dict.fromkeys(found.labels))
    if timed := next((lesson for lesson in lessons if lesson.began), None):
        began = matcher.local_start(timed)
        found.fixes[NO_LESSON] = (
            f"a lesson of {timed.subject} ran from {began:%Y-%m-%d %H:%M:%S} to "
            f"{began + timedelta(seconds=timed.length_s):%H:%M:%S %z}; "
            "if the observers' clock was in another zone, give --zone"
        )
    if not found.labels:
        raise InputError(f"{paths[0]}: {'; '.join(['no label to score', *found.notes()])}")
    return found


def _said(point: Point, label_map: LabelMap) -> str:
    """Returns the word to look up for a report: its own, or else that of its nearest state."""
    word = min(WORDS, key=lambda word: math.dist(point, WORDS[word]))
    in_map = word_at(point) and label_map.state(word)
    return word if in_map or word in _NO_LEARNING_STATE else state_at(point)


def from_reports(lessons: Iterable[LessonSpan], label_map: LabelMap | None = None) -> LabelSet:
    """Turns each self-report into a label of its nearest state, unless the map has its word."""
    label_map, found = label_map or LabelMap(), LabelSet(SELF_REPORTS)
    for lesson in lessons:
        for at_s, said in lesson.reports:
            word = said if isinstance(said, str) else _said(said, label_map)
            if state := found.state_of(word, label_map):
                found.labels.append(Label(lesson.subject, lesson.lesson, SELF, at_s, at_s, state))
    if not found.labels:
        notes = "".join(f". {note}" for note in found.notes())
        raise InputError(f"the lessons hold no self-reports of a state, so give --raters{notes}")
    return found
