"""The hashes of everything but the recording that an analysis depends on."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

import affectd
from affectd.common import resources
from affectd.common.files import require_file
from affectd.cues.catalogue import rows_fed
from affectd.fusion.table import SHIPPED, load_table
from affectd.unit.config import Config

_LIBRARIES = ("ai-edge-litert", "av", "edfio", "numpy", "opencv-python-headless", "soxr")


def file_hash(path: Path) -> str:
    require_file(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


@cache
def _software() -> dict[str, Any]:
    sources = sorted(Path(affectd.__file__).parent.rglob("*.py"))
    code = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sources]
    return {
        "affectd": affectd.__version__,
        "code_sha256": value_hash(code),
        "libraries": dict(sorted(_versions())),
    }


def _versions() -> list[tuple[str, str]]:
    from importlib import metadata  # slow to load

    found = (each for name in _LIBRARIES for each in metadata.distributions(name=name))
    return [(each.name, each.version) for each in found]


def method_of(config: Config) -> dict[str, Any]:
    """Describes the software, the models and the settings. Refuses a bad state table."""
    load_table(rows_fed(), config.fusion.state_table)
    settings = {
        "desk": config.desk,
        "fusion": replace(config.fusion, state_table=None),
        "eeg_channels": config.eeg.channels,
        "state_table_sha256": file_hash(config.fusion.state_table or SHIPPED),
    }
    manifest = resources.MODELS / "manifest.json"
    models = msgspec.json.decode(manifest.read_bytes())["models"]
    return {
        **_software(),
        "models": {name: entry["sha256"] for name, entry in models.items()},
        "manifest_sha256": file_hash(manifest),
        "configuration": msgspec.to_builtins(settings),
        "configuration_sha256": value_hash(settings),
    }
