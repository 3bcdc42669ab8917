"""What is label 0, and what never is."""

import numpy as np
import pytest
from scipy import ndimage

from imgclust import Scan, segment
from tests.segmentation.scenes import discs, imaged, overlaps

SHAPE = (200, 240)
BODY = discs(SHAPE, [(100, 100), (100, 120), (100, 140)], 80) > 0
LUNGS = discs(SHAPE, [(95, 78), (95, 162)], 32)
CHEST = BODY + (discs(SHAPE, [(100, 100), (100, 120), (100, 140)], 70) > 0) * 1 + LUNGS


def chest(seed):
    return imaged(CHEST, [-1000, -100, 45, -850, -850], noise=15, seed=seed)


@pytest.mark.parametrize("seed", range(3))
def test_the_air_round_a_body_is_background_and_its_lungs_are_not(seed):
    labels = segment(chest(seed))
    assert np.mean((labels > 0) == BODY) > 0.99
    assert labels[LUNGS > 0].all()
    assert overlaps(labels, LUNGS).min() > 0.98 and labels.max() == 4


def test_air_is_background_inside_a_scanners_round_view():
    outside = discs((300, 300), [(150, 150)], 140) == 0
    image = np.pad(chest(0), ((50, 50), (30, 30)), "symmetric")
    image[~np.pad(BODY, ((50, 50), (30, 30)))] = np.random.default_rng(0).normal(-1000, 15, 90000 - BODY.sum())
    labels = segment(Scan(np.where(outside, -3024, image), "YX", padding=outside))
    assert np.mean((labels > 0) == np.pad(BODY, ((50, 50), (30, 30)))) > 0.99


@pytest.mark.parametrize("shape", [(120, 120), (40, 50, 50)])
def test_an_organ_inside_a_mask_is_not_background(shape):
    middle = np.array(shape) / 2
    organ = discs(shape, [middle - 3, middle + 2], min(shape) / 3) > 0
    image = imaged(organ + discs(shape, [middle], 4), [-100, 60, 180], noise=10)
    assert np.array_equal(segment(image, mask=organ) > 0, organ)


def test_no_border_runs_through_what_a_window_made_black():
    image = chest(0).clip(0, 200)
    labels = segment(image)
    black = ndimage.maximum_filter(image, 15) == 0
    patches = ndimage.label(black)[0]
    assert len(np.unique(np.stack([patches[black], labels[black]]), axis=1).T) == patches.max()
