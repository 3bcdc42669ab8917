"""`segment` gives the same answer for the same scene, and no answer where there is nothing."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from imgclust import Scan, imread, segment
from tests.segmentation.scenes import assert_finds, discs, imaged, overlaps, same_partition

IMAGES = Path(__file__).parents[2] / "images"
SAME_SCENE = {
    "again": lambda image: image,
    "uint16": lambda image: image.astype(np.uint16) * 257,
    "signed": lambda image: image.astype(np.int16) - 1024,
    "big-endian": lambda image: image.astype(">u4"),
    "half": lambda image: image.astype(np.float16),
    "unit float": lambda image: image.astype(np.float32) / 255,
    "tiny": lambda image: image * 1e-30,
    "huge": lambda image: image * 1e200,
    "offset": lambda image: image * 0.37 + 1e6,
    "negative": lambda image: 255 - image,
    "fortran": np.asfortranarray,
    "strided": lambda image: np.repeat(image, 2, 1)[:, ::2],
    "read-only": lambda image: np.broadcast_to(image, image.shape),
}


@pytest.fixture(scope="module", params=["scan.png", "photo.png"])
def sample(request):
    image = imread(IMAGES / request.param)[:150, :320]
    return image, segment(image)


@pytest.mark.parametrize("change", SAME_SCENE)
def test_storage_does_not_matter(sample, change):
    image, labels = sample
    assert labels.max() > 3
    assert np.array_equal(segment(SAME_SCENE[change](image)), labels)


def test_grey_saved_as_colour():
    grey = imread(IMAGES / "scan.png")[:150]
    labels = segment(grey)
    assert np.array_equal(segment(np.dstack([grey] * 3)), labels)
    assert np.array_equal(segment(np.dstack([grey] * 3 + [np.full_like(grey, 255)])), labels)
    assert np.array_equal(segment(np.stack([grey] * 3), channel_axis=0), labels)
    assert np.array_equal(segment(grey[None], channel_axis=None)[0], labels)


@pytest.mark.parametrize("threads", ["1", "5"])
def test_thread_count_does_not_matter(sample, threads, monkeypatch):
    monkeypatch.setenv("IMGCLUST_THREADS", threads)
    assert np.array_equal(segment(sample[0]), sample[1])


def empty_fields(shape, random):
    ramp = np.broadcast_to(np.linspace(0, 1, shape[-1]), shape)
    glow = np.exp(-4 * sum((axis / size - 0.45) ** 2 for axis, size in zip(np.indices(shape), shape, strict=True)))
    noise = random.normal(size=shape)
    return {
        "flat": np.full(shape, 7),
        "normal": noise,
        "uniform": random.integers(256, size=shape),
        "dark": random.poisson(0.5, shape),
        "barely noisy": np.rint(0.35 * noise),
        "colour": random.normal(size=(*shape, 3)),
        "ramp": 60 * ramp + noise,
        "vignette": random.poisson(50 + 400 * glow),
        "steep vignette": 500 * glow + noise,
        "clean ramp": ramp,
        "banded vignette": np.rint(40 * glow),
        "grainy": ndimage.gaussian_filter(noise, 1),
        "blurred noise": ndimage.gaussian_filter(noise, 3),
    }


@pytest.mark.parametrize("shape", [(64, 64), (256, 256), (300, 600), (60, 70, 80)])
def test_an_empty_field_has_no_objects(shape):
    counts = {name: int(segment(field).max()) for name, field in empty_fields(shape, np.random.default_rng(0)).items()}
    assert not {name: count for name, count in counts.items() if count}


@pytest.mark.parametrize("levels", [(6, 6, 6, 6), (2000, 2000, 2000, 2000), (8, 40, 300, 2000)])
@pytest.mark.parametrize("hot", [0, 60000])
def test_a_few_nuclei_are_all_found(levels, hot):
    truth = discs((400, 400), [(50, 60), (200, 199), (330, 90), (120, 340)], 8)
    image = imaged(truth, [0, *levels])
    image[300, 300] += hot
    assert_finds(segment(image), truth, 0.7)


@pytest.mark.parametrize("levels", [(0, 255, 0.5, 255), (0, 1, 2, 3), (100, 101, 0, 60000), (0.5, 0.1, 0.9, 0.55)])
@pytest.mark.parametrize("shape", [(120, 400), (20, 60, 200)])
def test_flat_shapes_come_back_exactly(shape, levels):
    truth = np.zeros(shape, int)
    truth[..., 10:50, 20:190] = 1
    truth[discs(shape, [(10, 30, 100)[-len(shape) :]], 8) > 0] = 2
    truth[..., 55, 5:150] = 3
    truth[[0, -1]] = 0
    labels = segment(np.array(levels)[truth])
    assert same_partition(labels, truth)
    assert np.array_equal(labels == 0, truth == 0)


def test_a_thin_slanting_line_is_one_object_but_a_checkerboard_is_many():
    line = np.pad(np.eye(40, dtype=bool), 5)
    assert np.array_equal(segment(line), line)
    assert len(np.unique(segment(np.indices((8, 8)).sum(0).repeat(6, 0).repeat(6, 1) % 2))) == 64


def test_one_flat_speck_in_a_large_field_is_found():
    image = np.zeros((700, 700), np.uint8)
    image[333:335, 500:502] = 9
    assert np.array_equal(segment(image), image > 0)


def test_more_objects_than_16_bits_can_number():
    image = np.pad(np.tile(np.pad(np.ones((2, 2), np.uint8), (0, 1)), (260, 260)), 2)
    labels = segment(image)
    assert np.array_equal(labels > 0, image > 0)
    assert np.array_equal(np.bincount(labels.ravel())[1:], np.full(260**2, 4))


def test_pixels_left_out_are_0_and_have_no_say():
    truth = discs((100, 330), [(30, 30), (60, 165), (50, 290)], 10)
    image, used = imaged(truth, [0, 20, 20, 20]), np.ones(truth.shape, bool)
    used[:, 250:] = used[58:61, 164:166] = False
    labels = segment(image, mask=used)
    assert not labels[~used].any()
    assert_finds(labels, truth * used)
    junk = np.where(used, image, 1e9)
    assert np.array_equal(segment(junk, mask=used), labels)
    assert np.array_equal(segment(np.where(used, image, np.nan)), labels)
    assert np.array_equal(segment(np.where(used, image, -np.inf)), labels)
    assert np.array_equal(segment(Scan(junk, "YX", padding=~used)), labels)
    assert np.array_equal(segment(Scan(np.dstack([junk, used]), "YXC", alpha=True)), labels)
    assert not segment(image, mask=np.zeros_like(used)).any()


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("shape", [(1, 300), (300, 1), (300, 1, 1), (2, 300)])
def test_a_strip(shape, noise):
    truth = np.resize(np.repeat([0, 1, 0, 2, 0], [70, 40, 80, 40, 70]), shape)
    image = imaged(truth, [0, 30, 50], noise, blur=0)
    assert_finds(segment(image, channel_axis=None), truth, 0.9)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 3), (7, 7), (2, 2, 2), (9, 2)])
def test_tiny_images_get_consecutive_labels(shape):
    labels = segment(np.random.default_rng(0).random(shape), channel_axis=None)
    assert (labels.shape, labels.dtype) == (shape, np.int32)
    assert np.array_equal(np.unique(labels[labels > 0]), np.arange(labels.max()) + 1)


@pytest.mark.parametrize("noise", [0, 2])
def test_uneven_light_over_many_blocks_has_no_objects(noise):
    y, x = np.indices((900, 1200)) / 1200
    for light in (x, y, 1 - (x - 0.5) ** 2 - (y - 0.4) ** 2):
        assert segment(200 * light + np.random.default_rng(0).normal(0, noise, x.shape)).max() == 0


@pytest.mark.parametrize("steps", [3, 7, 8, 21])
def test_a_wedge_of_flat_greys_comes_back_exactly(steps):
    wedge = np.arange(steps).repeat(40)[None].repeat(60, 0)
    assert same_partition(segment(wedge * 12), wedge)


def test_a_thin_line_holds_across_the_seams_of_blocks():
    line = np.eye(700, dtype=bool)
    for drawing in (line, line[::-1], np.roll(line[::-1], 9, 1) & (np.arange(700) > 9)):
        assert np.array_equal(segment(np.pad(drawing, 3)), np.pad(drawing, 3))


def test_transparent_pixels_of_arrays_and_pillow_images_are_left_out():
    grey = imread(IMAGES / "scan.png")[:150]
    used = np.indices(grey.shape)[1] < 300
    expected, rgba = segment(grey, mask=used), np.dstack([grey] * 3 + [used * np.uint8(255)])
    for image in (rgba, rgba / 255, rgba[..., 2:], Image.fromarray(rgba), Image.fromarray(rgba).convert("LA")):
        assert np.array_equal(segment(image), expected)


@pytest.mark.parametrize("scales", [(1, 100, 3000), (1, 1, 1, 1)])
def test_fluorescence_channels_are_neither_a_photo_nor_alpha(scales):
    truth = discs((90, 200), [(45, 30 + 45 * each) for each in range(len(scales))], 12)
    image = imaged(truth, 15 * np.eye(len(scales) + 1)[:, 1:]).clip(0) * scales
    assert_finds(segment(image.round().astype(np.uint16)), truth)


def test_the_largest_float_is_no_data():
    image = imread(IMAGES / "scan.png")[:150].astype(np.float32)
    used = np.indices(image.shape)[1] > 40
    assert np.array_equal(segment(np.where(used, image, np.finfo(np.float32).min)), segment(image, mask=used))


def test_a_small_clean_ramp_is_empty():
    assert not segment(np.broadcast_to(np.linspace(0, 1, 48), (24, 48, 48))).any()


def test_noise_is_no_drawing_where_no_line_fits():
    noise = np.random.default_rng(0).normal(size=(6, 60, 60))
    assert not segment(noise, spacing=(0.5, 1, 1)).any()
    assert segment(noise[0], mask=(np.indices((60, 60)) % 6 > 0).all(0)).max() <= 100


@pytest.mark.parametrize(
    ("fill", "where"), [(2**31 - 1, np.s_[0, 0]), (2**31 - 1, np.s_[:3]), (-(10**9), np.s_[:, :4])]
)
def test_a_fill_value_leaves_the_rest_as_it_was(fill, where):
    truth = discs((120, 160), [(40, 40), (80, 100)], 14)
    image = imaged(truth, [50, 150, 200], noise=4).astype(np.int32)
    image[where] = fill
    assert overlaps(segment(image), truth).min() > 0.9


def test_flat_patches_stay_apart_beside_a_huge_value():
    atlas = np.kron([[0, 8, 9], [10, 11, 614454277]], np.ones((30, 30), int))
    assert same_partition(segment(atlas), atlas)


def test_nan_in_single_floats_gives_no_warning(recwarn):
    segment(np.where(np.eye(20), np.nan, 1).astype(np.float32))
    assert not recwarn.list
