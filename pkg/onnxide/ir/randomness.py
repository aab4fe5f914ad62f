"""Random numbers from a counter: an element is the Threefry hash of its position, so threads share no state.

The key is a node's seed and a number that a "draw" step gives each time that it runs.
"""

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from onnxide.ir import dims, scalar
from onnxide.ir.dtypes import BOOL, FLOAT32, UINT32
from onnxide.ir.graph import Tensor, current
from onnxide.ir.poly import Dim, Shape
from onnxide.ir.scalar import Expr

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = 0x1BD11BDA
ROUNDS = 13  # the fewest that pass BigCrush


class Draw(NamedTuple):
    symbol: Dim
    # If there is one, the symbol counts this node's draws in the session. Otherwise it is 31 random bits.
    stream: int | None


def threefry(counter: Sequence[Expr], key: Sequence[Expr], rounds: int = ROUNDS) -> tuple[Expr, Expr]:
    """Threefry-2x32, over pairs of uint32."""
    keys = (*key, key[0] ^ key[1] ^ _PARITY)
    a, b = counter[0] + keys[0], counter[1] + keys[1]
    for done in range(1, rounds + 1):
        bits = _ROTATIONS[(done - 1) % 8]
        a = a + b
        b = ((b << bits) | (b >> (32 - bits))) ^ a
        if done % 4 == 0:
            a, b = a + keys[done // 4 % 3], b + (keys[(done // 4 + 1) % 3] + done // 4)
    return a, b


def uniform_pairs(shape: Shape, seed: float | None) -> Callable[[Shape], tuple[Expr, Expr]]:
    """Gives for each index two independent float32 values in (0, 1), which are new in each run."""
    graph = current()
    symbol = graph.late_symbol()
    graph.add(Tensor("draw", BOOL, (), params=Draw(symbol, None if seed is None else graph.origin)))
    # Behind a load, so that a tiny result is not spelled out element by element.
    drawn = graph.pure("generate", UINT32, (), (), scalar.from_dim(symbol, UINT32), varies=True)
    seed_words = [scalar.const(word, UINT32) for word in struct.unpack("<II", struct.pack("<d", seed or 0))]

    def pair(index: Shape) -> tuple[Expr, Expr]:
        words = threefry((scalar.from_dim(dims.ravel(index, shape), UINT32), drawn[()]), seed_words)
        first, second = (scalar.cast((word >> 8) | 1, FLOAT32) * 2.0**-24 for word in words)
        return first, second

    return pair
