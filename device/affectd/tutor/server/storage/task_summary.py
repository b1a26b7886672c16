"""Which items and skills went with confusion or frustration across a class, in one month.

No figure may show one child. So a class and a calendar month are the only choices, and no two
choices overlap. Learners join a figure five at a time, each with their first lesson on that item,
so that looking before and after one learner's lesson shows no change. And a figure is one of three
bands, none of which means everyone or nobody.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import msgspec

from affectd.protocol.commands import Outcome
from affectd.protocol.events import HOLDS_S
from affectd.protocol.labels import State
from affectd.tutor.server.storage.archive import Archive
from affectd.tutor.server.storage.history import History, HistoryFilter
from affectd.tutor.server.storage.tasks import TaskRecord, tasks_of

GROUP = 5  # learners
MAX_ROWS = 200
_LONGEST_TASK_S = 300.0  # if no time on task was given
_FEWEST_S = 3.0  # of known states, for a learner to count
_SHARE = 0.2  # of those seconds, for a learner to have seemed so
_LESSONS_AT_ONCE = 10
_ENDED = """
SELECT key, subject FROM lessons WHERE key IN (SELECT value FROM json_each(?)) AND ended_s NOT NULL
AND EXISTS (SELECT 1 FROM tasks WHERE tasks.key = lessons.key) ORDER BY ended_s, key
"""
# A state that rests on the outcomes alone would only repeat them.
_STATES = """
SELECT json_group_array(json_array(
  offset / 100.0, iif(acted OR cues = 'activity', 'unknown', state)))
FROM (SELECT * FROM events JOIN labels USING (label) WHERE key = ? ORDER BY seq)
"""
_Topic = tuple[str, str]  # "item" or "skill", and its name


class Band(IntEnum):
    FEW_OR_NONE = 0
    SOME = 1
    HALF_OR_MORE = 2


class Showing(NamedTuple):
    """How one learner got on with an item or a skill."""

    confused: bool
    frustrated: bool
    missed: bool  # their first outcome was not right


def band(count: int, learners: int) -> Band:
    if 2 * count >= learners:
        return Band.HALF_OR_MORE
    return Band.SOME if count >= 2 and 5 * count >= learners else Band.FEW_OR_NONE


def _seconds_until(
    events: Sequence[tuple[float, str]], times_s: Iterable[float]
) -> dict[float, dict[str, float]]:
    """For each time, the seconds that the lesson had spent in each state. It takes one pass."""
    starts_s = [offset_s for offset_s, _ in events]
    totals: dict[str, float] = defaultdict(float)
    found, done = {}, 0
    for time_s in sorted(times_s):
        current = bisect_right(starts_s, time_s) - 1
        for at in range(done, current):
            totals[events[at][1]] += min(starts_s[at + 1] - starts_s[at], HOLDS_S)
        done, found[time_s] = max(done, current), totals.copy()
        if current >= 0:
            found[time_s][events[current][1]] += min(time_s - starts_s[current], HOLDS_S)
    return found


def _starts_s(tasks: Sequence[TaskRecord]) -> Iterator[float]:
    """A task began `time_on_task_s` before its outcome, but not before the previous outcome."""
    previous_s = 0.0
    for task in tasks:
        took_s = _LONGEST_TASK_S if task.time_on_task_s is None else task.time_on_task_s
        yield max(previous_s, task.offset_s - took_s)
        previous_s = task.offset_s


def showings(
    events: Sequence[tuple[float, str]], tasks: Sequence[TaskRecord]
) -> dict[_Topic, Showing | None]:
    """Sums up one lesson. An item or a skill has None if too little was sensed during it."""
    starts_s = list(_starts_s(tasks))
    until = _seconds_until(events, {*starts_s, *(task.offset_s for task in tasks)})
    seconds: dict[_Topic, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    missed: dict[_Topic, bool] = {}
    for start_s, task in zip(starts_s, tasks, strict=True):
        for sort, name in (("item", task.item), ("skill", task.skill)):
            if name:
                missed.setdefault((sort, name), task.outcome != Outcome.RIGHT)
                for state, total_s in until[task.offset_s].items():
                    seconds[sort, name][state] += total_s - until[start_s].get(state, 0)
    found: dict[_Topic, Showing | None] = dict.fromkeys(missed)
    for topic, spent in seconds.items():
        known_s = sum(each for state, each in spent.items() if state != State.UNKNOWN)
        if known_s >= _FEWEST_S:
            least_s = _SHARE * known_s
            confused, frustrated = spent[State.CONFUSED], spent[State.FRUSTRATED]
            found[topic] = Showing(confused >= least_s, frustrated >= least_s, missed[topic])
    return found


def _ended(history: History, choice: HistoryFilter) -> list[tuple[int, str]]:
    return history.db.execute(_ENDED, (str(history.chosen(choice)),)).fetchall()


def _read(history: History, keys: Sequence[int]) -> list[dict[_Topic, Showing | None]]:
    found = []
    for key in keys:
        (events,) = history.db.execute(_STATES, (key,)).fetchone()
        states = msgspec.json.decode(events, type=list[tuple[float, str]])
        found.append(showings(states, tasks_of(history.db, key)))
    return found


def row_of(name: str, learners: Sequence[Showing]) -> dict[str, Any] | None:
    """The figures of the whole groups of five among these learners, if there is one."""
    if not (counted := learners[: len(learners) // GROUP * GROUP]):
        return None
    bands = (band(sum(column), len(counted)) for column in zip(*counted, strict=True))
    return {"name": name, "learners": len(counted)} | dict(zip(Showing._fields, bands, strict=True))


def _rank(row: dict[str, Any]) -> tuple[object, ...]:
    """It uses only what is shown, or the order would give away the counts."""
    return -row["confused"] - row["frustrated"], -row["missed"], -row["learners"], row["name"]


async def summarise(archive: Archive, choice: HistoryFilter) -> dict[str, Any]:
    """Reads a few lessons at a time, so that live lessons are still written."""
    lessons = await archive.call(_ended, choice)
    firsts: dict[_Topic, dict[str, Showing]] = defaultdict(dict)
    for at in range(0, len(lessons), _LESSONS_AT_ONCE):
        keys, subjects = zip(*lessons[at : at + _LESSONS_AT_ONCE], strict=True)
        for subject, lesson in zip(subjects, await archive.call(_read, keys), strict=True):
            for topic, showing in lesson.items():
                if showing:
                    firsts[topic].setdefault(subject, showing)
    rows: dict[str, list[dict[str, Any]]] = {"item": [], "skill": []}
    for (sort, name), learners in firsts.items():
        if row := row_of(name, list(learners.values())):
            rows[sort].append(row)
    ranked = {f"{sort}s": sorted(each, key=_rank)[:MAX_ROWS] for sort, each in rows.items()}
    return ranked | {"group_size": GROUP, "max_rows": MAX_ROWS}
