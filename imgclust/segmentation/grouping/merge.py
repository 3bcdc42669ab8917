"""Merging regions in rounds, cheapest borders first, and the one nested order that this gives."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from imgclust.jit import kernel
from imgclust.segmentation.grouping.graph import PIXELS, Graph, contract
from imgclust.unionfind import number_sets, union

MUCH_LARGER = 3  # a region need not wait to be chosen by a neighbour this many times its size
SURE = -2.5  # the cost below which a block merges by itself
BLOCK_LIMITS = (-5.0, -4.0, -3.0, -3.0, SURE, SURE)  # that of each of its rounds
FURTHER_LIMITS = (SURE, -2.0, -2.0, -1.5, -1.5, -1.0, -1.0)  # and of more, for an image whose pieces would fill memory
LIMIT_STEP = 0.5  # by which the limit rises after that

Price = Callable[[Graph], np.ndarray]  # the cost of each border


class Order(NamedTuple):
    """Merges of pieces, by rising height. Any number of the first ones is a segmentation."""

    pairs: np.ndarray
    heights: np.ndarray

    def cut(self, pieces: int, limit: float, fewest: int | None = None) -> tuple[np.ndarray, int]:
        """Each piece's region and their count, after the merges below `limit`, or those that leave `fewest`."""
        taken = np.searchsorted(self.heights, limit) if fewest is None else max(pieces - fewest, 0)
        return join(self.pairs[:taken], pieces)


def merge_block(graph: Graph, price: Price, limit: float) -> tuple[Graph, np.ndarray]:
    """Make the merges of the blocks' rounds, and none at `limit` or above. The given graph is used up.

    Returns the new one, and what each region has become.
    """
    owner = np.arange(len(graph.regions), dtype=np.int32)
    rounds = BLOCK_LIMITS + FURTHER_LIMITS if limit > SURE else BLOCK_LIMITS
    for each in rounds if limit > -math.inf else ():
        chosen = choose(graph, price(graph), min(each, limit))
        new, count = join(graph.ends[chosen], len(graph.regions))
        graph, owner = contract(graph, new, count, overwrite=True), new[owner]
    return graph, owner


def merge_order(graph: Graph, price: Price, limit: float, fewest: int | None = None) -> Order:
    """The order as far as `limit`, or until `fewest` regions are left. Going further never changes its start."""
    members = np.arange(len(graph.regions), dtype=np.int32)  # a piece of each region
    made = np.full(len(members), -np.inf, np.float32)  # the height of each region's last merge
    pairs, heights = [np.empty((0, 2), np.int32)], [made[:0]]
    costs, floor = price(graph), -math.inf
    while len(costs) and (floor < limit if fewest is None else len(members) > fewest):
        level = max(LIMIT_STEP * math.floor(costs.min() / LIMIT_STEP) + LIMIT_STEP, SURE)
        while (chosen := choose(graph, costs, level)).size:
            ends = graph.ends[chosen]
            pairs.append(members[ends])
            heights.append(np.maximum(np.maximum(costs[chosen], floor), made[ends].max(1)))
            new, count = join(ends, len(members))
            before, made = made, np.empty(count, np.float32)
            made[new] = before
            np.maximum.at(made, new[ends[:, 0]], heights[-1])
            members = members[np.unique(new, return_index=True)[1]]
            graph = contract(graph, new, count, overwrite=len(pairs) > 2)  # the caller keeps the first
            costs = price(graph)
        floor = level
    order = np.argsort(np.concatenate(heights), kind="stable")
    return Order(np.concatenate(pairs)[order], np.concatenate(heights)[order])


def join(pairs: np.ndarray, count: int) -> tuple[np.ndarray, int]:
    """The set of each of `count` items once these pairs are joined, and the number of sets."""
    parent = np.arange(count, dtype=np.int32)
    _join(np.ascontiguousarray(pairs), parent)
    return parent, number_sets(parent)


@kernel
def _join(pairs: np.ndarray, parent: np.ndarray) -> None:
    for pair in range(len(pairs)):
        union(parent, np.int64(pairs[pair, 0]), np.int64(pairs[pair, 1]))


def choose(graph: Graph, costs: np.ndarray, limit: float) -> np.ndarray:
    """Each region picks its cheapest border, and crosses it if the neighbour agrees or is much larger."""
    best = np.full(len(graph.regions), -1, np.int32)
    _choose(graph, costs, np.full(len(best), limit, np.float32), best)
    return best[best >= 0]


@kernel
def _choose(graph: Graph, costs: np.ndarray, least: np.ndarray, best: np.ndarray) -> None:
    """Leaves in `best` the borders to cross, each once. They form no cycle."""
    regions, ends = graph.regions, graph.ends
    for border in range(len(ends)):
        if regions[ends[border, 1], PIXELS] > 0:  # or else it is a pixel of the next block
            for side in range(2):
                if costs[border] < least[ends[border, side]]:
                    best[ends[border, side]], least[ends[border, side]] = border, costs[border]
    for region in range(len(regions)):
        border = best[region]
        if border >= 0:
            other = np.int64(ends[border, 0]) + np.int64(ends[border, 1]) - region
            if best[other] == border:
                best[other] = -1
            elif regions[other, PIXELS] <= MUCH_LARGER * regions[region, PIXELS]:
                best[region] = -1
