"""`segment`, and its steps as plain functions, which tiled runs call too.

1. `sample_block` on each block, then `summarise`: the statistics that all blocks share.
2. `segment_block` on each block: its pieces, and a small graph of them.
3. `merge_tile` on each group of blocks, if there are several: one smaller graph for the group.
4. `label_pieces` on all those graphs: for each, a table from piece to label.
"""

import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from imgclust._threads import thread_map
from imgclust.scan import ChannelAxis, as_scan
from imgclust.segmentation.atoms import find_atoms, gather_atoms, relabel, separate
from imgclust.segmentation.background import find_background
from imgclust.segmentation.evidence import Setting, make_setting
from imgclust.segmentation.features import make_field
from imgclust.segmentation.graph import Graph, describe
from imgclust.segmentation.groups import Index, cells_in, join_tile, merged_part, tile_grid
from imgclust.segmentation.merge import Merger
from imgclust.segmentation.necks import cut_necks
from imgclust.segmentation.placement import place_borders
from imgclust.segmentation.rule import fitted_rule
from imgclust.segmentation.seams import Part, join_parts, make_part
from imgclust.segmentation.statistics import Statistics, sample_block, summarise
from imgclust.segmentation.tiled.blocks import Box, Grid, make_grid, read_box

BLOCK_LIMITS = (-3.0, -3.0, -2.0, -2.0, -1.0)  # the cost below which each round in a block merges
IMAGE_LIMITS = (-3.0, -2.0, -2.0, -1.0, -1.0, -0.5)  # and each round over the whole image
LIMIT_STEP = 0.5
COST_PER_DOUBLING = 1.5  # of detail
DETAIL_RANGE = (1 / 64, 64)

# Fitting passes its own, to try other rules and to watch them. The array is the block's labels, if in a block.
MakeMerger = Callable[[Graph, Setting, np.ndarray | None], Merger]


class Plan(NamedTuple):
    """What every step shares. Small, and can be pickled."""

    grid: Grid
    statistics: Statistics
    detail: float = 1.0
    n_regions: int | None = None

    @property
    def limit(self) -> float:
        """The cost below which borders go."""
        return -COST_PER_DOUBLING * math.log2(self.detail)


def segment(
    image: Any,
    *,
    channel_axis: ChannelAxis = "auto",
    spacing: Any = None,
    mask: Any = None,
    detail: float = 1.0,
    n_regions: int | None = None,
) -> np.ndarray:
    """Split a 2-D or 3-D image into regions, and return int32 labels of its spatial shape.

    0 is the background, if there is one, and every pixel left out: False in `mask`, NaN, padding or fully
    transparent. Objects count from 1. `detail` above 1 keeps fainter borders, and below 1 drops more; 2 and 0.5
    are clear steps. `n_regions` asks instead for that many regions, the background among them.
    """
    scan = as_scan(image, channel_axis, spacing)
    if hasattr(scan.pixels, "dask"):
        from imgclust.segmentation.tiles import segment_lazily

        return segment_lazily(scan, mask, detail, n_regions)
    check_options(scan.spatial_shape, mask, detail, n_regions)
    mask = None if mask is None else np.asarray(mask)
    grid = make_grid(scan.spatial_shape, scan.spacing)
    boxes = grid.boxes()
    samples = thread_map(lambda box: sample_block(*read_box(scan, box, mask), grid), boxes)
    plan = Plan(grid, summarise(samples, scan.rgb), detail, n_regions)
    labels = np.empty(grid.shape, np.int32)

    def work(box: Box) -> Part:
        labels[box], part = segment_block(*read_box(scan, grid.window(box), mask), box, plan)
        return part

    def paint(block: tuple[Box, np.ndarray]) -> None:
        labels[block[0]] = block[1].take(labels[block[0]])

    parts = thread_map(work, boxes)
    while finer := finer_plan(plan, sum(len(part.graph.regions) for part in parts)):
        plan = finer
        parts = thread_map(work, boxes)
    thread_map(paint, zip(boxes, _label_blocks(parts, plan), strict=True))
    return labels


def _label_blocks(parts: list[Part], plan: Plan) -> list[np.ndarray]:
    """For each block, a table from piece to label."""
    tiles = tile_grid(plan.grid)
    if len(tiles.boxes()) == 1:
        return label_pieces(parts, plan)
    blocks = dict(zip(np.ndindex(plan.grid.counts), parts, strict=True))
    merged = thread_map(
        lambda tile: merge_tile({index: blocks[index] for index in cells_in(tile, plan.grid.block)}, tile, plan),
        tiles.boxes(),
    )
    labels = label_pieces((part for part, _ in merged), plan._replace(grid=tiles))
    tables = {
        index: names[own] for (_, owners), names in zip(merged, labels, strict=True) for index, own in owners.items()
    }
    return [tables[index] for index in blocks]


def merge_tile(parts: dict[Index, Part], tile: Box, plan: Plan) -> tuple[Part, dict[Index, np.ndarray]]:
    """A tile's blocks as one part, and for each block a table from its pieces to the part's, both counted from 1."""
    part, starts = join_tile(list(parts.values()), tile, plan.grid)
    merger = _merger(part.graph, make_setting(plan.grid, plan.statistics), None)
    # A count of regions holds for the whole image, and a lone tile is the whole image.
    if plan.n_regions is None and math.prod(tile_grid(plan.grid).counts) > 1:
        merger.run([*(limit for limit in IMAGE_LIMITS if limit < plan.limit), min(plan.limit, 0)])
    tables = [np.concatenate([np.zeros(1, np.int32), owner + 1]) for owner in np.split(merger.owner, starts[1:-1])]
    return merged_part(part, merger.graph, merger.owner), dict(zip(parts, tables, strict=True))


def check_options(shape: tuple[int, ...], mask: Any, detail: float, n_regions: int | None) -> None:
    if mask is not None and np.shape(mask) != shape:
        raise ValueError(f"the mask has shape {np.shape(mask)}, but the image has {shape}")
    if not isinstance(detail, Real) or not DETAIL_RANGE[0] <= detail <= DETAIL_RANGE[1]:
        raise ValueError(f"detail must be from 1/64 to 64, not {detail}")
    if n_regions is not None and (not isinstance(n_regions, Integral) or n_regions < 1):
        raise ValueError(f"the number of regions must be a whole number from 1 up, not {n_regions}")


def finer_plan(plan: Plan, pieces: int) -> Plan | None:
    """A plan to run the blocks again with, if they left too few pieces for `n_regions` and could leave more."""
    if plan.n_regions is None or pieces >= plan.n_regions or plan.statistics.drawn or plan.detail > DETAIL_RANGE[1]:
        return None
    return plan._replace(detail=plan.detail * 4)


def _merger(graph: Graph, setting: Setting, pieces: np.ndarray | None) -> Merger:
    return Merger(graph, setting, fitted_rule())


def segment_block(
    samples: np.ndarray, valid: np.ndarray, box: Box, plan: Plan, make_merger: MakeMerger = _merger
) -> tuple[np.ndarray, Part]:
    """A block's pieces (from 1; 0 where left out) and their graph, from `read_box` of `plan.grid.window(box)`."""
    field = make_field(samples, valid, box, plan.grid, plan.statistics)
    labels, count = find_atoms(field, plan.statistics.drawn)
    if not plan.statistics.drawn:
        count = gather_atoms(field, labels, count)
        setting = make_setting(plan.grid, plan.statistics)
        merger = make_merger(describe(field, labels, count), setting, field.layout.crop(labels))
        merger.run(min(limit, plan.limit) for limit in BLOCK_LIMITS)
        relabel(labels, merger.owner)
        place_borders(field, labels, merger.graph, merger.place)
        cut_necks(field, labels, merger.graph)
        labels, count = separate(field, labels)
    pieces = field.layout.crop(labels)
    part = make_part(field, labels, describe(field, labels, count, corners=True), plan.grid)
    return pieces.reshape(pieces.shape[-len(box) :]) + 1, part


def label_pieces(parts: Iterable[Part], plan: Plan, make_merger: MakeMerger = _merger) -> list[np.ndarray]:
    """Merge the pieces of all blocks, given in order. Block i's labels are `tables[i][pieces]`."""
    graph, starts = join_parts(parts, plan.grid)
    merger = make_merger(graph, make_setting(plan.grid, plan.statistics), None)
    del graph
    merger.run([*(limit for limit in IMAGE_LIMITS if limit < plan.limit), min(plan.limit, 0)], plan.n_regions or 1)
    limit = min(plan.limit, 0)
    while merger.graph.ends.size and (len(merger) > plan.n_regions if plan.n_regions else limit < plan.limit):
        merger.update_costs()
        limit = max(limit, LIMIT_STEP * math.floor(merger.graph.costs.min() / LIMIT_STEP)) + LIMIT_STEP
        merger.run([limit if plan.n_regions else min(limit, plan.limit)], plan.n_regions or 1)
    objects = ~find_background(merger.graph, pockets=plan.n_regions is None)
    labels = (np.cumsum(objects) * objects).astype(np.int32)[merger.owner]
    return [np.concatenate([np.zeros(1, np.int32), table]) for table in np.split(labels, starts[1:-1])]
