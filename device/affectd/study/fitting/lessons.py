"""Reads the lessons to fit on, and joins labels to them."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path

import numpy as np

from affectd.common.errors import InputError
from affectd.common.files import require_file
from affectd.cues.catalogue import rows_fed
from affectd.fusion.table import StateTable
from affectd.study.event_log import is_log
from affectd.study.fitting.examples import VotedLesson, labelled
from affectd.study.fitting.hearing import Columns, hear, rows_in
from affectd.study.labels import Label, LessonSpan
from affectd.study.lesson_files import evidence_among, read_lessons
from affectd.study.pilot import spans_in
from affectd.study.recorded import ACTED, OFFSET, RecordedLesson
from affectd.study.table_reader import open_seconds

log = logging.getLogger(__name__)

Tabled = Mapping[tuple[str, str], Columns]
"""By subject and lesson."""

_MOST_ROUNDED = 1.05  # what a row's probabilities may add up to


def _has_evidence(path: Path) -> bool:
    require_file(path)
    if is_log(path):
        return False
    with open_seconds(path) as table:
        if strays := [name for name in table.groups if name.split("_")[0].lower() in rows_fed()]:
            log.warning("%s: no cue gives these, so they are not used: %s", path, ", ".join(strays))
        return bool(evidence_among(table.columns))


def _columns(lesson: RecordedLesson, source: str) -> Columns:
    offset_s, evidence = lesson.rows[:, OFFSET] / 100, lesson.evidence
    for row, labels in rows_fed().items():
        said = [evidence[name] for label in labels if (name := f"{row}_{label}") in evidence]
        if said and (totals := np.nansum(said, axis=0)).max() > _MOST_ROUNDED:
            raise InputError(
                f"{source}: {lesson.lesson} at {offset_s[totals.argmax()]:g} s: the probabilities "
                f"of {row} add up to {totals.max():.2f}, which is over 1"
            )
    return {**evidence, "offset_s": offset_s, "acted": lesson.rows[:, ACTED] > 0}


def _with_reports(span: LessonSpan, logged: Sequence[LessonSpan]) -> LessonSpan:
    """Takes a learner's reports from the logged lesson of the same id, or else by the clock."""
    if same := [each for each in logged if each.lesson == span.lesson]:
        return replace(span, reports=same[0].reports, began=span.began or same[0].began)
    moved = [
        (at_s + (each.began - span.began).total_seconds(), said)
        for each in logged
        if each.began and span.began
        for at_s, said in each.reports
    ]
    inside = [report for report in moved if 0 <= report[0] <= span.length_s]
    return replace(span, reports=inside or span.reports)


def read_study(
    paths: Sequence[Path],
    event_files: Sequence[Path] = (),
    zone: tzinfo | None = None,
    watch: Callable[[Iterator[None]], Iterable[None]] = iter,
) -> tuple[Tabled, list[LessonSpan]]:
    """Returns the lessons' columns, and what labels are matched by.

    A file among `paths` that has no evidence counts as a file of events, for its self-reports.
    """
    if not (tables := [path for path in paths if _has_evidence(path)]):
        raise InputError(
            f"{paths[0]}: no column of evidence, such as face_happy; "
            "'affectd analyze --table' writes a table that has them"
        )
    source = str(tables[0]) + " and the other tables" * (len(tables) > 1)
    if not (lessons := read_lessons(tables, zone, watch, evidence_only=True)):
        raise InputError(f"{source}: no rows under the headings")
    logged = defaultdict(list)
    for span in spans_in([*event_files, *(path for path in paths if path not in tables)]):
        logged[span.subject].append(span)
    return (
        {(each.subject, each.lesson): _columns(each, source) for each in lessons},
        [_with_reports(each.span(), logged[each.subject]) for each in lessons],
    )


def with_labels(table: StateTable, tabled: Tabled, labels: Iterable[Label]) -> list[VotedLesson]:
    """Returns the lessons that have labels, as fusion hears them, or none if it hears nothing."""
    grouped = defaultdict(list)
    for label in labels:
        grouped[label.subject, label.lesson].append(label)
    if not (rows := rows_in(table, [tabled[key] for key in grouped])):
        return []
    found = (
        labelled(hear(table, rows, tabled[key]), tabled[key], grouped[key])
        for key in sorted(grouped)
    )
    return [lesson for lesson in found if lesson]
