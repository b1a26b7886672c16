import io
import zipfile

import pytest

from affectd.common.errors import InputError
from affectd.provision.site.roster import read_roster
from support.workbooks import workbook

ROSTER = """unit,host,camera,microphone,led_pin,button_pin
desk-07,pi@desk-07.local,picamera2,USB,17,27
desk-08,,none,,,
"""
NOTED = "Salle 4, élèves\n" + ROSTER.replace("pin\n", "pin,notes\n").replace("27", "27,fenêtre")


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "salle é.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_roster(path)

    return read


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + ROSTER.replace("\n", "\r\n"),
        ROSTER.replace("\n", "\r"),
        "sep=;\n" + ROSTER.replace(",", ";"),
        ROSTER.replace(",", "\t"),
        ROSTER.replace(",", ", ").upper().replace("PI@DESK-07.LOCAL", "pi@desk-07.local"),
        "Room 4,,,,,\n,,,,,\n" + ROSTER.replace("\n", ",,\n,,,,,,,\n"),
        ROSTER.replace("17,27", "17.0,27.0").replace("led_pin", "LED pin"),
        "".join('"' + row.replace(",", '","') + '"\n' for row in ROSTER.splitlines()),
        NOTED.encode("cp1252"),
        NOTED.encode("utf-16"),
        workbook(Room=NOTED),
        'Unit:,Lab 4,Host:,Kim\n"Room 4" list\n' + ROSTER,
        NOTED.replace("led_pin", '"LED\npin"').replace("fenêtre", '"by the window,\nleft"'),
    ],
    ids=[
        *("bom", "cr", "semicolons", "tabs", "upper", "title", "floats", "quoted", "ansi"),
        *("utf-16", "workbook", "labels", "wrapped"),
    ],
)
def test_a_roster_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == read(ROSTER)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_accents_survive_each_encoding_that_excel_writes(read, encoding):
    name = "Søren O\u2019Birch"
    assert read(ROSTER.replace("USB", name).encode(encoding))[0].microphone == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_long_file_is_not_misjudged_by_a_letter_that_its_sample_cuts(read, encoding):
    notes = "".join(f"u{n},{'😀ë' * 500}\n" for n in range(1000))
    assert len(read(f"unit,notes\n{notes}".encode(encoding))) == 1000


def test_the_sheet_with_the_table_is_read_and_named(read, caplog):
    assert read(workbook(Notes="Ask Kim", Room=ROSTER)) == read(ROSTER)
    assert "only the sheet 'Room'" in caplog.text


def padded(content, size):
    with zipfile.ZipFile(file := io.BytesIO(content), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/media/padding", bytes(size))
    return file.getvalue()


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (ROSTER.replace("USB", '"USB'), ":2: a quotation mark"),
        (ROSTER.replace("none", '"none').strip(), ":3: a quotation mark"),
        (ROSTER.replace(",27", ',"27').replace(",,,", ',,,"'), ":2: a quotation mark"),
        (ROSTER.replace("USB", '"USB') + "desk-09,,,,,\n" * 20_000, ":2: a quotation mark"),
        (ROSTER.replace("USB", "Micro \ufffd"), ":2: a letter is damaged"),
        (ROSTER.encode("utf-16-le"), ": this is no table.*'CSV UTF-8'"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), ": this is no table"),
        (workbook(Room=ROSTER)[:-200], ": this is no Excel workbook"),
        (padded(workbook(Room=ROSTER), 20_000_000), ": the workbook unpacks to over 20 MB"),
        ("", ": the file is empty"),
        ("\n", ": no header row"),
    ],
    ids=lambda value: value[2:20] if isinstance(value, str) and value[:1] == ":" else "",
)
def test_what_would_be_misread_is_refused_with_the_cause(read, saved, message):
    with pytest.raises(InputError, match=rf"é\.csv{message}"):
        read(saved)
