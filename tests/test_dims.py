"""The simplifier of sizes and indices, against plain integers."""

import math
import operator
from random import Random

import numpy as np
from hypothesis import given, strategies

from onnxide.ir import dims, poly
from onnxide.ir.bounds import below, nonnegative

SAMPLES = 40
OPERATIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (dims.div, lambda a, b: a // b if b else 0),
    (dims.mod, lambda a, b: a % b if b else 0),
    (dims.minimum, min),
    (dims.maximum, max),
    (dims.at_least, lambda a, b: int(a >= b)),
    (dims.equal, lambda a, b: int(a == b)),
]


class Samples:
    """Dims, each beside its plain value in every sample. A sample in which a divisor or a range is 0 is dropped."""

    def __init__(self, rng: Random):
        self.rng, self.numbers = rng, Random(rng.getrandbits(16))
        self.dropped = set()
        self.leaves = [{} for _ in range(SAMPLES)]
        self.pool = [self.leaf(dims.symbol(name), lambda _: self.numbers.randint(0, 9)) for name in "mn"]
        self.sizes = [*self.pool, *map(self.constant, (2, 4, 6))]
        self.sizes.append(self.apply(OPERATIONS[2], *rng.choices(self.sizes, k=2)))
        self.pool.append(self.leaf(dims.symbol("s", signed=True), lambda _: self.numbers.randint(-9, 9)))
        self.pool += [self.variable(name, rng.choice(self.sizes)) for name in "ijk"]

    def constant(self, number):
        return number, [number] * SAMPLES

    def leaf(self, dim, value):
        values = list(map(value, range(SAMPLES)))
        for leaves, each in zip(self.leaves, values, strict=True):
            leaves[dim.atom] = each
        return dim, values

    def variable(self, name, size):
        self.drop_where_zero(size)
        return self.leaf(dims.variable(name, size[0]), lambda k: self.numbers.randrange(size[1][k] or 1))

    def apply(self, operation, a, b):
        if operation[0] in (dims.div, dims.mod):
            self.drop_where_zero(b)
        return operation[0](a[0], b[0]), list(map(operation[1], a[1], b[1]))

    def grow(self):
        rng = self.rng
        other = rng.choice([rng.choice(self.pool), rng.choice(self.sizes), self.constant(rng.randint(-4, 8))])
        self.pool.append(self.apply(rng.choice(OPERATIONS), *rng.sample([rng.choice(self.pool[-3:]), other], 2)))
        return self.pool[-1]

    def drop_where_zero(self, pair):
        self.dropped.update(k for k, value in enumerate(pair[1]) if value == 0)

    def valid(self):
        return sorted(set(range(SAMPLES)) - self.dropped)

    def check(self, dim, values):
        for k in self.valid():
            assert dims.evaluate(dim, self.leaves[k].get) == values[k], (dim, self.leaves[k])
            assert values[k] >= 0 or not nonnegative(dim), (dim, self.leaves[k])
            for size, sizes in self.sizes:
                assert 0 <= values[k] < sizes[k] or not below(dim, size), (dim, size, self.leaves[k])


def test_simplifying_keeps_values_and_proves_only_what_holds(examples):
    @examples(quick=300, full=5000)
    @given(strategies.randoms(use_true_random=False))
    def run(rng):
        with poly.compilation():
            samples = Samples(rng)
            for _ in range(rng.randint(1, 7)):
                dim, values = samples.grow()
                samples.check(dim, values)
                samples.check(dims.rejoin(dim), values)

    run()


def test_a_chain_of_reshapes_and_transposes_finds_numpys_element(examples):
    @examples(quick=200, full=3000)
    @given(strategies.randoms(use_true_random=False))
    def run(rng):
        with poly.compilation():
            samples = Samples(rng)
            factors = rng.choices(samples.sizes, k=rng.randint(2, 4))
            whole = (
                dims.product(dim for dim, _ in factors),
                list(map(math.prod, zip(*(f[1] for f in factors), strict=True))),
            )
            position, values = samples.variable("element", whole)
            for _ in range(rng.randint(1, 3)):
                rng.shuffle(factors)
                shape, order = tuple(dim for dim, _ in factors), rng.sample(range(len(factors)), len(factors))
                moved = dims.ravel(*(tuple(own[a] for a in order) for own in (dims.axes(shape), shape)))
                position = dims.substitute(moved, dims.binding(dims.axes(shape), dims.unravel(position, shape)))
                for k in samples.valid():
                    sizes = np.array([own[k] for _, own in factors])
                    values[k] = np.ravel_multi_index(np.array(np.unravel_index(values[k], sizes))[order], sizes[order])
                samples.check(position, values)

    run()
