"""Branches and loops."""

from collections.abc import Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import dims, flow, scalar
from onnxide.ir.containers import Value, kind_of
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require, same
from onnxide.ir.pointwise import constant, from_dims
from onnxide.ir.poly import Dim
from onnxide.ir.values import as_size, dim_of
from onnxide.ir.views import axis_of, move_axis, narrow, pad, refit, replaced, view
from onnxide.ops.registry import Subgraph, operator


def _tensors(*values: Value | None) -> list[Tensor]:
    for value in values:
        if not isinstance(value, Tensor):
            raise InvalidModel(f"it needs a tensor, not {kind_of(value) if value else 'nothing'}")
    return [value for value in values if isinstance(value, Tensor)]


@operator("If")
def if_else(condition: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> list[Value]:
    return flow.branch(condition, then_branch, else_branch)


@operator("Loop", containers=True)
def loop(trips: Value | None = None, condition: Value | None = None, *initial: Value, body: Subgraph) -> list[Value]:
    def step(iteration: Dim, carried: Sequence[Value]) -> flow.Iteration:
        results = body(from_dims([iteration], ()), constant(True), *carried)  # a body runs only while that is true
        if len(results) <= len(initial):
            raise InvalidModel(f"its body has {len(results)} outputs, for a condition and {len(initial)} values")
        go_on, *scanned = _tensors(results[0], *results[1 + len(initial) :])
        return go_on, results[1 : 1 + len(initial)], scanned

    if None in initial:
        raise InvalidModel("a carried value has no start")
    limit = None if trips is None else dim_of(*_tensors(trips))
    return flow.loop(limit, None if condition is None else _tensors(condition)[0], initial, step)


def _slice(x: Tensor, axis: int, position: Dim) -> Tensor:
    return view(x, replaced(x.shape, axis), lambda i: (*i[:axis], position, *i[axis:]))


def _common_size(tensors: Sequence[Tensor], axes: Sequence[int], what: str) -> Dim:
    size, *others = (x.shape[axis_of(axis, x.rank)] for x, axis in zip(tensors, axes, strict=True))
    for other in others:
        size = same(size, other, what)
    return size


def _one_each(values: Sequence[int], count: int, name: str) -> Sequence[int]:
    if values and len(values) != count:
        raise InvalidModel(f"it needs {count} {name}, not {len(values)}")
    if "directions" in name and not set(values) <= {0, 1}:
        raise InvalidModel(f"its {name} must be 0 or 1, not {list(values)}")
    return values or [0] * count


def _divided(inputs: Sequence[Tensor], scanned: int) -> tuple[list[Tensor], list[Tensor]]:
    if not 0 < scanned <= len(inputs):
        raise InvalidModel(f"it cannot scan {scanned} of its {len(inputs)} inputs")
    return _tensors(*inputs[:-scanned]), _tensors(*inputs[-scanned:])


@operator("Scan", since=9)
def scan(
    *inputs: Tensor,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[Tensor]:
    initial, rows = _divided(inputs, num_scan_inputs)
    axes = _one_each(scan_input_axes, len(rows), "scan_input_axes")
    directions = _one_each(scan_input_directions, len(rows), "scan_input_directions")
    length = _common_size(rows, axes, "the lengths of the scanned inputs")

    def step(t: Dim, state: Sequence[Value]) -> flow.Iteration:
        walks = zip(rows, axes, directions, strict=True)
        results = body(*state, *(_slice(x, a % x.rank, length - 1 - t if back else t) for x, a, back in walks))
        if len(results) < len(initial):
            raise InvalidModel(f"its body has {len(results)} outputs, for {len(initial)} states")
        return constant(True), results[: len(initial)], _tensors(*results[len(initial) :])

    results = _tensors(*flow.loop(length, None, initial, step))
    stacks = [refit(x, replaced(x.shape, 0, length)) for x in results[len(initial) :]]
    placed = zip(
        stacks,
        _one_each(scan_output_axes, len(stacks), "scan_output_axes"),
        _one_each(scan_output_directions, len(stacks), "scan_output_directions"),
        strict=True,
    )
    return results[: len(initial)] + [
        move_axis(narrow(x, 0, length - 1, length, -1) if back else x, 0, axis_of(axis, x.rank))
        for x, axis, back in placed
    ]


@operator("Scan", since=8)
def scan_batches(
    lengths: Tensor | None = None, *inputs: Tensor, body: Subgraph, num_scan_inputs: int, directions: Sequence[int] = ()
) -> list[Tensor]:
    """Every tensor has a batch axis first. Outputs are zero past a sequence's length."""
    initial, rows = _divided(inputs, num_scan_inputs)
    batched = [*inputs, *filter(None, [lengths])]
    batch = _common_size(batched, [0] * len(batched), "the batch sizes")
    longest = _common_size(rows, [1] * len(rows), "the lengths of the scanned inputs")

    def step(b: Dim, _: Sequence[Value]) -> flow.Iteration:
        length = longest if lengths is None else as_size(dim_of(_slice(lengths, 0, b)))
        require(dims.at_least(longest, length), f"a sequence is longer than {longest}")
        own = [_slice(x, 0, b) for x in initial] + [narrow(_slice(x, 0, b), 0, 0, length) for x in rows]
        results = scan(*own, body=body, num_scan_inputs=len(rows), scan_input_directions=directions)
        for k, x in list(enumerate(results))[len(initial) :]:
            after = (longest - length, *(0,) * (x.rank - 1))
            results[k] = pad(x, (0,) * x.rank, after, scalar.const(0, x.dtype.wide))
        return constant(True), [], results

    return [refit(x, replaced(x.shape, 0, batch)) for x in _tensors(*flow.loop(batch, None, [], step))]
