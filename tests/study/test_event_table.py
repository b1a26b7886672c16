"""'affectd evaluate pilot' on the tutor's own export."""

import asyncio
import re
from contextlib import closing

import msgspec
import pytest

from affectd.common.errors import InputError
from affectd.protocol.events import envelope
from affectd.protocol.pad import STATE_POINTS
from affectd.protocol.topics import Address
from affectd.study.lesson_files import read_lessons
from affectd.tutor.server.storage.archive import Archive
from affectd.tutor.server.storage.export import export
from affectd.tutor.server.storage.history import HistoryFilter
from affectd.tutor.server.storage.school import LessonRecord
from support.builders import NOW, bare_engine, drive, expression
from support.programs import affectd, json_lines

UNIT, LESSON = Address("s", "u"), "lesson"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """One lesson as a log and as an export: a report after a smile, and one after acting."""
    engine, emotions = bare_engine(), []
    for seconds, acted, feeling in ((1020, False, "interested"), (70, True, "bored")):
        emotions += drive(engine, seconds, lambda t: {"face": expression(t, "happy")}, 1)
        engine.practise(15 * acted)
        emotions += drive(engine, 5, lambda t: {"face": expression(t, "happy")})
        engine.report(STATE_POINTS[feeling])
    events = [envelope(UNIT, "ada", NOW, e) for e in emotions + drive(engine, 20)]

    async def exported():
        with closing(Archive(None)) as archive:
            archive.lessons.append((LessonRecord(UNIT, LESSON, "ada", 0), "=7,B"))
            archive.events += [(UNIT, event) for event in events]
            return b"".join([chunk async for chunk in export(archive, "events", HistoryFilter())])

    folder = tmp_path_factory.mktemp("export")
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
