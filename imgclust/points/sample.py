"""The distinct points that stand for a table's rows, free of its rounding and its replicates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from imgclust.points.duplicates import distinct
from imgclust.points.neighborhoods import Neighborhoods, survey
from imgclust.points.resolution import replicates, rounding_steps, unround
from imgclust.points.tree import build_tree, neighbors


class Sample(NamedTuple):
    points: np.ndarray
    copies: np.ndarray  # how many rows each stands for, in proportion
    row: np.ndarray  # a row for each point
    place: np.ndarray  # a point for each row

    def keep(self, kept: np.ndarray, new: np.ndarray | None = None) -> "Sample":
        """The points `kept`, in that order. `new` says which of them stands for each point, if some are dropped."""
        if new is None:
            new = np.empty_like(kept)
            new[kept] = np.arange(len(kept))
        return Sample(self.points[kept], np.bincount(new, self.copies), self.row[kept], new[self.place])


def sample_of(points: np.ndarray) -> Sample:
    """The distinct points, in order of value, so that ties do not depend on the order of the rows."""
    first, place = distinct(points)
    copies = np.bincount(place)
    return Sample(points[first], copies // np.gcd.reduce(copies), first, place).keep(np.lexsort(points[first].T))


def surveyed(sample: Sample, metric: Callable[[np.ndarray], np.ndarray]) -> tuple[Sample, Neighborhoods]:
    """Undo the rounding, map the points by `metric`, and make one point of each heap of replicates."""
    if (steps := rounding_steps(sample.points, sample.copies)) is not None:
        points, source = unround(sample.points, sample.copies, steps)
        tree = build_tree(points)
        nearest = tree.order[neighbors(tree, sample.points, 1)[1][:, 0]]
        sample = Sample(points, np.ones(len(points)), sample.row[source], nearest[sample.place])
    span = np.ptp(sample.points, axis=0)
    # A power of two rounds nothing, and a span near 1 keeps the products of moments finite.
    varied = np.ldexp(sample.points.compress(span > 0, axis=1), -np.frexp(span.max())[1])
    sample = sample._replace(points=metric(varied))
    sample = sample.keep(*distinct(sample.points))  # points a last digit apart may have met
    while True:
        tree = build_tree(sample.points)
        sample = sample.keep(tree.order)
        around = survey(tree, sample.copies)
        if (heap := replicates(around.tree_edges, around.tree_lengths)) is None:
            return sample, around
        sample = sample.keep(np.unique(heap, return_index=True)[1], heap)
