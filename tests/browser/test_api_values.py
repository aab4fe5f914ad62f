"""Packed types, sequences and maps as each API spells them in the browser, where there is no ml_dtypes."""

import ml_dtypes
import onnx
import pytest
from onnx import TensorProto, helper

from tests.api import models
from tests.browser.scripts import Scripts
from tests.cases.build import node, value

both_providers = pytest.mark.parametrize("provider", ["webgpu", "cpu"])


@pytest.fixture(scope="module")
def scripts(page, files):
    x, y, z = (
        value(name, dtype, ["n"]) for name, dtype in zip("xyz", (ml_dtypes.int4, "int32", ml_dtypes.int4), strict=True)
    )
    nodes = [node("Cast", "x", "y", to=TensorProto.INT32), node("Identity", "x", "z")]
    onnx.save(models.model(nodes, [x], [y, z]), files / "int4.onnx")
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    kinds = {"sequence": floats, "maps": helper.make_map_type_proto(TensorProto.INT64, floats)}
    for name, kind in kinds.items():
        x, y = (helper.make_value_info(each, helper.make_sequence_type_proto(kind)) for each in "xy")
        onnx.save(models.model([node("Identity", "x", "y")], [x], [y]), files / f"{name}.onnx")
    return Scripts(page, files)


@both_providers
def test_javascript_packs_two_nibbles_into_a_byte(scripts, provider):
    assert scripts.js(
        """
        const session = await InferenceSession.create("int4.onnx", { executionProviders: [argument] });
        const { y, z } = await session.run({ x: new Tensor("int4", Int8Array.of(0x7f, 0x08), [3]) });
        await session.release();
        const short = await failure(() => new Tensor("int4", new Int8Array(3), [3]));
        return [[...y.data], [...z.data], z.size, z.data.constructor.name, short];
        """,
        provider,
    ) == [[-1, 7, -8], [0x7F, 8], 3, "Int8Array", "InvalidArgument: A tensor with dims [3] needs 2 bytes, but has 3"]


def test_python_gives_records_of_bits_without_ml_dtypes(scripts):
    assert scripts.python("""
        session = InferenceSession("int4.onnx")
        y, z = session.run(None, dict(x=np.uint8([15, 7, 8])))
        again, _ = session.run(None, dict(x=OrtValue.ortvalue_from_numpy(z, "webgpu")))
        session.release()
        y, z["int4"], again
    """) == [[-1, 7, -8], [15, 7, 8], [-1, 7, -8]]


@both_providers
def test_maps_are_objects_or_maps(scripts, provider):
    y, *failures = scripts.js(
        """
        const session = await InferenceSession.create("maps.onnx", { executionProviders: [argument] });
        const results = [(await session.run({ x: [{ 1: 0.5, 7: 2 }, new Map([[7n, 3], [1, 4]])] })).y];
        for (const x of [{}, [floats(1)], [{ one: 1 }], [{ 1: "a" }], [{ 1: 1 }, { 2: 1 }]]) {
            results.push(await failure(() => session.run({ x })));
        }
        await session.release();
        return results;
        """,
        provider,
    )
    assert y == [{"1": 0.5, "7": 2}, {"1": 4, "7": 3}]
    for failure, part in zip(
        failures, ("an array", "objects or Maps", "holds one", "holds a", "same keys"), strict=True
    ):
        assert part in failure


def test_a_sequence_takes_tensors_on_the_gpu_and_comes_back_on_the_host(scripts):
    assert scripts.js("""
        const options = { preferredOutputLocation: "gpu-buffer" };
        const [affine, passing] = await Promise.all(
            ["api/affine.onnx", "sequence.onnx"].map((url) => InferenceSession.create(url, options)));
        const { y: onGpu } = await affine.run({ x: floats(1, 2) }, ["y"]);
        const { y } = await passing.run({ x: [onGpu, floats(9)] });
        onGpu.dispose();
        await Promise.all([affine.release(), passing.release()]);
        return y.map((item) => [item.location, ...item.data]);
    """) == [["cpu", 3, 5], ["cpu", 9]]
