"""Posts each action to a URL, as signed JSON, without ever holding up the tutor."""

import hashlib
import heapq
import itertools
import logging
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import msgspec

from affectd.tutor.client.endpoint import Endpoint, backoff_s
from affectd.tutor.feedback.rules import Action
from affectd.tutor.feedback.signing import signed_headers, signing_keys

log = logging.getLogger(__name__)

TIMEOUT_S = 5.0
STALE_S = 30.0  # feedback that comes later than this is about some other moment
MAX_WAITING = 1000
FIRST_WAIT_S = 0.5
_OVERLOADED = (0, 429, 502, 503, 504)  # these are about the receiver, and not about one action
_REPEAT_WARNING_S = 60.0


class _Attempt(NamedTuple):
    due_s: float
    number: int
    since_s: float
    failures: int
    action: Action


class Webhook:
    """A callback that posts each action, and tries it again until it is `retry_s` old.

    `secret` signs the requests. While it is being replaced, give both, with a space between.
    `wanted` is asked before each attempt, on another thread, and can withdraw the action.
    """

    def __init__(
        self,
        url: str,
        secret: str | Path | None = None,
        *,
        retry_s: float = STALE_S,
        wanted: Callable[[Action], bool] = lambda _: True,
    ) -> None:
        self._endpoint = Endpoint(url, "webhook", TIMEOUT_S)
        if isinstance(secret, Path):
            self._keys = signing_keys(secret.read_text("utf-8", "replace"), str(secret))
        else:
            self._keys = [] if secret is None else signing_keys(secret)
        self._retry_s, self._wanted = retry_s, wanted
        self._waiting: list[_Attempt] = []  # a heap
        self._numbers, self._changed = itertools.count(), threading.Condition()
        self._overloads, self._quiet_until_s = 0, 0.0
        self._gone, self._close_at_s = False, float("inf")
        self._warned_s: dict[str, float] = {}
        if not self._keys:
            self._warn("requests are not signed; give Webhook a secret")
        self._thread = threading.Thread(target=self._run, name="webhook", daemon=True)
        self._thread.start()

    def __call__(self, action: Action) -> None:
        with self._changed:
            if len(self._waiting) >= MAX_WAITING:
                self._warn(f"{MAX_WAITING} actions are waiting, so new ones are being dropped")
            elif not self._gone:
                now_s = time.monotonic()
                heapq.heappush(
                    self._waiting, _Attempt(now_s, next(self._numbers), now_s, 0, action)
                )
                self._changed.notify()

    def close(self) -> None:
        """Gives what is waiting a few seconds to go out."""
        with self._changed:
            self._close_at_s = time.monotonic() + TIMEOUT_S
            self._changed.notify()
        self._thread.join(TIMEOUT_S)

    def _next(self) -> _Attempt | None:
        """Waits until an attempt is due. Returns None once closed."""
        with self._changed:
            while self._waiting or self._close_at_s == float("inf"):
                if not self._waiting:
                    self._changed.wait()
                    continue
                now_s = time.monotonic()
                due_s = max(now_s, self._waiting[0].due_s, self._quiet_until_s)
                if due_s > self._close_at_s:
                    self._warn(f"closed with {len(self._waiting)} actions not delivered")
                    break
                if due_s == now_s:
                    return heapq.heappop(self._waiting)
                self._changed.wait(due_s - now_s)
            return None

    def _run(self) -> None:
        for attempt in iter(self._next, None):
            if time.monotonic() - attempt.since_s > self._retry_s:
                self._warn(f"actions are being dropped after {self._retry_s:g} s of waiting")
            elif not self._gone and self._wanted(attempt.action):
                self._post(attempt)

    def _post(self, attempt: _Attempt) -> None:
        body = msgspec.json.encode(attempt.action)
        # The id follows from the action, so it is the same at each attempt, and after a restart.
        message_id = f"msg_{hashlib.sha256(body).hexdigest()[:32]}"
        headers = signed_headers(self._keys, message_id, int(time.time()), body)
        answer = self._endpoint.post(body, headers)
        self._overloads = self._overloads + 1 if answer.status in _OVERLOADED else 0
        if answer.status == HTTPStatus.GONE:
            self._gone = True
            self._warn("status 410, so nothing more is sent to it until a restart")
        elif not 200 <= answer.status < 300:
            self._warn(f"{answer.summary}; trying again")
            now_s, longest_s = time.monotonic(), max(FIRST_WAIT_S, self._retry_s / 6)
            if self._overloads:
                wait_s = backoff_s(self._overloads, FIRST_WAIT_S, longest_s)
                self._quiet_until_s = now_s + max(wait_s, answer.retry_after_s)
            failures = attempt.failures + 1
            wait_s = max(backoff_s(failures, FIRST_WAIT_S, longest_s), answer.retry_after_s)
            with self._changed:
                heapq.heappush(
                    self._waiting, attempt._replace(due_s=now_s + wait_s, failures=failures)
                )

    def _warn(self, fault: str) -> None:
        """Logs each fault at most once a minute."""
        now_s = time.monotonic()
        if now_s >= self._warned_s.get(fault, -_REPEAT_WARNING_S) + _REPEAT_WARNING_S:
            self._warned_s[fault] = now_s
            log.warning("webhook at %s: %s", self._endpoint.host, fault)
