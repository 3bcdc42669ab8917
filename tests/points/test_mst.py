import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from imgclust import MSTClustering
from imgclust.points.tree import build_tree, neighbors
from tests.points.oracles import awkward_points, same_partition


@pytest.mark.parametrize("seed", range(12))
def test_neighbours_are_the_nearest(seed):
    tree = build_tree(awkward_points(seed, 900))
    queries = tree.points[:50] + 0.05
    distances, rows = neighbors(tree, queries, 2)
    table = cdist(queries, tree.points, "sqeuclidean")
    np.testing.assert_allclose(distances, np.sort(table)[:, :2])
    np.testing.assert_allclose(distances, np.take_along_axis(table, rows, 1))


@pytest.mark.parametrize("seed", range(24))
def test_tree_has_the_lengths_of_single_linkage(seed):
    points = awkward_points(seed, 2500)
    model = MSTClustering(1).fit(points)
    np.testing.assert_allclose(np.sort(model.lengths_), linkage(points, "single")[:, 2])
    np.testing.assert_allclose(np.linalg.norm(np.subtract(*points[model.edges_.T]), axis=1), model.lengths_)
    assert not model.labels_.any()


@pytest.mark.parametrize("dims", [1, 2, 5, 32])
@pytest.mark.parametrize("k", [2, 9, 600])
def test_clusters_agree_with_scipy(dims, k):
    rng = np.random.default_rng(dims)
    points = rng.normal(size=(600, dims)) + 20 * rng.normal(size=(6, dims))[rng.integers(6, size=600)]
    assert same_partition(MSTClustering(k).fit_predict(points), fcluster(linkage(points, "single"), k, "maxclust"))


def test_copies_stay_together():
    assert MSTClustering(3).fit_predict([[5], [1], [5], [1]]).tolist() == [0, 1, 0, 1]
    assert MSTClustering(1).fit_predict([[5]]).tolist() == [0]
