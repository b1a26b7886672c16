"""Which of the history's events and tasks a learning record store has yet to get.

Only their numbers are kept, in the history's own file. So whatever deletes a lesson, holds it
back or restores it does the same to its statements.
"""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from affectd.protocol.commands import Outcome
from affectd.protocol.events import CueExpressions, Emotion, Pad, States, envelope
from affectd.protocol.labels import STATES, Attention, Basis, Cue, Expression, State
from affectd.protocol.labels import LearningEmotion as Named
from affectd.protocol.topics import Address
from affectd.tutor.client.xapi import task_to_xapi, to_xapi
from affectd.tutor.server.storage.history import IMAGINED, PRACTICE

Place = tuple[int, int, int]
"""A lesson's key, whether it is a task, and the task's number or the event's seq."""

# Temporary, so that nothing is noted in a run that has no record store.
_TRIGGERS = """
CREATE TEMP TRIGGER new_event AFTER INSERT ON events
  BEGIN INSERT OR IGNORE INTO unsent VALUES (0, new.key, 0, new.seq); END;
CREATE TEMP TRIGGER new_task AFTER INSERT ON tasks
  BEGIN INSERT OR IGNORE INTO unsent VALUES (0, new.key, 1, new.number); END
"""
# It leaps from one lesson to the next, so that it reads neither every lesson nor every row.
_ENDED_LESSONS = """
WITH RECURSIVE keys (key) AS (
  SELECT min(key) FROM unsent
  UNION ALL SELECT (SELECT min(key) FROM unsent WHERE key > keys.key) FROM keys WHERE key NOT NULL)
SELECT key, id, site, unit, subject, started_s FROM keys CROSS JOIN lessons USING (key)
WHERE ended_s NOT NULL
"""
_WAITING = "u.key = ? AND aside = 0 AND is_task = {} ORDER BY u.number LIMIT ?".format
_EVENTS = f"""
SELECT seq, time_s, state, basis, expression, attention, cues, learning_emotion, acted,
  offset, since, confidence, {", ".join(STATES)}, pleasure, arousal, dominance
FROM unsent AS u CROSS JOIN events AS e ON (e.key, seq) = (u.key, u.number)
CROSS JOIN labels USING (label) WHERE {_WAITING(0)}
"""
_TASKS = f"""
SELECT number, offset, outcome, item, skill, kind, time_on_task_s
FROM unsent AS u CROSS JOIN tasks USING (key, number) WHERE {_WAITING(1)}
"""
_AT = "(key, aside, is_task, number) = (?, 0, ?, ?)"


def note_from_now_on(db: sqlite3.Connection) -> None:
    # Changing temp_store drops every temporary trigger, and an erasure would change it to this.
    db.executescript(f"PRAGMA temp_store = MEMORY; {_TRIGGERS}")


def _emotion(lesson: str, seq: int, row: Sequence[Any]) -> Emotion:
    state, basis, expression, attention, cues, named, acted, *hundredths = row
    offset_s, since_s, confidence, *shares = (each / 100 for each in hundredths)
    return Emotion(
        *(lesson, seq, offset_s, State(state), confidence, since_s, Basis(basis)),
        States(*shares[: len(STATES)]),
        Expression(expression),
        Attention(attention),
        Pad(*shares[len(STATES) :]),
        tuple(map(Cue, cues.split())),
        learning_emotion=Named(named) if named else None,
        expressions=CueExpressions() if acted == PRACTICE else None,
        imagined=acted == IMAGINED,
    )


def _of_lesson(
    db: sqlite3.Connection, lesson: Sequence[Any], count: int, home_page: str
) -> Iterator[tuple[Place, dict[str, Any]]]:
    key, lesson_id, site, unit, subject, started_s = lesson
    desk, tasks = Address(site, unit), db.execute(_TASKS, (key, count)).fetchall()
    for number, offset, outcome, item, skill, kind, took_s in tasks:
        statement = task_to_xapi(
            *(desk, lesson_id, subject, home_page),
            outcome=Outcome(outcome),
            time=datetime.fromtimestamp(started_s + offset / 100, UTC),
            number=number,
            item=item,
            skill=skill,
            kind=kind,
            time_on_task_s=took_s,
        )
        yield (key, 1, number), statement
    for seq, time_s, *row in db.execute(_EVENTS, (key, count - len(tasks))).fetchall():
        time, data = datetime.fromtimestamp(time_s, UTC), _emotion(lesson_id, seq, row)
        yield (key, 0, seq), to_xapi(envelope(desk, subject, time, data), home_page)


def oldest(
    db: sqlite3.Connection, count: int, home_page: str, withheld: Collection[str]
) -> list[tuple[Place, bytes]]:
    """Statements from lessons that have ended: until then, a pause can still take events back."""
    found: list[tuple[Place, bytes]] = []
    for lesson in db.execute(_ENDED_LESSONS).fetchall():
        if len(found) < count and lesson[4] not in withheld:
            statements = _of_lesson(db, lesson, count - len(found), home_page)
            found += [(place, msgspec.json.encode(each)) for place, each in statements]
    return found


def remove(db: sqlite3.Connection, places: Sequence[Place]) -> None:
    with db:
        db.executemany(f"DELETE FROM unsent WHERE {_AT}", places)


def set_aside(db: sqlite3.Connection, place: Place) -> None:
    with db:
        db.execute(f"UPDATE OR REPLACE unsent SET aside = 1 WHERE {_AT}", place)


def bring_back(db: sqlite3.Connection) -> None:
    with db:
        db.execute("UPDATE OR REPLACE unsent SET aside = 0 WHERE aside")
