"""A synthetic fleet, for load tests and for building a tutor without hardware.

Each unit has a connection of its own, as in a school. One thread drives them all.
"""

import heapq
import logging
import math
import resource
import selectors
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from affectd.common.errors import BrokerError, InputError
from affectd.mqtt.settings import SILENT, BrokerSettings, settings_of
from affectd.protocol.schema import checked_id
from affectd.protocol.topics import Address
from affectd.tutor.simulator.faults import checked_faults
from affectd.tutor.simulator.unit import SimulatedUnit

log = logging.getLogger(__name__)

MAX_UNITS = 20_000
PATIENCE_S = 60.0
_CONNECT_S, _GOODBYE_S = 10.0, 5.0
_CONNECTING_AT_ONCE = 50  # Mosquitto's listen queue holds 100
_SPARE_FILES = 256
_IDLE_S = 1.5  # between looks at a unit that has only to keep alive


def _make_room(units: int) -> None:
    """A shell usually allows 1,024 open files, and lets a process raise that itself."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    unlimited, wanted = hard == resource.RLIM_INFINITY, units + _SPARE_FILES
    if not unlimited and units + 16 > hard:
        raise InputError(f"{units} units need more than the {hard} open files of 'ulimit -Hn'")
    if 0 <= soft < wanted:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if unlimited else min(wanted, hard), hard)
        )


class Fleet:
    """Units sim-0001 and up. With `idle` they wait for lesson.start. The same seed gives the same
    states, as long as no command interferes. `logins` gives units their own, as a cluster wants."""

    def __init__(
        self,
        broker: BrokerSettings | str,
        units: int,
        *,
        site: str = "local",
        idle: bool = False,
        seed: int = 0,
        logins: Mapping[str, BrokerSettings] | None = None,
    ) -> None:
        if not 1 <= units <= MAX_UNITS:
            raise InputError(f"a fleet has 1 to {MAX_UNITS:,} units, not {units}")
        _make_room(units)
        self._broker, self._idle, site = settings_of(broker), idle, checked_id(site, "site")
        self.addresses = [Address(site, f"sim-{number:04}") for number in range(1, units + 1)]
        self._units = [
            SimulatedUnit((logins or {}).get(address.unit, self._broker), address, seed)
            for address in self.addresses
        ]
        self.online = threading.Event()  # every unit is connected, and has published its status
        self._stopping = False
        self._selector = selectors.DefaultSelector()  # epoll, which has no limit of 1,024
        self._watched: dict[int, tuple[object, int]] = {}
        self._agenda: list[tuple[float, int]] = []
        self._wake_s = [math.inf] * units
        self._fault = ""
        self._dialling: set[int] = set()
        self._waiting_to_dial: dict[int, None] = {}  # in order

    @property
    def sent(self) -> int:
        """The emotion events that the broker has acknowledged."""
        return sum(unit.sent for unit in self._units)

    def set_faults(self, unit: str, *faults: str) -> None:
        """Gives one unit these faults in place of its earlier ones. Safe from any thread."""
        found = [each for each in self._units if each.address.unit == unit]
        if not found:
            raise InputError(f"no unit {unit!r}: the last is {self.addresses[-1].unit}")
        found[0].lessons.faults = checked_faults(faults)

    def stop(self) -> None:
        """Ends `run` early. Safe from any thread, and from a signal handler."""
        self._stopping = True

    def run(self, seconds: float = math.inf) -> int:
        """Returns `sent` once the broker has every event. `seconds` begin when all are online."""
        with self._selector:
            try:
                self._connect()
                self._play(seconds)
                self._drain()
            finally:
                self._disconnect()
        if dropped := sum(unit.lessons.dropped for unit in self._units):
            log.warning("%d events were dropped from full outboxes", dropped)
        return self.sent

    def _connect(self) -> None:
        for first in range(0, len(self._units), _CONNECTING_AT_ONCE):
            batch = self._units[first : first + _CONNECTING_AT_ONCE]
            deadline_s = time.monotonic() + _CONNECT_S
            for index in range(first, first + len(batch)):
                self._step(index, False)
                self._check_start(batch, math.inf)
            while not (self._stopping or all(unit.announced for unit in batch)):
                self._turn()
                self._check_start(batch, deadline_s)
            if self._stopping:
                return

    def _check_start(self, batch: list[SimulatedUnit], deadline_s: float) -> None:
        fault = next(
            (unit.session.connection.fault for unit in batch if unit.session.connection.fault), ""
        )
        if fault or time.monotonic() > deadline_s:
            fault = fault or f"the broker at {self._broker} {SILENT}"
            if online := sum(unit.announced for unit in self._units):
                fault = f"with {online} units online, {fault}; is its 'ulimit -n' high enough?"
            raise BrokerError(fault)

    def _play(self, seconds: float) -> None:
        start_s = time.monotonic() + 0.05 + len(self._units) * 2e-4  # time enough for this loop
        for index, unit in enumerate(self._units):
            unit.lessons.stops_at_s = start_s + seconds
            if not (self._idle or self._stopping):
                unit.lessons.begin_own_lesson(start_s + index / len(self._units))
                self._plan(index)
        log.info("%d simulated units are online at %s", len(self._units), self._broker)
        self.online.set()
        while not self._stopping and time.monotonic() < start_s + seconds:
            self._turn()
        for unit in self._units:
            unit.lessons.stops_at_s = min(unit.lessons.stops_at_s, time.monotonic())

    def _drain(self) -> None:
        sent, progress_s = self.sent, time.monotonic()
        while any(unit.lessons.outbox or unit.lessons.due_s < math.inf for unit in self._units):
            self._turn()
            if self.sent > sent:
                sent, progress_s = self.sent, time.monotonic()
            elif time.monotonic() - progress_s > PATIENCE_S:
                left = sum(len(unit.lessons.outbox) for unit in self._units)
                raise BrokerError(
                    f"the broker took nothing for {PATIENCE_S:g} s; {left} events are lost"
                )

    def _disconnect(self) -> None:
        connections = [unit.session.connection for unit in self._units]
        for unit in self._units:
            unit.session.say_goodbye()
        deadline_s = time.monotonic() + _GOODBYE_S
        for connection in connections:
            while connection.ready and connection.socket and time.monotonic() < deadline_s:
                connection.step(True)
                if connection.socket:
                    time.sleep(0.001)
            connection.drop()

    def _turn(self) -> None:
        wait_s = min(0.05, self._agenda[0][0] - time.monotonic())
        for key, _ in self._selector.select(max(0, wait_s)):
            self._step(key.data, True)
        while self._waiting_to_dial and len(self._dialling) < _CONNECTING_AT_ONCE:
            del self._waiting_to_dial[index := next(iter(self._waiting_to_dial))]
            self._step(index, False)
        now_s = time.monotonic()
        while self._agenda[0][0] <= now_s:
            at_s, index = heapq.heappop(self._agenda)
            if at_s == self._wake_s[index]:  # otherwise an earlier entry has overtaken it
                self._wake_s[index] = math.inf
                self._step(index, False)

    def _step(self, index: int, readable: bool) -> None:
        unit = self._units[index]
        connection = unit.session.connection
        # Hundreds of handshakes in one process would starve each other, and every other unit.
        crowded = len(self._dialling) >= _CONNECTING_AT_ONCE and index not in self._dialling
        if crowded and connection.client is None:
            self._waiting_to_dial[index] = None
            return
        unit.step(readable)
        (self._dialling.add if connection.is_dialling else self._dialling.discard)(index)
        if unit.denied:
            raise BrokerError(f"{connection.fault}; it must let this login publish for any unit")
        if index == 0 and connection.fault != self._fault:  # one unit speaks for all
            self._fault = connection.fault
            if connection.sessions:
                log.warning("%s", self._fault or "connected again")
        watched, socket = self._watched.get(index), connection.socket
        if watched and watched[0] is not socket:
            self._selector.unregister(self._watched.pop(index)[1])
        if socket and index not in self._watched:
            self._selector.register(socket.fileno(), selectors.EVENT_READ, index)
            self._watched[index] = socket, socket.fileno()
        self._plan(index)

    def _plan(self, index: int) -> None:
        unit = self._units[index]
        connection_s = unit.session.connection.due_s
        at_s = min(
            unit.lessons.due_s, time.monotonic() + _IDLE_S if connection_s is None else connection_s
        )
        if at_s < self._wake_s[index]:
            self._wake_s[index] = at_s
            heapq.heappush(self._agenda, (at_s, index))


@contextmanager
def running(fleet: Fleet) -> Iterator[Fleet]:
    """Runs a fleet in a thread for as long as the block lasts. It is online on entry."""
    with ThreadPoolExecutor(1, "affectd-fleet") as thread:
        run = thread.submit(fleet.run)
        try:
            while not (fleet.online.wait(0.05) or run.done()):
                pass
            if run.done():
                run.result()
            yield fleet
        finally:
            fleet.stop()
        run.result()


def simulate(
    broker: BrokerSettings | str,
    units: int,
    seconds: float,
    *,
    site: str = "local",
    idle: bool = False,
    seed: int = 0,
) -> int:
    """Runs a fleet for this long, and returns how many emotion events it sent."""
    return Fleet(broker, units, site=site, idle=idle, seed=seed).run(seconds)
