"""Reads the cells of study lists and task logs. A ValueError says what is wrong with one."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone

from affectd.common.tables import unguarded
from affectd.study.observers.times import Stamp, day_of, read_stamp

_WITHOUT_SECONDS = re.compile(r"^([^:]*[T, ]\d\d?:\d\d)(?![:\d])")
_SLASHED = re.compile(r"\s*(\d\d?)[-/](\d\d?)[-/]")
_NOTHING = ("", "-", "na", "n/a", "#n/a", "nan")


def is_empty(text: str) -> bool:
    """Whether a cell is empty, or says so as R and spreadsheets do."""
    return text.lower() in _NOTHING


def name(text: str) -> str:
    """Reads a name. A Mac may store 'ë' as two characters, which become one."""
    return unicodedata.normalize("NFC", unguarded(text))


def day_first_in(texts: Iterable[str]) -> bool | None:
    """Whether a column's dates have the day first, if one such as 31/01/2027 settles that."""
    pairs = [tuple(map(int, match.groups())) for match in map(_SLASHED.match, texts) if match]
    orders = {first > 12 for first, second in pairs if max(first, second) > 12}
    return orders.pop() if len(orders) == 1 else None


def seconds(text: str, decimals: str = ".") -> float:
    """Reads seconds or h:mm:ss, with or without a sign. `decimals` is the table's decimal mark."""
    text = text.strip().replace("\N{MINUS SIGN}", "-").removesuffix("s").removeprefix("+")
    unsigned = text.removeprefix("-")
    stamp = read_stamp("0" * unsigned.startswith((".", ",")) + unsigned, decimals=decimals)
    if stamp.clock:
        raise ValueError(f"{text!r} is a clock time; use seconds, or h:mm:ss")
    return stamp.seconds if unsigned == text else -stamp.seconds


def clock_time(text: str, day_first: bool | None = None) -> datetime:
    """Reads a date with a time of day. The result has a zone if the text has one."""
    advice = "write it as 2027-01-31 09:15:00, with +01:00 after it if you know the zone"
    try:
        stamp = read_stamp(_WITHOUT_SECONDS.sub(r"\1:00", text.strip()))
    except ValueError:
        stamp = Stamp(0)
    if not stamp.day:
        raise ValueError(f"{text[:40]!r} is no date with a time; {advice}")
    if "." in stamp.day:  # no country writes month.day.year
        day_first = True
    orders = (True, False) if day_first is None else (day_first,)
    days = {day for order in orders if (day := day_of(stamp.day, order))}
    if len(days) != 1:
        raise ValueError(f"in {text!r}, is the day or the month first? Please {advice}")
    return on_day(stamp, datetime.combine(days.pop(), datetime.min.time()))


def on_day(stamp: Stamp, day: datetime) -> datetime:
    """Returns the stamp's time of day on that day, in the stamp's own zone or in none."""
    ahead_s = stamp.utc_offset_s
    zone = None if ahead_s is None else timezone(timedelta(seconds=ahead_s))
    return datetime.combine(day, datetime.min.time(), zone) + timedelta(seconds=stamp.seconds)
