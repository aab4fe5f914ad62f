"""NonMaxSuppression. With the boxes in order of score, each step keeps the first open box of every class and drops
those that overlap it."""

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import BOOL, FLOAT32, INT32, INT64
from onnxide.ir.graph import Tensor, current
from onnxide.ir.pointwise import cast, constant, elementwise, generate
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.reductions import reduce
from onnxide.ir.scalar import Expr, exact_quotient
from onnxide.ir.sorting import argsort
from onnxide.ir.values import Check, check, dim_of
from onnxide.ir.views import refit, reshape
from onnxide.ops.attributes import one_of
from onnxide.ops.indexing import compacted, take_along
from onnxide.ops.iteration import State, repeat, repeat_while
from onnxide.ops.registry import operator

DROPPED, OPEN, KEPT = range(3)
# Asking whether any box is still open takes a read-back, which costs about as much as this many steps.
STEPS_A_ROUND = 32


def _corners(boxes: Tensor, order: Tensor, centred: bool) -> Tensor:
    """[batch, class, rank, axis, lower or upper]."""

    def element(i: Shape) -> Expr:
        box = (i[0], scalar.as_index(order[i[:3]], boxes.shape[1]))
        a, b = boxes[*box, i[3]], boxes[*box, i[3] + 2]
        low, high = (a - b * 0.5, a + b * 0.5) if centred else (scalar.minimum(a, b), scalar.maximum(a, b))
        return scalar.select(scalar.equal(i[4], 0), low, high)

    return generate((*order.shape, 2, 2), element, boxes.dtype)


def _overlaps(corners: Tensor, one: Shape, other: Shape, threshold: Expr) -> Expr:
    def area(box: Shape) -> Expr:
        return (corners[*box, 0, 1] - corners[*box, 0, 0]) * (corners[*box, 1, 1] - corners[*box, 1, 0])

    height, width = (
        scalar.minimum(corners[*one, axis, 1], corners[*other, axis, 1])
        - scalar.maximum(corners[*one, axis, 0], corners[*other, axis, 0])
        for axis in (0, 1)
    )
    shared = height * width
    return (height > 0) & (width > 0) & (exact_quotient(shared, area(one) + area(other) - shared) > threshold)


def _suppress(states: Tensor, corners: Tensor, limit: Dim, threshold: Tensor) -> Tensor:
    count = states.shape[2]

    def first_open(now: Tensor) -> Tensor:
        ranks = generate(now.shape, lambda i: scalar.select(scalar.equal(now[i], OPEN), i[2], count), INT32)
        return reduce("min", ranks, [2])

    def step(_: Dim, carried: State) -> State:
        now, first = carried[0], first_open(carried[0])

        def element(i: Shape) -> Expr:
            best = first[*i[:2], 0]
            beaten = _overlaps(corners, i, (*i[:2], scalar.as_index(best, count)), threshold[()])
            fate = scalar.select(scalar.equal(best, i[2]), KEPT, scalar.select(beaten, DROPPED, OPEN))
            return scalar.select(scalar.equal(now[i], OPEN), fate, now[i])

        return [generate(now.shape, element, INT32)]

    def round_of_steps(number: Dim, carried: State) -> tuple[Tensor, State]:
        [now] = repeat(dims.minimum(limit - number * STEPS_A_ROUND, STEPS_A_ROUND), carried, step)
        return elementwise(lambda rank: rank < count, reduce("min", first_open(now), [0, 1]), dtype=BOOL), [now]

    return repeat_while(dims.ceil_div(limit, STEPS_A_ROUND), [states], round_of_steps)[0]


@operator("NonMaxSuppression", since=10)
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    most: Tensor | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    one_of("center_point_box", center_point_box, (0, 1))
    if scores.rank != 3:
        raise InvalidModel(f"its scores must be [batch, class, box], not {scores}")
    boxes = refit(boxes, (scores.shape[0], scores.shape[2], 4), "the shapes of its boxes and of a box for each score")
    limit = dims.clamp(dim_of(most), 0, scores.shape[2]) if most else 0
    threshold = reshape(iou_threshold, ()) if iou_threshold else constant(0, FLOAT32)
    wrong = elementwise(lambda iou: (iou < 0) | (iou > 1), threshold, dtype=BOOL)
    check(wrong, Check(current().blame("its iou_threshold must lie in [0, 1]")))
    order = argsort(scores, 2, descending=True)
    ranked = take_along(scores, order, 2)

    def initial(i: Shape) -> Expr:
        passes = ranked[i] > reshape(score_threshold, ())[()] if score_threshold else scalar.const(True, BOOL)
        return scalar.select(passes, OPEN, DROPPED)

    corners = _corners(boxes, order, bool(center_point_box))
    states = _suppress(generate(order.shape, initial, INT32), corners, limit, threshold)
    kept = compacted(reshape(elementwise(lambda state: scalar.equal(state, KEPT), states, dtype=BOOL), [states.size]))

    def element(i: Shape) -> Expr:
        at = dims.unravel(scalar.as_index(kept[i[0]], states.size), states.shape)
        return scalar.select(scalar.equal(i[1], 2), order[at], at[0] + i[1] * (at[1] - at[0]))

    return cast(generate((kept.size, 3), element, INT32), INT64)
