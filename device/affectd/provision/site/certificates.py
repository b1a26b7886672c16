"""A small certificate authority."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PEM = serialization.Encoding.PEM
LEAF_LIFE = timedelta(days=3 * 365)
_BROWSER_LIFE = timedelta(days=2 * 365)  # an iPad refuses one that spans over 825 days
_AUTHORITY_LIFE = timedelta(days=20 * 365)
# A Pi has no clock battery, and one that wakes in the past would reject a fresh certificate.
_LONG_AGO = datetime(1970, 1, 2, tzinfo=UTC)


def _usage(*, authority: bool) -> x509.KeyUsage:
    unused = ("content_commitment", "key_encipherment", "data_encipherment", "key_agreement")
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        crl_sign=authority,
        **dict.fromkeys((*unused, "encipher_only", "decipher_only"), False),
    )


def host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())


def _only(host: str) -> x509.NameConstraints:
    """Each kind of name needs its own limit, or any name of that kind would pass."""
    name = host_name(host)
    if isinstance(name, x509.IPAddress):
        address = x509.IPAddress(ipaddress.ip_network(host))
        return x509.NameConstraints([address, x509.DNSName("invalid")], None)
    everywhere = [x509.IPAddress(ipaddress.ip_network(each)) for each in ("0.0.0.0/0", "::/0")]
    return x509.NameConstraints([name], everywhere)


@dataclass(frozen=True)
class Identity:
    """`chain` holds the authorities between the certificate and the one that a peer trusts."""

    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey
    chain: tuple[x509.Certificate, ...] = ()

    @classmethod
    def load(cls, certificate: bytes, key: bytes) -> "Identity":
        secret = serialization.load_pem_private_key(key, None)
        if not isinstance(secret, ec.EllipticCurvePrivateKey):
            raise ValueError("not an elliptic-curve key")
        own, *chain = x509.load_pem_x509_certificates(certificate)
        return cls(own, secret, tuple(chain))

    @classmethod
    def create(
        cls, name: str, issuer: "Identity | None" = None, host: str = "", *, browser: bool = False
    ) -> "Identity":
        """Makes a key and certificate: an authority's without an issuer, a server's with a host.

        An authority with a host can vouch for that host alone. `browser` suits it to tablets.
        """
        extensions: list[x509.ExtensionType] = []
        if issuer:
            purpose = ExtendedKeyUsageOID.SERVER_AUTH if host else ExtendedKeyUsageOID.CLIENT_AUTH
            extensions.append(x509.ExtendedKeyUsage([purpose]))
        if host:
            names = x509.SubjectAlternativeName([host_name(host)])
            extensions.append(names if issuer else _only(host))
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        return cls.sign(subject, issuer, extensions, authority=not issuer, browser=browser)

    @classmethod
    def sign(
        cls,
        subject: x509.Name,
        issuer: "Identity | None",
        extensions: Iterable[x509.ExtensionType],
        *,
        authority: bool = False,
        browser: bool = False,
    ) -> "Identity":
        """Makes a key, and a certificate with any subject and these further extensions."""
        now = datetime.now(UTC)
        life = _BROWSER_LIFE if browser else _AUTHORITY_LIFE if authority else LEAF_LIFE
        key = ec.generate_private_key(ec.SECP256R1())
        signer = issuer.key if issuer else key
        builder = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(issuer.certificate.subject if issuer else subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=2) if browser else _LONG_AGO)
            .not_valid_after(now + life)
            .add_extension(x509.BasicConstraints(ca=authority, path_length=None), critical=True)
            .add_extension(_usage(authority=authority), critical=True)
            # Python 3.13 verifies strictly, and wants both key identifiers.
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
            )
        )
        for each in extensions:
            builder = builder.add_extension(each, isinstance(each, x509.NameConstraints))
        return cls(builder.sign(signer, hashes.SHA256()), key)

    def is_limited_to(self, host: str) -> bool:
        return any(each.value == _only(host) for each in self.certificate.extensions)

    @property
    def certificate_pem(self) -> bytes:
        return b"".join(each.public_bytes(PEM) for each in (self.certificate, *self.chain))

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )

    def revocation_list(self, serials: Iterable[int]) -> bytes:
        """Signs a revocation list. It lasts as long as this authority, so cannot expire first."""
        builder = (
            x509.CertificateRevocationListBuilder()
            .issuer_name(self.certificate.subject)
            .last_update(_LONG_AGO)
            .next_update(self.certificate.not_valid_after_utc)
        )
        for serial in sorted(serials):
            entry = x509.RevokedCertificateBuilder(serial, _LONG_AGO).build()
            builder = builder.add_revoked_certificate(entry)
        return builder.sign(self.key, hashes.SHA256()).public_bytes(PEM)


def revoked_serials(revocation_list: bytes) -> set[int]:
    return {entry.serial_number for entry in x509.load_pem_x509_crl(revocation_list)}
