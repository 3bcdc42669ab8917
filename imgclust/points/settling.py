"""Moving the points on a border to the side where they belong, by a small network.

It weighs a point's ties to either cluster against the clusters' densities and, as far as they are normal, their shapes.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from imgclust.points.groups import Groups, groups_of, least, normals
from imgclust.points.merge_rule import tamed
from imgclust.points.neighborhoods import FLOOR, Neighborhoods, dimension

SETTLE_RULE = Path(__file__).with_name("settle_rule.npz")  # written by scripts/training/fit_points.py
ROUNDS = 6
SETTLED = 0.005  # the share of the border's points that may still be moving

# From the features of points, those points, their own and rival clusters (2, points), and the cluster of every point:
# the log odds that the rival is right.
Judge = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def settle(around: Neighborhoods, cluster: np.ndarray, judge: Judge) -> np.ndarray:
    """Each point's cluster, numbered from 0 with none empty."""
    for _ in range(ROUNDS):
        foreign = cluster[around.rows] != cluster[:, None]
        if not foreign.any():
            break
        points, sides, inputs = _disputes(around, cluster, foreign)
        moves = judge(inputs, points, sides, cluster) > 0
        cluster = cluster.copy()
        cluster[points[moves]] = sides[1, moves]
        cluster = (np.cumsum(np.bincount(cluster) > 0, dtype=np.int32) - 1)[cluster]
        if moves.mean() <= SETTLED:
            break
    return cluster


def _disputes(
    around: Neighborhoods, cluster: np.ndarray, foreign: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points on a border, their own cluster and the rival that they have most ties to, and their features."""
    on_border = np.count_nonzero(foreign, axis=1) > 0
    on_border[around.rows[foreign]] = True
    points, count = np.flatnonzero(on_border), cluster.max() + 1
    # Ties run both ways: in many dimensions, a point's own list holds mostly the hubs of the densest cluster.
    start, place = np.nonzero(on_border[:, None] | on_border[around.rows])
    end, length = around.rows[start, place], np.log(around.distances[start, place] + FLOOR)
    strength = np.exp(2 * np.minimum(0, around.spacing[start] - length))
    ties = np.flatnonzero(on_border[np.r_[start, end]])
    inward, voter, other = (
        ties >= len(start),
        (np.cumsum(on_border) - 1)[np.r_[start, end][ties]],
        np.r_[end, start][ties],
    )
    length, strength, theirs = length[ties % len(start)], strength[ties % len(start)], cluster[other]

    is_own = theirs == cluster[points][voter]
    pairs, pair = np.unique((voter * count + theirs)[~is_own], return_inverse=True)
    ranked = pairs[np.argsort(np.bincount(pair, strength[~is_own]), kind="stable")]
    sides = np.tile(cluster[points], (2, 1))
    sides[1, ranked // count] = ranked % count  # the strongest is written last
    # Ties to a third cluster go to a third row, which is dropped.
    slot = np.where(is_own, 0, np.where(theirs == sides[1, voter], 1, 2)) * len(points) + voter

    def total(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(slot, values, 3 * len(points)).reshape(3, -1)[:2]

    def lowest(values: np.ndarray) -> np.ndarray:
        return least(np.r_[slot, 3 * len(points)], np.r_[values, 0])[:-1].reshape(3, -1)[:2].clip(max=3)

    groups, number = groups_of(around, cluster), total(None)
    dims, size = dimension(groups.growth / groups.size)[sides], groups.size[sides]
    usual = groups.sparsity / groups.size
    spread = np.sqrt(np.maximum(0, groups.sparsity_squared / groups.size - usual**2)) + 0.02
    measures = [
        total(strength * inward),
        total(strength * ~inward),
        number,
        2 * lowest(length - around.spacing[points][voter]),
        2 * lowest(length - around.spacing[other]),
        total(around.sparsity[other] - around.sparsity[points][voter]) / (number + 0.5) * dims * 2,
        total(around.broad[other] - around.broad[points][voter]) / (number + 0.5) * dims * 4,
        (around.sparsity[points] - usual[sides]) / spread[sides],
        (around.spacing[points] - (groups.spacing / groups.size)[sides]) * dims,
        spread[sides] * dims,
        np.log(dims),
        np.log(size) - 5,
        np.log(size[0] / size[1]),
        *_as_normals(around, cluster, groups, points, sides),
    ]
    return points, sides, tamed(measures).T


def _as_normals(
    around: Neighborhoods, cluster: np.ndarray, groups: Groups, points: np.ndarray, sides: np.ndarray
) -> list[np.ndarray]:
    """What normal distributions say of the points, and how normal the clusters are."""
    mean, covariance = normals(groups)
    precision, dims = np.linalg.inv(covariance), mean.shape[1]

    def squared(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        offset = around.position[rows] - mean[among]
        return np.sum([np.einsum("...j,...j", precision[among, i], offset) * offset[..., i] for i in range(dims)], 0)

    sample = np.r_[np.arange(0, len(cluster), len(cluster) // 20_000 + 1), points]
    owner, radius = cluster[sample], np.sqrt(squared(sample, cluster[sample]) / dims)
    count = np.maximum(1, np.bincount(owner, minlength=len(mean)))

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(owner, values, len(mean)) / count)[owner]

    a, b = centred(radius), centred(around.smooth[sample] - around.smooth.mean())
    aa, ab, bb = (np.bincount(owner, each, len(mean)) / count for each in (a * a, a * b, b * b))
    distance = squared(points, sides)
    fit = (np.log(groups.size) - np.linalg.slogdet(covariance).logabsdet / 2)[sides]
    offset, extent = around.position[points] - mean[sides], np.einsum("nii->n", covariance)[sides]
    straight = np.einsum("sni,sni->sn", offset, offset) + 1e-6 * extent
    return [
        np.diff(fit - distance / 2, axis=0),
        np.diff(fit - (dims + 5) / 2 * np.log1p(distance / 5), axis=0),  # Student's, for heavy tails
        np.diff(fit, axis=0),
        np.log(distance / dims + 0.05),
        np.log(straight / extent),
        np.diff(np.log(straight), axis=0) * 2,
        2 * (ab / np.sqrt(aa * bb + 1e-12))[sides],  # in a normal cloud, sparsity rises with the radius
        2 * np.sqrt(aa * dims)[sides],
        np.full(len(points), np.log(dims)),
    ]
