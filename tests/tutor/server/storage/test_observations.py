"""Observations expire, and no restore brings back one that was erased."""

import io
from contextlib import closing

import pytest

from affectd.protocol.topics import Address
from affectd.tutor.server.storage import observations, snapshot
from affectd.tutor.server.storage.history import HistoryFilter
from affectd.tutor.server.storage.observations import Observations, PointObservation
from affectd.tutor.server.storage.restoring import restore
from affectd.tutor.server.storage.roster import Consent, Learner
from affectd.tutor.server.storage.school import LessonRecord, School

BOTH = Consent(store=True, pilot=True)
EVERYONE = ("stays", "leaves", "withdraws", "returns", "erases")


def observe(store, subject, started_s=1e9, observer="kim"):
    store.note_lesson(
        LessonRecord(Address("s", "u"), subject, subject, started_s, pilot=True), "7B"
    )
    seen = PointObservation("a", (subject, "s", "u"), 5, "bored")
    store.add(observer, [(store.lesson(seen.of), seen)])


def observed(store):
    keys = store.chosen(HistoryFilter(), EVERYONE)
    return {row[1] for key in keys for row in store.rows(key, None)}


def give(school, subject, *consents):
    for consent in consents:
        school.withdraw(Learner(subject, consent=consent))
        school.save_learners([Learner(subject, consent=consent)])


def test_old_observations_leave_no_trace(tmp_path):
    with closing(Observations(tmp_path)) as store:
        observe(store, "leaves", 1e9)
        observe(store, "stays", 1e9 + 100)
        store.expire(1e9 + 50)
        assert observed(store) == {"stays"}
    assert b"leaves" not in (tmp_path / observations.FILE).read_bytes()


def test_a_lesson_takes_only_so_many(monkeypatch):
    monkeypatch.setattr(observations, "MAX_OBSERVATIONS", 1)
    with closing(Observations(None)) as store:
        observe(store, "stays")
        lesson = store.lesson(("stays", "s", "u"))
        asked = [("kim", "b"), ("kim", "a"), ("lee", "b")]
        assert [store.is_full(lesson, *each) for each in asked] == [True, False, False]


@pytest.fixture
def backup(tmp_path):
    with closing(School(tmp_path)) as school, closing(Observations(tmp_path)) as store:
        for subject in EVERYONE:
            give(school, subject, BOTH)
            observe(store, subject)
    snapshot.save(tmp_path, tar := io.BytesIO())
    return io.BytesIO(tar.getvalue())


def test_a_restore_leaves_out_what_was_erased_since(tmp_path, backup):
    with closing(School(tmp_path)) as school:
        school.forget("leaves", 0)
        give(school, "withdraws", Consent(store=True))
        give(school, "returns", Consent(store=True), BOTH)
        give(school, "erases", Consent(pilot=True))
        school.erasures.wiped(list(school.erasures.unwiped))
    (tmp_path / observations.FILE).unlink()
    restore(tmp_path, backup, overwrite=False)
    with closing(Observations(tmp_path)) as store:
        assert observed(store) == {"stays"}


def test_a_held_learner_who_is_confirmed_without_the_pilot_is_erased_everywhere(tmp_path, backup):
    for path in tmp_path.glob("*.sqlite"):
        path.unlink()
    restore(tmp_path, backup, overwrite=False)
    with closing(School(tmp_path)) as school, closing(Observations(tmp_path)) as store:
        give(school, "withdraws", Consent(store=True))
        give(school, "stays", BOTH)
        store.keep_only(school.may_keep_observations)
        assert observed(store) == set(EVERYONE) - {"withdraws"}
        assert [each[1:] for each in school.erasures.listed] == [("withdraws", True)]
