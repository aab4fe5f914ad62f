"""RNN, GRU and LSTM. The inputs of all steps are projected in one product, and both directions share one loop.

A cell gives every part of its new state as an expression over the step's products, so that one kernel writes them all.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from onnxide.errors import InvalidModel
from onnxide.ir import control, scalar
from onnxide.ir.dtypes import BOOL
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import same
from onnxide.ir.pointwise import constant, elementwise, full, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.products import matmul
from onnxide.ir.scalar import Expr
from onnxide.ir.values import check_range, dim_of
from onnxide.ir.views import move_axis, narrow, refit, reshape
from onnxide.ops import curves
from onnxide.ops.attributes import one_of
from onnxide.ops.registry import operator

# From [direction, row, depth] to [direction, row, gate * hidden]. The inputs have one direction, which all share.
Product = Callable[[Tensor], Tensor]
# Takes a direction, the number of an activation and a value.
Activate = Callable[[Dim, int, Expr], Expr]
# A gate's share of the step's input, by the index of a state, [direction, batch, hidden], and the gate's number.
Gate = Callable[[Shape, int], Expr]
Cell = Callable[[Gate, Sequence[Tensor]], Callable[[Shape], Sequence[Expr]]]

# Each with the defaults of the alpha and beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Expr], tuple[float, ...]]] = {
    "relu": (curves.relu, ()),
    "tanh": (lambda x: scalar.apply("tanh", x), ()),
    "sigmoid": (scalar.sigmoid, ()),
    "affine": (lambda a, b, x: x * a + b, (1, 0)),
    "leakyrelu": (curves.leaky_relu, (0.01,)),
    "thresholdedrelu": (curves.thresholded_relu, (1,)),
    "scaledtanh": (lambda a, b, x: scalar.apply("tanh", x * b) * a, (1, 1)),
    "hardsigmoid": (curves.hard_sigmoid, (0.2, 0.5)),
    "elu": (curves.elu, (1,)),
    "softsign": (curves.softsign, ()),
    "softplus": (curves.softplus, ()),
}


class Settings(NamedTuple):
    """The attributes that all three operators have."""

    activation_alpha: Sequence[float]
    activation_beta: Sequence[float]
    activations: Sequence[str]
    clip: float | None
    direction: str
    hidden_size: Dim
    layout: int = 0

    @property
    def directions(self) -> int:
        one_of("direction", self.direction, ("forward", "reverse", "bidirectional"))
        return 2 if self.direction == "bidirectional" else 1

    def activate(self, *defaults: str) -> Activate:
        names, count = self.activations or defaults * self.directions, len(defaults)
        if len(names) not in (count * self.directions, 2 * count):
            raise InvalidModel(f"it needs {count} activations for each direction, not {list(names)}")
        given = iter(self.activation_alpha), iter(self.activation_beta)
        functions = [_activation(name, given) for name in names]

        def apply(direction: Dim, number: int, x: Expr) -> Expr:
            first, last = (functions[own * count + number](x) for own in (0, self.directions - 1))
            return scalar.select(scalar.equal(direction, 0), first, last)

        return apply

    def clipped(self, x: Expr) -> Expr:
        return x if self.clip is None else scalar.minimum(scalar.maximum(x, -self.clip), self.clip)

    def time(self, direction: Dim, step: Dim, steps: Dim) -> Dim:
        """Which time a step handles, and equally which step handles a time."""
        backwards = 1 if self.direction == "reverse" else direction
        return step + backwards * (steps - 1 - 2 * step)


def _activation(name: str, given: Sequence[Iterator[float]]) -> Callable[[Expr], Expr]:
    one_of("an activation", name.lower(), _ACTIVATIONS)
    function, defaults = _ACTIVATIONS[name.lower()]
    return partial(function, *(next(values, default) for values, default in zip(given, defaults, strict=False)))


def _run(
    x: Tensor,
    project: Product,
    biases: Tensor | None,
    lengths: Tensor | None,
    initial: Sequence[Tensor | None],
    cell: Cell,
    settings: Settings,
) -> list[Tensor]:
    """The hidden state at every time, and then each part of the last state."""
    one_of("layout", settings.layout, (0, 1))
    if x.rank != 3:
        raise InvalidModel(f"its input must have 3 axes, not {x}")
    x, hidden = move_axis(x, settings.layout, 0), settings.hidden_size
    steps, batch, depth = x.shape
    shape = (settings.directions, batch, hidden)
    projected = project(reshape(x, (1, steps * batch, depth)))
    if biases:
        projected = elementwise(Expr.__add__, projected, reshape(biases, (shape[0], 1, projected.shape[2])))
    if lengths:
        lengths = refit(lengths, [batch], "the numbers of its sequence lengths and sequences")
        check_range(lengths, 0, steps, "its sequence lengths")

    def within(sequence: Dim, time: Dim) -> Expr:
        return lengths[sequence] > time if lengths else scalar.const(True, BOOL)

    def first_state(given: Tensor | None) -> Tensor:
        if given is None:
            return full(shape, 0, x.dtype.wide)
        given = refit(move_axis(given, settings.layout, 0) if given.rank == 3 else given, shape, "the shapes of states")
        return generate(shape, given.__getitem__, x.dtype.wide)

    def step(number: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor], Sequence[Tensor]]:
        def now(i: Shape) -> Dim:
            return settings.time(i[0], dim_of(number), steps)

        new = cell(lambda i, gate: projected[i[0], now(i) * batch + i[1], gate * hidden + i[2]], state)

        def part(k: int, i: Shape) -> Expr:
            return scalar.select(within(i[1], now(i)), new(i)[k], state[k][i])

        parts = [generate(shape, partial(part, k), x.dtype.wide) for k in range(len(state))]
        return constant(True, BOOL), parts, parts[:1]

    *last, history = control.loop(steps, None, list(map(first_state, initial)), step)

    def output(i: Shape) -> Expr:
        return scalar.select(within(i[2], i[0]), history[settings.time(i[1], i[0], steps), *i[1:]], 0)

    def final(state: Tensor) -> Tensor:
        kept = generate(shape, lambda i: scalar.select(within(i[1], 0), state[i], 0), x.dtype)
        return move_axis(kept, 0, settings.layout)

    y = generate((steps, *shape), output, x.dtype)
    return [move_axis(y, 2, 0) if settings.layout else y, *map(final, last)]


def _hidden_size(given: int | None, recurrence: Tensor) -> Dim:
    if recurrence.rank != 3:
        raise InvalidModel(f"its recurrence weights must have 3 axes, not {recurrence}")
    return recurrence.shape[2] if given is None else same(given, recurrence.shape[2], "hidden sizes")


def _product(weights: Tensor, gates: int, settings: Settings) -> Product:
    shape = (settings.directions, gates * settings.hidden_size, *weights.shape[-1:])
    return partial(matmul, b=move_axis(refit(weights, shape, "the shapes of its weights and of its gates"), 1, 2))


def _halves(biases: Tensor, gates: int, settings: Settings) -> list[Tensor]:
    """The biases of the input's product, and of the state's."""
    width = gates * settings.hidden_size
    biases = refit(biases, (settings.directions, 2 * width), "the shapes of its biases and of its gates")
    return [narrow(biases, 1, start, width) for start in (0, width)]


def _summed(biases: Tensor | None, gates: int, settings: Settings) -> Tensor | None:
    return biases and elementwise(Expr.__add__, *_halves(biases, gates, settings))


@operator("RNN", since=7)
def rnn(
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> list[Tensor]:
    hidden = _hidden_size(hidden_size, recurrence)
    settings = Settings(activation_alpha, activation_beta, activations, clip, direction, hidden, layout)
    activate, recur = settings.activate("Tanh"), _product(recurrence, 1, settings)

    def cell(gate: Gate, state: Sequence[Tensor]) -> Callable[[Shape], Sequence[Expr]]:
        fed_back = recur(state[0])
        return lambda i: [activate(i[0], 0, settings.clipped(gate(i, 0) + fed_back[i]))]

    return _run(x, _product(weights, 1, settings), _summed(biases, 1, settings), lengths, [initial_h], cell, settings)


@operator("GRU", since=7)
def gru(
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> list[Tensor]:
    hidden = _hidden_size(hidden_size, recurrence)
    settings = Settings(activation_alpha, activation_beta, activations, clip, direction, hidden, layout)
    activate = settings.activate("Sigmoid", "Tanh")
    same(recurrence.shape[1], 3 * hidden, "the sizes of its recurrence weights and of its gates")
    early = 3 if linear_before_reset else 2  # the gates whose product does not wait for the reset gate
    recur = _product(narrow(recurrence, 1, 0, early * hidden), early, settings)
    input_bias, state_bias = _halves(biases, 3, settings) if biases else (None, None)

    def cell(gate: Gate, state: Sequence[Tensor]) -> Callable[[Shape], Sequence[Expr]]:
        [h], fed_back = state, recur(state[0])

        def biased(value: Expr, i: Shape, number: int) -> Expr:
            return value + state_bias[i[0], number * hidden + i[2]] if state_bias else value

        def recurrent(i: Shape, number: int) -> Expr:
            return biased(fed_back[*i[:2], number * hidden + i[2]], i, number)

        def opening(i: Shape, number: int) -> Expr:
            return activate(i[0], 0, settings.clipped(gate(i, number) + recurrent(i, number)))

        late = None
        if not linear_before_reset:
            reset = generate(h.shape, lambda i: opening(i, 1) * h[i], h.dtype)
            late = _product(narrow(recurrence, 1, 2 * hidden, hidden), 1, settings)(reset)

        def new(i: Shape) -> list[Expr]:
            remembered = biased(late[i], i, 2) if late else opening(i, 1) * recurrent(i, 2)
            update = opening(i, 0)
            return [(1 - update) * activate(i[0], 1, settings.clipped(gate(i, 2) + remembered)) + update * h[i]]

        return new

    return _run(x, _product(weights, 3, settings), input_bias, lengths, [initial_h], cell, settings)


def lstm_over(
    x: Tensor,
    project: Product,
    recur: Product,
    biases: Tensor | None,
    lengths: Tensor | None,
    initial: Sequence[Tensor | None],
    peepholes: Tensor | None,
    settings: Settings,
    input_forget: int,
) -> list[Tensor]:
    """An LSTM whose two products are given. `initial` is the hidden state and the cell's."""
    activate, hidden = settings.activate("Sigmoid", "Tanh", "Tanh"), settings.hidden_size
    peepholes = peepholes and refit(peepholes, (settings.directions, 3 * hidden), "the shapes of peepholes")

    def cell(gate: Gate, state: Sequence[Tensor]) -> Callable[[Shape], Sequence[Expr]]:
        fed_back = recur(state[0])

        def new(i: Shape) -> list[Expr]:
            def total(number: int) -> Expr:
                return gate(i, number) + fed_back[*i[:2], number * hidden + i[2]]

            def opening(number: int, seen: Expr) -> Expr:
                peeped = total(number) + peepholes[i[0], number * hidden + i[2]] * seen if peepholes else total(number)
                return activate(i[0], 0, settings.clipped(peeped))

            old = state[1][i]
            admit = opening(0, old)
            keep = 1 - admit if input_forget else opening(2, old)
            c = keep * old + admit * activate(i[0], 1, settings.clipped(total(3)))
            return [opening(1, c) * activate(i[0], 2, c), c]

        return new

    return _run(x, project, _summed(biases, 4, settings), lengths, initial, cell, settings)


@operator("LSTM", since=7)
def lstm(
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
) -> list[Tensor]:
    hidden = _hidden_size(hidden_size, recurrence)
    settings = Settings(activation_alpha, activation_beta, activations, clip, direction, hidden, layout)
    project, recur = _product(weights, 4, settings), _product(recurrence, 4, settings)
    return lstm_over(x, project, recur, biases, lengths, [initial_h, initial_c], peepholes, settings, input_forget)
