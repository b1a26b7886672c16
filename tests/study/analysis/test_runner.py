import hashlib
import json
import os
import signal

import pytest

from affectd.cli.main import main
from affectd.fusion.table import SHIPPED
from affectd.study.table_reader import read_seconds
from support.programs import affectd

# A worker runs this as it starts, and so meets its fate when it opens that recording.
TRAP = """
import os, sys
def trap(event, arguments):
    if event == "open" and str(arguments[0]).endswith("cy.edf"):
        {}
sys.addaudithook(trap)
"""


@pytest.fixture(autouse=True)
def study(eeg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (name, seconds) in enumerate({"ada": 7, "ben": 8, "cy": 6}.items()):
        eeg(f"rec/{name}.edf", seconds, seed)


@pytest.fixture
def analyze(caplog):
    """Returns the exit status, and the lessons that were not analysed anew."""

    def run(*options, table="t.csv"):
        caplog.clear()
        status = main(["analyze", "rec", "--table", table, *options])
        return status, {line.split()[1] for line in caplog.messages if "done before" in line}

    return run


def trap(tmp_path, fate):
    (tmp_path / "trap").mkdir()
    (tmp_path / "trap/sitecustomize.py").write_text(TRAP.format(fate))
    return tmp_path / "trap"


def subjects(path):
    return list(dict.fromkeys(row["subject"] for row in read_seconds(path)))


def test_the_table_is_the_same_whatever_the_workers_and_the_format(analyze, tmp_path):
    assert analyze("--jobs", "1") == analyze("--jobs", "3", table="u.csv") == (0, set())
    assert analyze(table="v.parquet") == (0, set())
    for suffix in ("", ".json"):
        assert (tmp_path / f"t.csv{suffix}").read_bytes() == (
            tmp_path / f"u.csv{suffix}"
        ).read_bytes()
    assert list(read_seconds(tmp_path / "v.parquet")) == list(read_seconds(tmp_path / "t.csv"))
    assert subjects(tmp_path / "t.csv") == ["ada", "ben", "cy"]
    assert not list(tmp_path.glob("*.parts"))

    about = json.loads((tmp_path / "t.csv.json").read_text())
    headings = (tmp_path / "t.csv").read_text().splitlines()[0].split(",")
    assert [column["name"] for column in about["columns"]] == headings
    digest = hashlib.sha256((tmp_path / "rec/ada.edf").read_bytes()).hexdigest()
    assert about["recordings"][0]["files"]["eeg"]["sha256"] == digest
    assert len(about["method"]["models"]["eeg"]) == 64


def test_only_what_has_changed_is_analysed_again(analyze, eeg, tmp_path):
    analyze("--jobs", "1")
    before = (tmp_path / "rec/ben.edf").stat()
    eeg("rec/ben.edf", 8, seed=9)
    os.utime(tmp_path / "rec/ben.edf", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert analyze("--jobs", "1", "--start", "2027-01-31 09:15") == (0, {"ada", "cy"})
    analyze("--jobs", "1", "--start", "2027-01-31 09:15", table="afresh.csv")
    assert (tmp_path / "t.csv").read_bytes() == (tmp_path / "afresh.csv").read_bytes()


def test_other_settings_or_an_edited_table_are_never_reused(analyze, tmp_path):
    (states := tmp_path / "states.toml").write_text(SHIPPED.read_text())
    (tmp_path / "unit.toml").write_text('[fusion]\nstate_table = "states.toml"')
    options = ("--jobs", "1", "--config", "unit.toml")
    analyze(*options)
    states.write_text(states.read_text().replace("drift_s = 45", "drift_s = 40"))
    assert analyze(*options) == (0, set())
    (table := tmp_path / "t.csv").write_bytes(table.read_bytes().replace(b"unknown", b"bored"))
    assert analyze(*options) == (0, set())
    assert analyze(*options, "--eeg-offset", "1") == (0, set())


def test_a_bad_file_costs_only_itself(analyze, tmp_path, capsys, caplog):
    (tmp_path / "rec/bad.mp4").write_text("no video")
    assert analyze("--jobs", "1")[0] == 2
    assert "bad failed: rec/bad.mp4: damaged" in caplog.text
    assert capsys.readouterr().err == "affectd: 1 of 4 recordings failed: bad\n"
    assert subjects(tmp_path / "t.csv") == ["ada", "ben", "cy"]


def test_a_crashed_worker_costs_only_its_recording(analyze, eeg, tmp_path, monkeypatch, caplog):
    eeg("rec/dee.edf", 4)
    monkeypatch.syspath_prepend(trap(tmp_path, "os.kill(os.getpid(), 9)"))
    assert analyze("--jobs", "1")[0] == 1
    assert "cy failed: rec/cy.edf: its analysis crashed: signal 9" in caplog.text
    assert subjects(tmp_path / "t.csv") == ["ada", "ben", "dee"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_study_that_was_stopped_resumes(analyze, tmp_path, number, status):
    fate = f"os.kill(os.getppid(), {number:d}); os._exit(0)"
    environment = os.environ | {"PYTHONPATH": str(trap(tmp_path, fate))}
    stopped = affectd("analyze", "rec", "--table", "t.csv", "--jobs", 1, env=environment)
    assert (stopped.returncode, "Traceback" in stopped.stderr) == (status, False)
    assert not (tmp_path / "t.csv").exists()
    damaged, _ = (tmp_path / "t.csv.parts").iterdir()
    damaged.write_bytes(damaged.read_bytes()[:-5])
    status, reused = analyze("--jobs", "1")
    assert (status, len(reused)) == (0, 1)
    assert len(list(read_seconds(tmp_path / "t.csv"))) == 7 + 8 + 6


def test_the_events_of_many_recordings_tell_them_apart(capsys):
    assert main(["analyze", "rec", "--json", "--start", "2027-01-31T09:15+01:00"]) == 0
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert list(dict.fromkeys(event["subject"] for event in events)) == ["ada", "ben", "cy"]
    assert len({event["id"] for event in events}) == len(events)
    assert events[0]["time"] == "2027-01-31T08:15:01Z"


def test_a_table_that_cannot_be_made_again_is_kept(analyze, tmp_path):
    (tmp_path / "t.csv").write_text("an observer's labels")
    analyze("--jobs", "1")
    assert (tmp_path / "t.old1.csv").read_text() == "an observer's labels"
    (tmp_path / "rec/ada.edf").unlink()
    analyze("--jobs", "1")
    assert subjects(tmp_path / "t.old2.csv") == ["ada", "ben", "cy"]
    assert subjects(tmp_path / "t.csv") == ["ben", "cy"]
    (tmp_path / "rec/ben.edf").rename(tmp_path / "rec/bo.edf")
    analyze("--jobs", "1")
    assert not (tmp_path / "t.old3.csv").exists()
