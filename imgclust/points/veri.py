"""Plain VERI clustering (Osbourn and Martinez), exactly."""

from typing import Any, Self

import numpy as np

from imgclust.points.duplicates import distinct
from imgclust.points.estimator import Clusterer
from imgclust.points.links import build_field, components, linked_groups


class VERI(Clusterer):
    """Two points link unless a third lies in their region of influence; clusters are the connected components.

    region: "balls" is an open ball of half the pair's distance around each point. "dumbbell" is a reconstruction of
        the shape that was measured on people; it reaches farther out, and so links less.

    After `fit`: `labels_` (-1 for a point with no link), `n_clusters_` and `links_`. Equal points count as one when
    they link to others, and always link to each other. On noisy clouds this gives many fragments; see `SmoothedVERI`.
    """

    def __init__(self, region: str = "balls") -> None:
        self.region = region

    def fit(self, X: Any, y: Any = None) -> Self:
        points = self._fit_points(X)
        self._first, self._place = distinct(points)
        self._field = build_field(points.take(self._first, axis=0), self.region)
        component = components(self._field)[self._place]
        is_cluster = np.bincount(component) > 1
        self.labels_ = np.where(is_cluster, np.cumsum(is_cluster, dtype=np.int32) - 1, -1)[component]
        self.n_clusters_ = int(is_cluster.sum())
        return self

    @property
    def links_(self) -> np.ndarray:
        """The linked pairs of rows, (m, 2), lower row first, sorted. A repeated row links only to its first copy.

        Found on each access: in many dimensions, nearly all pairs can link.
        """
        field, rows = self._field, np.arange(len(self._place))
        row_of = self._first[field.tree.order]
        pairs = linked_groups(field, field.tree.points, field.reach, row_of)
        low, high = np.r_[row_of[pairs[:, 0]], self._first[self._place]], np.r_[pairs[:, 1], rows]
        return np.column_stack(np.divmod(np.sort((low * len(rows) + high)[low < high]), len(rows)))
