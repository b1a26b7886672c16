"""Whatever happens to a stored lesson also happens to its waiting statements."""

import json
from contextlib import closing

import pytest
from msgspec.structs import replace

from affectd.tutor.server.storage import held, unsent
from affectd.tutor.server.storage.history import History
from affectd.tutor.server.storage.school import Ending
from support.receivers import conforms
from support.stored_class import TASK_S, store_lesson

STEPS = [("a 1", "right", "neutral"), ("a 2", "skipped", "confused")]
EACH = 2 * TASK_S + 2


@pytest.fixture
def history(folder):
    with closing(History(folder / "history.sqlite")) as history:
        store_lesson(history, "before", STEPS, 500)
        unsent.note_from_now_on(history.db)
        store_lesson(history, "ada", STEPS, 1000)
        store_lesson(history, "bea", STEPS, 2000)
        yield history


def waiting(history, withheld=(), count=1000):
    found = unsent.oldest(history.db, count, "https://school.example", withheld)
    return {place: json.loads(statement) for place, statement in found}


def names(history, **options):
    return [each["actor"]["account"]["name"] for each in waiting(history, **options).values()]


def test_statements_are_sound_and_the_same_after_a_restart(history, folder):
    first = waiting(history, count=EACH + 5)
    assert all(map(conforms, first.values()))
    assert len({each["id"] for each in first.values()}) == EACH + 5
    places = list(first)
    unsent.remove(history.db, places[:3])
    unsent.set_aside(history.db, places[3])
    with closing(History(folder / "history.sqlite")) as again:
        assert waiting(again, count=EACH + 1) == {place: first[place] for place in places[4:]}
        unsent.bring_back(again.db)
        assert list(waiting(again, count=1)) == [places[3]]


@pytest.mark.parametrize("delete", [lambda h: h.erase(["ada"]), lambda h: h.expire(1500)])
def test_erasure_and_retention_take_them_along(history, delete):
    delete(history)
    store_lesson(history, "cy", STEPS, 3000)
    assert names(history) == ["bea"] * EACH + ["cy"] * EACH
    counts = "SELECT (SELECT count(*) FROM unsent), count(*) FROM tasks WHERE key > 1"
    assert history.db.execute(counts).fetchone() == (2 * EACH, 4)


def test_nothing_leaves_for_a_learner_who_is_held_or_being_erased(history):
    held.hold_lessons(history.db, ["ada"])
    assert names(history, withheld={"bea"}) == []
    held.release_all_lessons(history.db)
    assert len(names(history)) == 2 * EACH


def test_a_lesson_leaves_only_after_its_end_and_without_what_a_late_pause_took_back(history):
    record = store_lesson(history, "cy", STEPS, 3000, ended=False)
    assert "cy" not in names(history)
    paused, name = replace(record, pauses=((TASK_S + 0.5, 99),)), (record.id, *record.unit)
    history.write([(paused, "7B")], [], [], [(name, Ending(3100, 3100))])
    assert names(history).count("cy") == TASK_S + 2
    assert history.db.execute("SELECT count(*) FROM unsent").fetchone() == (2 * EACH + TASK_S + 2,)
