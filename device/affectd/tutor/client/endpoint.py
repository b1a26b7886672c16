"""Posts JSON to one web address. Redirects and proxies are never followed."""

import random
import ssl
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlsplit, urlunsplit

from affectd.common.errors import InputError
from affectd.mqtt.settings import is_loopback

_PORTS = {"http": 80, "https": 443}
_LONGEST_WAIT_S = 3600.0  # that a server may ask for


class HttpAnswer(NamedTuple):
    """`status` is 0 if no answer came. `summary` is fit for a log."""

    status: int
    summary: str
    body: bytes = b""
    retry_after_s: float = 0.0


def backoff_s(failures: int, first_s: float, longest_s: float) -> float:
    """A wait that doubles with each failure in a row, with jitter."""
    return min(longest_s, first_s * 2.0 ** min(failures - 1, 30)) * random.uniform(0.75, 1)


def _retry_after_s(header: str) -> float:
    """Reads a Retry-After header, which is a number of seconds or a date."""
    with suppress(ValueError, OverflowError):
        digits = header.strip().isdecimal()
        wait_s = (
            float(header) if digits else parsedate_to_datetime(header).timestamp() - time.time()
        )
        return min(max(wait_s, 0.0), _LONGEST_WAIT_S)
    return 0.0


def _trusting(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise InputError(f"{ca_file}: not a readable PEM certificate") from None


class Endpoint:
    """Errors name only the host, since the rest of an address is often a secret."""

    def __init__(self, url: str, what: str, timeout_s: float, ca_file: Path | None = None) -> None:
        """`what` begins each error. `ca_file` replaces the system's certificate authorities."""
        try:
            parts = urlsplit(url.strip())
            self.host, usual_port = parts.hostname or "", _PORTS[parts.scheme]
            self._connect = partial(HTTPConnection, self.host, parts.port or usual_port)
            self._connect()  # which only checks the name
            self.host.encode("idna")
            path = urlunsplit(("", "", parts.path, parts.query, ""))
            self.path = quote(path, "%/?&=:@+,;!$'()*")
        except (ValueError, KeyError, HTTPException):
            raise InputError(f"{what}: not a URL such as https://learning.example/path") from None
        if not self.host or parts.username is not None:
            raise InputError(f"{what}: give a host, with no name or password before it")
        if parts.scheme == "https":
            self._connect = partial(
                HTTPSConnection, *self._connect.args, context=_trusting(ca_file)
            )
        elif not is_loopback(self.host):
            raise InputError(f"{what}: {self.host} is another machine, so use https")
        self._timeout_s = timeout_s

    def post(self, body: bytes, headers: Mapping[str, str], read_bytes: int = 0) -> HttpAnswer:
        """Returns the answer, with at most `read_bytes` of its body."""
        headers = {"Content-Type": "application/json", **headers}
        try:
            with closing(self._connect(timeout=self._timeout_s)) as connection:
                # A server may refuse a large body, and hang up before it has all been sent.
                with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                    connection.request("POST", self.path, body, headers)
                if connection.sock is None:
                    return HttpAnswer(0, "it hung up")
                with connection.getresponse() as said:
                    wait_s = _retry_after_s(said.getheader("Retry-After", ""))
                    content = said.read(read_bytes) if said.status == 200 else b""
                    return HttpAnswer(said.status, f"status {said.status}", content, wait_s)
        except OSError as error:
            return HttpAnswer(0, str(error))
        except (HTTPException, ValueError):
            return HttpAnswer(0, "its answer is not HTTP")
