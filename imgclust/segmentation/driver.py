"""The steps of `segment`, in order. Images in memory, in tiles and on a cluster all take them, on the same blocks."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.colour import network
from imgclust.segmentation.grouping.background import find_background
from imgclust.segmentation.grouping.graph import Graph, contract
from imgclust.segmentation.grouping.merge import BLOCK_LIMITS, FURTHER_LIMITS, SURE, Order, merge_order
from imgclust.segmentation.pieces import price_of, read_field, segment_block
from imgclust.segmentation.plan import Plan, make_plan
from imgclust.segmentation.seeds.mesh import Mesh, make_mesh
from imgclust.segmentation.seeds.patches import patch_block
from imgclust.segmentation.tiled.access import windows_of
from imgclust.segmentation.tiled.blocks import extent
from imgclust.segmentation.tiled.packed import PackedLabels
from imgclust.segmentation.tiled.seams import join_parts
from imgclust.segmentation.tiled.windows import Progress, Windows

COST_PER_DOUBLING = 1.5  # of detail
LARGE = 2**24  # working pixels, above which the blocks merge further
DETAIL_RANGE = (1 / 64, 64)
FINER_LIMITS = (BLOCK_LIMITS[0], -math.inf)  # for the blocks, if they leave too few pieces for `n_regions`


class Pieces(NamedTuple):
    """What the blocks leave to be merged."""

    graph: Graph
    maps: list[bytes]  # each block's pieces, packed
    starts: list[int]  # where each block's pieces start in the graph, and then their count
    mesh: Mesh | None = None  # the patches within them, if seeds are to come
    order: Order | None = None  # of all their merges, if many results are to come


def segment_packed(
    scan: Scan, mask: Any = None, detail: float = 1.0, n_regions: int | None = None, progress: Progress | None = None
) -> PackedLabels:
    check_options(scan.spatial_shape, mask, detail, n_regions)
    windows = windows_of(scan, mask, progress)
    plan = make_plan(windows, scan.spatial_shape, scan.spacing)
    return merge_pieces(plan, partial(find_pieces, windows, plan), detail, n_regions)[0]


def merge_pieces(
    plan: Plan, find: Callable[[float], Pieces], detail: float, n_regions: int | None
) -> tuple[PackedLabels, Pieces]:
    """The labels, and the pieces under them. `find` gives the pieces that the blocks leave below a limit of cost."""
    limit = -COST_PER_DOUBLING * math.log2(detail)
    large = math.prod(plan.grid.shape) > LARGE * math.prod(plan.grid.scale)
    for block_limit in (min(limit, FURTHER_LIMITS[-1] if large else SURE), *FINER_LIMITS):
        pieces = find(block_limit)
        if plan.drawn or pieces.starts[-1] >= (n_regions or 0):
            break
    if large:
        network.release()
    order = pieces.order or merge_order(pieces.graph, price_of(plan), limit, n_regions)
    owner, count = order.cut(pieces.starts[-1], limit, n_regions)
    return name_regions(plan, pieces, owner, count, pockets=n_regions is None), pieces


def find_pieces(windows: Windows, plan: Plan, limit: float) -> Pieces:
    jobs = [(plan.grid.window(box), partial(segment_block, plan, box, limit)) for box in plan.grid.boxes().values()]
    return Pieces(*join_parts(windows.map("segmenting", jobs), plan.grid))


def find_patches(windows: Windows, plan: Plan, limit: float, read: Callable[..., Any] = read_field) -> Pieces:
    """`find_pieces`, with their mesh. `read` stands in for `read_field`."""
    jobs = [(plan.grid.window(box), partial(patch_block, read, plan, box, limit)) for box in plan.grid.boxes().values()]
    parts, patches = zip(*windows.map("segmenting", jobs), strict=True)
    graph, maps, starts = join_parts(parts, plan.grid)
    return Pieces(graph, maps, starts, make_mesh(plan, patches, starts))


def name_regions(plan: Plan, pieces: Pieces, owner: np.ndarray, count: int, pockets: bool) -> PackedLabels:
    """The labels, from the region that each piece belongs to."""
    graph = pieces.graph
    regions = contract(Graph(graph.regions, graph.ends[:0], graph.borders[:0]), owner, count).regions
    objects = ~find_background(regions, extent(plan.grid.reduced(plan.frame)), plan.drawn, pockets)
    names = np.split((np.cumsum(objects) * objects).astype(np.int32)[owner], pieces.starts[1:-1])
    blocks = zip(plan.grid.boxes(), pieces.maps, names, strict=True)
    return PackedLabels(
        plan.grid.shape, plan.grid.block, {at: (data, np.insert(own, 0, 0)) for at, data, own in blocks}
    )


def check_options(shape: tuple[int, ...], mask: Any, detail: float, n_regions: int | None) -> None:
    if mask is not None and np.shape(mask) != shape:
        raise ValueError(f"the mask has shape {np.shape(mask)}, but the image has {shape}")
    if not isinstance(detail, Real) or not DETAIL_RANGE[0] <= detail <= DETAIL_RANGE[1]:
        raise ValueError(f"detail must be from 1/64 to 64, not {detail}")
    if n_regions is not None and (not isinstance(n_regions, Integral) or n_regions < 1):
        raise ValueError(f"the number of regions must be a whole number from 1 up, not {n_regions}")
