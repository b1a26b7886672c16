"""Opens and closes the socket to a broker. These are the only steps of a connection that block."""

import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from affectd.mqtt.settings import KEEPALIVE_S, BrokerSettings

_MAX_PACKET_BYTES = 64 * 1024
_CLOSE_S = 1.0


def properties(packet: int, **values: object) -> Properties:
    """MQTT 5's properties for one kind of packet, less those that are None."""
    made = Properties(packet)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        if value is not None:
            setattr(made, name, value)
    return made


def dial(
    client: Client,
    settings: BrokerSettings,
    keep_s: int = 0,
    window: int | None = None,
    will: tuple[str, bytes] | None = None,
) -> Client:
    """Connects a new client, and returns it once it has shaken hands and sent CONNECT."""
    client.connect_timeout = 3
    if will:
        client.will_set(*will, qos=1, retain=True)
        client.max_queued_messages_set(1000)  # a flood of commands must not fill the memory
    options: dict[str, Any] = {}
    if settings.protocol == "5":
        options["clean_start"] = not keep_s
        options["properties"] = properties(
            PacketTypes.CONNECT,
            MaximumPacketSize=_MAX_PACKET_BYTES,
            SessionExpiryInterval=keep_s,
            ReceiveMaximum=window,
        )
    client.connect(*settings.address, KEEPALIVE_S, **options)
    if isinstance(opened := client.socket(), socket.socket):
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return client


def hang_up(client: Client) -> None:
    """Lets the broker close first. Closing on unread data would reset the connection, and the
    broker could then lose our last acknowledgements."""
    if opened := client.socket():
        with suppress(OSError), socket.socket(fileno=os.dup(opened.fileno())) as raw:
            client.disconnect()
            raw.settimeout(_CLOSE_S)
            deadline_s = time.monotonic() + _CLOSE_S
            while raw.recv(_MAX_PACKET_BYTES) and time.monotonic() < deadline_s:
                pass
        opened.close()


def _close(attempt: futures.Future[Client]) -> None:
    if not attempt.exception() and (opened := attempt.result().socket()):
        opened.close()


class Attempt(futures.Future[Client]):
    """Dials on a thread of its own, so that the owner's loop goes on meanwhile."""

    def __init__(self, dialler: Callable[[], Client]) -> None:
        super().__init__()
        threading.Thread(target=self._try, args=[dialler], name="connect", daemon=True).start()
        futures.wait([self], 0.002)  # which on loopback spares a round of polling

    def _try(self, dialler: Callable[[], Client]) -> None:
        try:
            self.set_result(dialler())
        except Exception as error:  # raised again in the owner's thread
            self.set_exception(error)

    def discard(self) -> None:
        """Closes the socket, as soon as there is one."""
        self.add_done_callback(_close)
