"""Decides which `forget` to send a unit next, until its card has confirmed every erasure.

A card that owes more than fits in one command is asked for its census. It is then sent only the
learners that it may hold. The card itself answers, so this also covers lessons never seen here.
"""

from itertools import takewhile
from typing import Any, NamedTuple

from affectd.protocol.census import Census
from affectd.protocol.commands import MAX_FORGOTTEN, Forget, Reply
from affectd.protocol.status import Status
from affectd.protocol.topics import Address
from affectd.tutor.server.live.instruction import RETRY_S, Instruction
from affectd.tutor.server.storage.erasures import UNNAMED_CARD, Erasure
from affectd.tutor.server.storage.school import School

_ERASE_S = 30.0
_AT_ONCE = 100  # units, so that erasures leave room for renewals
_KEPT_FOR_URGENT = 50  # of those places


class _Shortlist(NamedTuple):
    """A card's census. It speaks for the erasures up to `newest`, which were ordered before it."""

    card: str
    newest: int
    census: Census


def _one_command(owed: list[Erasure], last: int, status: Status) -> tuple[list[Erasure], int]:
    """The first erasures that can share a `forget`, and the last that its success would confirm.

    `last` is what all of `owed` would confirm. A unit that is too old for a pilot has kept nothing
    for one. Whether it is too old shows only while its sense service runs.
    """
    if status.pilot is None:
        if status.lesson is None:
            last = next((each.number - 1 for each in owed if each.only_pilot), last)
        owed = [each for each in owed if not each.only_pilot]
    named = list(takewhile(lambda e: e.only_pilot == owed[0].only_pilot, owed[:MAX_FORGOTTEN]))
    return named, min([last, *(each.number - 1 for each in owed[len(named) :][:1])])


class Eraser:
    def __init__(self, school: School) -> None:
        self._school, self._erasures = school, school.erasures
        self._busy: set[Address] = set()
        self._again_s: dict[Address, float] = {}
        self._left_at_broker: dict[Address, int] = {}
        self._shortlists: dict[Address, _Shortlist] = {}

    def due(self, unit: Address, status: Status, now_s: float) -> list[Instruction]:
        # A unit that comes back holds its ended lesson's events for only a few seconds.
        urgent = unit in self._school.endings or unit in self._shortlists
        crowded = len(self._busy) >= _AT_ONCE - (0 if urgent else _KEPT_FOR_URGENT)
        if crowded or unit in self._busy or now_s < self._again_s.get(unit, now_s):
            return []
        named, last = self._next(unit, status)
        if not named:
            return []
        if not status.online:  # so that it publishes nothing of the lesson that has just ended
            if self._left_at_broker.get(unit) == named[-1].number:
                return []
            self._left_at_broker[unit] = named[-1].number
        self._busy.add(unit)
        newest, subjects = self._erasures.listed[-1].number, [each.subject for each in named]
        several = {"subjects": subjects, "card": status.card, "census": last < newest}
        several |= {"only_pilot": True} if named[0].only_pilot else {}
        arguments: dict[str, Any] = several if status.card else {"subject": subjects[0]}
        timeout_s = _ERASE_S if status.online else RETRY_S
        return [Instruction(unit, Forget, arguments, None, last, timeout_s, newest)]

    def _next(self, unit: Address, status: Status) -> tuple[list[Erasure], int]:
        """The erasures to name next, and the last one that their success would confirm."""
        card, shortlist = status.card or UNNAMED_CARD, self._shortlists.get(unit)
        if shortlist and shortlist.card == card:
            owed = [e for e in self._erasures.owed(unit, card) if e.number <= shortlist.newest]
            held = [each for each in owed if shortlist.census.may_hold(each.subject)]
            named, last = _one_command(held, shortlist.newest, status)
            if named:
                return named, last
            self._erasures.confirm(unit, card, last)
        self._shortlists.pop(unit, None)
        owed = self._erasures.owed(unit, card, MAX_FORGOTTEN if status.card else 1)
        named, last = _one_command(owed, owed[-1].number if owed else 0, status)
        if not named:
            self._erasures.confirm(unit, card, last)
        return named, last

    def answered(self, sent: Instruction, reply: Reply | None, now_s: float) -> None:
        unit, card = sent.unit, sent.arguments.get("card", UNNAMED_CARD)
        self._busy.discard(unit)
        if not (reply and reply.ok):
            self._again_s[unit] = now_s + RETRY_S
            return
        self._erasures.confirm(unit, card, sent.last_erasure)
        self._shortlists.pop(unit, None)
        if isinstance(reply.result, Census):
            self._shortlists[unit] = _Shortlist(card, sent.newest_erasure, reply.result)
