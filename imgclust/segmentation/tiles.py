"""`segment` for images larger than memory. A tile is a few of the pipeline's blocks, so the labels are the same."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dask.array
import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.blocks import Box, Grid, make_grid, read_box
from imgclust.segmentation.packed import PackedLabels, cell_box, cells_in, pack, whole, within
from imgclust.segmentation.pipeline import Plan, check_options, finer_plan, label_pieces, segment_block
from imgclust.segmentation.seams import Part
from imgclust.segmentation.statistics import Sample, sample_block, summarise
from imgclust.segmentation.tiling import Progress, Tiler

BLOCKS_PER_SIDE = {2: 5, 3: 2}  # about 2 and 3 million pixels a tile

Index = tuple[int, ...]


def tile_shape(grid: Grid) -> tuple[int, ...]:
    return tuple(side * BLOCKS_PER_SIDE[len(grid.shape)] for side in grid.block)


def tile_boxes(grid: Grid) -> list[Box]:
    tile = tile_shape(grid)
    return [cell_box(index, tile, grid.shape) for index in cells_in(whole(grid.shape), tile)]


def segment_lazily(scan: Scan, mask: Any, detail: float, n_regions: int | None) -> Any:
    """Segment now, and return the labels as a Dask array that unpacks them on demand."""
    labels = segment_tiles(scan, mask, detail, n_regions)
    return labels.to_dask(dask.array.asarray(scan.pixels).chunksize[: len(labels.shape)])


def segment_tiles(
    scan: Scan, mask: Any = None, detail: float = 1.0, n_regions: int | None = None, progress: Progress | None = None
) -> PackedLabels:
    check_options(scan.spatial_shape, mask, detail, n_regions)
    grid = make_grid(scan.spatial_shape, scan.spacing)
    tiles, tiler = tile_boxes(grid), Tiler(scan, mask, progress)
    samples = tiler.map("sampling", ((tile, partial(_sample_tile, tile, grid)) for tile in tiles), len(tiles))
    plan = Plan(grid, summarise((each for _, each in _in_block_order(samples, grid)), scan.rgb), detail, n_regions)

    def parts(plan: Plan) -> Iterator[Part]:
        jobs = ((grid.window(tile), partial(_segment_tile, tile, plan)) for tile in tiles)
        for index, (pieces, part) in _in_block_order(tiler.map("segmenting", jobs, len(tiles)), grid):
            packed[index] = pieces
            yield part

    packed: dict[Index, bytes] = {}
    tables = label_pieces(parts(plan), plan)
    while finer := finer_plan(plan, sum(len(table) - 1 for table in tables)):
        plan = finer
        tables = label_pieces(parts(plan), plan)
    return PackedLabels(
        grid.shape, grid.block, dict(zip(packed, zip(packed.values(), tables, strict=True), strict=True))
    )


def _blocks_of(tile: Box, grid: Grid) -> dict[Index, Box]:
    return {index: cell_box(index, grid.block, grid.shape) for index in cells_in(tile, grid.block)}


def _sample_tile(tile: Box, grid: Grid, scan: Scan) -> dict[Index, Sample]:
    blocks = _blocks_of(tile, grid)
    return {index: sample_block(*read_box(scan, within(box, tile)), grid) for index, box in blocks.items()}


def _segment_tile(tile: Box, plan: Plan, scan: Scan) -> dict[Index, tuple[bytes, Part]]:
    results = {}
    for index, box in _blocks_of(tile, plan.grid).items():
        window = within(plan.grid.window(box), plan.grid.window(tile))
        pieces, part = segment_block(*read_box(scan, window), box, plan)
        results[index] = pack(pieces), part
    return results


def _in_block_order(tiles: Iterator[dict[Index, Any]], grid: Grid) -> Iterator[tuple[Index, Any]]:
    """The blocks' results in C order, holding back no more than a row of tiles."""
    waiting: dict[Index, Any] = {}
    order = iter(np.ndindex(grid.counts))
    due = next(order)
    for results in tiles:
        waiting |= results
        while due in waiting:
            yield due, waiting.pop(due)
            due = next(order, ())
