"""Web servers on loopback that stand in for a webhook's receiver and a learning record store."""

import base64
import json
import re
import threading
import uuid
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import jsonschema


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Receiver:
    """Keeps each post. It answers from `script`, which holds statuses or (status, headers)."""

    def __init__(self, tls=None):
        self.posts, self.script, self.always = [], [], None
        receiver, lock = self, threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                post = Post(self.path, dict(self.headers), body)
                with lock:
                    told = receiver.script.pop(0) if receiver.script else receiver.always
                    status, headers = told if isinstance(told, tuple) else (told, {})
                    status, content = (status, b"") if told else receiver.answer(post)
                    receiver.note(post)
                self.send_response(status)
                for name, value in ({"Location": "/elsewhere"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def note(self, post):
        self.posts.append(post)

    def answer(self, post):
        return 204, b""

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def _closed(required="", **properties):
    shape = {"type": "object", "properties": properties, "required": required.split()}
    return shape | {"additionalProperties": False, "minProperties": 1}


# The rules of xAPI 1.0.3, part two, sections 2.2, 2.4 and 4, for the parts that affectd uses.
_TEXT = {"type": "string"}
_IRI = _TEXT | {"pattern": r"^[A-Za-z][A-Za-z0-9+.-]*:([^\s<>\"{}|\\^`%]|%[0-9A-F]{2})+$"}
_UUID = _TEXT | {"pattern": "^[0-9a-f]{8}-([0-9a-f]{4}-){3}[0-9a-f]{12}$"}
_WORDS = {"propertyNames": {"pattern": "^[a-z]{2,3}(-[A-Z]{2})?$"}, "additionalProperties": _TEXT}
_EXTENSIONS = {"type": "object", "propertyNames": _IRI, "minProperties": 1}
_ACTIVITY = _closed(
    "id", id=_IRI, objectType={"const": "Activity"}, definition=_closed(name=_WORDS, type=_IRI)
)
_ACTIVITIES = {"type": "array", "items": _ACTIVITY}
_STATEMENT = jsonschema.Draft202012Validator(
    _closed(
        "actor verb object",
        id=_UUID,
        actor=_closed(
            "account",
            objectType={"const": "Agent"},
            account=_closed("homePage name", homePage=_IRI, name=_TEXT),
        ),
        verb=_closed("id", id=_IRI, display=_WORDS),
        object=_ACTIVITY,
        result=_closed(
            success={"type": "boolean"},
            duration=_TEXT | {"pattern": r"^PT\d+(\.\d{1,2})?S$"},
            extensions=_EXTENSIONS,
        ),
        context=_closed(
            registration=_UUID,
            platform=_TEXT,
            contextActivities=_closed(parent=_ACTIVITIES, grouping=_ACTIVITIES),
            extensions=_EXTENSIONS,
        ),
        timestamp=_TEXT,
    )
)


def conforms(statement):
    return (
        _STATEMENT.is_valid(statement)
        and uuid.UUID(statement["id"]).variant == uuid.RFC_4122
        and datetime.fromisoformat(statement["timestamp"]).tzinfo is not None
    )


class MockRecordStore(Receiver):
    """A Statement Resource at /xapi. Like a real one, it takes a batch whole or not at all."""

    def __init__(self, tls=None):
        self.statements, self.login, self.check = {}, "key:s3cret", conforms
        self.max_bytes, self.refusal, self.conflicts_on_repeats = 10**9, 400, False
        super().__init__(tls)
        self.url += "/xapi"

    def answer(self, post):
        version, batch = post.headers.get("X-Experience-API-Version", ""), json.loads(post.body)
        ids = [each["id"] for each in batch]
        known = [each for each in batch if each["id"] in self.statements]
        wanted = f"Basic {base64.b64encode(self.login.encode()).decode()}"
        refusals = [
            (404, post.path != "/xapi/statements"),
            (401, post.headers.get("Authorization") != wanted),
            (400, not re.fullmatch(r"1\.0\.\d", version) or len(set(ids)) < len(ids)),
            (400, post.headers["Content-Type"] != "application/json"),
            (413, len(post.body) > self.max_bytes),
            (self.refusal, not all(map(self.check, batch))),
            (409, any(self.conflicts_on_repeats or self.statements[e["id"]] != e for e in known)),
        ]
        if status := next((status for status, holds in refusals if holds), None):
            return status, b""
        self.statements.update(zip(ids, batch, strict=True))
        return 200, json.dumps(ids).encode()
