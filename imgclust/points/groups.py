"""SmoothedVERI's graph: groups of points and the borders between them, each held as sums, minima and maxima."""

from typing import NamedTuple

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.points.blocks import map_blocks
from imgclust.points.boruvka import connect
from imgclust.points.distance import SLACK
from imgclust.points.neighborhoods import CLOSE, FLOOR, Neighborhoods

BLOCK_ROWS = 8_000
TANGENT_NEIGHBORS = 8


class Groups(NamedTuple):
    size: np.ndarray
    spacing: np.ndarray  # summed over the points, as are all down to `scatter`
    sparsity: np.ndarray
    sparsity_squared: np.ndarray
    growth: np.ndarray
    position: np.ndarray
    scatter: np.ndarray  # about the group's mean
    peak: np.ndarray  # least smoothed sparsity
    broad_peak: np.ndarray
    widest: np.ndarray  # the longest step needed to connect the group


class Borders(NamedTuple):
    """The edges between two groups: from points to their neighbours, and those of the spanning tree."""

    first: np.ndarray
    second: np.ndarray
    upward_edges: np.ndarray  # those that start in `first`, less those that start in `second`
    rise: np.ndarray  # of sparsity from `first` to `second`; summed, as are all down to `alignment`
    edges: np.ndarray
    close_edges: np.ndarray
    length: np.ndarray
    sparsity: np.ndarray
    shared: np.ndarray  # the share of their neighbours that the two ends have in common
    alignment: np.ndarray  # the share of the neighbours' spread that lies along the edge, at the end where it is less
    gap: np.ndarray  # least length
    local_gap: np.ndarray  # least length over the finer spacing at its ends: VERI's test
    sideways_gap: np.ndarray  # the same, but longer for an edge that leaves a curve or a sheet
    saddle: np.ndarray  # least, over the edges, of the sparser end's sparsity
    smooth_saddle: np.ndarray
    broad_saddle: np.ndarray


SIGNED, SUMMED, MEASURES = 2, 8, 14  # of a border's measures, the first change sign with its direction


def seed_groups(around: Neighborhoods) -> np.ndarray:
    """Link each point to a close, denser neighbour that passes VERI's test, with spacing for the nearest distance."""
    close, lengths = around.rows[:, :CLOSE], np.log(around.distances[:, :CLOSE] + FLOOR)
    passes = lengths <= np.log(2) + SLACK + np.minimum(around.spacing[:, None], around.spacing[close])
    level = around.smooth + 100 * SLACK * np.random.default_rng(0).random(len(close))  # ties are not left to rounding
    passes &= level[close] < level[:, None]
    sources = np.flatnonzero(passes.any(1))
    group = np.arange(len(close), dtype=np.int32)
    connect(np.column_stack([sources, close[sources, passes.argmax(1)[sources]]]).astype(np.int32), group)
    return group


def groups_of(around: Neighborhoods, group: np.ndarray) -> Groups:
    """The sums of the points that share a number in `group`."""
    sums = around.spacing, around.sparsity, around.sparsity**2, around.growth, around.position
    singles = Groups(np.ones(len(group)), *sums, np.empty((0, 0, 0)), around.smooth, around.broad, around.spacing - 1)
    groups, (p, q) = join_groups(singles, group), group[around.tree_edges.T]
    np.maximum.at(groups.widest, p, np.log(around.tree_lengths * (p == q) + FLOOR))
    return groups


def borders_of(around: Neighborhoods, group: np.ndarray) -> Borders:
    def measured(p: np.ndarray, q: np.ndarray, distances: np.ndarray, is_close: np.ndarray) -> Borders:
        ones, length = np.ones(len(p)), np.log(distances + FLOOR)
        start, end = around.sparsity[p], around.sparsity[q]
        shared, alignment = _compare_ends(around.position, around.rows, p, q)
        sums = ones, end - start, ones, is_close, length, (start + end) / 2, shared, alignment
        local_gap = length - np.minimum(around.spacing[p], around.spacing[q])
        gaps = length, local_gap, local_gap - np.log(alignment + 0.01) / 2
        saddles = (np.maximum(level[p], level[q]) for level in (around.sparsity, around.smooth, around.broad))
        return join_borders(Borders(p, q, *sums, *gaps, *saddles), group)

    def listed(block: slice) -> Borders:
        p, place = np.nonzero(group[around.rows[block]] != group[block, None])
        p = p + block.start
        return measured(p, around.rows[p, place].astype(np.intp), around.distances[p, place], 1.0 * (place < CLOSE))

    parts = map_blocks(listed, len(group), BLOCK_ROWS)
    crossing = np.flatnonzero(np.not_equal(*group[around.tree_edges.T]))
    ends = around.tree_edges[crossing].astype(np.intp)
    # Both ways, so that the tree's own direction does not matter.
    lengths = around.tree_lengths[crossing].repeat(2)
    parts.append(measured(ends.ravel(), ends[:, ::-1].flatten(), lengths, np.zeros(len(lengths))))
    return join_borders(Borders(*map(np.concatenate, zip(*parts, strict=True))), np.arange(len(group), dtype=np.int32))


@kernel
def _compare_ends(position: np.ndarray, rows: np.ndarray, p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """`shared` and `alignment` for each edge."""
    found = np.empty((2, len(p)))
    for edge in range(len(p)):
        i, j, shared = np.uint64(p[edge]), np.uint64(q[edge]), 0
        for a in range(rows.shape[1]):
            for b in range(rows.shape[1]):
                shared += rows[i, a] == rows[j, b]
        found[0, edge] = shared / rows.shape[1]
        found[1, edge] = min(_share_along(position, rows, i, j), _share_along(position, rows, j, i))
    return found


@inline
def _share_along(position: np.ndarray, rows: np.ndarray, i: int, j: int) -> float:
    along = total = length = 0.0
    for axis in range(position.shape[1]):
        length += (position[j, axis] - position[i, axis]) ** 2
    inverse = 1 / (np.sqrt(length) + FLOOR)
    for place in range(min(TANGENT_NEIGHBORS, rows.shape[1])):
        other, dot = np.uint64(rows[i, place]), 0.0
        if other != j:
            for axis in range(position.shape[1]):
                offset = position[other, axis] - position[i, axis]
                dot += offset * (position[j, axis] - position[i, axis])
                total += offset * offset
            along += (dot * inverse) ** 2
    return along / (total + FLOOR**2)


def join_groups(groups: Groups, new: np.ndarray) -> Groups:
    """Combine the groups that share a number in `new`."""
    size, *sums = (np.bincount(new, column) for column in groups[:5])
    dims = groups.position.shape[1]
    position, scatter = np.zeros((len(size), dims)), np.zeros((len(size), dims, dims))
    _add_moments(groups.size, groups.position, groups.scatter, new, size, position, scatter)
    peaks = least(new, groups.peak), least(new, groups.broad_peak)
    return Groups._make([size, *sums, position, scatter, *peaks, -least(new, -groups.widest)])


@kernel
def _add_moments(
    size: np.ndarray, position: np.ndarray, scatter: np.ndarray, new: np.ndarray,
    new_size: np.ndarray, new_position: np.ndarray, new_scatter: np.ndarray,
) -> None:  # fmt: skip
    """Scatter is kept about each mean: raw second moments would lose a tight group that is far from the origin."""
    dims = position.shape[1]
    for i in range(len(new)):
        for a in range(dims):
            new_position[new[i], a] += position[i, a]
    for i in range(len(new)):
        to, inverse = new[i], 1 / size[i]
        share = size[i] / new_size[to]
        for a in range(dims):
            shift = (position[i, a] - share * new_position[to, a]) * inverse
            for b in range(dims):
                new_scatter[to, a, b] += shift * (position[i, b] - share * new_position[to, b])
                if len(scatter):  # single points have none
                    new_scatter[to, a, b] += scatter[i, a, b]


def normals(groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean and covariance. The covariance is rounder where few points give it, and never singular."""
    size, dims = groups.size, groups.position.shape[1]
    covariance = groups.scatter / size[:, None, None]
    blur = np.exp(2 * groups.spacing / size) / (16 * dims) + np.einsum("nii->n", covariance) * (0.5 / size + 1e-9)
    return groups.position / size[:, None], covariance + blur[:, None, None] * np.eye(dims)


def least(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least of the values in each group."""
    result = np.full(group.max() + 1, np.inf)
    np.minimum.at(result, group, values)
    return result


def join_borders(borders: Borders, new: np.ndarray) -> Borders:
    """Rename the borders' groups by `new`, drop those inside a group, and combine those between the same two."""
    first, second = new[borders.first].astype(np.int64), new[borders.second].astype(np.int64)
    keys = np.minimum(first, second) << 32 | np.maximum(first, second)
    order = np.flatnonzero(first != second)
    order = order[np.argsort(keys[order], kind="stable")]
    is_new = np.diff(keys[order], prepend=-1) > 0
    keys = keys[order[is_new]]
    joined = np.empty((MEASURES, len(keys)))
    _combine(borders[2:], order, is_new, first > second, joined)
    return Borders(keys >> 32, keys & 0xFFFFFFFF, *joined)


@kernel
def _combine(
    measures: tuple[np.ndarray, ...], order: np.ndarray, is_new: np.ndarray, turned: np.ndarray, joined: np.ndarray
) -> None:
    for measure in range(MEASURES):
        values, at = measures[measure], -1
        for place in range(len(order)):
            value = values[order[place]]
            if measure < SIGNED and turned[order[place]]:
                value = -value
            if is_new[place]:
                at += 1
            elif measure < SUMMED:
                value += joined[measure, at]
            else:
                value = min(value, joined[measure, at])
            joined[measure, at] = value
