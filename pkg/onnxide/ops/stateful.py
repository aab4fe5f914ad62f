"""Sequence layers that carry a state of fixed size in place of a growing cache."""

from collections.abc import Sequence

from onnxide.errors import InvalidModel
from onnxide.ir import dims, scalar
from onnxide.ir.control import loop
from onnxide.ir.dtypes import BOOL, FLOAT32
from onnxide.ir.graph import Tensor
from onnxide.ir.guards import require
from onnxide.ir.pointwise import cast, combine, constant, elementwise, full, generate
from onnxide.ir.reductions import reduce
from onnxide.ir.values import dim_of
from onnxide.ir.views import concat, move_axis, narrow, refit, reshape, view
from onnxide.ops.heads import merge_heads, repeat_heads, split_heads, stretched
from onnxide.ops.registry import operator

# Whether each rule takes a decay, and whether it takes a rate.
_RULES = {"linear": (False, False), "gated": (True, False), "delta": (False, True), "gated_delta": (True, True)}


@operator("LinearAttention", since=27)
def linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past_state: Tensor | None = None,
    decay: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    chunk_size: int = 64,  # a hint, with no effect on the answer
    scale: float = 0,
    update_rule: str = "gated_delta",
    v_num_heads: int = 0,
    outputs: int,
) -> list[Tensor]:
    if _RULES.get(update_rule) != (decay is not None, beta is not None):
        raise InvalidModel(f"update_rule {update_rule!r} must be one of {list(_RULES)}, with just the inputs it uses")
    heads, readers = v_num_heads or kv_num_heads, v_num_heads or q_num_heads

    def in_heads(x: Tensor, own: int, wanted: int) -> Tensor:
        return repeat_heads(split_heads(cast(x, FLOAT32), own), wanted)

    q, v = in_heads(query, q_num_heads, readers), in_heads(value, heads, heads)
    batch, _, length, depth = q.shape
    k = refit(in_heads(key, kv_num_heads, heads), (batch, heads, length, depth), "the sizes of its keys and queries")
    v = refit(v, (*k.shape[:3], v.shape[3]), "the sizes of its values and keys")
    gates = decay and stretched(in_heads(decay, heads, heads), k.shape, "decay")
    rates = beta and split_heads(stretched(cast(beta, FLOAT32), (batch, length, heads), "beta"), heads)
    shape = (batch, heads, depth, v.shape[3])
    factor = scale or 1 / scalar.sqrt(scalar.from_dim(depth, FLOAT32))

    def step(iteration: Tensor, carried: Sequence[Tensor]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        [state], t = carried, dim_of(iteration)

        def column(x: Tensor) -> Tensor:
            return view(x, (*x.shape[:2], x.shape[3], 1), lambda i: (i[0], i[1], t, i[2]))

        if gates:
            state = elementwise(lambda s, gate: s * scalar.exp(gate), state, column(gates))
        update = move_axis(column(v), 2, 3)
        if rates:
            recalled = reduce("add", combine("mul", state, column(k)), [2])
            update = combine("mul", combine("sub", update, recalled), column(rates))
        state = elementwise(lambda s, a, b: s + a * b, state, column(k), update)
        read = reduce("add", combine("mul", repeat_heads(state, readers), column(q)), [2], keepdims=False)
        y = elementwise(lambda total: total * factor, read)
        return constant(True, BOOL), [state], [y, state] if outputs > 2 else [y]

    first = (
        refit(cast(past_state, FLOAT32), shape, "the shapes of its states") if past_state else full(shape, 0, FLOAT32)
    )
    last, ys, *history = loop(length, None, [first], step)
    ys, *history = (narrow(x, 0, 0, length) for x in (ys, *history))
    states = [last, *(move_axis(x, 0, 1) for x in history)]
    return [
        cast(merge_heads(move_axis(ys, 0, 2)), query.dtype),
        *(cast(x, (past_state or query).dtype) for x in states),
    ]


@operator("CausalConvWithState", since=27)
def causal_conv_with_state(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    past_state: Tensor | None = None,
    *,
    activation: str = "none",
    dilation: int = 1,
) -> list[Tensor]:
    if (x.rank, weight.rank) != (3, 3) or dilation < 1 or activation not in ("none", "silu", "swish"):
        raise InvalidModel(f"it cannot convolve {x} with {weight}, dilation {dilation} and activation {activation!r}")
    (batch, channels, length), taps = x.shape, weight.shape[2]
    require(dims.at_least(taps, 1), "its kernel is empty")
    weight = refit(weight, (channels, 1, taps), "the sizes of its weights and channels")
    shape = (batch, channels, (taps - 1) * dilation)
    whole = concat(
        [refit(past_state, shape, "the shapes of its states") if past_state else full(shape, 0, x.dtype), x], 2
    )
    terms = generate((*x.shape, taps), lambda i: whole[*i[:2], i[2] + i[3] * dilation] * weight[i[1], 0, i[3]], x.dtype)
    y = reduce("add", terms, [3], keepdims=False)
    y = combine("add", y, reshape(bias, (channels, 1))) if bias else y
    y = y if activation == "none" else elementwise(lambda z: z * scalar.sigmoid(z), y)
    return [y, narrow(whole, 2, length, shape[2])]
