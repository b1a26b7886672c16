from datetime import datetime

import pytest

from affectd.common.errors import InputError
from affectd.study.analysis.recording import Recording
from affectd.study.analysis.task_log import TaskLog

EXPORT = """\ufeff\
lesson,subject,class,unit,time,offset_s,outcome,item,skill,kind,time_on_task_s,local_date,local_time
lesson-one,ada,7B,d1,2027-01-31T08:15:40Z,100,wrong,q1,,,12.5,2027-01-31,09:15:40
lesson-one,ada,7B,d1,2027-01-31T08:15:20Z,80,skipped,q0,,,,2027-01-31,09:15:20
lesson-two,ada,7B,d1,2027-01-20T08:15:30Z,7,right,q2,,,,2027-01-20,09:15:30
lesson-ben,ben,7B,d2,2027-01-31T08:15:50Z,9,hint,q1,,,,2027-01-31,09:15:50
"""


@pytest.fixture
def tasks(tmp_path):
    def read(text, start=None, only_one=True, **about):
        (tmp_path / "tasks.csv").write_text(text, "utf-8")
        recording = Recording(start=start and datetime.fromisoformat(start), **about)
        found = TaskLog(tmp_path / "tasks.csv").tasks_of(recording, only_one=only_one)
        return [(task.time_s, task.outcome, task.time_on_task_s) for task in found]

    return read


def test_a_programs_own_log(tasks):
    text = "Time (s);Result;Duration\n0:01:00;Correct;3,5\n\n12;incorrect;\n"
    assert tasks(text) == [(12, "wrong", None), (60, "right", 3.5)]


@pytest.mark.parametrize("start", ["2027-01-31T09:15+01:00", "2027-01-31T09:15"])
def test_the_tutors_export_is_placed_by_the_clock(tasks, start):
    assert tasks(EXPORT, start, subject="ada") == [(20, "skipped", None), (40, "wrong", 12.5)]


def test_without_a_start_the_lesson_has_to_be_plain(tasks):
    assert tasks(EXPORT, subject="ada", lesson="two") == [(7, "right", None)]
    assert tasks(EXPORT, subject="ben", lesson="monday") == [(9, "hint", None)]
    for subject, only_one in (("ada", True), ("ben", False)):
        with pytest.raises(InputError, match="cannot tell which of its lessons is monday"):
            tasks(EXPORT, subject=subject, lesson="monday", only_one=only_one)


def test_a_time_of_day_is_on_the_starts_day(tasks):
    assert tasks("time,outcome\n9:15:30,hint", "2027-01-31T09:15Z") == [(30, "hint", None)]


@pytest.mark.parametrize(
    ("row", "start", "message"),
    [
        ("46418.3858,right", "2027-01-31T09:15", "a spreadsheet's day number"),
        ("5,maybe", None, r"tasks.csv:2: 'maybe' is no outcome"),
        ("2027-01-31 09:15:30,right", None, "give the recording's start"),
        ("2027-01-31T09:15:30Z,right", "2027-01-31T09:15", "give the recording's start one too"),
    ],
)
def test_what_cannot_be_placed_is_refused(tasks, row, start, message):
    with pytest.raises(InputError, match=message):
        tasks(f"time,outcome\n{row}", start)


def test_lessons_at_the_same_time_are_not_mixed(tasks):
    text = "lesson,time,outcome\na,09:15:10,right\nb,09:15:20,wrong"
    assert tasks(text, "2027-01-31T09:15", lesson="b") == [(20, "wrong", None)]


def test_thousands_are_not_taken_for_decimals(tasks):
    assert tasks("offset_s;outcome;duration\n1,254;right;0,5") == [(1.254, "right", 0.5)]
    with pytest.raises(InputError, match="decimals or thousands"):
        tasks("offset_s;outcome\n980;right\n1.254;wrong")


@pytest.mark.parametrize("cell", ["1,254.5", "1.254,5", "1 254,5", "1'254.5"])
def test_thousands_that_are_plain_are_read(tasks, cell):
    assert tasks(f"offset_s\toutcome\n{cell}\tright") == [(1254.5, "right", None)]


def test_a_subject_with_no_recording_is_named(tmp_path, caplog):
    (log := tmp_path / "tasks.csv").write_text("subject,offset_s,outcome\nAda,1,1\naad,2,0")
    TaskLog(log, ["ada"])
    assert "passing over the tasks of 'aad':" in caplog.text
