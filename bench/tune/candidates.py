"""Writes one problem's kernel with each tile that could suit it."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any
from unittest import mock

from bench.tune.problems import Problem
from onnxide.compiler.describing import Launch
from onnxide.compiler.gpu_program import optimise
from onnxide.compiler.lowering import lower
from onnxide.compiler.options import Options
from onnxide.ir import dims, kernels, poly
from onnxide.ir.graph import Target
from onnxide.model.reader import read_model
from onnxide.model.source import BytesSource
from onnxide.targets import wgsl
from onnxide.targets.wgsl import attention_tiles, matmul
from onnxide.targets.wgsl.tiles import TILES, Tile, nanoseconds

_PLANES = ((1, 2), (1, 4), (1, 8), (1, 16), (1, 32), (2, 8), (4, 4), (4, 8), (8, 4), (8, 8), (16, 8), (8, 16), (16, 16))
_BLOCKS = ((1, 1), (2, 1), (4, 1), (8, 1), (4, 2), (5, 2), (6, 2), (7, 2), (8, 2), (4, 3), (6, 3))
_ATTENTION_PLANES = ((2, 32), (4, 32), (8, 32), *((down, 16) for down in (4, 6, 8, 10, 16)), (8, 8), (12, 8), (16, 8))
# For each block of results that a thread may hold, the cost model's so many best tiles are timed, beside those in use.
_PER_BLOCK = 2


def _product_tiles(kernel: kernels.Product, limits: kernels.Limits) -> list[Tile]:
    rows, depth, quads = (dims.typical(size) for size in (kernel.rows, kernel.depth, dims.ceil_div(kernel.columns, 4)))
    step = matmul.step_of(kernel)
    expected = functools.partial(nanoseconds, batch=1, rows=rows, depth=depth, quads=quads, step=step)
    by_block = []
    for block in _BLOCKS:
        tiles = []
        for (down, across), threads, staged in itertools.product(_PLANES, (128, 256), (0, 1, 2)):
            slices = threads // (down * across)
            tile = Tile(down, across, *block, slices, staged * max(16, 8 * slices))
            sensible = 0 < slices * step <= max(depth, 32) and tile.height < 2 * rows and (down >= 4 or not staged)
            if sensible and (block[0] > 1 or rows <= 16) and 16 * tile.staged_vectors <= limits.workgroup_bytes:
                tiles.append(tile)
        by_block.append(sorted(tiles, key=expected)[: _PER_BLOCK if rows > 1 else 8])
    listed = [tile for tile in TILES if tile.height < 2 * rows and 16 * tile.staged_vectors <= limits.workgroup_bytes]
    found = {*listed, *itertools.chain(*by_block)}
    best = min(map(expected, found))
    return sorted((tile for tile in found if expected(tile) < 1.5 * best), key=expected)


def _attention_tiles(kernel: kernels.Attention, limits: kernels.Limits) -> Iterator[attention_tiles.Tile]:
    depth, width = (dims.typical(size) // 4 for size in (kernel.depth, kernel.columns))
    shapes = [(1, 64), (1, 128), (1, 256)] if kernel.rows == 1 else _ATTENTION_PLANES
    for shape, queries, keys, staged in itertools.product(shapes, (1, 4), (1, 2, 4), (False, True)):
        tile = attention_tiles.Tile(*shape, queries, keys, staged)
        fits = attention_tiles.Cover(tile, depth, width).bytes <= limits.workgroup_bytes
        sensible = tile.queries <= dims.typical(kernel.rows) and (
            keys == 1 or tile.keys <= 2 * dims.typical(kernel.keys)
        )
        worthwhile = dims.typical(kernel.rows) <= 16 or (queries > 1 and keys > 1) or tile.queries == 8
        if fits and sensible and worthwhile and (staged or kernel.rows == 1):
            yield tile


def job(problem: Problem, limits: kernels.Limits, sweep: bool) -> dict[str, Any]:
    """What the page times. The first kernel has the tile that the compiler chooses."""
    with poly.compilation():
        lowered = lower(
            read_model(BytesSource(problem.model().SerializeToString())), None, Target(attention=True), Options()
        )
        # A tile is timed on all of its keys.
        with mock.patch("onnxide.compiler.gpu_program.split_long_attention", lambda _, steps, __: steps):
            scheduled = optimise(lowered, limits, Options())
        [launch] = scheduled.schedule.blocks[0]
        assert isinstance(launch, Launch)
        kernel = launch.kernel
        tiles: list[Any]
        if isinstance(kernel, kernels.Product):
            template, tiles = "matmul", _product_tiles(kernel, limits)
        else:
            assert isinstance(kernel, kernels.Attention)
            template, tiles = "attention", list(_attention_tiles(kernel, limits))
        variants = wgsl.emit(kernel, limits, {})
        with mock.patch(
            f"onnxide.targets.wgsl.{template}.tiles_for", return_value=[(1, tile) for tile in tiles * sweep]
        ):
            variants += wgsl.emit(kernel, limits, {})
        first = next(iter(lowered.feeds.values())).id
        return {
            "bytes": [scheduled.describer.layout(k).bytes for k in (*launch.reads, *launch.writes)],
            "cold": [template == "matmul" and k != first for k in launch.reads] + [False],
            "kernels": [{"name": each.name, "source": each.source, "workgroups": each.workgroups} for each in variants],
        }
