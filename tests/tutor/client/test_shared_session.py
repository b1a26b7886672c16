"""Two processes on one session evict each other, and the log says so."""

import logging

import pytest
from msgspec.structs import replace
from paho.mqtt import client as paho

from affectd.common.errors import BrokerError
from affectd.mqtt.evictions import BRIEF_S, Evictions
from affectd.tutor import Client
from support.programs import eventually


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_each_of_two_clients_on_one_session_says_so_once(broker, caplog, protocol):
    settings = replace(broker.settings, protocol=protocol)
    one, two = (Client(settings, session="maths", wait=False) for _ in range(2))

    def sessions():
        return min(each._events.connection.sessions for each in (one, two))

    def told():
        return [each.getMessage() for each in caplog.records if each.levelno == logging.ERROR]

    with one, two:
        eventually(lambda: len(told()) == 2)
        lines, before = len(caplog.records), sessions()
        eventually(lambda: sessions() >= before + 2)
        assert len(caplog.records) == lines
    assert all("another process seems to be using the session 'maths'" in each for each in told())


def test_a_client_that_is_evicted_as_it_starts_names_that_cause(broker, monkeypatch):
    connection = Client(broker.settings, session="maths")._events.connection
    monkeypatch.setattr(paho.Client, "subscribe", lambda *_: None)  # so that it stays unready
    connection.wait(lambda: connection.client and connection.client.is_connected())
    monkeypatch.undo()
    with (
        Client(broker.settings, session="maths"),
        pytest.raises(BrokerError, match="another process may be using our session"),
    ):
        connection.wait(lambda: False)


@pytest.mark.parametrize(
    ("lasts_s", "outages", "found"),
    [(0.1, False, True), (0.1, True, False), (BRIEF_S, False, False)],
)
def test_only_brief_connections_to_a_broker_that_stays_up_count(lasts_s, outages, found):
    evictions = Evictions()
    for start_s in range(0, 100, 10):
        evictions.connected(start_s)
        evictions.dropped(start_s + lasts_s)
        if outages:
            evictions.unreachable()
    assert evictions.found is found
