"""Events and task outcomes as xAPI 1.0.3 statements, for a learning record store."""

import re
import uuid
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import msgspec

from affectd.common.errors import InputError
from affectd.protocol.commands import Outcome
from affectd.protocol.events import Event
from affectd.protocol.labels import Basis
from affectd.protocol.topics import Address

_IRI = "urn:affectd:v1"
_ELSEWHERE = ("lesson", "state", "since_s")  # the statement has places of its own for these
_AN_IRI = re.compile(
    r"""[A-Za-z][A-Za-z0-9+.-]*:([^\s\x00-\x1f\x7f-\x9f<>"{}|\\^`%]|%[0-9A-Fa-f]{2})+"""
)
_ANSWERED = "http://adlnet.gov/expapi/verbs/answered", "answered"
_TASK_VERBS = {
    Outcome.RIGHT: _ANSWERED,
    Outcome.WRONG: _ANSWERED,
    Outcome.HINT: (f"{_IRI}:verb:took-a-hint", "took a hint on"),
    Outcome.SKIPPED: (f"{_IRI}:verb:skipped", "skipped"),
}


def _uuid(*names: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, ":".join((_IRI, *names))))


_registration = lru_cache(1024)(_uuid)


@lru_cache(64)
def is_iri(text: str) -> bool:
    return bool(_AN_IRI.fullmatch(text))


def _checked_iri(text: str) -> str:
    if not is_iri(text):
        raise InputError(f"{text!r} is not an IRI, such as https://school.example")
    return text


def _frame(
    source: str, lesson: str, subject: str, home_page: str, time: datetime
) -> dict[str, Any]:
    """The parts that say who, where and when."""
    account = {"homePage": _checked_iri(home_page), "name": subject}
    return {
        "actor": {"objectType": "Agent", "account": account},
        "context": {
            "registration": _registration(source, lesson),
            "platform": "affectd",
            "extensions": {f"{_IRI}:source": source, f"{_IRI}:lesson": lesson},
        },
        "timestamp": time.astimezone(UTC).isoformat(timespec="milliseconds"),
    }


def _activity(iri: str, name: str, kind: str, language: str = "en") -> dict[str, Any]:
    definition = {"name": {language: name}, "type": f"{_IRI}:{kind}"}
    return {"objectType": "Activity", "id": iri, "definition": definition}


def to_xapi(event: Event, home_page: str, activity: str | None = None) -> dict[str, Any]:
    """Says that ada seemed confused, or reported, imagined or acted it. It suits json.dumps.

    `home_page` is the system that gave out the pseudonym, and `activity` the IRI of what the
    learner was working on. The id follows from the event, so a store keeps it only once. There is
    no score: a confidence must not end up in a grade book.
    """
    data = event.data
    verb = "reported" if data.basis is Basis.SELF_REPORT else "seemed"
    verb = "imagined" if data.imagined else "acted" if data.pretended else verb
    details = msgspec.json.decode(msgspec.json.encode(data))
    frame = _frame(event.source, data.lesson, event.subject, home_page, event.time)
    if activity:
        frame["context"]["contextActivities"] = {"parent": [{"id": _checked_iri(activity)}]}
    return frame | {
        "id": _uuid(event.source, data.lesson, str(data.seq)),
        "verb": {"id": f"{_IRI}:verb:{verb}", "display": {"en": verb}},
        "object": _activity(f"{_IRI}:state:{data.state}", str(data.state), "state"),
        "result": {
            "duration": f"PT{data.since_s:.2f}S",
            "extensions": {f"{_IRI}:{k}": v for k, v in details.items() if k not in _ELSEWHERE},
        },
    }


def _named(text: str, kind: str, home_page: str) -> dict[str, Any]:
    """An item or a skill as an activity. A web address or a URN is its own id."""
    own = text.startswith(("http://", "https://", "urn:")) and is_iri(text)
    name = quote(text, safe="") if text.strip(".") else text.replace(".", "%2E")
    iri = text if own else f"{home_page.rstrip('/')}/{kind}s/{name}"
    return _activity(iri, text, kind, "und")  # nothing says which language it is in


def task_to_xapi(
    unit: Address,
    lesson: str,
    subject: str,
    home_page: str,
    *,
    outcome: str,
    time: datetime,
    number: int = 0,
    item: str | None = None,
    skill: str | None = None,
    kind: str | None = None,
    time_on_task_s: float | None = None,
) -> dict[str, Any]:
    """Says that ada answered an item, took a hint on it or skipped it, at `time`.

    The id follows from the lesson, `time` and `number`, which tells apart two tasks with one time.
    """
    if outcome not in _TASK_VERBS:
        raise InputError(f"the outcome {outcome!r} is not one of {', '.join(Outcome)}")
    verb, display = _TASK_VERBS[Outcome(outcome)]
    frame = _frame(unit.source, lesson, subject, home_page, time)
    result: dict[str, Any] = {"extensions": {f"{_IRI}:outcome": str(outcome)}}
    if outcome in (Outcome.RIGHT, Outcome.WRONG):
        result["success"] = outcome == Outcome.RIGHT
    if time_on_task_s is not None:
        result["duration"] = f"PT{abs(time_on_task_s):.2f}S"
    if skill:
        frame["context"]["contextActivities"] = {"grouping": [_named(skill, "skill", home_page)]}
    if kind:
        frame["context"]["extensions"][f"{_IRI}:kind"] = kind
    unnamed = _activity(f"{_IRI}:task", "a task", "item")
    return frame | {
        "id": _uuid(unit.source, lesson, "task", frame["timestamp"], str(number)),
        "verb": {"id": verb, "display": {"en": display}},
        "object": _named(item, "item", home_page) if item else unnamed,
        "result": result,
    }
