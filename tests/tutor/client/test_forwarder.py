import json
import sqlite3
import time
from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace

from affectd.cli.main import main
from affectd.common.errors import InputError
from affectd.tutor import Forwarder, SpoolFullError, to_xapi
from affectd.tutor.client import record_store
from support.events import event
from support.programs import eventually
from support.receivers import MockRecordStore

HOME = "https://school.example"


def statements(count, subject="ada"):
    events = (replace(event(seq, lesson=subject), subject=subject) for seq in range(count))
    return [to_xapi(each, HOME) for each in events]


def by_id(*lists):
    return {each["id"]: each for found in lists for each in found}


@pytest.fixture
def store(monkeypatch, folder):
    monkeypatch.setattr(record_store, "FIRST_WAIT_S", 0.005)
    monkeypatch.setattr(record_store, "LONGEST_WAIT_S", 0.02)
    (folder / "login").write_text("\ufeffkey:s3cret\r\n")
    with closing(MockRecordStore()) as store:
        yield store


@pytest.fixture
def forwarder(store, folder):
    def make(**options):
        options.setdefault("consenting", {"ada", "bea", "cy", "p-gone"})
        return Forwarder(store.url, folder / "spool", credentials_file=folder / "login", **options)

    return make


def send(forwarder, batch):
    with forwarder() as running:
        running.add(*batch)
        assert running.flush()
        return running.set_aside


def test_statements_outlast_an_outage_and_a_restart_and_go_in_batches(
    store, forwarder, monkeypatch
):
    monkeypatch.setattr(record_store, "BATCH", 10)
    store.always, sent = 503, statements(25)
    with forwarder() as first:
        first.add(*sent, *sent[:3])
        eventually(lambda: "503" in first.fault)
        assert not first.flush(0)
        assert first.waiting == 25
    store.always = None
    with forwarder() as second:
        assert second.flush()
    assert list(store.statements.values()) == sent
    assert [len(json.loads(post.body)) for post in store.posts[-3:]] == [10, 10, 5]


@pytest.mark.parametrize("status", [400, 422, 500])
def test_a_bad_statement_neither_blocks_nor_loses_the_rest(store, forwarder, status):
    sent = statements(40)
    store.refusal, store.check = status, lambda each: each["id"] != sent[17]["id"]
    assert send(forwarder, sent) == 1
    assert store.statements == by_id(sent[:17], sent[18:])
    store.check = lambda _: True
    assert send(forwarder, []) == 0
    assert store.statements == by_id(sent)


def test_batches_shrink_to_the_stores_limit_and_stay_there(store, forwarder):
    sent = statements(100)
    store.max_bytes = 15 * len(json.dumps(sent[0]))
    huge = sent[50] | {"result": {"extensions": {"urn:x:y": "z" * store.max_bytes}}}
    assert send(forwarder, [*sent[:50], huge, *sent[51:]]) == 1
    assert store.statements == by_id(sent[:50], sent[51:])
    assert len(store.posts) < 35


@pytest.mark.parametrize("conflicts", [False, True])
def test_what_the_store_already_has_is_done_and_the_rest_still_arrives(store, forwarder, conflicts):
    sent = statements(20)
    store.conflicts_on_repeats, store.statements = conflicts, by_id(sent[3:9])
    assert send(forwarder, sent) == 0
    assert store.statements == by_id(sent)


def test_a_store_that_asks_for_rest_gets_it(store, forwarder):
    store.script, began_s = [(429, {"Retry-After": "1"})], time.monotonic()
    assert send(forwarder, sent := statements(3)) == 0
    assert time.monotonic() - began_s >= 1
    assert store.statements == by_id(sent)


def test_refused_credentials_lose_nothing_and_can_be_replaced(store, forwarder, folder, caplog):
    store.login = "key:changed"
    with forwarder() as running:
        running.add(*statements(3))
        eventually(lambda: len(store.posts) > 2)
        assert "credentials" in running.fault
        (folder / "login").write_text(store.login)
        assert running.flush()
    assert len(store.statements) == 3
    assert caplog.text.count("401") == 1
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize(("status", "fault"), [(307, "redirect"), (200, "check the URL")])
def test_a_redirect_or_a_mere_page_is_no_delivery(store, forwarder, status, fault):
    store.always = status
    with forwarder() as running:
        running.add(*statements(2))
        eventually(lambda: fault in running.fault)
        assert running.waiting == 2
    assert {post.path for post in store.posts} == {"/xapi/statements"}


def test_forgetting_leaves_no_trace_in_the_spool(store, forwarder, folder):
    with closing(forwarder()) as idle:
        idle.add(*statements(30, "p-gone"), *(kept := statements(2)))
        idle.forget("p-gone")
    assert not any(b"p-gone" in path.read_bytes() for path in folder.glob("spool*"))
    send(forwarder, [])
    assert store.statements == by_id(kept)


def test_nothing_is_spooled_or_sent_without_consent(store, forwarder, folder):
    (listed := folder / "consenting").write_text('\ufeffada\r\n\r\n"bea" \r\n')
    store.always = 503
    with forwarder(consenting=str(listed)) as running:
        running.add(*statements(2, "p-never"), *statements(3, "bea"), *(kept := statements(2)))
        assert (running.waiting, running.passed_over) == (5, 2)
        for text, cause in (("", "is empty"), ("Ada Byron", "line 1: write one pseudonym")):
            listed.write_text(text)
            with pytest.raises(InputError, match=cause):
                running.add(*kept)
        eventually(lambda: "line 1" in running.fault)
        listed.write_text("ada")
        eventually(lambda: running.set_aside == 3)
        store.always = None
        assert running.flush()
    assert store.statements == by_id(kept)
    assert not any(b"p-never" in path.read_bytes() for path in folder.glob("spool*"))


def test_the_spool_is_bounded_in_size_and_age(store, forwarder, caplog):
    with closing(forwarder(max_bytes=5000)) as idle:
        idle.add(*statements(2))
        with pytest.raises(SpoolFullError):
            idle.add(*statements(9, "bea"))
        with pytest.raises(InputError, match="with an id"):
            idle.add(*statements(1, "cy"), {"actor": {}})
        assert idle.waiting == 2
    with closing(forwarder(keep_days=0)) as idle:
        assert idle.flush()
    assert "deleted 2 statements" in caplog.text


def test_only_a_spool_of_a_known_format_is_opened(forwarder, folder):
    forwarder().close()
    for change, cause in (("user_version = 9", "newer affectd"), ("application_id = 0", "a spool")):
        with closing(sqlite3.connect(folder / "spool")) as db:
            db.execute(f"PRAGMA {change}")
        with pytest.raises(InputError, match=cause):
            forwarder()


def test_the_command_takes_events_and_statements_and_names_a_bad_line(store, folder, capsys):
    def forward(*more):
        files = ["--spool", folder / "spool", "--credentials", folder / "login", *more]
        files += ["--consenting", folder / "consenting"]
        return main(["forward", "--to", f"{store.url}/", "--home-page", HOME, *map(str, files)])

    assert forward() == 2
    assert "consenting: No such file" in capsys.readouterr().err
    (folder / "consenting").write_text("ada\nbea\n")
    unlisted = replace(event(0, lesson="other"), subject="cy")
    lines = [msgspec.json.encode(each) for each in (event(0), unlisted, *statements(2, "bea"))]
    (folder / "log").write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join([*lines, b"oops"]))
    store.always = 503
    assert forward(folder / "log") == 2
    assert "log, line 9: not an event or a statement" in capsys.readouterr().err
    assert forward("--wait", 0, "--forget", "ada") == 1
    assert "2 statements wait" in capsys.readouterr().err
    store.always = None
    assert forward() == 0
    assert [each["actor"]["account"]["name"] for each in store.statements.values()] == ["bea"] * 2
