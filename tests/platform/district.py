"""Two sites on three RabbitMQ nodes, with real units and tutors. 'make test-district' runs it.

Both sites have a unit called `desk`, and both tutors use the same session name.
"""

import shutil
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace as changed
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec
import pytest
import tomlkit
from msgspec.structs import replace

from affectd.common.errors import BrokerError
from affectd.mqtt.connection import Connection
from affectd.mqtt.probe import connected
from affectd.protocol.status import Alert
from affectd.protocol.topics import Address
from affectd.provision.doctor.broker import check_broker
from affectd.provision.findings import Verdict
from affectd.provision.site.certificates import Identity
from affectd.provision.site.folder import Folder
from affectd.provision.site.site import Site
from affectd.tutor import Client, commands
from affectd.tutor.client.config import load_client_config
from affectd.unit.config import load_config
from support.builders import resting_eeg
from support.cyton import Cyton
from support.desk import Desk
from support.events import event
from support.pages import Server
from support.programs import affectd, eventually
from support.rabbitmq import District

SITES = {"north": ["desk", "spare", "stolen"], "south": ["desk"]}


@pytest.fixture(scope="module")
def district():
    with (
        tempfile.TemporaryDirectory(prefix="affectd-test-") as name,
        closing(District(Path(name), SITES)) as district,
    ):
        district.start()
        yield district


@contextmanager
def unit(district, folder, site, name="desk", **tables):
    """Runs both services on the bundle that the site issued, with a Cyton as the witness."""
    with (
        closing(Desk(folder, district)) as desk,
        closing(Cyton(folder / "port", resting_eeg(60))) as board,
    ):
        shutil.copytree(district.config(site, name).parent, folder, dirs_exist_ok=True)
        config = tomlkit.parse(desk.config.read_text())
        del config["unit"]["socket"]
        own = {
            "unit": {"state_dir": "state"},
            "eeg": {"driver": "openbci", "serial_port": str(board.port)},
        }
        for table, values in (own | tables).items():
            config.setdefault(table, {}).update(values)
        desk.config.write_text(tomlkit.dumps(config))
        desk.board = board
        desk.start("uplink", "sense")
        yield desk


def tutor(district, site, **options):
    return Client.from_config(district.config(site), session="tutor", **options)


def status_of(client, holds):
    return next(said for _, said in client.statuses(60) if holds(said))


def node_of(district, site, client_id):
    def find():
        rows = district.nodes[0].control("list_mqtt_connections", "vhost", "client_id", "host")
        return [row[2] for row in rows if row[0] == site and row[1].startswith(client_id)]

    (address,) = eventually(find)
    return next(n for n in district.nodes if n.host == address.strip("{}").replace(",", "."))


def test_sites_with_equal_names_for_units_and_sessions_see_only_their_own(district, folder):
    with ExitStack() as stack:
        tutors = {site: stack.enter_context(tutor(district, site)) for site in SITES}
        everything = stack.enter_context(Client(district.login("south")))  # follows any site
        for site in SITES:
            stack.enter_context(unit(district, folder / site, site))
        for site, client in tutors.items():
            status_of(client, lambda said: said.lesson == "idle")
            assert client.send("desk", commands.StartLesson, subject=f"of-{site}").ok
            assert client.send("desk", commands.SelfReport, emotion="bored").ok
        for site, client in [*tutors.items(), ("south", everything)]:
            heard = {(each.unit.site, each.event.subject) for each in islice(client.events(30), 2)}
            assert heard == {(site, f"of-{site}")}
        with pytest.raises(BrokerError, match="denied"):
            everything.send(Address("north", "desk"), commands.Pause)
        late = affectd("site", "--folder", district.folder / "north", "status")  # by a roll call
        rows = {line.split()[0]: line.split()[2] for line in late.stdout.splitlines()[1:]}
        assert rows == {"desk": "running", "spare": "offline", "stolen": "offline"}


def log_in(settings, client_id, topic="affectd/v1/north/spare/command"):
    connection = Connection(settings, client_id, [topic], lambda _: None)
    try:
        connection.wait(lambda: connection.ready, 30)
    finally:
        connection.hang_up()


def test_a_unit_is_confined_to_its_own_topics_and_session(district):
    findings = list(check_broker(load_config(district.config("north", "spare"))))
    assert [each.verdict for each in findings] == [Verdict.OK] * 2
    spare = district.login("north", "spare")
    with pytest.raises(BrokerError, match="refused us a subscription"):
        log_in(spare, "affectd/north/spare", "affectd/v1/north/desk/emotion")
    for other in ("affectd/north/desk", "affectd-tutor/tutor"):
        with pytest.raises(BrokerError, match="Client identifier not valid"):
            log_in(spare, other)


def test_applications_have_their_own_rights_and_sessions(district, folder):
    for name, read_only in (("maths", 0), ("report", 1)):
        district.do("app", "south", "add", f"--app={name}", f"--read-only={read_only}")
    maths, report = (
        load_client_config(district.folder / f"south/apps/{name}/tutor.toml").broker
        for name in ("maths", "report")
    )
    with Client(report):  # from now on, its events wait for it
        pass
    with unit(district, folder, "south"), Client(maths, "south") as client:
        status_of(client, lambda said: said.lesson == "idle")
        assert client.send("desk", commands.StartLesson, subject="ada").ok
        assert client.send("desk", commands.SelfReport, emotion="bored").ok
        assert next(client.events(30)).event.subject == "ada"
        with Client(report, "south") as reader:
            assert next(reader.events(30)).event.data.seq == 0
            assert status_of(reader, lambda said: said.lesson == "running")
        for other in (maths.client_id, maths.events_client_id, "affectd-tutor/tutor"):
            with pytest.raises(BrokerError, match="Client identifier not valid"):
                log_in(report, other)
        for channel in ("command", "reply"):
            with pytest.raises(BrokerError, match="refused us a subscription"):
                log_in(report, report.client_id, f"affectd/v1/south/desk/{channel}")
        for channel in ("command", "emotion", "status", "reply"):
            assert not may_publish(report, f"affectd/v1/south/desk/{channel}")
        assert client.send("desk", commands.EndLesson).ok
    assert may_publish(maths, "affectd/v1/south/nobody/command")
    assert not may_publish(maths, "affectd/v1/south/desk/emotion")
    assert not may_publish(maths.for_events, "affectd/v1/south/desk/command")
    heard, topic = [], "affectd/v1/south/nobody/command"
    witness = Connection(district.login("south"), "affectd-witness", [topic], heard.append)
    witness.wait(lambda: witness.ready, 30)
    for login in (report, maths):  # a will is no way round the rights
        will = partial(tuple, (topic, login.client_id.encode()))
        leaver = Connection(login, login.client_id, [], lambda _: None, will=will)
        leaver.wait(partial(getattr, leaver, "ready"), 30)
        leaver.drop()
    witness.wait(lambda: heard, 30)
    witness.hang_up()
    assert [each.payload.decode() for each in heard] == [maths.client_id]
    shutil.copytree(report.cert_file.parent, folder / "kept")
    kept = load_client_config(folder / "kept/tutor.toml").broker
    district.do("app", "south", "revoke", "--app=report")
    for login in (kept, kept.for_events):
        with pytest.raises(BrokerError, match="does not know our login"):
            log_in(login, login.client_id)


def test_two_tutors_on_one_session_are_told(district, caplog):
    with tutor(district, "south", wait=False), tutor(district, "south", wait=False):
        eventually(lambda: caplog.text.count("using the session 'tutor' too") == 2, 120)


def may_publish(login, topic):
    connection, taken = Connection(login, login.client_id, [], lambda _: None), []
    try:
        connection.wait(lambda: connection.ready, 30)
        connection.send(topic, b"x", taken.append)
        connection.wait(lambda: taken, 30)
    finally:
        connection.hang_up()
    return taken[0]


def test_a_sites_authority_cannot_vouch_for_another_site(district, folder):
    north, south = (Site.open(Folder(district.folder / site)) for site in SITES)
    signer = south.membership.authority
    borrowed = Identity.sign(north.identity("tutor/tutor").certificate.subject, signer, [])
    Folder(folder).keep("borrowed", changed(borrowed, chain=(signer.certificate,)))
    files = {"cert_file": folder / "borrowed.pem", "key_file": folder / "borrowed.key"}
    log_in(district.login("north"), "affectd-test")
    with pytest.raises(BrokerError):
        log_in(replace(district.login("north"), **files), "affectd-test")


def test_replacing_a_unit_disconnects_its_old_key_and_lets_the_new_one_in(district, folder):
    shutil.copytree(district.config("north", "stolen").parent, folder, dirs_exist_ok=True)
    old, topic = load_config(folder / "unit.toml").broker, "affectd/v1/north/stolen/command"
    with connected(old, topic) as connection:
        assert "1 added, 1 removed" in district.do("site", "north", "replace", "--unit", "stolen")
        with pytest.raises(BrokerError, match="dropped"):
            connection.wait(lambda: False)
    with pytest.raises(BrokerError, match="does not know our login"):
        log_in(old, "affectd/north/stolen", topic)
    log_in(district.login("north", "stolen"), "affectd/north/stolen", topic)


def test_twins_are_noticed_without_a_retained_status(district, folder):
    with unit(district, folder / "one", "south"), unit(district, folder / "two", "south") as two:
        eventually(lambda: "another unit is also" in two.log, 90)
        with tutor(district, "south", listen=False) as client:
            assert status_of(client, lambda said: Alert.TWIN in said.alerts)


def test_a_stop_waits_for_a_unit_that_is_away_and_outlasts_the_doctor(district, folder):
    with tutor(district, "south") as client, unit(district, folder, "south") as desk:
        status_of(client, lambda said: said.lesson == "idle")
        assert client.send("desk", commands.StartLesson, subject="ada", sensors=["eeg"]).ok
        desk.kill("uplink")
        status_of(client, lambda said: not said.online)
        for kind in (commands.Pause, commands.Resume):  # the second is too late to count
            with pytest.raises(TimeoutError):
                client.send("desk", kind, timeout_s=1)
        list(check_broker(load_config(desk.config)))
        desk.start("uplink")
        status_of(client, lambda said: "tutor" in said.paused_by)
        assert client.send("desk", commands.Resume).ok


def test_an_event_that_has_expired_is_not_delivered_even_from_behind_another(district):
    spare = Address("north", "spare")
    with Client.from_config(district.config("north"), session="away"):
        pass
    with connected(district.login("north", "spare"), spare.topic("command")) as connection:
        taken = []
        for lesson, expires_s in [("a", None), ("b", 1), ("c", None)]:
            payload = msgspec.json.encode(event(0, spare, lesson))
            connection.send(spare.topic("emotion"), payload, taken.append, expires_s=expires_s)
        connection.wait(lambda: len(taken) == 3)
    time.sleep(2)
    with Client.from_config(district.config("north"), session="away") as client:
        assert [each.event.data.lesson for each in islice(client.events(30), 2)] == ["a", "c"]


@pytest.mark.parametrize("client_id", ["affectd/north/desk", "affectd-tutor/tutor-"])
def test_the_reference_tutors_lesson_is_whole_although_a_node_dies(district, folder, client_id):
    server = Server(folder, "--config", district.config("north"))
    with unit(district, folder / "desk", "north") as desk, closing(server):
        eventually(lambda: "connected to" in desk.log, 60)
        server.start().log_in().enrol("ada", "eeg", "store")
        tile = server.begin("ada", "desk")
        eventually(lambda: desk.board.streaming)
        with Client.from_config(district.config("north")) as witness:
            victim = node_of(district, "north", client_id)
            victim.kill()
            seqs = [each.event.data.seq for each in islice(witness.events(60), 4)]
        assert seqs == list(range(seqs[0], seqs[0] + 4))
        eventually(lambda: stored(server, tile) >= set(range(seqs[-1] + 1)), 60)
        assert desk.board.streaming
        assert "is paused" not in desk.log
        server.teacher("end", {"lessons": [tile["lesson"]]})
        eventually(lambda: not desk.board.streaming)
    victim.start()
    victim.wait()


def stored(server, tile):
    rows = server.request("/api/teacher/events.csv").content.decode("utf-8-sig").splitlines()
    seq = rows[0].split(",").index("seq")
    return {int(row.split(",")[seq]) for row in rows[1:] if tile["lesson"] in row}


def test_sensors_close_on_a_node_that_is_cut_off_from_the_others(district, folder):
    """The node still answers pings, but no stop could reach the unit. The lesson has no lease."""
    quick = {"lesson": {"no_broker_s": 5}}
    with tutor(district, "south") as client, unit(district, folder, "south", **quick) as desk:
        status_of(client, lambda said: said.lesson == "idle")
        started = client.send("desk", commands.StartLesson, subject="ada", sensors=["eeg"]).result
        eventually(lambda: desk.board.streaming)
        others = set(district.nodes) - {node_of(district, "south", "affectd/south/desk")}
        for node in others:
            node.freeze()
        began_s = time.monotonic()
        eventually(lambda: not desk.board.streaming)
        closed_after_s = time.monotonic() - began_s
        eventually(lambda: "has passed nothing on" in desk.log, 60)
        for node in others:
            node.thaw()
        assert closed_after_s < 9  # before the unit has given the node up
        eventually(lambda: desk.board.streaming, 120)

        def estimate():
            """While the nodes find each other again, contact may lapse once more."""
            reply = client.send("desk", commands.AskEstimate, timeout_s=90)
            assert reply.error in (None, "paused")
            return reply.result

        last = eventually(estimate, 120).emotion.seq
        ours = (each for each in client.events(60) if each.event.data.lesson == started.lesson)
        assert [each.event.data.seq for each in islice(ours, last + 1)] == list(range(last + 1))
