"""Chooses how a product is cut into workgroups and threads, from its shape and the device's limits."""

from typing import NamedTuple

from onnxide.ir import dims
from onnxide.ir.kernels import Limits, Product
from onnxide.ir.poly import Dim


class Tile(NamedTuple):
    """A workgroup is `down` x `across` x `slices` threads. A quad is four neighbouring columns."""

    down: int
    across: int
    rows_each: int
    quads_each: int
    slices: int  # of the depth
    depth: int = 0  # of a stage in workgroup memory, if operands are staged

    @property
    def staged(self) -> bool:
        return self.depth > 0

    @property
    def height(self) -> int:
        return self.down * self.rows_each

    @property
    def quads(self) -> int:
        return self.across * self.quads_each

    @property
    def threads(self) -> int:
        return self.down * self.across * self.slices

    @property
    def a_stride(self) -> int:
        """One vector of padding keeps neighbouring rows in different banks."""
        return self.depth // 4 + 1

    @property
    def staged_vectors(self) -> int:
        return self.height * self.a_stride + self.depth * self.quads if self.staged else 0

    def __str__(self) -> str:
        return (
            f"{self.height}x{4 * self.quads} by {self.rows_each}x{4 * self.quads_each} split {self.slices}"
            + f" staged {self.depth}" * self.staged
        )


def tiles_for(kernel: Product, step: int, limits: Limits) -> list[tuple[Dim, Tile]]:
    """(condition, tile), to be tried in order."""
    options = [
        (dims.at_least(1, kernel.rows), Tile(1, 4, 1, 1, 32)),
        (dims.at_least(64, kernel.rows), Tile(4, 4, 4, 1, 16)),
        (1, Tile(8, 8, 4, 1, 4, 32)),
    ]
    return [option for option in options if option[0] != 0]
