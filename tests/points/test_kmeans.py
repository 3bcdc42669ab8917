import numpy as np
import pytest
from scipy.spatial.distance import cdist

from imgclust import KMeans
from imgclust.points.lloyd import lloyd


def slow_lloyd(points, weights, centers, steps):
    for _ in range(steps):
        labels = cdist(points, centers).argmin(1)
        centers = np.array([np.average(points[labels == c], 0, weights[labels == c]) for c in range(len(centers))])
    return centers, cdist(points, centers).argmin(1)


def slow_macqueen_pass(points, centers):
    labels = cdist(points, centers).argmin(1)
    for i, point in enumerate(points):
        centers = np.array([points[labels == c].mean(0) for c in range(len(centers))])
        labels[i] = cdist([point], centers).argmin()
    return np.array([points[labels == c].mean(0) for c in range(len(centers))])


@pytest.mark.parametrize(("dims", "k"), [(1, 2), (2, 7), (3, 20), (4, 2), (9, 80), (2, 150), (32, 5), (30, 20)])
@pytest.mark.parametrize("steps", [1, 4, 40])
def test_kernel_and_estimator_follow_plain_lloyd(dims, k, steps):
    rng = np.random.default_rng(dims)
    points, weights = rng.normal(size=(900, dims)), rng.random(900)
    expected, labels = slow_lloyd(points, weights, points[:k], steps)
    centers = points[:k].copy()
    assert np.array_equal(lloyd(points, weights, centers, steps), labels)
    np.testing.assert_allclose(centers, expected, atol=1e-12)
    model = KMeans(k, init=points[:k], max_iter=steps, tol=0).fit(points, sample_weight=weights)
    assert np.array_equal(model.labels_, labels)
    assert np.array_equal(model.predict(points), labels)
    np.testing.assert_allclose(model.cluster_centers_, expected, atol=1e-12)
    assert model.inertia_ == pytest.approx(weights @ ((points - expected[labels]) ** 2).sum(1))


def test_macqueen_moves_centres_after_each_point():
    points = np.random.default_rng(0).normal(size=(200, 2))
    model = KMeans(5, init=points[:5], max_iter=1, algorithm="macqueen").fit(points)
    np.testing.assert_allclose(model.cluster_centers_, slow_macqueen_pass(points, points[:5]))


@pytest.mark.parametrize("algorithm", ["lloyd", "macqueen"])
def test_empty_clusters_are_reseeded(algorithm):
    points = np.repeat([[0.1, 0], [5, 0.3], [0, 5.7], [9, 9]], 10, axis=0)
    starts = np.full((4, 2), 100.0)
    assert KMeans(4, init=starts, algorithm=algorithm).fit(points).inertia_ == pytest.approx(0)
    assert len(set(lloyd(points, np.ones(40), starts, 10))) == 4


@pytest.mark.parametrize("algorithm", ["lloyd", "macqueen"])
def test_fewer_distinct_points_than_clusters_settle(algorithm):
    model = KMeans(5, tol=0, algorithm=algorithm).fit(np.repeat([[0.1], [0.7]], 7, axis=0))
    assert (model.inertia_, len(set(model.labels_))) == (0, 2)
    assert model.n_iter_ < 5


def test_plus_plus_finds_a_tiny_far_group_and_ignores_weightless_points():
    points = np.vstack([np.random.default_rng(0).normal(size=(5000, 2)), [[900, 0], [901, 0], [0, 1e6]]])
    model = KMeans(2).fit(points, sample_weight=np.r_[np.ones(5002), 0])
    assert [900.5, 0] in model.cluster_centers_.tolist()


def test_result_is_the_same_on_any_number_of_threads(monkeypatch):
    points = np.random.default_rng(0).normal(size=(30_000, 16))
    found = []
    for threads in "13":
        monkeypatch.setenv("IMGCLUST_THREADS", threads)
        found.append(KMeans(6, max_iter=5).fit(points).cluster_centers_)
    assert np.array_equal(*found)
