"""The sense service: it has the sensors, and speaks only to the uplink's socket."""

import ctypes
import logging
import math
import resource
import select
import socket
import sys
import time
from collections.abc import Callable

from affectd.common.wakeup import Wakeup
from affectd.sensors.drivers import make_sensor
from affectd.sensors.live.panel import Panel
from affectd.sensors.rig import Rig
from affectd.unit.config import Config
from affectd.unit.engine.engine import Engine
from affectd.unit.link import Answer, BrokerContact, Downward, Health, Link, Order, Stored
from affectd.unit.sense.dispatcher import SenseDispatcher
from affectd.unit.supervisor import Supervisor

log = logging.getLogger(__name__)

_LONGEST_WAIT_S = 4.0
_UNSETTLED_WAIT_S = 0.1
_PAUSED_WAIT_S = 0.5  # a lease or the lesson may run out meanwhile
_READS_AT_ONCE = 100
_CONNECT_S = 0.04
_RESEND_S = 1.0
_STORED_WITHIN_S = 0.1
_CLOSE_S = 2.0
_START_TOGETHER_S = 10.0
_M_ARENA_MAX = -8  # from glibc's malloc.h


def configured_rig(config: Config, panel: Panel | None = None) -> Rig:
    """The sensors that are fitted and lawful. A barred one is never even constructed."""
    if config.barred:
        log.warning("live sensors stay closed: %s", config.law.objection)
    lawful = {kind: device for kind, device in config.fitted.items() if kind not in config.barred}
    sensors = [make_sensor(kind, device) for kind, device in lawful.items()]
    live = all(device.driver != "recording" for device in lawful.values())
    return Rig(sensors, config.barred, panel, live=live)


def check_models(config: Config, rig: Rig) -> None:
    """A missing model or a bad state table stops the service now, not the first lesson."""
    Engine("check", config, {kind for sensor in rig.sensors for kind in sensor.kinds})


class SenseService:
    def __init__(self, config: Config, rig: Rig | None = None, *, replay: bool = False) -> None:
        """Without a rig, it takes the configured sensors, light and button."""
        self._supervisor = Supervisor()
        rig = rig or configured_rig(config, Panel(config.panel, config.unit.pause_path))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold frames and sound
        if sys.platform == "linux":  # each thread would otherwise keep spare memory of its own
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
        check_models(config, rig)
        self.lessons = SenseDispatcher(config, rig, replay=replay)
        self._rig, self.wakeup = rig, rig.wakeup
        self._path = config.unit.socket_path
        self._link: Link | None = None
        self._told: Health | None = None
        self._sent_s = -math.inf
        self._complain_at_s = time.monotonic() + _START_TOGETHER_S

    @property
    def linked(self) -> bool:
        return self._link is not None and self._link.open

    def serve(self, until: Callable[[], bool], longest_wait_s: float = _LONGEST_WAIT_S) -> None:
        """Runs until `until()` is true. Ring `wakeup` to have it check at once."""
        while not until():
            if not self.linked:
                self._connect()
            self.lessons.step()
            if not self._rig.hung:
                self._supervisor.made_progress(self.lessons.phase)
            if self._link and self.linked:
                self._hand_over(self._link)
            link = self._link if self.linked else None
            sources: list[Wakeup | Link] = [self.wakeup, link] if link else [self.wakeup]
            readable = select.select(sources, [], [], min(longest_wait_s, self._wait_s()))[0]
            if self.wakeup in readable:
                self.wakeup.clear()
            if link and link in readable:
                self._listen(link)

    def _wait_s(self) -> float:
        if self.lessons.current and self._rig.is_open:
            return self.lessons.current.wait_s
        # Health comes last: a sensor that has closed since the last step announces nothing.
        unsettled = self._rig.running or self.lessons.waiting or not self.linked
        if unsettled or self.lessons.health != self._told:
            return _UNSETTLED_WAIT_S
        return _PAUSED_WAIT_S if self.lessons.current else math.inf

    def close(self) -> None:
        """Ends the lesson, and hands over what is waiting if the uplink is there to take it."""
        self.lessons.end()
        self._rig.close(_CLOSE_S)
        deadline_s = time.monotonic() + _CLOSE_S
        self.serve(
            lambda: not (self.lessons.waiting and self.linked and time.monotonic() < deadline_s)
        )
        if self._link:
            self._link.close()

    def _connect(self) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(_CONNECT_S)
        try:
            connection.connect(str(self._path))
        except OSError as error:
            connection.close()
            if time.monotonic() > self._complain_at_s:
                log.warning("%s: %s; is the uplink running?", self._path, error.strerror or error)
                self._complain_at_s = math.inf
            return
        self._complain_at_s = 0.0
        self._link, self._told, self._sent_s = Link(connection, Downward), None, -math.inf

    def _hand_over(self, link: Link) -> None:
        """Sends the health and all waiting events: at one a step, a slow unit would fall behind."""
        if (health := self.lessons.health) != self._told:
            link.send(health)
            self._told = health
        # One at a time, and again until it is stored: order and every seq survive a restart.
        while self.lessons.waiting and time.monotonic() - self._sent_s > _RESEND_S:
            link.send(self.lessons.next_waiting())
            self._sent_s = time.monotonic()
            more = len(self.lessons.waiting) > 1 and link.open
            if more and select.select([link], [], [], _STORED_WITHIN_S)[0]:
                self._listen(link)

    def _listen(self, link: Link) -> None:
        """Reads all that is there before it acts, so that a stop comes before any reopening."""
        orders = []
        for _ in range(_READS_AT_ONCE):
            for message in link.receive():
                waiting = self.lessons.waiting
                match message:
                    case Order(command):
                        orders.append(command)
                    case BrokerContact(until_s, twin):
                        self.lessons.note_contact(until_s, twin)
                        self._told = None  # the answer shows the uplink that we are alive
                    case Stored(lesson, seq) if waiting and waiting[0].gist[1:] == (lesson, seq):
                        waiting.popleft()
                        self._sent_s = -math.inf
            if not (link.open and select.select([link], [], [], 0)[0]):
                break
        for reply in self.lessons.obey_all(orders):
            link.send(Answer(reply))
