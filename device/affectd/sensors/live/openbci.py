"""A Cyton, with or without a Daisy, read through pyserial where BrainFlow cannot load."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import serial
from numpy.typing import NDArray

from affectd.common.errors import SensorError
from affectd.protocol.labels import SensorKind
from affectd.sensors.base import Clock, Samples
from affectd.sensors.montage import Montage
from affectd.settings.devices import EegDevice

PACKET_BYTES = 33
MICROVOLTS_PER_COUNT = 4.5e6 / 24 / (2**23 - 1)
_PACKET_RATE_HZ = 250
_INPUTS = 8
# The end byte's low half says what the six auxiliary bytes hold.
_PACKET = re.compile(rb"\xA0(.)(.{24}).{6}[\xC0-\xCF]", re.DOTALL)
_POLL_S = 0.5
_SILENT_S = 1.2
_ANSWER_S = 3.0


class PacketParser:
    """Turns the board's bytes into samples. Finds the next packet after noise or lost bytes."""

    def __init__(self, daisy: bool) -> None:
        self._daisy = daisy
        self._buffer = b""
        self._half: tuple[int, bytes] | None = None

    def parse(self, data: bytes) -> NDArray[np.float64]:
        """Returns the samples that these bytes complete, as channels x samples, in microvolts."""
        parts = _PACKET.split(self._buffer + data)  # noise, counter, inputs, noise, ...
        self._buffer, payloads = parts[-1][1 - PACKET_BYTES :], parts[2::3]
        if self._daisy:
            payloads = list(map(self._paired, b"".join(parts[1::3]), payloads))
        triples = np.frombuffer(b"".join(payloads), np.uint8).reshape(-1, 3)
        counts = (triples @ np.array([1 << 16, 1 << 8, 1]) ^ 1 << 23) - (1 << 23)
        microvolts: NDArray[np.float64] = counts * MICROVOLTS_PER_COUNT
        return microvolts.reshape(-1, _INPUTS * (1 + self._daisy)).T

    def _paired(self, counter: int, inputs: bytes) -> bytes:
        """Joins a Daisy's packets: an even one has inputs 9-16, and the next one has 1-8."""
        half, self._half = self._half, None if counter % 2 else (counter, inputs)
        return inputs + half[1] if half and counter == half[0] + 1 else b""


@contextmanager
def cyton_port(name: str, daisy: bool) -> Iterator[serial.Serial]:
    """Opens the dongle and resets the board. Raises SensorError unless it is the expected one."""
    try:
        with serial.Serial(
            name, 115_200, timeout=_ANSWER_S, write_timeout=_ANSWER_S, exclusive=True
        ) as port:
            try:
                _reset(port, daisy)
                yield port
            finally:
                with suppress(OSError):
                    port.write(b"s")
    except OSError as error:
        raise SensorError(f"cannot read the EEG dongle at {name}: {error}") from error


def _reset(port: serial.Serial, daisy: bool) -> None:
    def ask(command: bytes) -> bytes:
        port.write(command)
        answer = port.read_until(b"$$$")
        if not answer.endswith(b"$$$") or b"Failure" in answer:
            raise SensorError("the dongle is there, but the Cyton does not answer: is it on?")
        return answer

    port.write(b"s")  # it may still be streaming for a process that died
    # Packets look the same with and without a Daisy, so the wrong board would give wrong sites.
    has_daisy = b"On Daisy" in ask(b"v")
    if has_daisy and not daisy:
        raise SensorError('the Cyton has a Daisy: set board = "cyton_daisy"')
    if daisy and not has_daisy:
        raise SensorError('the Cyton has no Daisy: press it on firmly, or set board = "cyton"')
    ask(b"d")  # the default gain of 24


class OpenBciBoard:
    kinds = frozenset({SensorKind.EEG})
    backlog = 10

    def __init__(self, settings: EegDevice) -> None:
        self._settings = settings
        self._daisy = settings.board == "cyton_daisy"
        self._montage()

    def _montage(self) -> Montage:
        boards, source = 1 + self._daisy, f"eeg.board '{self._settings.board}'"
        return Montage(source, _INPUTS * boards, self._settings.channels, _PACKET_RATE_HZ / boards)

    def samples(self, clock: Clock) -> Samples:
        with cyton_port(self._settings.serial_port, self._daisy) as port:
            port.timeout = 0
            port.write(b"b")
            yield from self._stream(port, clock)

    def _stream(self, port: serial.Serial, clock: Clock) -> Samples:
        parser, montage = PacketParser(self._daisy), self._montage()
        deadline_s = clock.now_s() + _ANSWER_S
        while clock.wait(_POLL_S):
            # One read gives at most 4 KB, which is less than half a second.
            microvolts = parser.parse(b"".join(iter(lambda: port.read(1 << 16), b"")))
            if microvolts.size:
                deadline_s = clock.now_s() + _SILENT_S
                yield montage.block(microvolts[montage.rows], clock.now_s())
            elif clock.now_s() > deadline_s:
                raise SensorError("the EEG board sends no samples")
