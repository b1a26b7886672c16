"""Reads lessons from logs of events, the tutor's exports and tables of seconds."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import repeat
from pathlib import Path

from msgspec.structs import astuple

from affectd.common.errors import InputError
from affectd.common.files import require_file
from affectd.common.tables import LESSON_PREFIX
from affectd.cues.catalogue import rows_fed
from affectd.protocol.labels import STATES, Attention, Basis
from affectd.study.analysis.description import videos_of
from affectd.study.event_log import is_log, read_log
from affectd.study.event_table import read_export
from affectd.study.observers.marks import stem_of
from affectd.study.recorded import (
    BASES,
    BASIS,
    INDEX,
    NOTHING_SAID,
    REPORTED,
    SAID,
    Drafts,
    LessonDraft,
    RecordedLesson,
    said_of,
    setting_of,
)
from affectd.study.table_reader import holds_seconds, open_seconds
from affectd.unit.engine.seconds import Second

log = logging.getLogger(__name__)

_PAD = ("pleasure", "arousal", "dominance")
_UNSENSED: Second = {"state": "unknown", **dict.fromkeys(STATES, 0.0)}


def _read_events(path: Path, drafts: Drafts) -> Iterator[None]:
    for event in read_log(path):
        e, key = event.data, (event.subject, event.data.lesson)
        draft = drafts[key] = drafts.get(key) or LessonDraft(path)
        offset = round(e.offset_s * 100)
        draft.rows.fromlist(
            [
                *(e.seq, offset, round(e.since_s * 100), INDEX[e.state], BASES[e.basis]),
                e.pretended,
                *(round(share * 100) for share in astuple(e.states)),
                setting_of(e.cues, e.attention, e.imagined),
                said_of(astuple(e.pad)) if e.basis is Basis.SELF_REPORT else NOTHING_SAID,
            ]
        )
        if draft.began is None:
            draft.began = event.time - timedelta(seconds=e.offset_s)
        yield


def _row(second: Second) -> list[int]:
    offset, basis = round(second["offset_s"] * 100), second.get("basis", Basis.POPULATION)
    acted, reported = second.get("acted", False), basis == Basis.SELF_REPORT
    cues = tuple(second.get("cues", "").lower().split())
    told = reported and second.keys() >= set(_PAD)
    return [
        *(offset, offset, round(second.get("since_s", 0) * 100)),
        *(INDEX[second["state"]], BASES[basis], acted),
        *(round(second[state] * 100) for state in STATES),
        setting_of(cues, second.get("attention", Attention.UNKNOWN), acted and reported),
        said_of(second[axis] for axis in _PAD) if told else NOTHING_SAID,
    ]


def _began(time: datetime, offset_s: float, zone: tzinfo | None) -> datetime:
    """A time without a zone is on the observers' clock."""
    if time.tzinfo is None:
        time = time.replace(tzinfo=zone) if zone else time.astimezone()
        time = time.replace(tzinfo=timezone(time.utcoffset() or timedelta(), "local"))
    return time - timedelta(seconds=offset_s)


def evidence_among(columns: Container[str]) -> list[str]:
    return [
        name
        for row, labels in rows_fed().items()
        for part in (*labels, "quality", "age_s", "lasted_s")
        if (name := f"{row}_{part}") in columns
    ]


def _read_seconds(
    path: Path, drafts: Drafts, zone: tzinfo | None, evidence_only: bool
) -> Iterator[None]:
    with open_seconds(path) as table:
        evidence, last = evidence_among(table.columns), None
        for second in table.seconds:
            names = (
                second["subject"],
                second["lesson"],
                *map(second.get, table.groups, repeat("")),
            )
            if names != last:
                key, last = (names[0], names[1].removeprefix(LESSON_PREFIX)), names
                draft = drafts[key] = drafts.get(key) or LessonDraft(path, evidence)
                draft.add_groups(zip(table.groups, names[2:], strict=True))
            try:
                draft.rows.fromlist(_row(_UNSENSED | second if evidence_only else second))
                if draft.began is None and "time" in second:
                    draft.began = _began(second["time"], second["offset_s"], zone)
            except (KeyError, OverflowError, ValueError) as error:
                where = f"{path}: {names[1]} at {second['offset_s']:g} s"
                missing = isinstance(error, KeyError)
                cause = f"{error.args[0]} is missing" if missing else "a time is out of range"
                raise InputError(f"{where}: {cause}") from error
            draft.add_evidence(map(second.get, evidence, repeat(math.nan)))
            yield


def _finished(drafts: Drafts) -> Iterator[RecordedLesson]:
    for key in sorted(drafts):
        yield drafts.pop(key).finish(*key)


def _distinct(found: list[tuple[Path, RecordedLesson]]) -> list[RecordedLesson]:
    """Two tables may each have a lesson 'ada'. They become 'week1/ada' and 'week2/ada'."""
    kept: list[tuple[Path, RecordedLesson]] = []
    for path, lesson in found:
        if not any(lesson.repeats(other) for _, other in kept):
            kept.append((path, lesson))
    if len(kept) == 1:
        return [kept[0][1]]
    stems_differ = len({path.stem for path, _ in kept}) == len(kept)
    return [
        replace(each, lesson=f"{path.stem if stems_differ else path.with_suffix('')}/{each.lesson}")
        for path, each in kept
    ]


def read_lessons(
    paths: Sequence[Path],
    zone: tzinfo | None = None,
    watch: Callable[[Iterator[None]], Iterable[None]] = iter,
    evidence_only: bool = False,
) -> list[RecordedLesson]:
    """Reads any mix of files, in any order. `watch` can wrap the rows in a progress bar.

    Where a lesson is in a table of seconds and among the events, the table's rows are used.
    With `evidence_only`, every file is a table of seconds, which need not have the events' columns.
    """
    events: Drafts = {}
    seconds: dict[tuple[str, str], list[tuple[Path, RecordedLesson]]] = defaultdict(list)

    def rows() -> Iterator[None]:
        for path in paths:
            require_file(path)
            if is_log(path) and not evidence_only:
                yield from _read_events(path, events)
            elif evidence_only or path.suffix.lower() == ".parquet" or holds_seconds(path):
                drafts: Drafts = {}
                yield from _read_seconds(path, drafts, zone, evidence_only)
                videos = videos_of(path)
                for lesson in _finished(drafts):
                    video, begins_s = videos.get(lesson.lesson, ("", 0.0))
                    lesson = replace(lesson, video=(stem_of(video), begins_s))
                    seconds[lesson.subject, lesson.lesson].append((path, lesson))
            else:
                yield from read_export(path, events)

    for _ in watch(rows()):
        pass
    lessons = {(each.subject, each.lesson): each for each in _finished(events)}
    for found in seconds.values():
        for each in _distinct(found):
            if other := lessons.get((each.subject, each.lesson)):
                groups = {**other.groups, **each.groups}
                each = replace(each, groups=groups, began=other.began or each.began)
            lessons[each.subject, each.lesson] = each
    if any(
        (each.rows[each.rows[:, BASIS] == REPORTED, SAID] < 0).any() for each in lessons.values()
    ):
        log.warning(
            "what learners said is missing, so a report counts as its nearest state, and sad as "
            "bored; keep the columns said, pleasure, arousal and dominance"
        )
    return [lessons[key] for key in sorted(lessons)]
