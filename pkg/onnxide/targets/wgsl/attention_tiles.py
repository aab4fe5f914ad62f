"""Chooses how attention is cut into workgroups and threads, by what `python -m bench.tune` measures."""

from typing import NamedTuple

from onnxide.ir import dims
from onnxide.ir.kernels import Attention, Limits
from onnxide.ir.poly import Dim


class Tile(NamedTuple):
    """A workgroup is `down` x `across` threads."""

    down: int
    across: int
    queries_each: int
    keys_each: int
    staged: bool

    @property
    def queries(self) -> int:
        return self.down * self.queries_each

    @property
    def keys(self) -> int:
        return self.across * self.keys_each

    @property
    def threads(self) -> int:
        return self.down * self.across

    @property
    def gatherers(self) -> int:
        """The threads that take the first of two steps in combining a value across a wide team."""
        return 8 if self.across > 16 else 0

    @property
    def partial_stride(self) -> int:
        return self.across + self.gatherers + 1

    def __str__(self) -> str:
        return f"{self.queries}x{self.keys} by {self.queries_each}x{self.keys_each}" + " staged" * self.staged


class Cover(NamedTuple):
    """How a tile covers the head sizes, which are counted in quads of features."""

    tile: Tile
    depth: int
    width: int

    @property
    def lanes(self) -> int:
        """Threads of one query that share out a value's quads. Any further threads split the keys."""
        return min(self.tile.across, 1 << (self.width - 1).bit_length())

    @property
    def splits(self) -> int:
        return self.tile.across // self.lanes

    @property
    def stage(self) -> int:
        staged = self.tile.keys * (max(self.depth, self.width) + 1) if self.tile.staged else 0
        return max(staged, self.tile.threads * self.tile.queries_each if self.splits > 1 else 1)

    @property
    def query_stride(self) -> int:
        return self.tile.queries_each * self.depth + 1

    @property
    def bytes(self) -> int:
        """WebGPU rounds each array up to 16 bytes."""
        tile = self.tile
        floats = (tile.queries * (tile.keys + 1), tile.queries * tile.partial_stride)
        return 16 * (self.stage + tile.down * self.query_stride + sum(-(-count // 4) for count in floats))


def tiles_for(kernel: Attention, depth: int, width: int, limits: Limits) -> list[tuple[Dim, Tile]]:
    """(condition, tile), to be tried in order. The more queries there are, the more a workgroup takes."""

    def first_fitting(*tiles: Tile) -> Tile:
        return next(tile for tile in tiles if Cover(tile, depth, width).bytes <= limits.workgroup_bytes)

    queries = kernel.batch * kernel.rows
    decoding = first_fitting(Tile(1, 128, 1, 1, True), Tile(1, 64, 1, 1, True), Tile(1, 128, 1, 2, False))
    few = first_fitting(Tile(8, 16, 1, 2, True), Tile(4, 16, 1, 2, False))
    by_head_size = Tile(8, 16, 4, 2, True) if max(depth, width) > 16 else Tile(6, 16, 4, 4, True)
    many = first_fitting(by_head_size, Tile(4, 16, 4, 2, True), Tile(4, 16, 4, 1, True), few)
    some = first_fitting(Tile(4, 32, 4, 2, True), many)
    most = first_fitting(Tile(16, 8, 4, 4, True), Tile(16, 8, 4, 2, True), many)
    if kernel.partial:
        return [(1, most if isinstance(kernel.rows, int) and kernel.rows > 2 else decoding)]
    ladder = [(512, few), (2048, some), (16384, many)]
    options = [
        (dims.at_least(2, kernel.rows), decoding),
        *((dims.at_least(top, queries), tile) for top, tile in ladder),
        (1, most),
    ]
    options = [option for option in options if option[0] != 0]
    options = options[: [when for when, _ in options].index(1) + 1]
    return [
        option
        for option, later in zip(options, [*options[1:], None], strict=True)
        if not later or later[1] != option[1]
    ]
