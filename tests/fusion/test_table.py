import re

import pytest

from affectd.common.errors import InputError
from affectd.common.evidence import Evidence
from affectd.cues.catalogue import rows_fed
from affectd.cues.voice.cue import BASE_RATE
from affectd.fusion.fuser import Fuser
from affectd.fusion.table import SHIPPED, load_table, shipped_table
from affectd.settings.fusion import FusionSettings


def own_table(tmp_path, *changes):
    text = SHIPPED.read_text()
    for pattern, new in changes:
        text, count = re.subn(pattern, new, text, count=1, flags=re.DOTALL)
        assert count
    (tmp_path / "own.toml").write_text(text)
    return load_table(rows_fed(), tmp_path / "own.toml")


def without_row(name):
    return rf"\[cues\.{name}\].*?\n\n", ""


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ((r"states = \[.*?\]", "states = [20, 54]"), r":\d+: .*neutral.states: .*five numbers"),
        ((r"\[cues.voice\]", "[cues.voic]"), "cues.voic: no cue feeds it"),
        (("labels.happy", "labels.hapy"), "no label 'hapy'"),
        ((r"labels.happy.*?\n", ""), "the label 'happy' is missing"),
        (without_row("nod"), "cues.nod is missing"),
        (("onset_s = 20", "onset = 20"), "did you mean 'onset_s'"),
        (("damps = { face", "damps = { faec"), "'faec', which is no row"),
        (("format = 2", "format = 4"), "format"),
        (("format = 2", "format = 2\nmin_confidence = 0.4"), "needs format = 3"),
        (("format = 2", "format = 3\nmin_confidence = 0.9"), "min_confidence: .*at most 0.8"),
    ],
)
def test_a_fault_in_a_schools_table_is_explained(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        own_table(tmp_path, change)


def test_the_shipped_table_is_checked_against_the_cues_too():
    fed = rows_fed()
    with pytest.raises(InputError, match=r"cues\.fidget is missing"):
        load_table(fed | {"fidget": ("much",)})
    del fed["nod"]
    with pytest.raises(InputError, match=r"cues\.nod: no cue feeds it"):
        load_table(fed)


def test_what_a_table_of_format_1_left_out_stays_silent(tmp_path):
    changes = ("format = 2", ""), without_row("nod"), (r"labels.happy.*?\n", "")
    rows = own_table(tmp_path, *changes).cues
    assert rows["nod"].weight == 0
    assert len(set(rows["face"].labels["happy"].states)) == 1
    assert rows["voice"] == shipped_table().cues["voice"]


def test_a_table_of_format_1_takes_what_it_could_not_say_from_the_shipped_one(tmp_path):
    """The cues now leave it to the table that trouble is rare, and that writing lowers the lids."""
    old = re.sub(r"format = 2|base_rate = [\d.]+, ", "", SHIPPED.read_text())
    old = re.sub(r", (grimace|lids|slump) = [\d.]+", "", old)
    old = re.sub(r"\[cues\.(grimace|lids|glances|slump)\].*?\n\n", "", old, flags=re.DOTALL)
    (tmp_path / "old.toml").write_text(old)
    assert load_table(rows_fed(), tmp_path / "old.toml") == shipped_table()


def test_a_cue_that_a_table_of_format_1_silenced_gets_no_say_through_a_new_row(tmp_path):
    old = re.sub(r"format = 2|, (grimace|lids|slump) = [\d.]+", "", SHIPPED.read_text())
    old = re.sub(r"\[cues\.(grimace|lids|glances|slump)\].*?\n\n", "", old, flags=re.DOTALL)
    old = re.sub(r'(cue = "gaze"\n.*?weight = )1.0', r"\g<1>0", old, flags=re.DOTALL)
    (tmp_path / "old.toml").write_text(old)
    rows = load_table(rows_fed(), tmp_path / "old.toml").cues
    assert [rows[name].weight for name in ("lids", "glances", "grimace")] == [0, 0, 1]


def test_the_voice_cue_takes_out_the_very_base_rate_that_the_table_puts_in():
    rates = {name: label.base_rate for name, label in shipped_table().cues["voice"].labels.items()}
    assert rates.pop("neutral") == 1
    assert set(rates.values()) == {BASE_RATE}


@pytest.mark.parametrize(
    ("settings", "state"),
    [({}, "unknown"), ({"min_confidence": 0.35}, "neutral"), ({"rule": "mean"}, "neutral")],
)
def test_a_tables_threshold_holds_for_the_product_unless_one_is_configured(
    tmp_path, settings, state
):
    table = own_table(tmp_path, ("format = 2", "format = 3\nmin_confidence = 0.7"))
    fuser = Fuser(table, FusionSettings(**settings), {})
    for tick in range(50):
        fuser.post({"face": Evidence(tick / 10, {"neutral": 1.0}, 1.0)}, tick / 10)
        fuser.tick(tick / 10)
    assert fuser.state.label == state
