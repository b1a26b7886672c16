"""`affectd fit`, as a researcher uses it. All the data is synthetic."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from affectd.cli.main import main
from affectd.cues.catalogue import rows_fed
from affectd.fusion.table import load_table, shipped_table
from affectd.protocol.labels import STATES
from affectd.protocol.pad import STATE_POINTS
from affectd.study.fitting.rewriting import table_text
from support.made_up_study import made_up_study

RATED = ("table.csv", "--raters", "raters.csv", "--out", "states.toml")


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        found, printed = main(["fit", *arguments]), capsys.readouterr()
        assert found == status, printed.err
        return json.loads(printed.out) if "--json" in arguments else "".join(printed)

    return run


def test_a_written_table_drops_in_and_names_nobody(fit, tmp_path):
    made_up_study().write(tmp_path)
    printed = fit(*RATED)
    assert all(word in printed for word in ("chance", "prior", "false alarm", "Wrote states.toml"))
    table = load_table(rows_fed(), Path("states.toml"))
    assert (table.format, table.fitted["learners"], table.fitted["rows"]) == (3, 8, "face")
    low, high = table.fitted["kappa_fitted"][1:]
    assert table.fitted["kappa_prior"][0] < low < high
    assert not any(name in Path("states.toml").read_text() for name in ("pupil0", "maths", ".csv"))

    Path("unit.toml").write_text('[fusion]\nstate_table = "states.toml"\nmin_confidence = 0.42\n')
    before = Path("states.toml").read_bytes()
    again = fit(*RATED, "--config", "unit.toml", "--json")
    kappas = {f["condition"]: f["value"] for f in again["figures"] if f["metric"] == "kappa"}
    assert kappas["prior"] > low
    assert (again["written"], Path("states.toml").read_bytes()) == (None, before)


def test_a_table_survives_being_written(tmp_path):
    table = replace(
        shipped_table(), format=3, min_confidence=0.4, fitted={"a": 'b "c"', "d": [1.5]}
    )
    (tmp_path / "states.toml").write_text(table_text(table))
    assert load_table(rows_fed(), tmp_path / "states.toml") == table


@pytest.mark.parametrize(
    ("study", "words"),
    [
        ({"learners": 1}, "labels of 1 learner."),
        ({"learners": 3}, "Label at least 6 learners"),
        ({"slips": 1}, "on the same clock"),
        ({"mix": (0, 0, 0.5, 0.5, 0)}, "Label interested and neutral moments too"),
        ({"mix": (0, 1, 0, 0, 0)}, "All the labels are of one state"),
    ],
)
def test_declining_is_a_result_that_says_what_is_needed(fit, tmp_path, study, words):
    made_up_study(seconds=60, **study).write(tmp_path)
    Path("states.toml").write_text("ours")
    printed = fit(*RATED)
    assert "No table was written" in printed
    assert words in printed
    assert Path("states.toml").read_text() == "ours"


def reported(study):
    """Returns a row for each span, in which the learner has just reported its state."""
    return {
        (label.subject, label.lesson, label.end_s - 2): {
            "state": label.state,
            "basis": "self_report",
            "since_s": 1,
            **dict(
                zip(("pleasure", "arousal", "dominance"), STATE_POINTS[label.state], strict=True)
            ),
        }
        for label in study.labels
        if label.rater == "first"
    }


def write_rows(name, rows):
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.parametrize("arguments", [(), ("events.csv",), ("--reports", "events.csv")])
def test_self_reports_come_from_the_table_or_from_events(fit, tmp_path, arguments):
    study = made_up_study(slips=0, seconds=105)
    reports, rows = (
        reported(study),
        list(csv.DictReader(study.write(tmp_path)[0].read_text().split())),
    )
    if arguments:
        plain = {"acted": "no", **dict.fromkeys(STATES, 0.2)}
        events = [
            {"subject": s, "lesson": f"lesson-{x}", "seq": at, "offset_s": at, **plain, **said}
            for (s, x, at), said in reports.items()
        ]
        write_rows("events.csv", events)
    else:
        keys = [(row["subject"], row["lesson"], float(row["offset_s"])) for row in rows]
        write_rows(
            "table.csv", [x | reports.get(key, {}) for x, key in zip(rows, keys, strict=True)]
        )
    result = fit("table.csv", *arguments, "--json")
    assert (result["accepted"], result["written"], result["labels"]) == (True, None, len(reports))
    assert not list(tmp_path.glob("*.toml"))


def test_reports_of_a_lesson_with_another_id_join_by_the_clock(fit):
    rows = [
        {"subject": "ada", "lesson": "video", "offset_s": at, "face_happy": 0.5}
        | {"time": f"2026-03-02T10:10:{at:02}+01:00"}
        for at in range(1, 60)
    ]
    events = [
        {"subject": "ada", "lesson": "lesson-7", "seq": minute, "offset_s": 60 * minute + 30}
        | {"time": f"2026-03-02T09:{minute:02}:30Z", "acted": "no", **dict.fromkeys(STATES, 0.2)}
        | {"state": "bored", "basis": "self_report", "since_s": 0}
        for minute in (9, 10, 11)
    ]
    write_rows("table.csv", rows)
    write_rows("events.csv", events)
    assert fit("table.csv", "--reports", "events.csv", "--json")["labels"] == 1


def test_rows_may_be_in_any_order_and_in_several_files(fit, tmp_path):
    table, _ = made_up_study(learners=4, seconds=45).write(tmp_path)
    whole, rows = fit(*RATED, "--json"), list(csv.DictReader(table.read_text().split()))
    np.random.default_rng(0).shuffle(rows)
    write_rows("a.csv", [row for row in rows if row["subject"] < "pupil002"])
    write_rows("b.csv", [row for row in rows if row["subject"] >= "pupil002"])
    assert fit("b.csv", "a.csv", "a.csv", *RATED[1:], "--json") == whole


HEAD = "subject,lesson,offset_s,face_happy,face_sad,face_quality\n"


@pytest.mark.parametrize(
    ("table", "more", "message"),
    [
        ("subject,lesson,offset_s,smile\npupil000,maths000,1,1\n", (), "no column of evidence"),
        (HEAD, (), "table.csv: no rows"),
        (HEAD + "pupil000,maths000,1,80,20,1\n", (), "table.csv:2: face_happy"),
        (HEAD + "pupil000,maths000,1,0.8,0.8,1\n", (), "face add up to 1.60"),
        (HEAD + "pupil000,maths000,1,1,0,1\npupil000,maths000,1,0,1,1\n", (), "has the same"),
        (HEAD + "pupil000,maths000,1,,,\n", (), "no label falls on a lesson with evidence"),
        (None, ("--out", "raters.csv"), "--out names one of the inputs"),
        (None, ("--out", "no/states.toml"), "a folder that exists"),
        (None, ("--config", "vote.toml"), 'fitted for "product" only'),
        (None, ("--reports", "table.csv"), "not both"),
    ],
)
def test_bad_input_is_explained(fit, tmp_path, table, more, message):
    made_up_study(learners=1, seconds=15).write(tmp_path)
    Path("vote.toml").write_text('[fusion]\nrule = "vote"\n')
    if table:
        Path("table.csv").write_text(table)
    assert message in fit(*RATED, *more, status=2)


def test_a_misnamed_column_of_evidence_is_pointed_out(fit, tmp_path, caplog):
    table, _ = made_up_study(learners=1, seconds=15).write(tmp_path)
    table.write_text(table.read_text().replace("face_angry", "face_anger"))
    fit(*RATED)
    assert "not used: face_anger" in caplog.text


def test_it_loads_no_model_and_no_other_numerical_library():
    code = "import sys, affectd.cli.fit; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"scipy", "sklearn", "pandas", "cv2", "av", "ai_edge_litert", "matplotlib"}
    assert not heavy & set(loaded.stdout.split())
