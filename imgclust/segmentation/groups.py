"""Tiles: groups of blocks whose pieces are merged before the whole image's are, which keeps the last graph small."""

import itertools
import math

import numpy as np

from imgclust.segmentation.graph import SEAM, Graph
from imgclust.segmentation.seams import Part, Side, join_parts
from imgclust.segmentation.tiled.blocks import Box, Grid

BLOCKS_PER_SIDE = {2: 5, 3: 2}  # about 2 and 3 million pixels a tile

Index = tuple[int, ...]


def tile_grid(grid: Grid) -> Grid:
    return grid._replace(block=tuple(side * BLOCKS_PER_SIDE[len(grid.shape)] for side in grid.block))


def cells_in(box: Box, cell: tuple[int, ...]) -> list[Index]:
    """The indices of the cells of a regular grid that a box touches, in C order."""
    spans = (range(span.start // side, -(-span.stop // side)) for span, side in zip(box, cell, strict=True))
    return list(itertools.product(*spans))


def join_tile(parts: list[Part], tile: Box, grid: Grid) -> tuple[Part, list[int]]:
    """A tile's blocks, given in C order, as one part; and where each block's regions start in it."""
    own = grid._replace(shape=tuple(span.stop - span.start for span in tile))
    places = list(np.ndindex(own.counts))
    inner = [
        Part(part.graph, {axis: _inward(side, place[axis], own.counts[axis]) for axis, side in part.sides.items()})
        for part, place in zip(parts, places, strict=True)
    ]
    graph, starts = join_parts(inner, own)
    sides = {}
    for axis in parts[0].sides:
        low, high = ([i for i, place in enumerate(places) if place[axis] == end] for end in (0, own.counts[axis] - 1))
        sides[axis] = side = Side(
            np.concatenate([parts[i].sides[axis].first + starts[i] for i in low]),
            np.concatenate([parts[i].sides[axis].last + starts[i] for i in high]),
            np.concatenate([parts[i].sides[axis].borders for i in high]),
        )
        faces = np.bincount(np.concatenate([side.first, side.last]), minlength=starts[-1])
        graph.regions[:, SEAM] += faces * math.prod(grid.spacing) / grid.spacing[axis]
    return Part(graph, sides), starts


def _inward(side: Side, place: int, count: int) -> Side:
    """A block's side without the faces that lie on the tile's outside."""
    first, last = slice(0 if place == 0 else None), slice(0 if place == count - 1 else None)
    return Side(side.first[first], side.last[last], side.borders[last])


def merged_part(part: Part, graph: Graph, owner: np.ndarray) -> Part:
    """The part after its region i has become region owner[i] of `graph`."""
    sides = {axis: Side(owner[side.first], owner[side.last], side.borders) for axis, side in part.sides.items()}
    return Part(Graph(*(each.copy() for each in graph)), sides)  # copies let go of the spare capacity
