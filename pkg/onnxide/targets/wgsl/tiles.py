"""Chooses how a product is cut into workgroups and threads, from its shape and the device's limits."""

import functools
import itertools
import math
from dataclasses import dataclass

from onnxide.ir import dims
from onnxide.ir.kernels import Limits, Product
from onnxide.ir.poly import Dim


@dataclass(frozen=True)
class Tile:
    """A workgroup is `down` x `across` x `slices` threads. A quad is four neighbouring columns."""

    down: int
    across: int
    rows_each: int
    quads_each: int
    slices: int  # of the depth
    depth: int = 0  # of a stage in workgroup memory, if operands are staged

    @functools.cached_property
    def staged(self) -> bool:
        return self.depth > 0

    @functools.cached_property
    def height(self) -> int:
        return self.down * self.rows_each

    @functools.cached_property
    def quads(self) -> int:
        return self.across * self.quads_each

    @functools.cached_property
    def threads(self) -> int:
        return self.down * self.across * self.slices

    @functools.cached_property
    def turned(self) -> bool:
        """Whether a staged vector of A is one depth of four rows, so that a thread with many cells holds fewer."""
        return self.staged and self.rows_each % 4 == 0 and self.rows_each * self.quads_each >= 12

    @functools.cached_property
    def rows_a_line(self) -> int:
        return 4 if self.turned else 1

    @functools.cached_property
    def a_stride(self) -> int:
        """One vector of padding keeps neighbouring lines in different banks."""
        return self.depth // 4 * self.rows_a_line + 1

    @functools.cached_property
    def a_vectors(self) -> int:
        return self.height // self.rows_a_line * self.a_stride

    @functools.cached_property
    def staged_vectors(self) -> int:
        return self.a_vectors + self.depth * self.quads if self.staged else 0

    @functools.cached_property
    def partial_sums(self) -> int:
        """How many one thread adds up for a result. Many slices are first added into fewer, by threads with no cell."""
        parts = min(self.slices // (self.rows_each * self.quads_each), 8)
        return parts if self.slices >= 32 and parts in (4, 8) else self.slices

    def __str__(self) -> str:
        return (
            f"{self.height}x{4 * self.quads} by {self.rows_each}x{4 * self.quads_each} split {self.slices}"
            + f" staged {self.depth}" * self.staged
        )


# Picked from the tiles that `python -m bench.tune` times, to cover its shapes with few shaders.
TILES = (
    Tile(1, 2, 1, 1, 128),
    Tile(1, 2, 1, 1, 64),
    Tile(1, 2, 4, 1, 64),
    Tile(1, 4, 2, 1, 64),
    Tile(1, 8, 1, 1, 16),
    Tile(1, 2, 8, 1, 64),
    Tile(1, 4, 8, 1, 32),
    Tile(4, 4, 2, 1, 8, 128),
    Tile(4, 8, 2, 1, 4, 64),
    Tile(4, 4, 4, 1, 16, 256),
    Tile(4, 8, 4, 1, 4, 64),
    Tile(4, 8, 4, 1, 8, 128),
    Tile(4, 4, 6, 2, 8, 64),
    Tile(4, 4, 6, 2, 16, 128),
    Tile(4, 8, 8, 1, 8, 128),
    Tile(16, 8, 2, 1, 1, 32),
    Tile(4, 8, 5, 2, 8, 128),
    Tile(4, 8, 6, 2, 8, 128),
    Tile(8, 8, 4, 2, 4, 64),
    Tile(8, 16, 4, 1, 1, 32),
    Tile(8, 8, 4, 3, 4, 64),
    Tile(8, 8, 6, 2, 2, 32),
    Tile(8, 16, 4, 2, 1, 16),
    Tile(8, 8, 6, 3, 4, 64),
    Tile(8, 16, 8, 2, 1, 16),
    Tile(16, 16, 6, 2, 1, 32),
    Tile(16, 16, 8, 2, 1, 32),
    Tile(16, 16, 6, 3, 1, 32),
    Tile(8, 16, 12, 2, 1, 16),
    Tile(16, 8, 8, 3, 1, 16),
    Tile(1, 8, 6, 3, 32),
    Tile(8, 8, 5, 2, 4, 64),
    Tile(8, 4, 4, 3, 4, 64),
    Tile(8, 4, 5, 2, 8, 128),
)
# WebGPU does not tell how many cores a GPU has. This is the count of the H100 that the model was fitted on.
CORES = 132
# A symbolic number of rows gets the best tile for each of these, up to halfway to the next.
ROW_COUNTS = (1, 4, 16, 48, 128, 384, 1024, 4096)
# Each further tile is a shader to compile when its size first comes, so it must gain this much.
WORTH_A_VARIANT = 1.05


def _ceil(a: int, b: int) -> int:
    return -(-a // b)


def window_loads(kernel: Product) -> int:
    """The loads of A's hook, if it makes more than a few, as one that sums over a window does."""
    return len(kernel.a.loads) if len(kernel.a.loads) > 4 else 0


def nanoseconds(tile: Tile, batch: int, rows: int, depth: int, quads: int, step: int, loads: int = 0) -> float:
    """The time of the busiest core, with weights fitted to `bench.tune` on an H100."""
    workgroups = _ceil(batch * _ceil(rows, tile.height) * _ceil(quads, tile.quads), CORES)
    cells, stage = tile.rows_each * tile.quads_each, tile.depth or step * tile.slices
    turns = _ceil(depth, stage)
    own_depth = turns * stage / tile.slices
    a_loads, b_loads = own_depth * tile.rows_each / 4, own_depth * tile.quads_each
    # The work of one thread, and the vectors that it holds between loading and use.
    work = 0.398 * own_depth * cells + 17.3 * cells / tile.slices + 10.2 * cells * (tile.slices > 1) + 8.88 * turns
    if tile.staged:
        work += 0.406 * (a_loads + b_loads) + 6.44 * a_loads / tile.across + 3.2 * b_loads / tile.down
        held = tile.staged_vectors / tile.threads
    else:
        work += (2.75 if step > 4 else 5.51) * b_loads
        held = tile.quads_each * step
    work += 3.2 * loads * a_loads / (tile.across if tile.staged else 1)
    work *= 0.96 if tile.turned else 1
    registers = min(40 + 4 * (cells + tile.rows_each / tile.rows_a_line) + 6 * held, 255)
    resident = min(65536 / (tile.threads * registers), 2048 / tile.threads, 14500 / (tile.staged_vectors + 64))
    additions = tile.partial_sums + tile.slices // tile.partial_sums - 1
    one_workgroup = 4.66 * work + 9.96 * additions + 81.3 * turns * (not tile.staged)
    waves = _ceil(workgroups, max(int(resident), 1))
    return 3830 + math.hypot(workgroups * tile.threads / 32 * work, waves * one_workgroup)


@functools.lru_cache(maxsize=1024)
def _times(
    batch: int, rows: int, depth: int, quads: int, step: int, loads: int, workgroup_bytes: int
) -> dict[Tile, float]:
    # Outside what was measured: a tile far taller than the result, or one row a workgroup for many rows.
    return {
        tile: nanoseconds(tile, batch, rows, depth, quads, step, loads)
        for tile in TILES
        if tile.height <= 2 * rows and (tile.height > 1 or rows < 4)
        if 16 * tile.staged_vectors <= workgroup_bytes
    }


def tiles_for(kernel: Product, step: int, limits: Limits) -> list[tuple[Dim, Tile]]:
    """(condition, tile), to be tried in order."""
    batch, depth, quads = map(dims.typical, (kernel.batch, kernel.depth, dims.ceil_div(kernel.columns, 4)))
    if kernel.prelude:  # a workgroup has one row
        times = _times(batch, 1, depth, quads, step, 0, limits.workgroup_bytes)
        return [(1, min((tile for tile in times if tile.height == 1), key=times.__getitem__))]
    counts = (max(kernel.rows, 1),) if isinstance(kernel.rows, int) else ROW_COUNTS
    # For each run of counts: the tiles that are nearly the best at all of them, and the product of their handicaps.
    runs: list[tuple[Dim, dict[Tile, float]]] = []
    for rows, following in itertools.zip_longest(counts, counts[1:]):
        times = _times(batch, rows, depth, quads, step, window_loads(kernel), limits.workgroup_bytes)
        best = min(times.values())
        good = {tile: time / best for tile, time in times.items() if time < WORTH_A_VARIANT * best}
        if runs and (shared := {tile: good[tile] * so_far for tile, so_far in runs[-1][1].items() if tile in good}):
            good, _ = shared, runs.pop()
        runs.append((dims.at_least(math.isqrt(rows * following), kernel.rows) if following else 1, good))
    return [(when, min(good, key=good.__getitem__)) for when, good in runs if when != 0]
