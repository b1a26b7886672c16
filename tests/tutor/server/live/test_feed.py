"""The streams' buffer: what it keeps, for how long, and that every loss can be told."""

import json
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from affectd.protocol.topics import Address
from affectd.tutor.feedback.rules import Action, Kind, Tone
from affectd.tutor.server.api.platform import stream
from affectd.tutor.server.live import feed as feeds
from affectd.tutor.server.live.lesson import LiveLesson
from affectd.tutor.server.storage.roster import Consent, Learner
from affectd.tutor.server.storage.school import LessonRecord


@pytest.fixture
def room():
    room = SimpleNamespace(now_s=0.0)
    room.learners = {
        name: Learner(name, group=group, consent=Consent(store=True))
        for name, group in (("ada", "7B"), ("ben", "8A"), ("cy", "9Z"))
    }
    room.feed = feeds.Feed(room.learners, lambda: room.now_s)
    room.feed.watched = frozenset({"7b", "8a"})
    return room


def lesson_with_posts(room, subject, count=2, store=True):
    lesson = LiveLesson(LessonRecord(Address("s", subject), subject, subject, 0, store=store), 0)
    for offset_s in range(count):
        room.feed.advised(
            lesson, Action("/s/u", subject, subject, offset_s, "r", Kind.HINT, "m", Tone.WARM)
        )
    return lesson


def end(room, lesson):
    lesson.over = True
    room.feed.ended(lesson, "asked")


def kept(room, *channels):
    """The offsets of what is left, and whether a reader from the beginning is told of a gap."""
    posts, _ = room.feed.read(channels, 0, 10**6)
    offsets = [json.loads(each.data)["offset_s"] for each in posts if each.name == "action"]
    return offsets, room.feed.last_dropped(channels) > 0


def test_nothing_is_kept_of_a_class_that_no_token_has(room):
    lesson_with_posts(room, "cy")
    assert room.feed.last == room.feed.first


def test_old_posts_go_and_only_their_own_class_has_a_gap(room):
    lesson_with_posts(room, "ada")
    room.now_s = feeds.KEPT_S - 1
    lesson_with_posts(room, "ben")
    room.now_s += 2
    room.feed.tidy()
    assert (kept(room, "7b"), kept(room, "8a")) == (([], True), ([0, 1], False))
    assert kept(room, feeds.channel_of("ada")) == ([], True)


def test_a_reader_that_never_reads_holds_nothing_back(room, monkeypatch):
    monkeypatch.setattr(feeds, "MAX_POSTS", 100)
    with room.feed.reading({"7b"}):
        lesson_with_posts(room, "ada", 1000)
    offsets, gap = kept(room, "7b")
    assert (len(offsets) <= 100, offsets[-1], gap) == (True, 999, True)


def test_reading_in_parts_gives_each_post_once(room):
    for subject in ("ben", "ada", "ben"):
        lesson_with_posts(room, subject, 5)
    numbers, place = [], room.feed.first
    while place < room.feed.last:
        posts, place = room.feed.read({"8a"}, place, 3)
        numbers += [each.number - room.feed.first for each in posts]
    assert numbers == [1, 2, 3, 4, 5, 11, 12, 13, 14, 15]


@pytest.mark.parametrize("store", [True, False])
def test_a_lesson_outlasts_its_end_only_with_consent_to_store(room, store):
    end(room, lesson_with_posts(room, "ada", store=store))
    room.feed.tidy()
    assert kept(room, "7b") == ([0, 1], False)
    room.feed.tidy()
    assert kept(room, "7b") == (([0, 1], False) if store else ([], True))


@pytest.mark.parametrize("change", [{"consent": Consent()}, {"group": "8A"}, None])
def test_a_withdrawal_a_move_or_forgetting_takes_the_learners_posts(room, change):
    end(room, lesson_with_posts(room, "ada"))
    lesson_with_posts(room, "ben", 1)
    ada = room.learners.pop("ada")
    room.learners.update({"ada": replace(ada, **change)} if change else {})
    room.feed.follow_roster()
    assert (kept(room, "7b"), kept(room, "8a")) == (([], True), ([0], False))


def test_what_was_sensed_after_a_pause_goes(room):
    room.feed.drop_since(lesson_with_posts(room, "ada", 4), 1.5)
    assert kept(room, "7b") == ([0, 1], True)


@pytest.mark.parametrize(("waited_s", "late"), [(4, None), (6, True)])
def test_advice_that_has_waited_is_marked_as_late(room, waited_s, late):
    lesson_with_posts(room, "ada", 1)
    (post,), _ = room.feed.read({"7b"}, 0, 10)
    assert json.loads(stream._written(post, waited_s).partition(b"data: ")[2]).get("late") is late
