"""The outlines of a label map's regions, along pixel edges."""

from typing import NamedTuple

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.regions.labelmap import dense_labels
from imgclust.unionfind import number_sets, union

WALKED = -1


class Outlines(NamedTuple):
    """Rings in order of label. A polygon is an outer ring and the holes that follow it.

    No ring touches itself, and pixels that meet only at a corner lie in separate polygons, so all are valid in the
    sense of OGC Simple Features. Each ring leaves its first point along x, turns at every point, and has its region on
    the right as the picture is shown. Its first point is not repeated.
    """

    points: np.ndarray  # (x, y) of pixel corners, for all rings end to end
    starts: np.ndarray  # ring i is points[starts[i] : starts[i + 1]]
    labels: np.ndarray  # for each ring
    holes: np.ndarray  # for each ring


def trace_outlines(labels: np.ndarray) -> Outlines:
    """Outline every non-zero label of a 2-D map."""
    index, names = dense_labels(labels)
    width = index.shape[1] + 2
    padded = np.pad(index, 1).ravel()
    pieces = np.empty_like(padded)
    _join_neighbours(padded, width, pieces)
    number_sets(pieces)
    corners = np.zeros_like(padded)
    _find_rings(padded, pieces, width, corners)

    firsts = np.flatnonzero(corners > 0)  # in raster order, which meets a piece's outer ring before its holes
    firsts = firsts[np.argsort(padded[firsts].astype(np.int64) << 32 | pieces[firsts], kind="stable")]
    starts = np.r_[0, np.cumsum(corners[firsts], dtype=np.int64)]
    points = np.empty((starts[-1], 2), np.int32)
    _walk_rings(pieces, width, firsts, corners, points)
    return Outlines(points, starts, names[padded[firsts]], np.diff(pieces[firsts], prepend=-1) == 0)


@kernel
def _join_neighbours(labels: np.ndarray, width: int, parent: np.ndarray) -> None:
    for at in range(labels.size):
        continues = at > 0 and labels[at - 1] == labels[at]
        parent[at] = parent[at - 1] if continues else at
        joined = continues and at > width and labels[at - width - 1] == labels[at]  # by the pixel to the left
        if at >= width and labels[at - width] == labels[at] and not joined:
            union(parent, at, at - width)


@kernel
def _find_rings(labels: np.ndarray, pieces: np.ndarray, width: int, corners: np.ndarray) -> None:
    """At the pixel under each ring's first edge, leave its number of corners."""
    nowhere = np.empty((0, 2), np.int32)
    for at in range(width, labels.size):
        if labels[at] != 0 and labels[at - width] != labels[at] and corners[at] != WALKED:
            corners[at] = _walk(pieces, width, at, corners, nowhere, 0)


@kernel
def _walk_rings(pieces: np.ndarray, width: int, firsts: np.ndarray, marks: np.ndarray, points: np.ndarray) -> None:
    count = 0
    for first in firsts:
        count = _walk(pieces, width, first, marks, points, count)


@inline
def _walk(pieces: np.ndarray, width: int, first: int, marks: np.ndarray, points: np.ndarray, count: int) -> int:
    """Follow a ring from the top edge of pixel `first`, marking the pixels whose top edges it takes.

    Its corners go to `points[count:]`, unless that array is empty. Returns the new count.
    """
    piece = pieces[first]
    y, x = divmod(first - width - 1, width)
    at, dx, dy = first, 1, 0  # the pixel on the right hand, and the heading
    turned = True
    while True:
        if turned:
            if len(points):
                points[count, 0], points[count, 1] = x, y
            count += 1
        if dx == 1:
            marks[at] = WALKED
        x, y = x + dx, y + dy
        ahead = at + dy * width + dx
        ahead_left = ahead - dx * width + dy
        turned = True
        if pieces[ahead_left] == piece:  # also across a bare corner, where turning right would pinch the ring
            at, dx, dy = ahead_left, dy, -dx
        elif pieces[ahead] == piece:
            at, turned = ahead, False
        else:
            dx, dy = -dy, dx
        if at == first and dx == 1:
            return count
