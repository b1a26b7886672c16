"""The export of a room's pilot data, with a stand-in for SSH that runs each unit's part here."""

import sys
from pathlib import Path

import pytest

from affectd.cli.main import main
from affectd.learner.pilot_store import PilotStore
from affectd.provision.install.system import CURRENT
from affectd.study.table_reader import read_seconds

SSH = """#!/bin/bash
export UNIT_CONFIG="{folder}/${{@: -2:1}}/unit.toml" PATH="{folder}:$PATH"
command="${{@: -1}}"
echo "$command" >> {folder}/commands
exec sh -c "${{command//'{current}/bin'/{folder}}}"
"""
PROGRAMS = {
    "affectd": f'#!/bin/sh\nexec {sys.executable} -m affectd "$@" --config "$UNIT_CONFIG"\n',
    "sudo": '#!/bin/sh\n[ "$1" = -n ] && shift\nexec "$@"\n',
}


@pytest.mark.slow
def test_each_unit_of_a_room_gives_a_private_table_and_a_failure_spoils_none(folder, monkeypatch):
    def site(*words):
        return main(["site", "--folder", str(folder / "site"), *map(str, words)])

    for name, text in (PROGRAMS | {"ssh": SSH.format(folder=folder, current=CURRENT)}).items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o700)
    monkeypatch.setenv("SSH", str(folder / "ssh"))
    site("create", "--site", "school", "--broker", "localhost:8883", "--jurisdiction", "eu")
    for unit in ("full", "broken"):
        assert not site("unit", "--unit", unit, "--host", unit, "--room", "lab")
    store = PilotStore(folder / "full/state/sense/pilot")
    store.folder.mkdir(parents=True)
    (folder / "full/unit.toml").write_text('[unit]\nstate_dir = "state"\n')
    store.append(store.begin("ada", "one", 1e9), 1e9, [{"offset_s": 1, "face_happy": 0.25}])
    to, step = folder / "pilot", ("pilot", "--unit", "lab", "--to")

    assert site(*step, folder / "site/pilot") == 2
    assert (site(*step, to, "--dry-run"), to.exists()) == (0, False)
    assert site(*step, to) == 1
    assert [(path.name, path.stat().st_mode & 0o777) for path in to.iterdir()] == [
        ("full.csv", 0o600)
    ]
    (second,) = read_seconds(to / "full.csv")
    assert (second["subject"], second["face_happy"]) == ("ada", 0.25)
    assert second["time"].timestamp() == 1e9 + 1
    removed = [c.split()[-1] for c in (folder / "commands").read_text().splitlines() if "rm " in c]
    assert [(Path(each).parent, Path(each).exists()) for each in removed] == [
        (Path("/dev/shm"), False)
    ] * 2
