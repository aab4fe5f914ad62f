"""Writes out a group as a kernel description: members inlined, and every other tensor a load at a flat offset."""

from dataclasses import replace
from typing import NamedTuple

from onnxide.compiler.attention_hooks import lightened
from onnxide.compiler.caches import Cache
from onnxide.compiler.fusion import Group, hook_indices, score_parts
from onnxide.compiler.layout import Layout, order_like, permuted, row_major, stride
from onnxide.ir import dims, kernels, scalar
from onnxide.ir.bounds import below
from onnxide.ir.dtypes import DType
from onnxide.ir.graph import Graph, Tensor
from onnxide.ir.kernels import Store, accumulated
from onnxide.ir.poly import Atom, Dim, Shape
from onnxide.ir.products import OF_BYTES
from onnxide.ir.scalar import Expr
from onnxide.ir.views import replaced


class Launch(NamedTuple):
    kernel: kernels.Kernel
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    members: tuple[int, ...]
    when: Dim = 1  # the condition under which it runs


class Describer:
    """Groups must come in the order of execution, as each result's layout follows those of its inputs."""

    def __init__(self, graph: Graph, exposed: set[int], caches: dict[int, Cache], layout: str | None) -> None:
        self._preferred = layout
        self._graph, self._exposed, self._caches = graph, exposed, caches
        self._layouts: dict[int, Layout] = {}
        # For the root of a template or of rows: its axes, in the order in which the kernel's variables run over them.
        self.walks: dict[int, tuple[int, ...]] = {}
        self._members: set[int] = set()
        self._reads: dict[int, int] = {}
        self._computed: dict[int, Expr] = {}
        self._paired: Tensor | None = None
        self._values: dict[tuple[int, Shape], Expr] = {}

    def layout(self, k: int) -> Layout:
        return self._layouts.get(k) or row_major(self._graph.tensors[k])

    def launch(self, groups: list[Group]) -> Launch:
        """Several groups share a kernel only if all are pointwise over one shape."""
        first = groups[0]
        self._members = {k for group in groups for k in group.members}
        self._reads, self._values, self._paired = {}, {}, None
        heavy = [first.template] if first.template else first.reductions
        self._computed = {x.id: accumulated(number, x.dtype) for number, x in enumerate(heavy)}
        kernel = (
            self._template(first)
            if first.template
            else self._rows(first)
            if first.reductions
            else self._pointwise(groups)
        )
        writes = tuple(group.root.id for group in groups)
        if first.tally:
            kernel, writes = replace(kernel, tallies=True), (*writes, first.tally.id)
            self._members.add(first.tally.id)
        return Launch(kernel, tuple(self._reads), writes, tuple(sorted(self._members)))

    def clear(self, tensors: list[Tensor]) -> Launch:
        """Fills tensors of one size with zeros."""
        ids, count = tuple(x.id for x in tensors), tensors[0].size
        stores = tuple(Store(x.dtype, dims.variable("element", count), scalar.const(0, x.dtype)) for x in tensors)
        return Launch(kernels.Pointwise((), stores, count), (), ids, ids)

    def scatter(self, group: Group) -> list[Launch]:
        """One launch copies the base, and the next updates it."""
        x, launches = group.root, list[Launch]()
        base, positions, updates = x.inputs
        self._members, self._computed, self._paired = group.members, {}, None
        for k in (base, updates):
            self._reads, self._values = {}, {}
            [count] = self._graph.tensors[k].shape
            index = (dims.variable("element", count),)
            kernel: kernels.Kernel
            if not launches:
                stores = (Store(x.dtype, index[0], self._element(k, index)),)
                kernel = kernels.Pointwise(self._read_types(), stores, count)
            else:
                stores = (Store(x.dtype, scalar.as_index(self._element(positions, index)), self._element(k, index)),)
                kernel = kernels.Scatter(self._read_types(), stores, count, x.size, x.params)
            launches.append(Launch(kernel, tuple(self._reads), (x.id,), tuple(sorted(group.members))))
        return launches

    def _value(self, k: int, dtype: DType, index: Shape) -> Expr:
        if self._paired and k == self._paired.id:
            return accumulated(int(not dims.divides(2, dims.ravel(index, self._paired.shape))), dtype)
        found = self._computed.get(k, self._values.get((k, index)))
        if found is None:
            x = self._graph.tensors[k]
            if k not in self._members:
                layout = self.layout(k)
                offset = layout.offset(index)
                # A second entry marks an offset that a select may send out of range.
                at = (offset,) if below(offset, layout.size) or all(map(below, index, x.shape)) else (offset, 0)
                found = scalar.load(self._reads.setdefault(k, len(self._reads)), dtype, at)
            else:
                found = scalar.Rewriter(dims.binding(dims.axes(x.shape), index), self._value)(x.expr)
            self._values[k, index] = found
        return found

    def _element(self, k: int, index: Shape) -> Expr:
        return self._value(k, self._graph.tensors[k].dtype.wide, index)

    def _result(self, group: Group, index: Shape) -> Expr:
        return self._element(group.root.inputs[0] if group.root.kind == "append" else group.root.id, index)

    def _store(self, group: Group, order: tuple[int, ...], index: Shape) -> Store:
        root, at = group.root, index
        if root.id in self._caches:
            cache, axis = self._caches[root.id], root.rank - 2
            layout = row_major(root)._replace(shape=replaced(root.shape, axis, cache.capacity))
            at = replaced(index, axis, cache.past + index[axis])
        elif root.id in self._exposed or root.static:
            layout = row_major(root)
        else:
            layout = Layout(root.dtype.wide, root.shape, self._preferred_order(group) or order)
        self._layouts[root.id] = layout
        return Store(layout.dtype, layout.offset(at), self._result(group, index))

    def _preferred_order(self, group: Group) -> tuple[int, ...] | None:
        """The layout that the session asks for, if the group is a convolution."""
        if not self._preferred or group.root.rank < 3:
            return None
        heavy = [group.template] if group.template else group.reductions
        if not any(x.origin >= 0 and "Conv" in self._graph.origins[x.origin][1] for x in heavy):
            return None
        spatial = range(2, group.root.rank)
        return (0, 1, *spatial) if self._preferred == "NCHW" else (0, *spatial, 1)

    def _read_types(self) -> tuple[DType, ...]:
        return tuple(self.layout(k).dtype for k in self._reads)

    def _main_offset(self, expr: Expr) -> Dim:
        """That of the load from the largest tensor that is not a weight, if there is one."""
        tensors = [self._graph.tensors[k] for k in self._reads]

        def weight(load: Expr) -> tuple[bool, int]:
            return not tensors[load.data[0]].static, dims.typical(tensors[load.data[0]].size)

        offset: Dim = max(expr.loads, key=weight).data[1][0] if expr.loads else 0
        return offset

    def _loop_order(self, group: Group, expr: Expr) -> tuple[int, ...]:
        if group.root.id in self._exposed or group.root.static:
            return tuple(range(len(group.shape)))
        return order_like(self._main_offset(expr), dims.axes(group.shape))

    def _pointwise(self, groups: list[Group]) -> kernels.Pointwise:
        shape, count = groups[0].shape, dims.product(groups[0].shape)
        order = self._loop_order(groups[0], self._result(groups[0], dims.axes(shape)))
        index = _index_at(dims.variable("element", count), shape, order)
        stores = tuple(self._store(group, order, index) for group in groups)
        return kernels.Pointwise(self._read_types(), stores, count)

    def _rows(self, group: Group) -> kernels.Rows:
        assert group.row
        row, axes = group.row, dims.axes(group.shape)
        sample = self._element(group.reductions[0].inputs[0], row.at)
        order, main = self._loop_order(group, sample), self._main_offset(sample)
        reduced = permuted(row.axes, order_like(main, permuted(row.at, row.axes)))
        # The root's axes that run along the row, if it has a value for each column.
        along = tuple(axes.index(i) for i in permuted(row.at, reduced) if i != 0 and i in axes)
        kept, stores_columns = tuple(axis for axis in order if axis not in along), bool(along)
        self.walks[group.root.id] = kept + along
        rows, columns = dims.product(permuted(group.shape, kept)), dims.product(permuted(row.shape, reduced))
        mapping: dict[Atom, Dim] = dims.binding(
            permuted(axes, kept), dims.unravel(dims.variable("row", rows), permuted(group.shape, kept))
        )
        mapping |= dims.binding(
            permuted(row.at, reduced), dims.unravel(dims.variable("column", columns), permuted(row.shape, reduced))
        )
        flat = scalar.Rewriter(mapping)
        reductions = tuple((x.params.op, flat(self._element(x.inputs[0], row.at))) for x in group.reductions)
        dtype, offset, value = self._store(group, order, axes)
        steps = [
            [stride(main, i) for i in index if i != 0] for index in (permuted(axes, kept), permuted(row.at, reduced))
        ]
        adjacent = all(steps) and 0 < steps[0][-1] < steps[1][-1]
        stores = (Store(dtype, flat.dim(offset), flat(value)),)
        return kernels.Rows(self._read_types(), stores, rows, columns, reductions, stores_columns, adjacent)

    def _template(self, group: Group) -> kernels.Template:
        x = group.template
        assert x
        indices = hook_indices(self._graph, x)
        count = {"scan": 1, "matmul": 2, "attention": 3}[x.kind]
        operands = [self._element(k, index) for k, index in zip(x.inputs[:count], indices.values(), strict=False)]
        position = dims.ravel(indices["result"], x.shape)
        if group.paired:
            pairs = dims.div(x.shape[-1], 2)
            position = dims.ravel((*indices["result"][:-1], dims.variable("column", pairs)), (*x.shape[:-1], pairs))
            self._paired = x
        index = _index_at(position, group.shape, group.order)
        self.walks[group.root.id] = group.order
        stores = (self._store(group, group.order, index),)
        if x.kind == "scan":
            return kernels.Scan(
                self._read_types(), stores, 1, dims.product(x.shape[:-1]), x.shape[-1], x.params, *operands
            )
        first, second = (self._graph.tensors[k] for k in x.inputs[:2])
        batch, rows, columns, depth = dims.product(x.shape[:-2]), x.shape[-2], x.shape[-1], first.shape[-1]
        if x.kind == "matmul":
            (a, b), of_bytes = operands, x.params == OF_BYTES
            return kernels.Product(
                self._read_types(), stores, batch, rows, columns, depth, a, b, group.paired, of_bytes=of_bytes
            )
        mapping, *parts = score_parts(self._graph, x)
        query, key, value, score, visible = *operands, *map(scalar.Rewriter(mapping, self._value), parts)
        hooks = query, key, value, score, visible, x.params.zero_if_nan
        keys = second.shape[-2]
        return lightened(kernels.Attention(self._read_types(), stores, batch, rows, columns, keys, depth, *hooks))


def _index_at(position: Dim, shape: Shape, order: tuple[int, ...]) -> Shape:
    """The index of the element that comes at this position when the axes are walked in this order."""
    walked = dims.unravel(position, permuted(shape, order))
    return tuple(walked[order.index(axis)] for axis in range(len(shape)))
