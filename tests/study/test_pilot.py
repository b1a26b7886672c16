import msgspec
import pytest

from affectd.common.errors import InputError
from affectd.protocol.events import envelope
from affectd.protocol.pad import STATE_POINTS
from affectd.protocol.topics import Address
from affectd.study.labels import LessonSpan, from_raters
from affectd.unit.config import Config, LessonSettings
from affectd.unit.engine.engine import Engine
from support.builders import NOW, drive, expression
from support.programs import affectd, assert_refused, json_lines

# Each 20 s: the face, and what the learner reports at the end. The unit is right twice in three.
SCRIPT = [("happy", "interested"), ("angry", "frustrated"), ("happy", "bored"), (None, "bored")]
TABLE = """subject,rater,start_s,end_s,state
ada,A,2,20,interested
ada,A,25.5,40,frustrated
ada,B,2,20,bored
"""
ELAN = """<ANNOTATION_DOCUMENT><TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="2000"/><TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="20000"/>
</TIME_ORDER>{}</ANNOTATION_DOCUMENT>"""
TIER = """<TIER TIER_ID="{}"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2">
<ANNOTATION_VALUE>{}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>"""


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    lines = []
    for subject in ("ada", "bo", "cy"):
        engine = Engine(f"lesson-{subject}", Config(lesson=LessonSettings(report_holds_s=3)), set())
        emotions = []
        for face, feeling in SCRIPT:
            emotions += drive(
                engine, 20, lambda t, face=face: {"face": expression(t, face)} if face else {}
            )
            engine.report(STATE_POINTS[feeling])
        emotions += drive(engine, 2)
        lines += [
            msgspec.json.encode(envelope(Address("s", "u"), subject, NOW, e)) for e in emotions
        ]
    path = tmp_path_factory.mktemp("pilot") / "events.jsonl"
    path.write_bytes(b"\r\n\n".join(lines[::-1] + lines[:5]))
    return path


def figures(*arguments, cwd):
    rows = json_lines(affectd("evaluate", "pilot", *arguments, "--json", cwd=cwd))
    return {(row["condition"], row["metric"]): row for row in rows}


def test_reports_are_scored_against_what_was_sensed_before_them(log, tmp_path):
    found = figures(log, cwd=tmp_path)
    assert (found["all", "coverage"]["value"], found["all", "coverage"]["count"]) == (0.75, 12)
    assert found["answered", "accuracy"]["value"] == pytest.approx(2 / 3)
    assert found["answered", "kappa"]["interval"] == pytest.approx([0.5, 0.5])
    assert found["chance", "kappa"]["value"] == pytest.approx(0, abs=0.05)
    assert (found["frustrated", "kappa"]["value"], found["confused", "AUC"]["value"]) == (1, None)
    assert (tmp_path / "pilot.html").read_text().count('src="data:image/png') == 2


def test_raters_are_scored_against_the_unit_and_each_other(log, tmp_path):
    echo = "ada,A,20.5,22.5,interested\n"  # while the unit only repeats a report
    (tmp_path / "raters.csv").write_text(TABLE + echo + "ada,B,26,39,frustrated\n")
    found = figures(log, "--raters", "raters.csv", cwd=tmp_path)
    assert (found["answered", "accuracy"]["value"], found["answered", "accuracy"]["count"]) == (
        0.75,
        4,
    )
    assert found["between raters", "kappa"]["count"] == 18 + 13  # seconds
    assert found["annotations", "share left out"]["value"] == pytest.approx(1 / 5)


def test_an_elan_file_goes_by_its_name_and_its_notes_are_passed_over(log, tmp_path):
    tiers = [("first", "Interested"), ("second", "engaged"), ("notes", "drops a pen")]
    (tmp_path / "bo.eaf").write_text(ELAN.format("".join(TIER.format(*tier) for tier in tiers)))
    accuracy = figures(log, "--raters", "bo.eaf", cwd=tmp_path)["answered", "accuracy"]
    assert (accuracy["value"], accuracy["count"]) == (1, 2)
    (tmp_path / "bo.eaf").rename(tmp_path / "video.eaf")
    assert_refused(
        affectd("evaluate", "pilot", log, "--raters", "video.eaf", cwd=tmp_path), "fits 3 lessons"
    )


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").replace("25.5", "0:00:25.500"),
        lambda text: "Pilot, week 1\n\n" + text.replace("\n", "\n,,,,\n"),
        lambda text: text.replace("start_s,end_s,state", "Begin Time, End Time, Label"),
        lambda text: text.replace("start_s,end_s", "Begin Time - ss.msec,End (seconds)"),
        lambda text: text.replace("25.5", "2.55E+01"),
        lambda text: text.replace("frustrated", " Frustration "),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, resave):
    def read(text):
        (tmp_path / "raters.csv").write_bytes(text.encode())
        return from_raters([tmp_path / "raters.csv"], [LessonSpan("ada", "one", 60)]).labels

    assert read(resave(TABLE)) == read(TABLE)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.csv", TABLE.replace("25.5", "1:30"), r"r\.csv:3: '1:30' is no time"),
        ("r.csv", TABLE.replace("25.5", "50"), "does not end after it starts"),
        ("r.csv", TABLE.replace("ada,B", ",B"), "the subject is empty"),
        ("r.csv", TABLE.replace("40", '"1,200"'), "decimals or thousands"),
        ("r.csv", "a,b\n1,2\n", "no header row"),
        ("r.eaf", "<oops", "not an ELAN file"),
    ],
)
def test_bad_annotations_are_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        from_raters([tmp_path / name], [LessonSpan("ada", "one", 60)])


def test_a_log_that_is_no_log_is_refused(tmp_path):
    (tmp_path / "events.txt").write_text("1.0 s neutral\n")
    assert_refused(
        affectd("evaluate", "pilot", "events.txt", cwd=tmp_path), "events.txt:1", "--json"
    )
