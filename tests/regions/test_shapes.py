from math import pi

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from skimage.measure import label, regionprops_table

from imgclust import Scan, measure
from imgclust.regions import runs


def clumps(shape, seed=0):
    return label(ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5) > 0.05)


def shapes(labels, spacing=None):
    return measure(labels, labels, channel_axis=None, spacing=spacing)


@pytest.mark.parametrize(
    ("shape", "spacing"), [((90, 110), (1, 1)), ((90, 110), (0.4, 1.3)), ((14, 30, 33), (2, 1, 0.7))]
)
def test_matches_scikit_image(shape, spacing, monkeypatch):
    monkeypatch.setattr(runs, "BATCH_RUNS", 50)
    monkeypatch.setattr(runs, "SCAN_PIXELS", 500)
    labels = clumps(shape)
    names = {"diameter": "equivalent_diameter_area", "major_axis": "axis_major_length"}
    if labels.ndim == 2:  # in 3-D it fails on regions that are flat
        names |= {"minor_axis": "axis_minor_length", "solidity": "solidity"}
    if spacing == (1, 1):
        names |= {"perimeter": "perimeter_crofton"}
    ours, theirs = shapes(labels, spacing), regionprops_table(labels, None, [*names.values()], spacing=spacing)
    assert len(ours["label"]) > 5
    for name, other in names.items():
        np.testing.assert_allclose(ours[name], theirs[other], atol=1e-6, err_msg=name)


def test_feret_is_within_half_a_pixel_of_scikit_images():
    labels = clumps((90, 110))
    theirs = regionprops_table(labels, None, ["feret_diameter_max"])["feret_diameter_max"]
    np.testing.assert_allclose(shapes(labels)["feret_max"], theirs, atol=0.5)


@pytest.mark.parametrize("shape", [(25, 31), (1, 30), (30, 1), (7, 9, 8), (1, 9, 9), (9, 1, 1), (12, 20, 20)])
@pytest.mark.parametrize("scattered", [False, True])
def test_hulls_match_qhull(shape, scattered):
    labels = np.random.default_rng(1).integers(0, 40, shape) if scattered else clumps(shape, 2) + 1
    spacing = np.array([2.5, 1, 0.6][: len(shape)])
    table = shapes(labels, spacing)
    sides = np.vstack([np.eye(len(shape)), -np.eye(len(shape))]) / 2
    centres = np.argwhere(np.ones(shape))
    for row, name in enumerate(table["label"]):
        hull = ConvexHull((np.argwhere(labels == name)[:, None] + sides).reshape(-1, len(shape)))
        inside = (centres @ hull.equations[:, :-1].T + hull.equations[:, -1] < 1e-9).all(axis=1).sum()
        assert table["solidity"][row] == pytest.approx(table["pixels"][row] / inside)
        assert table["feret_max"][row] == pytest.approx(pdist(hull.points[hull.vertices] * spacing).max())


def ball(radius, *places):
    return (sum(along**2 for along in np.ix_(*places)) <= radius**2).astype(np.uint8)


def assert_round(table, radius, tolerance):
    flat = "perimeter" in table
    expected = dict.fromkeys(["diameter", "major_axis", "minor_axis"], 2 * radius)
    expected |= {"perimeter": 2 * pi * radius} if flat else {"surface": 4 * pi * radius**2}
    expected |= {"circularity" if flat else "sphericity": 1}
    assert {name: table[name][0] for name in expected} == pytest.approx(expected, rel=tolerance)
    assert table["feret_max"][0] == pytest.approx(2 * radius, rel=0.04)
    assert table["solidity"][0] > 0.93


@pytest.mark.parametrize("spacing", [(1, 1), (0.3, 0.9), (1, 1, 1), (2, 0.5, 0.5), (0.6, 1.1, 0.8)])
def test_discs_and_balls(spacing):
    assert_round(shapes(ball(24, *(np.arange(-26.2, 27, step) for step in spacing)), spacing), 24, 0.01)


def test_a_ball_on_uneven_slices():
    heights, across = np.r_[np.arange(-27.3, 0, 0.8), np.arange(0, 28, 2.0)], np.arange(-26.2, 27)
    labels = ball(24, heights, across, across)
    scan = Scan(labels, "ZYX", (np.diff(heights).mean(), 1, 1), "mm", positions=tuple(heights - heights[0]))
    table = measure(labels, scan)
    assert table["volume_ml"][0] == pytest.approx(4 / 3 * pi * 2.4**3, rel=0.005)
    assert_round(table, 24, 0.03)


def test_a_hollow_counts_towards_the_surface():
    across = [np.arange(-22.2, 23)] * 3
    table = shapes(ball(20, *across) - ball(10, *across))
    assert table["surface"][0] == pytest.approx(4 * pi * (20**2 + 10**2), rel=0.01)
