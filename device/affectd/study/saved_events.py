"""Tries feedback rules on saved events, for `affectd rules`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from affectd.common.errors import AffectdError
from affectd.common.files import require_file
from affectd.common.resources import IS_LIGHT, NEEDS_WHOLE
from affectd.protocol.commands import Outcome
from affectd.protocol.events import Event
from affectd.protocol.topics import Address
from affectd.study.event_log import is_log, read_log
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.feedback.rules import Action, Advisor, Rules


def events_in(paths: Iterable[Path]) -> Iterator[Event]:
    """Yields a log's events in the order written, and then the tables' by lesson and time."""
    saved = []
    for path in paths:
        require_file(path)
        if is_log(path):
            yield from read_log(path)
        elif IS_LIGHT:
            raise AffectdError(f"{path}: reading a table {NEEDS_WHOLE}")
        else:
            saved.append(path)
    if saved:  # only tables need NumPy
        from affectd.study.lesson_files import read_lessons
        from affectd.study.rebuilt_events import events_of

        for lesson in read_lessons(saved):
            yield from events_of(lesson)


class RuleTrial:
    """Finds what the rules would have done. Every lesson gets the same task and outcomes."""

    def __init__(self, rules: Rules, outcomes: Sequence[Outcome], task: str | None) -> None:
        self.lessons: set[str] = set()
        self._advisor, self._outcomes, self._task = Advisor(rules), outcomes, task

    def actions(self, paths: Iterable[Path]) -> Iterator[Action]:
        for event in events_in(paths):
            if (lesson := event.data.lesson) not in self.lessons:
                self.lessons.add(lesson)
                self._advisor.task(lesson, None, self._task)
                for outcome in self._outcomes:
                    self._advisor.task(lesson, outcome, self._task)
            unit = Address(*event.source.split("/")[1:])
            if action := self._advisor.observe(Delivery(event, unit)):
                yield action
