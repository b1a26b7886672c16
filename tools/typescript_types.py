"""Writes TypeScript types from the schemas of the MQTT messages and of the HTTP API."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SCHEMAS = Path(__file__).parents[1] / "docs/schemas"
TYPES = SCHEMAS / "affectd.d.ts"
_HEADING = """\
// affectd's messages over MQTT and HTTP. 'make schemas' generates this file; do not edit it.
// A later release may add fields, and values to a list of choices. Pass over those that are new.
"""
_PLAIN = {"integer": "number", **{name: name for name in ("number", "string", "boolean", "null")}}


def _comment(schema: Json, indent: str = "") -> str:
    lines = schema.get("description", "").replace("*/", "*\\/").splitlines()
    if "default" in schema and schema["default"] is not None:
        lines.append(f"@default {json.dumps(schema['default'])}")
    if len(lines) < 2:
        return "".join(f"{indent}/** {line} */\n" for line in lines)
    body = "".join(f"{indent} * {line}".rstrip() + "\n" for line in lines)
    return f"{indent}/**\n{body}{indent} */\n"


def _union(choices: Iterable[str]) -> str:
    return " | ".join(dict.fromkeys(choices))


def _fields(schema: Json) -> str:
    lines = [
        f"{_comment(field, '  ')}  {name if name.isidentifier() else json.dumps(name)}"
        f"{'' if name in schema.get('required', ()) else '?'}: {type_of(field)};\n"
        for name, field in schema["properties"].items()
    ]
    return f"{{\n{''.join(lines)}}}"


def _alternatives(schema: Json) -> str:
    """The further type of an object that needs one of several fields. `{}` is any but null."""
    names = [name for each in schema.get("oneOf") or schema["anyOf"] for name in each["required"]]
    choices = []
    for name in names:
        excluded = [f"{other}?: null" for other in names if other != name and "oneOf" in schema]
        choices.append(f"{{ {'; '.join([f'{name}: {{}}', *excluded])} }}")
    return _union(choices)


def type_of(schema: Json) -> str:
    """The type that a schema describes. Limits of length and range have no counterpart."""
    match schema:
        case {"$ref": str(reference)}:
            return reference.rpartition("/")[2]
        case {"enum": values}:
            return _union(map(json.dumps, values))
        case {"properties": _} if schema.keys() & {"oneOf", "anyOf"}:
            return f"{_fields(schema)} & ({_alternatives(schema)})"
        case {"properties": _}:
            return _fields(schema)
        case {"anyOf": choices} | {"oneOf": choices}:
            return _union(map(type_of, choices))
        case {"type": "array", "items": dict(items)}:
            return f"Array<{type_of(items)}>"
        case {"type": "object", "additionalProperties": dict(values)}:
            keys = type_of(schema.get("propertyNames", {}) | {"type": "string"})
            record = f"Record<{keys}, {type_of(values)}>"
            return record if keys == "string" else f"Partial<{record}>"
        case {"type": str(name)} if name in _PLAIN:
            return _PLAIN[name]
    raise ValueError(f"no TypeScript type for the schema {schema}")


def declarations() -> str:
    mqtt, http = (
        json.loads((SCHEMAS / name).read_text("utf-8"))
        for name in ("asyncapi.json", "openapi.json")
    )
    named: dict[str, Json] = dict(mqtt["components"]["schemas"])
    for name, schema in http["components"]["schemas"].items():
        if named.setdefault(name, schema) != schema:
            raise ValueError(f"{name} means one thing over MQTT and another over HTTP")
    payloads = {name: each["payload"] for name, each in mqtt["components"]["messages"].items()}
    named["Command"] = payloads["command"]
    named["Payloads"] = {
        "description": "What each MQTT topic carries, by the topic's last word.",
        "properties": payloads | {"command": {"$ref": "Command"}},
        "required": list(payloads),
    }
    stream = http["paths"]["/api/v1/events"]["get"]["responses"]["200"]["content"]
    messages = "".join(
        f"\n  | {{ name: {json.dumps(name)}; data: {type_of(data)} }}"
        for name, data in stream["text/event-stream"]["x-events"].items()
    )
    parts = [
        _HEADING,
        "/** A message of GET /api/v1/events: its `event` field, and its parsed `data`. */\n"
        f"export type StreamMessage ={messages};\n",
        *(
            f"{_comment(s)}export type {name} = {type_of(s)};\n"
            for name, s in sorted(named.items())
        ),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    TYPES.write_text(declarations(), "utf-8")
