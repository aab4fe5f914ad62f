"""Writes one problem's kernel with each tile that could suit it."""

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
from onnxide.targets.wgsl.tiles import Tile

_PLANES = ((1, 2), (1, 4), (1, 8), (1, 16), (1, 32), (2, 8), (4, 4), (4, 8), (8, 4), (8, 8), (16, 8), (8, 16), (16, 16))
_BLOCKS = ((1, 1), (2, 1), (4, 1), (8, 1), (4, 2), (8, 2))


def _product_tiles(kernel: kernels.Product, limits: kernels.Limits) -> Iterator[Tile]:
    rows, depth, quads = (dims.typical(size) for size in (kernel.rows, kernel.depth, dims.ceil_div(kernel.columns, 4)))
    step = matmul.step_of(kernel)
    for (down, across), block, threads, staged in itertools.product(_PLANES, _BLOCKS, (64, 128, 256), (0, 1, 2)):
        slices = threads // (down * across)
        tile = Tile(down, across, *block, slices, staged * max(16, 8 * slices))
        if (
            not slices
            or (threads == 64 and slices > 1 and rows > 1)
            or (block[0] == 1 and rows > 16)
            or slices * step > depth
            or 16 * tile.staged_vectors > limits.workgroup_bytes
        ):
            continue
        grid = -(-rows // tile.height), -(-quads // tile.quads)
        workgroups, padded = grid[0] * grid[1], grid[0] * tile.height * grid[1] * tile.quads
        lopsided = rows > 1 and (across > 16 or tile.height < min(rows, 8) or (down == 1 and across < 8))
        too_fine = (
            workgroups * threads > 2**17 and block[0] * block[1] < 8 and rows > 1 and (slices > 1 or block[0] < 4)
        )
        needless_split = slices > 2 and workgroups > 1100
        if (
            padded < 1.4 * rows * quads
            and workgroups >= 20
            and not (lopsided or too_fine or needless_split or (staged and down < 4))
        ):
            yield tile


def _attention_tiles(kernel: kernels.Attention, limits: kernels.Limits) -> Iterator[attention_tiles.Tile]:
    depth, width = (dims.typical(size) // 4 for size in (kernel.depth, kernel.columns))
    shapes = (
        [(1, 32), (1, 64), (1, 128), (1, 256)]
        if kernel.rows == 1
        else [(2, 32), (4, 16), (4, 32), (8, 8), (8, 16), (8, 32), (16, 8), (16, 16)]
    )
    for shape, queries, keys, staged in itertools.product(shapes, (1, 4), (1, 2, 4, 8), (False, True)):
        tile = attention_tiles.Tile(*shape, queries, keys, staged)
        fits = attention_tiles.Cover(tile, depth, width).bytes <= limits.workgroup_bytes
        sensible = tile.queries <= dims.typical(kernel.rows) and (
            keys == 1 or tile.keys <= 2 * dims.typical(kernel.keys)
        )
        if fits and sensible and (staged or shape[0] <= 4):
            yield tile


def job(problem: Problem, limits: kernels.Limits, sweep: bool) -> dict[str, Any]:
    """What the page times. The first kernel has the tile that the compiler chooses."""
    with poly.compilation():
        lowered = lower(
            read_model(BytesSource(problem.model().SerializeToString())), None, Target(attention=True), Options()
        )
        scheduled = optimise(lowered, limits, Options())
        [launch] = scheduled.schedule.blocks[0]
        assert isinstance(launch, Launch)
        kernel = launch.kernel
        tiles: list[Any]
        if isinstance(kernel, kernels.Product):
            template, tiles = "matmul", list(_product_tiles(kernel, limits))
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
