"""The outcomes of tasks in the history. Each belongs to a lesson, and is deleted with it."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from affectd.protocol.commands import Outcome

MAX_TASKS = 10_000  # a lesson's
# `number` counts a lesson's tasks from 0. `offset` is in hundredths of a second, as for events.
TABLE = """
CREATE TABLE tasks (
  key INTEGER REFERENCES lessons ON DELETE CASCADE, number INTEGER, offset INTEGER NOT NULL,
  outcome TEXT NOT NULL, item TEXT, skill TEXT, kind TEXT, time_on_task_s REAL,
  PRIMARY KEY (key, number)) WITHOUT ROWID
"""
_ADD = f"""
INSERT INTO tasks SELECT key, next, round(? * 100), ?, ?, ?, ?, ? FROM (
  SELECT key, (SELECT ifnull(max(number) + 1, 0) FROM tasks WHERE key = lessons.key) AS next
  FROM lessons WHERE (id, site, unit) = (?, ?, ?))
WHERE next < {MAX_TASKS}
"""
_OF_LESSON = """
SELECT offset / 100.0, outcome, item, skill, kind, time_on_task_s FROM tasks
WHERE key = ? ORDER BY offset, number
"""


class TaskRecord(NamedTuple):
    """A task that ended `offset_s` into its lesson."""

    offset_s: float
    outcome: Outcome
    item: str | None = None
    skill: str | None = None
    kind: str | None = None
    time_on_task_s: float | None = None


def add_tasks(db: sqlite3.Connection, tasks: Iterable[tuple[tuple[str, ...], TaskRecord]]) -> None:
    """Adds each task to the lesson with that id, site and unit, if it is here."""
    db.executemany(_ADD, [(*task, *name) for name, task in tasks])


def tasks_of(db: sqlite3.Connection, key: int) -> list[TaskRecord]:
    return [TaskRecord(*row) for row in db.execute(_OF_LESSON, (key,))]
