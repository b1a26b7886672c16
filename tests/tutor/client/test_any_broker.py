"""The client needs no retained status, no will, and no order after a cluster's reconnection."""

from itertools import islice

import pytest
from msgspec.structs import replace

from affectd.protocol.status import Status
from affectd.protocol.topics import Address
from affectd.tutor import Client
from affectd.tutor.client import overtaking, presence
from affectd.tutor.client.presence import GONE_S, Presence
from affectd.tutor.simulator.fleet import Fleet, running
from support.events import DESK, event, messages
from support.mosquitto import publish

OTHER = Address("school", "other")


def status(connection, online=True):
    return Status(online, "1", card="card", connection=connection)


def test_units_answer_a_roll_call_where_no_status_is_retained(broker):
    with running(Fleet(broker.settings, 3, site="school", idle=True)) as fleet:
        publish(broker.settings, [(u.topic("status"), b"") for u in fleet.addresses], retain=True)
        with Client(broker.settings, "school", listen=False) as client:
            heard = dict(islice(client.statuses(10), 3))  # sooner than they would report unasked
            assert (sorted(heard), client.ignored) == (fleet.addresses, 0)


def test_a_unit_that_dies_without_a_will_is_reported_offline(broker, monkeypatch):
    monkeypatch.setattr(presence, "GONE_S", 0.2)
    with Client(broker.settings, "school", listen=False) as client:
        publish(broker.settings, [(DESK.topic("status"), status("a-1"))])
        gone = next(each for each in client.statuses(20) if not each[1].online)
    assert gone == (DESK, status("a-1", online=False))


def test_silence_counts_from_the_last_status_and_only_while_listening():
    units = Presence([DESK])
    for unit, at_s in ((DESK, 0), (OTHER, 1), (DESK, 60)):
        units.is_news(unit, status("a-1"), at_s)
    assert [unit for unit, _ in units.gone_silent(True, GONE_S + 2)] == [OTHER]
    assert not list(units.gone_silent(False, 1000))
    assert not list(units.gone_silent(True, 1000 + GONE_S))
    assert [unit for unit, _ in units.gone_silent(True, 1001 + GONE_S)] == [DESK]
    assert not list(units.gone_silent(True, 9999))


def test_the_late_will_of_an_earlier_connection_is_passed_over():
    units = Presence([DESK])
    said = [status("a-1"), status("a-2"), status("a-1", False), status("a-2", False)]
    assert [units.is_news(DESK, each, 0) for each in said] == [True, True, False, True]


@pytest.mark.parametrize("filled", [True, False])
def test_after_resuming_on_a_cluster_an_event_waits_for_those_it_overtook(
    broker, monkeypatch, filled
):
    monkeypatch.setattr(overtaking, "WAIT_S", 60 if filled else 0.3)
    cluster = replace(broker.settings, other_hosts=("127.0.0.2",))
    with Client(cluster, session="kept"):
        pass
    sent = [*messages([4, 3, 4]), *messages([0], unit=OTHER), *messages([1, 2] * filled + [5])]
    publish(broker.settings, sent)
    expected = [(1, 0), (2, 0), (3, 0)] if filled else [(3, 2)]
    with Client(cluster, session="kept", after=[event(0)]) as client:
        got = list(islice(client.events(20), len(expected) + 3))
    ours = [(each.event.data.seq, each.missed) for each in got if each.unit == DESK]
    assert ours == [*expected, (4, 0), (5, 0)]
    assert got[0].unit == OTHER or not filled  # another lesson does not wait
