"""A program's requests to read and load the roster of its own classes.

Rows are matched as those of a teacher's file are. None removes a learner, gives back a consent
that was withdrawn, or adds someone who was forgotten.
"""

import asyncio

from affectd.common.errors import InputError
from affectd.common.sheets import TableError
from affectd.tutor.server.api.platform import shapes
from affectd.tutor.server.api.platform.caller import Caller
from affectd.tutor.server.api.platform.errors import ApiError, Cause
from affectd.tutor.server.api.platform.operation import Operation
from affectd.tutor.server.storage.names import class_key, id_key, name_words, ordered_name
from affectd.tutor.server.storage.roster import Consent, Learner
from affectd.tutor.server.storage.roster_file import ListedLearner
from affectd.tutor.server.storage.roster_plan import (
    FORGOTTEN,
    NEW,
    NO_CLASS,
    NOT_MINE,
    Planner,
    Step,
)

MAX_ROSTER_BYTES = 1_000_000
_NAMESAKE = 'It may be a learner who is on the roster. Send that one\'s subject, or "new": true.'
_REWORDED = {
    NO_CLASS: "A new learner needs a class.",
    FORGOTTEN: "Someone with this name or ID was forgotten. Only a teacher can add them again.",
}
_SOMEONE_ELSE = (
    "That name or school ID is not this learner's, and their consent must not pass to someone "
    "else. A teacher can make the change."
)


async def list_learners(caller: Caller, _: None) -> shapes.EnrolledLearners:
    """Lists the learners of the token's classes, with their consent and without their names."""
    caller.trail.classes.update(caller.token.classes)
    return shapes.EnrolledLearners(
        [
            shapes.EnrolledLearner(
                each.subject, each.school_id, each.group, each.desk, each.consent
            )
            for each in caller.hub.school.learners.values()
            if caller.has_class(each.group)
        ]
    )


def _entries(caller: Caller, rows: list[shapes.RosterRow]) -> list[ListedLearner]:
    hub, entries = caller.hub, []
    only_class = caller.token.classes[0] if len(caller.classes) == 1 else None
    # Enrolling the pseudonym in someone else's lesson would show that lesson, or end it.
    strangers = {each.record.subject.lower() for each in hub.room.lessons.values()}
    strangers -= {subject.lower() for subject in hub.school.learners}
    first: dict[tuple[str, ...], int] = {}
    for number, row in enumerate(rows, 1):
        subject, name = row.subject or "", " ".join(row.name.split())
        group = only_class if row.group is None else " ".join(row.group.split())
        marks = [("subject", subject.lower()), ("school_id", id_key(row.school_id))]
        known_by: list[tuple[str, ...]] = [each for each in marks if each[1]]
        for mark in known_by or [("name", ordered_name(name), class_key(group or ""))]:
            if first.setdefault(mark, number) != number:
                raise InputError(f"learners: #{number} has the same {mark[0]} as #{first[mark]}")
        skip = NOT_MINE if subject.lower() in strangers else ""
        about = subject, row.school_id.strip(), group, row.desk, row.consent, skip
        entries.append(ListedLearner(number, name, *about))
    return entries


def _is_someone_else(before: Learner, after: Learner) -> bool:
    """Whether the row looks like another person, as when a platform uses an id again."""
    renamed = before.name and set(name_words(before.name)).isdisjoint(name_words(after.name))
    renumbered = before.school_id and id_key(before.school_id) != id_key(after.school_id)
    return bool(renamed or renumbered)


def _vet(caller: Caller, step: Step) -> None:
    if step.after is None:
        return
    held = step.before.consent if step.before else Consent()
    if (step.after.consent != held or step.withheld) and not caller.token.records_consent:
        raise ApiError(
            Cause.NOT_ALLOWED,
            f"Nothing was saved: learner #{step.line} would change a consent. Leave consent out, "
            "or use a token that was added with --records-consent.",
        )
    if step.before and held != Consent() and _is_someone_else(step.before, step.after):
        step.before, step.after, step.skip = None, None, _SOMEONE_ELSE


def _result(step: Step, dry_run: bool) -> shapes.RowResult:
    if step.after is None:
        reason = _REWORDED.get(step.skip, step.skip) or _NAMESAKE
        return shapes.RowResult("skipped", None, reason, [e.subject for e in step.maybe], [])
    if step.before is None:
        return shapes.RowResult(
            "added", None if dry_run else step.after.subject, None, [], step.withheld
        )
    changed = step.after != step.before
    return shapes.RowResult(
        "changed" if changed else "unchanged", step.after.subject, None, [], step.withheld
    )


async def _plan(caller: Caller, rows: list[shapes.RosterRow]) -> list[Step]:
    school = caller.hub.school
    if school.held.learners:
        raise ApiError(Cause.REFUSED, "A teacher has yet to confirm the learners from a backup.")
    known, entries = dict(school.learners), _entries(caller, rows)
    answers = {number: NEW for number, row in enumerate(rows, 1) if row.new}

    def plan() -> list[Step]:
        planner = Planner(known, school.hashes, caller.has_class, school.has_forgotten)
        return planner.plan(entries, answers)

    try:
        steps = await asyncio.to_thread(plan)
    except TableError as error:
        raise InputError(f"learners: {error}") from None
    caller.check_token()
    if known != school.learners:
        raise ApiError(Cause.UNAVAILABLE, "Someone has just changed the roster. Send it again.")
    return steps


async def load_roster(caller: Caller, asked: shapes.RosterRequest) -> shapes.RosterResults:
    """Adds and changes learners of the token's classes. Sending the same again changes nothing."""
    hub, loading = caller.hub, caller.traffic.loading
    if caller.token.id in loading:
        raise ApiError(Cause.RATE_LIMITED, "A token may load one roster at a time.")
    loading.add(caller.token.id)
    try:
        steps = await _plan(caller, asked.learners)
    finally:
        loading.remove(caller.token.id)
    if steps and all(each.skip == NOT_MINE for each in steps):
        raise caller.not_yours("None of these learners is in one of your classes.")
    for step in steps:
        _vet(caller, step)
    changed = [each.after for each in steps if each.after and each.after != each.before]
    if changed and not asked.dry_run:
        caller.trail.note_saving(changed, hub.school.learners)
        await hub.conductor.save(changed, caller.token.author)
    return shapes.RosterResults([_result(each, asked.dry_run) for each in steps])


OPERATIONS = [
    Operation("GET", "/roster", list_learners, (shapes.EnrolledLearners,), action="learners"),
    Operation(
        *("POST", "/roster", load_roster, (shapes.RosterResults,), shapes.RosterRequest),
        action="post_roster",
        max_bytes=MAX_ROSTER_BYTES,
    ),
]
