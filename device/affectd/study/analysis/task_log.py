"""Reads a task log: a learning program's own table, or the tutor's export of tasks."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from operator import attrgetter
from pathlib import Path

from affectd.common import tables
from affectd.common.errors import InputError
from affectd.common.samples import TaskResult
from affectd.common.sheets import TableError
from affectd.protocol.commands import Outcome
from affectd.study.analysis import cells
from affectd.study.analysis.recording import MAX_OFFSET_S, Recording
from affectd.study.label_map import folded
from affectd.study.observers.times import decimal_mark, read_stamp

log = logging.getLogger(__name__)

_COLUMNS = {
    "outcome": ("outcome", "result", "correct"),
    "offset_s": ("offsets", "offset", "times", "ends", "seconds"),
    "time": ("time", "timestamp"),
    "time_on_task_s": ("timeontasks", "timeontask", "durations", "duration"),
    "subject": ("subject", "learner", "participant"),
    "lesson": ("lesson",),
    "local_date": ("localdate",),
    "local_time": ("localtime",),
}
_OUTCOMES = {
    **{outcome.value: outcome for outcome in Outcome},
    **dict.fromkeys(("correct", "true", "yes", "1"), Outcome.RIGHT),
    **dict.fromkeys(("incorrect", "false", "no", "0"), Outcome.WRONG),
    "skip": Outcome.SKIPPED,
}
_MOST_NAMED = 10
_SERIAL_DAY = re.compile(r"[45]\d{4}([.,]\d+)?")
_UNIX_TIME = re.compile(r"\d{10}")

_Entry = tuple[int, dict[str, str]]


class TaskLog:
    """One file of tasks, which may hold those of many learners and lessons.

    If the study's `subjects` are given, the log's others are named, since one may be a slip.
    """

    def __init__(self, path: Path, subjects: Collection[str] = ()) -> None:
        tables.require_small(path)
        self._path = path
        self._entries: dict[str, list[_Entry]] = defaultdict(list)
        with path.open("rb") as file, tables.naming(path):
            table = tables.find_table(file, _COLUMNS, ("outcome",))
            self._columns = table.places.keys()
            if "outcome" not in self._columns or not self._columns & {"offset_s", "time"}:
                raise TableError("no header row with the columns outcome, and offset_s or time")
            tables.note_other_sheets(path, table)
            for row in table.rows:
                if any((found := tables.cells_by_column(row, table.places)).values()):
                    if found.get("subject") == "":
                        raise TableError("the subject is empty; fill it in on every row", row[0])
                    subject = cells.name(found.get("subject", ""))
                    self._entries[folded(subject)].append((row[0], found))
        rows = (row for entries in self._entries.values() for _, row in entries)
        times = (row.get(key, "") for row in rows for key in ("offset_s", "time", "time_on_task_s"))
        self._decimals = decimal_mark(times, table.separator)
        if subjects and (others := self._entries.keys() - {"", *map(folded, subjects)}):
            named = ", ".join(repr(name[:40]) for name in sorted(others)[:_MOST_NAMED])
            more = ", ..." * (len(others) > _MOST_NAMED)
            log.warning("%s: passing over the tasks of %s%s: no such subject", path, named, more)

    def tasks_of(self, recording: Recording, *, only_one: bool) -> tuple[TaskResult, ...]:
        """Returns a recording's tasks in order. `only_one`: its learner has no other recording."""
        entries = self._entries[folded(recording.subject) if "subject" in self._columns else ""]
        start = recording.start if "time" in self._columns else None
        if not (start and "subject" in self._columns):  # together, these two tell the lesson
            entries = self._of_lesson(entries, recording, only_one)
        tasks, day_first = [], cells.day_first_in(row.get("time", "") for _, row in entries)
        with tables.naming(self._path):
            for line, row in entries:
                try:
                    tasks.append(_task(row, start, day_first, self._decimals))
                except ValueError as error:
                    raise TableError(str(error), line) from None
        kept = (task for task in tasks if 0 <= task.time_s <= MAX_OFFSET_S)
        return tuple(sorted(kept, key=attrgetter("time_s")))

    def _of_lesson(
        self, entries: Sequence[_Entry], recording: Recording, only_one: bool
    ) -> list[_Entry]:
        if "lesson" not in self._columns or not entries:
            return list(entries)
        lessons = defaultdict(list)
        for entry in entries:
            lessons[entry[1]["lesson"]].append(entry)
        for name, own in lessons.items():
            names = (name, name.removeprefix(tables.LESSON_PREFIX), f"{recording.subject}-{name}")
            if recording.lesson in names:
                return own
        if len(lessons) == 1 and only_one:
            return list(entries)
        raise InputError(
            f"{self._path}: cannot tell which of its lessons is {recording.lesson}; "
            "name the lesson as the log does, or use subjects and clock times"
        )


def _task(
    row: dict[str, str], start: datetime | None, day_first: bool | None, decimals: str
) -> TaskResult:
    if (outcome := _OUTCOMES.get(row["outcome"].lower())) is None:
        raise ValueError(f"{row['outcome'][:40]!r} is no outcome; use {', '.join(Outcome)}")
    spent = row.get("time_on_task_s", "")
    spent_s = None if cells.is_empty(spent) else cells.seconds(spent, decimals)
    if spent_s and spent_s < 0:
        raise ValueError("the time on task is below zero")
    return TaskResult(_offset_s(row, start, day_first, decimals), outcome, spent_s)


def _offset_s(
    row: dict[str, str], start: datetime | None, day_first: bool | None, decimals: str
) -> float:
    """The clock time is preferred, because a log's own offsets may count from another start."""
    offset, text = row.get("offset_s"), row.get("time", "")
    if _SERIAL_DAY.fullmatch(text) and (start or not offset):
        raise ValueError(f"{text!r} looks like a spreadsheet's day number; format it as a date")
    is_clock = ":" in text or _UNIX_TIME.match(text)
    if not (start and is_clock):
        if is_clock and not offset and read_stamp(text).clock:
            raise ValueError("the log has clock times, so give the recording's start")
        return cells.seconds(offset or text, decimals)
    dated = ":" not in text[:3]
    time = cells.clock_time(text, day_first) if dated else cells.on_day(read_stamp(text), start)
    if time.tzinfo and not start.tzinfo:
        if not (row.get("local_date") and row.get("local_time")):
            raise ValueError("the log's times have a zone, so give the recording's start one too")
        local = cells.clock_time(f"{row['local_date']} {row['local_time']}")
        time = local.replace(second=time.second, microsecond=time.microsecond)
    return (time.replace(tzinfo=time.tzinfo or start.tzinfo) - start).total_seconds()
