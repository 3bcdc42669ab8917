"""VERI's links: two points link unless a third lies in their region of influence."""

from typing import NamedTuple

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.points.blocks import map_blocks
from imgclust.points.distance import BALLS_REACH, SLACK, VECTORISE, squared
from imgclust.points.tree import BLOCK_QUERIES, Tree, build_tree, near_leaf, next_leaf
from imgclust.threads import thread_count, thread_map
from imgclust.unionfind import find, number_sets, union

REGIONS = ("balls", "dumbbell")

# A quadrant of the dumbbell around points at (-0.5, 0) and (0.5, 0) has the corners
# (0, WAIST), (SHOULDER, LOBE), (TAPER, LOBE), (TIP, 0).
WAIST, SHOULDER, LOBE, TAPER, TIP = 0.1, 0.35, 0.5, 1.1, 1.39
DUMBBELL_REACH = 1 / 0.44**2  # it holds a ball of radius 0.44 around each point


class Field(NamedTuple):
    """Distinct points, ready for linking. Its functions name points by their row in the tree."""

    tree: Tree
    reach: np.ndarray  # for each point, the squared length beyond which its nearest neighbour blocks any link
    dumbbell: bool


def build_field(points: np.ndarray, region: str = "balls") -> Field:
    if region not in REGIONS:
        raise ValueError(f"region must be 'balls' or 'dumbbell', not {region!r}")
    tree, dumbbell = build_tree(points), region == "dumbbell"
    return Field(tree, reaches(tree, tree.points, dumbbell, members=True), dumbbell)


def reaches(tree: Tree, queries: np.ndarray, dumbbell: bool, members: bool) -> np.ndarray:
    """Each query's reach. `members` says that the queries are in the tree, and are not their own neighbours."""
    nearest = np.empty(len(queries))
    map_blocks(lambda part: _nearest(tree, queries[part], members, nearest[part]), len(queries), BLOCK_QUERIES)
    return nearest * (DUMBBELL_REACH if dumbbell else BALLS_REACH)


def components(field: Field) -> np.ndarray:
    """For each input row, the number of its connected component, counted in order of first member.

    The links are never stored: in many dimensions nearly all pairs can link.
    """
    count = len(field.reach)
    shares = min(thread_count(), count // BLOCK_QUERIES + 1)
    forests = np.tile(np.arange(count, dtype=np.int32), (shares, 1))
    thread_map(lambda share: _join(field, forests[share], share, shares, _check(field)), range(shares))
    parent = np.arange(count, dtype=np.int32)
    _overlay(forests, field.tree.order, parent)
    number_sets(parent)
    return parent


def linked_groups(field: Field, queries: np.ndarray, reach: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Pairs (query, group), one for each group in which the query links to a point or lies on one."""

    def block(part: slice) -> np.ndarray:
        pairs = _linked_groups(field, queries[part], reach[part], groups, _check(field))
        pairs[:, 0] += part.start
        return pairs

    return np.concatenate(map_blocks(block, len(queries), BLOCK_QUERIES))


def _check(field: Field) -> bool | None:
    """numba drops the branches on an argument that is None, so the balls do not pay to compile the dumbbell."""
    return field.dumbbell or None


@kernel(fastmath=VECTORISE)
def _nearest(tree: Tree, queries: np.ndarray, members: bool, nearest: np.ndarray) -> None:
    floor = 0.0 if members else -1.0
    for i in range(len(queries)):
        leaf, least = near_leaf(tree, queries, i, 1), np.inf
        while leaf:
            for j in range(tree.span[leaf, 0], tree.span[leaf, 1]):
                distance = squared(queries, i, tree.points, j)
                least = min(least, distance if distance > floor else np.inf)
            leaf = next_leaf(tree, queries, i, leaf, least)
        nearest[i] = least


@inline
def _within_reach(field: Field, queries: np.ndarray, i: int, reach: float, start: int, found: np.ndarray) -> int:
    """List the rows from `start` on that the query reaches and is reached by, and count them."""
    tree, count = field.tree, 0
    leaf = near_leaf(tree, queries, i, 1)
    while leaf:
        for j in range(max(np.uint32(start), tree.span[leaf, 0]), tree.span[leaf, 1]):
            found[np.uint64(count)] = j
            count += squared(queries, i, tree.points, j) <= min(reach, field.reach[j])
        leaf = next_leaf(tree, queries, i, leaf, reach)
    return count


@kernel(fastmath=VECTORISE)
def _dumbbell_blocked(tree: Tree, queries: np.ndarray, i: int, j: int) -> bool:
    """Whether a point lies strictly inside the dumbbell of query `i` and row `j`."""
    length = squared(queries, i, tree.points, j)
    leaf = near_leaf(tree, queries, i, 1) if length > 0 else 0
    while leaf:
        for third in range(tree.span[leaf, 0], tree.span[leaf, 1]):
            to_i, to_j = squared(queries, i, tree.points, third), squared(tree.points, j, tree.points, third)
            along = abs(to_i - to_j) / (2 * length)
            across = min(to_i, to_j) / length - (along - 0.5) ** 2  # squared
            width = min(WAIST + along * (LOBE - WAIST) / SHOULDER, LOBE, (TIP - along) * LOBE / (TIP - TAPER))
            if min(to_i, to_j) > 0 and width > 0 and across < width * width - SLACK:
                return True
        leaf = next_leaf(tree, queries, i, leaf, (TIP + 0.5) ** 2 * length)
    return False


@kernel(fastmath=VECTORISE)
def _join(field: Field, parent: np.ndarray, share: int, shares: int, check: bool | None) -> None:
    """Join the links of every `shares`th run of points. Short runs balance the threads' work."""
    points = field.tree.points
    found = np.empty(len(points), np.int32)
    for start in range(share * BLOCK_QUERIES, len(points), shares * BLOCK_QUERIES):
        for i in range(start, min(len(points), start + BLOCK_QUERIES)):
            for place in range(_within_reach(field, points, i, field.reach[i], i + 1, found)):
                j = np.intp(found[place])
                if check is not None:  # noqa: SIM102, numba prunes only a test that stands alone
                    if find(parent, i) == find(parent, j) or _dumbbell_blocked(field.tree, points, i, j):
                        continue
                union(parent, i, j)


@kernel
def _overlay(forests: np.ndarray, order: np.ndarray, parent: np.ndarray) -> None:
    for share in range(len(forests)):
        for i in range(len(order)):
            if forests[share, i] != i:
                union(parent, order[i], order[forests[share, i]])


@kernel(fastmath=VECTORISE)
def _linked_groups(
    field: Field, queries: np.ndarray, reach: np.ndarray, groups: np.ndarray, check: bool | None
) -> np.ndarray:
    found, last_query = np.empty(len(groups), np.int32), np.full(groups.max() + 1, -1)
    pairs, count = np.empty((len(queries), 2), np.int32), 0
    for i in range(len(queries)):
        reached = _within_reach(field, queries, i, reach[i], 0, found)
        if count + reached > len(pairs):
            pairs = np.concatenate((pairs, np.empty((count + reached, 2), np.int32)))
        for place in range(reached):
            j = np.intp(found[place])
            if last_query[groups[j]] == i:
                continue
            if check is not None:  # noqa: SIM102
                if _dumbbell_blocked(field.tree, queries, i, j):
                    continue
            last_query[groups[j]] = i
            pairs[count, 0], pairs[count, 1] = i, groups[j]
            count += 1
    return pairs[:count]
