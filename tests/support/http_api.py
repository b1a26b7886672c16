"""A learning program's side of the HTTP API. Every reply is checked against the OpenAPI file."""

import json
import re
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jsonschema import Draft202012Validator

from affectd.tutor.server.storage.tokens import Tokens
from support.pages import Answer
from support.programs import eventually

DESCRIPTION = json.loads((Path(__file__).parents[2] / "docs/schemas/openapi.json").read_text())


@cache
def _validator(schema):
    return Draft202012Validator(json.loads(schema) | {"components": DESCRIPTION["components"]})


def _check(document, schema):
    _validator(json.dumps(schema)).validate(document)


def _operation(method, path):
    template = re.sub(r"(?<=^/lessons/)[^/]+", "{lesson}", path.partition("?")[0])
    return DESCRIPTION["paths"].get(f"/api/v1{template}", {}).get(method.lower())


def check_traffic(method, path, body, answer):
    if (operation := _operation(method, path)) is None:
        return _check(answer.json, {"$ref": "#/components/schemas/Problem"})
    described = operation["responses"][str(answer.status)]
    if "$ref" in described:
        described = DESCRIPTION["components"]["responses"][str(answer.status)]
        assert answer.json["code"] in described["description"]
    assert all(name in answer.headers for name in described.get("headers", ()))
    if answer.status < 300 and isinstance(body, dict):
        _check(body, operation["requestBody"]["content"]["application/json"]["schema"])
    return _check(answer.json, described["content"][answer.headers["Content-Type"]]["schema"])


class Message(NamedTuple):
    id: str
    name: str
    data: dict


class Stream:
    """Iterating yields messages until the server ends the stream."""

    def __init__(self, connection, response):
        self._connection, self._response = connection, response
        self.last_id = None
        content = _operation("GET", "/events")["responses"]["200"]["content"]
        self._schemas = content[response.headers["Content-Type"].partition(";")[0]]["x-events"]

    def __iter__(self):
        return iter(self._next, None)

    def _next(self):
        fields = {}
        while line := self._response.readline().decode():
            name, _, fields[name] = line.rstrip("\n").partition(": ")
            self.last_id = fields.get("id", self.last_id)
            if line == "\n" and "data" in fields:
                _check(data := json.loads(fields["data"]), self._schemas[fields["event"]])
                return Message(fields["id"], fields["event"], data)
        return None

    def until(self, name, holds=lambda _: True):
        """The messages up to the first that has this name, and of whose data `holds` is true."""
        found = []
        for message in self:
            found.append(message)
            if message.name == name and holds(message.data):
                return found
        raise AssertionError(f"the stream ended before any {name}")

    def close(self):
        self._response.close()
        self._connection.close()


class Platform:
    def __init__(self, server, token):
        self.server, self.token = server, token

    @classmethod
    def added(cls, server, name, *classes, **rights):
        with closing(Tokens(server.data)) as tokens:
            return cls(server, tokens.add(name, classes, **rights))

    def send(self, method, path, body=None, **headers):
        headers = {"authorization": f"Bearer {self.token}"} | headers
        headers = {key.replace("_", "-"): value for key, value in headers.items() if value}
        connection = self.server.connect()
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, f"/api/v1{path}", content, headers)
        return connection, connection.getresponse()

    def call(self, method, path, body=None, **headers):
        connection, response = self.send(method, path, body, **headers)
        with closing(connection):
            assert "event-stream" not in response.headers["Content-Type"]
            answer = Answer(response.status, response.headers, response.read())
        check_traffic(method, path, body, answer)
        return answer

    def ok(self, *request, **headers):
        answer = self.call(*request, **headers)
        assert answer.status < 300, answer.content
        return answer.json

    def refusal(self, *request, **headers):
        answer = self.call(*request, **headers)
        return answer.status, answer.json.get("code")

    def begin(self, subject, desk):
        eventually(lambda: self.server.status(desk).get("lesson") == "idle")
        return self.ok("POST", "/lessons", {"subject": subject, "desk": desk})

    def stream(self, query="", **headers):
        connection, response = self.send("GET", f"/events{query}", **headers)
        assert response.status == 200, response.read()
        return closing(Stream(connection, response))
