from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from imgclust import MaxCutClustering
from tests.points.oracles import awkward_points


def cut_value(points, side):
    return cdist(points[side == 0], points[side == 1]).sum()


@pytest.mark.parametrize("seed", range(60))
def test_small_cuts_are_the_best_of_all(seed):
    points = awkward_points(seed, 13)
    sides = np.array(list(product((0, 1), repeat=len(points))))
    best = ((sides @ cdist(points, points)) * (1 - sides)).sum(1).max()
    assert cut_value(points, MaxCutClustering().fit_predict(points)) == pytest.approx(best)


def test_sampled_cut_is_close_to_the_best_plane():
    points = np.random.default_rng(0).normal(size=(3000, 3)) * [1, 3, 1]
    plane = cut_value(points, points[:, 1] > np.median(points[:, 1]))
    assert cut_value(points, MaxCutClustering().fit_predict(points)) > 0.997 * plane


def test_widest_part_is_cut_next():
    points = np.array([[0], [1], [2], [3], [100], [101], [110], [111]])
    assert MaxCutClustering(3).fit_predict(points).tolist() == [0, 0, 0, 0, 1, 1, 2, 2]


def test_copies_stay_together():
    assert MaxCutClustering(4).fit_predict([[-1], [0], [0], [1]]).tolist() == [0, 1, 1, 2]
    assert np.bincount(MaxCutClustering(3).fit_predict(np.r_[np.zeros(50_000), 1][:, None])).tolist() == [50_000, 1]
