"""Restoring from a snapshot. tests/provision/backup has the same with a running tutor."""

import io
import itertools
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from affectd.common import database
from affectd.common.errors import InputError
from affectd.protocol.topics import Address
from affectd.tutor.server.storage import held, school, snapshot
from affectd.tutor.server.storage.history import History
from affectd.tutor.server.storage.restoring import restore
from affectd.tutor.server.storage.roster import Consent, Learner
from affectd.tutor.server.storage.school import LessonRecord, School
from affectd.tutor.server.storage.tokens import Tokens

_ids = itertools.count()


def act(folder, action, subject):
    """Does to the files what the server would do."""
    with closing(School(folder)) as roster, closing(History(folder / "history.sqlite")) as history:
        known = roster.learners.get(subject)
        if action == "forget":
            roster.forget(subject, 0)
        elif action != "lesson":
            wanted = Learner(subject, consent=action, recorded_s=next(_ids))
            roster.withdraw(wanted)
            roster.save_learners([wanted])
        elif known and known.consent.store:
            record = LessonRecord(Address("s", "u"), f"l{next(_ids)}", subject, 1e10)
            history.write([(record, "")], [], [], [])
        if erasures := list(roster.erasures.unwiped):
            history.erase([each.subject for each in erasures])
            roster.erasures.wiped(erasures)


def facts(folder):
    with closing(School(folder)) as roster, closing(History(folder / "history.sqlite")) as history:
        lessons = set(history.db.execute("SELECT subject, id FROM lessons"))
        return {subject: each.consent for subject, each in roster.learners.items()}, lessons


def saved(folder):
    snapshot.save(folder, tar := io.BytesIO())
    return tar.getvalue()


def confirm_everyone(folder):
    with closing(School(folder)) as roster, closing(History(folder / "history.sqlite")) as history:
        everyone = list(roster.held.learners)
        roster.save_learners([Learner(each, consent=Consent(store=True)) for each in everyone])
        held.settle_lessons(history.db, [], everyone, 0)


ACTIONS = ["lesson", "forget", Consent(True, store=True), Consent(True), Consent(store=True)]
STORY = st.lists(st.tuples(st.sampled_from(ACTIONS), st.sampled_from(["ada", "ben"])), max_size=5)


@example([("forget", "ben")], [(ACTIONS[2], "ben"), ("lesson", "ben")], {"school.sqlite"})
@example([], [("forget", "ada"), (ACTIONS[2], "ada")], {"history.sqlite"})
@settings(max_examples=15, derandomize=True, deadline=None)
@given(STORY, STORY, st.sets(st.sampled_from(["school.sqlite", "history.sqlite"]), min_size=1))
def test_nothing_comes_back_that_was_withdrawn_and_nothing_sound_is_lost(before, after, lost):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for step in [(ACTIONS[2], "ada"), ("lesson", "ada"), *before]:
            act(folder, *step)
        tar, (_, lessons_then) = saved(folder), facts(folder)
        for step in after:
            act(folder, *step)
        consents, lessons = facts(folder)
        for each in lost:
            (folder / each).unlink()
        for _ in range(2):
            restore(folder, io.BytesIO(tar), overwrite=False)
            kept = ({}, set()) if "school.sqlite" in lost else (consents, lessons & lessons_then)
            assert facts(folder) == kept
        if lost == {"school.sqlite"}:
            confirm_everyone(folder)
            assert facts(folder)[1] == lessons


def test_a_withdrawal_that_a_full_disk_left_only_a_mark_of_is_not_undone(tmp_path):
    for subject in ("ada", "ben"):
        act(tmp_path, Consent(store=True), subject)
    (tmp_path / f"unsaved.{school._mark('ada', 'forget')}").touch()
    tar = saved(tmp_path)
    shutil.rmtree(tmp_path)
    restore(tmp_path, io.BytesIO(tar), overwrite=False)
    with closing(School(tmp_path)) as roster:
        assert list(roster.held.learners) == ["ben"]


def test_files_of_the_first_release_are_saved_as_they_are_and_restored(tmp_path):
    with closing(database.connect(tmp_path / "school.sqlite", school._FORMAT_1, 1)) as db, db:
        learner = msgspec.json.encode({"subject": "ada", "consent": {"camera": True}})
        db.execute("INSERT INTO learners VALUES ('ada', ?)", (learner,))
    tar = saved(tmp_path)
    database.connect(tmp_path / "school.sqlite", school._FORMAT_1, 1).close()  # still format 1
    assert "held back: 1" in str(restore(tmp_path / "new", io.BytesIO(tar), overwrite=False))


@pytest.mark.parametrize("length", [0, 700, 20_000])
def test_a_snapshot_that_was_cut_short_changes_nothing(tmp_path, length):
    act(tmp_path / "old", Consent(), "ada")
    with pytest.raises(InputError, match="not a whole snapshot"):
        restore(tmp_path / "new", io.BytesIO(saved(tmp_path / "old")[:length]), overwrite=True)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["lock"]


@pytest.mark.parametrize("lost", [False, True])
def test_a_removed_token_does_not_come_back(tmp_path, lost):
    act(tmp_path, Consent(), "ada")
    with closing(Tokens(tmp_path)) as tokens:
        kept, removed = tokens.add("kept", ["7B"]), tokens.add("removed", ["7B"])
        tar = saved(tmp_path)
        tokens.remove("removed")
    if lost:
        shutil.rmtree(tmp_path)
    report = "\n".join(restore(tmp_path, io.BytesIO(tar), overwrite=False))
    with closing(Tokens(tmp_path)) as tokens:
        assert (bool(tokens.find(kept)), tokens.find(removed)) == (not lost, None)
    assert ("since: kept, removed." in report) == lost
