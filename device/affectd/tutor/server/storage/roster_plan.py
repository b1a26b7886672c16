"""Works out whom each row of a roster file is about, and what loading it would change.

A row is someone's only if that is sure. Otherwise the teacher is asked, and until then the row is
left out. No row gives back a consent that was withdrawn, or adds a learner who was forgotten.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from affectd.tutor.server.storage import roster
from affectd.tutor.server.storage.name_hashes import NameHashes
from affectd.tutor.server.storage.names import class_key, id_key, name_words, ordered_name
from affectd.tutor.server.storage.namesakes import Namesakes
from affectd.tutor.server.storage.roster import Learner
from affectd.tutor.server.storage.roster_file import ListedLearner, twice

SAME, NEW, SKIP = "=same", "=new", "=skip"  # answers to a doubt, besides a pseudonym
FORGOTTEN = (
    "Someone with this name or ID was forgotten. "
    "If this is another learner, or they are back, use Add a learner."
)
NOT_MINE = "This learner is not in one of your classes."
NO_CLASS = "It names no class. Give one of yours above."


@dataclass
class Step:
    """What one row does. Without `after`, it is left out: for the reason `skip`, or because the
    teacher has yet to say whether it is one of `maybe`. `withheld` consents say yes in vain.
    """

    line: int
    name: str
    group: str
    desk: str
    skip: str = ""
    before: Learner | None = None
    after: Learner | None = None
    maybe: list[Learner] = field(default_factory=list)
    answer: str = ""
    withheld: list[str] = field(default_factory=list)


def _ids_differ(entry: ListedLearner, learner: Learner) -> bool:
    both = entry.school_id and learner.school_id
    return bool(both and id_key(entry.school_id) != id_key(learner.school_id))


def _same_class(entry: ListedLearner, learner: Learner) -> bool:
    return class_key(entry.group or "") == class_key(learner.group)


def _refused(learner: Learner) -> list[str]:
    return [name for name in learner.withdrawn if not getattr(learner.consent, name)]


class Planner:
    """`mine` tells whether the teacher has a class. `gone` tells a forgotten pseudonym."""

    def __init__(
        self,
        known: Mapping[str, Learner],
        hashes: NameHashes,
        mine: Callable[[str], bool] = lambda _: True,
        gone: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._known, self._hashes, self._mine, self._gone = known, hashes, mine, gone
        self._by_subject = {subject.lower(): each for subject, each in known.items()}
        self._by_id = {id_key(e.school_id): e for e in known.values() if e.school_id}
        self._taken: dict[str, ListedLearner] = {}
        self._ids_given: set[str] = set()

    def plan(
        self, entries: list[ListedLearner], answers: Mapping[int, str], rest: str = ""
    ) -> list[Step]:
        """`answers` settle the doubts about single lines, and `rest` settles the others."""
        pairs = [
            (e, Step(e.line, e.name or e.subject, e.group or "", e.desk or "", e.skip))
            for e in entries
        ]

        def unsettled() -> list[tuple[ListedLearner, Step]]:
            return [(entry, step) for entry, step in pairs if not (step.skip or step.before)]

        for entry, step in unsettled():
            self._match_by_id(entry, step)
        namesakes = self._untaken()
        for entry, step in unsettled():
            self._match_by_name(entry, step, namesakes.in_class(entry.name, entry.group or ""))
        namesakes = self._untaken()
        for entry, step in unsettled():
            alike = namesakes.like(entry.name, entry.group or "")
            self._add_or_ask(entry, step, alike, answers.get(entry.line, rest))
        for entry, step in pairs:
            if step.before:
                self._fill(entry, step, step.before)
        self._respell_classes(steps := [step for _, step in pairs])
        return steps

    def _untaken(self) -> Namesakes:
        left = (each for each in self._known.values() if each.subject not in self._taken)
        return Namesakes(left, self._hashes)

    def _take(self, entry: ListedLearner, step: Step, learner: Learner) -> None:
        if (first := self._taken.setdefault(learner.subject, entry)) is not entry:
            raise twice(entry, first)
        if self._mine(learner.group):
            step.before = learner
        else:
            step.skip = NOT_MINE

    def _was_called(self, learner: Learner, name: str) -> bool:
        earlier = learner.former_names and self._hashes.of_name(name) in learner.former_names
        return bool(earlier) and name_words(name) != name_words(learner.name)

    def _bears(self, learner: Learner, name: str) -> bool:
        return ordered_name(name) == ordered_name(learner.name) or self._was_called(learner, name)

    def _match_by_id(self, entry: ListedLearner, step: Step) -> None:
        if learner := self._by_subject.get(entry.subject.lower()):
            self._take(entry, step, learner)
        elif learner := self._by_id.get(id_key(entry.school_id)):
            # A column of row numbers looks like one of IDs, so the rest must fit too.
            alike = not set(name_words(entry.name)).isdisjoint(name_words(learner.name))
            if self._bears(learner, entry.name) or (alike and _same_class(entry, learner)):
                self._take(entry, step, learner)
        elif self._has_forgotten_id(entry) and self._hashes.bars(name=entry.name):
            step.skip = FORGOTTEN  # even if a classmate has the same name

    def _has_forgotten_id(self, entry: ListedLearner) -> bool:
        return self._hashes.bars(entry.subject, entry.school_id) or self._gone(entry.subject)

    def _match_by_name(self, entry: ListedLearner, step: Step, classmates: list[Learner]) -> None:
        found = [e for e in classmates if self._bears(e, entry.name) and not _ids_differ(entry, e)]
        if len(found) == 1 and not entry.subject and found[0].subject not in self._taken:
            self._take(entry, step, found[0])

    def _add_or_ask(
        self, entry: ListedLearner, step: Step, namesakes: list[Learner], answer: str
    ) -> None:
        if self._has_forgotten_id(entry) or self._hashes.bars(name=entry.name):
            step.skip = FORGOTTEN
            return
        alike = [e for e in namesakes if _same_class(entry, e) or not _ids_differ(entry, e)]
        if (holder := self._by_id.get(id_key(entry.school_id))) and holder not in alike:
            alike.insert(0, holder)
        step.maybe = [e for e in alike if self._mine(e.group) and e.subject not in self._taken]
        chosen = [each for each in step.maybe if answer in (SAME, each.subject)]
        if len(chosen) == 1:
            step.answer = chosen[0].subject
            self._take(entry, step, chosen[0])
        elif step.maybe and answer == SKIP:
            step.answer, step.skip = SKIP, "You chose to leave it out."
        elif not step.maybe or answer == NEW:
            step.answer = NEW if step.maybe else ""
            # Should it be one of them after all, their withdrawals must still hold.
            withdrawn = tuple(sorted({name for each in namesakes for name in _refused(each)}))
            blank = Learner(entry.subject or roster.new_pseudonym(), withdrawn=withdrawn)
            self._fill(entry, step, blank)

    def _fill(self, entry: ListedLearner, step: Step, base: Learner) -> None:
        """What the file does not mention stays as it is. So does a name that has changed since."""
        group = base.group if entry.group is None else entry.group
        if not self._mine(group):
            step.before, step.skip = None, NOT_MINE if group else NO_CLASS
            return
        step.withheld = [name for name in _refused(base) if entry.consent.get(name)]
        consent = {key: given for key, given in entry.consent.items() if key not in step.withheld}
        key = id_key(entry.school_id)
        id_is_free = key and self._by_id.get(key, base) is base and key not in self._ids_given
        self._ids_given.add(key)
        step.after = replace(
            base,
            name=base.name if self._was_called(base, entry.name) else entry.name or base.name,
            group=group,
            desk=base.desk if entry.desk is None else entry.desk,
            consent=replace(base.consent, **consent),
            school_id=entry.school_id if id_is_free else base.school_id,
        )

    def _respell_classes(self, steps: list[Step]) -> None:
        kept = [step for step in steps if step.after]
        learners = roster.with_usual_spelling([s.after for s in kept if s.after], self._known)
        for step, learner in zip(kept, learners, strict=True):
            step.after = learner
