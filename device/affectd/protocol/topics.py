"""Where a unit's messages go."""

import re
from typing import Literal, NamedTuple

from affectd.protocol.schema import ID_PATTERN

Channel = Literal["emotion", "status", "command", "reply"]
ANY = "+"
EVERY_UNIT = "@all"  # in a unit's place in a topic. No id can begin with '@'
ECHO = "affectd/echo/"


class Address(NamedTuple):
    site: str
    unit: str

    @property
    def source(self) -> str:
        return f"/{self.site}/{self.unit}"

    def topic(self, channel: Channel) -> str:
        return f"affectd/v1{self.source}/{channel}"

    @property
    def client_id(self) -> str:
        """'/' cannot occur in either name, so no two units share one."""
        return f"affectd{self.source}"


def roll_call_topic(site: str) -> str:
    """Any message here has each unit of the site publish its status."""
    return Address(site, EVERY_UNIT).topic("command")


def echo_topic(client_id: str) -> str:
    """Where a client of a cluster writes to itself, to see whether its node still works."""
    return ECHO + client_id.replace("/", ":")


_TOPIC = re.compile(rf"affectd/v1/({ID_PATTERN})/({ID_PATTERN})/[a-z]+")


def sender(topic: str) -> Address | None:
    """The unit that a topic belongs to. The broker's ACL vouches for this, and not for payloads."""
    found = _TOPIC.fullmatch(topic)
    return Address(found[1], found[2]) if found else None
