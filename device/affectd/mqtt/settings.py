"""Where a broker is. Every configuration holds this, so it loads neither paho nor TLS."""

import ipaddress
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from affectd.common.errors import InputError
from affectd.protocol.schema import Closed

KEEPALIVE_S = 15
SILENT = "did not answer: check the port, the TLS settings and the MQTT version"
Port = Annotated[int, Meta(ge=1, le=65535)]
Host = Annotated[
    str,
    Meta(
        pattern=r"^(([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9A-Fa-f]*:[0-9A-Fa-f:.]*:[0-9A-Fa-f.]*)$(?!\n)",
        max_length=253,
        description="a host name or an address, with no scheme and no port",
    ),
]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class BrokerSettings(Closed, frozen=True):
    """`other_hosts` are further nodes of the same cluster, on the same port."""

    host: Host = "127.0.0.1"
    port: Port | None = None
    protocol: Literal["5", "3.1.1"] = "5"
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    username: str | None = None
    password_file: Path | None = None
    other_hosts: tuple[Host, ...] = ()

    def __post_init__(self) -> None:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("cert_file and key_file go together: give both or neither")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username: add one")

    @property
    def on_loopback(self) -> bool:
        return all(map(is_loopback, (self.host, *self.other_hosts)))

    @property
    def tls(self) -> bool:
        """No setting turns TLS off for a broker on another machine."""
        return bool(self.ca_file or self.cert_file) or not self.on_loopback

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)

    @property
    def is_cluster(self) -> bool:
        return bool(self.other_hosts)

    def __str__(self) -> str:
        return "{}:{}".format(*self.address)


def split_address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and len(port) < 6 and 0 < int(port) < 65536):
        raise InputError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:1883")
    try:
        return str(msgspec.convert(host.strip("[]"), Host)), int(port)
    except (msgspec.ValidationError, UnicodeError):
        raise InputError(f"{host!r} is not a host name or address") from None


def settings_of(broker: BrokerSettings | str) -> BrokerSettings:
    return BrokerSettings(*split_address(broker)) if isinstance(broker, str) else broker
