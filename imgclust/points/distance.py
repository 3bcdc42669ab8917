"""Euclidean distance between rows, for kernels."""

import numpy as np

from imgclust.jit import inline

# Lets a kernel vectorise its sums. Unlike full fastmath, it keeps infinities.
VECTORISE = {"reassoc", "contract", "nsz"}

# Relative allowance for rounding where distances tie, so that rescaling the data changes nothing.
SLACK = 1e-9

# With VERI's kissing balls, a link's squared length is at most this times either end's squared nearest distance.
BALLS_REACH = 4 * (1 + SLACK)


@inline
def squared(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    """The squared distance from `a[i]` to `b[j]`."""
    p, q = np.uint64(i), np.uint64(j)  # unsigned indices need no check for wrapping
    if a.shape[1] == 2:
        return (a[p, 0] - b[q, 0]) ** 2 + (a[p, 1] - b[q, 1]) ** 2
    if a.shape[1] == 1:
        return (a[p, 0] - b[q, 0]) ** 2
    if a.shape[1] == 3:
        return (a[p, 0] - b[q, 0]) ** 2 + (a[p, 1] - b[q, 1]) ** 2 + (a[p, 2] - b[q, 2]) ** 2
    total = 0.0
    for axis in range(a.shape[1]):
        total += (a[p, axis] - b[q, axis]) ** 2
    return total


@inline
def insert(distances: np.ndarray, index: np.ndarray, row: int, distance: float, item: int) -> None:
    """Put `item` in its place in a row that is sorted by distance, if it beats the row's last."""
    at, place, one = np.uint64(row), np.uint64(distances.shape[1] - 1), np.uint64(1)
    if distance >= distances[at, place]:
        return
    while place and distances[at, place - one] > distance:
        distances[at, place], index[at, place] = distances[at, place - one], index[at, place - one]
        place -= one
    distances[at, place], index[at, place] = distance, item
