"""The server's parts, put together, and the loops that keep them going."""

import asyncio
import hashlib
import logging
import math
import secrets
import socket
import sqlite3
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from affectd.common.retention import RetentionClock
from affectd.mqtt.settings import BrokerSettings
from affectd.tutor.client.client import AsyncClient
from affectd.tutor.feedback.rules import Advisor, load_rules
from affectd.tutor.server.live.classroom import Classroom
from affectd.tutor.server.live.conductor import Conductor
from affectd.tutor.server.live.forwarding import start_forwarding, start_webhook
from affectd.tutor.server.live.holding import Holding
from affectd.tutor.server.live.messenger import Messenger
from affectd.tutor.server.live.programs import ProgramWatch
from affectd.tutor.server.live.site_units import SiteUnits
from affectd.tutor.server.live.tasks import TaskIntake
from affectd.tutor.server.settings import Settings
from affectd.tutor.server.storage.accounts import Accounts, Attempts
from affectd.tutor.server.storage.archive import Archive
from affectd.tutor.server.storage.audit import Audit
from affectd.tutor.server.storage.folder_lock import locked
from affectd.tutor.server.storage.help_calls import HelpCalls
from affectd.tutor.server.storage.history import History
from affectd.tutor.server.storage.library import Library
from affectd.tutor.server.storage.observations import Observations
from affectd.tutor.server.storage.school import School
from affectd.tutor.server.storage.tablets import Tablets
from affectd.tutor.server.storage.tokens import Tokens

log = logging.getLogger(__name__)

_STEP_S = 1.0
_RECONCILE_EVERY_S, _RECONCILE_A_CROWD_EVERY_S = 0.25, 1.0
# Events are acknowledged after each write. On MQTT 3.1.1 a broker sends only 20 before that.
_WRITE_EVERY_S = {"5": 0.5, "3.1.1": 0.02}
_WIPE_EVERY_S = 30.0  # only after a crash or a failure; each try rewrites the history
_EXPIRE_EVERY_S = 3600.0
_TOGETHER_S = 0.03
_PAGES_AT_ONCE = 4
_FAULT_S = 45.0  # outlasts the wait between two tries, and between two events


class Hub:
    def __init__(self, settings: Settings, broker: BrokerSettings, site: str, stack: ExitStack):
        """Opens the server's files. `stack` closes them."""
        self.settings, folder = settings, settings.storage.folder
        advisor = Advisor(load_rules(settings.feedback.rules))
        stack.enter_context(locked(folder))
        last_run_s = max((path.stat().st_mtime for path in folder.glob("*.sqlite")), default=None)
        self._retention = RetentionClock(folder / "history.clock", last_run_s)
        self.library = stack.enter_context(closing(Library(folder, settings.practice.scripts)))
        self.accounts = stack.enter_context(closing(Accounts(folder)))
        self.audit = stack.enter_context(closing(Audit(folder, self._retention.stamp_s)))
        self.school = stack.enter_context(closing(School(folder)))
        stored = stack.enter_context(closing(Archive(folder / "history.sqlite")))
        unstored = stack.enter_context(closing(Archive(None)))
        webhook = self.forwarding = None
        if url := settings.feedback.webhook:
            webhook = start_webhook(url, settings, self.school)
            stack.callback(webhook.close)
        if settings.xapi:
            self.forwarding = start_forwarding(settings.xapi, stored, self.school)
            stack.callback(self.forwarding.close)
        self.tablets = stack.enter_context(closing(Tablets(folder)))
        self.room = Classroom(
            *(self.school, stored, unstored, advisor, webhook),
            retention_s=self._retention.stamp_s,
            calls=stack.enter_context(closing(HelpCalls(folder))),
            observations=stack.enter_context(closing(Observations(folder))),
        )
        self.tokens = stack.enter_context(closing(Tokens(folder)))
        self.programs = ProgramWatch(self.tokens, self.room, settings.api.idle_s)
        self.holding = Holding(self.school, stored)
        self.site_units = SiteUnits(settings.storage.unit_list, self.room)
        self.events_heard = 0
        # The same after a restart, so that the broker hands over what came meanwhile.
        identity = hashlib.sha256(repr((socket.gethostname(), folder.resolve(), site)).encode())
        session = f"tutor-{identity.hexdigest()[:12]}"
        # At boot the broker may come up after us, and a withdrawal must not wait for it.
        self.client = AsyncClient(broker, site, session=session, wait=False, manual_ack=True)
        self.messenger = Messenger(self.client, self.room)
        self.tasks = TaskIntake(self.messenger, self.room)
        self.conductor = Conductor(self.messenger, self.room, settings.lessons.lease_s)
        self.attempts, self.hashing = Attempts(), asyncio.Semaphore(2)
        self.setup_code = None if self.accounts.names() else secrets.token_urlsafe(24)
        self.stopping = False
        self._page_turns = asyncio.Semaphore(_PAGES_AT_ONCE)
        self._fault, self._fault_s = "", -math.inf

    @property
    def fault(self) -> str:
        return self._fault if time.monotonic() - self._fault_s < _FAULT_S else ""

    @contextmanager
    def _despite_the_disk(self) -> Iterator[None]:
        """Turns a failure of the disk into a warning on the teacher's page."""
        try:
            yield
        except sqlite3.Error as error:
            if not self.fault:
                log.error("%s: %s", self.settings.storage.folder, error)
            self._fault, self._fault_s = str(error), time.monotonic()

    def save_lessons(self) -> None:
        with self._despite_the_disk():
            self.school.flush()
            self.room.calls.flush()

    async def save_together(self) -> None:
        """Writes the lessons and the record of access, along with other requests of this moment.

        Each commit holds up the renewal of leases, so a whole class must not make one each.
        """
        await asyncio.sleep(_TOGETHER_S)
        self.save_lessons()
        with self._despite_the_disk():
            self.audit.flush()

    async def wait_for_a_turn(self) -> None:
        """Lets only a few learners' pages be answered in each turn of the event loop.

        Events get a fixed share of each turn, and a renewal or a report needs several turns. A
        turn that answered every waiting page would hold them all up on a server that is busy.
        """
        async with self._page_turns:
            await asyncio.sleep(0)

    async def _follow_events(self) -> None:
        async for delivery in self.client.events():
            self.room.on_event(delivery)
            self.events_heard += 1

    async def _follow_statuses(self) -> None:
        async for unit, status in self.client.statuses():
            self.room.on_status(unit, status)
            self.messenger.reconcile([unit])

    async def _sweep(self) -> None:
        if self.client.connected:  # otherwise silence says nothing about a unit
            self.room.sweep()
        self.room.tidy_calls()
        self.site_units.follow()
        self.school.finish_erasures(self.room.retention_s())
        self.school.flush()
        self.room.calls.flush()

    async def _watch_programs(self) -> None:
        self.programs.sweep()

    async def _keep_observations(self) -> None:
        self.room.observations.keep_only(self.school.may_keep_observations)
        self.room.observations.flush()

    async def _keep_audit(self) -> None:
        self.audit.keep_only(self.school.learners.keys() | self.school.held.learners.keys())
        self.audit.flush()

    async def _reconcile(self) -> None:
        """Looks at every unit, for renewals and repeats. What a person asks for never waits."""
        while True:
            with self._despite_the_disk():
                self.messenger.reconcile()
            every_s = _RECONCILE_A_CROWD_EVERY_S if self.room.crowded else _RECONCILE_EVERY_S
            await asyncio.sleep(min(every_s, self.settings.lessons.lease_s / 8))

    async def _write(self) -> None:
        self.client.ack(*await self.room.write())

    async def _expire(self) -> None:
        days = self.settings.storage.retention_days
        if count := await self.room.stored.call(History.expire, self._retention.cutoff_s(days)):
            log.info("deleted %d lessons that were older than %d days", count, days)
        self.room.observations.expire(self._retention.cutoff_s(days))
        self.holding.forget_overdue(self._retention.cutoff_s(0))
        await self.holding.settle(self._retention.cutoff_s(days))
        await self.conductor.wipe()
        self.school.tidy(self._retention.cutoff_s(0))
        self.audit.expire(self._retention.cutoff_s(self.settings.storage.audit_days))

    async def _repeat(self, job: Callable[[], Awaitable[None]], every_s: float) -> None:
        while True:
            with self._despite_the_disk():
                await job()
            await asyncio.sleep(every_s)

    async def work(self) -> None:
        """Runs until cancelled."""
        self.tasks.overhear(self.client)
        with self._despite_the_disk():
            still_open = [lesson.record.id for lesson in self.room.lessons.values()]
            await self.room.stored.call(History.close_all_but, still_open)
        await asyncio.gather(
            self._follow_events(),
            self._follow_statuses(),
            self._repeat(self.conductor.wipe, _WIPE_EVERY_S),
            self._repeat(self._expire, _EXPIRE_EVERY_S),
            self._repeat(self._sweep, _STEP_S),
            self._repeat(self._watch_programs, _STEP_S),
            self._repeat(self.holding.settle, _STEP_S),
            self._repeat(self._keep_audit, _STEP_S),
            self._repeat(self._keep_observations, _STEP_S),
            self._reconcile(),
            self._repeat(self._write, _WRITE_EVERY_S[self.client.broker.protocol]),
        )

    def stop(self) -> None:
        """Lets go of the pages that are waiting for news."""
        self.stopping = True
        self.room.feed.wake_readers()
        for lesson in self.room.lessons.values():
            lesson.changed()
