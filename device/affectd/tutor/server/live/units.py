"""What each unit last said of itself, and which cards it has had."""

from collections.abc import Callable
from dataclasses import dataclass

from affectd.protocol.status import SIMULATED_CARD, Alert, PausedBy, Phase, Status
from affectd.protocol.topics import Address
from affectd.tutor.server.storage.erasures import UNNAMED_CARD
from affectd.tutor.server.storage.school import School


@dataclass(frozen=True)
class UnitStatus:
    """A unit's status, and since when it has been online or offline in that phase."""

    status: Status
    since_s: float


class Units:
    def __init__(self, school: School, clock: Callable[[], float]) -> None:
        self.reports: dict[Address, UnitStatus] = {}
        self._buttons: dict[Address, bool] = {}
        self._school, self._clock = school, clock

    def status(self, unit: Address) -> Status | None:
        report = self.reports.get(unit)
        return report.status if report else None

    def online(self, unit: Address) -> bool:
        return unit in self.reports and self.reports[unit].status.online

    def has_button(self, unit: Address) -> bool:
        """Whether it had a pause button when it last said."""
        return self._buttons.get(unit, False)

    def paused_by(self, unit: Address, lesson_id: str) -> set[PausedBy]:
        """Why this lesson is paused, by the unit's status."""
        status = self.status(unit)
        if status is None or status.lesson is not Phase.PAUSED:
            return set()
        if status.terms is None:  # the first release tells only of its button
            return {PausedBy.BUTTON if Alert.PAUSED_BY_BUTTON in status.alerts else PausedBy.TUTOR}
        return set(status.paused_by) if status.terms.lesson == lesson_id else set()

    def note(self, unit: Address, status: Status) -> None:
        before, now_s, school = self.reports.get(unit), self._clock(), self._school
        phase = (status.online, status.lesson)
        same = before and (before.status.online, before.status.lesson) == phase
        self.reports[unit] = UnitStatus(status, before.since_s if before and same else now_s)
        if status.lesson:
            self._buttons[unit] = status.button or Alert.PAUSED_BY_BUTTON in status.alerts
        if status.card != SIMULATED_CARD or not status.online:
            school.erasures.drop_card(unit, SIMULATED_CARD)  # it has kept nothing
        if status.card == SIMULATED_CARD and not status.online:
            return
        if status.online or unit not in school.units:
            school.erasures.note_card(unit, status.card or UNNAMED_CARD)
            if status.card != SIMULATED_CARD or unit in school.retired:
                school.note_unit(unit)

    def absent_cards(self, unit: Address) -> list[str]:
        """The cards that this unit has had, and that are not connected now."""
        status = self.status(unit)
        present = (status.card or UNNAMED_CARD) if status and status.online else None
        return [card for card in self._school.erasures.cards.get(unit, ()) if card != present]

    def retire(self, unit: Address) -> None:
        """Stops waiting for the unit's absent cards. If it is offline, it also leaves the list."""
        for card in self.absent_cards(unit):
            self._school.erasures.drop_card(unit, card)
        if not self.online(unit):
            self.unlist(unit)

    def unlist(self, unit: Address) -> None:
        """Takes an offline unit off the list. It is back whenever an erasure waits for its card."""
        self._school.note_unit(unit, retired=True)
        for lesson_id in list(self._school.endings.get(unit, ())):
            self._school.confirm_end(unit, lesson_id)
