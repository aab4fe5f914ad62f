"""Builds a random graph, to try fusion and the index algebra on combinations that nobody thought of.

A size is a tuple with one number for each feed, so that every step can be made to suit all of them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from tests.cases.build import case, f32, i64, node, noise
from tests.cases.harness.format import Case

FEEDS = 3
LARGEST = 6000
FIXED_SIZES = (2, 3, 4, 1, 5, 6, 7, 8, 12, 16, 33, 70)
OPEN_SIZES = (2, 3, 1, 4, 5, 8, 9, 17, 40, 0)
END = 2**63 - 1


class Value(NamedTuple):
    name: str
    shape: tuple[tuple[int, ...], ...]


def fixed(*sizes):
    return tuple((size,) * FEEDS for size in sizes)


def each(function, *sizes):
    return tuple(function(*(size[feed] for size in sizes)) for feed in range(FEEDS))


def product(sizes):
    return each(lambda *own: math.prod(own), *sizes)


def is_fixed(size):
    return len(set(size)) == 1


def replaced(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


class Unfit(Exception):
    """The step does not suit the value that it was given."""


def need(condition):
    if not condition:
        raise Unfit


@dataclass
class RandomCase(Case):
    def disagreements(self, actual, expected, place: str) -> Iterator[str]:
        """Errors count against at least 1, the size of the inputs: a sum of centred values is all rounding error."""

        def with_one(outputs):
            return {name: np.append(array, f32(1)) for name, array in outputs.items()}

        shapes = [{name: (array.dtype, array.shape) for name, array in own.items()} for own in (actual, expected)]
        if shapes[0] == shapes[1]:
            actual, expected = with_one(actual), with_one(expected)
        return super().disagreements(actual, expected, place)


class Builder:
    """Each public method is a step: it takes a value, adds nodes, and returns their result."""

    def __init__(self, rng: Random):
        self._rng, self._nodes, self._const, self._inputs, self._values = rng, [], {}, [], []
        self._open = [tuple(rng.choice(OPEN_SIZES) for _ in range(FEEDS)) for _ in range(2)]

    def _size(self):
        return self._rng.choice(self._open) if self._chance(3) else fixed(self._rng.choice(FIXED_SIZES))[0]

    def _chance(self, one_in):
        return self._rng.randrange(one_in) == one_in - 1

    def _axis(self, x):
        need(x.shape)
        return self._rng.randrange(len(x.shape))

    def _constant(self, array):
        name = f"c{len(self._const)}"
        self._const[name] = array
        return name

    def _ints(self, values):
        return self._constant(i64(values))

    def _fresh(self, shape):
        """A weight or an input."""
        need(max(product(shape)) <= LARGEST)
        if self._inputs and all(map(is_fixed, shape)) and not self._chance(3):
            return Value(self._constant(noise(*(size[0] for size in shape), seed=len(self._const))), shape)
        self._inputs.append(Value(f"x{len(self._inputs)}", shape))
        return self._inputs[-1]

    def _like(self, shape, fits=None):
        """An earlier value, where there is one that fits."""
        known = [x for x in self._values if (fits(x.shape) if fits else x.shape == shape)]
        return self._rng.choice(known) if known and not self._chance(4) else self._fresh(shape)

    def _add(self, op, inputs, shape=(), **attributes):
        need(max(product(shape)) <= LARGEST and len(shape) <= 5)
        names = " ".join(x.name if isinstance(x, Value) else x for x in inputs)
        self._nodes.append(node(op, names, f"v{len(self._nodes)}", **attributes))
        return Value(self._nodes[-1].output[0], tuple(shape))

    def _scaled(self, x, count):
        """Keeps a sum of this many terms near 1."""
        return self._add("Mul", [x, self._constant(f32(max(*count, 1) ** -0.5))], x.shape)

    def _size_of(self, x, start, end):
        sizes = self._add("Shape", [x], start=start, end=end)
        return sizes if end - start == 1 else self._add("ReduceProd", [sizes])

    def _reshaped(self, x, sizes, shape):
        return self._add("Reshape", [x, self._add("Concat", sizes, axis=0)], shape, allowzero=1)

    def map(self, x):
        return self._add(self._rng.choice(["Neg", "Relu", "Abs", "Tanh", "Sigmoid", "Sin", "Identity"]), [x], x.shape)

    def broadcast(self, x):
        def joined(other):
            rank = max(len(x.shape), len(other))
            return list(zip(*(fixed(1) * (rank - len(own)) + own for own in (x.shape, other)), strict=True))

        def fits(other):
            return all(a == b or 1 in (a, b) for pair in joined(other) for a, b in zip(*pair, strict=True))

        shape = [self._size() if size == fixed(1)[0] else size for size in x.shape]
        y = self._like(tuple(fixed(1)[0] if self._chance(3) else s for s in shape[self._rng.randint(0, 1) :]), fits)
        result = [each(lambda a, b: b if a == 1 else a, *pair) for pair in joined(y.shape)]
        op = self._rng.choice(["Add", "Sub", "Mul", "Max", "Where"])
        if op == "Where":
            return self._add(op, [self._add("Greater", [x, self._constant(f32(0.3))]), x, y], result)
        return self._add(op, [x, self._add("Tanh", [y]) if op == "Mul" else y], result)

    def transpose(self, x):
        need(len(x.shape) > 1)
        order = self._rng.sample(range(len(x.shape)), len(x.shape))
        return self._add("Transpose", [x], [x.shape[axis] for axis in order], perm=order)

    def merge_axes(self, x):
        start = self._axis(x)
        end = self._rng.randint(start + 1, len(x.shape))
        sizes = [self._add("Shape", [x], end=start), self._size_of(x, start, end), self._add("Shape", [x], start=end)]
        if min(product(x.shape)) and self._chance(2):
            sizes[1] = self._ints([-1])
        return self._reshaped(x, sizes, (*x.shape[:start], product(x.shape[start:end]), *x.shape[end:]))

    def split_axis(self, x):
        axis = self._axis(x)
        part = self._rng.choice([k for k in range(8, 0, -1) if math.gcd(*x.shape[axis]) % k == 0][:3])
        rest = self._add("Div", [self._size_of(x, axis, axis + 1), self._ints([part])])
        pairs = [(self._ints([part]), fixed(part)[0]), (rest, each(lambda size: size // part, x.shape[axis]))]
        names, sizes = zip(*self._rng.sample(pairs, 2), strict=True)
        around = self._add("Shape", [x], end=axis), self._add("Shape", [x], start=axis + 1)
        return self._reshaped(x, [around[0], *names, around[1]], replaced(x.shape, axis, *sizes))

    def scramble(self, x):
        """A reshape that keeps no axis."""
        need(len(x.shape) > 1)
        order = self._rng.sample(range(len(x.shape)), len(x.shape))
        return self._reshaped(x, [self._size_of(x, axis, axis + 1) for axis in order], [x.shape[a] for a in order])

    def repeat(self, x):
        axis, times = self._axis(x), self._rng.randint(2, 4)
        counts = [times if a == axis else 1 for a in range(len(x.shape))]
        if self._chance(2):
            grown = each(lambda size: size * times, x.shape[axis])
            return self._add("Tile", [x, self._ints(counts)], replaced(x.shape, axis, grown))
        wider = self._add("Unsqueeze", [x, self._ints([axis])])
        shape = replaced(x.shape, axis, *fixed(times), x.shape[axis])
        return self._add("Expand", [wider, self._ints([*counts, 1])], shape)

    def slice(self, x):
        axis, step = self._axis(x), self._rng.choice([1, 1, 2, 3, -1, -2])
        start, end = self._rng.choice([0, 1, 2, 4, -3, -9]), self._rng.choice([END, -1, -2, 4, 5, 8])
        if step < 0:
            start, end = end, self._rng.choice([-END, start])
            need(min(x.shape[axis]) >= max(-start, 1))  # Python and ONNX clamp such a start differently
        length = each(lambda size: len(range(size)[start:end:step]), x.shape[axis])
        need(any(length) or self._chance(8))
        bounds = [self._ints([number]) for number in (start, end, axis, step)]
        return self._add("Slice", [x, *bounds], replaced(x.shape, axis, length))

    def pad(self, x):
        axis, before, after = self._axis(x), self._rng.choice([1, 0, 2, 4, -1]), self._rng.choice([1, 0, 3, 4, -1])
        mode = self._rng.choice(["constant", "constant", "edge", "reflect", "wrap"])
        kept = min(x.shape[axis]) + min(before, 0) + min(after, 0)
        need(kept > max(before, after, 0) or (mode == "constant" and min(before, after) >= 0))
        need(mode != "wrap" or min(product(x.shape)))  # onnxruntime refuses
        inputs = [x, self._ints([before, after]), self._constant(f32(0.5)), self._ints([axis])]
        size = each(lambda size: size + before + after, x.shape[axis])
        return self._add("Pad", inputs, replaced(x.shape, axis, size), mode=mode)

    def concat(self, x):
        axis = self._axis(x)

        def fits(other):
            return len(other) == len(x.shape) and replaced(other, axis) == replaced(x.shape, axis)

        count = self._rng.choice([1, 1, 2, 7])
        parts = [x, *(self._like(replaced(x.shape, axis, self._size()), fits) for _ in range(count))]
        total = each(lambda *sizes: sum(sizes), *(part.shape[axis] for part in parts))
        return self._add("Concat", self._rng.sample(parts, len(parts)), replaced(x.shape, axis, total), axis=axis)

    def gather(self, x):
        axis = self._axis(x)
        size, shape = min(x.shape[axis]), self._rng.choice([(), (3,), (4,), (2, 3), (70,)])
        need(size)
        indices = np.random.default_rng(len(self._nodes)).integers(-size, size, shape)
        return self._add("Gather", [x, self._ints(indices)], replaced(x.shape, axis, *fixed(*shape)), axis=axis)

    def reduce(self, x):
        axes, keep = {self._axis(x) for _ in range(self._rng.randint(1, 3))}, not self._chance(3)
        count = product([x.shape[axis] for axis in axes])
        op = self._rng.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"]) if min(count) else "ReduceSum"
        shape = [fixed(1)[0] if a in axes else size for a, size in enumerate(x.shape) if keep or a not in axes]
        y = self._add(op, [x, self._ints(sorted(axes))], shape, keepdims=int(keep))
        y = self._scaled(y, count) if op == "ReduceSum" else y
        return self._add("Sub", [x, y], x.shape) if keep and self._chance(2) else y

    def softmax(self, x):
        return self._add(self._rng.choice(["Softmax", "LogSoftmax"]), [x], x.shape, axis=self._axis(x))

    def running_sum(self, x):
        axis, flags = self._axis(x), {name: int(self._chance(3)) for name in ("exclusive", "reverse")}
        return self._scaled(self._add("CumSum", [x, self._ints(axis)], x.shape, **flags), x.shape[axis])

    def matmul(self, x):
        need(len(x.shape) > 1)
        batch = x.shape[:-2] if self._chance(2) else ()

        def fits(other):
            return len(other) > 1 and other[:-2] in ((), x.shape[:-2]) and other[-2] == x.shape[-1]

        y = self._like((*batch, x.shape[-1], self._size()), fits)
        return self._scaled(self._add("MatMul", [x, y], (*x.shape[:-1], y.shape[-1])), x.shape[-1])

    def attend(self, x):
        need(len(x.shape) > 1)
        *batch, queries, depth = x.shape
        key = self._like((*batch, queries if self._chance(2) else self._size(), depth))
        turned = self._add("Transpose", [key], perm=[*range(len(batch)), len(batch) + 1, len(batch)])
        scores = self._scaled(self._add("MatMul", [x, turned], (*batch, queries, key.shape[-2])), depth)
        if self._chance(2):
            scores = self._add("Add", [scores, self._like(scores.shape[self._rng.randint(-2, -1) :])], scores.shape)
        return self._add("MatMul", [self._add("Softmax", [scores]), self._like(key.shape)], x.shape)

    def convolve(self, x):
        need(len(x.shape) in (3, 4) and is_fixed(x.shape[1]) and min(product(x.shape[1:])))
        channels, rank = x.shape[1][0], len(x.shape) - 2
        groups = self._rng.choice([k for k in (1, 2, channels) if channels % k == 0])
        filters, (kernel, stride, dilation) = groups * self._rng.choice([1, 2, 4]), self._window()
        before, after, reach = self._rng.randint(0, 2), self._rng.randint(0, 2), (kernel - 1) * dilation + 1
        space = [each(lambda n: (n + before + after - reach) // stride + 1, size) for size in x.shape[2:]]
        need(min(map(min, space)) > 0)
        inputs = [x, self._fresh(fixed(filters, channels // groups, *[kernel] * rank)), self._fresh(fixed(filters))]
        window = {"strides": [stride] * rank, "dilations": [dilation] * rank, "pads": [before] * rank + [after] * rank}
        y = self._add("Conv", inputs, (x.shape[0], *fixed(filters), *space), group=groups, **window)
        return self._scaled(y, [channels // groups * kernel**rank])

    def _window(self):
        return self._rng.randint(1, 3), self._rng.randint(1, 2), self._rng.randint(1, 2)

    def _step(self):
        x = self._rng.choice(self._values) if self._chance(4) else self._values[-1]
        marks = len(self._nodes), len(self._inputs)
        try:
            self._values.append(self._rng.choice(STEPS)(self, x))
        except Unfit:
            del self._nodes[marks[0] :], self._inputs[marks[1] :]

    def _case(self, name):
        shape = tuple(self._size() for _ in range(self._rng.randint(1, 4)))
        while max(product(shape)) > LARGEST // 4:
            shape = shape[1:]
        self._values.append(self._fresh(shape))
        for _ in range(self._rng.randint(1, 16)):
            self._step()
        if len(self._values) == 1:
            self._values.append(self.map(self._values[0]))
        read = {key for each_node in self._nodes for key in each_node.input}
        outputs = " ".join(x.name for x in self._values[1:] if x.name not in read or self._chance(8))
        feeds = [
            {x.name: noise(*(size[feed] for size in x.shape), seed=k) for k, x in enumerate(self._inputs)}
            for feed in range(FEEDS)
        ]
        const = {key: array for key, array in self._const.items() if key in read}
        return RandomCase(**vars(case(name, self._nodes, *feeds, const=const, outputs=outputs)))


STEPS = [step for name, step in vars(Builder).items() if name[0] != "_"] + [Builder.broadcast, Builder.reduce]


def random_case(name: str, rng: Random) -> Case:
    return Builder(rng)._case(name)
