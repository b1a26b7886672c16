"""What 'make server' writes, run by the real tutor, nginx and promtool."""

import json
import ssl
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from http.client import HTTPSConnection
from pathlib import Path

import pytest
from cryptography import x509
from prometheus_client.parser import text_string_to_metric_families

from affectd.common.errors import InputError
from affectd.protocol.status import Status
from affectd.provision.server import bundle, installer
from affectd.provision.site.certificates import Identity
from affectd.provision.site.folder import Folder
from affectd.provision.site.site import Site
from fetch import ROOT
from support.http_api import Platform
from support.mosquitto import free_port, listens, publish, self_signed
from support.pages import Server
from support.programs import Program, eventually, need
from support.site import School


@pytest.fixture
def school(folder):
    with closing(School(folder)) as school:
        for unit in ("one", "two"):
            school.do("unit", "--unit", unit, "--room", "lab")
        yield school


def describe(school, *values, **options):
    site = Site.open(Folder(school.folder))
    with site.folder.all_or_nothing():
        bundle.describe(site, *values, **options)
    return site


def tutor_of(school, folder, **options):
    """The tutor on the written settings. The record goes, so that no step installs anything."""
    (school.folder / bundle.RECORD).unlink()
    settings = ("--settings", school.folder / "server/server.toml")
    return Server(folder, "--config", school.config(None), *settings, **options)


def trusting(school):
    context = ssl.create_default_context(cafile=school.folder / "server/tablets.crt")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


@pytest.mark.parametrize("name", ["affectd-tutor.service", "mosquitto.service"])
def test_a_service_is_valid_and_its_exposure_is_at_most_two(name, tmp_path):
    analyze, text = need("systemd-analyze"), (ROOT / "systemd/affectd-tutor.service").read_text()
    if name == "mosquitto.service":
        text = (ROOT / "systemd/mosquitto-sandbox.conf").read_text() + "ExecStart=/bin/true\n"
    (tmp_path / name).write_text(text.replace("/opt/affectd/current/bin/affectd", sys.executable))
    subprocess.run([analyze, "verify", "--recursive-errors=no", tmp_path / name], check=True)
    subprocess.run(
        [analyze, "security", "--offline=true", "--threshold=20", tmp_path / name], check=True
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": None}, "HOST="),
        ({"host": "-oProxyCommand=x"}, "host: bad value"),
        ({"url": "http://tutor.example"}, "url: bad value"),
        ({"url": "https://tutor.example/pages"}, "url: bad value"),
        ({"url": "https://tutor.example:70000"}, "out of range"),
        ({"certificate": Path("a.pem")}, "go together"),
        ({"certificate": Path("a.pem"), "key": Path("b.key")}, "its own unencrypted key"),
        ({"certificate": Path("a.pem"), "key": Path("a.key"), "url": "https://x"}, "is not for x"),
    ],
)
def test_bad_input_changes_nothing(school, folder, monkeypatch, options, message):
    monkeypatch.chdir(folder)
    for name in "ab":
        self_signed(folder, name)
    with pytest.raises(InputError, match=message):
        describe(school, **{"host": "admin@server"} | options)
    assert not (school.folder / "server").exists()


def test_the_schools_own_certificate_is_taken_and_can_be_given_up(school, folder):
    certificate, key = self_signed(folder, "theirs")
    describe(school, "admin@server", certificate=certificate, key=key)
    assert not describe(school).folder.changed
    assert (school.folder / "server/pages.pem").read_bytes() == certificate.read_bytes()
    assert not (school.folder / "server/tablets.crt").exists()
    describe(school, certificate=Path("none"))
    assert (school.folder / "server/tablets.crt").exists()


@pytest.mark.parametrize("own", ["tutor.school.example", "10.1.2.3"])
def test_what_tablets_trust_can_vouch_for_no_other_host(school, folder, own):
    site = describe(school, "admin@server", f"https://{own}")
    leaf = x509.load_pem_x509_certificate((school.folder / "server/pages.pem").read_bytes())
    assert leaf.not_valid_after_utc - leaf.not_valid_before_utc < timedelta(days=825)
    verify = [need("openssl"), "verify", "-CAfile", school.folder / "server/tablets.crt"]
    for host in (own, "bank.example", "school.example", "10.1.2.4"):
        issued = Identity.create("a page", site.identity("authority/pages-ca"), host, browser=True)
        done = subprocess.run(verify, input=issued.certificate_pem, capture_output=True)
        assert (done.returncode == 0) == (host == own), done


def samples(server, token):
    answer = server.request("/metrics", authorization=f"Bearer {token}", host="localhost:443")
    families = text_string_to_metric_families(answer.content.decode())
    return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}


@pytest.mark.slow
def test_the_units_page_and_the_metrics_have_the_whole_roster_and_no_learner(school, folder):
    describe(school, "local", "https://localhost")
    token = (school.folder / "server/metrics.token").read_text()
    hot = Status(True, "1.2", "idle", temperature_c=81.0, alerts=("hot",), card="card-1")
    publish(school.login("one"), [("affectd/v1/school/one/status", hot)], retain=True)
    with closing(tutor_of(school, folder, tls=trusting(school))) as server:
        server.start().url = f"https://localhost:{server.port}"
        server.log_in().enrol("p-secret", "camera")
        eventually(lambda: server.status("one"))
        one, two = server.teacher("units")["units"]
        assert (one["seen"], two["seen"], two["room"]) == (True, False, "lab")
        assert two["certificate_expires"]

        assert server.request("/healthz", host="192.0.2.1", cookie=None).json["broker"]
        assert server.request("/metrics").status == 401
        found = samples(server, token)
        assert found["affectd_unit_fault", "hot", "school", "one"] == 1
        assert found["affectd_unit_temperature_celsius", "school", "one"] == 81
        assert (found["affectd_unit_seen", "school", "two"], found["affectd_units", "1.2"]) == (
            0,
            1,
        )
        assert "secret" not in str(found).lower()
        text = server.request("/metrics", authorization=f"Bearer {token}").content
        subprocess.run([need("promtool"), "check", "metrics"], input=text, check=True)
        alerts = (school.folder / "server/alerts.yml").read_text().split()
        assert {word for word in alerts if word[:8] == "affectd_"} <= {key[0] for key in found}

        gone = Status(False, "1.2", card="card-1")
        publish(school.login("one"), [("affectd/v1/school/one/status", gone)], retain=True)
        school.do("retire", "--unit", "one")
        eventually(lambda: len(server.teacher("units")["units"]) == 1)
        server.teacher("forget", {"subject": "p-secret"})
        assert server.teacher("units")["units"][0]["owed"] == ["forget"]  # its card is not wiped
        school.do("retire", "--unit", "one", "--wiped")
        eventually(lambda: not server.teacher("forgetting")["waiting"])

        school.broker.close()
        eventually(lambda: not server.request("/healthz").json["broker"])
        assert server.request("/healthz").status == 200


def test_promtool_accepts_the_examples_and_an_alert_fires_only_when_it_should(school):
    describe(school, "admin@server")
    folder, promtool = school.folder / "server", need("promtool")
    subprocess.run([promtool, "check", "config", "prometheus.yml"], cwd=folder, check=True)
    series = [{"series": 'affectd_unit_online{unit="one"}', "values": "0x2000"}]
    summary = {"summary": "one has been offline for four days."}
    fired = {"exp_labels": {"severity": "warning", "unit": "one"}, "exp_annotations": summary}
    checks = [
        {"eval_time": after, "alertname": "AffectdUnitOffline", "exp_alerts": alerts}
        for after, alerts in (("3d", []), ("5d", [fired]))
    ]
    test = {"interval": "4m", "input_series": series, "alert_rule_test": checks}
    plan = {"rule_files": ["alerts.yml"], "evaluation_interval": "1h", "tests": [test]}
    (folder / "test.yml").write_text(json.dumps(plan))
    subprocess.run([promtool, "test", "rules", "test.yml"], cwd=folder, check=True)


@pytest.mark.slow
def test_behind_nginx(school, folder):
    nginx, port = need("nginx"), free_port()
    describe(school, "local", f"https://localhost:{port}", True)
    tls = trusting(school)
    server = tutor_of(school, folder, tls=tls)
    written = (school.folder / "server/nginx.conf").read_text().replace(":8750", f":{server.port}")
    written = written.replace(str(installer.TUTOR_FILES), str(school.folder / "server"))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} "
        f"http {{ access_log {folder}/access.log; {scratch}\n{written} }}"
    )
    proxy = Program(nginx, "-e", "stderr", "-c", folder / "nginx.conf")

    def log_in_from(address, password):
        source = {"context": tls, "source_address": (address, 0)}
        with closing(HTTPSConnection("localhost", port, **source)) as connection:
            claims = {"x-affectd": "1", "x-forwarded-for": f"192.0.2.{len(password)}"}
            login = json.dumps({"name": "teacher", "password": password})
            connection.request("POST", "/api/login", login, claims)
            return connection.getresponse().status

    with proxy, closing(server):
        try:
            proxy.wait_until(lambda: listens(port))
            server.start().port = port
            assert server.log_in().cookie.startswith("__Host-")
            assert server.request("/", origin=f"https://localhost:{port}").status == 200
            assert server.request("/", host="elsewhere.example").status == 421
            picture = b"\x89PNG\r\n\x1a\n".ljust(1_900_000, b"\0")  # over nginx's default limit
            server.teacher("add_picture?use=prompt&description=Big", picture)
            server.enrol("p-ada")
            assert server.teacher("consents?subject=p-ada")["consents"]
            with Platform.added(server, "maths", "7B").stream(last_event_id="0") as stream:
                assert stream.until("gap")  # nginx holds nothing back
            assert [log_in_from("127.0.0.2", "x" * n) for n in range(6)] == [403] * 5 + [429]
            assert log_in_from("127.0.0.3", "wrong") == 403  # each tablet has its own limit
            assert not (folder / "access.log").read_text()
        finally:
            proxy.kill()
