"""Reads where the broker is from a tutor.toml, or from a unit's unit.toml."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, astuple, replace

from affectd.common import tomlfile
from affectd.mqtt.settings import BrokerSettings
from affectd.protocol.schema import Closed, Id


class Place(Closed, frozen=True):
    site: Id = "local"
    id: Id = "desk-01"
    state_dir: Path | None = None
    socket: Path | None = None


class ClientLogin(BrokerSettings, frozen=True):
    """A broker's settings, and what the bundle of an application adds to them.

    Each of an application's two certificates is tied to one client id. One is for the connection
    that carries events, and the other for commands and statuses.
    """

    client_id: str | None = None
    read_only: bool = False
    events_cert_file: Path | None = None
    events_key_file: Path | None = None
    events_client_id: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        own = (self.client_id, self.events_cert_file, self.events_key_file, self.events_client_id)
        if any(own) and not all(own):
            raise ValueError("client_id and the three keys that begin with events_ go together")

    @classmethod
    def of(cls, settings: BrokerSettings) -> "ClientLogin":
        return cls(**asdict(settings))

    @property
    def for_events(self) -> "ClientLogin":
        if not self.client_id:
            return self
        files = {"cert_file": self.events_cert_file, "key_file": self.events_key_file}
        return replace(self, client_id=self.events_client_id, **files)

    def if_shared(self, carries: str) -> str:
        """What to log if another process seems to use the same certificate."""
        return (
            f"another process seems to be using {self.cert_file} too: the broker lets only one "
            f"have its connection for {carries}, so they keep evicting each other. Stop one, or "
            "give it a bundle of its own with 'make app'"
        )


class ClientConfig(Closed, frozen=True):
    unit: Place = Place()
    broker: BrokerSettings = BrokerSettings()


def load_client_config(path: Path | str | None) -> ClientConfig:
    """Passes over a unit's other tables, unless one looks like a misspelling of these two."""
    if not path:
        return ClientConfig()
    names, ours = tomlfile.load(Path(path), dict[str, Any]), ClientConfig.__struct_fields__
    others = [n for n in names if n.isidentifier() and not get_close_matches(n.lower(), ours)]
    fields: Any = [(name, dict, {}) for name in others if isinstance(names[name], dict)]
    fields.append(("broker", ClientLogin, ClientLogin()))
    kind: Any = msgspec.defstruct("ClientConfig", fields, bases=(ClientConfig,))
    whole = tomlfile.load(Path(path), kind)
    plain = BrokerSettings(*astuple(whole.broker)[: len(BrokerSettings.__struct_fields__)])
    is_plain = ClientLogin.of(plain) == whole.broker
    return ClientConfig(whole.unit, plain if is_plain else whole.broker)
