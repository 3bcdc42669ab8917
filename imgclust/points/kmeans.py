"""k-means: Lloyd's steps with pruning and threads, and MacQueen's point-by-point variant."""

from typing import Any, Self

import numpy as np

from imgclust.jit import kernel
from imgclust.points.assignment import Assignment
from imgclust.points.distance import VECTORISE, squared
from imgclust.points.estimator import Clusterer, as_points, cluster_count, whole_number
from imgclust.points.lloyd import move_centers, nearest
from imgclust.points.seeding import plus_plus


class KMeans(Clusterer):
    """Place `n_clusters` centres so that the summed squared distance from each point to its nearest is least.

    init: "k-means++", or the starting centres.
    n_init: the number of k-means++ starts; the best result is kept.
    max_iter: the most passes over the points.
    tol: stop once the centres' summed squared movement is below this times the mean variance of the columns.
    algorithm: "lloyd" reassigns all points, then moves the centres; "macqueen" moves them after each point.
    random_state: seeds k-means++. None gives a different start each time.

    After `fit`: `cluster_centers_`, `labels_`, `inertia_` (the weighted sum above) and `n_iter_`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        algorithm: str = "lloyd",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.algorithm = algorithm
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        points = self._fit_points(X)
        weights = _as_weights(sample_weight, len(points))
        max_iter = whole_number("max_iter", self.max_iter)
        if self.algorithm not in ("lloyd", "macqueen"):
            raise ValueError(f"algorithm must be 'lloyd' or 'macqueen', not {self.algorithm!r}")
        if not self.tol >= 0:
            raise ValueError(f"tol must be 0 or more, not {self.tol!r}")
        tolerance = self.tol and self.tol * _mean_variance(points, weights)
        runs = (
            _run(points, weights, centers, max_iter, tolerance, self.algorithm)
            for centers in self._starts(points, weights)
        )
        self.inertia_, self.cluster_centers_, self.labels_, self.n_iter_ = min(runs, key=lambda run: run[0])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The index of the centre nearest to each row."""
        points = self._new_points(X)
        assignment = Assignment(points, np.ones(len(points)), self.cluster_centers_)
        assignment.update()
        return assignment.labels

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of `X`, so that higher is better."""
        points = self._new_points(X)
        return -_inertia(points, _as_weights(sample_weight, len(points)), self.cluster_centers_, self.predict(points))

    def _starts(self, points: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        k = cluster_count(self.n_clusters, points)
        if isinstance(self.init, str):
            if self.init != "k-means++":
                raise ValueError(f"init must be 'k-means++' or the starting centres, not {self.init!r}")
            rng = np.random.default_rng(self.random_state)
            return [plus_plus(points, weights, k, rng) for _ in range(whole_number("n_init", self.n_init))]
        centers = as_points(self.init, "init")
        if centers.shape != (k, points.shape[1]):
            raise ValueError(f"init has shape {centers.shape}, not {(k, points.shape[1])}")
        return [centers.copy()]


def _as_weights(sample_weight: Any, count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(count)
    weights = np.require(np.asarray(sample_weight), np.float64, ["C", "A", "W"])
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, not {(count,)}")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("sample weights must be finite, none negative and not all zero")
    return weights


def _mean_variance(points: np.ndarray, weights: np.ndarray) -> float:
    mean = np.einsum("i,ij->j", weights, points)[None] / weights.sum()
    return _inertia(points, weights, mean, np.zeros(len(points), np.int32)) / weights.sum() / points.shape[1]


def _run(
    points: np.ndarray, weights: np.ndarray, centers: np.ndarray, max_iter: int, tolerance: float, algorithm: str
) -> tuple[float, np.ndarray, np.ndarray, int]:
    assignment = Assignment(points, weights, centers)
    labels = assignment.labels
    assignment.update()
    steps, settled = 0, False
    while steps < max_iter and not settled:
        steps += 1
        before = centers.copy()
        reseeded = _move_centers(points, weights, centers, labels, assignment.pulls)
        swept = algorithm == "macqueen" and not reseeded and _macqueen_pass(points, weights, centers, labels)
        moves = ((centers - before) ** 2).sum(1)
        changed = assignment.update(None if reseeded or swept else np.sqrt(moves))
        settled = not reseeded and (
            not (changed or swept) or (moves.sum() <= tolerance and assignment.pulls[:, -1].all())
        )
    return _inertia(points, weights, centers, labels), centers, labels, steps


@kernel
def _move_centers(
    points: np.ndarray, weights: np.ndarray, centers: np.ndarray, labels: np.ndarray, pulls: np.ndarray
) -> bool:
    return move_centers(points, weights, centers, labels, pulls)


@kernel(fastmath=VECTORISE)
def _macqueen_pass(points: np.ndarray, weights: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> bool:
    """Hand each point in turn to its nearest centre, keeping both centres at their means. True if any moved."""
    moved = False
    mass, members = np.zeros(len(centers)), np.zeros(len(centers))
    for i in range(len(points)):
        mass[labels[i]] += weights[i]
        members[labels[i]] += weights[i] > 0
    for i in range(len(points)):
        old, new, weight = labels[i], nearest(points, i, centers), weights[i]
        if new == old or weight == 0 or members[old] == 1 or mass[old] <= weight:
            continue
        labels[i], moved = new, True
        for center, sign in ((np.intp(old), -1.0), (new, 1.0)):
            mass[center] += sign * weight
            members[center] += sign
            for axis in range(points.shape[1]):
                centers[center, axis] += sign * weight * (points[i, axis] - centers[center, axis]) / mass[center]
    return moved


@kernel(fastmath=VECTORISE)
def _inertia(points: np.ndarray, weights: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> float:
    total = 0.0
    for i in range(len(points)):
        total += weights[i] * squared(points, i, centers, labels[i])
    return total
