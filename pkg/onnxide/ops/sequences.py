"""Sequences of tensors. One of known length is a list while lowering; any other is ragged. Both stay on the GPU."""

import itertools
from collections.abc import Sequence as Several
from typing import TypeGuard

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir import dims, dtypes, flow, scalar
from onnxide.ir.containers import (
    Listed,
    Maps,
    Pattern,
    Ragged,
    Sequence,
    Value,
    as_ragged,
    common_pattern,
    highest_rank,
    kind_of,
    stacked,
)
from onnxide.ir.dtypes import BOOL, INT32
from onnxide.ir.graph import Tensor, current
from onnxide.ir.guards import choose, is_late, literal, require, same
from onnxide.ir.pointwise import TINY, cast, constant, from_dims, generate, is_tiny
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce, scan
from onnxide.ir.scalar import Expr
from onnxide.ir.values import Check, check, check_range, dim_of, sizes_of
from onnxide.ir.views import axis_of, concat, move_axis, narrow, replaced, reshape
from onnxide.ops.registry import Subgraph, operator


class _ShapesMayDiffer(Exception):
    pass


def _sequence(value: Value) -> Sequence:
    if isinstance(value, Maps):
        raise Unsupported("it cannot take a sequence of maps")
    if not isinstance(value, Listed | Ragged):
        raise InvalidModel(f"it needs a sequence, not {kind_of(value)}")
    return value


def _tensor(value: Value) -> Tensor:
    if not isinstance(value, Tensor):
        raise InvalidModel(f"it needs a tensor, not {kind_of(value)}")
    return value


def _listed(items: Several[Value], dtype: dtypes.DType | None = None) -> Listed:
    tensors = tuple(map(_tensor, items))
    types = dict.fromkeys(filter(None, (dtype, *(x.dtype for x in tensors))))
    if len(types) > 1:
        raise InvalidModel(f"a sequence cannot hold both {' and '.join(map(repr, types))}")
    return Listed(next(iter(types), None), tensors)


def _ragged(sequence: Sequence, rank: int = 0) -> Ragged:
    return as_ragged(sequence, sequence.dtype or dtypes.FLOAT32, rank)


def _position(sequence: Sequence, position: Value | None, beyond: int = 0) -> Dim:
    """Counted from the start. It may lie `beyond` the last tensor, which is also where it is by default."""
    last = sequence.length - 1 + beyond
    given = last if position is None else dim_of(_tensor(position))
    found = choose(dims.at_least(given, 0), given, given + sequence.length) if position is not None else given
    message = f"position {given} is outside a sequence of {sequence.length}"
    require(dims.at_least(found, 0) * dims.at_least(last, found), message)
    return literal(found) if isinstance(sequence, Listed) and not is_late(found) else found


def _uniform(pattern: Pattern | None) -> TypeGuard[Shape]:
    return pattern is not None and None not in pattern


def _start(sequence: Ragged, position: Dim) -> Tensor:
    """Where a tensor's elements begin, as a vector of one."""
    if _uniform(sequence.pattern):
        return from_dims([position * dims.product(sequence.pattern)], dtype=INT32)
    if position == 0:
        return from_dims([0], dtype=INT32)
    if position == sequence.length:
        return from_dims(sequence.values.shape, dtype=INT32)
    sizes = narrow(narrow(sequence.shapes, 0, 0, position), 1, 1, highest_rank(sequence))
    return reshape(reduce("add", reduce("mul", sizes, [1]), [0]), (1,))


def _pattern(sequence: Ragged) -> Pattern:
    if sequence.pattern is None:
        raise Unsupported("the rank of the sequence's tensors depends on what the run computes")
    return sequence.pattern


def _shape_at(sequence: Ragged, position: Dim, first: Tensor) -> tuple[Dim, Shape]:
    """The number in `first` and the shape of a tensor, with at most one read-back."""
    pattern = _pattern(sequence)
    row = reshape(narrow(sequence.shapes, 0, position, 1), sequence.shapes.shape[1:])
    unknown = [narrow(row, 0, 1 + axis, 1) for axis, size in enumerate(pattern) if size is None]
    read = iter(sizes_of(concat([first, *unknown], 0)))
    return next(read), tuple(next(read) if size is None else size for size in pattern)


def _item(sequence: Sequence, position: Dim) -> Tensor:
    if isinstance(sequence, Listed) and isinstance(position, int):
        return sequence.items[position]
    ragged = _ragged(sequence)
    start, shape = _shape_at(ragged, position, _start(ragged, position))
    return reshape(narrow(ragged.values, 0, start, dims.product(shape)), shape)


def _spliced(sequence: Sequence, position: Dim, removed: int, added: Several[Value]) -> Sequence:
    new = _listed(added, sequence.dtype)
    if isinstance(sequence, Listed) and isinstance(position, int):
        return Listed(new.dtype, (*sequence.items[:position], *new.items, *sequence.items[position + removed :]))
    old = _ragged(sequence, highest_rank(new))
    middle = _ragged(new, highest_rank(old))
    start, end = sizes_of(concat([_start(old, position), _start(old, position + removed)], 0))

    def splice(x: Tensor, start: Dim, end: Dim, between: Tensor) -> Tensor:
        return concat([narrow(x, 0, 0, start), between, narrow(x, 0, end, dims.maximum(x.shape[0] - end, 0))], 0)

    return Ragged(
        splice(old.values, start, end, middle.values),
        splice(old.shapes, position, position + removed, middle.shapes),
        common_pattern(old.pattern, *(x.shape for x in new.items)),
    )


@operator("SequenceEmpty", since=11)
def empty(*, dtype: int = 1) -> Listed:
    return Listed(dtypes.of_code(dtype), ())


@operator("SequenceConstruct", since=11)
def construct(first: Tensor, *others: Tensor) -> Listed:
    return _listed((first, *others))


@operator("SequenceLength", since=11, containers=True)
def length(sequence: Value) -> Tensor:
    return from_dims([_sequence(sequence).length], ())


@operator("SequenceAt", since=11, containers=True)
def at(sequence: Value, position: Value) -> Tensor:
    return _item(_sequence(sequence), _position(_sequence(sequence), position))


@operator("SequenceInsert", since=11, containers=True)
def insert(sequence: Value, tensor: Value, position: Value | None = None) -> Sequence:
    return _spliced(_sequence(sequence), _position(_sequence(sequence), position, beyond=1), 0, [tensor])


@operator("SequenceErase", since=11, containers=True)
def erase(sequence: Value, position: Value | None = None) -> Sequence:
    return _spliced(_sequence(sequence), _position(_sequence(sequence), position), 1, [])


@operator("SequenceMap", since=17, containers=True)
def map_over(first: Value, *others: Value, body: Subgraph, outputs: int) -> list[Value]:
    inputs, count = (_sequence(first), *others), _sequence(first).length
    for other in others:
        count = count if isinstance(other, Tensor) else same(count, _sequence(other).length, "the sequences' lengths")

    def results_at(position: Dim) -> Several[Value]:
        results = body(*(x if isinstance(x, Tensor) else _item(_sequence(x), position) for x in inputs))
        if len(results) < outputs:
            raise InvalidModel(f"its body has {len(results)} outputs, not {outputs}")
        return results

    if isinstance(count, int) and (count <= TINY or isinstance(first, Listed)):
        rows = [results_at(position) for position in range(count)]
        return [_listed([row[k] for row in rows]) for k in range(outputs)]

    def stack(position: Dim, _: Several[Value]) -> flow.Iteration:
        results = list(map(_tensor, results_at(position)))
        if is_late(*(size for x in results for size in x.shape)):
            raise _ShapesMayDiffer
        return constant(True), [], results

    def append(position: Dim, so_far: Several[Value]) -> flow.Iteration:
        pairs = zip(map(_sequence, so_far), results_at(position), strict=False)
        return constant(True), [_spliced(each, each.length, 0, [x]) for each, x in pairs], []

    try:
        return [stacked(_tensor(x)) for x in flow.loop(count, None, [], stack)]
    except _ShapesMayDiffer:  # appending copies all that came before, so it is the second choice
        return flow.loop(count, None, [Listed(None, ())] * outputs, append)


@operator("SplitToSequence", since=11)
def split_to_sequence(x: Tensor, split: Tensor | None = None, *, axis: int = 0, keepdims: int = 1) -> Sequence:
    axis = axis_of(axis, x.rank)
    size, squeeze = x.shape[axis], split is None and not keepdims
    if split is not None and split.rank:
        if split.rank > 1:
            raise InvalidModel(f"its split must be a number or a vector, not {split}")
        if not is_tiny(split.shape):
            check_range(split, 0, size, "its sizes")
            same(dim_of(reduce("add", split, [0])), size, f"the sum of the parts and the size of axis {axis}")
            return _split_unevenly(x, axis, cast(split, INT32))
        lengths = list(sizes_of(split))
        same(sum(lengths), size, f"the sum of the parts and the size of axis {axis}")
    else:
        each = 1 if split is None else dim_of(split)
        require(dims.at_least(each, 1), f"its split of {each} is not positive")
        count = dims.ceil_div(size, each)
        if not isinstance(count, int) or count > TINY:
            if dims.mod(size, each) != 0:
                sizes = generate([count], lambda i: scalar.from_dim(dims.minimum(size - i[0] * each, each)), INT32)
                return _split_unevenly(x, axis, sizes)
            return stacked(move_axis(reshape(x, replaced(x.shape, axis, count, *[each][squeeze:])), axis, 0))
        lengths = [dims.minimum(size - k * each, each) for k in range(count)]
    parts = (narrow(x, axis, start, n) for start, n in zip(itertools.accumulate([0, *lengths]), lengths, strict=False))
    return _listed([reshape(part, replaced(x.shape, axis)) if squeeze else part for part in parts], x.dtype)


def _part_at(position: Dim, lengths: Tensor, ends: Tensor) -> tuple[Expr, Expr]:
    """The start and the length of the part that a position lies in."""
    [count] = lengths.shape
    part = dims.minimum(scalar.bisect(count, lambda k: ends[k] <= position), dims.maximum(count - 1, 0))
    return ends[part] - lengths[part], lengths[part]


def _split_unevenly(x: Tensor, axis: int, lengths: Tensor) -> Ragged:
    outer, inner = dims.product(x.shape[:axis]), dims.product(x.shape[axis + 1 :])
    ends, cube = scan("add", lengths, 0), reshape(x, (outer, x.shape[axis], inner))

    def element(i: Shape) -> Expr:
        row = dims.div(i[0], inner)
        start, length = _part_at(dims.div(row, outer), lengths, ends)
        within = row - start * outer
        along = scalar.as_index(start + scalar.apply("rem", within, length), x.shape[axis])
        return cube[scalar.as_index(within / length, outer), along, dims.mod(i[0], inner)]

    row = from_dims((x.rank, *x.shape), dtype=INT32)
    shapes = generate(
        (*lengths.shape, 1 + x.rank),
        lambda i: scalar.select(scalar.equal(i[1], 1 + axis), lengths[i[0]], row[i[1]]),
        INT32,
    )
    return Ragged(generate([x.size], element, x.dtype), shapes, (*x.shape[:axis], None, *x.shape[axis + 1 :]))


@operator("ConcatFromSequence", since=11, containers=True)
def concat_from_sequence(value: Value, *, axis: int, new_axis: int = 0) -> Tensor:
    sequence = _sequence(value)
    require(dims.at_least(sequence.length, 1), "its sequence is empty")
    if isinstance(sequence, Listed):
        axis = axis_of(axis, sequence.items[0].rank + bool(new_axis))
        widened = (reshape(x, (*x.shape[:axis], 1, *x.shape[axis:])) if new_axis else x for x in sequence.items)
        return concat(list(widened), axis)
    pattern, shapes, count = _pattern(sequence), sequence.shapes, sequence.length
    axis = axis_of(axis, len(pattern) + bool(new_axis))
    uneven = not new_axis and pattern[axis] is None
    for other in (a for a, size in enumerate(pattern) if size is None and (new_axis or a != axis)):
        _check_same(narrow(shapes, 1, 1 + other, 1), f"the sizes of axis {other} differ")
    if not uneven:
        shape = _shape_at(sequence, 0, _start(sequence, 0))[1]
        whole = move_axis(reshape(sequence.values, (count, *shape)), 0, axis)
        return whole if new_axis else reshape(whole, replaced(shape, axis, count * shape[axis]))
    lengths = reshape(narrow(shapes, 1, 1 + axis, 1), (count,))
    total, shape = _shape_at(sequence, 0, reduce("add", lengths, [0]))
    before, after, ends = shape[:axis], shape[axis + 1 :], scan("add", lengths, 0)

    def element(i: Shape) -> Expr:
        start, length = _part_at(i[axis], lengths, ends)
        row = start * (dims.product(before) - 1) + length * dims.ravel(i[:axis], before) + i[axis]
        flat = row * dims.product(after) + dims.ravel(i[axis + 1 :], after)
        return sequence.values[scalar.as_index(flat, sequence.values.size)]

    return generate(replaced(shape, axis, total), element, sequence.dtype)


def _check_same(column: Tensor, message: str) -> None:
    differs = generate(column.shape, lambda i: ~scalar.equal(column[i], column[0, 0]), BOOL)
    check(differs, Check(current().blame(message)))
