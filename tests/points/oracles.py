"""Slow, obvious definitions, and small awkward point sets to hold the fast code against them."""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist


def in_balls(p, q, others):
    return cdist(others, [p, q], "sqeuclidean").min(1) * (4 + 4e-9) < ((p - q) ** 2).sum()


def in_dumbbell(p, q, others):
    length = np.linalg.norm(q - p)
    direction, offsets = (q - p) / length, (others - (p + q) / 2) / length
    along = offsets @ direction
    across = np.linalg.norm(offsets - along[:, None] * direction, axis=1)
    return across < np.interp(abs(along), [0, 0.35, 1.1, 1.39], [0.1, 0.5, 0.5, 0]) - 1e-9


def linked(points, i, j, region="balls"):
    inside = {"balls": in_balls, "dumbbell": in_dumbbell}[region]
    return not inside(points[i], points[j], np.delete(points, [i, j], axis=0)).any()


def cubic_links(points, region="balls"):
    return [(i, j) for i, j in combinations(range(len(points)), 2) if linked(points, i, j, region)]


def cubic_components(points, region="balls"):
    graph = np.zeros((len(points), len(points)))
    for i, j in cubic_links(points, region):
        graph[i, j] = 1
    return connected_components(graph, directed=False)[1]


def same_partition(a, b):
    a, b = np.ravel(a).tolist(), np.ravel(b).tolist()
    return len(set(a)) == len(set(b)) == len(set(zip(a, b, strict=True)))


def awkward_points(seed, most=70):
    """Clouds, grids full of ties and copies, or heavy tails, in 1 to 9 dimensions."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, most), rng.choice([1, 2, 2, 3, 4, 9])
    return [rng.normal(size=shape), rng.integers(-4, 5, shape) * 0.1, rng.standard_cauchy(shape)][seed % 3]
