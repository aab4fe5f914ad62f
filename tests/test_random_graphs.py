"""Random graphs: right on the CPU provider, and compiled for the GPU. tests/browser runs such graphs on WebGPU."""

from hypothesis import given, strategies

from onnxide.compiler.feeds import describe
from onnxide.compiler.gpu_program import GpuProgram
from onnxide.compiler.options import Options
from onnxide.ir.kernels import Limits
from onnxide.model.reader import read_model
from onnxide.model.source import BytesSource
from tests.cases.harness.random_graphs import random_case
from tests.test_cpu_cases import check


def compile_for_gpu(case):
    model = read_model(BytesSource(case.model.SerializeToString()))
    for fuse in (True, False):
        program = GpuProgram(model, Limits(), Options(fuse=fuse, cpu_fallback=False))
        assert program.plan({name: describe(array) for name, array in case.feeds[0].items()})


def test_random_graphs(examples):
    @examples(quick=150, full=2000)
    @given(strategies.randoms(use_true_random=False))
    def run(rng):
        case = random_case("random", rng)
        check(case)
        compile_for_gpu(case)

    run()
