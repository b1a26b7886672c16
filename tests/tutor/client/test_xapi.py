import json
import uuid
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from affectd.common.errors import InputError
from affectd.protocol.commands import Outcome
from affectd.protocol.events import CueExpressions
from affectd.protocol.labels import Basis, State
from affectd.tutor import Address, task_to_xapi, to_xapi
from support.events import event
from support.receivers import conforms

HOME = "https://school.example"


def confused(**changes):
    one = event(41, time=datetime(2027, 1, 11, 9, 14, 3, 200_000, UTC))
    data = replace(one.data, state=State.CONFUSED, confidence=0.62, since_s=8.2, **changes)
    return replace(one, data=data)


def test_a_statement_says_who_seemed_how_and_holds_no_score():
    statement = json.loads(json.dumps(to_xapi(confused(), HOME, f"{HOME}/fractions")))
    assert statement["actor"]["account"] == {"homePage": HOME, "name": "ada"}
    assert statement["verb"]["display"] == {"en": "seemed"}
    assert statement["object"]["id"] == "urn:affectd:v1:state:confused"
    assert statement["timestamp"] == "2027-01-11T09:14:03.200+00:00"
    assert set(statement["result"]) == {"duration", "extensions"}
    assert statement["result"]["duration"] == "PT8.20S"
    assert statement["result"]["extensions"]["urn:affectd:v1:confidence"] == 0.62
    assert statement["context"]["contextActivities"] == {"parent": [{"id": f"{HOME}/fractions"}]}


def test_a_self_report_is_reported():
    statement = to_xapi(confused(basis=Basis.SELF_REPORT), HOME)
    assert statement["verb"]["id"] == "urn:affectd:v1:verb:reported"


def test_ids_follow_from_the_event_and_registrations_from_the_lesson():
    events = [event(0), event(0), event(1), event(0, lesson="two"), event(0, Address("a", "b"))]
    statements = [to_xapi(each, HOME) for each in events]
    ids = [uuid.UUID(each["id"]) for each in statements]
    lessons = [uuid.UUID(each["context"]["registration"]) for each in statements]
    assert [ids.index(each) for each in ids] == [0, 0, 2, 3, 4]
    assert [lessons.index(each) for each in lessons] == [0, 0, 0, 3, 4]


def test_a_home_page_must_be_an_iri():
    with pytest.raises(InputError, match="not an IRI"):
        to_xapi(event(0), "school.example")


def test_practice_is_acted():
    assert to_xapi(confused(expressions=CueExpressions()), HOME)["verb"]["display"]["en"] == "acted"


@pytest.mark.parametrize("changes", [{}, {"basis": Basis.SELF_REPORT, "imagined": True}])
def test_an_events_statement_follows_the_specification(changes):
    assert conforms(to_xapi(confused(**changes), HOME, f"{HOME}/fractions"))


def task(outcome, **details):
    time = datetime(2027, 1, 11, tzinfo=UTC)
    return task_to_xapi(
        Address("a", "b"), "one", "ada", HOME, outcome=outcome, time=time, **details
    )


@given(st.sampled_from(Outcome), st.text(), st.text(), st.none() | st.floats(0, 1e6))
def test_any_tasks_statement_follows_the_specification(outcome, item, skill, took_s):
    for prefix in ("", "https://school.example/é/"):
        statement = task(outcome, item=prefix + item, skill=skill, time_on_task_s=took_s)
        assert conforms(statement)


def test_only_an_answer_has_success_and_each_item_has_an_id_of_its_own():
    results = {each: task(each)["result"].get("success") for each in Outcome}
    assert results == {"right": True, "wrong": False, "hint": None, "skipped": None}
    assert task("right", item="1/2 + ¼")["object"]["id"] == f"{HOME}/items/1%2F2%20%2B%20%C2%BC"
    assert task("right", item="https://q.example/7")["object"]["id"] == "https://q.example/7"
    assert task("right")["id"] == task("right")["id"] != task("right", number=1)["id"]
