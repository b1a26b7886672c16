import asyncio
from contextlib import closing

import pytest

from affectd.protocol.events import CueExpressions
from affectd.protocol.labels import Cue
from affectd.tutor.server.storage.archive import Archive
from affectd.tutor.server.storage.history import HistoryFilter
from affectd.tutor.server.storage.task_summary import GROUP, Band, band, showings, summarise
from affectd.tutor.server.storage.tasks import TaskRecord
from support.stored_class import store_lesson

HARD = [("sums 1", "right", "neutral"), ("halves 1", "wrong", "confused")]
EASY = [(item, "right", "neutral") for item, _, _ in HARD]


def summary(lessons, choice=None, **options):
    async def run():
        with closing(Archive(None)) as archive:
            for at, (subject, steps) in enumerate(lessons):
                await archive.call(store_lesson, subject, steps, 1000.0 * (at + 1), **options)
            return await summarise(archive, choice or HistoryFilter("7 b"))

    return asyncio.run(run())


def pupils(*all_steps):
    return [(f"p{at}", steps) for at, steps in enumerate(all_steps)]


def test_the_item_and_skill_that_went_with_confusion_come_first():
    found = summary(pupils(HARD, HARD, EASY, HARD, EASY))
    assert [tuple(row.values()) for row in found["items"]] == [
        ("halves 1", 5, Band.HALF_OR_MORE, Band.FEW_OR_NONE, Band.HALF_OR_MORE),
        ("sums 1", 5, Band.FEW_OR_NONE, Band.FEW_OR_NONE, Band.FEW_OR_NONE),
    ]
    assert [row["name"] for row in found["skills"]] == ["halves", "sums"]


@pytest.mark.parametrize(
    ("lessons", "options"),
    [
        (pupils(*[HARD] * 4), {}),
        (pupils(*[HARD] * 4) * 3, {}),
        (pupils(*[HARD] * 4, [("halves 1", "wrong", "unknown")]), {}),
        (pupils(*[HARD] * 5), {"ended": False}),
        (pupils(*[HARD] * 5), {"group": "8A"}),
        (pupils(*[HARD] * 5), {"cues": (Cue.ACTIVITY,)}),
        (pupils(*[HARD] * 5), {"expressions": CueExpressions()}),
        (pupils(*[HARD] * 5), {"choice": HistoryFilter("7B", among=("p0", "p1", "p2", "p3"))}),
    ],
)
def test_nothing_is_shown_without_five_learners_who_were_really_sensed(lessons, options):
    found = summary(lessons, **options)
    assert found["items"] == found["skills"] == []


def test_one_more_lesson_changes_nothing_until_five_new_learners_have_come():
    five = pupils(HARD, EASY, EASY, EASY, EASY)
    more = [*five, ("p1", HARD), *[(f"q{n}", HARD) for n in range(4)]]
    assert summary(more) == summary(five) != summary([*more, ("q4", HARD)])


def test_no_band_and_no_change_of_band_shows_that_all_of_five_seemed_so():
    for size in range(GROUP, 300, GROUP):
        assert band(0, size) == band(1, size) != band(size - 1, size) == band(size, size)
        added = {}
        for before in range(size + 1):
            for new in range(GROUP + 1):
                change = band(before, size), band(before + new, size + GROUP)
                added.setdefault(change, set()).add(new)
        assert {GROUP} not in added.values()


def test_a_task_covers_its_own_time_and_no_gap():
    events = [(0, "frustrated"), (10, "neutral"), (20, "confused"), (200, "neutral")]
    tasks = [TaskRecord(20, "right", "a", time_on_task_s=10), TaskRecord(100, "hint", "b")]
    tasks += [TaskRecord(150, "right", "c")]
    assert showings(events, tasks) == {
        ("item", "a"): (False, False, False),
        ("item", "b"): (True, False, True),
        ("item", "c"): None,
    }
