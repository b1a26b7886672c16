"""Sends waiting xAPI statements to a learning record store, in batches, until it has them all."""

import base64
import logging
import sqlite3
import threading
import time
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from affectd.common.errors import InputError
from affectd.tutor.client.endpoint import Endpoint, HttpAnswer, backoff_s

log = logging.getLogger(__name__)

Key = TypeVar("Key")
BATCH = 500
TIMEOUT_S = 30.0
FIRST_WAIT_S, LONGEST_WAIT_S = 0.5, 60.0
LOOK_EVERY_S = 2.0
RECONSIDER_S = 3600.0  # how often the statements that were set aside get another try
_CLOSE_S = 2.0
_ABOUT_A_STATEMENT = (400, 409, 413, 422)  # a store refuses a whole batch for one of these
_CRASHES = 3  # answers of 500 to one statement, after which it is set aside
_ADVICE = {
    401: "it does not accept the credentials",
    403: "the credentials may not write statements",
    404: "check the URL",
    **dict.fromkeys((301, 302, 303, 307, 308), "a redirect is not followed, so correct the URL"),
}


def _authorization(path: Path) -> str:
    """Reads a file with `KEY:SECRET`, or with a header's value such as `Bearer TOKEN`."""
    try:
        text = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if text.isprintable() and "\ufffd" not in text:
        if text.partition(" ")[0].lower() in ("basic", "bearer") and " " in text and text.isascii():
            return text
        if ":" in text:
            return f"Basic {base64.b64encode(text.encode()).decode()}"
    raise InputError(f"{path}: write one line, KEY:SECRET or Bearer TOKEN, in UTF-8")


class RecordStore:
    """A store's Statement Resource. `url` is its xAPI endpoint, with or without `/statements`.

    The credentials are read for each request, so they can be replaced without a restart.
    """

    def __init__(self, url: str, credentials_file: Path | None, ca_file: Path | None) -> None:
        self._endpoint = Endpoint(url, "the record store", TIMEOUT_S, ca_file)
        if "?" in self._endpoint.path:
            raise InputError("the record store: xAPI allows no query in the URL")
        root = self._endpoint.path.rstrip("/").removesuffix("/statements")
        self._endpoint.path, self.host = f"{root}/statements", self._endpoint.host
        self._credentials_file = credentials_file
        self._headers()

    def _headers(self) -> dict[str, str]:
        headers = {"X-Experience-API-Version": "1.0.3", "Accept": "application/json"}
        if self._credentials_file:
            headers["Authorization"] = _authorization(self._credentials_file)
        return headers

    def post(self, statements: Sequence[bytes]) -> HttpAnswer:
        """The answer's status is 200 or 204 only if the store has taken them all."""
        answer = self._endpoint.post(b"[%b]" % b",".join(statements), self._headers(), 64)
        # A store lists the ids. A log-in page at a mistaken address also says 200.
        if answer.status == HTTPStatus.OK and not answer.body.lstrip().startswith(b"["):
            return HttpAnswer(0, "its answer is not that of a record store; check the URL")
        return answer


class WaitingStatements(Protocol[Key]):
    """Statements that wait on disk."""

    def oldest(self, count: int) -> list[tuple[Key, bytes]]:
        """Returns so many as JSON, but none that is set aside. They stay until removed."""

    def remove(self, keys: Sequence[Key]) -> None: ...

    def set_aside(self, key: Key) -> None: ...

    def bring_back(self) -> None:
        """Has those that were set aside wait again."""


class StatementSender(Generic[Key]):
    """Empties a backlog into a store, on a thread of its own. `fault` says what holds it up.

    Each request reads the backlog anew, so a statement that was erased is not tried again.
    """

    def __init__(self, store: RecordStore, backlog: WaitingStatements[Key]) -> None:
        self.fault, self.sent, self.refused = "", 0, 0
        self._store, self._backlog = store, backlog
        self._size = self._largest = BATCH
        self._failures = self._crashes = 0
        self._reconsider_s = 0.0
        self._stopping, self._closed = threading.Event(), False
        self._news, self._using_backlog = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._run, name="xapi", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Says that there are new statements. It does not cut short the wait after a failure."""
        self._news.set()

    def close(self) -> None:
        """A request that is under way gets a moment. Its statements are otherwise sent again."""
        self._stopping.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join(_CLOSE_S)
        with self._using_backlog:
            self._closed = True

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._news.clear()
            try:
                wait_s = self.step()
            except (sqlite3.Error, InputError) as error:
                wait_s = self._failed(str(error))
            if wait_s is None:
                self._news.wait(LOOK_EVERY_S)
            else:
                self._stopping.wait(wait_s)

    def step(self) -> float | None:
        """Makes one request. Returns how long to wait, or None if there was nothing to send."""
        with self._using_backlog:
            batch = [] if self._closed else self._next_batch()
        if not batch:
            self.fault = ""
            return None
        answer = self._store.post([statement for _, statement in batch])
        with self._using_backlog:
            return None if self._closed else self._settle([key for key, _ in batch], answer)

    def _next_batch(self) -> list[tuple[Key, bytes]]:
        """Those that were set aside come back at the start, and later only if nothing waits."""
        batch = self._backlog.oldest(self._size) if self._reconsider_s else []
        if batch or time.monotonic() < self._reconsider_s:
            return batch
        self._backlog.bring_back()
        self._reconsider_s = time.monotonic() + RECONSIDER_S
        return self._backlog.oldest(self._size)

    def _settle(self, keys: list[Key], answer: HttpAnswer) -> float:
        status, alone = answer.status, len(keys) == 1
        crashed = status == HTTPStatus.INTERNAL_SERVER_ERROR  # which one statement can also cause
        self._crashes = self._crashes + 1 if crashed and alone else 0
        # A conflict over one statement means that the store already has that id.
        if status in (200, 204) or (status == HTTPStatus.CONFLICT and alone):
            self._backlog.remove(keys)
            self.sent += len(keys)
            if status != HTTPStatus.CONFLICT:  # after one conflict, more are likely
                self._size = min(2 * self._size, self._largest)
        elif status in _ABOUT_A_STATEMENT and not alone:
            self._size = len(keys) // 2
            self._largest = self._size if status == 413 else self._largest
        elif status in _ABOUT_A_STATEMENT or self._crashes == _CRASHES:
            self._set_aside(keys[0], answer)
            return self._failed(answer.summary) if crashed else 0.0
        else:
            self._size = max(1, len(keys) // 8) if crashed else self._size
            fault = ": ".join(filter(None, (answer.summary, _ADVICE.get(status))))
            return max(self._failed(fault), answer.retry_after_s)
        if self.fault:
            log.info("the record store at %s answers again", self._store.host)
        self.fault, self._failures = "", 0
        return 0.0

    def _set_aside(self, key: Key, answer: HttpAnswer) -> None:
        self._backlog.set_aside(key)
        self.refused += 1
        self._largest, self._crashes = BATCH, 0  # it was this statement that was too large
        if self.refused.bit_count() == 1:  # a flood must not fill the log
            log.warning(
                "the record store at %s refused a statement with %s; it is set aside (%d so far)",
                *(self._store.host, answer.summary, self.refused),
            )

    def _failed(self, fault: str) -> float:
        if fault != self.fault:
            log.warning("the record store at %s: %s; statements wait", self._store.host, fault)
        self.fault, self._failures = fault, self._failures + 1
        return backoff_s(self._failures, FIRST_WAIT_S, LONGEST_WAIT_S)
