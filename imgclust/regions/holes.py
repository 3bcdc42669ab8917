"""The pixels that a region encloses."""

import numpy as np

from imgclust.jit import kernel
from imgclust.regions.runs import START, STOP, Runs, Y, Z, group_runs, place_of
from imgclust.unionfind import find, union

OUTSIDE = 0  # the set of gaps that lead out of their region


def find_holes(runs: Runs, ndim: int) -> Runs:
    """For each region, what cannot reach the outside through pixel sides without crossing it."""
    parent = np.arange(len(runs.spans))  # item i is the gap before run i
    moves = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)][: 2 * ndim - 2])
    _join_gaps(runs.spans, runs.bounds, moves, parent)
    after = np.flatnonzero(parent != OUTSIDE)
    spans = runs.spans[after]
    spans[:, START], spans[:, STOP] = runs.spans[after - 1, STOP], runs.spans[after, START]
    return group_runs(runs.owners[after], spans)


def innermost_first(holes: list[Runs]) -> tuple[np.ndarray, np.ndarray]:
    """The runs' labels and spans, in the order to fill them: of two rings, the inner has the shorter runs."""
    owners, spans = np.concatenate([part.owners for part in holes]), np.concatenate([part.spans for part in holes])
    order = np.lexsort([owners, spans[:, STOP] - spans[:, START]])
    return owners[order], spans[order]


def fill_background(labels: np.ndarray, owners: np.ndarray, spans: np.ndarray) -> None:
    """Give each run's label, in order, to those of its pixels that have none. Runs may reach outside `labels`."""
    _fill(labels.reshape(-1, *labels.shape[-2:]), owners.astype(labels.dtype), spans)


@kernel
def _join_gaps(spans: np.ndarray, bounds: np.ndarray, moves: np.ndarray, parent: np.ndarray) -> None:
    """Join each gap between two runs of a row to the gaps that it touches in the rows around, or to the outside."""
    for region in range(len(bounds) - 1):
        first, end = bounds[region], bounds[region + 1]
        for move in range(len(moves)):
            other = first
            for run in range(first, end):
                if run == first or place_of(spans, run - 1, 0, 0) != place_of(spans, run, 0, 0):
                    union(parent, run, OUTSIDE)
                    continue
                row = place_of(spans, run, moves[move, 0], moves[move, 1])
                x, stop = spans[run - 1, STOP], spans[run, START]
                while x < stop:
                    while other < end and (place_of(spans, other, 0, 0), spans[other, STOP]) <= (row, x):
                        other += 1
                    if other == end or place_of(spans, other, 0, 0) != row:
                        union(parent, run, OUTSIDE)
                        break
                    if spans[other, START] > x:
                        union(parent, run, other)  # before a row's first run, that is the outside
                    x = spans[other, STOP]
    for item in range(len(parent)):
        parent[item] = find(parent, item)


@kernel
def _fill(labels: np.ndarray, owners: np.ndarray, spans: np.ndarray) -> None:
    depth, height, width = labels.shape
    for run in range(len(spans)):
        z, y = spans[run, Z], spans[run, Y]
        if 0 <= z < depth and 0 <= y < height:
            for x in range(max(spans[run, START], 0), min(spans[run, STOP], width)):
                if labels[z, y, x] == 0:
                    labels[z, y, x] = owners[run]
