"""What each point's surroundings say about density and dimension there."""

from typing import NamedTuple

import numpy as np

from imgclust.jit import kernel
from imgclust.points.boruvka import spanning_tree
from imgclust.points.tree import Tree, build_tree, neighbors

NEIGHBORS = 16
CLOSE = 4  # the neighbours that set a point's spacing
BROAD_STEPS = 8
SHAPE_AXES = 8  # shapes are measured on this many principal axes
FLOOR = 1e-150  # keeps the logarithms finite where distances underflow


class Neighborhoods(NamedTuple):
    """A row for each point. From `spacing` to `broad`, lengths are logarithms, so that differences have no scale."""

    position: np.ndarray  # about the mean, on SHAPE_AXES axes at most
    copies: np.ndarray  # how often it was repeated, over the usual number
    rows: np.ndarray  # its nearest neighbours, nearest first
    distances: np.ndarray
    spacing: np.ndarray  # mean distance to the CLOSE nearest
    sparsity: np.ndarray  # mean distance to all of them, less where they are repeated
    smooth: np.ndarray  # sparsity, averaged twice over the neighbours
    broad: np.ndarray  # and BROAD_STEPS times more, which shows shallow valleys
    growth: np.ndarray  # how fast distance grows with rank: about 1.3 over the dimension of the data there
    tree_edges: np.ndarray  # the minimum spanning tree, which bridges the gaps that no neighbour list does
    tree_lengths: np.ndarray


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
    levels = spacing, sparsity, smooth, _diffuse(smooth, rows, BROAD_STEPS), growth
    position, others = _principal(tree.points), np.ascontiguousarray(rows[:, 1:])
    return Neighborhoods(position, copies / np.median(copies), others, distances, *levels, edges, lengths)


def dimension(growth: np.ndarray) -> np.ndarray:
    """The data's local dimension, up to 6.5. It turns a difference of sparsity into a log ratio of densities."""
    return 1.3 / np.clip(growth, 0.2, 1.3)


def local_dimension(points: np.ndarray) -> float:
    """The usual dimension about the points, or 0 for too few to tell."""
    if len(points) <= NEIGHBORS:
        return 0
    distances = np.sqrt(neighbors(build_tree(points), points, NEIGHBORS + 1)[0][:, 1:]) + FLOOR
    return float(dimension(np.median(np.log(distances.mean(1) / distances[:, :CLOSE].mean(1)))))


def _principal(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(0)
    if points.shape[1] <= SHAPE_AXES:
        return centred
    return centred @ np.linalg.svd(centred[:: len(points) // 1000 + 1], full_matrices=False).Vh[:SHAPE_AXES].T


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
