"""Runs the .tflite files that the manifest lists, and only those."""

import hashlib
import json
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from affectd.common import resources
from affectd.common.errors import InputError
from affectd.common.quiet import native_stderr_muted

_REMEDY = "reinstall affectd, or run 'make setup' in a checkout"

_in_use: WeakValueDictionary[Path, Interpreter] = WeakValueDictionary()
_loading = threading.Lock()
# The networks of one file share a scratch area. Those of two files may run at once.
_running: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


def manifest() -> dict[str, dict[str, Any]]:
    path = resources.MODELS / "manifest.json"
    try:
        entries: dict[str, dict[str, Any]] = json.loads(path.read_bytes())["models"]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path}: the model manifest is unreadable; {_REMEDY}") from error
    return entries


def _entry(name: str) -> dict[str, Any]:
    entry = manifest().get(name)
    if entry is None:
        raise InputError(f"{resources.MODELS}: the manifest lists no model '{name}'; {_REMEDY}")
    return entry


def verified_path(name: str) -> Path:
    """Returns a model's file, after checking it against the manifest's hash."""
    entry = _entry(name)
    path: Path = resources.MODELS / entry["file"]
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: the model is missing or unreadable; {_REMEDY}") from error
    if digest != entry["sha256"]:
        raise InputError(f"{path}: the model differs from its hash in the manifest; {_REMEDY}")
    return path


class Model:
    """Runs one network. It takes and returns float arrays, in the order of their names.

    An input that has the model's own integer type, such as a picture's bytes, goes in as it is.
    """

    def __init__(self, name: str) -> None:
        entry = _entry(name)
        self.name = name
        self.labels: tuple[str, ...] = tuple(entry.get("labels", ()))
        path = resources.MODELS / entry["file"]
        with _loading, _running[path], native_stderr_muted():
            self._one_at_a_time = _running[path]
            if (interpreter := _in_use.get(path)) is None:
                interpreter = Interpreter(model_path=str(verified_path(name)), num_threads=1)
                interpreter.allocate_tensors()
                _in_use[path] = interpreter
            names = list(interpreter.get_signature_list())
            self._runner = interpreter.get_signature_runner(name if name in names else names[0])
        self._inputs = _formats(self._runner.get_input_details())
        self._outputs = _formats(self._runner.get_output_details())

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[np.float32]]:
        named = zip(self._inputs.items(), inputs, strict=True)
        tensors = {name: form.encode(values) for (name, form), values in named}
        with self._one_at_a_time:
            outputs = self._runner(**tensors)
        return [form.decode(outputs[name]) for name, form in self._outputs.items()]


class _TensorFormat:
    """Converts between floats and the type and quantization of one input or output."""

    def __init__(self, detail: dict[str, Any]) -> None:
        self._dtype = np.dtype(detail["dtype"])
        self._scale, self._zero = detail["quantization"]
        if self._scale:
            self._least, self._most = np.iinfo(self._dtype).min, np.iinfo(self._dtype).max

    def encode(self, values: NDArray[Any]) -> NDArray[Any]:
        if self._scale and values.dtype != self._dtype:
            steps = np.rint(values / self._scale) + self._zero
            values = np.minimum(np.maximum(steps, self._least), self._most)
        return np.ascontiguousarray(values, self._dtype)

    def decode(self, values: NDArray[Any]) -> NDArray[np.float32]:
        return (values.astype(np.float32) - self._zero) * self._scale if self._scale else values


def _formats(details: dict[str, dict[str, Any]]) -> dict[str, _TensorFormat]:
    return {name: _TensorFormat(details[name]) for name in sorted(details)}
