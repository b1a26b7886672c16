"""'affectd evaluate pilot' on the tutor's own export."""

import asyncio
import re
from contextlib import closing
from datetime import timedelta
from zoneinfo import ZoneInfo

import msgspec
import pytest

from affectd.common import tables
from affectd.common.errors import InputError
from affectd.protocol.events import envelope
from affectd.protocol.pad import STATE_POINTS
from affectd.protocol.topics import Address
from affectd.study.label_map import load_label_map
from affectd.study.labels import LessonSpan, from_reports
from affectd.study.lesson_files import read_lessons
from affectd.study.pilot import spans_in
from affectd.study.saved_events import RuleTrial
from affectd.tutor.feedback.feelings import WORDS
from affectd.tutor.feedback.rules import load_rules
from affectd.tutor.server.storage.archive import Archive
from affectd.tutor.server.storage.export import export
from affectd.tutor.server.storage.history import HistoryFilter
from affectd.tutor.server.storage.school import LessonRecord
from support.builders import NOW, bare_engine, drive, expression
from support.programs import affectd, json_lines

UNIT, LESSON, TOKYO = Address("s", "u"), "lesson", ZoneInfo("Asia/Tokyo")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """One lesson as a log and as an export: a report after a smile, and one after acting."""
    engine, emotions = bare_engine(), []
    for seconds, acted, feeling in ((1020, False, "interested"), (70, True, "bored")):
        emotions += drive(engine, seconds, lambda t: {"face": expression(t, "happy")}, 1)
        engine.practise(15 * acted)
        emotions += drive(engine, 5, lambda t: {"face": expression(t, "happy")})
        engine.report(STATE_POINTS[feeling])
    return saved(tmp_path_factory.mktemp("export"), emotions + drive(engine, 20))


def saved(folder, emotions):
    events = [envelope(UNIT, "ada", NOW + timedelta(seconds=e.offset_s), e) for e in emotions]

    async def exported():
        with closing(Archive(None)) as archive:
            archive.lessons.append((LessonRecord(UNIT, LESSON, "ada", 0), "=7,B"))
            archive.events += [(UNIT, event) for event in events]
            return b"".join(
                [chunk async for chunk in export(archive, "events", HistoryFilter(), TOKYO)]
            )

    (folder / "events.csv").write_bytes(asyncio.run(exported()))
    (folder / "events.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(events))
    return folder


def read(*paths):
    return {each.lesson: (each.subject, each.rows.tolist()) for each in read_lessons(paths)}


def test_an_export_scores_as_its_log_does_and_acting_is_left_out(files):
    assert read(files / "events.csv", files / "events.jsonl") == read(files / "events.jsonl")
    assert '"\'=7,B"' in (files / "events.csv").read_text()
    rows = json_lines(affectd("evaluate", "pilot", "events.csv", "--json", cwd=files))
    found = {(row["condition"], row["metric"]): (row["value"], row["count"]) for row in rows}
    assert found["answered", "accuracy"] == (1, 1)
    assert found["self-reports", "share left out"] == (0.5, 2)


def test_an_export_gives_the_lessons_start_on_the_schools_clock_and_its_class(files):
    (lesson,) = read_lessons([files / "events.csv"])
    assert abs(lesson.began - NOW) < timedelta(seconds=1)
    assert (lesson.began.utcoffset(), lesson.groups) == (timedelta(hours=9), {"class": "=7,B"})


@pytest.mark.parametrize("name", ["events.csv", "events.jsonl"])
def test_a_report_counts_as_what_was_said_and_not_as_its_nearest_state(tmp_path, name):
    engine, emotions = bare_engine(), []
    for point in (WORDS["sad"], WORDS["bored"], WORDS["happy"], (-1, -1, -1), (0.1, 0, 0)):
        emotions += drive(engine, 5)
        engine.report(point)
        emotions += engine.advance(engine.now_s + 100)
    path = saved(tmp_path, emotions) / name
    found = from_reports(spans_in([path]))
    labels = [(110, "bored"), (215, "interested"), (320, "bored"), (425, "neutral")]
    assert [(x.start_s, x.state) for x in found.labels] == labels
    assert {word for _, word in found.left_out} == {"sad"}
    mapped = from_reports(spans_in([path]), load_label_map(None, ["sad=bored", "happy=unknown"]))
    assert [x.start_s for x in mapped.labels] == [5, 110, 320, 425]
    fired = [action.rule for action in RuleTrial(load_rules(), [], None).actions([path])]
    assert fired == ["upset", "boredom", "upset"]


def test_every_word_has_its_nearest_state_but_three_that_are_no_learning_state():
    words = list(WORDS)
    found = from_reports([LessonSpan("ada", "one", 60, reports=list(enumerate(WORDS.values())))])
    states = {words[label.start_s]: label.state for label in found.labels}
    assert {word for _, word in found.left_out} == {"sad", "anxious", "shamed"}
    assert {states[word] for word in ("angry", "disgusted", "contempt")} == {"frustrated"}
    assert (states["happy"], states["relaxed"]) == ("interested", "neutral")


@pytest.mark.parametrize("after", [b"", b"\n", b"\0" * 9000, b"\nWHOLE", b"WHOLE"], ids=len)
@pytest.mark.parametrize("kept", [3, 40, 300])
def test_a_log_with_a_cut_off_line_gives_its_whole_lines(files, tmp_path, caplog, kept, after):
    *lines, cut = (files / "events.jsonl").read_bytes().splitlines(keepends=True)[:6]
    (tmp_path / "whole.jsonl").write_bytes(b"".join(lines))
    rest = cut[:kept] + after.replace(b"WHOLE", lines[0])
    (tmp_path / "cut.jsonl").write_bytes(b"".join(lines) + rest)
    assert read(tmp_path / "cut.jsonl") == read(tmp_path / "whole.jsonl")
    assert "cut.jsonl:6: an event is cut off" in caplog.text


def test_three_decimals_before_an_exponent_are_no_thousands():
    assert (tables.number("1.300E+01"), tables.number("1,300.5")) == (13, 1300.5)


def numbers(pattern):
    return lambda text: re.sub(r"\d+\.\d\d", lambda m: pattern.format(float(m[0])), text)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: (
            "Week 1\n\n"
            + text.replace(",", "\t").replace("\n", "\n\t\t\n").replace("bored", "Bored")
        ),
        lambda text: "\n".join([text.splitlines()[0], *sorted(text.splitlines()[1:])]),
        lambda text: text.replace(",no,", ",FALSE,").replace(",yes,", ",TRUE,"),
        numbers("{:g}"),
        numbers('"{:,.2f}"'),
        numbers("{:.0%}"),
        numbers("{:.5E}"),
    ],
)
def test_an_export_reads_the_same_after_a_spreadsheet(files, tmp_path, resave):
    (tmp_path / "again.csv").write_text(resave((files / "events.csv").read_text("utf-8-sig")))
    assert read(tmp_path / "again.csv") == read(files / "events.csv")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace(",1.00,", ',"1,100",', 1), r"e\.csv:2: offset_s: .*thousands"),
        (lambda text: text.replace(",1.00,", ",01-Jan,", 1), r"e\.csv:2: offset_s: .*no number"),
        (lambda text: text.replace(",ada,", ",,", 1), r"e\.csv:2: subject"),
        (lambda text: text.replace(",acted", ""), "no header row with the columns"),
        (lambda text: text[: text.rindex(",no,no,")], "acted"),
        (lambda text: text + text.splitlines()[1].replace(",1.00,", ",2.00,", 1), "same lesson"),
    ],
)
def test_a_spoilt_export_is_explained(files, tmp_path, spoil, message):
    (tmp_path / "e.csv").write_text(spoil((files / "events.csv").read_text("utf-8-sig")))
    with pytest.raises(InputError, match=message):
        read(tmp_path / "e.csv")
