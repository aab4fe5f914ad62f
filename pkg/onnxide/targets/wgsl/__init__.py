"""WebGPU's compute shaders, written from kernel descriptions."""

from dataclasses import replace

from onnxide.ir import kernels
from onnxide.ir.poly import Dim
from onnxide.targets.variant import Variant
from onnxide.targets.wgsl import attention, matmul, pointwise, rows, scan, scatter, tally
from onnxide.targets.wgsl.shader import Shader

__all__ = ["Variant", "emit"]


def emit(kernel: kernels.Kernel, limits: kernels.Limits, uniforms: dict[Dim, int]) -> list[Variant]:
    """The kernel's variants, of which the first whose condition holds is run. New uniforms are added to `uniforms`."""
    shader = Shader(kernel, uniforms)
    if kernel.tallies:
        limits = replace(limits, workgroup_bytes=limits.workgroup_bytes - tally.WORKGROUP_BYTES)
    match kernel:
        case kernels.Pointwise():
            return pointwise.emit(kernel, shader)
        case kernels.Scatter():
            return scatter.emit(kernel, shader)
        case kernels.Rows():
            return rows.emit(kernel, shader)
        case kernels.Scan():
            return scan.emit(kernel, shader)
        case kernels.Product():
            return matmul.emit(kernel, shader, limits)
    assert isinstance(kernel, kernels.Attention)
    return attention.emit(kernel, shader, limits)
