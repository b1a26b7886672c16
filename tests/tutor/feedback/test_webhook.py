import base64
import json
import time
from contextlib import closing

import pytest
import standardwebhooks
from msgspec.structs import replace

from affectd.common.errors import InputError
from affectd.tutor.feedback import webhook as module
from affectd.tutor.feedback.rules import Action, Kind, Tone
from affectd.tutor.feedback.signing import signed_headers, signing_keys
from affectd.tutor.server.live.forwarding import start_webhook
from affectd.tutor.server.settings import Settings, Storage
from affectd.tutor.server.storage.school import School
from affectd.tutor.webhook import Webhook
from support.programs import eventually
from support.receivers import Receiver

ACTION = Action("/school/desk", "ada", "l1", 30.0, "mine", Kind.HINT, 'Try "é"', Tone.WARM)
OTHER = replace(ACTION, subject="bea")
SECRET, OLD = (f"whsec_{base64.b64encode(bytes([n]) * 32).decode()}" for n in (1, 2))


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(module, "FIRST_WAIT_S", 0.01)
    with closing(Receiver()) as receiver:
        yield receiver


def subjects(receiver):
    return [json.loads(post.body)["subject"] for post in receiver.posts]


def test_an_action_arrives_as_json(receiver, caplog):
    with closing(Webhook(f"{receiver.url}/in box?key=1")) as webhook:
        webhook(ACTION)
        (post,) = eventually(lambda: receiver.posts)
    body = json.loads(post.body)
    assert post.path == "/in%20box?key=1"
    assert (body["action"], body["message"], body["subject"]) == ("hint", 'Try "é"', "ada")
    assert "webhook-signature" not in post.headers
    assert "not signed" in caplog.text


def test_the_signature_is_that_of_the_standards_published_example():
    keys = signing_keys("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    body = b'{"test": 2432232314}'
    headers = signed_headers(keys, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, body)
    assert headers["webhook-signature"] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_each_attempt_has_one_id_and_passes_the_standards_library(receiver, folder, caplog):
    (folder / "secret").write_text(f"\ufeff{SECRET}\r\n\r\n{OLD.rstrip('=')}\r\n")
    receiver.script = [307, 307, 500, 503]
    with closing(Webhook(f"{receiver.url}/private", folder / "secret")) as webhook:
        webhook(ACTION)
        eventually(lambda: len(receiver.posts) == 5)
    assert len({(post.path, post.headers["webhook-id"]) for post in receiver.posts}) == 1
    for post in receiver.posts:
        for secret in (SECRET, OLD):
            assert standardwebhooks.Webhook(secret).verify(post.body, post.headers)["rule"]
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(SECRET).verify(post.body.replace(b"ada", b"bea"), post.headers)
    assert caplog.text.count("307") == 1
    assert "private" not in caplog.text
    assert SECRET[6:] not in caplog.text


def test_an_action_that_fails_holds_up_no_other(receiver):
    receiver.script = [(500, {"Retry-After": "20"})]
    with closing(Webhook(receiver.url)) as webhook:
        webhook(ACTION)
        webhook(OTHER)
        eventually(lambda: subjects(receiver) == ["ada", "bea"])
    assert len({post.headers["webhook-id"] for post in receiver.posts}) == 2


def test_a_receiver_that_asks_for_rest_gets_it(receiver):
    receiver.script, began_s = [(429, {"Retry-After": "1"})], time.monotonic()
    with closing(Webhook(receiver.url)) as webhook:
        webhook(ACTION)
        webhook(OTHER)
        eventually(lambda: "bea" in subjects(receiver))
        assert time.monotonic() - began_s >= 1
    assert sorted(subjects(receiver)) == ["ada", "ada", "bea"]


def test_stale_feedback_is_given_up(receiver, caplog):
    receiver.always = 503
    with closing(Webhook(receiver.url, retry_s=0.2)) as webhook:
        webhook(ACTION)
        eventually(lambda: "dropped after 0.2 s" in caplog.text)


def test_a_receiver_that_is_gone_gets_nothing_more(receiver):
    receiver.script = [410]
    with closing(Webhook(receiver.url)) as webhook:
        webhook(ACTION)
        webhook(OTHER)
    assert subjects(receiver) == ["ada"]


def test_an_action_that_is_no_longer_wanted_is_not_tried_again(receiver):
    receiver.script = [500]
    with closing(Webhook(receiver.url, wanted=lambda _: not receiver.posts)) as webhook:
        webhook(ACTION)
    assert subjects(receiver) == ["ada"]


@pytest.mark.parametrize("secret", ["", "whsec_c2hvcnQ=", "not base64 at all!", "é" * 40])
def test_a_weak_or_garbled_secret_is_refused_and_not_repeated(receiver, secret):
    with pytest.raises(InputError, match=r"^webhook: a secret is whsec_ .* base64$"):
        Webhook(receiver.url, secret)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("tutor.example/x", "not a URL"),
        ("file:///x", "not a URL"),
        ("https://localhost:port/", "not a URL"),
        ("https:///x", "give a host"),
        ("https://me:secret@tutor.example/x", "no name or password"),
        ("http://tutor.example/x", "use https"),
    ],
)
def test_an_unusable_url_is_refused_at_once(url, cause):
    with pytest.raises(InputError, match=cause):
        Webhook(url)


def test_the_reference_tutor_signs_by_default_with_a_secret_that_lasts(receiver, folder):
    with closing(School(folder)) as school:
        for _ in range(2):
            webhook = start_webhook(receiver.url, Settings(storage=Storage(folder)), school)
            with closing(webhook):
                webhook(ACTION)
    secret = folder / "webhook.secret"
    assert secret.stat().st_mode & 0o777 == 0o600
    check = standardwebhooks.Webhook(secret.read_text().strip()).verify
    posts = eventually(lambda: receiver.posts[1:] and receiver.posts)
    assert [check(post.body, post.headers)["subject"] for post in posts] == ["ada", "ada"]
