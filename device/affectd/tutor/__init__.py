"""The tutor's side. It runs off the unit, and shares only the protocol with it."""

from affectd.protocol import commands
from affectd.protocol.topics import Address
from affectd.tutor.client.client import AsyncClient, Client
from affectd.tutor.client.commands import NoReplyError, ReadOnlyError
from affectd.tutor.client.delivery import Delivery
from affectd.tutor.client.forwarder import Forwarder
from affectd.tutor.client.partition import partition
from affectd.tutor.client.spool import SpoolFullError
from affectd.tutor.client.xapi import task_to_xapi, to_xapi

__all__ = [
    "Address",
    "AsyncClient",
    "Client",
    "Delivery",
    "Forwarder",
    "NoReplyError",
    "ReadOnlyError",
    "SpoolFullError",
    "commands",
    "partition",
    "task_to_xapi",
    "to_xapi",
]
