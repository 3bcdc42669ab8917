"""How to measure distance in a table, judged by a pilot clustering of a sample of its rows.

The spread within clusters decides. That of a whole column will not do: it is also wide if clusters lie far apart on it.
"""

from collections.abc import Callable

import numpy as np

from imgclust.points.neighborhoods import local_dimension
from imgclust.points.tree import build_tree, neighbors

PILOT_ROWS = 3000
GEOMETRY = 3  # so few columns are often coordinates in space
DROWNS, DROWNS_GEOMETRY = 5, 10  # times the other columns' median spread
LEAST_WITHIN = 0.1  # of a column's whole spread, so that a column of a few codes does not drown the rest in its turn
MIXED = 0.05  # of the points
GAP_NEIGHBORS, CLEAN_GAP = 12, 0.001  # the share of so many neighbours that may lie across a clean gap
SHRINKAGE = 0.4  # of the mean variance, added in every direction, so that narrow ones are not blown up
SOLID = 2.7  # the local dimension above which points are clouds, and not curves or sheets in a little noise
MOST_COLUMNS = 500  # that a pilot can give a covariance for

Pilot = Callable[[np.ndarray], np.ndarray]  # from points to labels


def column_scales(points: np.ndarray, cluster: Pilot) -> np.ndarray:
    """What to divide each column by: its spread within clusters if one would drown the rest, and otherwise 1."""
    ones, whole, size = np.ones(points.shape[1]), points.std(0), abs(points).max(0)
    varies = whole > 1e-12 * size
    if varies.sum() < 2 or not _drowns(whole[varies], whole[varies]):
        return ones
    pilot = _pilot(points)
    labels = cluster(pilot)
    within = _within(pilot, labels).std(0)
    if not _drowns(within[varies], whole[varies]):
        return ones
    scales = np.where(varies, np.maximum(within, LEAST_WITHIN * whole), np.maximum(1, size))
    return ones if labels.max() > 0 and _loses(pilot, labels, cluster(pilot / scales)) else scales


def _loses(points: np.ndarray, before: np.ndarray, after: np.ndarray) -> bool:
    """Whether scaling left no clusters, or mixed some that clean gaps had parted: the narrow columns are mere noise."""
    if after.max() < 1:
        return True
    points, before, after = points[before >= 0], before[before >= 0], after[before >= 0] + 1
    tally = np.bincount(after * (before.max() + 1) + before, minlength=(after.max() + 1) * (before.max() + 1))
    mixed = 1 - tally.reshape(after.max() + 1, -1).max(1).sum() / len(points)
    tree = build_tree(points)
    near = before[tree.order][neighbors(tree, points, min(GAP_NEIGHBORS, len(points)))[1]]
    return bool(mixed > MIXED and np.mean(near != before[:, None]) < CLEAN_GAP)


def _drowns(spread: np.ndarray, whole: np.ndarray) -> bool:
    others = np.delete(np.maximum(spread, whole / 2), spread.argmax())
    return bool(spread.max() > (DROWNS if len(spread) > GEOMETRY else DROWNS_GEOMETRY) * np.median(others))


def rounder(points: np.ndarray, cluster: Pilot) -> np.ndarray:
    """Clouds in many columns, squeezed along the directions in which columns vary together. Other points as they are.

    Else a trait that many columns repeat, such as size, hides those that part the clusters.
    """
    if not GEOMETRY < points.shape[1] <= MOST_COLUMNS:
        return points
    pilot = _pilot(points)
    if local_dimension(pilot) < SOLID or (labels := cluster(pilot)).max() < 1:
        return points
    variances, axes = np.linalg.eigh(np.cov(_within(pilot, labels).T))
    if not variances[-1] > 0:
        return points
    return (points - pilot.mean(0)) @ (axes / np.sqrt(variances / variances.mean() + SHRINKAGE))


def _pilot(points: np.ndarray) -> np.ndarray:
    """A sample that does not depend on the order of the rows."""
    return points[np.lexsort(points.T)[:: len(points) // PILOT_ROWS + 1]]


def _within(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each point less its cluster's mean. Outliers are left out, unless there is nothing else."""
    points, labels = (points[labels >= 0], labels[labels >= 0]) if labels.max() >= 0 else (points, labels + 1)
    means = np.column_stack([np.bincount(labels, column) for column in points.T]) / np.bincount(labels)[:, None]
    return points - means[labels]
