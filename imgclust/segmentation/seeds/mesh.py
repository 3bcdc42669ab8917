"""The patches of a whole image: how each looks, where it lies, and what parts it from its neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imgclust.segmentation.colour.field import COLOUR_UNIT, COLOURS
from imgclust.segmentation.colour.inputs import BRIGHTNESS, HUE, RANK
from imgclust.segmentation.grouping import graph as sums
from imgclust.segmentation.grouping.graph import Graph, contract
from imgclust.segmentation.pieces import price_of
from imgclust.segmentation.plan import Plan
from imgclust.segmentation.seeds.patches import SIDE, BlockPatches
from imgclust.segmentation.tiled.packed import PackedLabels
from imgclust.segmentation.tiled.seams import join_parts

# Columns of a patch's look. Those before GRAIN are scaled so that a distance of 1 is a clear difference.
LIGHT, ORDER, HUES, COLOURED, FRONT, GRAIN, SPREAD = 0, 1, 2, 4, 8, 9, 10
ASPECTS = (slice(0, 1), slice(1, 2), slice(2, 4), slice(4, 8), slice(8, 9), slice(9, 11))
INSIDE = -8.0  # the price of a border within one piece or region


class Mesh(NamedTuple):
    plan: Plan
    graph: Graph
    maps: list[bytes]  # each block's patches, packed
    starts: list[int]  # where each block's patches start, and then their count
    pieces: np.ndarray  # the piece of each patch, among all the image's
    centres: np.ndarray
    sizes: np.ndarray  # as shares of a full patch
    looks: np.ndarray
    lengths: np.ndarray  # for each border: from centre to centre,
    walls: np.ndarray  # minus the log of the network's chance that it lies within a region,
    prices: np.ndarray  # and the price of the border between pieces that it is part of
    first: np.ndarray  # where each patch's entries start in the next two
    neighbours: np.ndarray
    borders: np.ndarray


class Regions(NamedTuple):
    """The result that is being corrected."""

    labels: np.ndarray  # of each patch
    prices: np.ndarray  # for each border of the patches, that of the border between regions that it is part of


def make_mesh(plan: Plan, blocks: Sequence[BlockPatches], piece_starts: list[int]) -> Mesh:
    graph, maps, starts = join_parts((block.part for block in blocks), plan.grid)
    pieces = np.concatenate([block.pieces + start for block, start in zip(blocks, piece_starts, strict=False)])
    centres = np.concatenate([block.centres for block in blocks])
    full = np.prod([max(round(SIDE / plan.grid.spacing[axis]), 1) for axis in plan.grid.axes])
    sizes = (graph.regions[:, sums.PIXELS] / full).astype(np.float32)
    a, b = graph.ends.T
    lengths = np.linalg.norm(centres[a] - centres[b], axis=1)
    reaches = graph.borders[:, sums.NEAR : sums.NEAR + 1 + (not plan.drawn)]
    walls = -np.log(0.02 + 0.98 / 255 * reaches.mean(1) / graph.borders[:, sums.FACES])
    order = np.argsort(graph.ends.ravel(), kind="stable").astype(np.int32)
    first = np.insert(np.bincount(graph.ends.ravel(), minlength=len(pieces)).cumsum(), 0, 0)
    between = lengths, np.maximum(walls, 0), prices_between(plan, graph, pieces)
    around = first, graph.ends.ravel()[order ^ 1], order >> 1
    return Mesh(plan, graph, maps, starts, pieces, centres, sizes, _looks(graph, plan.drawn), *between, *around)


def _looks(graph: Graph, drawn: bool) -> np.ndarray:
    means = (graph.regions / graph.regions[:, sums.PIXELS, None]).astype(np.float32)
    tones = means[:, sums.TONES : sums.SQUARES]
    spread = np.sqrt(np.maximum(means[:, sums.SQUARES] - tones[:, BRIGHTNESS] ** 2, 0))
    return np.column_stack(
        [
            tones[:, [BRIGHTNESS, RANK, HUE, HUE + 1]] * np.array([1.5, 0.7, 1.5, 1.5], np.float32),
            means[:, sums.COLOUR : sums.COLOUR + COLOURS] * (0 if drawn else 0.7 / COLOUR_UNIT),
            means[:, sums.FRONT] * (0.7 / 255),
            0.3 * np.log(means[:, sums.TEXTURE] + 0.02),
            0.3 * np.log(spread + 0.01),
        ]
    )


def regions_of(mesh: Mesh, result: PackedLabels) -> Regions:
    labels = np.concatenate([table[1:] for _, table in result.blocks.values()])[mesh.pieces]
    return Regions(labels, prices_between(mesh.plan, mesh.graph, labels))


def prices_between(plan: Plan, graph: Graph, owner: np.ndarray) -> np.ndarray:
    """For each border of the patches, the merge rule's cost of the whole border between their owners."""
    used, owner = np.unique(owner, return_inverse=True)
    merged = contract(graph, owner.astype(np.int32), len(used))
    keys, (a, b) = merged.ends[:, 0] * np.int64(len(used)) + merged.ends[:, 1], owner[graph.ends.T]
    order, apart = np.argsort(keys), np.flatnonzero(a != b)
    rows = order[np.searchsorted(keys[order], np.minimum(a, b)[apart] * len(used) + np.maximum(a, b)[apart])]
    prices = np.full(len(a), INSIDE, np.float32)
    prices[apart] = price_of(plan)(merged)[rows].clip(INSIDE + 2, -INSIDE)
    return prices
