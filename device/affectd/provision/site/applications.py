"""The steps of 'make app' and 'make apps', and of 'make renew' and 'make revoke' with APP=."""

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from msgspec.structs import replace

from affectd.common.errors import InputError
from affectd.protocol.topics import Address
from affectd.provision.site import application_records as records
from affectd.provision.site.application_records import ApplicationRecord
from affectd.provision.site.editing import Tables, configure

if TYPE_CHECKING:
    from affectd.provision.site.site import Site

HEADINGS = ("application", "may", "certificate", "bundle")
_HEADING = "# For Client.from_config, or --config. One process at a time may use this folder.\n"


def _name(typed: str) -> str:
    name = typed.strip().lower()
    if not re.fullmatch(records.NAME_PATTERN, name):
        raise InputError(f"APP: {typed!r} is not a name of {records.NAME_RULE}")
    return name


def _known(site: "Site", typed: str) -> ApplicationRecord:
    name, known = _name(typed), records.applications_in(site.folder)
    if name not in known:
        raise InputError(f"no application '{name}'; this site has {', '.join(known) or 'none'}")
    return known[name]


def _write_bundle(site: "Site", application: ApplicationRecord, *, renew: bool = False) -> None:
    """Applications use the units' authority and port, where a certificate fixes the client id."""
    folder, home, name = site.folder, application.home, site.settings.name
    for grant in application.grants:
        identity = site.certify(grant.stem, grant.login, "ca", force=renew)
        serial = identity.certificate.serial_number
        folder.write(f"records/{home}/{serial}.serial", identity.certificate_pem)
    folder.write(f"{home}/ca.pem", site.broker_authority() or b"")
    broker = site.broker_address(site.settings.port) | {
        "ca_file": "ca.pem",
        "cert_file": "app.pem",
        "key_file": "app.key",
        "client_id": Address(name, application.main.login).client_id,
        "read_only": application.read_only,
        "events_cert_file": "events.pem",
        "events_key_file": "events.key",
        "events_client_id": Address(name, application.events.login).client_id,
    }
    tables: Tables = {"unit": {"site": name}, "broker": broker}
    configure(folder, f"{home}/tutor.toml", tables, _HEADING)


def _withdraw_keys(site: "Site", application: ApplicationRecord) -> None:
    site.revoke_serials(records.serials_of(site.folder, application))
    for grant in application.grants:
        for kind in ("pem", "key"):
            site.folder.remove(f"{grant.stem}.{kind}")


def _file(site: "Site", application: ApplicationRecord) -> None:
    """Records an application, and gives the broker its rights."""
    folder = site.folder
    if (rules := folder.read("broker/acl")) is None:
        raise InputError(f"{folder.root}/broker/acl is missing; 'make site' writes it again")
    records.file_application(folder, application)
    grants = records.grants_in(folder)
    folder.write("broker/acl", records.with_grants(rules, site.settings.name, grants))


def add(site: "Site", typed: str, read_only: bool | None) -> None:
    """Issues an application's bundle. Without `read_only`, a known one keeps its rights.

    A change of rights revokes its earlier keys.
    """
    name = _name(typed)
    site.require_authority(name)
    before = records.applications_in(site.folder).get(name)
    if read_only is None:
        read_only = bool(before and before.read_only)
    if before and before.read_only != read_only:
        _withdraw_keys(site, before)
    application = ApplicationRecord(1, name, read_only)
    _write_bundle(site, application)
    _file(site, application)


def refresh(site: "Site") -> None:
    """Brings every bundle up to date with the site, and reissues the certificates that are due."""
    for each in records.applications_in(site.folder).values():
        if not each.revoked:
            _write_bundle(site, each)


def renew(site: "Site", typed: str) -> None:
    """Reissues an application's certificates now. The earlier ones go on working."""
    application = _known(site, typed)
    if application.revoked:
        name = application.name
        raise InputError(f"{name} is revoked; 'make app APP={name}' issues it anew")
    _write_bundle(site, application, renew=True)


def revoke(site: "Site", typed: str) -> None:
    """Revokes every certificate that an application has had, and takes its rights away."""
    application = _known(site, typed)
    _withdraw_keys(site, application)
    _file(site, replace(application, revoked=True))


def rows(site: "Site") -> list[tuple[str, ...]]:
    """One cell for each of HEADINGS."""
    found: list[tuple[str, ...]] = []
    for name, each in records.applications_in(site.folder).items():
        held = [site.identity(grant.stem) for grant in each.grants]
        ends = [identity.certificate.not_valid_after_utc for identity in held if identity]
        if each.revoked:
            certificate = "revoked"
        elif len(ends) < len(held):
            certificate = "missing"
        else:
            certificate = f"{'until' if min(ends) > datetime.now(UTC) else 'ended'} {min(ends):%F}"
        may = "nothing" if each.revoked else "read" if each.read_only else "read and command"
        bundle = "" if each.revoked else str(site.folder.root / each.home)
        found.append((name, may, certificate, bundle))
    return found
