"""Reads JSON lines of events or xAPI statements, and hands them to a forwarder as they come."""

import codecs
import io
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from affectd.common.errors import InputError
from affectd.protocol.events import Event
from affectd.protocol.schema import UNREADABLE
from affectd.protocol.tolerant import TolerantDecoder
from affectd.tutor.client.forwarder import Forwarder
from affectd.tutor.client.spool import MAX_STATEMENT_BYTES, SpoolFullError, spool_row
from affectd.tutor.client.xapi import to_xapi

_READ_BYTES = 1 << 18
_FULL_WAIT_S = 0.5
_EVENT = TolerantDecoder(Event)


def _ready_lines(file: io.BufferedIOBase) -> Iterator[list[bytes]]:
    """Yields the whole lines that have arrived, so that a slow pipe holds none of them back."""
    rest = b""
    while chunk := file.read1(_READ_BYTES):
        lines = (rest + chunk).splitlines(keepends=True)
        rest = b"" if lines[-1].endswith(b"\n") else lines.pop()
        yield lines
        if len(rest) > MAX_STATEMENT_BYTES:
            break
    yield [rest]


def _statement(line: bytes, home_page: str | None) -> dict[str, Any]:
    if len(line) > MAX_STATEMENT_BYTES:
        raise InputError(f"a line has at most {MAX_STATEMENT_BYTES:,} bytes")
    try:
        found = msgspec.json.decode(line, type=dict[str, Any])
        event = _EVENT.decode(line) if "specversion" in found else None
    except UNREADABLE as error:
        raise InputError(
            f"not an event or a statement as one line of UTF-8 JSON: {error}"
        ) from None
    if event is None:
        spool_row(found)
        return found
    if home_page is None:
        raise InputError("an event needs --home-page, the system that gave out its pseudonym")
    return to_xapi(event, home_page)


def _add(forwarder: Forwarder, statements: list[dict[str, Any]]) -> None:
    """While the spool is full it waits, so that the rest stays with whoever writes the lines."""
    while statements:
        try:
            return forwarder.add(*statements)
        except SpoolFullError:
            if not forwarder.waiting:  # so no room will come
                raise
            time.sleep(_FULL_WAIT_S)
    return None


def forward_lines(
    file: io.BufferedIOBase, name: str, forwarder: Forwarder, home_page: str | None
) -> None:
    """Spools every line. A bad one raises InputError, once those before it are spooled."""
    number = 0
    for lines in _ready_lines(file):
        statements = []
        for raw in lines:
            number += 1
            try:
                if line := raw.removeprefix(codecs.BOM_UTF8).strip():
                    statements.append(_statement(line, home_page))
            except InputError as error:
                _add(forwarder, statements)
                raise InputError(f"{name}, line {number}: {error}") from None
        _add(forwarder, statements)
