"""The tutor's CSV export of events, also after a spreadsheet has saved it again.

A school year is millions of rows, so the file is streamed, and each distinct cell is parsed once.
"""

import logging
from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import call, itemgetter
from pathlib import Path
from typing import NamedTuple

from affectd.common import tables
from affectd.common.errors import InputError
from affectd.common.tables import LESSON_PREFIX
from affectd.protocol.labels import STATES, Basis, State

log = logging.getLogger(__name__)

SPREADSHEET_ROWS = 1_048_576
_NEEDED = ("lesson", "subject", "seq", "offset_s", "since_s", "state", "basis", "acted", *STATES)
_OTHERS = (
    *("class", "unit", "time", "expression", "attention", "cues", "learning_emotion"),
    *("confidence", "pleasure", "arousal", "dominance", "local_date", "local_time"),
    *("imagined", "said"),
)
_COLUMNS = {name: (name.replace("_", ""),) for name in (*_NEEDED, *_OTHERS)}
_STATES = {state.value: index for index, state in enumerate(State)}
_ACTED = {"yes": 1, "y": 1, "true": 1, "1": 1, "no": 0, "n": 0, "false": 0, "0": 0}
BASES = {basis.value: index for index, basis in enumerate(Basis)}


class EventRow(NamedTuple):
    """One event. `row` is seq, offset, since, state, basis, acted, and the five probabilities.

    Times and probabilities are in hundredths.
    """

    lesson: str
    subject: str
    row: tuple[int, ...]


def _scaled(scale: int, most: float) -> Callable[[str], int]:
    @lru_cache(maxsize=200_000)
    def parse(cell: str) -> int:
        if (value := tables.number(cell)) > most:
            raise ValueError(f"is over {most:,}")
        return round(value * scale)

    return parse


def _one_of(codes: dict[str, int]) -> Callable[[str], int]:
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
    return name


def _explain(
    where: str, cells: tuple[str, ...], parsers: list[Callable[[str], object]]
) -> InputError:
    for column, cell, parse in zip(_NEEDED, cells, parsers, strict=True):
        try:
            parse(cell)
        except ValueError as error:
            return InputError(f"{where}: {column}: {cell[:40]!r} {error}")
    raise AssertionError


def is_table(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(tables.HEAD_CHARACTERS).lstrip(b"\xef\xbb\xbf \r\n").lower()
    named = path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".ods")
    return not head.startswith(b"{") and (named or b"offset" in head)


def read_table(path: Path) -> Iterator[EventRow]:
    seconds, share = _scaled(100, 1_000_000), _scaled(100, 1)
    labels = [_one_of(_STATES), _one_of(BASES), _one_of(_ACTED)]
    numbers = [_scaled(1, 2**31 - 1), seconds, seconds, *labels, *[share] * len(STATES)]
    line = 0
    with tables.open_table(path, _COLUMNS, _NEEDED) as (places, rows):
        pick, width = itemgetter(*(places[name] for name in _NEEDED)), max(places.values()) + 1
        for line, cells in rows:
            chosen = pick(cells if len(cells) >= width else cells + [""] * width)
            try:
                row = tuple(map(call, numbers, chosen[2:]))
                yield EventRow(_name(chosen[0]).removeprefix(LESSON_PREFIX), _name(chosen[1]), row)
            except ValueError:
                if any(map(str.strip, chosen)):
                    raise _explain(f"{path}:{line}", chosen, [_name, _name, *numbers]) from None
    if line == SPREADSHEET_ROWS:
        log.warning("%s: as long as a spreadsheet can be, so its end may have been cut off", path)
