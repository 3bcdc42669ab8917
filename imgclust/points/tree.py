"""A balanced k-d tree, a walk over it that needs no stack, and nearest-neighbour search."""

from functools import partial
from typing import NamedTuple

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.points.blocks import map_blocks
from imgclust.points.distance import VECTORISE, insert, squared
from imgclust.threads import thread_map

LEAF_SIZE = 24  # at most; leaves hold over half as many
AXIS_SAMPLE = 16  # about this many points choose a node's axis
THREADED_BUILD = 20_000
BLOCK_QUERIES = 1_000


class Tree(NamedTuple):
    """Node 1 is the root, node n has the children 2n and 2n + 1, and the leaves are nodes len(axis) and up."""

    points: np.ndarray  # sorted by leaf; searches name points by their row here
    order: np.ndarray  # the input's row for each of them
    span: np.ndarray  # each node's first row, and the row after its last
    box: np.ndarray  # each node's lowest coordinates, then its highest
    axis: np.ndarray
    cut: np.ndarray  # along `axis`, the first child has nothing above this and the second nothing below


def build_tree(points: np.ndarray) -> Tree:
    count, dims = points.shape
    leaves = 1 << ((count - 1) // LEAF_SIZE).bit_length()
    span, box = np.empty((2 * leaves, 2), np.uint32), np.empty((2 * leaves, 2 * dims))
    tree = Tree(np.empty_like(points), np.arange(count), span, box, np.zeros(leaves, np.uint32), np.zeros(leaves))
    span[1] = 0, count
    grow = partial(_grow, tree, points, np.empty(count))
    subtrees = 8 if count > THREADED_BUILD else 1
    for level in range(subtrees.bit_length() - 1):
        thread_map(partial(grow, False), range(1 << level, 2 << level))
    thread_map(partial(grow, True), range(subtrees, 2 * subtrees))
    _fit_boxes(tree)
    return tree


def neighbors(tree: Tree, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances and rows of each query's `k` nearest, nearest first; infinite where there are too few.

    A query that is in the tree finds itself.
    """
    distances, rows = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), np.int32)
    map_blocks(lambda part: _search(tree, queries[part], distances[part], rows[part]), len(queries), BLOCK_QUERIES)
    return distances, rows


@kernel
def _grow(tree: Tree, points: np.ndarray, keys: np.ndarray, fully: bool, root: int) -> None:
    """Split `root` at its median, and if `fully`, all below it."""
    order, first, width = tree.order, root, 1
    while first < len(tree.axis):
        for node in range(first, first + width):
            start, stop = np.intp(tree.span[node, 0]), np.intp(tree.span[node, 1])
            middle, axis = (start + stop) // 2, _widest_axis(points, order, start, stop)
            for i in range(np.uint64(start), np.uint64(stop)):
                keys[i] = points[np.uint64(order[i]), np.uint64(axis)]
            _select(keys, order, start, stop, middle)
            tree.axis[node], tree.cut[node] = axis, keys[middle]
            tree.span[2 * node, 0], tree.span[2 * node, 1] = start, middle
            tree.span[2 * node + 1, 0], tree.span[2 * node + 1, 1] = middle, stop
        if not fully:
            return
        first, width = 2 * first, 2 * width
    for i in range(tree.span[root, 0], tree.span[root, 1]):
        for axis in range(points.shape[1]):
            tree.points[i, axis] = points[order[i], axis]


@inline
def _widest_axis(points: np.ndarray, order: np.ndarray, start: int, stop: int) -> int:
    widest, most = 0, -1.0
    step = (stop - start) // AXIS_SAMPLE + 1
    for axis in range(points.shape[1]):
        low, high = np.inf, -np.inf
        for i in range(start, stop, step):
            value = points[order[min(stop - 1, i + _scatter(i, step))], axis]
            low, high = min(low, value), max(high, value)
        if high - low > most:
            widest, most = axis, high - low
    return widest


@inline
def _scatter(seed: int, limit: int) -> int:
    """A number below `limit` that looks random, so that grids and sorted input are not a worst case."""
    mixed = (seed * 0x9E3779B1) & 0xFFFFFFFF
    return ((((mixed ^ (mixed >> 15)) * 0x2C1B3C6D) & 0xFFFFFFFF) * limit) >> 32


@inline
def _select(keys: np.ndarray, order: np.ndarray, start: int, stop: int, rank: int) -> None:
    """Quickselect: leave no greater key before `rank`, and no smaller one after it."""
    while stop - start > 1:
        size = stop - start
        a, b, c = keys[start + _scatter(start, size)], keys[start + _scatter(stop, size)], keys[rank]
        pivot = max(min(a, b), min(max(a, b), c))
        split = _partition(keys, order, start, stop, pivot)
        if split == start:  # the pivot is the least, so set its equals aside
            split = _partition(keys, order, start, stop, np.nextafter(pivot, np.inf))
            if rank < split:
                return
        start, stop = (start, split) if rank < split else (split, stop)


@inline
def _partition(keys: np.ndarray, order: np.ndarray, start: int, stop: int, pivot: float) -> int:
    """Move the keys below `pivot` to the front. Swapping every time is faster than a branch that cannot be guessed."""
    split = np.uint64(start)
    for i in range(split, np.uint64(stop)):
        key = keys[i]
        keys[i], keys[split] = keys[split], key
        order[i], order[split] = order[split], order[i]
        split += np.uint64(key < pivot)
    return int(np.intp(split))


@kernel
def _fit_boxes(tree: Tree) -> None:
    box, dims = tree.box, tree.points.shape[1]
    for node in range(len(box) - 1, 0, -1):
        for axis in range(dims):
            low, high = np.inf, -np.inf
            if node >= len(tree.axis):
                for i in range(tree.span[node, 0], tree.span[node, 1]):
                    low, high = min(low, tree.points[i, axis]), max(high, tree.points[i, axis])
            else:
                for child in range(2 * node, 2 * node + 2):
                    low, high = min(low, box[child, axis]), max(high, box[child, dims + axis])
            box[node, axis], box[node, dims + axis] = low, high


@inline
def near_child(tree: Tree, queries: np.ndarray, i: int, node: int) -> int:
    at = np.uint64(node)
    return 2 * node + (queries[np.uint64(i), tree.axis[at]] >= tree.cut[at])


@inline
def near_leaf(tree: Tree, queries: np.ndarray, i: int, node: int) -> int:
    """The leaf under `node` that lies on the query's side of every cut. Node 0, the end of a walk, stays 0."""
    while 0 < node < len(tree.axis):
        node = near_child(tree, queries, i, node)
    return node


@inline
def next_branch(tree: Tree, queries: np.ndarray, i: int, node: int, bound: float) -> int:
    """After `node`, the next subtree that may hold a point within the squared distance `bound`, or 0.

    The walk takes the near child first, so a far child's sibling is always done.
    """
    while node > 1:
        parent = np.uint64(node >> 1)
        offset = queries[np.uint64(i), tree.axis[parent]] - tree.cut[parent]
        open_side = (offset * offset <= bound) & ((offset >= 0) == (node & 1))
        if open_side and box_distance(tree, queries, i, node ^ 1) <= bound:
            return node ^ 1
        node >>= 1
    return 0


@inline
def next_leaf(tree: Tree, queries: np.ndarray, i: int, leaf: int, bound: float) -> int:
    return near_leaf(tree, queries, i, next_branch(tree, queries, i, leaf, bound))


@inline
def box_distance(tree: Tree, queries: np.ndarray, i: int, node: int) -> float:
    row, at, dims, total = np.uint64(i), np.uint64(node), np.uint64(queries.shape[1]), 0.0
    for axis in range(dims):
        below, above = tree.box[at, axis] - queries[row, axis], queries[row, axis] - tree.box[at, dims + axis]
        outside = below if below > above else above
        total += outside * outside if outside > 0 else 0.0
    return total


@kernel(fastmath=VECTORISE)
def _search(tree: Tree, queries: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> None:
    last = distances.shape[1] - 1
    for i in range(len(queries)):
        leaf, bound = near_leaf(tree, queries, i, 1), np.inf
        while leaf:
            for j in range(tree.span[leaf, 0], tree.span[leaf, 1]):
                distance = squared(queries, i, tree.points, j)
                if distance < bound:
                    insert(distances, rows, i, distance, j)
                    bound = distances[i, last]
            leaf = next_leaf(tree, queries, i, leaf, bound)
