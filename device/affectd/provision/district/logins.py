"""Who may log in to the cluster, and what each may do, in the form that RabbitMQ imports.

Each site is a virtual host. Each certificate in a site's folder is a user of that host alone.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from affectd.protocol.topics import ECHO, Address, Channel, echo_topic, roll_call_topic
from affectd.provision.site.application_records import Grant, grants_in
from affectd.provision.site.site import Site

_EXCHANGE = "amq.topic"
_UNIT_WRITES: tuple[Channel, ...] = ("emotion", "status", "reply")
_LIMITS = {
    "max-length": 1_000_000,  # for each session. The oldest message then makes room
    "delivery-limit": -1,  # by default, what a tutor was sent 20 times without answering is dropped
}


class ClusterLogin(NamedTuple):
    """`queues`, `reads` and `writes` are regular expressions for what RabbitMQ calls them."""

    site: str
    name: str
    queues: str
    reads: str
    writes: str


def _keys(*topics: str) -> str:
    """Matches exactly these topics. RabbitMQ writes each '/' as a '.'."""
    return "|".join(re.escape(topic.replace("/", ".")) for topic in topics)


def _unit(address: Address, name: str) -> ClusterLogin:
    """It may not subscribe at QoS 0, as it does to its own status. That would give it a queue on
    one node only, and it could not log in while that node was down."""
    echo = echo_topic(address.client_id)
    return ClusterLogin(
        address.site,
        name,
        re.escape(f"mqtt-subscription-{address.client_id}qos1"),
        _keys(address.topic("command"), roll_call_topic(address.site), echo),
        _keys(*map(address.topic, _UNIT_WRITES), echo),
    )


def _tutor(site: str, name: str) -> ClusterLogin:
    """It may use any session but a unit's, and read all that is said in its site."""
    commands = rf"{_keys(f'affectd/v1/{site}')}\.[^.]+\.command"
    queues = "mqtt-subscription-(?!affectd/).*"
    return ClusterLogin(site, name, queues, ".*", f"{commands}|{_keys(ECHO)}(?!affectd:).*")


def _application(site: str, grant: Grant, name: str) -> ClusterLogin:
    """It has one session, as a unit has. Even a reader may ask the units for their statuses."""
    client_id = Address(site, grant.login).client_id
    units, echo = rf"{_keys(f'affectd/v1/{site}')}\.[^.]+\.", _keys(echo_topic(client_id))
    writes = [f"{units}command"] if grant.commands else []
    writes += [_keys(roll_call_topic(site))] * ("status" in grant.reads)
    reads = [units + channel for channel in grant.reads]
    # A client that names no site subscribes to all, and its virtual host holds only this one.
    reads += [_keys(Address("*", "*").topic(channel)) for channel in grant.reads]
    queue = re.escape(f"mqtt-subscription-{client_id}qos1")
    return ClusterLogin(site, name, queue, "|".join([*reads, echo]), "|".join([*writes, echo]))


def logins_of(site: Site) -> Iterator[ClusterLogin]:
    """A revoked certificate is no longer in the folder, and so has no login."""
    name, folder = site.settings.name, site.folder
    for unit in site.records.fittings():
        if held := folder.identity(f"units/{unit}/unit"):
            yield _unit(Address(name, unit), held.certificate.subject.rfc4514_string())
    for grant in grants_in(folder):
        if held := folder.identity(grant.stem):
            yield _application(name, grant, held.certificate.subject.rfc4514_string())
    if held := folder.identity("tutor/tutor"):
        yield _tutor(name, held.certificate.subject.rfc4514_string())


def definitions(sites: Iterable[str], logins: list[ClusterLogin]) -> dict[str, object]:
    """The document for 'rabbitmqctl import_definitions'. No user has a password."""
    sites, permissions, topics = sorted(sites), [], []
    for each in logins:
        whose, both = {"user": each.name, "vhost": each.site}, f"{each.queues}|{_keys(_EXCHANGE)}"
        may = {"configure": each.queues, "read": both, "write": both}
        permissions.append(whose | {verb: f"^({names})$" for verb, names in may.items()})
        may = {"read": f"^({each.reads})$", "write": f"^({each.writes})$"}
        topics.append(whose | {"exchange": _EXCHANGE} | may)
    policy = {"name": "affectd", "pattern": "^mqtt-subscription-", "apply-to": "quorum_queues"}
    return {
        "vhosts": [{"name": site} for site in sites],
        "users": [{"name": each.name, "password_hash": "", "tags": []} for each in logins],
        "permissions": permissions,
        "topic_permissions": topics,
        "policies": [policy | {"vhost": site, "definition": _LIMITS} for site in sites],
        "global_parameters": [
            {"name": "mqtt_default_vhosts", "value": {each.name: each.site for each in logins}}
        ],
    }
