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
FINGERPRINTS = """
ALTER TABLE tasks ADD COLUMN fingerprint BLOB;
CREATE UNIQUE INDEX tasks_once ON tasks (key, fingerprint) WHERE fingerprint NOT NULL
"""
_ADD = f"""
INSERT OR IGNORE INTO tasks SELECT key, next, round(? * 100), ?, ?, ?, ?, ?, ? FROM (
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


class NewTask(NamedTuple):
    """A task for the lesson with this id, site and unit. A retry has the same `fingerprint`."""

    lesson: tuple[str, str, str]
    task: TaskRecord
    fingerprint: bytes | None = None


def add_tasks(db: sqlite3.Connection, tasks: Iterable[NewTask]) -> None:
    """Adds each task to its lesson, if that is here and does not have the task already."""
    db.executemany(_ADD, [(*each.task, each.fingerprint, *each.lesson) for each in tasks])


def tasks_of(db: sqlite3.Connection, key: int) -> list[TaskRecord]:
    return [TaskRecord(*row) for row in db.execute(_OF_LESSON, (key,))]
