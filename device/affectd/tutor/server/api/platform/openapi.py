"""The OpenAPI file, made from the operations and the types that the code uses.

python -m affectd.tutor.server.api.platform.openapi > docs/schemas/openapi.json
"""

import inspect
import json

import msgspec

from affectd.protocol.contract import Json, schemas_of
from affectd.protocol.schema import ID_PATTERN
from affectd.tutor.server.api.platform import lessons, roster, stream
from affectd.tutor.server.api.platform.errors import RETRY_AFTER_S, STATUSES, Problem
from affectd.tutor.server.api.platform.operation import Operation
from affectd.tutor.server.api.web import API_PATH

OPERATIONS = [*lessons.OPERATIONS, *stream.OPERATIONS, *roster.OPERATIONS]
DESCRIPTION_PATH = f"{API_PATH}/openapi.json"
_ID = {"type": "string", "pattern": f"^{ID_PATTERN}$"}


def _ref(kind: type) -> Json:
    return {"$ref": f"#/components/schemas/{kind.__name__}"}


def _content(*kinds: type) -> Json:
    schema = _ref(kinds[0]) if len(kinds) == 1 else {"oneOf": list(map(_ref, kinds))}
    return {"application/json": {"schema": schema}}


def _header(name: str, meaning: str, **limits: object) -> Json:
    schema = {"type": "string", **limits}
    return {"name": name, "in": "header", "description": meaning, "schema": schema}


def _parameters(operation: Operation) -> list[Json]:
    found: list[Json] = []
    if "{lesson}" in operation.path:
        found.append({"name": "lesson", "in": "path", "required": True, "schema": _ID})
    if operation.takes and operation.method == "GET":
        names = (each.encode_name for each in msgspec.structs.fields(operation.takes))
        found += [{"name": name, "in": "query", "schema": _ID} for name in names]
    if operation.keyed:
        meaning = "A request with the key of one that has succeeded only gets the same reply."
        found.append(
            _header("Idempotency-Key", meaning, minLength=1, maxLength=lessons.LONGEST_KEY)
        )
    if operation.streams:
        found.append(_header("Last-Event-ID", "Resumes after this message.", pattern="^[0-9]*$"))
    return found


def _responses(operation: Operation) -> Json:
    if operation.streams:
        named = {name: _ref(kind) for name, kind in stream.MESSAGES.items()}
        content = {"text/event-stream": {"schema": {"type": "string"}, "x-events": named}}
        found = {"200": {"description": "x-events gives each event's data.", "content": content}}
    else:
        statuses = {"200": "Done."} | ({"201": "It is new."} if operation.creates else {})
        found = {
            status: {"description": meaning, "content": _content(*operation.gives)}
            for status, meaning in statuses.items()
        }
    refusals = {str(s): {"$ref": f"#/components/responses/{s}"} for s in STATUSES if s != 405}
    return found | refusals


def _described(operation: Operation) -> Json:
    summary, _, rest = (inspect.getdoc(operation.handler) or "").partition("\n\n")
    described = {
        "operationId": operation.handler.__name__,
        "summary": summary,
        "description": rest.replace("\n", " "),
        "parameters": _parameters(operation),
        "responses": _responses(operation),
    }
    if operation.takes and operation.method != "GET":
        described["requestBody"] = {
            "required": True,
            "description": f"At most {operation.max_bytes:,} bytes.",
            "content": _content(operation.takes),
        }
    return {key: value for key, value in described.items() if value}


def _refusal(status: int) -> Json:
    described: Json = {
        "description": f"The code is {' or '.join(STATUSES[status])}.",
        "content": _content(Problem),
    }
    if all(cause in RETRY_AFTER_S for cause in STATUSES[status]):
        described["headers"] = {"Retry-After": {"required": True, "schema": {"type": "integer"}}}
    return described


def description() -> Json:
    bodies = [each.takes for each in OPERATIONS if each.takes and each.method != "GET"]
    replies = [kind for each in OPERATIONS for kind in each.gives]
    _, schemas = schemas_of([*bodies, *replies, Problem], "components/schemas")
    paths: Json = {}
    for each in OPERATIONS:
        paths.setdefault(API_PATH + each.path, {})[each.method.lower()] = _described(each)
    itself = {
        "description": "Done.",
        "content": {"application/json": {"schema": {"type": "object"}}},
    }
    paths[DESCRIPTION_PATH] = {
        "get": {
            "operationId": "describe",
            "summary": "Returns this file. It needs no token.",
            "security": [{}, {"token": []}],
            "responses": {"200": itself},
        }
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "affectd tutor",
            "version": "1",
            "description": "Lessons, outcomes and emotion events, for a learning platform. "
            "A later release may add fields, messages and codes: pass over those you do not know.",
            "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "affectd tokens add"}
            },
            "responses": {str(status): _refusal(status) for status in STATUSES if status != 405},
            "schemas": schemas,
        },
    }


if __name__ == "__main__":
    print(json.dumps(description(), indent=2))
