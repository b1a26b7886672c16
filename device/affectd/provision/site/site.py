"""A site: its authorities, its broker's configuration, and a bundle for each unit."""

import re
from datetime import UTC, date, datetime, timedelta
from string import Template
from typing import Literal, get_args

import msgspec

from affectd.common import resources
from affectd.common.errors import InputError
from affectd.mqtt.settings import Host, Port, is_loopback
from affectd.protocol.schema import Closed, Id
from affectd.provision.site import applications
from affectd.provision.site.application_records import grants_in, with_grants
from affectd.provision.site.certificates import Identity, revoked_serials
from affectd.provision.site.editing import Tables, configure, toml_text
from affectd.provision.site.folder import Folder
from affectd.provision.site.membership import Membership
from affectd.provision.site.records import Records
from affectd.provision.site.roster import Fitting, device_tables
from affectd.provision.site.selection import select, unfinished
from affectd.provision.site.shared import SharedSettings
from affectd.tutor.client.unit_list import FILE_NAME, ListedUnit, Standing, UnitList
from affectd.unit.config import Config
from affectd.unit.law import LawSettings

RENEW_WITHIN = timedelta(days=180)
_HEADING = "# Yours to edit; 'affectd config template' lists every key.\n"
_UNIT_PATHS = {"state_dir": "/var/lib/affectd", "socket": "/run/affectd/link.sock"}
_CRL = "broker/crl.pem"
_STATUS_RULE = re.compile(rb"(?m)^pattern write (\S+/%u/status\s*)$")


class SiteSettings(Closed, frozen=True):
    """The contents of site.toml. With `existing`, units log in to another broker by password."""

    format: Literal[1]
    name: Id
    host: Host
    port: Port
    jurisdiction: str
    reviewed_on: date | None = None
    existing: bool = False
    broker_folder: str = "/etc/mosquitto/affectd"

    def __post_init__(self) -> None:
        LawSettings(self.jurisdiction)
        if not self.host.isascii() or self.port == 65535:
            raise ValueError("give the broker's name in ASCII, and leave the next port for tutors")


def load_settings(folder: Folder) -> SiteSettings:
    if folder.read("site.toml") is None:
        raise InputError(f"{folder.root}: no site here yet; run 'make site' first")
    return folder.load("site.toml", SiteSettings)


class Site:
    def __init__(self, folder: Folder, settings: SiteSettings) -> None:
        self.folder, self.settings = folder, settings
        self.records, self.shared = Records(folder), SharedSettings(folder)
        self.membership = Membership.of(folder, settings.name)

    @classmethod
    def open(cls, folder: Folder) -> "Site":
        return cls(folder, load_settings(folder))

    def identity(self, stem: str) -> Identity | None:
        return self.folder.identity(stem)

    def keep(self, stem: str, identity: Identity) -> Identity:
        return self.folder.keep(stem, identity)

    def _authority(self, name: str) -> Identity:
        stem = f"authority/{name}"
        if identity := self.identity(stem):
            return identity
        if self.folder.read(f"broker/{name}.pem"):  # a new one would lock every unit out
            raise InputError(
                f"{self.folder.root / stem}.key is missing; 'make restore' brings it back"
            )
        return self.keep(stem, Identity.create(f"affectd {name}"))

    def certify(
        self, stem: str, name: str, authority: str, host: str = "", force: bool = False
    ) -> Identity:
        """Returns the certificate at `stem`, which it first issues if that is missing or due."""
        held = self.identity(stem)
        due = datetime.now(UTC) + RENEW_WITHIN
        member = None if host else self.membership
        force |= bool(member and held and not member.has_signed(held))
        if held and not force and held.certificate.not_valid_after_utc > due:
            return held
        if member:
            return self.keep(stem, member.issue(name, held, unit=authority == "ca"))
        return self.keep(stem, Identity.create(name, self._authority(authority), host))

    def create(self, broker_authority: bytes | None = None) -> None:
        """Writes the site's files. Also renews the certificates that are due, except units'."""
        settings, before = self.settings, self.folder.read("site.toml")
        if broker_authority:
            self.folder.write("broker/ca.pem", broker_authority)
        if not settings.existing:
            moved = before is not None and toml_text({"host": settings.host}).encode() not in before
            self._create_broker(moved)
        self.folder.write("site.toml", toml_text(msgspec.structs.asdict(settings)))

    def _create_broker(self, moved: bool) -> None:
        settings, folder = self.settings, self.folder
        for name in ("ca", "tutor-ca"):
            folder.write(f"broker/{name}.pem", self._authority(name).certificate_pem)
        self.certify("broker/broker", "broker", "ca", settings.host, force=moved)
        self.revoke_serials(set())
        values = {
            "site": settings.name,
            "folder": settings.broker_folder,
            "port": settings.port,
            "tutor_port": settings.port + 1,
            "bind": " 127.0.0.1" if is_loopback(settings.host) else "",
        }
        for name, template in (("affectd.conf", "mosquitto.conf"), ("acl", "mosquitto.acl")):
            text = (resources.FIRMWARE_CONFIG / template).read_text("utf-8")
            content = Template(text).substitute(values).encode()
            if name == "acl":
                content = with_grants(content, settings.name, grants_in(folder))
            folder.write(f"broker/{name}", content)
        if self.membership:  # so that 'make server' installs no broker
            folder.remove("broker/affectd.conf")
        self.certify("tutor/tutor", "@tutor", "tutor-ca")
        folder.write("tutor/ca.pem", self.broker_authority() or b"")
        files = {"ca_file": "ca.pem", "cert_file": "tutor.pem", "key_file": "tutor.key"}
        broker = self.broker_address(settings.port + 1) | files
        tables: Tables = {"unit": {"site": settings.name}, "broker": broker}
        configure(folder, "tutor/tutor.toml", tables, _HEADING)
        applications.refresh(self)

    def broker_address(self, own_port: int) -> dict[str, object]:
        if not self.membership:
            return {"host": self.settings.host, "port": own_port}
        cluster = self.membership.cluster
        return {"host": cluster.nodes[0], "other_hosts": [*cluster.nodes[1:]], "port": cluster.port}

    def broker_authority(self) -> bytes | None:
        return self.membership.nodes_ca if self.membership else self.folder.read("broker/ca.pem")

    def upgrade(self) -> None:
        """Brings files that an earlier release wrote up to date. Edits by hand stay."""
        if rules := self.folder.read("broker/acl"):  # a unit reads its status to notice a twin
            self.folder.write("broker/acl", _STATUS_RULE.sub(rb"pattern readwrite \1", rules))

    def revoke_serials(self, serials: set[int]) -> None:
        held = self.folder.read(_CRL)
        try:
            revoked = revoked_serials(held) if held else set()
        except ValueError as error:
            raise InputError(f"{self.folder.root / _CRL}: damaged; restore it") from error
        if held is None or not serials <= revoked:
            self.folder.write(_CRL, self._authority("ca").revocation_list(revoked | serials))

    def chosen(self, typed: str, step: str = "", *, even_gone: bool = False) -> list[Fitting]:
        """The units that UNIT= names. 'failed' means those on which `step` failed.

        With `even_gone`, a revoked or retired unit can be named too, but only by its own id.
        """
        failed, records = unfinished(self.folder).get(step, ()), self.records
        by_id = records.fittings("revoked", "retired") if even_gone else {}
        return select(typed, records.fittings(), by_id, failed, records.gone())

    def issue(self, fitting: Fitting, renew: bool = False) -> None:
        """Writes a unit's bundle, or brings it up to date. The unit is then in service."""
        settings, folder, home = self.settings, self.folder, f"units/{fitting.unit}"
        broker = self.broker_address(settings.port)
        if settings.existing:
            password = fitting.password or folder.read(f"{home}/password")
            if not password:
                raise InputError(f"{fitting.unit}: this site's broker needs a password for it")
            folder.write(f"{home}/password", password)
            broker |= {"username": fitting.username or fitting.unit, "password_file": "password"}
        else:
            identity = self.certify(f"{home}/unit", fitting.unit, "ca", force=renew)
            self.records.add_certificate(fitting.unit, identity)
            broker |= {"cert_file": "unit.pem", "key_file": "unit.key"}
        if authority := self.broker_authority():
            folder.write(f"{home}/ca.pem", authority)
            broker["ca_file"] = "ca.pem"
        tables: Tables = {
            "broker": broker,
            "unit": {"site": settings.name, "id": fitting.unit, **_UNIT_PATHS},
            "law": {"jurisdiction": settings.jurisdiction, "reviewed_on": settings.reviewed_on},
            **device_tables(fitting),
        }
        shared = self.shared.give(home, fitting.room)
        configure(folder, f"{home}/unit.toml", tables, _HEADING, shared)
        self.records.file(fitting, "active")

    def check_bundle(self, unit: str) -> None:
        self.folder.load(f"units/{unit}/unit.toml", Config)

    def renew_own(self, name: str) -> None:
        """Reissues the certificate of the 'tutor' or of the 'broker'."""
        self.require_authority(name)
        if name == "tutor":
            self.certify("tutor/tutor", "@tutor", "tutor-ca", force=True)
        else:
            self.folder.remove("broker/broker.pem")
        self.create()

    def require_authority(self, name: str) -> None:
        if self.settings.existing:
            raise InputError(f"{name}: this site has no authority; change the login on your broker")

    def revoke_tutor(self) -> None:
        """Its authority signs nothing else, so a new authority revokes the old key."""
        self.require_authority("tutor")
        authority = self.keep("authority/tutor-ca", Identity.create("affectd tutor-ca"))
        self.keep("tutor/tutor", Identity.create("@tutor", authority))
        self.create()

    def revoke(self, fitting: Fitting, standing: Standing = "revoked") -> None:
        """Revokes every certificate that the unit has had. Its description and settings stay."""
        if standing != "retired":
            self.require_authority(fitting.unit)
        if not self.settings.existing:
            self.revoke_serials(self.records.serials(fitting.unit))
        for name in ("unit.key", "unit.pem", "password"):
            self.folder.remove(f"units/{fitting.unit}/{name}")
        self.records.file(fitting, standing)

    def unit_list(self) -> UnitList:
        found = []
        for standing in get_args(Standing):
            for unit, each in self.records.fittings(standing).items():
                held = self.identity(f"units/{unit}/unit")
                expires = held.certificate.not_valid_after_utc if held else None
                wiped = self.records.wiped_cards(unit)
                found.append(ListedUnit(unit, standing, each.room, expires, wiped))
        return UnitList(1, self.settings.name, tuple(sorted(found, key=lambda each: each.unit)))

    def list_units(self) -> None:
        """Writes the list from which the tutor knows the units that it has never heard."""
        text = msgspec.json.format(msgspec.json.encode(self.unit_list()))
        self.folder.write(f"tutor/{FILE_NAME}", text + b"\n")
