"""The report on tables of seconds: false alarms, cues and groups. All lessons here are made up."""

import json
import re
from datetime import datetime, timedelta

import numpy as np
import pytest

from affectd.common.errors import InputError
from affectd.fusion.table import shipped_table
from affectd.protocol.labels import STATES
from affectd.protocol.topics import Address
from affectd.scoring.metrics import count_interval
from affectd.scoring.page import Page
from affectd.study import pilot, recorded
from affectd.study.columns import columns
from affectd.study.false_alarms import AlarmCounts
from affectd.study.groups import splits, with_groups
from affectd.study.labels import Label, LabelSet
from affectd.study.lesson_files import read_lessons
from affectd.study.pilot_report import score_pilot
from affectd.study.rebuilt_events import events_of
from affectd.study.recorded import RecordedLesson
from affectd.study.table_writer import write_seconds
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.feedback.rules import Advisor, load_rules
from support.programs import affectd, json_lines

LEARNERS = [f"p{n:02}" for n in range(10)]


def lesson(subject, frown_s=(100, 160), **groups):
    """Six calm minutes but for one frown, on which the rules act after 30 s."""
    for at_s in range(1, 361):
        frowns = frown_s[0] <= at_s < frown_s[1]
        state = "frustrated" if frowns else "neutral"
        yield {
            "subject": subject,
            "lesson": subject,
            "offset_s": at_s,
            "state": state,
            **groups,
            **{each: 0.8 if each == state else 0.05 for each in STATES},
            "time": datetime(2027, 3, 2, 9) + timedelta(seconds=at_s),
            "basis": "population",
            "cues": "face eeg" if subject == "p00" else "face",
            "face_angry" if frowns else "face_neutral": 1.0,
            "face_quality": 1.0,
            "since_s": at_s - (frown_s[0] if frowns else 0),
        }


def written(path, *lessons, groups=()):
    write_seconds(path, columns(timed=True, groups=groups), (s for each in lessons for s in each))
    return path


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    lessons = (lesson(name, year=str(7 + n // 5)) for n, name in enumerate(LEARNERS))
    return written(tmp_path_factory.mktemp("study") / "seconds.csv", *lessons, groups=["year"])


def test_a_lesson_knows_its_video_from_the_tables_description(table, tmp_path):
    files = {"video": {"path": "films/0001.mp4"}}
    entry = {"lesson": read_lessons([table])[0].lesson, "files": files, "video_offset_s": -60}
    about = {"format": 1, "table_sha256": "", "method": {}, "recordings": [entry]}
    (tmp_path / "t.csv").symlink_to(table)
    (tmp_path / "t.csv.json").write_text(json.dumps(about))
    span = read_lessons([tmp_path / "t.csv"])[0].span()
    assert (span.video, span.video_offset_s) == ("0001", -60)


def test_a_table_and_observers_give_false_alarms_cues_and_groups(table, tmp_path):
    """Year 7's frowns are frustration, and year 8's are not."""
    rows = [
        f"{name},9:00:00,9:01:40,neutral\n{name},9:02:40,9:06:00,neutral\n"
        f"{name},9:01:40,9:02:40,{'frustrated' if n < 5 else 'neutral'}\n"
        for n, name in enumerate(LEARNERS)
    ]
    (tmp_path / "anna.csv").write_text("subject,start,end,state\n" + "".join(rows))
    (tmp_path / "who.csv").write_text("Student;Glasses\nP00;yes\np01;no\n")
    options = ("--raters", "anna.csv", "--groups", "who.csv", "--json")
    lines = json_lines(affectd("evaluate", "pilot", table, *options, cwd=tmp_path))
    found = {(row["condition"], row["metric"]): row["value"] for row in lines}
    near = {"rel": 0.01}
    assert found["rules", "alarms per hour"] == pytest.approx(10, **near)
    assert found["rules", "false alarms per hour"] == pytest.approx(5, **near)
    assert found["rules", "share of alarms that are false"] == 0.5
    assert found["year: 7", "false alarms per hour"] == 0
    assert found["year: 8", "false alarms per hour"] == pytest.approx(10, **near)
    assert (found["year: 7", "accuracy"], found["year: 8", "accuracy"]) == (1, 2 / 3)
    assert found["with face", "accuracy"] == 5 / 6
    # Five right frowns tie with five wrong ones, and beat the twenty calm spans.
    assert found["face alone", "AUC, frustrated"] == pytest.approx((20 + 5 / 2) / 25)
    assert not [key for key in found if "eeg" in key[0] or "Glasses" in key[0]]
    page = (tmp_path / "pilot.html").read_text()
    assert "fewer than 5 learners had it: eeg" in page
    assert "p00" not in re.sub("<img[^>]*>", "", page)


def alarms(table, *labels):
    own = [Label(name, name, *label) for name in LEARNERS for label in labels]
    counts = AlarmCounts(pilot.labelled(read_lessons([table]), own), load_rules())
    return {figure.metric: figure for figure in counts.figures("rules")}


def test_an_alarm_that_nobody_watched_is_neither_false_nor_diluted(table):
    unseen = alarms(table, ("A", 300, 300, "neutral"))
    assert unseen["share of alarms that are false"].count == 0
    rate = unseen["false alarms per hour"]  # none in ten minutes proves little
    assert (rate.value, *rate.interval) == pytest.approx((0, 0, 3.69 * 6), rel=0.01)
    seen = alarms(table, ("A", 140, 140, "neutral"))
    assert seen["false alarms per calm hour"].value == pytest.approx(60)  # one in each minute seen
    disputed = alarms(table, ("A", 140, 140, "neutral"), ("B", 90, 120, "frustrated"))
    assert disputed["false alarms per hour"].value == 0
    mistaken = alarms(table, ("A", 90, 170, "confused"))
    assert mistaken["false alarms per hour, of frustrated"].count == 10
    assert mistaken["false alarms per calm hour"].count == 0


@pytest.mark.parametrize("seed", range(3))
def test_leaving_out_idle_events_changes_no_action(seed):
    rng, rules = np.random.default_rng(seed), load_rules()
    spells = rng.integers(1, 15, 200)
    rows = np.zeros((spells.sum(), recorded.WIDTH), int)
    rows[:, recorded.SEQ] = rng.choice([1, 2], len(rows), p=[0.98, 0.02]).cumsum()
    rows[:, recorded.OFFSET] = rng.choice(
        [100, 1000, 3000], len(rows), p=[0.4, 0.58, 0.02]
    ).cumsum()
    rows[:, recorded.STATE] = rng.choice([1, 3, 4, 5], len(spells)).repeat(spells)
    rows[:, recorded.SINCE], rows[:, recorded.SHARES] = 500, 80
    made = RecordedLesson("ada", "one", rows)

    def actions(events):
        advisor = Advisor(rules)
        return [a for e in events if (a := advisor.observe(Delivery(e, Address("s", "u"))))]

    assert actions(events_of(made, rules)) == actions(events_of(made)) != []
    assert len(list(events_of(made, rules))) < 0.8 * len(rows)


def test_intervals_of_counts_match_the_published_tables():
    assert count_interval(10, 2) == pytest.approx((4.795 / 2, 18.39 / 2), rel=0.005)
    assert count_interval(0, 10, is_share=True) == pytest.approx((0, 0.2775), abs=1e-4)


def split(**values):
    rows = zip(*values.values(), strict=True)
    lessons = [
        RecordedLesson(str(n), "x", np.empty(0), groups=dict(zip(values, row, strict=True)))
        for n, row in enumerate(rows)
    ]
    return {s.column: {k: int(v.sum()) for k, v in s.groups.items()} for s in splits(lessons)}


def test_no_group_and_no_difference_of_groups_is_one_child():
    assert split(a="xxxxxXyyyyy") == {"a": {"x": 6, "y": 5}}
    assert split(a="xxxxxxxxxxy") == {"a": {}}
    assert split(a="xxxxxxyyyyyz") == {"a": {"x": 6, "all others": 6}}
    assert split(a="xxxxxpqrs ") == {"a": {"x": 5, "all others": 5}}
    assert split(a="xxxxxxyyyyy", b="mmmmmffffff")["b"] == {}
    assert split(a="xxxxxxyyyyyy", b="mmmfffmmmfff")["b"] == {"f": 6, "m": 6}


def test_bad_groups_are_explained(table, tmp_path):
    lessons = read_lessons([table])
    for text, message in (
        ("subject,sex\nzed,f\n", "none of the lessons' learners"),
        ("subject,sex\np01,f\np01,m\n", ":3: p01 has another sex"),
        ("name,sex\np01,f\n", "no header row"),
    ):
        (tmp_path / "who.csv").write_text(text)
        with pytest.raises(InputError, match=message):
            with_groups(lessons, tmp_path / "who.csv")
    labels = LabelSet("annotations", [Label("p01", "p01", "A", 0, 9, STATES[0])])
    with pytest.raises(InputError, match=r"--by sex: .*there is year"):
        score_pilot(
            lessons, labels, load_rules(), shipped_table(), Page(tmp_path / "r.html"), ["sex"]
        )


def test_two_tables_with_the_same_names_stay_two_lessons(tmp_path):
    first = written(tmp_path / "week1.csv", lesson("ada"))
    second = written(tmp_path / "week2.csv", lesson("ada", (0, 9)))
    assert [each.lesson for each in read_lessons([first, first])] == ["ada"]
    assert [each.lesson for each in read_lessons([first, second])] == ["week1/ada", "week2/ada"]
