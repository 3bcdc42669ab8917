"""How well two groups stand apart as normal distributions, and along the direction that parts them best.

In many dimensions, distances to neighbours say little about density, and this view says most.
"""

from typing import NamedTuple

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.points.groups import Groups, normals

MOST_SAMPLED = 256  # of a group's points
STATIONS = 5  # where the density is taken: the two means, the cut between them, and half-way from it to each


class Bodies(NamedTuple):
    position: np.ndarray  # of the points
    members: np.ndarray  # the points, group by group
    starts: np.ndarray  # where each group begins in `members`, and where the last ends
    mean: np.ndarray
    covariance: np.ndarray
    log_volume: np.ndarray  # half the log determinant of the covariance


def bodies_of(position: np.ndarray, group: np.ndarray, groups: Groups) -> Bodies:
    starts, members = np.r_[0, np.cumsum(groups.size)].astype(np.intp), np.empty(len(group), np.intp)
    _list_members(group, starts.copy(), members)
    mean, covariance = normals(groups)
    return Bodies(position, members, starts, mean, covariance, np.linalg.slogdet(covariance).logabsdet / 2)


def separation(bodies: Bodies, ends: np.ndarray, size: np.ndarray) -> list[np.ndarray]:
    """Measures for pairs of groups. `ends` and `size` are (2, pairs), with the smaller group first."""
    count, dims = ends.shape[1], bodies.mean.shape[1]
    fits, sides, counts = np.empty((2, count)), np.zeros((3, 2, count)), np.zeros((STATIONS, count))
    _project(bodies, ends, np.empty((dims, dims + 1)), fits, sides, counts)
    (apart, log_volume), (spread, skew, strays) = fits, sides
    share, narrowing = size / size.sum(0), log_volume - bodies.log_volume[ends]
    gain = np.log1p(share.prod(0) * apart) / 2 + (share * (narrowing + np.log(share))).sum(0)
    peak, valley = np.minimum(counts[:2].max(0), counts[3:].max(0)), counts[1:4].min(0)
    return [
        np.log(apart + 1e-3) - 2,
        narrowing * 2 / np.sqrt(dims),
        gain * 4,
        gain * np.sqrt(size.sum(0)),
        np.log(spread[0] / spread[1]),
        2 * skew,
        10 * strays,
        2 * np.log((counts[[0, 1, 3, 4]] + 1) / (counts[2] + 1)),
        2 * np.log((peak + 1) / (valley + 1)),
        (peak - valley) / np.sqrt(peak + valley + 1),
    ]


@kernel
def _list_members(group: np.ndarray, free: np.ndarray, members: np.ndarray) -> None:
    for i in range(len(group)):
        members[free[group[i]]] = i
        free[group[i]] += 1


@kernel
def _project(
    bodies: Bodies, ends: np.ndarray, system: np.ndarray, fits: np.ndarray, sides: np.ndarray, counts: np.ndarray
) -> None:
    """Project both groups on Fisher's direction, with the first mean at 0 and the second at 1."""
    dims = len(system)
    for pair in range(ends.shape[1]):
        a, b = ends[0, pair], ends[1, pair]
        small, large = bodies.starts[a + 1] - bodies.starts[a], bodies.starts[b + 1] - bodies.starts[b]
        fits[0, pair], fits[1, pair] = _fisher(bodies, a, b, small / (small + large), system)
        for side in range(2):
            variance = 1e-12
            for i in range(dims):
                for j in range(dims):
                    variance += system[i, dims] * bodies.covariance[ends[side, pair], i, j] * system[j, dims]
            sides[0, side, pair] = np.sqrt(variance)
        cut = sides[0, 0, pair] / (sides[0, 0, pair] + sides[0, 1, pair])
        sharpness = 1 / (0.6 * min(cut, 1 - cut) + 0.02)
        for side in range(2):
            size = large if side else small
            sampled = min(size, MOST_SAMPLED, 16 + 4 * small)
            start, stride, inverse = bodies.starts[ends[side, pair]], size / sampled, 1 / sides[0, side, pair]
            for place in range(sampled):
                point, along = bodies.members[start + int(place * stride)], 0.0
                for i in range(dims):
                    along += (bodies.position[point, i] - bodies.mean[a, i]) * system[i, dims]
                sides[1, side, pair] += ((along - side) * inverse) ** 3 / sampled
                sides[2, side, pair] += ((along > cut) != side) / sampled
                for station, at in enumerate((0.0, cut / 2, cut, (1 + cut) / 2, 1.0)):
                    counts[station, pair] += stride * max(0.0, 1 - abs(along - at) * sharpness)


@inline
def _fisher(bodies: Bodies, a: int, b: int, share: float, system: np.ndarray) -> tuple[float, float]:
    """Leave the direction in the last column of `system`; return the means' squared Mahalanobis distance, and the
    pooled covariance's log volume."""
    dims, log_volume, apart = len(system), 0.0, 1e-12
    for i in range(dims):
        for j in range(dims):
            system[i, j] = share * bodies.covariance[a, i, j] + (1 - share) * bodies.covariance[b, i, j]
        system[i, dims] = bodies.mean[b, i] - bodies.mean[a, i]
    for i in range(dims):  # Gauss-Jordan; a positive definite matrix needs no pivoting
        log_volume += np.log(system[i, i]) / 2
        for row in range(dims):
            factor = system[row, i] / system[i, i] if row != i else 0.0
            for j in range(i + 1, dims + 1):
                system[row, j] -= factor * system[i, j]
    for i in range(dims):
        system[i, dims] /= system[i, i]
        apart += system[i, dims] * (bodies.mean[b, i] - bodies.mean[a, i])
    for i in range(dims):
        system[i, dims] /= apart
    return apart, log_volume
