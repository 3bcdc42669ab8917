import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_clustering, check_estimator

from imgclust import VERI, KMeans, MaxCutClustering, MSTClustering, SmoothedVERI, VERIClassifier

WITH_K = [KMeans(2), KMeans(2, algorithm="macqueen"), MSTClustering(2), MaxCutClustering(2)]
CLUSTERERS = [VERI(), VERI("dumbbell"), SmoothedVERI(), *WITH_K]
NOT_APPLICABLE = {
    "check_sample_weight_equivalence_on_dense_data": "the random start depends on the order of the rows",
    "check_supervised_y_2d": "a column of classes is refused, not reshaped with scikit-learn's warning",
}

pytestmark = pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")


@pytest.mark.parametrize("estimator", [*CLUSTERERS, VERIClassifier()], ids=repr)
def test_passes_scikit_learns_checks(estimator):
    check_estimator(estimator, expected_failed_checks=NOT_APPLICABLE, on_skip=None)


@pytest.mark.parametrize("estimator", [SmoothedVERI(), KMeans(), MSTClustering(), MaxCutClustering()], ids=repr)
def test_passes_the_check_that_only_subclasses_of_its_mixin_get(estimator):
    check_clustering(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", CLUSTERERS, ids=repr)
def test_pipeline_and_clone_repeat_the_result(estimator):
    points = np.random.default_rng(0).normal(size=(200, 3))
    expected = clone(estimator).fit_predict(StandardScaler().fit_transform(points))
    assert np.array_equal(make_pipeline(StandardScaler(), clone(estimator)).fit_predict(points), expected)


@pytest.mark.parametrize("estimator", CLUSTERERS, ids=repr)
@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[0, 1], [2, np.nan]], r"NaN or infinity, first at X\[1, 1\]"),
        (np.empty((0, 2)), "empty"),
        ([1, 2, 3], "one row for each point"),
        ([[1e200], [0]], "rescale"),
    ],
)
def test_bad_points_are_refused(estimator, points, message):
    with pytest.raises(ValueError, match=message):
        clone(estimator).fit(points)


@pytest.mark.parametrize("estimator", WITH_K, ids=repr)
@pytest.mark.parametrize(("k", "message"), [(4, "fewer points"), (0, "at least 1"), (1.5, "whole number")])
def test_bad_cluster_counts_are_refused(estimator, k, message):
    with pytest.raises(ValueError, match=message):
        clone(estimator).set_params(n_clusters=k).fit([[0], [1], [2]])
