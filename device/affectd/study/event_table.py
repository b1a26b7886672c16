"""The tutor's CSV export of events, also after a spreadsheet has saved it again.

A school year is millions of rows, so the file is streamed, and each distinct cell is parsed once.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from operator import call, itemgetter
from pathlib import Path

from affectd.common import tables
from affectd.common.sheets import TableError
from affectd.common.tables import LESSON_PREFIX
from affectd.protocol.labels import STATES, Attention, Basis, State
from affectd.study import recorded
from affectd.study.observers.times import DAY_S, read_stamp
from affectd.study.recorded import BASIS, NOTHING_SAID, OFFSET, REPORTED, Drafts, LessonDraft
from affectd.tutor.feedback.feelings import WORDS

log = logging.getLogger(__name__)

SPREADSHEET_ROWS = 1_048_576
_NEEDED = ("lesson", "subject", "seq", "offset_s", "since_s", "state", "basis", "acted", *STATES)
_SETTING, _PAD = ("cues", "attention", "imagined"), ("pleasure", "arousal", "dominance")
_CLOCK = ("time", "local_time")
_UNUSED = ("unit", "expression", "learning_emotion", "confidence", "local_date")
_COLUMNS = {
    name: (name.replace("_", ""),)
    for name in (*_NEEDED, *_SETTING, *_PAD, "said", *_CLOCK, *_UNUSED)
}
_YES = {"yes": 1, "y": 1, "true": 1, "1": 1, "no": 0, "n": 0, "false": 0, "0": 0}
_ZONE_STEP_S = 900


def _scaled(scale: int, most: float) -> Callable[[str], int]:
    @lru_cache(maxsize=200_000)
    def parse(cell: str) -> int:
        if (value := tables.number(cell)) > most:
            raise ValueError(f"is over {most:,}")
        return round(value * scale)

    return parse


def _one_of(codes: Mapping[str, int]) -> Callable[[str], int]:
    @lru_cache(maxsize=100)
    def parse(cell: str) -> int:
        if (code := codes.get(cell.strip().lower().replace(" ", "_"))) is None:
            raise ValueError(f"is none of {', '.join(codes)}")
        return code

    return parse


@lru_cache(maxsize=100_000)
def _name(cell: str) -> str:
    if not (name := cell.strip()) or "\N{REPLACEMENT CHARACTER}" in name:
        raise ValueError("names nobody; fill it in on every row")
    return tables.unguarded(name)


def _indices(labels: type[State | Basis]) -> dict[str, int]:
    return {label: index for index, label in enumerate(labels)}


@lru_cache(maxsize=4096)
def _setting(cues: str, attention: str, imagined: str) -> int:
    facing = attention.strip().lower().replace(" ", "_")
    return recorded.setting_of(
        tuple(cues.lower().split()),
        facing if facing in tuple(Attention) else Attention.UNKNOWN,
        bool(_YES.get(imagined.strip().lower())),
    )


@lru_cache(maxsize=4096)
def _said(word: str, *axes: str) -> int:
    """The report's point, from its word or else from its axes."""
    if point := WORDS.get(word.strip().lower()):
        return recorded.said_of(point)
    with suppress(ValueError):
        signed = (axis.strip().replace("\N{MINUS SIGN}", "-") for axis in axes)
        return recorded.said_of(
            tables.number(axis.strip("-()")) * (-1 if axis.startswith(("-", "(")) else 1)
            for axis in signed
        )
    return NOTHING_SAID


def _began(offset: int, utc: str, local: str) -> datetime | None:
    """When the lesson began, in the zone of the export's local times."""
    try:
        time = datetime.fromisoformat(utc.strip())
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        with suppress(ValueError):
            ahead_s = read_stamp(local).seconds - (time.hour * 3600 + time.minute * 60)
            ahead_s = (ahead_s + 10.5 * 3600) % DAY_S - 10.5 * 3600  # from Hawaii to New Zealand
            ahead = timedelta(seconds=round(ahead_s / _ZONE_STEP_S) * _ZONE_STEP_S)
            time = time.astimezone(timezone(ahead, "local"))
        return time - timedelta(seconds=offset / 100)
    except (ValueError, OverflowError):
        return None


def _explain(cells: tuple[str, ...], parsers: list[Callable[[str], object]]) -> str:
    for column, cell, parse in zip(_NEEDED, cells, parsers, strict=True):
        try:
            parse(cell)
        except ValueError as error:
            return f"{column}: {cell[:40]!r} {error}"
    raise AssertionError


def read_export(path: Path, drafts: Drafts) -> Iterator[None]:
    """Adds each row to its lesson's draft, and yields after it. Other columns are groups."""
    seconds, share = _scaled(100, 1_000_000), _scaled(100, 1)
    labels = [_one_of(_indices(State)), _one_of(_indices(Basis)), _one_of(_YES)]
    numbers = [_scaled(1, 2**31 - 1), seconds, seconds, *labels, *[share] * len(STATES)]
    line, last, clocks = 0, None, dict[LessonDraft, tuple[str, str]]()
    with path.open("rb") as file, tables.naming(path):
        table = tables.find_table(file, _COLUMNS, _NEEDED)
        if not table.places.keys() >= set(_NEEDED):
            raise TableError(f"no header row with the columns {', '.join(_NEEDED)}")
        tables.note_other_sheets(path, table)
        width = len(table.headings)
        groups = {
            at: " ".join(heading.split())
            for at, heading in enumerate(table.headings)
            if at not in table.places.values() and heading.strip()
        }
        # A column that is missing is read from the empty cell that each row gets at its end.
        pick, setting, said, clock = (
            itemgetter(*(table.places.get(name, -1) for name in names))
            for names in (_NEEDED, _SETTING, ("said", *_PAD), _CLOCK)
        )
        whose = itemgetter(table.places["subject"], table.places["lesson"], *groups)
        for line, cells in table.rows:
            cells.extend([""] * max(1, width + 1 - len(cells)))
            chosen = pick(cells)
            try:
                row = list(map(call, numbers, chosen[2:]))
                if (names := whose(cells)) != last:
                    key = _name(names[0]), _name(names[1]).removeprefix(LESSON_PREFIX)
                    draft = drafts[key] = drafts.get(key) or LessonDraft(path)
                    draft.add_groups(
                        zip(groups.values(), map(tables.unguarded, names[2:]), strict=True)
                    )
                    last = names
            except ValueError:
                if any(map(str.strip, chosen)):
                    raise TableError(_explain(chosen, [_name, _name, *numbers]), line) from None
                continue
            row.append(_setting(*setting(cells)))
            row.append(_said(*said(cells)) if row[BASIS] == REPORTED else NOTHING_SAID)
            draft.rows.fromlist(row)
            if row[OFFSET] > draft.timed_at:
                draft.timed_at, clocks[draft] = row[OFFSET], clock(cells)
            yield
    for draft, cells_of_clock in clocks.items():
        draft.began = _began(draft.timed_at, *cells_of_clock) or draft.began
    if line == SPREADSHEET_ROWS:
        log.warning("%s: as long as a spreadsheet can be, so its end may have been cut off", path)
