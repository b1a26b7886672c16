"""The files in format_1/ were written by the first release's tutor, with three simulated units.

Ada is in a lesson at site a. Bea's ended while the unit at b was offline. Cy was forgotten when
the unit at c was offline and hidden, and Dot when those at both b and c were.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from affectd.common import database
from affectd.common.errors import InputError
from affectd.protocol.topics import Address
from affectd.tutor.server.storage import history as formats
from affectd.tutor.server.storage import tasks
from affectd.tutor.server.storage.erasures import UNNAMED_CARD
from affectd.tutor.server.storage.history import History, HistoryFilter
from affectd.tutor.server.storage.school import School

A, B, C = (Address(site, "sim-0001") for site in "abc")


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "data")


def test_the_roster_lessons_and_all_that_units_are_owed_are_still_there(released):
    for _ in range(2):
        with closing(School(released)) as school:
            assert {key: each.name for key, each in school.learners.items()} == {
                "ada": "Ada",
                "bea": "Bea",
            }
            assert school.consents("ada")[0]["consent"].sensors == ("camera",)
            (lesson,) = school.open_lessons()
            assert (lesson.unit, lesson.subject, lesson.code) == (A, "ada", "92CFE71N4CQNMT9Y")
            assert {unit: list(each) for unit, each in school.endings.items()} == {
                B: ["28ef5d3ed407652f"]
            }
            owed = [[e.subject for e in school.erasures.owed(u, UNNAMED_CARD)] for u in (A, B, C)]
            assert (owed, school.erasures.unwiped) == ([[], ["dot"], ["cy", "dot"]], set())
            assert (school.units, school.retired) == ({A, B, C}, {C})
            assert not school.allows("cy", (), False)


def test_an_updated_unit_takes_over_its_card_unless_an_erasure_waits_for_it(released):
    with closing(School(released)) as school:
        for unit in (A, B):
            school.erasures.note_card(unit, "named")
        assert [set(school.erasures.cards[unit]) for unit in (A, B)] == [{"named"}, {"named", ""}]


def test_a_history_that_was_not_yet_wiped_still_will_be(released):
    with closing(sqlite3.connect(released / "school.sqlite")) as db, db:
        db.execute("INSERT INTO erasures VALUES ('dot'), ('eve')")
    with closing(School(released)) as school:
        assert {each.subject for each in school.erasures.unwiped} == {"dot", "eve"}


def test_the_history_is_whole_and_still_expires(released):
    with closing(History(released / "history.sqlite")) as history:
        overview = history.overview(HistoryFilter(), 0)
        assert (overview["count"], overview["events"]) == (2, 16)
        bea, ada = overview["lessons"]
        assert len(history.timeline((ada["id"], *A))["notes"]) == 1
        assert history.expire(bea["started_s"]) == 1


def test_tasks_from_before_fingerprints_stay_and_a_retry_is_passed_over(released):
    path, task = released / "history.sqlite", tasks.TaskRecord(1, "right", "q")
    earlier = formats._TO_FORMAT_2, tasks.TABLE, formats._TO_FORMAT_4
    with closing(database.connect(path, formats._FORMAT_1, 1, *earlier)) as db, db:
        key, *name = db.execute("SELECT key, id, site, unit FROM lessons").fetchone()
        for number in range(2):
            row = key, number
            db.execute("INSERT INTO tasks VALUES (?, ?, 100, 'right', 'q', NULL, NULL, NULL)", row)
    with closing(History(path)) as history:
        history.write((), (), (), (), [tasks.NewTask(tuple(name), task, b"same")] * 2)
        assert tasks.tasks_of(history.db, key) == [task] * 3


def test_a_later_format_is_refused(released):
    with closing(sqlite3.connect(released / "school.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99 by a newer affectd"):
        School(released)
