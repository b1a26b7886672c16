"""What 'make district' writes. tests/platform/district.py runs it on RabbitMQ."""

import json
import re
import shutil
from pathlib import Path

import pytest

from affectd.cli.main import main
from affectd.provision.district.running import differences
from affectd.provision.site.folder import Folder
from affectd.tutor.client.config import load_client_config

NODES = "mq1.example, mq2.example,mq3.example"


def site(name, *words):
    return main(["site", "--folder", name, *words])


def make_site(folder, name, unit="desk"):
    assert not site(
        folder, "create", f"--site={name}", "--broker=t.example:8883", "--jurisdiction=eu"
    )
    assert not site(folder, "unit", "--unit", unit)


@pytest.fixture(autouse=True)
def two_sites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("north", "south"):
        make_site(name, name)


def join(*words):
    return main(["district", "--nodes", NODES, "--sites", "north,south", *words])


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def login(folder, stem):
    return Folder(Path(folder)).identity(stem).certificate.subject.rfc4514_string()


def definitions():
    return json.loads(Path("district/definitions.json").read_text())


def logins():
    return {each["name"] for each in definitions()["users"]}


def test_it_has_a_dry_run_and_can_be_repeated():
    before = files()
    assert (join("--dry-run"), files()) == (0, before)
    assert join() == 0
    joined = files()
    assert (join(), main(["district"]), files()) == (0, 0, joined)
    for config in ("north/units/desk/unit.toml", "south/tutor/tutor.toml"):
        broker = load_client_config(config).broker
        assert (broker.host, *broker.other_hosts) == ("mq1.example", "mq2.example", "mq3.example")
        assert broker.ca_file.read_bytes() == joined[Path("district/authority/nodes-ca.pem")]
    assert not Path("north/broker/affectd.conf").exists()
    assert not [
        p for p in Path("district/nodes").rglob("*.conf") if re.search(r"\$[a-z]", p.read_text())
    ]


def test_each_login_has_one_site_and_a_unit_only_its_own_topics():
    join()
    found = definitions()
    rules = {each["user"]: each for each in found["topic_permissions"]}
    assert len(rules) == len(found["users"]) == 4  # one with no rule could use every topic
    assert found["global_parameters"][0]["value"] == {u: r["vhost"] for u, r in rules.items()}
    unit, tutor = rules[login("south", "units/desk/unit")], rules[login("south", "tutor/tutor")]
    assert unit["vhost"] == tutor["vhost"] == "south"
    topics = ["desk.emotion", "desk2.emotion", "desk.command", "desk.emotion.x", "*.command"]

    def allowed(rule):
        return [topic for topic in topics if re.search(rule, f"affectd.v1.south.{topic}")]

    assert (allowed(unit["write"]), allowed(unit["read"])) == (["desk.emotion"], ["desk.command"])
    assert allowed(tutor["write"]) == ["desk.command", "*.command"]


def test_a_renewal_keeps_a_login_and_a_revocation_or_replacement_ends_it():
    join()
    before = logins()
    for name in ("desk", "tutor"):
        assert (site("north", "renew", "--unit", name), logins()) == (0, before)
    old = {login("north", "units/desk/unit"), login("north", "tutor/tutor")}
    assert (
        site("north", "replace", "--unit", "desk") == site("north", "revoke", "--unit=tutor") == 0
    )
    new = {login("north", "units/desk/unit"), login("north", "tutor/tutor")}
    assert (logins(), old & new) == (before - old | new, set())


def test_the_cluster_is_sent_only_what_it_lacks_and_loses_only_logins_of_ours():
    join()
    present, old = definitions(), login("north", "units/desk/unit")
    present["users"] += [{"name": "guest"}, {"name": "monitor"}]
    unfinished = present["topic_permissions"].pop()
    site("north", "replace", "--unit", "desk")
    new = login("north", "units/desk/unit")
    stale, missing = differences(present, definitions())
    assert (stale, [each["name"] for each in missing["users"]]) == ([old, "guest"], [new])
    assert [each["user"] for each in missing["topic_permissions"]] == [new, unfinished["user"]]
    assert missing["global_parameters"] == definitions()["global_parameters"]


def test_an_older_copy_of_a_site_cannot_undo_a_revocation(capsys):
    join()
    shutil.copytree("north", "copy")
    site("north", "revoke", "--unit", "desk")
    shutil.copytree("copy", "north", dirs_exist_ok=True)
    before = logins()
    assert (main(["district"]), logins()) == (2, before)
    assert "revocation that this folder lacks" in capsys.readouterr().err


def test_a_revocation_that_cannot_reach_the_district_says_so(capsys):
    join()
    Path("district").rename("moved")
    assert site("north", "revoke", "--unit", "desk") == 1
    assert "the cluster has not taken that up" in capsys.readouterr().err
    assert main(["district", "--folder", "moved"]) == site("north", "revoke", "--unit=desk") == 0


@pytest.mark.parametrize(
    ("name", "unit", "words", "cause"),
    [
        ("North", "desk", [], "2 sites are called north"),
        ("east.high", "desk", [], "east.high: RabbitMQ reads"),
        ("east", "desk.1", [], "desk.1: RabbitMQ reads"),
        ("east", "desk", ["--nodes=a.example,b.example"], "nodes"),
        ("east", "desk", ["--nodes=a.example,b.example,a.example"], "twice"),
        ("east", "desk", ["--nodes=a,b,c"], "full name"),
        ("east", "desk", ["--sites=north,nowhere"], "no site here"),
    ],
)
def test_what_cannot_work_is_refused_and_changes_nothing(capsys, name, unit, words, cause):
    make_site("third", name, unit)
    before = files()
    assert (join("--sites=north,third", *words), files()) == (2, before)
    assert cause in capsys.readouterr().err
