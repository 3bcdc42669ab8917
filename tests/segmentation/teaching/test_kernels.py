"""Each quick routine beside a slow, obvious one."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label

from imgclust.segmentation.colour import network
from imgclust.segmentation.teaching import features, smoothing, splitting
from imgclust.segmentation.tiled.blocks import whole
from imgclust.segmentation.tiled.editing import pack_labels


def test_scores_are_the_rows_times_the_weights(model):
    sheet, weights = model.lessons.sheets[0], model.rule.weights
    found = features.describe(sheet.values[:37, :50], model.rule.setting.tones)
    expected = found.rows(np.argwhere(found.used)) @ weights[:-1] + weights[-1]
    np.testing.assert_allclose(found.scores(weights).reshape(3, -1).T, expected, atol=1e-3)


def test_enlarging_is_linear_interpolation():
    small, plane = np.random.default_rng(0).random((4, 5), np.float32), np.ones((11, 10), np.float32)
    features.add_enlarged(plane, small, 3, 2)
    expected = ndimage.zoom(small, (3, 2), order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(plane, 1 + expected[:11], atol=1e-6)


def test_bends_are_the_slope_and_the_curvatures():
    y, x = np.indices((3, 3), np.float32) - 1
    out = np.empty((3, 1, 1), np.float32)
    features._bends(3 * y + 4 * x + y * y + 2 * x * y - 2 * x * x, out)
    np.testing.assert_allclose(out.ravel(), [10**0.5, *np.linalg.eigvalsh([[2, 2], [2, -4]])[::-1]], rtol=1e-5)


def test_smoothing_weighs_each_pixel_by_what_passes_on_the_way():
    random = np.random.default_rng(0)
    outputs = random.integers(150, 256, (6, 7, network.OUTPUTS), np.uint8)
    chances = expected = smoothing.softmax(random.normal(size=(3, 6, 7)).astype(np.float32))
    down, right = (outputs / 255, network.DOWN, network.DOWN_3), (outputs.swapaxes(0, 1) / 255, 0, network.RIGHT_3)
    for own, near, far in (down, right) * smoothing.ROUNDS:
        same = np.minimum(own[:-1, :, near], own[[0, *range(len(own) - 2)], :, far])
        passes = np.exp(-1 / 8) * same**0.5 * np.exp(-2 * np.abs(np.diff(own[..., network.FRONT :], axis=0)).sum(2))
        weights = np.array([[passes[min(a, b) : max(a, b)].prod(0) for b in range(len(own))] for a in range(len(own))])
        expected = np.einsum("abx,kbx->kxa", weights / weights.sum(1, keepdims=True), expected)
    np.testing.assert_allclose(smoothing.smooth(chances, outputs, smoothing.Smoothing(8, 0.5, 2)), expected, atol=1e-5)


def test_only_a_thin_lining_of_another_object_is_a_halo():
    places = np.zeros((20, 30), int)
    places[3:13, 3:13], places[17, :], places[3:9, 13:20] = 1, 1, 1
    places[4:12, 4:12] = 2
    found = smoothing.halos(places, np.array([False, True, True]))
    assert found[3:13, 3].all() and found[12, 3:13].all()
    assert not found[17].any() and not found[:, 13:].any() and not found[places != 1].any()


def split(regions, classes):
    found = splitting.split_by_class(pack_labels(regions), pack_labels(classes), 1)
    return found.labels.read(whole(regions.shape)), found.classes


def test_rims_join_their_regions_and_a_missed_object_stands_alone():
    regions, classes = np.zeros((2, 20, 60), int)
    regions[5:15, 5:15], regions[5:15, 15:25], regions[:3, 30:] = 1, 2, 3
    classes += 1
    classes[3:17, 3:27], classes[8:12, 27:50], classes[8:11, 8:11] = 2, 2, 3
    labels, kinds = split(regions, classes)
    assert (labels[3:17, 3:15] == 1).sum() == 14 * 12 - 9 and (labels[3:17, 15:27] == 2).all()
    assert (labels[8:11, 8:11] == 3).all() and (labels[8:12, 28:50] == 4).all() and not labels[:3].any()
    assert kinds.tolist() == [0, 2, 2, 3, 2]


@pytest.mark.parametrize("shape", [(45, 50), (14, 15, 16)])
@pytest.mark.parametrize("seed", range(3))
def test_splitting_does_not_depend_on_the_blocks(monkeypatch, shape, seed):
    random = np.random.default_rng(seed)
    regions, classes = (ndimage.gaussian_filter(random.normal(size=shape), blur) for blur in (3, 0.3 + seed))
    regions, classes = label(regions > 0), np.digitize(classes / classes.std(), [0.7, 1.3]) + 1
    at_once, alone = split(regions, classes), label(classes * (classes > 1))
    monkeypatch.setitem(splitting.SIDES, len(shape), (7, 7))
    np.testing.assert_equal(split(regions, classes), at_once)
    np.testing.assert_array_equal(at_once[1][at_once[0]], classes * (classes > 1))
    np.testing.assert_array_equal(split(0 * regions, classes)[0], alone)
