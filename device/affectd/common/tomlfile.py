"""Reads a TOML file into a msgspec type. A fault is reported with file, line, key and the fix."""

import difflib
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from affectd.common.errors import InputError

T = TypeVar("T")

MAX_BYTES = 256 * 1024
_KINDS = {
    inspect.IntType: "a whole number without quotes",
    inspect.FloatType: "a number without quotes",
    inspect.BoolType: "true or false",
    inspect.StrType: "text in quotes",
    inspect.CustomType: "a path in quotes",
    inspect.DateType: "a date such as 2027-01-31",
    inspect.StructType: "a [table]",
    inspect.DictType: "a [table]",
}
# What word processors, Windows and other languages put into a line, and the fix for each.
_SLIPS = {
    r"[\u00a0\u2000-\u200b\u202f\u3000]": "retype its spaces, one of which is not a plain one",
    r"=\s*[\u2018-\u201e\u00ab]": 'use straight quotes, as in "text"',
    r'=\s*"[^"]*\\': "write a path with /, or put it in 'single quotes'",
    r"(?i)=\s*(true|false|yes|no|on|off)\s*(#|$)": "write true or false, in lower case",
    r"=\s*-?\d+,\d": "write decimals with a point",
    r"=\s*[A-Za-z/~]": 'put text in "quotes"',
}


def load(path: Path, kind: type[T]) -> T:
    """Reads and validates a TOML file. Relative paths in it start from the file's folder."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path}: over {MAX_BYTES // 1024} KB, too large for a settings file")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    return parse(text, path, kind)


def parse(text: str, path: Path, kind: type[T]) -> T:
    """The same as `load`, for text that the file at `path` holds or is going to hold."""
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}{_syntax_hint(text, error)}") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested too deeply for a settings file") from error
    if not text.strip():
        raise InputError(f"{path}: the file is empty")

    def to_path(_: type, value: Any) -> Path:
        if not isinstance(value, str) or "\0" in value:
            raise TypeError("no path")
        return path.absolute().parent / os.path.expanduser(value)

    try:
        return msgspec.convert(document, kind, dec_hook=to_path)
    except msgspec.ValidationError as error:
        keys, advice = explain(error, kind, document)
        line = _line_of(text, keys)
        where = f"{path}:{line}" if line else str(path)
        raise InputError(": ".join(filter(None, [where, ".".join(keys), advice]))) from error


def validated(document: object, kind: type[T], *where: str, strict: bool = True) -> T:
    """Validates values from another source, such as a table's row, with the same messages."""
    try:
        return msgspec.convert(document, kind, strict=strict)
    except msgspec.ValidationError as error:
        keys, advice = explain(error, kind, document)
        raise InputError(": ".join([*where, *keys, advice])) from error


def _syntax_hint(text: str, error: ValueError) -> str:
    at = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(at[1]) - 1 if at else -1]
    if "overwrite" in str(error):
        return "; a key may be set only once"
    return next((f"; {fix}" for slip, fix in _SLIPS.items() if re.search(slip, line)), "")


def _bare(kind: inspect.Type) -> inspect.Type:
    """The type without its annotations, and without the None that marks a key as optional."""
    if isinstance(kind, inspect.Metadata):
        return _bare(kind.type)
    return _bare(kind.types[0]) if isinstance(kind, inspect.UnionType) else kind


def _fields(kind: inspect.Type) -> dict[str, inspect.Type]:
    return {field.encode_name: field.type for field in getattr(_bare(kind), "fields", ())}


def _is_faulty(value: Any, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind, dec_hook=lambda _, text: Path(text))
    except msgspec.ValidationError:
        return True
    return False


def _faulty_key(table: Any, kind: inspect.StructType) -> str | None:
    """Finds the key of a dict whose value is invalid, which msgspec does not report."""
    entries = table.items() if isinstance(table, dict) else ()
    return next((str(key) for key, value in entries if _is_faulty(value, kind.cls)), None)


def _misnamed(table: Any, kind: inspect.Type) -> list[str]:
    """Finds a key of a dict that does not match the pattern for its keys."""
    pattern = getattr(_bare(kind), "pattern", None) or ""
    return [key for key in table or () if not re.search(pattern, key)][:1]


def explain(
    error: msgspec.ValidationError, wanted: type, document: Any = None
) -> tuple[list[str], str]:
    """Returns the keys that lead to a fault, and the fix. A list's first table is '#1'."""
    problem, _, place = str(error).partition(" - at ")
    kind = root = inspect.type_info(wanted)
    keys = []
    for key, index in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", place):
        table = _bare(kind)
        inner = getattr(table, "value_type" if index == "..." else "item_type", None)
        if key:
            kind = _fields(kind)[key]
        elif not isinstance(inner, inspect.StructType):
            break  # the advice is then for the whole list or table
        elif index == "...":
            key, kind = _faulty_key(document, inner), inner
        else:
            keys.append(f"#{int(index) + 1}")
            kind, document = inner, document[int(index)] if isinstance(document, list) else None
        if key:
            keys.append(key)
            document = document.get(key) if isinstance(document, dict) else None
    if place.startswith("`key` in") and isinstance(table := _bare(kind), inspect.DictType):
        return keys + _misnamed(
            document, table.key_type
        ), f"bad name; use {_wanted(table.key_type)}"
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        return [*keys, unknown[1]], f"unknown key; {_suggest(unknown[1], kind, root)}"
    if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return [*keys, missing[1]], f"missing; add it as {_wanted(_fields(kind)[missing[1]])}"
    if _fields(kind) and not problem.startswith("Expected `object"):
        return keys, problem  # a table's own check, which words its own fix
    advice = f"bad value; use {_wanted(kind)}"
    unquoted = re.fullmatch(r"Expected `str( \| null)?`, got `(int|float)`", problem)
    return keys, f"{advice}, in quotes" if unquoted and not re.search(
        'quotes|"', advice
    ) else advice


def _suggest(key: str, table: inspect.Type, root: inspect.Type) -> str:
    homes = [name for name, kind in _fields(root).items() if key in _fields(kind)]
    if len(homes) == 1:
        return f"move it under [{homes[0]}]"
    if key in _fields(root):
        return "move it above the first [table]"
    if close := difflib.get_close_matches(key.lower(), _fields(table), 1):
        return f"did you mean '{close[0]}'?"
    return f"use one of {', '.join(_fields(table))}"


def _wanted(kind: inspect.Type) -> str:
    if isinstance(kind, inspect.UnionType):
        return " or ".join(_wanted(t) for t in kind.types if not isinstance(t, inspect.NoneType))
    if isinstance(kind, inspect.Metadata):
        return str((kind.extra_json_schema or {}).get("description") or _wanted(kind.type))
    if isinstance(kind, inspect.LiteralType | inspect.EnumType):
        values = kind.values if isinstance(kind, inspect.LiteralType) else list(kind.cls)
        return "one of " + ", ".join(msgspec.json.encode(value).decode() for value in values)
    if isinstance(kind, inspect.CollectionType):
        return f"a [list], each item {_wanted(kind.item_type)}"
    if isinstance(kind, inspect.DictType):
        return (
            f"a [table], each key {_wanted(kind.key_type)}, each value {_wanted(kind.value_type)}"
        )
    bounds = {"at least": "ge", "above": "gt", "at most": "le", "below": "lt"}
    limits = [f"{w} {v:g}" for w, k in bounds.items() if (v := getattr(kind, k, None)) is not None]
    return ", ".join([_KINDS.get(type(kind), "another value"), *limits])


def _keys(dotted: str) -> list[str]:
    return ["".join(parts) for parts in re.findall(r"\"([^\"]*)\"|'([^']*)'|([\w-]+)", dotted)]


def _keyed_lines(text: str) -> Iterator[tuple[int, list[str]]]:
    table: list[str] = []
    seen: Counter[tuple[str, ...]] = Counter()
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*\[([^\]]+)\]", line):
            table = _keys(header[1])
            if header[1].startswith("["):  # one of a list of tables
                seen[tuple(table)] += 1
                table.append(f"#{seen[tuple(table)]}")
            yield number, table
        elif "=" in line and not line.lstrip().startswith("#"):
            yield number, table + _keys(line.partition("=")[0])


def _line_of(text: str, keys: list[str]) -> int | None:
    """Finds the line of a key, which tomllib does not record."""
    lines = list(_keyed_lines(text))
    around = [(len(found), number) for number, found in lines if found == keys[: len(found)]]
    within = (number for number, found in lines if keys and found[: len(keys)] == keys)
    return max(around)[1] if around else next(within, None)
