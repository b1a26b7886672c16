"""Whom a unit has stored anything about, and all of it in a form that a learner can be given."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from affectd.common.errors import InputError
from affectd.learner import pilot_store
from affectd.learner.examples import Example
from affectd.learner.store import FORMAT, opened
from affectd.protocol.events import Pad, States
from affectd.protocol.pad import state_at


class LearnerHolding(msgspec.Struct, frozen=True):
    subject: str
    reports: int
    first: datetime
    last: datetime
    pilot_seconds: int


def holdings(store_path: Path, pilot_path: Path) -> list[LearnerHolding]:
    reports, seconds = Counter[str](), Counter[str]()
    times: dict[str, list[datetime]] = defaultdict(list)
    if store_path.exists():
        with opened(store_path) as store:
            for subject, count, *span_s in store.learners():
                reports[subject] = count
                times[subject] += [datetime.fromtimestamp(time_s, UTC) for time_s in span_s]
    pilot = pilot_store.PilotStore(pilot_path)
    for lesson in pilot.lessons():
        if kept := [second["time"] for second in pilot.seconds(lesson)]:
            seconds[lesson.subject] += len(kept)
            times[lesson.subject] += [min(kept), max(kept)]
    return [
        LearnerHolding(subject, reports[subject], min(span), max(span), seconds[subject])
        for subject, span in sorted(times.items())
    ]


def stored_records(store_path: Path, pilot_path: Path, subject: str) -> Iterator[dict[str, Any]]:
    """Yields a record for each of the learner's reports, and then for each second of a pilot.

    Raises InputError if there is none.
    """
    examples, pilot = [], pilot_store.PilotStore(pilot_path)
    if store_path.exists():
        with opened(store_path) as store:
            examples = store.examples(subject)
    lessons = pilot.lessons(subject)
    if not (examples or lessons):
        raise InputError(f"{store_path}: holds nothing about {subject}")
    yield from (_record(subject, example) for example in examples)
    for second in (each for lesson in lessons for each in pilot.seconds(lesson)):
        whose = {key: second.pop(key) for key in ("subject", "time")}
        yield {"format": pilot_store.FORMAT, **whose, "pilot_second": second}


def _record(subject: str, example: Example) -> dict[str, Any]:
    context = example.context
    return {
        "format": FORMAT,
        "subject": subject,
        "time": datetime.fromtimestamp(example.time_s, UTC),
        "reported": {"state": state_at(example.reported), "pad": Pad(*example.reported)},
        "sensed": {"states": States(*context.states), "pad": Pad(*context.pad)},
        "cue_outputs": context.outputs,
        "log_band_powers": context.bands,
    }
