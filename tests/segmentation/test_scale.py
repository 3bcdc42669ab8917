"""A scan gives the same regions at any magnification."""

import numpy as np
import pytest
from PIL import Image
from skimage.measure import label

from imgclust import segment
from imgclust.segmentation.colour.flat import square_side
from tests.segmentation.scenes import assert_finds, discs, imaged

CENTRES = np.array([(y, x) for y in (20, 55, 90) for x in (22, 60, 100, 135)])
TRUTH = discs((110, 160), CENTRES, 10)
FIELD = imaged(TRUTH, [40] + [160] * 12, noise=10).astype(np.uint8)


@pytest.mark.parametrize(
    ("times", "how"), [(2, "LANCZOS"), (4, "BICUBIC"), (8, "BILINEAR"), (4, "NEAREST"), (8, "NEAREST")]
)
def test_an_enlarged_field_gives_its_objects(times, how):
    labels = segment(Image.fromarray(FIELD).resize((160 * times, 110 * times), Image.Resampling[how]))
    assert_finds(labels, TRUTH.repeat(times, 0).repeat(times, 1))
    assert label(labels, connectivity=2).max() == labels.max()


def test_borders_are_placed_at_full_size():
    truth = discs((880, 1280), 8 * CENTRES, 80)
    mottle = np.array(Image.fromarray(imaged(TRUTH, [0] * 13, 8).astype("f4")).resize((1280, 880)))
    assert_finds(segment(imaged(truth, [40] + [160] * 12, noise=2, blur=3) + mottle), truth, 0.97)


def test_a_mask_holds_at_full_size():
    image = np.array(Image.fromarray(FIELD).resize((960, 660)))
    used = np.indices(image.shape).sum(0) % 401 > 2
    labels = segment(image, mask=used)
    assert not labels[~used].any()
    assert np.array_equal(labels, segment(np.where(used, image, 0), mask=used))


@pytest.mark.parametrize("times", [3, 4, 10])
def test_a_noisy_field_in_squares_is_no_drawing(times):
    noisy = imaged(TRUTH, [60] + [140] * 12, noise=18).astype(np.uint8)
    assert segment(noisy.repeat(times, 0).repeat(times, 1)).max() == 12


def test_a_few_busy_columns_are_not_taken_for_squares():
    random = np.random.default_rng(0)
    image = np.zeros((90, 240, 1))
    image[:, 100:140] = random.random((90, 40, 1))
    squares = random.random((30, 80, 1)).repeat(3, 0).repeat(3, 1)
    assert [square_side(each, np.ones((90, 240), bool)) for each in (image, squares)] == [1, 3]


def test_a_drawing_of_many_colours_is_still_exact():
    cells = discs((200, 200), np.random.default_rng(0).uniform(0, 200, (60, 2)), 999)
    assert segment(np.random.default_rng(1).permutation(61)[cells]).max() == label(cells, connectivity=2).max()
