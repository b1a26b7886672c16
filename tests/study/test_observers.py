"""Observers' files in the layouts of their tools, and the lessons that they are matched to."""

from datetime import UTC, datetime, timedelta, timezone
from itertools import combinations
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from affectd.common.errors import InputError
from affectd.study.analysis.recording import as_id
from affectd.study.label_map import load_label_map
from affectd.study.labels import LessonSpan, from_raters

BEGAN = datetime(2027, 3, 2, 9, 14, tzinfo=timezone(timedelta(hours=1)))
LESSONS = [LessonSpan("ada", "one", 600, BEGAN), LessonSpan("101", "two", 600, BEGAN)]
SPANS = [(0, 10.2, "neutral"), (10.2, 75.96, "bored")]
ADA = [("one", *span) for span in SPANS]
FORMATS = {
    "hh:mm:ss.ms": lambda s: f"00:{s // 60:02.0f}:{s % 60:06.3f}",
    "ss.msec": lambda s: str(round(float(s), 3)),
    "msec": lambda s: f"{s * 1000:.0f}",
    "PAL": lambda s: f"00:{s // 60:02.0f}:{int(s % 60):02}:{s % 1 * 25:02.0f}",
}
CHOICES = [each for n in range(1, 5) for each in combinations(FORMATS, n)]


@pytest.fixture
def found(tmp_path):
    def read(text, name="notes.txt", lessons=LESSONS, **options):
        (tmp_path / name).write_text(text)
        return from_raters([tmp_path / name], lessons, **options)

    return read


@pytest.fixture
def spans(found):
    def read(*arguments, **options):
        return [
            (x.lesson, x.start_s, x.end_s, x.state) for x in found(*arguments, **options).labels
        ]

    return read


def table(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def times(formats, *seconds):
    return [FORMATS[form](each) for each in seconds for form in formats]


@pytest.mark.parametrize("formats", CHOICES, ids="+".join)
def test_elans_export_in_every_time_format_with_and_without_its_optional_columns(spans, formats):
    plain = table(*(["affect", "ada", *times(formats, a, b, b - a), word] for a, b, word in SPANS))
    assert spans(plain) == ADA
    bare = table(*([*times(formats, a, b), word] for a, b, word in SPANS))
    assert spans(bare, "ada_by_anna.txt") == ADA
    media = '"#file:///C:/films/ada.mp4 -- offset: 0, duration: 00:10:00.000 / 600.0 / 600000"\n\n'
    rows = (["affect", "", *times(formats, a, b), word, "A gloss"] for a, b, word in SPANS)
    assert spans(media + table(*rows, ["notes", "", *times(formats, 1, 4), "coughs"])) == ADA


@pytest.mark.parametrize("names", [("Begin Time", "End Time"), ("Temps de départ", "temps de fin")])
@pytest.mark.parametrize("formats", [[form] for form in FORMATS] + [list(FORMATS)], ids="+".join)
def test_elans_export_with_a_column_for_each_tier(found, names, formats):
    head = [f"{name} - {form}" for name in names for form in formats]
    rows = ([*times(formats, a, b), word, "bored", "sighs", "ada.eaf"] for a, b, word in SPANS)
    labels = found(table([*head, "state", "second", "notes", "File"], *rows))
    assert [(x.lesson, x.start_s, x.end_s, x.state) for x in labels.labels[:2]] == ADA
    assert (len({x.rater for x in labels.labels}), len(labels.labels)) == (2, 4)
    assert not labels.left_out


def test_numbers_for_names_and_labels_are_not_taken_for_times(spans):
    text = table(["affect", 101, 2000, 9000, 1], ["affect", 101, 9000, 12000, 2])
    assert spans(text, label_map=load_label_map(None, ["1=bored", "2=confused"])) == [
        ("two", 2, 9, "bored"),
        ("two", 9, 12, "confused"),
    ]


@pytest.mark.parametrize("written", ["0\t20", "0.0\t20.0", "0\t20000", "0,0\t20000,0"])
def test_seconds_and_milliseconds_are_told_apart_after_a_spreadsheet(spans, written):
    assert spans(f"affect\tada\t{written}\tbored\n") == [("one", 0, 20, "bored")]


def test_names_are_the_same_in_any_case_and_spelling_of_accents(found):
    text = "subject,rater,time,state\nZOË,Al,1,Bored.\nzoë,AL,2,bored\n"
    labels = found(text, lessons=[LessonSpan("Zoe\u0308", "x", 9), *LESSONS]).labels
    assert [(x.lesson, x.rater) for x in labels] == [("x", "Al")] * 2


def test_an_eaf_with_dependent_tiers_subdivisions_and_a_media_origin(spans):
    def aligned(name, first, second, word):
        slots = f'TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{second}"'
        return annotation("ALIGNABLE", name, slots, word)

    def annotation(kind, name, attributes, word):
        return (
            f'<ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="{name}" {attributes}>'
            f"<ANNOTATION_VALUE>{word}</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION>"
        )

    text = f"""<ANNOTATION_DOCUMENT>
    <HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///films/ada.mp4" TIME_ORIGIN="2000"/></HEADER>
    <TIME_ORDER><TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="b"/>
    <TIME_SLOT TIME_SLOT_ID="c" TIME_VALUE="8000"/></TIME_ORDER>
    <TIER TIER_ID="whole">{annotation("REF", "r", 'ANNOTATION_REF="t"', "confused")}</TIER>
    <TIER TIER_ID="task">{aligned("t", "a", "c", "fractions")}</TIER>
    <TIER TIER_ID="parts">{aligned("p", "a", "b", "flow")}{aligned("q", "b", "c", "bored")}</TIER>
    </ANNOTATION_DOCUMENT>"""
    assert spans(text, "coding.eaf") == [
        ("one", 2, 10, "confused"),
        ("one", 2, 6, "interested"),
        ("one", 6, 10, "bored"),
    ]


FRONT = ["Observation id", "Observation date", "Source", "Time offset (s)", "Subject", "Behavior"]
ABOUT = ["take 1", "2027-05-06 15:00:00", "player #1:/films/ada.mp4", "5.0", "No focal subject"]
EVENTS = [(5, "neutral", "START"), (15.2, "neutral", "STOP"), (15.2, "bored", "START")]
EVENTS += [(35, "confused", "POINT"), (80.96, "bored", "STOP"), (90, "neutral", "START")]


@pytest.mark.parametrize(
    "text",
    [
        table(
            [*FRONT, "Modifier #1", "Behavior type", "Start (s)", "Stop (s)", "Duration (s)"],
            *([*ABOUT, "affect", word, "STATE", a + 5, b + 5, b - a] for a, b, word in SPANS),
            [*ABOUT, "confused", "", "POINT", "35,000", "35,000", "NA"],
        ),
        table(
            [*FRONT, "Behavior type", "Time", "Comment"],
            *([*ABOUT, word, status, at_s, ""] for at_s, word, status in EVENTS),
        ),
        table(
            *(["Observation id", "take 1"], [], ["Time offset (s)", "5.0"], ["variable", "value"]),
            ["Time", "Media file path", "FPS", "Subject", "Behavior", "Comment", "Status"],
            *([at_s, r"D:\ada.mp4", 25, "", word, "", status] for at_s, word, status in EVENTS),
        ),
    ],
    ids=["aggregated", "tabular", "tabular of version 7"],
)
def test_boris_states_and_points_on_the_videos_clock(spans, text):
    assert sorted(spans(text)) == [*ADA, ("one", 30, 30, "confused")]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("time", "09:15:05"),
        ("time", "9:15:05 AM"),
        ("time", "0:01:05"),
        ("time", "65"),
        ("time", "33305"),
        ("time_ms", "65000"),
        ("timestamp", "2027-03-02 09:15:05"),
        ("timestamp", "2027-03-02T08:15:05Z"),
        ("timestamp", "2027-03-01T22:45:05-09:30"),
        ("timestamp", int(BEGAN.timestamp()) + 65),
        ("timestamp", int(BEGAN.timestamp() + 65) * 1000),
        ("date,time", "02.03.2027,09:15:05"),
        ("date,time", "3/2/27,09:15:05"),
        ("time,offset_s", "2027-03-02T09:15:09+01:00,65"),
    ],
)
def test_a_point_at_any_kind_of_time(found, headings, cells):
    (label,) = found(f"student,{headings},behavior,affect\nADA,{cells},ON TASK,DELIGHT\n").labels
    assert (label.lesson, label.window, label.state) == ("one", (60, 65), "interested")


def test_a_boris_projects_own_variables_name_the_learner_and_rater_but_no_label(found):
    text = table(
        [
            "Observation id",
            "Emotion",
            "Participant",
            "Coder",
            "Subject",
            "Behavior",
            "Start (s)",
            "Stop (s)",
        ],
        ["take 1", "bored", "ada", "Al", "", "confused", 3, 9],
    )
    assert found(text).labels == [("ada", "one", "Al", 3, 9, "confused")]


def test_a_workbook_with_real_times_in_its_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Student", "Date", "Time", "Affect"])
    book.active.append([101, BEGAN.date(), BEGAN.time().replace(second=30), "Bored"])
    book.save(tmp_path / "round.xlsx")
    assert from_raters([tmp_path / "round.xlsx"], LESSONS).labels[0][:2] == ("101", "two")


def test_the_clock_picks_among_a_learners_lessons_and_never_guesses(spans):
    days = (0, 1, -27)  # the last is 3 February
    lessons = [LessonSpan("ada", f"d{n}", 600, BEGAN + timedelta(days=n)) for n in days]
    text = "subject,time,state\nada,{}09:15:00,bored\n"
    assert spans(text.format("2027-03-03 "), lessons=lessons)[0][:2] == ("d1", 60)
    assert spans(text.format(""), "anna 2027-03-03.csv", lessons)[0][:2] == ("d1", 60)
    with pytest.raises(InputError, match="fits 3 lessons at that time"):
        spans(text.format(""), lessons=lessons)
    with pytest.raises(InputError, match="day or the month"):
        spans(text.format("2/3/2027 "), lessons=lessons)


def test_a_wrong_zone_and_a_lesson_without_a_clock_are_explained(spans):
    text, logged = (
        "time,state\n17:15:00,bored\n",
        [LessonSpan("ada", "one", 600, BEGAN.astimezone(UTC))],
    )
    assert spans(text, lessons=logged, zone=ZoneInfo("Asia/Tokyo")) == [("one", 60, 60, "bored")]
    with pytest.raises(InputError, match=r"from 2027-03-02 09:14:00 to 09:24:00 \+0100.*--zone"):
        spans(text, lessons=logged, zone=ZoneInfo("Europe/Berlin"))
    with pytest.raises(InputError, match="start is not known"):
        spans(text, lessons=[LessonSpan("ada", "one", 600)])


def test_unknown_labels_and_learners_are_counted_and_named(found, tmp_path):
    rows = ["ada,1,Sleepy", "ada,2,sleepy", "ada,3,?", "ada,4,bored", "zed,5,bored"]
    text = "\n".join(["subject,time,state", *rows])
    labels = found(text)
    assert (len(labels.labels), labels.left_out.total()) == (1, 4)
    assert "'sleepy' (2)" in " ".join(labels.notes())
    assert "'zed' (1)" in " ".join(labels.notes())
    assert "zed" not in " ".join(labels.notes(for_sharing=True))
    (tmp_path / "map.csv").write_text("Label;State\nSLEEPY;boredom\nbored;neutral\n")
    (tmp_path / "map.toml").write_text('sleepy = "bored"\nbored = "neutral"\n')
    for name in ("map.csv", "map.toml"):
        own = load_label_map(tmp_path / name, ["bored=unknown"])
        assert [x.start_s for x in found(text, label_map=own).labels] == [1, 2]
    with pytest.raises(InputError, match="'tired' is no state"):
        load_label_map(None, ["sleepy=tired"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,behavior,status\n5,bored,STOP\n", ":2: 'bored' has a STOP and no START"),
        ("time,state\n09:15,bored\n", ":2: '09:15' is no time"),
        ("date,time,state\n31/31/2027,09:15:00,bored\n", "is no date"),
        ("von,bis,dauer,wort\n0,5,5,bored\n5,9,4,bored\n", "no header row"),
        (table(["a", 0, 9000, 9000, "bored"], ["a", 9000, 9900, 5, "bored"]), ":2: the begin, end"),
        (
            table(["a", 0, 9000, "bored"], ["a", 9000, 20000, "flow"], ["a", 100, 30000, "flow"]),
            "overlap",
        ),
    ],
)
def test_bad_files_are_explained(found, text, message):
    with pytest.raises(InputError, match=message):
        found(text, "ada.txt")


@settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100, deadline=None
)
@given(
    st.sampled_from(
        [
            "subject,date,time,affect\nada,2/3/2027,09:15:05+01:00,bored\n",
            "affect\tada\t00:00:01.000\t1.0\t00:00:09.000\t9.0\tbored\n",
            "Begin Time - msec\tDuration - msec\tada\n1000\t9000\tbored\n",
        ]
    ),
    st.integers(0, 60),
    st.text("0129:,./-+eZ\t\n", max_size=4),
)
def test_a_mangled_file_is_read_or_refused_but_never_a_crash(found, text, at, junk):
    try:
        assert all(
            0 <= x.start_s <= x.end_s for x in found(text[:at] + junk + text[at + 1 :]).labels
        )
    except InputError as error:
        assert "notes.txt" in str(error)  # noqa: PT017


def boris(*rows):
    headings = [*FRONT, "Behavior type", "Start (s)", "Stop (s)"]
    cells = (
        [name, "", video, by_s, "", "bored", "STATE", *span] for name, video, by_s, *span in rows
    )
    return table(headings, *cells)


def test_times_on_a_video_follow_its_offset_in_the_study_list(spans, found):
    lessons = [LessonSpan("ada", "maths", 600, None, (), "0001", -60), LESSONS[1]]
    moved = [("maths", 5, 25, "bored")]
    assert spans(boris(("x", "/v/0001.mp4", -70, -5, 15)), lessons=lessons) == moved
    assert spans("state\tada\t65000\t85000\tbored", lessons=lessons) == moved
    assert spans("subject,start_s,end_s,state\nada,5,25,bored", lessons=lessons) == moved
    other = found(boris(("ada", "/v/room.mp4", 3, 5, 25)), lessons=lessons)
    assert (other.labels[0].start_s, "no time offset is applied" in other.remarks[0]) == (5, True)


def test_the_only_lesson_does_not_get_the_labels_of_other_recordings(found):
    text = boris(("first", "ada.mp4", 0, 0, 10), ("second", "ben.mp4", 0, 20, 30))
    labels = found(text, lessons=LESSONS[:1])
    assert [label.start_s for label in labels.labels] == [0]
    assert list(labels.left_out) == [("about nobody in the lessons", "second")]


def test_a_name_finds_the_id_that_events_have_for_it(spans):
    lessons = [LessonSpan(as_id(name), as_id(name), 60) for name in ("Zoë A", "李明")]
    assert spans("subject,offset_s,state\n李明,9,bored", lessons=lessons)[0][0] == as_id("李明")


def test_thousands_are_not_taken_for_decimals(spans):
    with pytest.raises(InputError, match="decimals or thousands"):
        spans("subject;offset_s;state\nada;980;bored\nada;1.254;bored")
