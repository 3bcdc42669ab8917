import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from imgclust import SmoothedVERI


def table(seed=0):
    """Three classes in 12 columns, which all share one trait that says nothing of the class."""
    rng, kind = np.random.default_rng(seed), np.repeat([0, 1, 2], [250, 150, 100])
    return rng.normal(size=(500, 12)) + 4.5 * np.eye(12)[kind] + rng.normal(size=(500, 1)), kind


def test_columns_in_different_units_give_the_classes():
    points, kind = table()
    points = np.column_stack([points * np.geomspace(1e-3, 1e3, 12), np.full(500, 7.1)])
    assert adjusted_rand_score(kind, SmoothedVERI().fit_predict(points)) > 0.9
    plain = SmoothedVERI("euclidean").fit(points)
    assert adjusted_rand_score(kind, plain.labels_) < 0.2
    assert (plain.scales_ == 1).all()


@pytest.mark.parametrize("dims", [2, 10])
def test_a_column_that_is_wide_because_clusters_lie_along_it_is_left_alone(dims):
    kind = np.repeat(np.arange(15), 60)
    model = SmoothedVERI().fit(np.random.default_rng(0).normal(size=(900, dims)) + np.outer(kind * 15, np.eye(dims)[0]))
    assert (model.scales_ == 1).all()
    assert adjusted_rand_score(kind, model.labels_) > 0.97


def test_columns_of_faint_noise_are_not_blown_up():
    points, kind = make_moons(600, noise=0.06, random_state=0)
    points = np.column_stack([points, np.random.default_rng(0).normal(0, 0.005, (600, 8))])
    assert adjusted_rand_score(kind, SmoothedVERI().fit_predict(points)) > 0.95


def test_unknown_metric_is_refused():
    with pytest.raises(ValueError, match="'auto' or 'euclidean'"):
        SmoothedVERI("cosine").fit(table()[0])
