"""Times as observers' tools write them: seconds, h:mm:ss, and clock times with a date or a zone."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import NamedTuple

DAY_S = 24 * 3600
_EPOCH_FROM_S, _EPOCH_TO_S = 1e9, 1e10  # the years 2001 to 2286
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d?([.,])\d{3}")  # any larger, and thousands would be over a day
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([ ,.'])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_DECIMAL = re.compile(r"[-+]?((?:\d+:)*\d*([.,])\d+)")
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
_CLOCK = re.compile(
    rf"(?:(?P<day>{_DATE})[T, ]+)?(?P<h>\d+):(?P<m>[0-5]?\d):(?P<s>[0-5]?\d(?:[.,]\d+)?) ?"
    r"(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>Z|UTC|GMT)? ?(?:(?P<zh>[-+][01]?\d):?(?P<zm>[0-5]\d)?)?",
    re.IGNORECASE,
)


class Stamp(NamedTuple):
    """A time as written. `seconds` counts from midnight, or else from the lesson's start.

    `clock` is True if it must be the first, False if it must be the second, and else None.
    """

    seconds: float
    clock: bool | None = None
    day: str = ""
    utc_offset_s: int | None = None


def decimal_mark(times: Iterable[str], separator: str) -> str:
    """Returns the mark that a table's times use for decimals, or '' if that cannot be told.

    1.254 and 1,254 do not show it. Spreadsheets that write decimal commas separate with semicolons.
    """
    numbers = (match for match in map(_DECIMAL.fullmatch, times) if match)
    marks = {match[2] for match in numbers if not _GROUPED.fullmatch(match[1])}
    if len(marks) == 1:
        return marks.pop()
    return "" if marks or separator == ";" else "."


def read_stamp(text: str, per_second: int = 1, decimals: str = ".") -> Stamp:
    """Reads a time, or raises ValueError with the cause.

    `per_second` is 1000 for milliseconds, and `decimals` is the table's `decimal_mark`.
    """
    text = " ".join(text.split())
    if not _NUMBER.fullmatch(text) and (thousands := _THOUSANDS.fullmatch(text)):
        text = text.replace(thousands[1], "")
    if _NUMBER.fullmatch(text):
        if (grouped := _GROUPED.fullmatch(text)) and grouped[1] != decimals:
            whole = text.replace(grouped[1], "")
            raise ValueError(f"is {text!r} decimals or thousands? Write {text}0 or {whole}")
        value = float(text.replace(",", "."))
        for seconds in (value, value / 1000):
            if _EPOCH_FROM_S <= seconds < _EPOCH_TO_S:
                if "e" in text.lower():
                    raise ValueError(f"{text!r} has lost its last digits; format it as a number")
                day = datetime.fromtimestamp(seconds, UTC).date().isoformat()
                return Stamp(seconds % DAY_S, True, day, 0)
        stamp = Stamp(value / per_second)
    elif match := _CLOCK.fullmatch(text):
        stamp = _clock_stamp(match)
    else:
        raise ValueError(f"{text[:40]!r} is no time; use seconds, or h:mm:ss")
    if stamp.seconds > DAY_S:
        raise ValueError("over a day; times count from the lesson's start")
    return stamp


def _clock_stamp(match: re.Match[str]) -> Stamp:
    hours = float(match["h"])
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"].lower() == "p")
    offset_s = 0 if match["utc"] else None
    if zone := match["zh"]:
        ahead_s = 3600 * abs(int(zone)) + 60 * int(match["zm"] or 0)
        offset_s = -ahead_s if zone.startswith("-") else ahead_s
    seconds = 3600 * hours + 60 * int(match["m"]) + float(match["s"].replace(",", "."))
    day = read_day(match["day"]) if match["day"] else ""
    clock = bool(day or match["half"]) or offset_s is not None
    return Stamp(seconds, clock or None, day, offset_s)


@lru_cache(maxsize=4096)
def read_day(text: str) -> str:
    """Checks a date, and drops any time after it."""
    match = re.match(rf"(?:{_DATE})(?!\d)", text)
    if not (match and (day_of(match[0], True) or day_of(match[0], False))):
        raise ValueError(f"{text[:40]!r} is no date; write it as 2027-01-31")
    return match[0]


@lru_cache(maxsize=4096)
def day_of(text: str, day_first: bool) -> date | None:
    """The date, or None if there is no such day. 4/1/2027 is in January if `day_first`."""
    parts = re.split(r"[-/.]", text)
    if len(parts[0]) < 4:
        parts = parts[::-1] if day_first else [parts[2], *parts[:2]]
    year, month, day = map(int, parts)
    try:
        return date(year if year > 99 else 2000 + year, month, day)
    except ValueError:
        return None
