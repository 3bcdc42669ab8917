"""`segment` for images larger than memory. It takes the pipeline's own steps, so the labels are the same."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dask.array
import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.groups import Index, cells_in, tile_grid
from imgclust.segmentation.pipeline import Plan, check_options, finer_plan, label_pieces, merge_tile, segment_block
from imgclust.segmentation.seams import Part
from imgclust.segmentation.statistics import Sample, sample_block, summarise
from imgclust.segmentation.tiled.blocks import Box, Grid, make_grid, read_box
from imgclust.segmentation.tiled.dask_windows import Progress, Tiler
from imgclust.segmentation.tiled.packed import PackedLabels, cell_box, pack, within

Blocks = dict[Index, tuple[bytes, np.ndarray]]  # packed pieces, and what each has become


def segment_lazily(scan: Scan, mask: Any, detail: float, n_regions: int | None) -> Any:
    """Segment now, and return the labels as a Dask array that unpacks them on demand."""
    labels = segment_tiles(scan, mask, detail, n_regions)
    return labels.to_dask(dask.array.asarray(scan.pixels).chunksize[: len(labels.shape)])


def segment_tiles(
    scan: Scan, mask: Any = None, detail: float = 1.0, n_regions: int | None = None, progress: Progress | None = None
) -> PackedLabels:
    check_options(scan.spatial_shape, mask, detail, n_regions)
    grid = make_grid(scan.spatial_shape, scan.spacing)
    tiles, tiler = tile_grid(grid).boxes(), Tiler(scan, mask, progress)
    samples: dict[Index, Sample] = {}
    for each in tiler.map("sampling", [(tile, partial(_sample_tile, tile, grid)) for tile in tiles]):
        samples |= each
    plan = Plan(grid, summarise(map(samples.pop, sorted(samples)), scan.rgb), detail, n_regions)

    found, labels = _merge_all(tiler, plan)
    while finer := finer_plan(plan, sum(len(names) - 1 for names in labels)):
        plan = finer
        found, labels = _merge_all(tiler, plan)
    blocks = {
        index: (pieces, names[owner])
        for tile, names in zip(found, labels, strict=True)
        for index, (pieces, owner) in tile.items()
    }
    return PackedLabels(grid.shape, grid.block, blocks)


def _merge_all(tiler: Tiler, plan: Plan) -> tuple[list[Blocks], list[np.ndarray]]:
    """Each tile's blocks, and the label of each of its regions."""
    tiles = tile_grid(plan.grid)
    found = []

    def parts() -> Iterator[Part]:  # handed on one by one, so that their faces need not all be held
        jobs = [(plan.grid.window(tile), partial(_segment_tile, tile, plan)) for tile in tiles.boxes()]
        for blocks, part in tiler.map("segmenting", jobs):
            found.append(blocks)
            yield part

    return found, label_pieces(parts(), plan._replace(grid=tiles))


def _blocks_of(tile: Box, grid: Grid) -> dict[Index, Box]:
    return {index: cell_box(index, grid.block, grid.shape) for index in cells_in(tile, grid.block)}


def _sample_tile(tile: Box, grid: Grid, scan: Scan) -> dict[Index, Sample]:
    blocks = _blocks_of(tile, grid)
    return {index: sample_block(*read_box(scan, within(box, tile)), grid) for index, box in blocks.items()}


def _segment_tile(tile: Box, plan: Plan, scan: Scan) -> tuple[Blocks, Part]:
    packed, parts = {}, {}
    for index, box in _blocks_of(tile, plan.grid).items():
        window = within(plan.grid.window(box), plan.grid.window(tile))
        pieces, parts[index] = segment_block(*read_box(scan, window), box, plan)
        packed[index] = pack(pieces)
    part, owners = merge_tile(parts, tile, plan)
    return {index: (packed[index], owners[index]) for index in packed}, part
