"""A client that has too little CPU does not make matters worse."""

import time

from affectd.mqtt.settings import BrokerSettings
from affectd.protocol import commands
from affectd.tutor import Client
from affectd.tutor.client.commands import make_command
from affectd.tutor.client.overheard import OverheardTasks
from affectd.tutor.simulator.fleet import Fleet, running
from support.events import DESK
from support.mosquitto import publish
from support.programs import eventually


def test_a_client_that_overhears_tasks_is_not_sent_its_own_commands(broker, monkeypatch):
    heard = []
    monkeypatch.setattr(OverheardTasks, "hear_command", lambda _, __, said: heard.append(said))
    with running(Fleet(broker.settings, 1, idle=True)) as fleet, Client(broker.settings) as client:
        client.overhear_tasks(print)
        topic = fleet.addresses[0].topic("command")
        eventually(lambda: publish(broker.settings, [(topic, b"other")]) or heard)
        assert client.send(fleet.addresses[0], commands.EndLesson).ok
    assert set(heard) == {b"other"}


def test_the_more_requests_wait_the_less_often_they_are_looked_through(monkeypatch):
    thread, looks = Client(BrokerSettings())._commands, []  # it is never started
    for _ in range(1000):
        thread.submit(DESK, make_command(commands.Renew, {"lesson": "one"}))
    monkeypatch.setattr(thread.presence, "call_the_roll", looks.append)
    for step in range(250):
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda at_s=1 + step / 100: at_s)
            thread._work()
    assert len(looks) == 3
