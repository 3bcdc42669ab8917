import numpy as np
import pytest

from imgclust import classify_regions
from tests.segmentation.scenes import discs, imaged

LABELS = discs((90, 360), [(y, 15 + 30 * x) for y in (15, 45, 75) for x in range(12)], 10)


def scene(levels, scatter=1.0):
    """An image whose 36 discs take the levels in turn, give or take, and the class map that it should get."""
    kinds = np.r_[0, np.arange(36) % len(levels) + 1]
    means = np.concatenate([np.zeros_like(levels[:1]), levels])[kinds]
    return imaged(LABELS, means + np.random.default_rng(1).normal(0, scatter, means.shape), 3, blur=0), kinds[LABELS]


@pytest.mark.parametrize("levels", [[100], [60, 100], [30, 70, 100], [-900, -100, 30, 60, 1000]])
def test_classes_are_found_and_numbered_from_dark_to_bright(levels):
    image, expected = scene(levels)
    assert np.array_equal(classify_regions(LABELS, image), expected)


def test_colours_of_like_brightness_differ():
    image, expected = scene([(200, 0, 0), (0, 210, 0), (0, 0, 220)])
    assert np.array_equal(classify_regions(LABELS, image), expected)


def test_a_given_count_joins_the_nearest_classes():
    image, expected = scene([30, 90, 100])
    assert np.array_equal(classify_regions(LABELS, image, 2), np.minimum(expected, 2))
    assert classify_regions(LABELS, image, 7).max() == 7


def test_there_are_never_more_classes_than_colours():
    assert np.array_equal(classify_regions(LABELS * 1000, LABELS > 0, 5), LABELS > 0)
    assert not classify_regions(LABELS * 0, LABELS).any()


def test_a_bad_count_is_refused():
    with pytest.raises(ValueError, match="number of classes"):
        classify_regions(LABELS, LABELS, 0)


def test_a_continuum_of_colours_is_cut_into_several_classes():
    image = imaged(LABELS, np.random.default_rng(0).uniform(0, 255, (37, 3)), blur=0)
    assert classify_regions(LABELS, image).max() > 4


def test_many_scraps_in_a_volume_do_not_hide_its_tissues():
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(1, 4), [20, 45, 45])[:, None, None] * np.ones((110, 110), int)
    labels[:10:2, ::2, ::2] = 4 + np.arange(5 * 55 * 55).reshape(5, 55, 55) // 8
    image = imaged(labels, np.r_[0, 100, 168, 216, random.normal(100, 12, labels.max() - 3)], 22, blur=0)
    assert classify_regions(labels, image)[[15, 40, 90], 0, 0].tolist() == [1, 2, 3]
