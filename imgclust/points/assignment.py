"""Keeping each point's nearest centre up to date, with as few distances as bounds allow."""

from typing import NamedTuple

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.points.blocks import map_blocks
from imgclust.points.distance import SLACK, VECTORISE, insert, squared
from imgclust.points.lloyd import sum_pulls
from imgclust.points.seeding import BLOCK_VALUES

MOST_RIVALS = 64  # the nearest other centres that each centre lists
SWEEP_FROM = 16  # centres; fewer do not fill the vector lanes
UNDECIDED = -1


class _Rivals(NamedTuple):
    """For each centre, the nearest others, nearest first."""

    center: np.ndarray
    gap: np.ndarray
    columns: np.ndarray  # all the centres, transposed


class Assignment:
    """Each point's nearest centre, with bounds that spare most points a search when the centres move a little."""

    def __init__(self, points: np.ndarray, weights: np.ndarray, centers: np.ndarray) -> None:
        self.points, self.weights, self.centers = points, weights, centers
        self.labels = np.zeros(len(points), np.int32)
        self.margins = np.empty(len(points))  # every other centre is at least this much farther than a point's own

    def update(self, drifts: np.ndarray | None = None) -> int:
        """Reassign after the centres moved by `drifts` (None: unknown), and count the points that changed."""
        centers = self.centers
        if drifts is None:
            self.margins[:] = 0
            drifts = np.zeros(len(centers))
        losses = drifts + drifts.max()
        rivals = _Rivals._make([*_list_rivals(centers), centers.T.copy()])

        def block(rows: slice) -> tuple[int, np.ndarray]:
            points, labels = self.points[rows], self.labels[rows]
            changed = _reassign(points, centers, rivals, losses, labels, self.margins[rows])
            return changed, _pulls(points, self.weights[rows], centers, labels)

        changed, pulls = zip(*map_blocks(block, len(self.points), BLOCK_VALUES // centers.shape[1]), strict=True)
        self.pulls = np.sum(pulls, axis=0)
        return sum(changed)


@kernel(fastmath=VECTORISE)
def _list_rivals(centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    k = len(centers)
    listed = min(k - 1, MOST_RIVALS)
    index, gap = np.empty((k, listed), np.int32), np.empty((k, listed))
    for center in range(k):
        for place in range(listed):
            gap[center, place] = np.inf
        for other in range(k):
            if other != center:
                insert(gap, index, center, np.sqrt(squared(centers, center, centers, other)), other)
    return index, gap


@kernel(fastmath=VECTORISE)
def _reassign(
    points: np.ndarray,
    centers: np.ndarray,
    rivals: _Rivals,
    losses: np.ndarray,
    labels: np.ndarray,
    margins: np.ndarray,
) -> int:
    changed, squares = 0, np.empty(len(centers))
    for i in range(len(points)):
        own = labels[i]
        margins[i] -= losses[own]
        if margins[i] <= 0:
            label, least, second = _search(points, i, centers, own, rivals)
            if label == UNDECIDED:
                label, least, second = _sweep(points, i, rivals.columns, squares)
            labels[i], margins[i] = label, np.sqrt(second) * (1 - SLACK) - np.sqrt(least)
            changed += labels[i] != own
    return changed


@inline
def _search(points: np.ndarray, i: int, centers: np.ndarray, own: int, rivals: _Rivals) -> tuple[int, float, float]:
    """The nearest centre and the two least squared distances, looking outward from the point's own centre.

    Gives UNDECIDED where the list runs out, or rules out so little that a sweep of all centres is faster.
    """
    label, least, second = own, squared(points, i, centers, own), np.inf
    radius = np.sqrt(least)
    listed = rivals.center.shape[1]
    half = len(centers) // 2
    if len(centers) >= SWEEP_FROM and half <= listed and rivals.gap[own, half - 1] < 2 * radius:
        return UNDECIDED, least, second
    for place in range(listed):
        beyond = rivals.gap[own, place] - radius  # this rival and all later ones are at least so far away
        if beyond > 0 and beyond * beyond > second:
            break
        other = rivals.center[own, place]
        distance = squared(points, i, centers, other)
        second = min(second, max(distance, least))
        label = other if (distance < least) | ((distance == least) & (other < label)) else label
        least = min(least, distance)
    else:
        if listed < len(centers) - 1:
            return UNDECIDED, least, second
    return label, least, second


@inline
def _sweep(points: np.ndarray, i: int, columns: np.ndarray, squares: np.ndarray) -> tuple[int, float, float]:
    """As `_search`, from the distances to all centres at once. Taking four axes a pass spares most of the stores."""
    dims, k = columns.shape
    for c in range(k):
        squares[c] = 0.0
    for four in range(dims // 4):
        for c in range(k):
            total = squares[c]
            for step in range(4):
                axis = np.uint64(4 * four + step)
                total += (columns[axis, c] - points[i, axis]) ** 2
            squares[c] = total
    for last in range(dims - dims % 4, dims):
        for c in range(k):
            squares[c] += (columns[last, c] - points[i, last]) ** 2
    label, least, second = 0, np.inf, np.inf
    for c in range(k):
        if squares[c] < second:
            label = c if squares[c] < least else label
            least, second = min(least, squares[c]), max(least, squares[c])
    return label, least, second


@kernel
def _pulls(points: np.ndarray, weights: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    pulls = np.empty((len(centers), points.shape[1] + 1))
    sum_pulls(points, weights, centers, labels, pulls)
    return pulls
