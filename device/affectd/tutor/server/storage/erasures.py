"""Who is being erased, and how far each unit's card has got with that.

Erasures are numbered, and each card has one number: the last erasure that it has confirmed. So
what is stored grows with learners plus cards.
"""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

from affectd.protocol.status import SIMULATED_CARD
from affectd.protocol.topics import Address
from affectd.tutor.server.storage.writes import PendingWrites

UNNAMED_CARD = ""  # that of a unit of the first release, whose status names none


class Erasure(NamedTuple):
    """With `only_pilot`, the learner's history and self-reports stay."""

    number: int
    subject: str
    only_pilot: bool = False


class Erasures:
    """`listed` is in order. `unwiped` are those whose history has yet to be deleted here."""

    def __init__(self, db: sqlite3.Connection, writes: PendingWrites) -> None:
        self._writes = writes
        rows = db.execute("SELECT number, subject, only_pilot, wiped FROM erasures ORDER BY number")
        found = {Erasure(n, subject, bool(only)): wiped for n, subject, only, wiped in rows}
        self.listed = list(found)
        self.unwiped = {each for each, wiped in found.items() if not wiped}
        self.cards: dict[Address, dict[str, int]] = {}
        for site, unit, card, confirmed in db.execute("SELECT * FROM cards"):
            self.cards.setdefault(Address(site, unit), {})[card] = confirmed
        self._last = max([0, *self._confirmed(), *(each.number for each in self.listed)])

    def _confirmed(self) -> list[int]:
        return [number for cards in self.cards.values() for number in cards.values()]

    def _save(self, erasure: Erasure, *, wiped: bool) -> None:
        sql = "REPLACE INTO erasures (number, subject, only_pilot, wiped) VALUES (?, ?, ?, ?)"
        self._writes.add(erasure, sql, *erasure, wiped)

    def add(self, subject: str, *, only_pilot: bool = False) -> None:
        self._last += 1
        self.listed.append(erasure := Erasure(self._last, subject, only_pilot))
        self.unwiped.add(erasure)
        self._save(erasure, wiped=False)

    def wiped(self, erasures: Iterable[Erasure]) -> None:
        for erasure in erasures:
            self.unwiped.discard(erasure)
            self._save(erasure, wiped=True)

    def owed(self, unit: Address, card: str, at_most: int | None = None) -> list[Erasure]:
        """The erasures that this card has yet to confirm, oldest first."""
        confirmed = self.cards.get(unit, {}).get(card, self._last)
        first = bisect_right(self.listed, confirmed, key=itemgetter(0))
        return self.listed[first : at_most and first + at_most]

    def _set(self, unit: Address, card: str, confirmed: int) -> None:
        self.cards.setdefault(unit, {})[card] = confirmed
        if card != SIMULATED_CARD:
            sql = "REPLACE INTO cards VALUES (?, ?, ?, ?)"
            self._writes.add(("card", unit, card), sql, *unit, card, confirmed)

    def confirm(self, unit: Address, card: str, number: int) -> None:
        if number > self.cards.get(unit, {}).get(card, number):
            self._set(unit, card, number)

    def note_card(self, unit: Address, card: str) -> None:
        """Adds a card. One that is new here may still know a learner who is being erased."""
        if card not in self.cards.get(unit, {}):
            # An update gives the same card a name. While it owes anything, that is not assumed.
            if card != SIMULATED_CARD and not self.owed(unit, UNNAMED_CARD, 1):
                self.drop_card(unit, UNNAMED_CARD)
            self._set(unit, card, 0)

    def drop_card(self, unit: Address, card: str) -> None:
        """No erasure waits for it any more."""
        if self.cards.get(unit, {}).pop(card, None) is not None and card != SIMULATED_CARD:
            sql = "DELETE FROM cards WHERE (site, unit, card) = (?, ?, ?)"
            self._writes.add(("card", unit, card), sql, *unit, card)

    def take_finished(self) -> list[str]:
        """Unlists the erasures that are done everywhere, and returns their pseudonyms."""
        if not self.listed:
            return []
        done = min([self._last, *self._confirmed(), *(e.number - 1 for e in self.unwiped)])
        count = bisect_right(self.listed, done, key=itemgetter(0))
        finished, self.listed = self.listed[:count], self.listed[count:]
        for each in finished:
            self._writes.add(each, "DELETE FROM erasures WHERE number = ?", each.number)
        return [each.subject for each in finished]

    def waiting(self, named: int) -> tuple[dict[str, list[Address]], int]:
        """For each pseudonym, up to `named` of the units that it waits for; and how many units
        any erasure waits for."""
        last = self.listed[-1].number if self.listed else 0
        behind = sorted((min(c.values(), default=last), unit) for unit, c in self.cards.items())
        found = {
            subject: units
            for number, subject, _ in self.listed
            if (units := [unit for confirmed, unit in behind[:named] if confirmed < number])
        }
        return found, sum(confirmed < last for confirmed, _ in behind)
