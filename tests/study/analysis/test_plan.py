import re
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from affectd.common.errors import InputError
from affectd.protocol.schema import ID_PATTERN
from affectd.study.analysis import cells
from affectd.study.analysis.plan import AnalysisOutputs, plan_analysis
from affectd.study.analysis.recording import Recording, as_id
from support.workbooks import workbook

LIST = """\
subject,video,audio,audio_offset_s,baseline_start_s,baseline_end_s,start,class,confidence
Zoë,videos/z.mp4,z.wav,-1.5,10,70,2027-01-31 09:15:00,7B,high
ben,videos/b.mp4,,,,,,7C,
"""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("notes")


def planned(*paths, study=None, common=None, **outputs):
    outputs = AnalysisOutputs(**{key: Path(name) for key, name in outputs.items()})
    paths, study = list(map(Path, paths)), study and Path(study)
    return plan_analysis(paths, study, common or Recording(), None, outputs).recordings


def listed(content):
    Path("study").mkdir(exist_ok=True)
    Path("study/list.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return planned(study="study/list.csv")


def test_in_a_folder_the_files_with_one_stem_go_together(eeg):
    touch("a/ada.MP4", "a/ada.wav", "a/ada.csv", "a/._ada.mp4", "a/ben.m4a", "a/cy.edf")
    eeg("a/ada.txt")
    assert [(r.subject, {k: p.name for k, p in r.files.items()}) for r in planned("a")] == [
        ("ada", {"video": "ada.MP4", "audio": "ada.wav", "eeg": "ada.txt"}),
        ("ben", {"audio": "ben.m4a"}),
        ("cy", {"eeg": "cy.edf"}),
    ]


def test_two_sound_files_for_one_video_are_refused():
    touch("a/ada.mp4", "a/ada.wav", "a/ada.mp3")
    with pytest.raises(InputError, match=r"both ada\.mp3 and ada\.wav"):
        planned("a")


def test_equal_stems_are_one_subject_in_different_lessons():
    touch("w1/ada.mp4", "w2/ada.mp4", "w2/ben.mp4", "w2/ben.mov", "w2/cy.mp4")
    Path("w2/loop").symlink_to(".")
    assert [(r.subject, r.lesson) for r in planned("w1", "w2", "w2/cy.mp4")] == [
        ("ada", "w1-ada"),
        ("ada", "w2-ada"),
        ("ben", "ben-1"),
        ("ben", "ben-2"),
        ("cy", "cy"),
    ]


def test_a_lesson_that_many_learners_share_is_named_after_each():
    recordings = listed("subject,lesson,video\nada,1,a.mp4\nben,1,b.mp4\nben,maths,c.mp4")
    assert [r.lesson for r in recordings] == ["ada-1", "ben-1", "maths"]


def test_any_name_becomes_an_id_of_its_own():
    assert as_id("ada_1") == "ada_1"
    assert len({as_id(name) for name in ("张伟", "李娜", "a b", "a  b", "a-b")}) == 5
    assert as_id("Zoë Alder").startswith("Zoe-Alder-")
    for name in ("x" * 200, "é " * 99, "-a", "a\n", "?"):
        assert re.fullmatch(ID_PATTERN, as_id(name))


@pytest.mark.parametrize(
    "content",
    [
        LIST,
        ("Pilot;\n\n" + LIST.replace(",", ";").replace("-1.5", "-1,5") + ";;;\n")
        .replace("2027-01-31 09:15:00", "31.01.2027 09:15")
        .replace("videos/", "videos\\")
        .replace("audio_offset_s", "Sound offset (s)")
        .replace("\n", "\r\n")
        .encode("cp1252"),
        LIST.replace(",", "\t").replace(",70,", ",0:01:10,").encode("utf-16"),
        workbook(study=LIST),
        LIST.replace(",,,,,,", ",NA,NA,NA,NA,NA,").replace("ë", "e\N{COMBINING DIAERESIS}"),
    ],
    ids=["clean", "german", "unicode", "workbook", "r-on-a-mac"],
)
def test_a_study_list_as_people_save_it(content):
    assert listed(content) == [
        Recording(
            video=Path("study/videos/z.mp4"),
            audio=Path("study/z.wav"),
            subject="Zoë",
            lesson="z",
            audio_offset_s=-1.5,
            baseline_s=(10, 70),
            start=datetime(2027, 1, 31, 9, 15),
            groups={"class": "7B", "study_confidence": "high"},
        ),
        Recording(Path("study/videos/b.mp4"), subject="ben", lesson="b", groups={"class": "7C"}),
    ]


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("-1.5", "soon", ":2: audio_offset_s: 'soon' is no time"),
        ("-1.5", "-1,5", ":2: more cells than headings"),
        (",70,", ",,", ":2: a baseline needs both"),
        (",70,", ",5,", ":2: the baseline does not end after it starts"),
        ("2027-01-31", "01/02/2027", ":2: start: .* is the day or the month first"),
        ("2027-01-31 ", "", ":2: start: .* is no date with a time"),
        ("ben,", ",", ":3: the subject is empty"),
        ("videos/b.mp4", "", ":3: the row names no video"),
        ("audio_offset_s", "audio_offset_ms", ":1: no such column as 'audio_offset_ms'"),
        ("video,audio,", "a,b,", "no header row with a column video"),
    ],
)
def test_a_fault_in_a_study_list_is_named(good, bad, message):
    with pytest.raises(InputError, match=message):
        listed(LIST.replace(good, bad))


@pytest.mark.parametrize(
    ("text", "hours"),
    [("2027-01-31T14:15+01:00", 1), ("2027-01-31 14:15:00Z", 0), ("1/31/2027 2:15 PM", None)],
)
def test_a_start_keeps_its_zone_or_has_none(text, hours):
    zone = None if hours is None else timezone(timedelta(hours=hours))
    assert (
        cells.clock_time(text).isoformat() == datetime(2027, 1, 31, 14, 15, tzinfo=zone).isoformat()
    )


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ({"table": "a.mp4"}, r"must end in \.csv or \.parquet"),
        ({"table": "tasks.csv"}, "one of the inputs"),
        ({"table": "link.csv"}, "one of the inputs"),
        ({"table": "nowhere/t.csv"}, "its folder does not exist"),
        ({"annotate": "a.mp4"}, "one of the inputs"),
        ({"annotate": "b.mp4"}, "may be a recording"),
    ],
)
def test_an_output_cannot_destroy_an_input(outputs, message):
    touch("a.mp4", "b.mp4", "tasks.csv")
    Path("link.csv").symlink_to("a.mp4")
    with pytest.raises(InputError, match=message):
        planned("a.mp4", common=Recording(tasks=Path("tasks.csv")), **outputs)


def test_the_study_list_is_an_input_too():
    listed(LIST)
    with pytest.raises(InputError, match="one of the inputs"):
        planned(study="study/list.csv", table="study/../study/list.csv")


def test_one_sound_file_cannot_go_with_many_videos():
    with pytest.raises(InputError, match="--audio is for one recording, and here are 2"):
        planned("a.mp4", "b.mp4", common=Recording(audio=Path("a.wav")))


def test_one_plain_date_settles_the_order_of_the_others():
    first, _ = listed("video,start\na.mp4,01/02/2027 09:15\nb.mp4,25/02/2027 09:15")
    assert first.start == datetime(2027, 2, 1, 9, 15)


@pytest.mark.parametrize(
    ("rows", "offset_s"),
    [
        ("video,video_offset_s\na.mp4,-1.254", -1.254),
        ("video;video_offset_s\na.mp4;1.254\nb.mp4;0.125", 1.254),
        ("video;video_offset_s\na.mp4;1,254\nb.mp4;-2,5", 1.254),
        ("video;video_offset_s\na.mp4;1.2540", 1.254),
        ("video;video_offset_s\na.mp4;1.254\nb.mp4;41", None),
        ("video\tvideo_offset_s\na.mp4\t1.254\nb.mp4\t2,5", None),
        ('video,video_offset_s\na.mp4,"1,254"', None),
    ],
)
def test_a_mark_is_decimal_only_if_the_list_shows_that_it_is(rows, offset_s):
    if offset_s is None:
        with pytest.raises(InputError, match=r":2: .* thousands\? Write 1.2540 or 1254"):
            listed(rows)
    else:
        assert listed(rows)[0].video_offset_s == offset_s
