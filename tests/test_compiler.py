"""What plans look like, on CPython: which kernels, how many, how much memory."""

import json

import pytest

from onnxide.compiler.gpu_program import GpuProgram
from onnxide.compiler.options import Options
from onnxide.errors import InvalidModel
from onnxide.ir import dims, poly
from onnxide.ir.kernels import Limits
from onnxide.model.reader import read_model
from onnxide.model.source import BytesSource, FileSource
from onnxide.targets.wgsl.tiles import TILES
from tests.cases import attention, kernels, quantization
from tests.cases.build import case, i64, node, noise
from tools.paths import MODELS


def plan_of(model, limits=None):
    return GpuProgram(read_model(BytesSource(model.SerializeToString())), limits or Limits(), Options()).plan(None)


def variants(plan):
    return [[variant["name"] for variant in step["variants"]] for step in plan["steps"] if step["kind"] == "dispatch"]


def test_the_cases_reach_every_tile():
    devices = [Limits(workgroup_bytes=size) for size in (16384, 32768, 49152)]
    taken = {variants(plan_of(each.model, limits))[0][0] for each in kernels.every_tile() for limits in devices}
    assert taken == {f"matmul {tile}" for tile in TILES}


def test_tied_embeddings_are_held_once():
    [tied] = kernels.tied_embeddings()
    kept = sorted(constant["bytes"] for constant in plan_of(tied.model)["constants"] if constant["keep"])
    assert kept == [40 * 2 * 4, 40 * 2 * 16]


@pytest.mark.parametrize(("width", "size"), kernels.WIDTHS.items())
def test_the_cases_sizes_have_their_vector_widths(width, size):
    assert variants(plan_of(case("", [node("Neg", "x", "y")], {"x": noise(5, size)}).model)) == [
        [f"pointwise x{width}"]
    ]
    [[rows]] = variants(plan_of(case("", [node("Softmax", "x", "y")], {"x": noise(5, size)}).model))
    assert rows.endswith(f" x{width}")


def test_minilm_has_attention_kernels_and_shares_shaders_between_layers():
    plan = GpuProgram(read_model(FileSource(MODELS / "minilm.onnx")), Limits(), Options()).plan(None)
    assert sum(names[0].startswith("attention") for names in variants(plan)) == 6
    dispatches = [step for step in plan["steps"] if step["kind"] == "dispatch"]
    assert len({step["variants"][0]["shader"] for step in dispatches}) <= 12
    assert len({ref["slot"] for step in dispatches for ref in step["writes"]}) <= 12


@pytest.mark.parametrize("tallied", list(quantization.tallied()), ids=lambda each: each.name)
def test_the_kernel_that_stores_a_tensor_finds_its_range(tallied):
    assert any("fn tally" in shader for shader in plan_of(tallied.model)["shaders"])


@pytest.mark.parametrize("long", list(attention.long_keys()), ids=lambda each: each.name)
def test_long_keys_are_cut_into_pieces(long):
    assert any("fn store_weight" in shader for shader in plan_of(long.model)["shaders"])


@pytest.mark.parametrize("byte_dots", [0, 1])
def test_only_symmetric_weights_are_multiplied_as_bytes_and_only_where_the_device_can(byte_dots):
    plans = {each.name: plan_of(each.model, Limits(byte_dots=byte_dots)) for each in quantization.dynamic_layer()}
    as_bytes = [name for name, plan in plans.items() if any("dot4I8Packed" in each for each in plan["shaders"])]
    assert as_bytes == ["symmetric"] * byte_dots


def test_reading_and_compiling_leave_the_weights_in_the_file():
    class Counting(BytesSource):
        total = 0

        def read(self, offset, length):
            self.total += length
            return super().read(offset, length)

    model = case("", [node("MatMul", "x w", "y")], {"x": noise(2, 1000)}, const={"w": noise(1000, 1000)}).model
    source = Counting(model.SerializeToString())
    plan = GpuProgram(read_model(source), Limits(), Options()).plan(None)
    assert source.total < 100_000
    assert len(json.dumps(plan)) < 100_000


def test_a_long_chain_needs_no_deep_recursion():
    chain = [node("Transpose" if k % 3 else "Sigmoid", f"v{k}", f"v{k + 1}") for k in range(3000)]
    assert len(variants(plan_of(case("", chain, {"v0": noise(9, 9)}).model))) < 300


def test_nodes_may_come_in_any_order_but_not_in_a_cycle():
    model = case("", [node("Neg", "x", "a"), node("Exp", "a", "y")], {"x": noise(3)}).model
    model.graph.node.reverse()
    assert len(variants(plan_of(model))) == 1
    model.graph.node[1].input[0] = "y"
    with pytest.raises(InvalidModel, match="cycle"):
        plan_of(model)


@pytest.mark.parametrize("kept", [0, 1, 30, 2000, -3])
def test_a_truncated_file_is_an_invalid_model(kept):
    whole = case("", [node("Add", "x w", "y")], {"x": noise(900)}, const={"w": noise(900)}).model.SerializeToString()
    with pytest.raises(InvalidModel, match="not an ONNX model"):
        read_model(BytesSource(whole[:kept]))


def test_a_product_unrolls_neither_signed_divisions_nor_a_random_generator():
    """Either can take a shader compiler minutes. The first is how VITS skews its relative attention."""
    nodes = [
        node("Reshape", "x flat", "row"),
        node("Pad", "row pads", "shifted"),
        node("Reshape", "shifted shape", "skewed"),
        node("MatMul", "skewed w", "h"),
        node("RandomNormalLike", "h", "noise"),
        node("Add", "h noise", "y"),
    ]
    const = {"flat": i64([-1]), "pads": i64([3, -3]), "shape": i64([-1, 8]), "w": noise(8, 8)}
    plan = plan_of(case("", nodes, {"x": noise(8, 3)}, {"x": noise(4, 6)}, const=const).model)
    [product] = [step for step in plan["steps"] if "MatMul" in step.get("ops", ())]
    assert "RandomNormalLike" not in product["ops"]
    assert not any("floor_div" in plan["shaders"][variant["shader"]] for variant in product["variants"])


def test_a_product_of_many_sums_stays_small_and_right():
    with poly.compilation():
        total = dims.product(dims.symbol(f"a{k}") + dims.symbol(f"b{k}") + 1 for k in range(20))
        assert len(total.terms) <= poly.MOST_TERMS
        assert dims.evaluate(total, lambda _: 1) == 3**20
