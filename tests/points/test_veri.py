import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from imgclust import VERI, VERIClassifier
from tests.points.oracles import awkward_points, cubic_components, cubic_links, linked, same_partition

REGIONS = ["balls", "dumbbell"]


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("seed", range(30))
def test_links_and_labels_follow_the_cubic_definition(seed, region):
    points = awkward_points(seed)
    unique, first, place = np.unique(points, axis=0, return_index=True, return_inverse=True)
    links = {tuple(sorted(first[list(pair)])) for pair in cubic_links(unique, region)}
    links |= {(first[each], row) for row, each in enumerate(place) if first[each] != row}
    model = VERI(region).fit(points)
    assert list(map(tuple, model.links_)) == sorted(links)
    assert set(np.flatnonzero(model.labels_ >= 0)) == {row for link in links for row in link}
    inside = model.labels_ >= 0
    assert same_partition(model.labels_[inside], cubic_components(unique, region)[place][inside])


@pytest.mark.parametrize("threads", "13")
def test_large_set_agrees_with_the_nearest_neighbour_rule(threads, monkeypatch):
    monkeypatch.setenv("IMGCLUST_THREADS", threads)
    points = np.random.default_rng(0).random((25_000, 2))
    tree = KDTree(points)
    reach = 2 * tree.query(points, 2)[0][:, 1]
    pairs = tree.query_pairs(reach.max(), output_type="ndarray")
    pairs = pairs[np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1) <= reach[pairs].min(1)]
    model = VERI().fit(points)
    assert model.links_.tolist() == sorted(pairs.tolist())
    component = connected_components(coo_array((np.ones(len(pairs)), pairs.T), shape=(25_000, 25_000)))[1]
    assert same_partition(model.labels_[model.labels_ >= 0], component[model.labels_ >= 0])


@pytest.mark.parametrize("scale", [1e-30, 0.1, 1 / 3, 7e20])
def test_rescaling_keeps_ties(scale):
    assert VERI().fit_predict(np.array([[0], [1], [3], [4], [9]]) * scale).tolist() == [0, 0, 0, 0, -1]


def test_one_point_is_an_outlier_and_copies_are_a_cluster():
    assert VERI().fit_predict([[1, 2]]).tolist() == [-1]
    assert VERI().fit_predict([[0.0, 2], [-0.0, 2]]).tolist() == [0, 0]


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("seed", range(9))
def test_candidates_are_the_classes_that_a_new_point_links_to(seed, region):
    points = np.random.default_rng(seed).permutation(np.unique(awkward_points(seed), axis=0))
    train, new = points[::2], points[1::2]
    classes = np.arange(len(train)) % 4
    model = VERIClassifier(region).fit(train, classes)
    expected = [
        {classes[j] for j in range(len(train)) if linked(np.vstack([train, point]), len(train), j, region)}
        for point in new
    ]
    assert model.candidates(new) == expected
    overlaps = {}
    for i, j in cubic_links(train, region):
        if classes[i] != classes[j]:
            overlaps.setdefault(tuple(sorted(classes[[i, j]])), set()).update((i, j))
    assert {pair: set(rows) for pair, rows in model.overlaps_.items()} == overlaps


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (list("aabb"), ["a", "ambiguous", "rejected"]),
        (np.uint8([0, 0, 1, 1]), [0, -2, -1]),
        ([-1, -1, 1, 1], [-1, -3, -2]),
        (["rejected", "rejected", "ok", "ok"], ["rejected", "(ambiguous)", "(rejected)"]),
    ],
)
def test_predict_marks_doubt_with_values_that_are_not_classes(classes, expected):
    model = VERIClassifier().fit([[0], [1], [4], [5]], classes)
    assert model.predict([[0.4], [2.5], [50]]).tolist() == expected
    assert model.overlaps_ == {}


def test_copies_with_different_classes_overlap():
    model = VERIClassifier().fit([[0], [0], [1], [20], [21]], list("abacc"))
    assert model.candidates([[0], [1]]) == [{"a", "b"}, {"a"}]
    assert {pair: rows.tolist() for pair, rows in model.overlaps_.items()} == {("a", "b"): [0, 1, 2]}
