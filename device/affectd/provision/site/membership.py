"""A site's place on a district's cluster, and the certificates that it then issues."""

import secrets
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from msgspec import Meta

from affectd.common.errors import InputError
from affectd.mqtt.settings import Host, Port
from affectd.protocol.schema import Closed
from affectd.protocol.topics import Address
from affectd.provision.site.certificates import Identity
from affectd.provision.site.folder import Folder

RECORD, NODES_CA, AUTHORITY = "records/district.toml", "records/nodes-ca.pem", "authority/district"
Nodes = Annotated[tuple[Host, ...], Meta(min_length=3, description="three host names or more")]


class ClusterRecord(Closed, frozen=True):
    """`district` is the district's folder, on the computer where the site joined it."""

    format: Literal[1]
    district: str
    nodes: Nodes
    port: Port


def site_authority(site: str, district: Identity) -> Identity:
    """Makes an authority whose certificates are valid only if their subject names this site."""
    own = x509.NameAttribute(NameOID.ORGANIZATION_NAME, site)
    limit = x509.NameConstraints([x509.DirectoryName(x509.Name([own]))], None)
    subject = x509.Name([own, x509.NameAttribute(NameOID.COMMON_NAME, "affectd site")])
    return Identity.sign(subject, district, [limit], authority=True)


def _check_name(name: str) -> None:
    if "." in name:
        raise InputError(f"{name}: RabbitMQ reads a '.' in a topic as a '/'; choose another name")


@dataclass(frozen=True)
class Membership:
    site: str
    cluster: ClusterRecord
    authority: Identity
    nodes_ca: bytes

    @classmethod
    def of(cls, folder: Folder, site: str) -> "Membership | None":
        if folder.read(RECORD) is None:
            return None
        _check_name(site)
        authority, nodes_ca = folder.identity(AUTHORITY), folder.read(NODES_CA)
        if not (authority and nodes_ca):
            raise InputError(
                f"{folder.root}: {AUTHORITY}.key or {NODES_CA} is missing; run 'make restore'"
            )
        if not authority.certificate.subject.rfc4514_string().endswith(f",O={site}"):
            raise InputError(f"{folder.root}: a site in a district cannot change its name")
        return cls(site, folder.load(RECORD, ClusterRecord), authority, nodes_ca)

    def has_signed(self, identity: Identity) -> bool:
        return identity.chain == (self.authority.certificate,)

    def issue(self, name: str, held: Identity | None, *, unit: bool) -> Identity:
        """Makes a client's certificate. Its subject is its login at the cluster.

        A renewal keeps the subject of the certificate that is `held`. Any other gets a new random
        part, so that a revoked certificate never matches its successor's login.
        """
        parts = {
            NameOID.ORGANIZATION_NAME: self.site,
            NameOID.ORGANIZATIONAL_UNIT_NAME: secrets.token_hex(8),
            NameOID.COMMON_NAME: name,
        }
        subject = x509.Name([x509.NameAttribute(*part) for part in parts.items()])
        if held and self.has_signed(held):
            subject = held.certificate.subject
        extensions: list[x509.ExtensionType] = [
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        ]
        if unit:
            _check_name(name)
            client_id = x509.UniformResourceIdentifier(Address(self.site, name).client_id)
            extensions.append(x509.SubjectAlternativeName([client_id]))
        issued = Identity.sign(subject, self.authority, extensions)
        return replace(issued, chain=(self.authority.certificate,))
