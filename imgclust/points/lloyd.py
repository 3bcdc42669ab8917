"""The steps of Lloyd's k-means, and a single-threaded loop over them that other kernels can call."""

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.points.distance import squared


@kernel
def lloyd(points: np.ndarray, weights: np.ndarray, centers: np.ndarray, max_iter: int) -> np.ndarray:
    """Move `centers` in place at most `max_iter` times, and return each point's nearest one as int32.

    All arrays are C-contiguous float64: points (n, d), weights (n,), centers (k, d). Ties go to the lower index.
    A centre that holds no weight is reseeded; it stays empty only if fewer than k distinct points have weight.
    """
    labels = np.empty(len(points), np.int32)
    pulls = np.empty((len(centers), points.shape[1] + 1))
    settled = False
    for step in range(max_iter + 1):
        for i in range(len(points)):
            label = nearest(points, i, centers)
            settled &= label == labels[i]
            labels[i] = label
        if settled or step == max_iter:
            break
        sum_pulls(points, weights, centers, labels, pulls)
        settled = not move_centers(points, weights, centers, labels, pulls)
    return labels


@inline
def nearest(points: np.ndarray, i: int, centers: np.ndarray) -> int:
    label, least = 0, np.inf
    for center in range(len(centers)):
        distance = squared(points, i, centers, center)
        label = center if distance < least else label
        least = distance if distance < least else least
    return label


@inline
def sum_pulls(
    points: np.ndarray, weights: np.ndarray, centers: np.ndarray, labels: np.ndarray, pulls: np.ndarray
) -> None:
    """Fill each centre's row of `pulls` with the weighted sum of its points' offsets, then with their weight.

    Summing offsets, not positions, keeps a centre exactly on a heap of equal points.
    """
    dims = points.shape[1]
    for center in range(len(centers)):
        for axis in range(dims + 1):
            pulls[center, axis] = 0.0
    for i in range(len(points)):
        label, weight = np.uint32(labels[i]), weights[i]
        for axis in range(dims):
            pulls[label, axis] += weight * (points[i, axis] - centers[label, axis])
        pulls[label, dims] += weight


@inline
def move_centers(
    points: np.ndarray, weights: np.ndarray, centers: np.ndarray, labels: np.ndarray, pulls: np.ndarray
) -> bool:
    """Put each centre at its points' mean, and each empty one on the point that is served worst.

    Returns whether any was reseeded, which may change `labels` too.
    """
    dims = points.shape[1]
    for center in range(len(centers)):
        if pulls[center, dims] > 0:
            for axis in range(dims):
                centers[center, axis] += pulls[center, axis] / pulls[center, dims]
    seed = -1
    for center in range(len(centers)):
        if pulls[center, dims] > 0:
            continue
        worst, most = -1, 0.0
        for i in range(len(points)):
            error = squared(points, i, centers, labels[i])
            if seed >= 0 and squared(points, i, centers, seed) < error:  # the last seed serves it now
                labels[i], error = seed, squared(points, i, centers, seed)
            if weights[i] > 0 and error > most:
                worst, most = i, error
        if worst < 0:
            break
        seed = center
        for axis in range(dims):
            centers[center, axis] = points[worst, axis]
    return seed >= 0
