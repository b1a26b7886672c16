"""Applications' bundles, and what a real Mosquitto lets each of them do."""

import logging
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from affectd.cli.main import main
from affectd.common.errors import BrokerError
from affectd.mqtt.connection import Connection
from affectd.provision.backup import archive
from affectd.provision.site import certificates
from affectd.provision.site.folder import Folder
from affectd.tutor import Client, ReadOnlyError, commands
from affectd.tutor.client.config import load_client_config
from affectd.tutor.simulate import Fleet, running
from fetch import ROOT
from support.mosquitto import publish
from support.programs import affectd, assert_refused, eventually, need
from support.site import School
from support.subscription import Subscription

CREATE = ("create", "--site", "school", "--broker", "localhost:8883", "--jurisdiction", "eu")
UNIT, TOPICS = "sim-0001", "affectd/v1/school"


@pytest.fixture
def do(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def do(*words):
        assert main(words) == 0
        return capsys.readouterr().out

    return do


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_step_has_a_dry_run_and_can_be_repeated(do, tmp_path):
    do("site", *CREATE)
    rules = Path("site/broker/acl").read_text()
    for step in (("add",), ("add", "--read-only=1"), ("revoke",)):
        words, before = ("app", *step, "--app", "Maths"), files(tmp_path)
        promised = do(*words, "--dry-run")
        assert files(tmp_path) == before
        assert do(*words).count("write") == promised.count("would write") > 0
        for again in (words, ("site", "create"), ("site", "renew")):
            assert "nothing to do" in do(*again)
    assert Path("site/broker/acl").read_text() == rules
    assert not list(Path("site/apps").rglob("*.key"))
    do("app", "add", "--app", "maths")  # it comes back with no more rights than it had
    assert do("app", "list").splitlines()[1].split()[:3] == ["maths", "read", "until"]


def test_renewal_takes_the_applications_that_are_due(do, monkeypatch):
    do("site", *CREATE)
    do("app", "add", "--app", "fresh")
    with monkeypatch.context() as patch:
        patch.setattr(certificates, "LEAF_LIFE", timedelta(days=100))
        do("app", "add", "--app", "due")
    renewed = do("site", "renew")
    assert ("apps/due/events.pem" in renewed, "fresh" in renewed) == (True, False)
    assert "apps/fresh/app.pem" in do("app", "renew", "--app", "fresh")
    do("app", "revoke", "--app", "due")
    assert len(certificates.revoked_serials(Path("site/broker/crl.pem").read_bytes())) == 4


def test_a_released_site_keeps_its_listeners_and_the_rules_written_by_hand(do, tmp_path):
    with tarfile.open(Path(__file__).with_name("site-0.1.0.tar.gz")) as tar:
        for member in (each for each in tar if each.isfile()):
            Folder(tmp_path).write(member.name, tar.extractfile(member).read())
    acl, own = Path("site/broker/acl"), "user mine\ntopic read mine/#\n"
    do("app", "add", "--app", "maths")
    acl.write_text(acl.read_text() + own)
    changed = do("app", "add", "--app", "report", "--read-only=yes")
    assert [line for line in changed.splitlines() if "apps/" not in line] == [f"write {acl}"]
    assert acl.read_text().endswith(own)
    assert acl.read_text().count("user @app:maths\n") == 1


def test_a_backup_brings_applications_back(do, tmp_path):
    do("site", *CREATE)
    do("app", "add", "--app", "maths")
    site = Folder(Path("site"))
    archive.write(tmp_path / "copy.age", archive.site_key(site), archive.site_files(site))
    restore = ("restore", "--from=copy.age", "--key=site/backup.key", "--host=none")
    do("server", *restore, "--folder=new")
    assert load_client_config("new/apps/maths/tutor.toml").broker.events_key_file.exists()
    do("app", "revoke", "--app", "maths", "--folder=new")
    assert len(certificates.revoked_serials(Path("new/broker/crl.pem").read_bytes())) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["add"], "APP=maths"),
        (["add", "--app", "a\ntopic readwrite #"], "is not a name"),
        (["add", "--app", "../tutor"], "is not a name"),
        (["add", "--app", "maths", "--read-only", "ja"], "neither 1 nor 0"),
        (["revoke", "--app", "math"], "no application 'math'"),
    ],
)
def test_bad_input_changes_nothing(do, tmp_path, capsys, words, message):
    do("site", *CREATE)
    before = files(tmp_path)
    assert main(["app", *words]) == 2
    assert message in capsys.readouterr().err
    assert files(tmp_path) == before


def test_make_has_the_steps(do, tmp_path):
    do("site", *CREATE)

    def make(*words):
        place = [f"FOLDER={tmp_path}/site", f"VENV={sys.prefix}"]
        command = [need("make"), "-s", "-o", "setup", *place, *words]
        return subprocess.check_output(command, cwd=ROOT, text=True)

    make("app", "APP=report", "READ_ONLY=Yes")
    assert load_client_config("site/apps/report/tutor.toml").broker.read_only
    assert "revoked" in make("revoke", "apps", "APP=report").splitlines()[-1]


@pytest.fixture
def school(folder):
    with closing(School(folder)) as school:
        school.do("unit", "--unit", UNIT)
        for name, read_only in (("maths", 0), ("report", 1)):
            app(school, "add", f"--app={name}", f"--read-only={read_only}")
        yield school


def app(school, *words):
    assert main(["app", "--folder", str(school.folder), *words]) == 0
    school.restart_broker()


def bundle(school, name):
    return school.folder / f"apps/{name}/tutor.toml"


def login(school, name):
    return load_client_config(bundle(school, name)).broker


def unit(school):
    return running(Fleet(school.login(UNIT), 1, site="school", idle=True))


def log_in(settings, client_id="anyone"):
    connection = Connection(settings, client_id, ["#"], lambda _: None)
    try:
        connection.wait(lambda: connection.ready)
    finally:
        connection.hang_up(forget=True)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_one_application_commands_and_a_read_only_one_only_follows(school, protocol):
    maths, report = (replace(login(school, n), protocol=protocol) for n in ("maths", "report"))
    with unit(school), Client(maths, "school") as tutor, Client(report, "school") as reader:
        assert tutor.send(UNIT, commands.StartLesson, subject="ada", sensors=["camera"]).ok
        for client in (tutor, reader):
            assert next(client.events(30)).event.subject == "ada"
            assert next(client.statuses(30))[1].online
        with pytest.raises(ReadOnlyError, match=r"forget was not sent .* read-only"):
            reader.send(UNIT, commands.Forget, subject="ada")


@pytest.mark.slow
def test_the_broker_enforces_what_each_certificate_may_write_and_read(school):
    report, maths = login(school, "report"), login(school, "maths")
    channels, real = ("emotion", "status", "reply", "command"), f"{TOPICS}/{UNIT}"
    names = (UNIT, "@reader:report", "@events:report", "@app:maths", "@events:maths")
    every = [(f"{TOPICS}/{name}/{channel}", b"x") for name in names for channel in channels]
    with Subscription(school.login(), "#") as witness:
        for settings in (report, report.for_events, maths.for_events):
            publish(settings, every)
        publish(maths, [each for each in every if not each[0].endswith("command")])
        publish(maths, [(f"{real}/command", b"last")])
        assert witness.messages.get(timeout=30).payload == b"last"
    with Subscription(report, "#") as reader:
        publish(school.login(), [(f"{real}/command", b"x")])
        publish(school.login(UNIT), [(f"{real}/{each}", b"x") for each in ("reply", "status")])
        assert reader.messages.get(timeout=30).topic == f"{real}/status"
    edited = replace(report, read_only=False)
    with Client(edited, "school") as client, pytest.raises(BrokerError, match=r"denied.*read-only"):
        client.send(UNIT, commands.StartLesson, subject="ada", sensors=["camera"])
    refused = affectd("send", "pause", "--unit", UNIT, "--config", bundle(school, "report"))
    assert (refused.returncode, "is read-only" in refused.stderr) == (1, True)


@pytest.mark.slow
def test_a_will_is_no_way_round_the_rights(school):
    topic = f"{TOPICS}/{UNIT}/command"
    with Subscription(school.login(), topic) as witness:
        for name in ("report", "maths"):
            will = partial(tuple, (topic, name.encode()))
            connection = Connection(login(school, name), "", ["#"], lambda _: None, will=will)
            connection.wait(partial(getattr, connection, "ready"))
            connection.drop()
        assert witness.messages.get(timeout=30).payload == b"maths"


@pytest.mark.slow
def test_an_application_cannot_evict_another_or_take_what_waits_for_it(school):
    report, maths = login(school, "report"), login(school, "maths")
    absent = [{"broker": maths}, {"broker": school.login(), "session": "reference"}]
    for options in absent:
        with Client(site="school", **options):
            pass
    with unit(school), Client(maths, "school", listen=False) as present:
        assert present.send(UNIT, commands.StartLesson, subject="ada", sensors=["camera"]).ok
        with Client(school.login(), "school") as witness:
            next(witness.events(30))
        ids = [maths.client_id, maths.events_client_id, "@app:maths", "@events:maths", UNIT]
        for client_id in (*ids, "affectd-tutor/reference"):
            for settings in (report, report.for_events):
                log_in(settings, client_id)
        with pytest.raises(BrokerError, match="authority"):  # where clients choose their ids
            log_in(replace(report, port=school.login().port))
        assert present.send(UNIT, commands.EndLesson).ok
        assert present._commands.connection.sessions == 1
    for options in absent:
        with Client(site="school", **options) as back:
            assert next(back.events(30)).event.data.seq == 0


@pytest.mark.slow
@pytest.mark.parametrize("step", [("revoke",), ("add", "--read-only=1")])
def test_earlier_keys_are_locked_out_even_if_the_name_is_used_again(school, folder, step):
    shutil.copytree(bundle(school, "maths").parent, folder / "first")
    app(school, "renew", "--app=maths")
    old = load_client_config(folder / "first/tutor.toml").broker
    log_in(old)
    app(school, *step, "--app=maths")
    app(school, "add", "--app=maths", "--read-only=0")
    for settings in (old, old.for_events):
        with pytest.raises(BrokerError, match="revoked"):
            log_in(settings)
    for name in ("maths", "report"):
        log_in(login(school, name))


@pytest.mark.slow
def test_two_processes_on_one_bundle_are_told(school, caplog):
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(Client(login(school, "maths"), listen=False, wait=False))
        told = eventually(lambda: [r for r in caplog.records if r.levelno == logging.ERROR])
    assert "app.pem too" in told[0].getMessage()


def test_the_reference_tutor_refuses_a_read_only_bundle(do):
    do("site", *CREATE)
    do("app", "add", "--app", "report", "--read-only=1")
    config = "site/apps/report/tutor.toml"
    assert_refused(affectd("tutor", "--config", config, "--data=data", timeout=60), "read-only")


def test_a_site_on_its_own_broker_has_no_certificates_to_give(do):
    do("site", *CREATE, "--existing")
    assert_refused(affectd("app", "add", "--app", "maths"), "no authority")


@pytest.mark.parametrize(
    ("before", "after"), [({}, ["READONLY=1"]), ({}, ["read_only=1"]), ({"READ_ONLY": "1"}, [])]
)
def test_make_issues_nothing_if_it_would_miss_a_wish_for_read_only(tmp_path, before, after):
    words = (need("make"), "-o", "setup", "app", "APP=dash", f"FOLDER={tmp_path}", *after)
    done = subprocess.run(
        words, cwd=ROOT, env=os.environ | before, capture_output=True, text=True, check=False
    )
    assert (done.returncode, "would be ignored" in done.stderr) == (2, True)
