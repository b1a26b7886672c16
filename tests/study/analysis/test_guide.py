import numpy as np

from affectd.cli.main import main
from support.builders import resting_eeg
from support.eeg_formats import WRITERS
from support.studies import guide_commands, write_study

SPAN_S = 12


def write_eeg(stem, order):
    """Strong alpha waves while the learner is neutral, and otherwise theta waves."""
    microvolts = resting_eeg(SPAN_S * len(order), seed=int(stem.name[1:]))
    turns = 2 * np.pi * np.arange(SPAN_S * 250) / 250
    for state, span in zip(order, np.split(microvolts, len(order), axis=1), strict=True):
        span += 25 * np.sin((10 if state == "neutral" else 5) * turns)
    WRITERS["eeg.edf"](stem.with_suffix(".edf"), microvolts, 250)


def test_the_guides_three_commands_end_in_a_report_and_a_fitted_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study(tmp_path, 8, ["neutral", "frustrated"] * 3, SPAN_S, write_eeg)
    assert [main(words) for words in guide_commands()] == [0, 0, 0]
    assert "kappa" in (tmp_path / "pilot.html").read_text()

    (tmp_path / "unit.toml").write_text('[fusion]\nstate_table = "states.toml"')
    assert main(["analyze", "recordings/p01.edf", "--config", "unit.toml", "--table", "t.csv"]) == 0
    assert ",frustrated," not in (tmp_path / "seconds.csv").read_text().split("\n", 1)[1]
    assert ",frustrated," in (tmp_path / "t.csv").read_text().split("\n", 1)[1]
