"""Shrinks a model to its graph for transport, and refills it with seeded noise.

A refilled model has the real graph, and weights with the real mean and spread. It serves for timing and for comparing
two runtimes, not for accuracy, nor where shapes depend on the weights.

`python -m tools.gpu_host.hollow FOLDER` refills every .hollow file of the folder into the models folder.
"""

import filecmp
import json
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tools.paths import MODELS

KEEP_ELEMENTS = 4096
WEIGHT_TYPES = ("float32", "float16", "int8", "uint8")
MARK = "hollow:"


def strip(source: Path, target: Path) -> None:
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.size > KEEP_ELEMENTS and values.dtype.name in WEIGHT_TYPES:
            note = MARK + json.dumps([values.mean(dtype=np.float64), values.std(dtype=np.float64)])
            empty = onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, doc_string=note)
            tensor.CopyFrom(empty)
    for node in model.graph.node:
        node.ClearField("metadata_props")
    onnx.save(model, target, format="protobuf")


def fill(source: Path, target: Path) -> None:
    model = onnx.load(source, format="protobuf")
    random = np.random.default_rng(0)
    for tensor in model.graph.initializer:
        if tensor.doc_string.startswith(MARK):
            mean, spread = json.loads(tensor.doc_string.removeprefix(MARK))
            dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
            values = random.standard_normal(tuple(tensor.dims), dtype=np.float32) * spread + mean
            if dtype.kind in "iu":
                values = values.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
            tensor.CopyFrom(numpy_helper.from_array(values.astype(dtype), tensor.name))
    onnx.save(model, target)


def refill(source: Path) -> None:
    """A copy of the hollow file beside the model says what it was made from, so that it is made once."""
    made_from = MODELS / source.name
    if not (made_from.exists() and filecmp.cmp(source, made_from, shallow=False)):
        fill(source, made_from.with_suffix(".onnx"))
        shutil.copyfile(source, made_from)


if __name__ == "__main__":
    MODELS.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        list(pool.map(refill, Path(sys.argv[1]).glob("*.hollow")))
