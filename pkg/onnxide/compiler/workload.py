"""What a plan says about the size of each kernel's work, from which a profile derives its rates."""

from onnxide.ir import kernels
from onnxide.ir.poly import Shape


def loop_sizes(kernel: kernels.Kernel) -> Shape:
    """Their product is the number of multiply-adds if the kernel `multiplies`, and else of elements visited."""
    if isinstance(kernel, kernels.Product):
        return kernel.batch, kernel.rows, kernel.columns, kernel.depth * (4 if kernel.of_bytes else 1)
    if isinstance(kernel, kernels.Attention):
        return kernel.batch, kernel.rows, kernel.keys, kernel.depth + kernel.columns
    if isinstance(kernel, kernels.Template):
        return kernel.batch, kernel.rows, kernel.columns
    if isinstance(kernel, kernels.Rows):
        return kernel.rows, kernel.columns
    assert isinstance(kernel, kernels.Pointwise | kernels.Scatter)
    return (kernel.count,)


def nature(kernel: kernels.Kernel) -> str:
    """A kernel that "accumulates" gives another result when it is dispatched twice."""
    if isinstance(kernel, kernels.Product | kernels.Attention):
        return "multiplies"
    return "accumulates" if isinstance(kernel, kernels.Scatter) and kernel.op != "set" else "moves"
