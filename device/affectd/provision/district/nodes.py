"""Writes nodes/HOST/ in a district's folder: all that each node needs in /etc/rabbitmq."""

import secrets
from datetime import UTC, datetime
from string import Template

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from affectd.common import resources
from affectd.common.errors import InputError
from affectd.mqtt.settings import is_loopback
from affectd.provision.site.certificates import Identity, host_name
from affectd.provision.site.folder import Folder
from affectd.provision.site.site import RENEW_WITHIN

_TEMPLATES = resources.FIRMWARE_CONFIG / "district"
_FILES = ("rabbitmq.conf", "rabbitmq-env.conf", "between-nodes.config", "enabled_plugins")


def authority(folder: Folder, name: str) -> Identity:
    """The district's authority for its 'nodes', or for its 'sites'."""
    stem = f"authority/{name}-ca"
    if held := folder.identity(stem):
        return held
    if folder.names(f"nodes/*/{name}-ca.pem"):  # a new one would lock every unit out
        raise InputError(f"{folder.root / stem}.key is missing; bring it back from your copy")
    return folder.keep(stem, Identity.create(f"affectd {name}"))


def _certify(folder: Folder, host: str) -> None:
    stem = f"nodes/{host}/node"
    held = folder.identity(stem)
    if held and held.certificate.not_valid_after_utc > datetime.now(UTC) + RENEW_WITHIN:
        return
    # A node is also the client of the others. Erlang looks for even an address as a DNS name.
    uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    names = x509.SubjectAlternativeName(dict.fromkeys([host_name(host), x509.DNSName(host)]))
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "node")])
    folder.keep(stem, Identity.sign(subject, authority(folder, "nodes"), [uses, names]))


def write_nodes(folder: Folder, hosts: tuple[str, ...], port: int) -> None:
    names = {host: f"affectd{number}@{host}" for number, host in enumerate(hosts, 1)}
    peers = "\n".join(
        f"cluster_formation.classic_config.nodes.{number} = {node}"
        for number, node in enumerate(names.values(), 1)
    )
    cookie = folder.read("authority/cookie") or secrets.token_hex(32).encode()
    folder.write("authority/cookie", cookie)
    for host, node in names.items():
        listener = f"{host}:{port}" if is_loopback(host) else port
        values = {"host": host, "node": node, "peers": peers, "listener": listener}
        for name in _FILES:
            text = Template((_TEMPLATES / name).read_text("utf-8")).safe_substitute(values)
            folder.write(f"nodes/{host}/{name}", text)
        for name in ("nodes", "sites"):
            folder.write(f"nodes/{host}/{name}-ca.pem", authority(folder, name).certificate_pem)
        folder.write(f"nodes/{host}/erlang.cookie", cookie)
        _certify(folder, host)
