"""Classifying by VERI links, with "ambiguous" and "rejected" as answers."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from imgclust.points.estimator import Estimator
from imgclust.points.links import build_field, linked_groups, reaches
from imgclust.points.resolution import resolved


class VERIClassifier(Estimator):
    """Give a new point the classes of the training points that VERI would link it to.

    One class is an answer, several are ambiguous, and none is a rejection. A point that lies on a training point gets
    the classes found there. Replicates count as one point, and a rounded point reaches a step farther. `region` is as
    in `VERI`.

    After `fit`: `classes_`, `overlaps_`, and the marks `ambiguous_` and `rejected_` that `predict` uses. These are
    "ambiguous" and "rejected" for text classes, and otherwise -2 and -1, or lower if classes are negative.
    """

    def __init__(self, region: str = "balls") -> None:
        self.region = region

    def fit(self, X: Any, y: Any) -> Self:
        points = self._fit_points(X)
        self.classes_, self._class = np.unique(_as_classes(y, len(points)), return_inverse=True)
        self.ambiguous_, self.rejected_ = _marks(self.classes_)
        first, place, step = resolved(points)
        field = build_field(points[first], self.region)
        order, count = field.tree.order, len(self.classes_)
        self._field = field._replace(reach=field.reach + step[order] ** 2)
        self._row = np.argsort(order)[place]
        # A point's group is its class, or a group of its own where its copies disagree.
        self._groups = self._class[first[order]]
        mixed = np.unique(self._row[self._groups[self._row] != self._class])
        self._groups[mixed] = count + np.arange(len(mixed))
        self._group_classes = _incidence(self._groups[self._row], self._class, (count + len(mixed), count))
        return self

    def candidates(self, X: Any) -> list[set[Any]]:
        """Each row's set of classes: one, several (ambiguous) or none (rejected)."""
        linked = self._linked_to_new(X)
        names = self.classes_[linked.indices].tolist()
        return [set(names[start:stop]) for start, stop in pairwise(linked.indptr.tolist())]

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, or `ambiguous_`, or `rejected_`."""
        linked = self._linked_to_new(X)
        counts = np.diff(linked.indptr)
        choice = np.where(counts > 1, -2, -1)
        choice[counts == 1] = linked.indices[linked.indptr[:-1][counts == 1]]
        classes = self.classes_.astype(np.int64) if self.classes_.dtype.kind in "bu" else self.classes_
        return np.append(classes, [self.ambiguous_, self.rejected_])[choice]

    def score(self, X: Any, y: Any) -> float:
        """The share of rows that get their own class and no other."""
        predicted = self.predict(X)
        return float(np.mean(predicted == _as_classes(y, len(predicted))))

    @property
    def overlaps_(self) -> dict[tuple[Any, Any], np.ndarray]:
        """For each pair of classes that link in the training set, the rows at the ends of those links."""
        rows, other = self._linked(self._field.tree.points, self._field.reach)[self._row].nonzero()
        own, names = self._class[rows], self.classes_.tolist()
        pairs = (np.minimum(own, other) * len(names) + np.maximum(own, other))[own != other]
        order = np.argsort(pairs, kind="stable")
        codes, starts = np.unique(pairs[order], return_index=True)
        ends = np.split(rows[own != other][order], starts)[1:]
        return {(names[c // len(names)], names[c % len(names)]): each for c, each in zip(codes, ends, strict=True)}

    def _linked_to_new(self, X: Any) -> csr_array:
        points = self._new_points(X)
        return self._linked(points, reaches(self._field.tree, points, self._field.dumbbell, members=False))

    def _linked(self, points: np.ndarray, reach: np.ndarray) -> csr_array:
        query, group = linked_groups(self._field, points, reach, self._groups).T
        return _incidence(query, group, (len(points), self._group_classes.shape[0])) @ self._group_classes

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())


def _incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)


def _as_classes(y: Any, count: int) -> np.ndarray:
    classes = np.asarray(y)
    if classes.shape != (count,):
        raise ValueError(f"y should be a 1d array with a class for each of the {count} points, not {classes.shape}")
    if classes.dtype == object:
        if any(value is None or value != value for value in classes):
            raise ValueError("y has missing classes")
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("y holds NaN or infinity")
    if classes.dtype.kind == "f" and (classes % 1).any():
        raise ValueError("y is continuous; classes are whole numbers or text")
    return classes


def _marks(classes: np.ndarray) -> tuple[Any, Any]:
    """Values for "ambiguous" and "rejected" that are not classes."""
    if classes.dtype.kind in "buif":
        least = min(0, int(classes[0]))
        return least - 2, least - 1
    marks = ["ambiguous", "rejected"]
    while set(marks) & set(classes.tolist()):
        marks = [f"({mark})" for mark in marks]
    return marks[0], marks[1]
