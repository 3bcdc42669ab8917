"""What `segment` finds, and how its options steer it."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage.measure import label

from imgclust import imread, segment
from tests.segmentation.scenes import assert_finds, discs, imaged, overlaps


@pytest.fixture(scope="module")
def coins():
    return imread(Path(__file__).parents[2] / "images" / "scan.png")


def test_the_sample_scan_has_24_coins_on_a_background(coins):
    labels = segment(coins)
    sizes = np.bincount(labels.ravel())
    assert sizes.argmax() == 0
    assert np.count_nonzero(np.bincount(label(labels > 0).ravel())[1:] > 700) == 24
    assert np.count_nonzero(sizes[1:] > 700) == 24
    assert label(labels, connectivity=2).max() == labels.max()  # consecutive, and each in one piece


@pytest.mark.parametrize("radius", [7, 12, 20])
def test_touching_nuclei_come_apart(radius):
    truth = discs((128, 200), [(60, 40), (60 + radius, 40 + 1.4 * radius), (50, 150)], radius)
    assert_finds(segment(imaged(truth, [0, 20, 20, 20])), truth)


def test_a_faint_lesion_shows_beside_bone():
    truth = discs((200, 200), [(100, 100)], 85) + discs((200, 200), [(100, 100)], 78)
    truth += discs((200, 200), [(80, 130)], 12)
    assert overlaps(segment(imaged(truth, [-1000, 1200, 35, 55], noise=6)), truth).min() > 0.75


def test_no_letter_drops_out_of_an_unevenly_lit_page():
    page = Image.new("L", (420, 90))
    ImageDraw.Draw(page).text(
        (10, 10), "t h e   b r o w n   f o x\nr a n   o v e r   u s", 255, ImageFont.load_default(30)
    )
    ink = np.array(page) / 255
    light = np.linspace(90, 240, 420)
    labels = segment(light * (1 - 0.6 * ink) + np.random.default_rng(0).normal(0, 3, ink.shape))
    assert_finds(labels, label(ink > 0.4), 0.6)  # so the paper inside each letter is background too


def test_folded_tissues_separate():
    folds = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(160, 160)), 5) > 0
    truth = discs((160, 160), [(80, 80)], 70) + discs((160, 160), [(80, 80)], 64) * folds
    image = imaged(truth, [0, 70, 100], noise=4, blur=1)
    labels = segment(image)
    painted = ndimage.mean(image, labels, np.arange(labels.max() + 1))[labels]
    assert np.mean(np.digitize(painted, [35, 85]) == truth) > 0.95


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 1), (1, 1, 2.5)])
def test_a_volume_is_segmented_as_one_body(spacing):
    shape = tuple(int(size / step) for size, step in zip((48, 60, 200), spacing, strict=True))
    truth = discs(shape, [(24, 20, 30), (22, 30, 100), (20, 40, 160)], 11, spacing)
    assert_finds(segment(imaged(truth, [0, 12, 20, 8], blur=0.5), spacing=spacing), truth)


def test_each_of_many_channels_counts_whatever_its_scale():
    truth = discs((90, 260), [(45, 25 + 40 * each) for each in range(6)], 12)
    image = imaged(truth, 12 * np.eye(7)[:, 1:]) * 10.0 ** np.arange(6)
    assert_finds(segment(image, channel_axis=-1), truth)


def test_colours_of_equal_brightness_differ():
    truth = discs((90, 120), [(45, 30), (45, 85)], 15)
    assert_finds(segment(imaged(truth, [(120, 120, 120), (150, 90, 120), (120, 150, 90)], noise=4)), truth)


def test_tiles_that_fill_the_image_have_no_background():
    truth = discs((150, 150), [(y, x) for y in (25, 75, 125) for x in (25, 75, 125)], 100)
    labels = segment(imaged(truth, 15 * np.array([0, 3, 7, 1, 8, 0, 5, 2, 6, 4])))
    assert labels.min() == 1
    assert_finds(labels, truth)


def test_more_detail_gives_more_regions(coins):
    counts = [len(np.unique(segment(coins, detail=detail))) for detail in (1 / 64, 1, 2, 8)]
    assert all(fewer < more for fewer, more in pairwise(counts))


def test_a_count_of_regions_is_met_by_merging_in_one_order(coins):
    results = {count: segment(coins, n_regions=count) for count in (1, 2, 10, 25, 60, 1500)}
    assert all(len(np.unique(labels)) == count for count, labels in results.items())
    for coarse, fine in pairwise([results[count] for count in (2, 10, 25, 60)]):
        assert len(np.unique(fine * 100 + coarse)) == len(np.unique(fine))


def test_a_count_of_regions_drops_the_faintest_flat_shape_first():
    truth = discs((60, 160), [(30, 30), (30, 80), (30, 130)], 12)
    assert_finds(segment(np.array([0, 200, 100, 3])[truth], n_regions=3), truth % 3, 0.99)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detail": 0}, "detail"),
        ({"detail": np.nan}, "detail"),
        ({"n_regions": 0}, "number of regions"),
        ({"n_regions": 2.5}, "number of regions"),
        ({"mask": np.ones((3, 3))}, "mask has shape"),
        ({"spacing": (1, 0)}, "spacing"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        segment(np.zeros((8, 8)), **options)


def test_flat_shapes_are_not_cut_up_to_reach_a_count():
    truth = discs((200, 900), [(100, 450)], 80)
    assert np.array_equal(segment(truth, n_regions=10), truth)


@pytest.mark.parametrize("centre", [(150, 150), (153, 146), (145, 154), (154, 155)])
def test_a_disc_where_four_blocks_meet_is_one_object(centre):
    truth = discs((300, 300), [centre, (40, 40), (250, 70)], 10)
    assert_finds(segment(imaged(truth, [0, 20, 30, 300])), truth)


def test_a_large_image_keeps_fewer_pieces_and_the_same_objects(coins, monkeypatch):
    image = np.tile(coins, (2, 2))
    expected = segment(image)
    monkeypatch.setattr("imgclust.segmentation.driver.LARGE", 0)
    assert np.median(overlaps(segment(image), expected)) > 0.99


def test_crowded_nuclei_of_like_brightness_come_apart_in_a_volume():
    random = np.random.default_rng(1)
    centres = 12 + 15 * np.indices((3, 3, 3)).reshape(3, -1).T + random.normal(0, 1, (27, 3))
    truth = discs((55, 55, 55), centres, 8.5)
    labels = segment(imaged(truth, np.r_[0, random.uniform(15, 25, 27)], noise=4))
    assert np.mean(overlaps(labels, truth) > 0.6) > 0.75


def test_touching_organs_of_nearly_one_grey_stay_apart_in_a_volume():
    organs = discs((60, 80, 100), [(30, 40, 32), (30, 30, 66), (30, 56, 62)], 20)
    seams = ndimage.maximum_filter(organs, 2) != ndimage.minimum_filter(organs, 2)
    image = imaged(np.where(seams, 4, organs), [-100, 50, 55, 48, -10], noise=12)
    assert overlaps(segment(image), organs).min() > 0.8


def test_the_tissues_of_a_stripped_brain_are_whole_in_a_volume():
    random, shape = np.random.default_rng(0), (80, 80, 80)
    folds = ndimage.gaussian_filter(random.normal(size=shape), 3)
    depth = 36 - np.linalg.norm(np.indices(shape) - 40, axis=0)
    truth = np.digitize(np.minimum(depth, 9 + 6 * folds / folds.std()), [-100, 0.5, 6]) * (depth > -0.5)
    image = imaged(truth, [0, 35, 80, 110], noise=3, blur=0.7) * (truth > 0)
    labels = segment(image)
    assert overlaps(labels, truth)[1:].min() > 0.8 and labels.max() < 100  # the truth has 23 pieces


def test_a_grey_scan_gives_the_same_without_its_empty_hues(coins, monkeypatch):
    image = ndimage.zoom(coins[:150, :200], 4, order=1)
    seeds = discs(image.shape, [(200, 180), (20, 400)], 8)
    lean = segment(image), segment(image, seeds=seeds)
    monkeypatch.setattr("imgclust.segmentation.colour.inputs.Tones.planes", 4)
    assert np.array_equal(lean, (segment(image), segment(image, seeds=seeds)))


@pytest.mark.parametrize(("counts", "radius"), [((4, 4), 2), ((3, 4, 4), 2.5)])
def test_a_field_of_small_spots_is_not_empty(counts, radius):
    centres = 8 + 16 * np.indices(counts).reshape(len(counts), -1).T
    truth = discs(16 * np.array(counts), centres + np.random.default_rng(0).uniform(-2, 2, centres.shape), radius)
    assert_finds(segment(imaged(truth, [20] + [120] * len(centres), noise=3, blur=0.6)), truth, 0.4)
