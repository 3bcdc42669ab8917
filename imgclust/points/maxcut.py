"""Clustering by repeated maximum cuts."""

import heapq
from typing import Any, Self

import numpy as np

from imgclust.jit import kernel
from imgclust.points.blocks import map_blocks
from imgclust.points.distance import SLACK, VECTORISE, squared
from imgclust.points.duplicates import distinct
from imgclust.points.estimator import Clusterer, cluster_count, number_clusters

SAMPLE = 1000  # a larger part is cut as a sample of this size is
PLANE_STARTS = 24  # median splits on random axes
TOSSED_STARTS = 64  # random sides, which find the lopsided cuts that some small sets have


class MaxCutClustering(Clusterer):
    """Cut the points in two so that the summed distance across is greatest, then the widest part, and so on.

    The widest part is the one whose mean distance between points is greatest. A maximum cut favours equal halves.
    Finding it is NP-hard: this is a local search from many starts, on a sample where a part has over 1,000 points.
    `random_state` seeds both. After `fit`: `labels_`. Equal points are never parted.
    """

    def __init__(self, n_clusters: int = 2, *, random_state: Any = 0) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        points = self._fit_points(X)
        k = cluster_count(self.n_clusters, points)
        rng = np.random.default_rng(self.random_state)
        labels = np.zeros(len(points), np.int32)
        parts = [(0.0, 0, np.arange(len(points)))]  # a heap of (minus the width, label, rows)
        while len(parts) < k:
            _, label, rows = heapq.heappop(parts)
            part = points[rows]
            if (part == part[0]).all():
                break
            side = _cut(part, rng)
            new = len(parts) + 1
            labels[rows[side]] = new
            for name, half in ((label, ~side), (new, side)):
                heapq.heappush(parts, (-_width(part[half], rng), name, rows[half]))
        self.labels_ = number_clusters(labels)
        return self


def _sample(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if len(points) <= SAMPLE:
        return points
    sample = points[rng.choice(len(points), SAMPLE, replace=False)]
    if (sample == sample[0]).all():  # a heap of copies must not hide the other points
        sample[0] = points[(points != sample[0]).any(1).argmax()]
    return sample


def _width(points: np.ndarray, rng: np.random.Generator) -> float:
    sample = _sample(points, rng)
    return float(_distances(sample).sum() / max(1, len(sample) * (len(sample) - 1)))


def _cut(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each point's side, as a bool."""
    sample = _sample(points, rng)
    centred = sample - sample.mean(0)
    principal = np.linalg.svd(centred, full_matrices=False).Vh[:3]
    along = np.vstack([principal, rng.normal(size=(PLANE_STARTS, sample.shape[1]))]) @ centred.T
    halves = along > np.median(along, axis=1, keepdims=True)
    tosses = rng.random((min(TOSSED_STARTS, 4 * SAMPLE // len(sample)), len(sample))) < 0.5
    starts = np.where(np.vstack([halves, tosses]), 1.0, -1.0)
    distances = _distances(sample)
    gains = starts @ distances
    _flip(distances, starts, gains)
    signs = starts[(starts * gains).sum(1).argmin()].copy()
    if sample is points:
        first, place = distinct(points)
        return signs[first[place]] > 0
    pull, columns = np.empty(len(points)), sample.T.copy()
    map_blocks(lambda rows: _signed_sums(points[rows], columns, signs, pull[rows]), len(points), SAMPLE)
    return pull < 0


@kernel(fastmath=VECTORISE)
def _distances(points: np.ndarray) -> np.ndarray:
    table = np.empty((len(points), len(points)))
    for i in range(len(points)):
        for j in range(len(points)):
            table[i, j] = np.sqrt(squared(points, i, points, j))
    return table


@kernel
def _flip(distances: np.ndarray, signs: np.ndarray, sums: np.ndarray) -> None:
    """For each row of signs, flip the point that adds most to the cut until none does. `sums` is signs @ distances."""
    count, enough = len(distances), 0.0
    for i in range(count):
        enough += SLACK * distances[0, i] / count
    for start in range(len(signs)):
        while True:
            best, most = -1, enough
            for i in range(count):
                if signs[start, i] * sums[start, i] > most:
                    best, most = i, signs[start, i] * sums[start, i]
            if best < 0:
                break
            sign = signs[start, best] = -signs[start, best]
            for i in range(count):
                sums[start, i] += 2 * sign * distances[best, i]


@kernel(fastmath=VECTORISE)
def _signed_sums(points: np.ndarray, columns: np.ndarray, signs: np.ndarray, sums: np.ndarray) -> None:
    """Each point's summed distance to one side of the sample, minus that to the other. `columns` is its transpose."""
    squares = np.empty(len(signs))
    for i in range(len(points)):
        for j in range(len(signs)):
            squares[j] = 0.0
        for axis in range(points.shape[1]):
            value = points[i, axis]
            for j in range(len(signs)):
                squares[j] += (columns[axis, j] - value) ** 2
        total = 0.0
        for j in range(len(signs)):
            total += signs[j] * np.sqrt(squares[j])
        sums[i] = total
