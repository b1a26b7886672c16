"""What the teacher sees while the units' events reach the tutor late, or not at all."""

import asyncio
from collections import Counter
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from starlette.requests import Request

from affectd.mqtt.settings import BrokerSettings
from affectd.protocol.topics import Address
from affectd.tutor.server.api.learner import view
from affectd.tutor.server.hub import Hub
from affectd.tutor.server.settings import Settings, Storage
from affectd.tutor.server.storage.roster import Learner
from affectd.tutor.server.storage.school import LessonRecord
from affectd.tutor.simulator.fleet import Fleet, running
from support.axe import assert_accessible
from support.browsing import as_teacher
from support.events import DESK, event
from support.mosquitto import publish
from support.pages import Server


def test_pages_that_wake_together_leave_most_turns_of_the_loop_to_events_and_renewals(folder):
    async def main(hub):
        turn = 0
        hub.school.save_learners([Learner("ada")])
        lesson = hub.room.open(LessonRecord(DESK, "one", "ada", 0, True, (), False, "C0DE"))
        scope = {
            "type": "http",
            "app": SimpleNamespace(state=SimpleNamespace(hub=hub)),
            "headers": [(b"authorization", b"Bearer C0DE")],
            "query_string": b"since=%d" % lesson.version,
        }

        async def page():
            assert (await view(hub, lesson, Request(scope)))["subject"] == "ada"
            return turn

        pages = asyncio.gather(*(page() for _ in range(1000)))
        await asyncio.sleep(0)
        lesson.changed()
        while not pages.done():
            await asyncio.sleep(0)
            turn += 1
        return Counter(pages.result())

    with ExitStack() as stack:
        hub = Hub(Settings(storage=Storage(folder=folder)), BrokerSettings(), "school", stack)
        assert max(asyncio.run(main(hub)).values()) <= 10


@pytest.mark.slow
def test_a_page_that_is_behind_says_so_and_a_report_does_not_wait_for_it(page, folder, broker):
    server, fleet = Server(folder, "--broker", broker.address), Fleet(broker.settings, 3, idle=True)
    with running(fleet), closing(server):
        for unit in fleet._units:
            unit.lessons.stops_at_s = 0  # it takes commands, but sends no events
        server.start().log_in()
        tiles = []
        for number, name in enumerate(("ada", "bo", "cy"), 1):
            server.enrol(name, "microphone")
            tiles.append(server.begin(name, f"sim-000{number}"))
        as_teacher(page, server, "class")
        expect(page.locator(".tile")).to_contain_text(["No recent news"] * 3)

        def deliver(seq, ago_s):
            for tile in tiles:
                unit = Address(*tile["unit"].split("/"))
                made = event(seq, lesson=tile["lesson"], offset_s=1 + 60 * seq)
                stamp = datetime.now(UTC) - timedelta(seconds=ago_s)
                made = replace(made, source=unit.source, subject=tile["subject"], time=stamp)
                publish(broker.settings, [(unit.topic("emotion"), made)])

        deliver(0, ago_s=60)
        expect(page.get_by_role("alert").filter(has_text="This page is behind")).to_be_visible()
        server.learner(tiles[0]["code"], "report", {"emotion": "interested"})
        server.learner(tiles[1]["code"], "report", {"emotion": "bored", "prompted": True})
        expect(page.locator(".tile")).to_contain_text(["Says: interested", *["Catching up"] * 2])
        assert_accessible(page)
        deliver(1, ago_s=0)
        expect(page.get_by_text("This page is behind")).to_have_count(0)
        expect(page.locator(".tile").first).to_contain_text("Says: interested")
