"""Made-up lessons with tasks, written straight into a history."""

from datetime import UTC, datetime

from msgspec.structs import replace

from affectd.protocol.labels import Basis, Cue, State
from affectd.protocol.topics import Address
from affectd.tutor.server.storage.school import Ending, LessonRecord
from affectd.tutor.server.storage.tasks import NewTask, TaskRecord
from support.events import event

TASK_S = 20


def store_lesson(history, subject, steps, started_s, group="7B", ended=True, **changes):
    """Each step is an item, its outcome and the learner's state. Its skill is its first word."""
    unit, lesson = Address("school", "desk"), f"{subject}-{int(started_s)}"
    name, first = (lesson, *unit), replace(event(0, unit, lesson), subject=subject)
    first = replace(first, time=datetime.fromtimestamp(started_s, UTC))
    data = replace(first.data, **{"basis": Basis.POPULATION, "cues": (Cue.FACE,)} | changes)
    events, tasks = [], []
    for at, (item, outcome, state) in enumerate(steps):
        for seq in range(at * TASK_S, (at + 1) * TASK_S):
            now = replace(data, seq=seq, offset_s=float(seq), state=State(state))
            events.append((unit, replace(first, data=now)))
        tasks.append(NewTask(name, TaskRecord((at + 1) * TASK_S, outcome, item, item.split()[0])))
    end_s = started_s + len(steps) * TASK_S
    record = LessonRecord(unit, lesson, subject, started_s, True, store=True)
    history.write([(record, group)], events, [], [(name, Ending(end_s, end_s))] * ended, tasks)
    return record
