"""'make states': a state table goes to a site's units, and can be taken back."""

import subprocess
from pathlib import Path

import pytest

from affectd.cli.main import main
from affectd.cues.catalogue import rows_fed
from affectd.fusion.table import SHIPPED, load_table
from affectd.unit.config import load_config

CREATE = ("create", "--site", "school", "--broker", "localhost:8883", "--jurisdiction", "eu")


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rooms.csv").write_text("unit,host,room\na1,pi@a1,Room 4\nb1,pi@b1,lab\n")
    assert main(["site", *CREATE]) == main(["site", "unit", "--roster", "rooms.csv"]) == 0


def states(table, *more):
    if isinstance(table, float):
        text = SHIPPED.read_text().replace("format = 2", f"format = 3\nmin_confidence = {table}")
        Path(table := "states.toml").write_text(text)
    return main(["site", "states", "--table", table, *more])


def thresholds():
    configs = [load_config(Path(f"site/units/{unit}/unit.toml")) for unit in ("a1", "b1")]
    return [load_table(rows_fed(), each.fusion.state_table).min_confidence for each in configs]


def files():
    return {path: path.read_bytes() for path in Path("site").rglob("*") if path.is_file()}


def test_each_table_reaches_the_bundles_and_can_be_taken_back_in_turn(caplog):
    Path("site/shared").mkdir()
    Path("site/shared/all.toml").write_text("# ours\n[lesson]\nmax_minutes = 50\n")
    for table, expected in [
        (0.4, 0.4),
        (0.5, 0.5),
        (0.5, 0.5),
        ("shipped", None),
        ("previous", 0.5),
        ("previous", 0.4),
        ("previous", None),
    ]:
        assert states(table) == 0
        assert thresholds() == [expected] * 2
    assert states("previous") == 2
    assert "make update UNIT=a1,b1" in caplog.text
    assert Path("site/shared/all.toml").read_text().startswith("# ours\n[lesson]\nmax_minutes = 50")
    assert len(list(Path("site/shared/state-tables").iterdir())) == 2


def test_a_rooms_table_outranks_the_sites(caplog):
    assert states(0.4, "--room", "Room 4") == states(0.5) == 0
    assert thresholds() == [0.4, 0.5]
    assert "or their room's: a1\n" in caplog.text
    assert states("shipped", "--room", "lab") == states("previous", "--room", "room-4") == 0
    assert thresholds() == [0.5, None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0.9,), "min_confidence: bad value"),
        (("rooms.csv",), "not valid TOML"),
        (("missing.toml",), "No such file"),
        ((0.4, "--room", "attic"), "no unit is in a room called attic"),
        ((0.4, "--unit", "a1"), "for the whole site or for one ROOM="),
        ((0.4, "--dry-run"), "would write site/units/a1/shared-states.toml"),
    ],
)
def test_a_refused_or_dry_step_changes_nothing(capsys, arguments, message):
    before = files()
    assert states(*arguments) == (0 if "--dry-run" in arguments else 2)
    assert message in "".join(capsys.readouterr())
    assert files() == before


def test_a_table_that_is_shared_by_hand_is_checked_too(capsys):
    Path("site/shared").mkdir()
    Path("site/shared/ours.toml").write_text(SHIPPED.read_text().replace("cues.nod", "cues.nodd"))
    Path("site/shared/all.toml").write_text('[fusion]\nstate_table = "ours.toml"\n')
    assert main(["site", "unit", "--unit", "all"]) == 2
    assert "ours.toml: cues.nodd: no cue feeds it" in capsys.readouterr().err


def test_make_passes_the_table_and_the_room_on(request):
    make = ["make", "-n", "-C", request.config.rootpath, "states", "TABLE=t.toml", "ROOM=lab"]
    step = subprocess.run(make, capture_output=True, text=True, check=True).stdout
    assert 'states ${TABLE:+--table="$TABLE"} ${ROOM:+--room="$ROOM"}' in step
