"""SmoothedVERI's graph: groups of points and the borders between them, each held as sums, minima and maxima."""

from typing import NamedTuple

import numpy as np

from imgclust._jit import kernel
from imgclust.points.blocks import map_blocks
from imgclust.points.boruvka import connect, spanning_tree
from imgclust.points.distance import SLACK
from imgclust.points.tree import Tree, neighbors

NEIGHBORS = 16
CLOSE = 4  # the neighbours that set a point's spacing
BROAD_STEPS = 8
SHAPE_AXES = 8  # groups' shapes are measured on this many principal axes
FLOOR = 1e-150  # keeps the logarithms finite where distances underflow
BLOCK_ROWS = 8_000


class Neighborhoods(NamedTuple):
    """What each point's surroundings say. Lengths are logarithms, so that differences are free of scale."""

    rows: np.ndarray  # its nearest neighbours, nearest first
    distances: np.ndarray
    spacing: np.ndarray  # mean distance to the CLOSE nearest
    sparsity: np.ndarray  # mean distance to all of them, less where they are repeated
    smooth: np.ndarray  # sparsity, averaged twice over the neighbours
    broad: np.ndarray  # and BROAD_STEPS times more, which shows shallow valleys
    growth: np.ndarray  # how fast distance grows with rank: about 1.3 over the dimension of the data there
    tree_edges: np.ndarray  # the minimum spanning tree, which bridges the gaps that no neighbour list does
    tree_lengths: np.ndarray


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
    edges: np.ndarray  # summed, as are all down to `sparsity`
    close_edges: np.ndarray
    upward_edges: np.ndarray  # those that start in `first`, less those that start in `second`
    length: np.ndarray
    sparsity: np.ndarray
    gap: np.ndarray  # least length
    local_gap: np.ndarray  # least length over the finer spacing at its ends: VERI's test
    saddle: np.ndarray  # least, over the edges, of the sparser end's sparsity
    smooth_saddle: np.ndarray
    broad_saddle: np.ndarray


BORDER_RULES = [np.add] * 5 + [np.minimum] * 5


def survey(tree: Tree, copies: np.ndarray) -> Neighborhoods:
    """Look around each of the tree's points. `copies` says how often each was repeated."""
    squares, rows = neighbors(tree, tree.points, min(NEIGHBORS + 1, len(copies)))
    edges, lengths = spanning_tree(tree, squares, rows)
    distances = np.sqrt(squares, out=squares)[:, 1:]
    spacing = np.log(distances[:, :CLOSE].mean(1) + FLOOR)
    sparsity = np.log(distances.mean(1) + FLOOR)
    growth = sparsity - spacing
    if copies.max() > copies.min():
        sparsity -= np.log(copies[rows[:, : CLOSE + 1]].mean(1) / copies.mean()) / dimension(growth.mean())
    smooth = _diffuse(sparsity, rows, 2)
    broad = _diffuse(smooth, rows, BROAD_STEPS)
    return Neighborhoods(rows[:, 1:], distances, spacing, sparsity, smooth, broad, growth, edges, lengths)


def _diffuse(values: np.ndarray, rows: np.ndarray, steps: int) -> np.ndarray:
    for _ in range(steps):
        values = _average(values, rows)
    return values


@kernel
def _average(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    means = np.empty(len(rows))
    for i in range(len(rows)):
        total = 0.0
        for place in range(rows.shape[1]):
            total += values[np.uint32(rows[i, place])]
        means[i] = total / rows.shape[1]
    return means


def dimension(growth: np.ndarray) -> np.ndarray:
    """The data's local dimension, up to 6.5. It turns a difference of sparsity into a log ratio of densities."""
    return 1.3 / np.clip(growth, 0.2, 1.3)


def seed_groups(points: np.ndarray, around: Neighborhoods) -> tuple[np.ndarray, Groups, Borders]:
    """Link each point to a close, denser neighbour that passes VERI's test, with spacing for the nearest distance."""
    count = len(points)
    close, lengths = around.rows[:, :CLOSE], np.log(around.distances[:, :CLOSE] + FLOOR)
    passes = lengths <= np.log(2) + SLACK + np.minimum(around.spacing[:, None], around.spacing[close])
    level = around.smooth + 100 * SLACK * np.random.default_rng(0).random(count)  # ties are not left to rounding
    passes &= level[close] < level[:, None]
    sources = np.flatnonzero(passes.any(1))
    choice = passes.argmax(1)[sources]
    group = np.arange(count, dtype=np.int32)
    connect(np.column_stack([sources, close[sources, choice]]).astype(np.int32), group)

    widest = np.full(count, -np.inf)
    widest[sources] = lengths[sources, choice]
    position = _principal(points)
    no_scatter = np.broadcast_to(0.0, (count, position.shape[1], position.shape[1]))
    sums = around.spacing, around.sparsity, around.sparsity**2, around.growth
    singles = Groups(np.ones(count), *sums, position, no_scatter, around.smooth, around.broad, widest)

    def listed(block: slice) -> Borders:
        starts = np.repeat(np.arange(block.start, block.stop), around.rows.shape[1])
        is_close = np.tile(np.arange(around.rows.shape[1]) < CLOSE, block.stop - block.start)
        return _borders(around, group, starts, around.rows[block].ravel(), around.distances[block].ravel(), is_close)

    starts, ends = around.tree_edges.T
    parts = map_blocks(listed, count, BLOCK_ROWS)
    for pair in ((starts, ends), (ends, starts)):  # both ways, so that the tree's own direction does not matter
        parts.append(_borders(around, group, *pair, around.tree_lengths, np.zeros(count - 1)))
    borders = Borders(*map(np.concatenate, zip(*parts, strict=True)))
    return group, join_groups(singles, group), join_borders(borders, np.arange(count))


def _principal(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(0)
    if points.shape[1] <= SHAPE_AXES:
        return centred
    return centred @ np.linalg.svd(centred[:: len(points) // 1000 + 1], full_matrices=False).Vh[:SHAPE_AXES].T


def _borders(
    around: Neighborhoods, group: np.ndarray, p: np.ndarray, q: np.ndarray, distances: np.ndarray, is_close: np.ndarray
) -> Borders:
    crossing = np.flatnonzero(group[p] != group[q])
    p, q, ones = p[crossing], q[crossing], np.ones(len(crossing))
    length = np.log(distances[crossing] + FLOOR)
    sums = ones, ones * is_close[crossing], ones, length, (around.sparsity[p] + around.sparsity[q]) / 2
    local_gap = length - np.minimum(around.spacing[p], around.spacing[q])
    saddles = (np.maximum(level[p], level[q]) for level in (around.sparsity, around.smooth, around.broad))
    return join_borders(Borders(p, q, *sums, length, local_gap, *saddles), group)


def join_groups(groups: Groups, new: np.ndarray) -> Groups:
    """Combine the groups that share a number in `new`."""
    size, *sums = (np.bincount(new, column) for column in groups[:5])
    position = np.column_stack([np.bincount(new, column) for column in groups.position.T])
    # Scatter is kept about each mean: raw second moments would lose a tight group that is far from the origin.
    shift = groups.position / groups.size[:, None] - (position / size[:, None])[new]
    scatter = np.empty((len(size), *groups.scatter.shape[1:]))
    for a, b in zip(*np.triu_indices(position.shape[1]), strict=True):
        moved = groups.scatter[:, a, b] + groups.size * shift[:, a] * shift[:, b]
        scatter[:, a, b] = scatter[:, b, a] = np.bincount(new, moved)
    peaks = least(new, groups.peak), least(new, groups.broad_peak)
    return Groups._make([size, *sums, position, scatter, *peaks, -least(new, -groups.widest)])


def least(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least of the values in each group."""
    result = np.full(group.max() + 1, np.inf)
    np.minimum.at(result, group, values)
    return result


def join_borders(borders: Borders, new: np.ndarray) -> Borders:
    """Rename the borders' groups by `new`, drop those inside a group, and combine those between the same two."""
    first, second = new[borders.first].astype(np.int64), new[borders.second].astype(np.int64)
    borders = borders._replace(upward_edges=borders.upward_edges * np.sign(second - first))
    keys = np.minimum(first, second) << 32 | np.maximum(first, second)
    order = np.flatnonzero(first != second)
    order = order[np.argsort(keys[order], kind="stable")]
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    keys = keys[order[starts]]
    columns = (rule.reduceat(column[order], starts) for rule, column in zip(BORDER_RULES, borders[2:], strict=True))
    return Borders(keys >> 32, keys & 0xFFFFFFFF, *columns)
