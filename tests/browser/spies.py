"""Scripts that also watch WebGPU and the console from outside, and the models that the settings' tests need."""

import textwrap

import numpy as np
import onnx

from tests.api.models import model
from tests.browser.scripts import Scripts
from tests.cases.build import node, noise, value

SPIES = """
    /** Runs the action with a method replaced. The replacement gets the original first, already bound. */
    const replacing = async (owner, method, replacement, action) => {
        const target = owner.prototype ?? owner;
        const original = target[method];
        target[method] = function (...given) { return replacement.call(this, original.bind(this), ...given); };
        try { return await action(); } finally { target[method] = original; }
    };
    /** The first argument of each call during the action, or else its receiver. */
    const calls = async (owner, method, action) => {
        const seen = [];
        const note = function (original, ...given) { return seen.push(given[0] ?? this), original(...given); };
        await replacing(owner, method, note, action);
        return seen;
    };
    const open = (name, webgpu = {}, options = {}) => InferenceSession.create(
        `spied/${name}.onnx`, { executionProviders: [{ name: "webgpu", ...webgpu }], ...options });
    const using = async (opening, action) => {
        const session = await opening;
        try { return await action(session); } finally { await session.release(); }
    };
    const withFlags = async (group, flags, action) => {
        Object.assign(group, flags);
        try { return await action(); } finally { for (const name in flags) group[name] = undefined; }
    };
    const ones = (...dims) => new Tensor("float32", new Float32Array(dims.reduce((a, b) => a * b, 1)).fill(1), dims);
    const listed = async (outputs, name = "y") => [...(await (await outputs)[name].getData())];
    const newDevice = async () => (await navigator.gpu.requestAdapter()).requestDevice();
"""


def convolutions():
    nodes = [
        node("Conv", "x depthwise", "a", group=4, pads=[1] * 4),
        node("Conv", "a dense", "b", pads=[1] * 4),
        node("Relu", "b", "c"),
        node("Conv", "c last", "y"),
    ]
    weights = {"depthwise": noise(4, 1, 3, 3), "dense": noise(8, 4, 3, 3), "last": noise(4, 8, 1, 1)}
    return model(nodes, [value("x", "float32", [1, 4, 6, 6])], [value("y", "float32", [1, 4, 6, 6])], weights)


def two_kernels():
    """y = cumsum(2x) + 1 with fusion off or on: the sum is a kernel that nothing joins from behind."""
    nodes = [
        node("Mul", "x two", "doubled", name="double"),
        node("CumSum", "doubled axis", "summed", name="sum"),
        node("Add", "summed one", "y", name="increment"),
    ]
    const = {"two": np.float32(2), "one": np.float32(1), "axis": np.int64(0)}
    return model(nodes, [value("x", "float32", ["n"])], [value("y", "float32", ["n"])], const)


def many_kernels():
    """Sixty kernels, each of which adds 1."""
    nodes = []
    for k in range(60):
        nodes += [
            node("Unsqueeze", f"x{k} last", f"column{k}"),
            node("Pad", f"column{k} pads one", f"pairs{k}"),
            node("MatMul", f"pairs{k} ones", f"x{k + 1}"),
        ]
    const = {"last": np.array([1]), "pads": np.array([0, 0, 0, 1]), "one": np.float32(1), "ones": np.ones(2, "f")}
    return model(nodes, [value("x0", "float32", ["n"])], [value("x60", "float32", ["n"])], const)


def twins():
    nodes = [node("Neg", "x", "negated"), node("Abs", "x", "y")]
    return model(nodes, [value("x", "float32", ["n"])], [value(name, "float32", ["n"]) for name in ("negated", "y")])


def summing():
    """Each value of `axes` needs a plan of its own."""
    inputs = [value("x", "float32", [1] * 6), value("axes", "int64", ["k"])]
    nodes = [node("ReduceSum", "x axes", "summed"), node("Abs", "summed", "y", name="last")]
    return model(nodes, inputs, [value("y", "float32", [1] * 6)])


def outer_product():
    x, y = value("x", "float32", ["n"]), value("y", "float32", ["n", "n"])
    nodes = [node("Unsqueeze", "x axes", "column"), node("Mul", "column x", "y", name="outer")]
    return model(nodes, [x], [y], {"axes": np.array([1], "int64")})


class Spied(Scripts):
    """The models are at spied/. `log` holds the text of the console's messages since it was last emptied."""

    def __init__(self, page, files):
        super().__init__(page, files)
        if not (files / "spied").exists():
            (files / "spied").mkdir()
            for make in (convolutions, two_kernels, many_kernels, twins, summing, outer_product):
                onnx.save(make(), files / "spied" / f"{make.__name__}.onnx")
            for name in ("affine", "lookup", "float16"):
                (files / "spied" / f"{name}.onnx").symlink_to(files / "api" / f"{name}.onnx")
        self.log = []
        self._listener = lambda message: self.log.append(message.text)
        page.on("console", self._listener)

    def js(self, body, argument=None):
        return super().js(SPIES + body, argument)

    def python(self, source):
        """Leaves no globals behind."""
        run = "from pyodide.code import eval_code_async as _evaluate\nawait _evaluate({!r}, dict(globals()))"
        return super().python(run.format(textwrap.dedent(source)))

    def logged(self, text):
        return [line for line in self.log if text in line]

    def close(self):
        self.page.remove_listener("console", self._listener)
