"""History as CSV. It holds pseudonyms, never names."""

import codecs
import csv
import io
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, tzinfo

import msgspec

from affectd.common.tables import LESSON_PREFIX
from affectd.protocol.labels import STATES
from affectd.tutor.feedback.feelings import WORDS
from affectd.tutor.server.storage.archive import Archive
from affectd.tutor.server.storage.history import IMAGINED, History, HistoryFilter, Note
from affectd.tutor.server.storage.roster import as_text
from affectd.tutor.server.storage.tasks import tasks_of

_LESSONS_AT_ONCE = 10
_WHOSE = ("lesson", "subject", "class", "unit")
_SHARES = ("confidence", *STATES, "pleasure", "arousal", "dominance")
_LABELS = ("state", "basis", "expression", "attention", "cues", "learning_emotion")
_MARKS = ("acted", "imagined", "said")
_ATTEMPT = ("script", "asked", "face", "face_confidence", "voice", "voice_confidence", "own_view")
_LOCAL, _LOCAL_FORMAT = ("local_date", "local_time"), "%Y-%m-%d,%H:%M:%S"
_WORDS = " ".join(
    f"WHEN (pleasure, arousal, dominance) = {tuple(round(x * 100) for x in point)} THEN '{word}'"
    for word, point in WORDS.items()
)
# No column here holds a user's text, so SQLite can write the whole line.
_EVENT_LINES = f"""
SELECT group_concat(line, '') FROM (SELECT printf(
  '%s,%d,%s,%.2f,%.2f{",%s" * len(_LABELS)}{",%.2f" * len(_SHARES)},%s,%s,%s,%s\r\n',
  :whose, seq, strftime('%Y-%m-%dT%H:%M:%SZ', time_s, 'unixepoch'), offset / 100.0, since / 100.0,
  {", ".join(_LABELS)}, {", ".join(f"{name} / 100.0" for name in _SHARES)},
  CASE WHEN acted THEN 'yes' ELSE 'no' END,
  CASE acted WHEN {IMAGINED} THEN 'yes' ELSE 'no' END,
  CASE WHEN basis != 'self_report' THEN '' {_WORDS} ELSE 'picture' END,
  strftime('{_LOCAL_FORMAT}', time_s + :ahead_s, 'unixepoch')) AS line
FROM events JOIN labels USING (label) WHERE key = :key ORDER BY seq)
"""


def lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _lessons(history: History, keys: Sequence[int]) -> Iterator[tuple[int, list[str], float]]:
    query = "SELECT id, subject, class, site || '/' || unit, started_s FROM lessons WHERE key = ?"
    for key in keys:
        for lesson, *rest, started_s in history.db.execute(query, (key,)).fetchall():
            yield key, [LESSON_PREFIX + lesson, *map(as_text, rest)], started_s


def _ahead_s(started_s: float, zone: tzinfo | None) -> int:
    """How far the local clock was ahead of UTC as a lesson began."""
    offset = datetime.fromtimestamp(started_s, UTC).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def _times(time_s: float, zone: tzinfo | None) -> list[str]:
    """A moment as three cells: in UTC, and then as the local date and time."""
    time = datetime.fromtimestamp(int(time_s), UTC)
    return [f"{time:%Y-%m-%dT%H:%M:%SZ}", *time.astimezone(zone).strftime(_LOCAL_FORMAT).split(",")]


def _events(history: History, keys: Sequence[int], zone: tzinfo | None) -> str:
    values = [
        {"key": key, "whose": lines([whose])[:-2], "ahead_s": _ahead_s(started_s, zone)}
        for key, whose, started_s in _lessons(history, keys)
    ]
    return "".join(history.db.execute(_EVENT_LINES, each).fetchone()[0] or "" for each in values)


def _practice(history: History, keys: Sequence[int], zone: tzinfo | None) -> str:
    rows = []
    for key, whose, started_s in _lessons(history, keys):
        for (blob,) in history.db.execute("SELECT note FROM notes WHERE key = ?", (key,)):
            note = msgspec.json.decode(blob, type=Note)
            time, *local = _times(started_s + note.offset_s, zone)
            cells = [as_text(str(note.details.get(name, ""))) for name in _ATTEMPT]
            row = [*whose, time, *cells]
            if note.kind == "attempt":
                rows.append([*row, "", "", *local])
            elif note.kind == "answers":
                rows += [[*row, *answer, *local] for answer in note.details["answers"].items()]
    return lines(rows)


def _tasks(history: History, keys: Sequence[int], zone: tzinfo | None) -> str:
    rows = []
    for key, whose, started_s in _lessons(history, keys):
        for task in tasks_of(history.db, key):
            time, *local = _times(started_s + task.offset_s, zone)
            texts = [as_text(text or "") for text in (task.item, task.skill, task.kind)]
            took = "" if task.time_on_task_s is None else f"{task.time_on_task_s:.2f}"
            rows.append([*whose, time, f"{task.offset_s:.2f}", task.outcome, *texts, took, *local])
    return lines(rows)


TABLES: dict[str, tuple[Sequence[str], Callable[[History, Sequence[int], tzinfo | None], str]]] = {
    "events": (("seq", "time", "offset_s", "since_s", *_LABELS, *_SHARES, *_MARKS), _events),
    "practice": (("time", *_ATTEMPT, "question", "answer"), _practice),
    "tasks": (("time", "offset_s", "outcome", "item", "skill", "kind", "time_on_task_s"), _tasks),
}


async def export(
    archive: Archive, table: str, choice: HistoryFilter, zone: tzinfo | None = None
) -> AsyncIterator[bytes]:
    """Yields a CSV file a few lessons at a time, so that live lessons are still written."""
    columns, job = TABLES[table]
    yield codecs.BOM_UTF8 + lines([(*_WHOSE, *columns, *_LOCAL)]).encode()
    keys = await archive.call(History.chosen, choice)
    for at in range(0, len(keys), _LESSONS_AT_ONCE):
        yield (await archive.call(job, keys[at : at + _LESSONS_AT_ONCE], zone)).encode()
