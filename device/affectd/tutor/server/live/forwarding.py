"""Sends actions to the school's webhook, and stored lessons to its learning record store."""

import logging
from collections.abc import Sequence

from affectd.tutor.client.record_store import RecordStore, StatementSender
from affectd.tutor.feedback.signing import write_new_secret
from affectd.tutor.feedback.webhook import Webhook
from affectd.tutor.server.settings import Settings, Xapi
from affectd.tutor.server.storage import unsent
from affectd.tutor.server.storage.archive import Archive
from affectd.tutor.server.storage.school import School
from affectd.tutor.server.storage.unsent import Place

log = logging.getLogger(__name__)


class HistoryBacklog:
    """The history as a backlog of statements. It holds only lessons with consent to store."""

    def __init__(self, stored: Archive, school: School, home_page: str) -> None:
        self._run, self._erasures, self._home_page = stored.run_now, school.erasures, home_page
        self._run(unsent.note_from_now_on)

    def oldest(self, count: int) -> list[tuple[Place, bytes]]:
        # A failing disk can delay an erasure. Those learners' lessons must not leave meanwhile.
        withheld = {each.subject for each in list(self._erasures.unwiped)}
        return self._run(unsent.oldest, count, self._home_page, withheld)

    def remove(self, keys: Sequence[Place]) -> None:
        self._run(unsent.remove, keys)

    def set_aside(self, key: Place) -> None:
        self._run(unsent.set_aside, key)

    def bring_back(self) -> None:
        self._run(unsent.bring_back)


def start_webhook(url: str, settings: Settings, school: School) -> Webhook:
    """Starts a webhook that always signs. A forgotten learner's waiting actions are withdrawn."""
    if (secret := settings.feedback.webhook_secret_file) is None:
        secret = settings.storage.folder / "webhook.secret"
        if not secret.exists():
            write_new_secret(secret)
        log.info("the webhook's receiver can check its signatures with the secret in %s", secret)
    return Webhook(
        url,
        secret,
        retry_s=settings.feedback.webhook_retry_s,
        wanted=lambda action: school.allows(action.subject, (), False),
    )


def start_forwarding(settings: Xapi, stored: Archive, school: School) -> StatementSender[Place]:
    store = RecordStore(settings.url, settings.credentials_file, settings.ca_file)
    sender = StatementSender(store, HistoryBacklog(stored, school, settings.home_page))
    sender.start()
    return sender
