"""Moves arithmetic out of attention's hooks for keys and values, which run again for each block of queries."""

from dataclasses import replace

from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import FLOAT32
from onnxide.ir.kernels import Attention, accumulated
from onnxide.ir.poly import inputs_of


def lightened(kernel: Attention) -> Attention:
    """The keys' scale goes to the queries. The values' bias goes to the result, if the weights always add up to 1."""
    if kernel.key.op == "mul" and kernel.key.args[1].op == "const":
        key, scale = kernel.key.args
        kernel = replace(kernel, key=key, query=kernel.query * scale)
    sees_keys = kernel.visible.op == "const" and kernel.visible.data > 0
    if kernel.value.op == "add" and sees_keys and not kernel.zero_if_nan:
        of_key, total = inputs_of(dims.variable("key", kernel.keys)), accumulated(0, FLOAT32)
        for value, bias in (kernel.value.args, kernel.value.args[::-1]):
            if bias.inputs.isdisjoint(of_key):
                [store], biased = kernel.stores, scalar.Rewriter({}, replaced={total: total + bias})
                return replace(kernel, value=value, stores=(store._replace(value=biased(store.value)),))
    return kernel
