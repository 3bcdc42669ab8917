import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from imgclust import SmoothedVERI, VERIClassifier
from imgclust.points.resolution import resolved


def clouds(count, seed=0):
    kind = np.repeat([0, 1], count)
    return np.random.default_rng(seed).normal(size=(2 * count, 2)) + 10 * kind[:, None], kind


def replicated(copies, jitter):
    points, kind = clouds(80)
    rows = np.repeat(np.arange(160), copies)
    return points[rows] + np.random.default_rng(1).normal(0, jitter, (len(rows), 2)), kind[rows]


def rounded(steps, jitter=0):
    points, kind = clouds(500)
    return np.round(points / steps) * steps + np.random.default_rng(1).normal(0, jitter, points.shape), kind


def logged_counts():
    points, kind = clouds(500)
    return np.column_stack([np.log1p(np.random.default_rng(1).poisson(5, 1000)) * 4, points[:, 1]]), kind


MEASURED = {
    "exact copies": replicated(4, 0),
    "pairs": replicated(2, 1e-4),
    "five replicates": replicated(5, 1e-7),
    "loose triplicates": replicated(3, 0.02),
    "thirty replicates": replicated(30, 1e-5),
    "uneven replicates": replicated(np.arange(160) % 6 + 1, 1e-5),
    "one rounded column": rounded([1, 0.01]),
    "two rounded columns": rounded([1, 1]),
    "coarse inches": rounded([1.27, 1e-6]),
    "rounded, with noise in the last digits": rounded([1, 1e-6], 1e-7),
    "logarithms of counts": logged_counts(),
}


@pytest.mark.parametrize("name", MEASURED)
def test_resolution_is_not_taken_for_clusters(name):
    points, kind = MEASURED[name]
    model = SmoothedVERI().fit(points)
    assert model.n_clusters_ == 2
    assert adjusted_rand_score(kind, model.labels_) > 0.92
    assert adjusted_rand_score(model.labels_, SmoothedVERI().fit_predict(points[::-1])[::-1]) == 1
    place = np.unique(points, axis=0, return_inverse=True)[1]
    assert len(set(zip(place, model.labels_, strict=True))) == place.max() + 1  # equal rows stay together


@pytest.mark.parametrize("name", ["pairs", "five replicates", "thirty replicates", "one rounded column"])
def test_resolution_does_not_make_the_classifier_reject(name):
    new = clouds(200, seed=5)
    clean = VERIClassifier().fit(*clouds(80)).score(*new)
    assert VERIClassifier().fit(*MEASURED[name]).score(*new) >= clean - 0.02 > 0.6


@pytest.mark.parametrize("dims", [1, 2, 7])
@pytest.mark.parametrize("count", [15, 60, 3000])
def test_plain_draws_show_no_rounding_and_no_replicates(count, dims):
    for seed in range(10):
        first, _, step = resolved(np.random.default_rng(seed).normal(size=(count, dims)))
        assert (len(first), step.max()) == (count, 0)


def test_grids_categories_and_tight_clusters_are_structure():
    rng = np.random.default_rng(0)
    grid = np.argwhere(np.ones((30, 30))).astype(float, order="C")
    categories = np.column_stack([rng.integers(3, size=600), rng.random(600)])
    tight = rng.random((12, 2)).repeat(50, axis=0) + rng.normal(0, 1e-6, (600, 2))
    for points in grid, categories, tight:
        first, _, step = resolved(points)
        assert (len(first), step.max()) == (len(points), 0)
    assert [SmoothedVERI().fit(points).n_clusters_ for points in (grid, categories, tight)] == [1, 3, 12]
