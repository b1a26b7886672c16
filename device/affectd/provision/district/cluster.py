"""The steps of 'make district': its sites join the cluster, and the cluster gets their logins."""

import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from msgspec.structs import asdict

from affectd.common import tomlfile
from affectd.common.errors import AffectdError, InputError
from affectd.mqtt.settings import Port
from affectd.protocol.schema import Closed
from affectd.provision.district import logins, nodes, running
from affectd.provision.install.remote import Machine
from affectd.provision.site import membership
from affectd.provision.site.certificates import revoked_serials
from affectd.provision.site.editing import toml_text
from affectd.provision.site.folder import Folder
from affectd.provision.site.roster import Login
from affectd.provision.site.site import Site

log = logging.getLogger(__name__)

RECORD, DEFINITIONS = "district.toml", "definitions.json"


class DistrictSettings(Closed, frozen=True):
    """`sites` are their folders. `host` is an SSH login on any node, once the cluster runs."""

    format: Literal[1]
    nodes: membership.Nodes
    port: Port = 8883
    sites: tuple[str, ...] = ()
    host: Login = ""

    def __post_init__(self) -> None:
        if len(set(self.nodes)) < len(self.nodes):
            raise ValueError("a node is named twice")
        if any("." not in host or ":" in host or not host.isascii() for host in self.nodes):
            raise ValueError("give each node's full name in ASCII, or its IPv4 address")


def _settings(folder: Folder, given: Mapping[str, object], new: Sequence[Path]) -> DistrictSettings:
    before = folder.load(RECORD, DistrictSettings) if folder.read(RECORD) else None
    if not (before or given.get("nodes")):
        raise InputError("name the cluster's nodes: NODES=mq1.example,mq2.example,mq3.example")
    values = (asdict(before) if before else {"format": 1}) | {k: v for k, v in given.items() if v}
    sites = [*(before.sites if before else ()), *(str(path.resolve()) for path in new)]
    return tomlfile.validated(values | {"sites": [*dict.fromkeys(sites)]}, DistrictSettings)


def _join(district: Folder, settings: DistrictSettings, folder: Folder) -> Site:
    """Has a site issue its certificates for the cluster. For a member, it changes what differs."""
    site, nodes_ca = Site.open(folder), nodes.authority(district, "nodes").certificate_pem
    if site.settings.existing:
        raise InputError(f"{folder.root}: a site that logs in by password cannot join a district")
    if site.membership and site.membership.nodes_ca != nodes_ca:
        raise InputError(f"{folder.root}: it belongs to {site.membership.cluster.district}")
    if not site.membership:
        own = membership.site_authority(site.settings.name, nodes.authority(district, "sites"))
        folder.keep(membership.AUTHORITY, own)
        folder.write(membership.NODES_CA, nodes_ca)
    cluster = membership.ClusterRecord(
        1, str(district.root.resolve()), settings.nodes, settings.port
    )
    folder.write(membership.RECORD, toml_text(asdict(cluster)))
    if membership.RECORD in folder.changed:
        site = Site.open(folder)
        site.create()
        for each in site.records.fittings().values():
            site.issue(each)
        site.list_units()
    return site


def _note_revocations(district: Folder, site: Site) -> None:
    """Refuses an older copy of a site's folder, which would bring a revoked login back."""
    name, theirs = f"revoked/{site.settings.name}.pem", site.folder.read("broker/crl.pem") or b""
    try:
        undone = revoked_serials(district.read(name) or theirs) - revoked_serials(theirs)
    except ValueError as error:
        raise InputError(f"{site.folder.root}/broker/crl.pem: damaged; restore it") from error
    if undone:
        raise InputError(
            f"{site.folder.root}: the district knows of a revocation that this folder lacks; "
            "use the newer folder"
        )
    district.write(name, theirs)


def _write_logins(district: Folder, sites: list[Site]) -> None:
    names = [site.settings.name for site in sites]
    for name, count in Counter(map(str.lower, names)).items():
        if count > 1:
            raise InputError(f"{count} sites are called {name}; each needs a name of its own")
    for site in sites:
        _note_revocations(district, site)
    found = [login for site in sites for login in logins.logins_of(site)]
    district.write(DEFINITIONS, json.dumps(logins.definitions(names, found)))


def describe(district: Folder, given: Mapping[str, object], new: Sequence[Path]) -> list[Folder]:
    """Brings the district's folder and its sites' up to date, or none. Returns the sites'."""
    settings = _settings(district, given, new)
    folders = [Folder(Path(path), district.dry_run) for path in settings.sites]
    with ExitStack() as stack:
        for folder in (*folders, district):  # the district's authorities reach the disk first
            stack.enter_context(folder.all_or_nothing())
        nodes.write_nodes(district, settings.nodes, settings.port)
        _write_logins(district, [_join(district, settings, folder) for folder in folders])
        district.write(RECORD, toml_text(asdict(settings)))
    return folders


def apply(district: Folder) -> bool:
    """Gives the cluster the logins in the district's folder. Returns False if it has no `host`."""
    host = district.load(RECORD, DistrictSettings).host
    if host and district.dry_run:
        print(f"would pass the logins on to {host}")
    elif host:
        running.take_up(Machine(host), json.loads(district.read(DEFINITIONS) or b""))
    return bool(host)


def follow(site: Folder, *, always: bool = False) -> None:
    """Passes a change of a site's certificates on to its district's cluster, if it is in one."""
    certified = any(name.endswith(".pem") for name in site.changed)
    if not (site.read(membership.RECORD) and (always or certified)):
        return
    cluster = site.load(membership.RECORD, membership.ClusterRecord)
    district = Folder(Path(cluster.district), site.dry_run)
    try:
        listed = district.load(RECORD, DistrictSettings).sites
        if str(site.root.resolve()) not in listed:
            raise InputError(f"{district.root / RECORD} does not list this folder")
        describe(district, {}, [])
        if not apply(district):
            log.warning("the cluster has yet to take this up: run 'make district HOST=...'")
    except AffectdError as error:
        raise AffectdError(
            f"{site.root} has changed, but the cluster has not taken that up, nor any revocation "
            f"({error}): run 'make district'"
        ) from error
