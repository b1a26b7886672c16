"""The JSON Schemas and the AsyncAPI file, made from the types that the code uses.

python -m affectd.protocol.contract docs/schemas
"""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from affectd.protocol.commands import Command, Reply
from affectd.protocol.events import CONTENT_TYPE, Event
from affectd.protocol.labels import State
from affectd.protocol.pad import NamedEmotion
from affectd.protocol.schema import ID_RULE
from affectd.protocol.status import Status
from affectd.protocol.topics import Address, Channel

Json = dict[str, Any]


class _Topic(NamedTuple):
    kind: Any
    action: str  # as the unit sees it
    summary: str
    content_type: str = "application/json"


MESSAGES: dict[Channel, _Topic] = {
    "emotion": _Topic(Event, "send", "How the learner seems, as a CloudEvent.", CONTENT_TYPE),
    "status": _Topic(Status, "send", "The unit's health. It is retained, and is also the will."),
    "command": _Topic(
        Command,
        "receive",
        "What a tutor asks. At most 4 KB, and 10 a second. A plain renewal may go at QoS 0.",
    ),
    "reply": _Topic(Reply, "send", "The answer to the command with the same id."),
}


def _portable(node: Any) -> Any:
    """Without what only Python needs, or only OpenAPI knows. Go and Rust have no lookahead."""
    if isinstance(node, list | tuple):
        return [_portable(each) for each in node]
    if not isinstance(node, dict):
        return node
    node = {key: _portable(value) for key, value in node.items() if key != "discriminator"}
    if "pattern" in node:
        node["pattern"] = node["pattern"].removesuffix(r"(?!\n)")
    return node


def schemas_of(kinds: list[Any], home: str) -> tuple[list[Json], Json]:
    roots, parts = msgspec.json.schema_components(kinds, ref_template=f"#/{home}/{{name}}")
    for report in filter(None, map(parts.get, ("SelfReport", "FeelingReport"))):  # as is checked
        report["properties"]["emotion"] = {"enum": [State.NEUTRAL, *NamedEmotion, None]}
        report["oneOf"] = [
            {"required": [key], "properties": {key: {"not": {"type": "null"}}}}
            for key in ("manikin", "pad", "emotion")
        ]
    if forget := parts.get("Forget"):
        forget["anyOf"] = [
            {"required": ["subject"], "properties": {"subject": {"type": "string"}}},
            {"required": ["subjects"], "properties": {"subjects": {"minItems": 1}}},
        ]
    return _portable(list(roots)), _portable(parts)


def json_schema(channel: Channel) -> Json:
    (root,), parts = schemas_of([MESSAGES[channel].kind], "$defs")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"affectd {channel}",
        "description": MESSAGES[channel].summary,
        **root,
        "$defs": parts,
    }


def _operation(channel: Channel) -> Json:
    operation: Json = {
        "action": MESSAGES[channel].action,
        "channel": {"$ref": f"#/channels/{channel}"},
        "bindings": {"mqtt": {"qos": 1, "retain": channel == "status"}},
    }
    if channel == "command":
        operation["reply"] = {"channel": {"$ref": "#/channels/reply"}}
    return operation


def asyncapi() -> Json:
    roots, parts = schemas_of([each.kind for each in MESSAGES.values()], "components/schemas")
    messages = {
        channel: {"summary": each.summary, "contentType": each.content_type, "payload": root}
        for (channel, each), root in zip(MESSAGES.items(), roots, strict=True)
    }
    for channel in ("command", "reply"):
        messages[channel]["correlationId"] = {"location": "$message.payload#/id"}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "affectd unit",
            "version": "1",
            "description": "A desk unit that senses one learner and publishes only emotion events.",
            "license": {"name": "Apache-2.0"},
        },
        "defaultContentType": "application/json",
        "servers": {
            "site": {
                "host": "{host}:{port}",
                "protocol": "secure-mqtt",
                "protocolVersion": "5",
                "description": "The broker of 'make site': units on 8883, and tutors on 8884.",
                "variables": {"host": {"default": "localhost"}, "port": {"default": "8884"}},
                "security": [{"type": "X509"}],
            }
        },
        "channels": {
            channel: {
                "address": Address("{site}", "{unit}").topic(channel),
                "parameters": {name: {"description": ID_RULE} for name in Address._fields},
                "messages": {channel: {"$ref": f"#/components/messages/{channel}"}},
            }
            for channel in MESSAGES
        },
        "operations": {channel: _operation(channel) for channel in MESSAGES},
        "components": {"messages": messages, "schemas": parts},
    }


def documents() -> dict[str, Json]:
    """Each file's name and content."""
    schemas = {f"{channel}.schema.json": json_schema(channel) for channel in MESSAGES}
    return schemas | {"asyncapi.json": asyncapi()}


if __name__ == "__main__":
    for file_name, document in documents().items():
        Path(sys.argv[1], file_name).write_text(json.dumps(document, indent=2) + "\n")
