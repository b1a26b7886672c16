"""Decides which learners and lessons a teacher may see and change.

A learner belongs to the teachers of their present class, and so do all their lessons. Someone
who has no class, or is not on the roster, is seen only by a teacher who has every class.
"""

from collections.abc import Iterable

from starlette.exceptions import HTTPException
from starlette.requests import Request

from affectd.common.errors import InputError
from affectd.protocol.topics import Address
from affectd.tutor.server.api.login import teacher_of
from affectd.tutor.server.api.trail import Trail
from affectd.tutor.server.api.web import hub_of
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.storage.names import class_key
from affectd.tutor.server.storage.roster import Learner


def _forbidden(what: str) -> HTTPException:
    return HTTPException(403, f"{what} An administrator can give you a class.")


class Access:
    """A teacher's rights as they are now. After a long wait, make a new one."""

    def __init__(self, request: Request) -> None:
        self._hub = hub_of(request)
        self.teacher = self._hub.accounts.teacher(teacher_of(request))
        self._classes = {class_key(name) for name in self.teacher.classes}
        self.trail: Trail = request.scope.setdefault("trail", Trail())
        if request.scope.get("needs_admin") and not self.teacher.admin:
            raise HTTPException(403, "Only an administrator can do that.")
        if self.teacher.observer != request.scope.get("for_observers", False):
            raise HTTPException(403, "Teachers and observers each have pages of their own.")

    def teaches(self, group: str) -> bool:
        return self.teacher.every_class or class_key(group) in self._classes

    def sees(self, subject: str) -> bool:
        learner = self._hub.school.learners.get(subject)
        return self.teaches(learner.group) if learner else self.teacher.every_class

    @property
    def learners(self) -> dict[str, Learner]:
        everyone = self._hub.school.learners
        return {subject: each for subject, each in everyone.items() if self.teaches(each.group)}

    @property
    def lessons(self) -> list[LiveLesson]:
        """The teacher's open lessons, in the order of their desks."""
        lessons = sorted(self._hub.room.lessons.items())
        return [each for _, each in lessons if self.sees(each.record.subject)]

    def check_subject(self, subject: str) -> None:
        learner = self._hub.school.learners.get(subject)
        self.trail.learners[subject] = learner.group if learner else ""
        if not self.sees(subject):
            raise _forbidden("That learner is not in one of your classes.")

    def check_pseudonym(self, subject: str) -> None:
        """Like `check_subject`, but a pseudonym that nobody has is free to take."""
        seated = (lesson.record.subject for lesson in self._hub.room.lessons.values())
        if subject in self._hub.school.learners or subject in seated:
            self.check_subject(subject)

    def check_class(self, group: str) -> None:
        if not self.teaches(group):
            own = ", ".join(self.teacher.classes) or "none"
            if not group:
                raise InputError(f"Give the learner one of your classes. You have {own}.")
            raise _forbidden(f"{group} is not one of your classes. You have {own}.")

    def check_lessons(self, lesson_ids: Iterable[str]) -> None:
        """A lesson that is no longer open passes, as there is nothing left to do to it."""
        wanted = set(lesson_ids)
        for lesson in self._hub.room.lessons.values():
            if lesson.record.id in wanted:
                self.check_subject(lesson.record.subject)

    def check_unit(self, unit: Address) -> None:
        """A desk is everyone's, except while it holds a lesson."""
        if lesson := self._hub.room.lessons.get(unit):
            self.check_subject(lesson.record.subject)

    def check_saving(self, learners: Iterable[Learner]) -> None:
        """Refuses to move a learner out of, or into, a class that is not the teacher's."""
        if not self.teacher.every_class:
            for each in learners:
                self.check_pseudonym(each.subject)
                self.check_class(each.group)
        self.trail.learners.clear()  # nothing has been changed yet

    async def save(self, learners: list[Learner]) -> list[Address]:
        """Saves learners in this teacher's name. Returns the units that could not be told."""
        self.check_saving(learners)
        self.trail.note_saving(learners, self._hub.school.learners)
        return await self._hub.conductor.save(learners, self.teacher.name)


def access_of(request: Request) -> Access:
    return Access(request)
