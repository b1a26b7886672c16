"""Finds the task outcomes that other programs have sent to units, and that the units have taken.

A unit never repeats an item's text, so it is read from the command. The unit's reply then says
whether the outcome counted.
"""

from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from affectd.protocol.commands import Reply, Started, TaskOutcome
from affectd.protocol.schema import UNREADABLE
from affectd.protocol.status import Status
from affectd.protocol.tolerant import TolerantDecoder
from affectd.protocol.topics import Address
from affectd.tutor.client.sequence import remember

OnTask = Callable[[Address, TaskOutcome], object]
_DECODER = TolerantDecoder(TaskOutcome)
_Key = tuple[Address, str | None]


class OverheardTasks:
    """Pairs commands with their replies, in either order, and calls `on_task` once for each.

    An outcome that names no lesson is given the one that its unit last told of.
    """

    def __init__(self, on_task: OnTask) -> None:
        self._on_task = on_task
        self._unanswered: OrderedDict[_Key, TaskOutcome] = OrderedDict()
        self._accepted: OrderedDict[_Key, str | None] = OrderedDict()  # with the lesson
        self._done: OrderedDict[_Key, datetime] = OrderedDict()  # some senders reuse their ids
        self._own: OrderedDict[_Key, None] = OrderedDict()
        self._lessons: OrderedDict[Address, str | None] = OrderedDict()

    def pass_over(self, unit: Address, task: TaskOutcome) -> None:
        """Marks a command as this client's own."""
        remember(self._own, (unit, task.id), None)

    def hear_status(self, unit: Address, status: Status) -> None:
        remember(self._lessons, unit, status.terms.lesson if status.terms else None)

    def hear_command(self, unit: Address, payload: bytes) -> None:
        if b"task_outcome" in payload:  # nearly all are renewals, which are not worth decoding
            with suppress(*UNREADABLE):
                self._hear_task(unit, _DECODER.decode(payload))

    def _hear_task(self, unit: Address, task: TaskOutcome) -> None:
        if (key := (unit, task.id)) in self._own or self._done.get(key) == task.sent_at:
            return
        self._done.pop(key, None)
        full = replace(self._unanswered.get(key, task), sent_at=task.sent_at)
        # What was cut down to suit an older unit still counts in full.
        remember(self._unanswered, key, full if full.simplified() == task else task)
        self._pair(key)

    def hear_reply(self, unit: Address, reply: Reply) -> None:
        key = unit, reply.id
        if isinstance(reply.result, Started):
            remember(self._lessons, unit, reply.result.lesson)
        elif reply.ok and reply.result is None and not (key in self._done or key in self._own):
            remember(self._accepted, key, self._lessons.get(unit))
            self._pair(key)

    def _pair(self, key: _Key) -> None:
        if key in self._accepted and key in self._unanswered:
            lesson, task = self._accepted.pop(key), self._unanswered.pop(key)
            remember(self._done, key, task.sent_at)
            self._on_task(key[0], replace(task, lesson=task.lesson or lesson))
