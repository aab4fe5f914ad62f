"""Branches and loops over any values, made of those over tensors.

A value's form is first taken from where it is first seen. When another arm or the loop's body shows that form to be
too narrow, the step is traced again with one that fits both.
"""

from collections.abc import Callable, Sequence

from onnxide.errors import InvalidModel, Unsupported
from onnxide.ir import control
from onnxide.ir.containers import Value
from onnxide.ir.forms import Form, flattened, form_of, join, rebuilt
from onnxide.ir.graph import Tensor, current
from onnxide.ir.guards import is_late, literal
from onnxide.ir.poly import Dim
from onnxide.ir.values import dim_of
from onnxide.ir.views import concat, reshape

Iteration = tuple[Tensor, Sequence[Value], Sequence[Tensor]]  # whether to go on, carried, scanned
Body = Callable[[Dim, Sequence[Value]], Iteration]
MOST_UNROLLED = 64


class _Retrace(Exception):
    def __init__(self, error: Exception | None = None) -> None:
        self.error = error  # carried past `control.branch`, which would blame just one arm


class _Passage:
    """The forms in which one step passes its values."""

    def __init__(self) -> None:
        self._earlier = set(current().late_symbols)
        self._forms: list[Form] | None = None

    def flatten(self, values: Sequence[Value]) -> list[Tensor]:
        seen = [form_of(value, lambda size: not control.born_after(size, self._earlier)) for value in values]
        old = self._forms = seen if self._forms is None else self._forms
        try:
            if len(seen) != len(old):
                raise InvalidModel(f"its branches give {len(old)} and {len(seen)} values")
            self._forms = list(map(join, old, seen))
        except (InvalidModel, Unsupported) as error:
            raise _Retrace(error) from None
        if self._forms != old:
            raise _Retrace
        return [x for value, form in zip(values, old, strict=True) for x in flattened(value, form)]

    def rebuild(self, tensors: Sequence[Tensor]) -> list[Value]:
        """Tensors beyond those of the values follow as they are."""
        rest = iter(tensors)
        return [*(rebuilt(form, rest) for form in self._forms or ()), *rest]

    def settle(self, trace: Callable[[], Sequence[Tensor]]) -> list[Value]:
        while True:
            try:
                return self.rebuild(trace())
            except _Retrace as retrace:
                if retrace.error:
                    raise retrace.error from None


def branch(
    flag: Tensor, if_true: Callable[[], Sequence[Value]], if_false: Callable[[], Sequence[Value]]
) -> list[Value]:
    known = control.settled(flag)
    if known is not None:
        return list(if_true() if known else if_false())
    passage = _Passage()
    return passage.settle(
        lambda: control.branch(flag, lambda: passage.flatten(if_true()), lambda: passage.flatten(if_false()))
    )


def loop(trips: Dim | None, flag: Tensor | None, initial: Sequence[Value], body: Body) -> list[Value]:
    """Returns the carried values, then the stacks."""
    passage = _Passage()

    def step(iteration: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor], Sequence[Tensor]]:
        go_on, carried, scanned = body(dim_of(iteration), passage.rebuild(state))
        return go_on, passage.flatten(carried), scanned

    try:
        return passage.settle(lambda: control.loop(trips, flag, passage.flatten(initial), step))
    except Unsupported:  # such as a rank or an axis that changes from one iteration to the next
        unrolled = _unrolled(trips, flag, initial, body)
        if unrolled is None:
            raise
        return unrolled


def _unrolled(trips: Dim | None, flag: Tensor | None, carried: Sequence[Value], body: Body) -> list[Value] | None:
    """The loop as straight code, if the feeds tell how long it runs and that is not long."""
    if trips is not None and is_late(trips):
        return None
    rows: list[Sequence[Tensor]] = []
    while trips is None or len(rows) < literal(trips):
        going = True if flag is None else control.settled(flag)
        if going is None or (going and len(rows) == MOST_UNROLLED):
            return None
        if not going:
            break
        flag, carried, scanned = body(len(rows), carried)
        rows.append([reshape(x, (1, *x.shape)) for x in scanned])
    return [*carried, *(concat(column, 0) for column in zip(*rows, strict=True))]
