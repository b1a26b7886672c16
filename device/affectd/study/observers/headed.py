"""Observers' tables with headings: spans, point observations, and BORIS's two exports."""

import re
from collections.abc import Iterator
from pathlib import Path

from affectd.common.sheets import TableError
from affectd.common.tables import Table, cells_by_column, letters
from affectd.study.label_map import LabelMap, plain
from affectd.study.observers.marks import Mark, Whose, stem_of
from affectd.study.observers.times import DAY_S, Stamp, decimal_mark, read_day, read_stamp

_MS = ("ms", "msec", "milliseconds")


def _headings(*names: str) -> tuple[str, ...]:
    """Adds the units that a time's heading may name, as in 'Start (s)' or 'Begin - ss.msec'."""
    units = ("s", "sec", "seconds", "ssmsec", "hhmmssms", "hhmmss", *_MS, "")
    return tuple(name + unit for unit in units for name in names)


COLUMNS = {
    "start": _headings("start", "begin", "starttime", "begintime", "onset"),
    "end": _headings("end", "endtime", "stop", "stoptime"),
    "duration": _headings("duration"),
    "offset": _headings("offset"),
    "time": (*_headings("time", "timestamp"), "datetime", "clocktime", "localtime", "clock"),
    "date": ("date", "localdate", "day"),
    "state": ("state", "affect", "emotion", "label", "annotation", "behavior", "behaviour", "code"),
    "lesson": ("lesson", "lessonid"),
    "subject": tuple(
        name + end
        for name in ("subject", "learner", "participant", "student")
        for end in ("", "id")
    ),
    "rater": ("rater", "annotator", "observer", "coder", "raterid", "observerid", "coderid"),
    "tier": ("tier",),
    # The rest are BORIS's.
    "observation": ("observationid",),
    "status": ("behaviortype", "status"),
    "media": ("mediafilename", "mediafilepath", "mediafile", "source"),
    "shift": ("timeoffsets",),
}
_TIMES = ("start", "end", "duration", "offset", "time")
_NOBODY = "no focal subject"


def is_complete(table: Table) -> bool:
    has = table.places.keys()
    return "state" in has and bool(
        has & {"time", "offset"} or ("start" in has and has & {"end", "duration"})
    )


class HeadedTable:
    """Turns a table's rows into marks."""

    def __init__(self, path: Path, table: Table, label_map: LabelMap) -> None:
        self._path, self._table, self._map = path, table, label_map
        names = [letters(heading) for heading in table.headings]
        self._modifiers = [at for at, name in enumerate(names) if name.startswith("modifier")]
        self._in_ms = {
            key
            for key, at in table.places.items()
            if re.search(r"(?i)(?<![.a-z])(ms|msec|milliseconds)\W*$|[a-z]Ms$", table.headings[at])
            and not names[at].endswith(("ssms", "ssmsec"))
        }
        # BORIS before version 8 writes what holds for the whole observation above the table.
        stated = {letters(cells[0]): cells[1].strip() for _, cells in table.title if len(cells) > 1}
        self._stated = {
            key: stated[name]
            for key in ("observation", "shift", "rater")
            for name in COLUMNS[key]
            if stated.get(name) and "status" in table.places
        }
        self._boris = "observation" in {*table.places, *self._stated}
        # BORIS adds a column for each of a project's own variables, whatever they are called.
        self._places = dict(table.places)
        if self._boris and "behavior" in names:
            self._places["state"] = names.index("behavior")
        if self._boris and (own := [n for n in names if n in COLUMNS["subject"][1:]]):
            self._places["participant"] = names.index(own[0])
        self._rows = list(table.rows)
        timed = [at for key, at in table.places.items() if key in _TIMES]
        times = (cells[at].strip() for _, cells in self._rows for at in timed if at < len(cells))
        self._decimals = decimal_mark(times, table.separator)

    def marks(self, own: tuple[str, ...]) -> Iterator[Mark]:
        begun: dict[tuple[Whose, str, str], Mark] = {}
        for line, cells in self._rows:
            if not "".join(cells).strip() or cells == self._table.headings:
                continue
            row = self._stated | cells_by_column((line, cells), self._places)
            try:
                mark = self._mark(f"{self._path}:{line}", row, self._word(row, cells), own)
            except ValueError as error:
                raise TableError(str(error), line) from error
            status = row.get("status", "").upper() if mark.end is None else ""
            key = (
                mark.whose._replace(hints=mark.whose.hints[:1], media=()),
                mark.rater,
                plain(mark.word),
            )
            if status == "START":
                if key in begun:
                    raise TableError(f"{mark.word[:40]!r} starts again before its STOP", line)
                begun[key] = mark
            elif status == "STOP":
                if key not in begun:
                    raise TableError(f"{mark.word[:40]!r} has a STOP and no START", line)
                yield begun.pop(key)._replace(end=mark.start)
            else:
                yield mark
        for mark in begun.values():  # nothing says how long it lasted
            yield mark._replace(word=f"{mark.word} (START without a STOP)")

    def _word(self, row: dict[str, str], cells: list[str]) -> str:
        """The label, or else the modifier that names a state, as in 'affect' with 'bored'."""
        if self._map.state(row["state"]) is not None:
            return row["state"]
        modifiers = (w for at in self._modifiers if at < len(cells) for w in cells[at].split("|"))
        return next((word for word in modifiers if self._map.names_a_state([word])), row["state"])

    def _mark(self, where: str, row: dict[str, str], word: str, own: tuple[str, ...]) -> Mark:
        subject = row.get("subject", "")
        if self._boris:
            subject = "" if subject.lower() == _NOBODY else subject
        else:
            for key in row.keys() & {"subject", "lesson", "rater", "tier"}:
                if not row[key]:  # a merged cell, perhaps, which cannot be told from a slip
                    raise ValueError(f"the {key} is empty; fill it in on every row")
        part, video = row.get("observation") or row.get("tier", ""), stem_of(row.get("media", ""))
        # BORIS has added the observation's time offset to the video's times.
        shift = re.fullmatch(r"-?\d{1,5}(\.\d+)?", row.get("shift", "").replace(",", "."))
        media = ((video, -float(shift[0]) if shift else 0.0),) if video else ()
        hints = (part, row.get("participant", ""), video, *own)
        whose = Whose(subject, row.get("lesson", ""), hints, media)
        rater = row.get("rater") or f"{self._path}:{part}".removesuffix(":")
        return Mark(where, whose, rater, *self._times(row), word)

    def _stamp(self, row: dict[str, str], key: str) -> Stamp:
        text, decimals = row[key], self._decimals
        if self._boris:  # it writes three decimals, and never groups thousands
            text, decimals = text.replace(",", "."), "."
            if text.startswith("-"):  # after a negative time offset
                return Stamp(-read_stamp(text[1:]).seconds, False)
        stamp = read_stamp(text, 1000 if key in self._in_ms else 1, decimals)
        if row.get("date") and not stamp.day and ":" in text and key != "duration":
            return stamp._replace(day=read_day(row["date"]))
        return stamp

    def _times(self, row: dict[str, str]) -> tuple[Stamp, Stamp | None]:
        ends = [key for key in ("end", "offset", "duration") if key in row]
        if "start" in row and ends:
            first = "start"
        elif row.get("offset") or "time" not in row:
            return self._stamp(row, "offset")._replace(clock=False), None
        else:
            first, ends = "time", ["duration"] if row.get("duration") else []
        start = self._stamp(row, first)
        if not ends or row.get("status", "").upper() == "POINT":
            return start, None
        end = self._stamp(row, ends[0])
        if ends[0] == "duration":
            until = start._replace(seconds=start.seconds + end.seconds)
            return start, until if end.seconds else None
        if self._boris and start == end:
            return start, None
        if start.day != end.day:  # over midnight
            end = end._replace(seconds=end.seconds + DAY_S)
        return start, end
