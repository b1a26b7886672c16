"""A cluster's client, with Mosquitto as the one node that works. The other address has none."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from affectd.common.errors import BrokerError
from affectd.mqtt import failover
from affectd.mqtt.connection import Connection
from affectd.mqtt.failover import STALL_S, Failover
from affectd.mqtt.settings import BrokerSettings
from support.cable import Cable
from support.mosquitto import free_port

CLUSTER = BrokerSettings("127.0.0.1", other_hosts=("127.0.0.2", "127.0.0.3"))


def connect(port):
    return Connection(
        replace(CLUSTER, port=port), "tester", ["a"], lambda _: None, echo_every_s=0.1
    )


def test_clients_spread_over_the_nodes_and_so_do_those_of_one_that_fails():
    moves = set()
    for _ in range(300):
        chooser = Failover(CLUSTER, 5)
        first = chooser.node.host
        assert chooser.move_on()
        moves.add((first, chooser.node.host))
        assert (chooser.move_on(), chooser.move_on(), chooser.node.host) == (True, False, first)
    assert len(moves) == 6


def test_tls_is_on_if_any_node_is_another_machine():
    assert (CLUSTER.tls, replace(CLUSTER, other_hosts=("mq.example",)).tls) == (False, True)


@pytest.mark.parametrize(("settings", "stalls"), [(CLUSTER, True), (BrokerSettings(), False)])
def test_only_a_node_that_neither_answers_nor_delivers_is_given_up(settings, stalls):
    chooser = Failover(settings, 5)
    chooser.asked(1, 0)
    chooser.asked(2, 4)
    chooser.answered(1, 4)
    assert not chooser.is_stalled(STALL_S + 3)
    assert chooser.is_stalled(STALL_S + 5) is stalls
    chooser.delivered(STALL_S)
    assert not chooser.is_stalled(STALL_S + 5)


def test_a_unit_stays_longer_on_a_node_that_is_slow_but_answers_its_pings():
    chooser = Failover(CLUSTER, 30)
    chooser.asked("event", 0)
    chooser.answered("ping", 15)
    assert (chooser.is_stalled(24), chooser.is_stalled(26)) == (False, True)
    chooser.answered("ping", 28)
    assert (chooser.is_stalled(29), chooser.is_stalled(31)) == (False, True)


def test_a_program_starts_although_some_nodes_are_down_and_fails_if_all_are(broker):
    for _ in range(4):
        connection = connect(broker.port)
        connection.wait(lambda: connection.ready)  # noqa: B023
        assert (connection.settings.host, connection.fault) == ("127.0.0.1", "")
        connection.hang_up()
    with pytest.raises(BrokerError, match="cannot reach"):
        connect(free_port()).wait(lambda: False)


def test_a_thorough_ping_needs_its_echo_and_a_plain_one_does_not(broker):
    connection, answers = connect(broker.port), []
    connection.wait(lambda: connection.ready)
    connection.ping(lambda _: answers.append("echo"), thorough=True)
    connection.wait(lambda: answers)
    broker.allow("write #")
    connection.ping(lambda _: answers.append("lost echo"), thorough=True)
    connection.ping(lambda _: answers.append("plain"))
    connection.wait(lambda: len(answers) > 1)
    assert answers == ["echo", "plain"]
    connection.hang_up()


def test_a_client_that_only_listens_leaves_a_silent_node(broker, monkeypatch):
    with closing(Cable(broker)) as cable:
        connection = connect(cable.port)
        connection.wait(lambda: connection.ready)
        monkeypatch.setattr(failover, "STALL_S", 0.2)
        cable.cut = True
        with pytest.raises(BrokerError, match=r"127\.0\.0\.1.* has passed nothing on"):
            connection.wait(lambda: False)
        assert connection.settings.host != "127.0.0.1"
