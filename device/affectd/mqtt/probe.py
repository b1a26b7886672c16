"""A short connection for a check, such as the doctor's. Tutors use affectd.tutor.Client."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from affectd.mqtt.connection import Connection
from affectd.mqtt.login import make_client
from affectd.mqtt.settings import BrokerSettings
from affectd.protocol.topics import sender

_UNTIL_THE_UNIT_IS_BACK_S = 3600


@contextmanager
def connected(settings: BrokerSettings, topic: str) -> Iterator[Connection]:
    """A ready connection for a quick check. Raises BrokerError if `topic` cannot be had."""
    make_client(settings, "")  # a bad credential file is an InputError
    client_id, keep_s = f"affectd-{secrets.token_hex(6)}", 0
    if settings.is_cluster and (unit := sender(topic)):
        # There a unit's login has one session. The commands that wait in it are left for the unit.
        client_id, keep_s = unit.client_id, _UNTIL_THE_UNIT_IS_BACK_S
    connection = Connection(settings, client_id, [topic], lambda _: None, keep_s=keep_s, quiet=True)
    try:
        connection.wait(lambda: connection.ready)
        yield connection
    finally:
        connection.hang_up()
