import inspect
import subprocess
import sys
from datetime import datetime
from functools import partial

import cv2
import pytest

import affectd
from affectd.study.analysis.playthrough import Playthrough
from affectd.study.table_reader import read_seconds
from fetch import ROOT


def test_importing_the_package_imports_nothing_else():
    code = "import sys; old = set(sys.modules); import affectd; print(*set(sys.modules) - old)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "affectd\n"


def test_every_option_is_documented():
    for name in inspect.signature(affectd.analyze).parameters:
        assert f" {name}: " in affectd.analyze.__doc__


def test_rows_events_frame_and_table_agree(eeg, tmp_path):
    eeg("a.edf")
    eeg("b.edf", seed=1)
    (tmp_path / "list.csv").write_text(
        "subject,eeg,start,class\n=ada,a.edf,2027-01-31 09:15,7B\nben,b.edf,,\ncy,gone.edf,,"
    )
    analysis = affectd.analyze(study=tmp_path / "list.csv", table=tmp_path / "t.csv", jobs=1)
    assert list(analysis.failures) == ["gone"]
    filled = [{k: v for k, v in row.items() if v is not None} for row in analysis.rows]
    assert filled == list(read_seconds(tmp_path / "t.csv"))
    assert (filled[0]["time"], filled[0]["class"]) == (datetime(2027, 1, 31, 9, 15, 1), "7B")
    assert {event.data.lesson for event in analysis.events} == {"a", "b"}
    frame = analysis.to_dataframe()
    assert list(frame.columns) == list(analysis.rows[0])
    assert (len(frame), frame.face_happy.dtype.kind, frame.time.dtype.kind) == (12, "f", "M")
    assert frame.eeg_high.iloc[-1] == analysis.rows[-1]["eeg_high"]


def test_a_lone_bad_file_raises(tmp_path):
    with pytest.raises(affectd.InputError, match=r"gone\.mp4: No such file"):
        affectd.analyze(tmp_path / "gone.mp4")


def test_the_worked_example_draws_its_plot(sample, eeg, tmp_path):
    (eeg("rec/ben.edf").parent / "ada.mkv").symlink_to(sample)
    example = ROOT / "examples/plot_study.py"
    subprocess.run([sys.executable, example, "rec", "states.png"], cwd=tmp_path, check=True)
    picture = cv2.imread(str(tmp_path / "states.png"))
    assert (picture == (180, 119, 31)).all(axis=2).mean() > 0.02  # the colour of 'interested'


def test_a_finished_table_is_reused_until_its_events_are_asked_for(eeg, tmp_path, monkeypatch):
    analyze = partial(affectd.analyze, eeg("ada.edf"), table=tmp_path / "t.csv")
    first = analyze()
    with monkeypatch.context() as patch:
        patch.setattr(Playthrough, "play", None)
        second, third = analyze(), analyze()
    assert (second.rows, second.events) == (first.rows, first.events)
    eeg("ada.edf", seed=1)
    with pytest.raises(affectd.InputError, match="has changed"):
        list(third.events)
