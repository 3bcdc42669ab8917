import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from imgclust import SmoothedVERI
from imgclust.points.groups import TANGENT_NEIGHBORS, borders_of, groups_of, seed_groups
from imgclust.points.merge_rule import merge_odds
from imgclust.points.neighborhoods import NEIGHBORS, survey
from imgclust.points.separation import bodies_of, separation
from imgclust.points.smoothed import STAGES, fitted_rules, merge
from imgclust.points.tree import build_tree


def blobs(centers, sizes, seed=0):
    truth = np.repeat(np.arange(len(centers)), sizes)
    points = np.asarray(centers, float)[truth]
    return points + np.random.default_rng(seed).normal(size=points.shape), truth


@pytest.mark.parametrize("kind", ["normal", "uniform", "exponential"])
@pytest.mark.parametrize("shape", [(40, 2), (500, 1), (5000, 1), (500, 2), (10_000, 2), (1000, 3), (600, 20)])
def test_one_cloud_stays_one_cluster(kind, shape):
    model = SmoothedVERI().fit(getattr(np.random.default_rng(0), kind)(size=shape))
    assert model.n_clusters_ == 1
    assert np.mean(model.labels_ < 0) < 0.06


@pytest.mark.parametrize(
    ("points", "truth"),
    [
        pytest.param(*blobs([[0], [12], [30]], 400), id="one dimension"),
        pytest.param(*blobs(15 * np.argwhere(np.ones((20, 10))), 25), id="200 small blobs"),
        pytest.param(*blobs([[0, 0], [25, 0]], [5000, 12]), id="unequal sizes"),
        pytest.param(*blobs([[0, 0], [30, 0]], 5), id="ten points"),
        pytest.param(*blobs(8 * np.eye(32)[:5], 100), id="32 dimensions"),
        pytest.param(*blobs([[0, 0], [5, 0]], 1000), id="overlapping"),
        pytest.param(*make_moons(600, noise=0.07, random_state=0), id="moons"),
        pytest.param(*make_circles(900, noise=0.05, factor=0.5, random_state=0), id="rings"),
    ],
)
def test_finds_the_clusters(points, truth):
    model = SmoothedVERI().fit(points)
    assert model.n_clusters_ == truth.max() + 1
    inside = model.labels_ >= 0
    assert inside.mean() > 0.97
    assert adjusted_rand_score(truth[inside], model.labels_[inside]) > 0.95
    ends = model.labels_[model.links_]
    assert np.array_equal(ends[:, 0], ends[:, 1])
    assert len(ends) > 0.7 * len(points)


def test_far_point_is_an_outlier_and_a_far_heap_is_a_cluster():
    points = np.vstack([blobs([[0, 0]], 300)[0], [[40, 0]], np.full((50, 2), -40)])
    assert SmoothedVERI().fit_predict(points)[[0, 300, 301]].tolist() == [0, -1, 1]


def test_repeated_values_count_as_density():
    points, truth = blobs([[0, 0], [5, 0]], 3000)
    assert adjusted_rand_score(truth, SmoothedVERI().fit_predict(np.round(points * 2))) > 0.9


@pytest.mark.parametrize(
    ("points", "labels"),
    [
        ([[1]], [-1]),
        ([[1]] * 4, [0] * 4),
        ([[1]] * 3 + [[2]] * 3, [0, 0, 0, 1, 1, 1]),
        ([[0], [1], [9], [10]], [0, 0, 1, 1]),
    ],
)
def test_a_handful_of_points(points, labels):
    assert SmoothedVERI().fit_predict(points).tolist() == labels


def test_units_origin_row_order_and_threads_do_not_matter(monkeypatch):
    points, _ = blobs([[0, 0], [4, 0], [2, 5]], 6000)
    labels = SmoothedVERI().fit_predict(points)
    monkeypatch.setenv("IMGCLUST_THREADS", "3")
    assert adjusted_rand_score(labels, SmoothedVERI().fit_predict(points[::-1] * 1e-20 + 1e-17)[::-1]) == 1


@pytest.mark.parametrize("shape", [(20_000,), (140, 140)])
def test_even_data_merges_in_few_rounds(shape):
    tree = build_tree(np.argwhere(np.ones(shape)).astype(float, order="C"))
    around, work = survey(tree, np.ones(len(tree.points), int)), []

    def rule(group, groups, borders):
        work.append(len(borders.first))
        return merge_odds(fitted_rules().merge, around, group, groups, borders)

    group = seed_groups(around)
    for thresholds in STAGES:
        group = merge(around, group, rule, thresholds)
    assert not group.any()
    assert sum(work) < 30 * work[0]


def test_groups_and_borders_hold_the_sums_of_their_points():
    tree = build_tree(np.random.default_rng(0).normal(size=(150, 3)))
    around = survey(tree, np.ones(150, int))
    group = seed_groups(around)
    groups, borders = groups_of(around, group), borders_of(around, group)
    distances = cdist(tree.points, tree.points)
    edges = (distances.argsort(1).argsort(1) <= NEIGHBORS).astype(int)
    for p, q in around.tree_edges:
        edges[[p, q], [q, p]] += 1
    for each, size in enumerate(groups.size):
        np.testing.assert_allclose(groups.scatter[each] / size, np.cov(tree.points[group == each].T, ddof=0), atol=1e-9)
    for i, (a, b) in enumerate(zip(borders.first, borders.second, strict=True)):
        block = np.ix_(group == a, group == b)
        up, down = edges[block], edges.T[block]
        assert (borders.edges[i], borders.upward_edges[i]) == (up.sum() + down.sum(), up.sum() - down.sum())
        assert borders.gap[i] == pytest.approx(np.log(distances[block][up + down > 0].min()))
        pairs = [
            (p, q, edges[p, q] + edges[q, p]) for p in np.flatnonzero(group == a) for q in np.flatnonzero(group == b)
        ]
        expected = sum(count * np.array(compare_ends(around, p, q)) for p, q, count in pairs)
        assert [borders.rise[i], borders.shared[i], borders.alignment[i]] == pytest.approx(expected)


def compare_ends(around, p, q):
    line, shares = around.position[q] - around.position[p], []
    for end, other in (p, q), (q, p):
        offsets = around.position[np.setdiff1d(around.rows[end, :TANGENT_NEIGHBORS], other)] - around.position[end]
        shares.append(((offsets @ line) ** 2).sum() / (offsets**2).sum() / (line @ line))
    shared = len(set(around.rows[p]) & set(around.rows[q])) / NEIGHBORS
    return around.sparsity[q] - around.sparsity[p], shared, min(shares)


def test_separation_is_taken_along_fishers_direction():
    points, truth = blobs([[0, 0, 0], [2, 1, 0]], [60, 140])
    tree = build_tree(points @ np.random.default_rng(1).normal(size=(3, 3)))
    around, group = survey(tree, np.ones(200)), truth[tree.order].astype(np.int32)
    bodies = bodies_of(around.position, group, groups_of(around, group))
    found = separation(bodies, np.array([[0], [1]]), np.array([[60.0], [140.0]]))
    apart, narrowing, _, _, _, skew, strays, density, _, _ = (each[..., 0] for each in found)

    pooled, line = np.average(bodies.covariance, 0, [60, 140]), bodies.mean[1] - bodies.mean[0]
    direction = np.linalg.solve(pooled, line) / (squared := line @ np.linalg.solve(pooled, line))
    along, spread = (around.position - bodies.mean[0]) @ direction, np.sqrt(bodies.covariance @ direction @ direction)
    cut = spread[0] / spread.sum()
    stations = np.array([0, cut / 2, cut, (1 + cut) / 2, 1])
    counts = 1 + np.maximum(0, 1 - abs(along - stations[:, None]) / (0.6 * min(cut, 1 - cut) + 0.02)).sum(1)
    assert apart == pytest.approx(np.log(squared + 1e-3) - 2)
    assert narrowing * np.sqrt(3) == pytest.approx(np.log(np.linalg.det(pooled) / np.linalg.det(bodies.covariance)))
    assert skew / 2 == pytest.approx([np.mean((along[group == k] - k) ** 3) / spread[k] ** 3 for k in (0, 1)])
    assert strays / 10 == pytest.approx([np.mean((along[group == k] > cut) != k) for k in (0, 1)])
    assert density / 2 == pytest.approx(np.log(np.delete(counts, 2) / counts[2]))
