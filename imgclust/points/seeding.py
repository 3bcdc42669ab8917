"""Starting centres for k-means."""

from functools import partial

import numpy as np

from imgclust.jit import kernel
from imgclust.points.blocks import map_blocks
from imgclust.points.distance import VECTORISE, squared

BLOCK_VALUES = 100_000  # a pass over fewer coordinates than this is not worth a thread


def plus_plus(points: np.ndarray, weights: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: draw a few points in proportion to their squared error, and keep the one that helps most."""
    count, dims = points.shape
    centers = np.empty((k, dims))
    errors, owners = np.full(count, np.inf), np.zeros(count, np.int32)

    def gains(trials: np.ndarray, gaps: np.ndarray, rows: slice) -> np.ndarray:
        return _gains(points[rows], weights[rows], errors[rows], owners[rows], trials, gaps)

    def adopt(new: int, gaps: np.ndarray, rows: slice) -> tuple[slice, float]:
        return rows, _adopt(points[rows], weights[rows], errors[rows], owners[rows], centers[: new + 1], gaps)

    centers[0] = points[rng.choice(count, p=weights / weights.sum())]
    gaps = np.zeros(1)
    for new in range(1, k):
        blocks, totals = zip(*map_blocks(partial(adopt, new - 1, gaps), count, BLOCK_VALUES // dims), strict=True)
        ends = np.cumsum(totals)
        trials = np.empty((2 + int(np.log(k)), dims))
        for trial, draw in enumerate(rng.random(len(trials)) * ends[-1]):
            block = int(np.searchsorted(ends, draw))
            rows = blocks[block]
            trials[trial] = points[rows][_reach(weights[rows], errors[rows], ends[block] - draw)]
        table = ((centers[:new, None] - trials) ** 2).sum(2)
        best = np.sum(map_blocks(partial(gains, trials, table), count, BLOCK_VALUES // dims), axis=0).argmax()
        centers[new], gaps = trials[best], table[:, best].copy()
    return centers


# In both kernels, a new centre cannot win a point whose own centre is over twice as far from it as from the point.


@kernel(fastmath=VECTORISE)
def _gains(
    points: np.ndarray,
    weights: np.ndarray,
    errors: np.ndarray,
    owners: np.ndarray,
    trials: np.ndarray,
    gaps: np.ndarray,
) -> np.ndarray:
    gains = np.zeros(len(trials))
    for i in range(len(points)):
        owner, error = np.uint32(owners[i]), errors[i]
        for trial in range(len(trials)):
            if gaps[owner, trial] < 4 * error:
                gains[trial] += weights[i] * max(0.0, error - squared(points, i, trials, trial))
    return gains


@kernel(fastmath=VECTORISE)
def _adopt(
    points: np.ndarray,
    weights: np.ndarray,
    errors: np.ndarray,
    owners: np.ndarray,
    centers: np.ndarray,
    gaps: np.ndarray,
) -> float:
    """Give the last centre the points that are nearest to it, and return the error that is left."""
    new, total = len(centers) - 1, 0.0
    for i in range(len(points)):
        if gaps[np.uint32(owners[i])] < 4 * errors[i]:
            error = squared(points, i, centers, new)
            if error < errors[i]:
                errors[i], owners[i] = error, new
        total += weights[i] * errors[i]
    return total


@kernel
def _reach(weights: np.ndarray, errors: np.ndarray, amount: float) -> int:
    """The point at which the running sum of weighted errors reaches `amount`."""
    last = 0
    for i in range(len(weights)):
        if weights[i] * errors[i] > 0:
            last = i
            amount -= weights[i] * errors[i]
            if amount <= 0:
                break
    return last
