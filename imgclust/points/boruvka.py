"""The Euclidean minimum spanning tree: Borůvka's rounds, fed by neighbour lists and then by the k-d tree."""

from functools import partial
from typing import NamedTuple

import numpy as np

from imgclust.jit import kernel
from imgclust.points.blocks import map_blocks
from imgclust.points.distance import VECTORISE, squared
from imgclust.points.tree import BLOCK_QUERIES, Tree, build_tree, near_child, neighbors, next_branch
from imgclust.unionfind import find, number_sets, union

UNKNOWN = -1
OVERSHOOT = 16.0  # searching farther than needed, by this squared factor, clears the points nearby too


class _Exits(NamedTuple):
    """Each point's nearest neighbour in another part."""

    target: np.ndarray  # or UNKNOWN
    length: np.ndarray  # squared; where the target is unknown, a lower bound
    cursor: np.ndarray  # how much of its neighbour list the point has used up


def span_points(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tree's edges (n - 1, 2) between the rows of distinct points, and their lengths."""
    tree = build_tree(points)
    # Longer lists spare searches, which cost more with every dimension.
    listed = min(len(points), 3 + 2 * points.shape[1], 24)
    edges, lengths = spanning_tree(tree, *neighbors(tree, tree.points, listed))
    return tree.order[edges], lengths


def spanning_tree(tree: Tree, distances: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges (n - 1, 2) between the tree's rows and their lengths, given `neighbors` of its own, distinct points."""
    count = parts = len(tree.points)
    part = np.arange(count, dtype=np.int32)
    exits = _Exits(np.full(count, UNKNOWN, np.int32), np.zeros(count), np.zeros(count, np.int32))
    edges, lengths = np.empty((count - 1, 2), np.int32), np.empty(count - 1)
    while parts > 1:
        map_blocks(partial(_read_lists, distances, rows, part, exits), count, 20 * BLOCK_QUERIES)
        bounds, _ = _shortest_exits(exits, part, parts)
        search = partial(_search_block, tree, _node_parts(tree, part), part, exits, bounds)
        map_blocks(search, count, max(BLOCK_QUERIES, parts))
        _, sources = _shortest_exits(exits, part, parts)
        parts = _merge(exits, sources, part, edges[count - parts :], lengths[count - parts :])
    return edges, np.sqrt(lengths)


@kernel
def _read_lists(distances: np.ndarray, rows: np.ndarray, part: np.ndarray, exits: _Exits, block: slice) -> None:
    """Replace the exits that the last round swallowed, from the neighbour lists while they last."""
    for i in range(block.start, block.stop):
        target = exits.target[i]
        if target != UNKNOWN and part[target] != part[i]:
            continue
        target, cursor = UNKNOWN, exits.cursor[i]
        while target == UNKNOWN and cursor < rows.shape[1]:
            exits.length[i] = distances[i, cursor]
            if part[rows[i, cursor]] != part[i]:
                target = rows[i, cursor]
            cursor += 1
        exits.target[i], exits.cursor[i] = target, cursor


@kernel
def _shortest_exits(exits: _Exits, part: np.ndarray, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """Each part's shortest known exit: its squared length, and the point that it leaves from."""
    lengths, sources = np.empty(parts), np.empty(parts, np.int32)
    for each in range(parts):
        lengths[each] = np.inf
    for i in range(len(part)):
        if exits.target[i] != UNKNOWN and exits.length[i] < lengths[part[i]]:
            lengths[part[i]], sources[part[i]] = exits.length[i], i
    return lengths, sources


@kernel
def _node_parts(tree: Tree, part: np.ndarray) -> np.ndarray:
    """For each node, the part that holds all its points, or UNKNOWN."""
    owner = np.empty(len(tree.span), np.int32)
    for node in range(len(owner) - 1, 0, -1):
        if node >= len(tree.axis):
            own, same = part[tree.span[node, 0]], True
            for i in range(tree.span[node, 0], tree.span[node, 1]):
                same &= part[i] == own
        else:
            own, same = owner[2 * node], owner[2 * node] == owner[2 * node + 1]
        owner[node] = own if same else UNKNOWN
    return owner


def _search_block(
    tree: Tree, owner: np.ndarray, part: np.ndarray, exits: _Exits, bounds: np.ndarray, block: slice
) -> None:
    _search(tree, owner, part, exits, bounds.copy(), block)  # shared bounds would let thread timing settle ties


@kernel(fastmath=VECTORISE)
def _search(tree: Tree, owner: np.ndarray, part: np.ndarray, exits: _Exits, bounds: np.ndarray, block: slice) -> None:
    """Search the tree for each point whose unknown exit might be its part's shortest."""
    points = tree.points
    scout, clearance = block.start, 0.0  # the last point searched for, and the radius that its part has to itself
    for i in range(block.start, block.stop):
        own, node = part[i], 1
        if exits.target[i] != UNKNOWN or exits.length[i] >= bounds[own]:
            continue
        clear = clearance - np.sqrt(squared(points, i, points, scout))
        if part[scout] == own and clear > 0 and clear * clear >= bounds[own]:
            exits.length[i] = clear * clear
            continue
        least = OVERSHOOT * bounds[own]
        while node:
            while node < len(tree.axis) and owner[node] != own:
                node = near_child(tree, points, i, node)
            if owner[node] != own:
                for j in range(tree.span[node, 0], tree.span[node, 1]):
                    distance = squared(points, i, points, j)
                    if (distance < least) & (part[j] != own):
                        least, exits.target[i] = distance, j
            node = next_branch(tree, points, i, node, least)
        exits.length[i], bounds[own] = least, min(least, bounds[own])
        scout, clearance = i, np.sqrt(least)


@kernel
def _merge(exits: _Exits, sources: np.ndarray, part: np.ndarray, edges: np.ndarray, lengths: np.ndarray) -> int:
    """Take each part's exit unless it closes a cycle, renumber the parts and count them."""
    parent, added = np.empty(len(sources), np.int32), 0
    for each in range(len(sources)):
        parent[each] = each
    for each in range(len(sources)):
        source = sources[each]
        target = exits.target[source]
        if find(parent, each) != find(parent, np.intp(part[target])):
            union(parent, each, np.intp(part[target]))
            edges[added, 0], edges[added, 1], lengths[added] = source, target, exits.length[source]
            added += 1
    parts = number_sets(parent)
    for i in range(len(part)):
        part[i] = parent[part[i]]
    return parts


@kernel
def connect(edges: np.ndarray, parent: np.ndarray) -> None:
    """Turn `parent`, which starts as `arange(n)`, into component numbers in order of first member."""
    for edge in range(len(edges)):
        union(parent, np.intp(edges[edge, 0]), np.intp(edges[edge, 1]))
    number_sets(parent)
