"""The XDF container, in which the Lab Streaming Layer records several streams side by side.

pyxdf would hold a whole stream in memory, and needs a newer NumPy than a unit has.
"""

import gzip
import struct
import zlib
from array import array
from bisect import bisect
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

MAGIC = b"XDF:"
_HEADER, _SAMPLES, _CLOCK, _FOOTER = 2, 3, 4, 6
_BOUNDARY = bytes.fromhex("43a546dccbf5410fb30ed5467383cbe4")  # written every few seconds
_MAX_CHUNK_BYTES, _MAX_STREAMS, _MAX_CHANNELS = 2**26, 1000, 4096
_TYPES = {"int8": "i1", "int16": "<i2", "int32": "<i4", "int64": "<i8"}
_TYPES |= {"float32": "<f4", "double64": "<f8"}
_SAME_CLOCK_S = 60.0


class XdfChunk(NamedTuple):
    tag: int
    stream: int
    at: int
    content: bytes


@dataclass(eq=False)
class XdfStream:
    """A stream's header, and where in the file its clock was compared with the recorder's."""

    id: int
    info: ElementTree.Element
    has_samples: bool = False
    has_footer: bool = False
    clock_at: list[int] = field(default_factory=list)
    clocks_s: list[tuple[float, float]] = field(default_factory=list)  # the time, and the offset

    def text(self, tag: str) -> str:
        return self.info.findtext(tag, "").strip()

    @property
    def rate_hz(self) -> float:
        return float(self.text("nominal_srate").replace(",", ".") or 0)

    @property
    def width(self) -> int:
        return int(self.text("channel_count"))

    @property
    def is_numeric(self) -> bool:
        return self.text("channel_format") in _TYPES and 0 < self.width <= _MAX_CHANNELS

    def channels(self, tag: str) -> list[str]:
        """One field of each channel's description, or '' where there is none."""
        found = [each.findtext(tag, "").strip() for each in self.info.iterfind("desc/channels/*")]
        return (found + [""] * self.width)[: self.width]

    def clock_offset_s(self, at: int, time_s: float) -> float:
        """What turns a stamp into the recorder's time. The sender's clock may have restarted."""
        place = bisect(self.clock_at, at)
        around = self.clocks_s[max(0, place - 3) : place + 3]
        if not around:
            return 0.0
        nearest_s = min(around, key=lambda clock: abs(clock[0] - time_s))[0]
        return median(s for then_s, s in around if abs(then_s - nearest_s) < _SAME_CLOCK_S)


def is_xdf(path: Path, head: bytes) -> bool:
    return head.startswith(MAGIC) or path.name.lower().endswith((".xdfz", ".xdf.gz"))


def _skip_damage(file: IO[bytes] | gzip.GzipFile) -> bool:
    """Moves past the next boundary. False if the file has no other."""
    tail = b""
    while block := file.read(2**20):
        if (at := (tail + block).find(_BOUNDARY)) >= 0:
            file.seek(at + len(_BOUNDARY) - len(tail + block), 1)
            return True
        tail = block[1 - len(_BOUNDARY) :]
    return False


class XdfFile:
    """Reads the headers at once, and samples as a stream. `whole` is false after any damage."""

    def __init__(self, path: Path) -> None:
        self._path, self.whole, found = path, True, dict[int, XdfStream]()
        for chunk in self._chunks(()):
            if chunk.tag == _HEADER and len(found) < _MAX_STREAMS:
                info = ElementTree.fromstring(chunk.content.decode(errors="replace"))
                found[chunk.stream] = XdfStream(chunk.stream, info)
            elif stream := found.get(chunk.stream):
                stream.has_samples |= chunk.tag == _SAMPLES
                stream.has_footer |= chunk.tag == _FOOTER
                clock = struct.unpack_from("<dd", chunk.content) if chunk.tag == _CLOCK else None
                if clock and np.isfinite(clock).all():
                    stream.clock_at.append(chunk.at)
                    stream.clocks_s.append(clock)
        self.streams = list(found.values())

    def _chunks(self, with_samples: Collection[int]) -> Iterator[XdfChunk]:
        """Yields each chunk. The samples of streams that are not asked for are left unread."""
        with self._path.open("rb") as raw:
            zipped = raw.read(len(MAGIC)) != MAGIC
            raw.seek(0)
            file = gzip.GzipFile(fileobj=raw) if zipped else raw
            try:
                if file.read(len(MAGIC)) != MAGIC:
                    raise ValueError("it does not begin as one")
                while lead := file.read(1):
                    if chunk := self._chunk(file, lead[0], with_samples):
                        yield chunk
                    else:
                        self.whole = False
                        if not _skip_damage(file):
                            return
            except (EOFError, zlib.error):
                self.whole = False

    @staticmethod
    def _chunk(
        file: IO[bytes] | gzip.GzipFile, lead: int, with_samples: Collection[int]
    ) -> XdfChunk | None:
        if lead not in (1, 4, 8):
            return None
        size, head = int.from_bytes(file.read(lead), "little") - 6, file.read(6)
        if not 0 <= size < 2**32 or len(head) < 6:
            return None
        tag, stream = struct.unpack("<HI", head)
        if tag in (_HEADER, _CLOCK) or (tag == _SAMPLES and stream in with_samples):
            content = file.read(min(size, _MAX_CHUNK_BYTES))
            # Samples that were cut off are still of use.
            usable = len(content) == size or (tag == _SAMPLES and size <= _MAX_CHUNK_BYTES)
            return XdfChunk(tag, stream, file.tell(), content) if usable else None
        file.seek(size, 1)
        return XdfChunk(tag, stream, file.tell(), b"")

    def samples(
        self, stream: XdfStream, count: int
    ) -> Iterator[tuple[NDArray[np.float64], NDArray[Any]]]:
        """Yields times on the recorder's clock and samples x channels, `count` at a time."""
        kind = np.dtype(_TYPES[stream.text("channel_format")])
        size, step_s = kind.itemsize * stream.width, 1 / stream.rate_hz if stream.rate_hz else 0
        times_s, values, time_s = array("d"), bytearray(), 0.0

        def taken() -> tuple[NDArray[np.float64], NDArray[Any]]:
            found = np.array(times_s), np.frombuffer(bytes(values), kind).reshape(-1, stream.width)
            del times_s[:], values[:]
            return found

        for chunk in self._chunks([stream.id]):
            if not (chunk.tag == _SAMPLES and chunk.stream == stream.id and chunk.content):
                continue
            content, at, offset_s = chunk.content, 1 + chunk.content[0], None
            for _ in range(int.from_bytes(content[1:at], "little")):
                stamped = content[at] if at < len(content) else -1
                at += 1 + stamped + size
                if stamped not in (0, 8) or at > len(content):
                    self.whole = False
                    break
                # A sample without a stamp follows the one before it at the nominal rate.
                time_s += step_s
                if stamped:
                    (time_s,) = struct.unpack_from("<d", content, at - size - 8)
                if offset_s is None:
                    offset_s = stream.clock_offset_s(chunk.at, time_s)
                times_s.append(time_s + offset_s)
                values += content[at - size : at]
                if len(times_s) >= count:
                    yield taken()
        if times_s:
            yield taken()
