"""From a torch module to a quantized .tflite file with its entry in the manifest."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

import litert_torch
import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import qtyping, quantizer, recipe
from numpy.typing import NDArray

from affectd.common import resources


def to_tflite(module: torch.nn.Module, example: tuple[torch.Tensor, ...], **options: Any) -> bytes:
    # The converter silently scrambles weights that are stored channels-last.
    module = module.to(memory_format=torch.contiguous_format)
    return bytes(litert_torch.convert(module.eval(), example, **options).model_content())


def quantize_int8(
    model: bytes, calibration: Iterable[NDArray[np.float32]], in_float: Iterable[str] = ()
) -> bytes:
    """Int8 weights and activations, for a model with one input; calibration is batches of it.

    `in_float` names the kinds of operator that stay as they are.
    """
    ((key, signature),) = Interpreter(model_content=model).get_signature_list().items()
    (name,) = signature["inputs"]
    job = quantizer.Quantizer(bytearray(model), recipe.static_wi8_ai8())
    for kind in in_float:
        job.update_quantization_recipe(".*", qtyping.TFLOperationName(kind), None, "no_quantize")
    ranges = job.calibrate({key: [{name: batch} for batch in calibration]}, num_threads=1)
    return bytes(job.quantize(ranges, enable_progress_report=False).quantized_model)


def quantize_weights(model: bytes) -> bytes:
    """Int8 weights, with activations quantized on the fly: the recipe that suits transformers."""
    job = quantizer.Quantizer(bytearray(model), recipe.dynamic_wi8_afp32())
    return bytes(job.quantize(enable_progress_report=False).quantized_model)


def publish(name: str, model: bytes, labels: Sequence[str] = ()) -> None:
    """Makes this the model that the daemon loads under the name."""
    entry: dict[str, Any] = {"file": f"{name}.tflite", "sha256": hashlib.sha256(model).hexdigest()}
    if labels:
        entry["labels"] = list(labels)
    (resources.MODELS / entry["file"]).write_bytes(model)
    path = resources.MODELS / "manifest.json"
    manifest = json.loads(path.read_bytes())
    manifest["models"][name] = entry
    path.write_text(json.dumps(manifest, indent=2, sort_keys=True) + "\n")
