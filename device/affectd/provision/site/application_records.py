"""What a site remembers of each MQTT application, in records/apps/NAME/, and what each may do."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta
from msgspec.structs import asdict

from affectd.protocol.schema import Closed
from affectd.protocol.topics import ANY, Address, Channel
from affectd.provision.site.editing import toml_text
from affectd.provision.site.folder import Folder

NAME_PATTERN = r"[a-z0-9][a-z0-9_-]{0,39}"
NAME_RULE = "1 to 40 letters, digits, '_' or '-', starting with a letter or digit"
_BEGIN = "# Applications. 'make app' rewrites the lines from here to their end."
_END = "# End of the applications."
_BLOCK = re.compile(rf"\s*{re.escape(_BEGIN)}.*?({re.escape(_END)}|\Z)".encode(), re.DOTALL)


class Grant(NamedTuple):
    """One certificate of an application, and its rights on the topics of every unit.

    The certificate names `login`, which the broker also makes its client id. So it can evict
    nobody else, and each of a client's two connections needs a certificate of its own.
    """

    stem: str
    login: str
    reads: tuple[Channel, ...]
    commands: bool


class ApplicationRecord(Closed, frozen=True):
    format: Literal[1]
    name: Annotated[str, Meta(pattern=rf"^{NAME_PATTERN}$(?!\n)", description=NAME_RULE)]
    read_only: bool = False
    revoked: bool = False

    @property
    def home(self) -> str:
        """The folder of its bundle."""
        return f"apps/{self.name}"

    @property
    def main(self) -> Grant:
        """The login says which rights it has, so that older access rules never give it more."""
        stem = f"{self.home}/app"
        if self.read_only:
            return Grant(stem, f"@reader:{self.name}", ("emotion", "status"), False)
        return Grant(stem, f"@app:{self.name}", ("emotion", "status", "reply"), True)

    @property
    def events(self) -> Grant:
        return Grant(f"{self.home}/events", f"@events:{self.name}", ("emotion",), False)

    @property
    def grants(self) -> tuple[Grant, ...]:
        return () if self.revoked else (self.main, self.events)


def applications_in(folder: Folder) -> dict[str, ApplicationRecord]:
    """Every application by name, revoked ones included."""
    names = folder.names("records/apps/*/application.toml")
    return {each.name: each for each in (folder.load(n, ApplicationRecord) for n in names)}


def grants_in(folder: Folder) -> list[Grant]:
    return [grant for each in applications_in(folder).values() for grant in each.grants]


def file_application(folder: Folder, application: ApplicationRecord) -> None:
    folder.write(f"records/{application.home}/application.toml", toml_text(asdict(application)))


def serials_of(folder: Folder, application: ApplicationRecord) -> set[int]:
    """The numbers of all the certificates that it has ever had."""
    stems = (PurePath(name).stem for name in folder.names(f"records/{application.home}/*.serial"))
    return {int(stem) for stem in stems if stem.isdecimal()}


def with_grants(rules: bytes, site: str, grants: Iterable[Grant]) -> bytes:
    """Mosquitto's access rules, with the applications' part written anew. The rest stays."""
    lines, units = [], Address(site, ANY)
    for grant in grants:
        # The patterns for units apply to every login, and would let it pose as a unit of its name.
        lines += [f"user {grant.login}", f"topic deny affectd/v1/{site}/{grant.login}/#"]
        lines += [f"topic read {units.topic(channel)}" for channel in grant.reads]
        lines += [f"topic write {units.topic('command')}"] * grant.commands
    block = "\n".join(["", "", _BEGIN, *lines, _END]).encode() if lines else b""
    if _BLOCK.search(rules):
        return _BLOCK.sub(lambda _: block, rules, count=1)
    return rules.rstrip() + block + b"\n" if block else rules
