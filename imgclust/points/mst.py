"""Clustering by cutting the minimum spanning tree."""

from typing import Any, Self

import numpy as np

from imgclust.points.boruvka import connect, span_points
from imgclust.points.duplicates import distinct
from imgclust.points.estimator import Clusterer, cluster_count


class MSTClustering(Clusterer):
    """Single linkage: build the minimum spanning tree and drop its `n_clusters - 1` longest edges.

    After `fit`: `labels_`, the whole tree as `edges_` (n - 1, 2) and `lengths_`, and the edges kept as `links_`.
    Equal points are never parted, so there are no more clusters than distinct points.
    """

    def __init__(self, n_clusters: int = 2) -> None:
        self.n_clusters = n_clusters

    def fit(self, X: Any, y: Any = None) -> Self:
        points = self._fit_points(X)
        first, place = distinct(points)
        cuts = min(cluster_count(self.n_clusters, points), len(first)) - 1
        edges, lengths = span_points(points.take(first, axis=0))
        copies = np.flatnonzero(first[place] != np.arange(len(points)))
        self.edges_ = np.vstack([first[edges], np.column_stack([first[place[copies]], copies])])
        self.lengths_ = np.append(lengths, np.zeros(len(copies)))
        dropped = np.argpartition(-lengths, cuts - 1)[:cuts] if cuts else np.empty(0, int)
        self.links_ = np.delete(self.edges_, dropped, axis=0)
        self.labels_ = np.arange(len(points), dtype=np.int32)
        connect(self.links_, self.labels_)
        return self
