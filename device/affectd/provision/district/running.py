"""Changes the logins of a running cluster, with rabbitmqctl on one of its nodes."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

from affectd.common.errors import AffectdError
from affectd.provision.install.remote import Machine

Definitions = dict[str, list[dict[str, Any]]]
_OURS = re.compile(r"guest|CN=.+,OU=.+,O=.+")  # RabbitMQ makes `guest` at its first start
_EXPORT = 'rabbitmqctl --silent export_definitions - >"$0/present.json"'
# Deleting a login also closes its connections. With any option, the import would read no input.
_CHANGE = (
    'xargs --no-run-if-empty -n 1 rabbitmqctl delete_user <"$0/stale.txt" && '
    'rabbitmqctl import_definitions <"$0/missing.json"'
)


def differences(present: Definitions, wanted: Definitions) -> tuple[list[str], Definitions]:
    """Returns the logins to delete, and the definitions to import.

    An import removes nothing, and importing all of a district's logins again would take minutes.
    """
    kept = {each["name"] for each in wanted["users"]}
    names = (each["name"] for each in present.get("users", ()))
    stale, missing = [name for name in names if _OURS.fullmatch(name) and name not in kept], {}
    for kind, entries in wanted.items():
        keys = list(entries[0]) if entries else []
        found = {repr([each.get(key) for key in keys]) for each in present.get(kind, ())}
        missing[kind] = [each for each in entries if repr(list(each.values())) not in found]
    return stale, missing


def take_up(machine: Machine, wanted: Definitions) -> None:
    """Leaves the cluster with exactly these logins, beside any that its operator has made."""
    with machine.temporary_copy({}) as there:
        machine.as_root("sh", "-c", _EXPORT, there)
        try:
            present = json.loads(machine.output("cat", f"{there}/present.json"))
        except ValueError as error:
            raise AffectdError(f"{machine.name}: rabbitmqctl gave no definitions") from error
    stale, missing = differences(present, wanted)
    with tempfile.TemporaryDirectory() as name:
        files = {"stale.txt": "\n".join(stale), "missing.json": json.dumps(missing)}
        for file, text in files.items():
            Path(name, file).write_text(text, "utf-8")
        with machine.temporary_copy({file: Path(name, file) for file in files}) as there:
            machine.as_root("sh", "-c", _CHANGE, there)
    machine.say(f"logins at the cluster: {len(missing['users'])} added, {len(stale)} removed")
