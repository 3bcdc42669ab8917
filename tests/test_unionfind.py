import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from imgclust.unionfind import number_sets, union


def test_sets_are_the_connected_components():
    a, b = np.random.default_rng(0).integers(200, size=(2, 150))
    parent = np.arange(200)
    for pair in zip(a, b, strict=True):
        union(parent, *pair)
    count, labels = connected_components(coo_array((np.ones(150), (a, b)), shape=(200, 200)), directed=False)
    assert number_sets(parent) == count
    assert np.array_equal(parent, labels)
