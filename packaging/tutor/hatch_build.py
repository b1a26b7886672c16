"""Picks the files and libraries of the tutor's side out of the whole project."""

import re
import runpy
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

_HERE = Path(__file__).resolve().parent
# A source archive carries what it needs of the project in a folder of its own.
ROOT = _HERE / "project" if (_HERE / "project").is_dir() else _HERE.parents[1]
PACKAGE = ROOT / "device/affectd"

LIBRARIES = ("msgspec", "paho-mqtt")
# For each folder of the package, the modules to take. '*' takes them all.
MODULES = {
    ".": "__init__ __main__",
    "cli": "__init__ main forward rules send simulate watch",
    "cli/shared": "__init__ options output progress",
    "commanding": "*",
    "common": "__init__ database errors files progress quiet resources retention sheets tables "
    "tomlfile wakeup",
    "mqtt": "*",
    "protocol": "*",
    "study": "__init__ event_log saved_events",
    "tutor": "*",
    "tutor/client": "*",
    "tutor/feedback": "*",
    "tutor/simulator": "*",
}
DATA = ("firmware_config/rules.toml",)
LICENCES = ("LICENSE", "NOTICE")


class TutorMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        whole = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        version = runpy.run_path(str(PACKAGE / "__init__.py"))["__version__"]
        needs = {re.split(r"[^\w.-]", each)[0]: each for each in whole["dependencies"]}
        metadata["version"] = f"{version}+tutor"
        metadata["dependencies"] = [needs[name] for name in LIBRARIES]
        metadata.update({key: whole[key] for key in ("requires-python", "scripts")})


def package_files() -> list[Path]:
    found = [PACKAGE / "py.typed"]
    for folder, names in MODULES.items():
        home = PACKAGE / folder
        found += home.glob("*.py") if names == "*" else (home / f"{n}.py" for n in names.split())
    return found


class TutorFiles(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise ValueError("only the whole package can be installed with --editable")
        files = build_data["force_include"]
        if self.target_name == "sdist":
            others = (ROOT / name for name in (*DATA, *LICENCES, "pyproject.toml"))
            for path in (*package_files(), *others):
                files[str(path)] = f"project/{path.relative_to(ROOT).as_posix()}"
            return
        for path in package_files():
            files[str(path)] = path.relative_to(PACKAGE.parent).as_posix()
        for name in DATA:
            files[str(ROOT / name)] = f"affectd/data/{name}"
        for name in LICENCES:
            build_data["extra_metadata"][str(ROOT / name)] = name
