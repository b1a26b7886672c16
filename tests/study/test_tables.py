import csv
from datetime import datetime

import pytest

from affectd.common.errors import InputError
from affectd.study.columns import columns
from affectd.study.table_reader import holds_seconds, open_seconds, read_seconds
from affectd.study.table_writer import write_seconds

COLUMNS = columns(timed=True, groups=["class"])
SECONDS = [
    {
        "subject": "=Jörg",
        "lesson": "one",
        "offset_s": 1234.0,
        "time": datetime.fromisoformat("2026-03-02T09:15:00+01:00"),
        "class": "7B",
        "seq": 1233,
        "state": "bored",
        "acted": False,
        "face_happy": 0.0001,
        "face_quality": 1.0,
        "head_yaw_deg": -12.5,
    },
    {
        "subject": "'ada",
        "lesson": "two",
        "offset_s": 1.0,
        "time": datetime(2026, 3, 2),
        "class": "-3",
    },
]


@pytest.fixture
def table(tmp_path):
    write_seconds(tmp_path / "table.csv", COLUMNS, SECONDS)
    return tmp_path / "table.csv"


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_column_names_are_unique():
    assert len({column.name for column in COLUMNS}) == len(COLUMNS)


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_a_table_is_read_as_it_was_written(tmp_path, name):
    write_seconds(tmp_path / name, COLUMNS, iter(SECONDS))
    with open_seconds(tmp_path / name) as table:
        assert (table.groups, list(table.seconds)) == (["class"], SECONDS)
    assert holds_seconds(tmp_path / name)


def test_no_cell_is_a_formula(table):
    assert cells(table)[1][0] == "'=Jörg"


def test_a_table_that_a_german_spreadsheet_saved_reads_the_same(table):
    rows = [";".join(row).replace(".", ",").replace("false", "FALSCH") for row in cells(table)]
    table.write_bytes(
        "\r\n".join(["Pilot;;", rows[0].replace("_", " "), ";;", *rows[1:]]).encode("cp1252")
    )
    assert list(read_seconds(table)) == SECONDS


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("bored,", "tired,", r"table.csv:2: state: 'tired' is none of"),
        ("0.0001", "7", r"table.csv:2: face_happy: '7' is not between"),
        ("-12.5", "inf", r"table.csv:2: head_yaw_deg: 'inf' is no number"),
        ("1234", "1.234", "thousands or decimals"),
        ("two", "", r"table.csv:3: lesson is empty"),
    ],
)
def test_a_bad_cell_is_named(table, good, bad, message):
    head, body = table.read_text().split("\n", 1)
    table.write_text(f"{head}\n{body.replace(good, bad)}")
    with pytest.raises(InputError, match=message):
        list(read_seconds(table))


def test_damaged_parquet_is_named(tmp_path):
    (path := tmp_path / "cut.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(InputError, match=r"cut\.parquet: this Parquet file is damaged"):
        list(read_seconds(path))


def test_a_failed_write_leaves_the_old_table(table):
    def seconds():
        yield SECONDS[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_seconds(table, COLUMNS, seconds())
    assert list(read_seconds(table)) == SECONDS
    assert list(table.parent.iterdir()) == [table]
