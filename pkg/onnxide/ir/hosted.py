"""Python functions of single elements, for what no expression can say about strings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from onnxide.ir.control import host_call
from onnxide.ir.dtypes import Array, DType
from onnxide.ir.graph import Tensor
from onnxide.ir.pointwise import constant
from onnxide.ir.values import array_of


def each_on_host(function: Callable[[Any], object], x: Tensor, dtype: DType) -> Tensor:
    def apply(values: Array) -> list[Array]:
        return [np.array(list(map(function, values.ravel().tolist())), dtype.numpy).reshape(values.shape)]

    return constant(apply(array_of(x))[0], dtype) if x.static else host_call(apply, [x], [(dtype, x.shape)])[0]
