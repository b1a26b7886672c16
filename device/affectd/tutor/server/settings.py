"""The server's settings. Every key has a default, so the file is optional."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, field

from affectd.common import tomlfile
from affectd.mqtt.settings import Host, is_loopback
from affectd.protocol.commands import LEASE_S
from affectd.protocol.schema import Closed
from affectd.tutor.client.xapi import is_iri

Origin = Annotated[
    str,
    Meta(
        pattern=r"^https://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(:[1-9][0-9]{0,4})?/?$(?!\n)",
        description='an address with no path, such as "https://tutor.school.example:8443"',
    ),
]


NamedOrigin = Annotated[
    str,
    Meta(
        pattern=(
            r"^(https://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])|http://(localhost|127\.0\.0\.1))"
            r"(:[1-9][0-9]{0,4})?/?$(?!\n)"
        ),
        description='an https address with no path, such as "https://learn.school.example"',
    ),
]


def _host_and_origin(address: str) -> tuple[str, str]:
    """Both as a browser writes them: in lower case, and without the scheme's usual port."""
    url = urlsplit(address.lower())
    host = url.netloc.removesuffix(":443" if url.scheme == "https" else ":80")
    return host, f"{url.scheme}://{host}"


def _default_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "affectd/tutor"


class Web(Closed, frozen=True):
    host: Host = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8750
    url: Origin | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    metrics_token_file: Path | None = None

    def __post_init__(self) -> None:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("cert_file and key_file go together: give both or neither")
        if not (is_loopback(self.host) or (self.cert_file and self.url)):
            raise ValueError("a host other than loopback needs TLS: add cert_file, key_file, url")

    def origins(self, port: int) -> dict[str, str]:
        """The origin behind each Host header that a browser may send, the main one first."""
        urls = [self.url] if self.url else []
        if is_loopback(self.host):
            scheme = "https" if self.cert_file else "http"
            own = f"[{self.host}]" if ":" in self.host else self.host
            urls += [f"{scheme}://{host}:{port}" for host in (own, "localhost")]
        return dict(map(_host_and_origin, urls))


class HttpApi(Closed, frozen=True):
    """For learning platforms. Pages of `origins` may call the API and embed a learner's page."""

    origins: tuple[NamedOrigin, ...] = ()
    idle_s: Annotated[float, Meta(ge=1, le=3600)] = 300
    requests_per_s: Annotated[float, Meta(ge=1, le=10_000)] = 100
    streams: Annotated[int, Meta(ge=1, le=1000)] = 50
    stream_s: Annotated[float, Meta(ge=1, le=3600)] = 600

    @property
    def named_origins(self) -> list[str]:
        return [_host_and_origin(each)[1] for each in self.origins]


class Storage(Closed, frozen=True):
    folder: Path = field(default_factory=_default_folder)
    unit_list: Path | None = None
    retention_days: Annotated[int, Meta(ge=1, le=3660)] = 180
    audit_days: Annotated[int, Meta(ge=1, le=3660)] = 365


class Lessons(Closed, frozen=True):
    lease_s: Annotated[float, Meta(ge=1, le=LEASE_S)] = LEASE_S


class Feedback(Closed, frozen=True):
    rules: Path | None = None
    webhook: str | None = None
    webhook_secret_file: Path | None = None
    webhook_retry_s: Annotated[float, Meta(ge=1, le=3600)] = 30


class Xapi(Closed, frozen=True):
    """The learning record store that gets the stored lessons."""

    url: str
    home_page: str
    credentials_file: Path | None = None
    ca_file: Path | None = None

    def __post_init__(self) -> None:
        if not is_iri(self.home_page):
            raise ValueError("home_page is an address such as https://school.example")


class Practice(Closed, frozen=True):
    scripts: Path | None = None


class SignIn(Closed, frozen=True):
    """The school's OpenID Connect provider."""

    issuer: str
    client_id: Annotated[str, Meta(min_length=1)]
    client_secret_file: Path | None = None
    ca_file: Path | None = None
    label: Annotated[str, Meta(min_length=1, max_length=60)] = "Sign in with your school account"
    always_ask: bool = True
    trust_email: bool = False

    def __post_init__(self) -> None:
        scheme, host = (url := urlsplit(self.issuer)).scheme, url.hostname
        if not (host and (scheme == "https" or (scheme == "http" and is_loopback(host)))):
            raise ValueError("issuer is an address that begins with https://")


class Settings(Closed, frozen=True):
    web: Web = field(default_factory=Web)
    storage: Storage = field(default_factory=Storage)
    lessons: Lessons = field(default_factory=Lessons)
    feedback: Feedback = field(default_factory=Feedback)
    practice: Practice = field(default_factory=Practice)
    sign_in: SignIn | None = None
    api: HttpApi = field(default_factory=HttpApi)
    xapi: Xapi | None = None


def load_settings(path: Path | None) -> Settings:
    return tomlfile.load(path, Settings) if path else Settings()
