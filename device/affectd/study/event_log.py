"""Reads a log of events, and tells it from a table. It needs no NumPy."""

import codecs
import logging
from collections.abc import Iterator
from pathlib import Path

from affectd.common import tables
from affectd.common.errors import InputError
from affectd.protocol.events import Event
from affectd.protocol.schema import UNREADABLE
from affectd.protocol.tolerant import TolerantDecoder

log = logging.getLogger(__name__)

_MAX_LINE = 4096


def _is_table(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(tables.HEAD_CHARACTERS).lstrip(b"\xef\xbb\xbf \r\n").lower()
    named = path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".ods")
    return not head.startswith(b"{") and (named or b"offset" in head)


def is_log(path: Path) -> bool:
    return not (_is_table(path) or path.suffix.lower() == ".parquet")


def read_log(path: Path) -> Iterator[Event]:
    """Yields the events of 'affectd watch --json'. A line that a crash cut off is passed over.

    Such a line is the last, or the next run has written on after it. A power cut may leave zeros.
    """
    decoder, events = TolerantDecoder(Event), 0
    with path.open("rb") as file:
        lines = iter(lambda: file.readline(_MAX_LINE), b"")
        for number, whole in enumerate(lines, 1):
            line = whole.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\n\0")
            try:
                event = decoder.decode(line) if line else None
            except UNREADABLE as error:
                event = _after_a_cut(line, decoder)
                begun = b'{"specversion"'.startswith(line[:14].rstrip(b"\0"))
                unfinished = begun and line.count(b"{") > line.count(b"}")
                if not (event or (events and unfinished)):
                    raise InputError(
                        f"{path}:{number}: not an event as 'affectd watch --json' prints it "
                        f"({error})"
                    ) from error
                log.warning("%s:%d: an event is cut off; using the whole ones", path, number)
            if event:
                events += 1
                yield event


def _after_a_cut(line: bytes, decoder: TolerantDecoder[Event]) -> Event | None:
    """The whole event that follows the start of another on one line."""
    try:
        at = line.rindex(b'{"specversion"', 1)
        return decoder.decode(line[at:]) if line.startswith(b"{") else None
    except (ValueError, *UNREADABLE):
        return None
