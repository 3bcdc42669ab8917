import io
import json

import numpy as np
import pytest
import shapely
from shapely.geometry import shape

from imgclust import measure
from imgclust.regions.geojson import write_features, write_geojson
from imgclust.regions.outlines import trace_outlines


def features(labels, image=None, classes=None):
    file = io.BytesIO()
    write_geojson(file, labels, measure(labels, labels if image is None else image, classes, channel_axis=None))
    return json.loads(file.getvalue(), parse_constant=pytest.fail)["features"]


def assert_exact(feature, plane):
    ys, xs = np.nonzero(plane == feature["properties"]["label"])
    geometry = shape(feature["geometry"])
    assert geometry.is_valid, shapely.is_valid_reason(geometry)
    assert geometry.equals(shapely.union_all(shapely.box(xs, ys, xs + 1, ys + 1)))
    for polygon in shapely.get_parts(geometry):
        assert polygon.exterior.is_ccw and not any(hole.is_ccw for hole in polygon.interiors)


@pytest.mark.parametrize("seed", range(40))
def test_polygons_are_valid_and_cover_exactly_their_pixels(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice([0, 1, 5, 2**40], rng.integers(1, 20, 2), p=rng.dirichlet([2, 6, 1, 1]))
    found = features(labels)
    assert [feature["properties"]["label"] for feature in found] == sorted(set(labels.flat) - {0})
    for feature in found:
        assert_exact(feature, labels)


@pytest.mark.parametrize(
    "labels",
    [
        np.indices((6, 7)).sum(axis=0) % 2,
        np.array([[1, 1, 0], [1, 0, 1], [1, 1, 1]]),  # a hole that touches the outside at a corner
        np.array([[1, 1, 1, 1], [1, 0, 1, 1], [1, 1, 0, 1], [1, 1, 1, 1]]),  # two holes that touch
        np.abs(np.indices((11, 11)) - 5).max(axis=0) % 2,  # rings within rings
    ],
)
def test_corners_and_nesting(labels):
    (feature,) = features(labels)
    assert_exact(feature, labels)


def test_only_corners_are_kept():
    outlines = trace_outlines(np.pad(np.ones((30, 40), int), ((1, 0), (2, 0))))
    assert outlines.points.tolist() == [[2, 1], [42, 1], [42, 31], [2, 31]]


def test_a_volume_has_a_feature_for_each_slice_of_a_region():
    labels = np.random.default_rng(0).integers(0, 3, (3, 6, 6))
    labels[1] = 0
    found = features(labels)
    assert [feature["geometry"]["plane"]["z"] for feature in found] == [0, 0, 2, 2]
    for feature in found:
        assert_exact(feature, labels[feature["geometry"]["plane"]["z"]])


def test_properties_hold_the_class_and_the_finite_measurements():
    labels = np.array([[1, 1, 4]])
    first, second = (feature["properties"] for feature in features(labels, [[2, 4, np.nan]], labels + 1))
    assert (first["classification"], first["measurements"]["mean"]) == ({"name": "Class 2"}, 3)
    assert second["measurements"]["pixels"] == 1 and "mean" not in second["measurements"]


def test_crops_give_the_features_of_the_whole():
    labels = np.zeros((3, 8, 9), int)
    labels[0, 1:3, 2:5], labels[1:, 5:, 6:8] = 1, 2
    file = io.BytesIO()
    write_features(file, [(labels[:1], (0, 0, 0)), (labels[1:, 4:, 5:], (1, 4, 5))], measure(labels, labels))
    assert json.loads(file.getvalue())["features"] == features(labels)


def test_no_regions():
    assert features(np.zeros((3, 3), int)) == []
