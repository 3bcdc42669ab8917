import numpy as np
import pytest

from imgclust import Scan
from imgclust.display import display_window, to_display
from imgclust.scan import as_scan

Y, X = np.mgrid[:200, :200]


def disc(y, x, radius):
    return np.hypot(Y - y, X - x) < radius


def shown(image):
    return to_display(as_scan(image))[..., 0].astype(int)


def head():
    values = np.select([disc(90, 90, 10), disc(100, 100, 70), disc(100, 100, 80)], [50, 30, 1500], -1000)
    return np.rint(values + np.random.default_rng(0).normal(0, 5, Y.shape))


def test_soft_tissue_shows_beside_bone():
    grey = shown(head().astype(np.int16))
    assert grey[disc(90, 90, 9)].mean() - grey[disc(120, 120, 9)].mean() > 15  # a linear window gives 2


@pytest.mark.parametrize(("dtype", "scale"), [(">i2", 1), (np.int64, 10**9), (np.float32, 1e-20), (np.float16, 1)])
def test_type_and_scale_do_not_matter(dtype, scale):
    assert np.abs(shown((head() * scale).astype(dtype)) - shown(head().astype(np.int16))).max() <= 2


def test_sparse_dim_objects_show_despite_a_hot_pixel():
    field = np.random.default_rng(0).normal(100, 3, Y.shape) + 40 * disc(30, 30, 5) + 900 * disc(90, 90, 5)
    field[5, 5] = 65535
    grey = shown(field.astype(np.uint16))
    assert grey[disc(90, 90, 4)].min() > 200
    assert grey[disc(30, 30, 4)].mean() > np.median(grey) + 30


def test_ordinary_pictures_keep_their_tones():
    picture = np.random.default_rng(0).integers(20, 240, (30, 30, 3), np.uint8)
    assert np.array_equal(to_display(as_scan(picture)), picture)
    assert np.array_equal(shown(picture[..., 0]), picture[..., 0])


def test_padding_is_black_and_has_no_say_and_inversion_flips():
    padding = ~disc(100, 100, 90)
    plain = shown(Scan(np.where(padding, -3000, head()), "YX", padding=padding))
    flipped = shown(Scan(np.where(padding, 9000, head()), "YX", padding=padding, inverted=True))
    assert not plain[padding].any() and not flipped[padding].any()
    assert np.array_equal(flipped[~padding], 255 - plain[~padding])


def test_transparent_pixels_are_mid_grey():
    pixels = np.array([[[0, 255], [255, 255], [255, 0]]], np.uint8)
    assert shown(Scan(pixels, "YXC", alpha=True)).tolist() == [[0, 255, 128]]


@pytest.mark.parametrize("values", [[[0.0]], [[np.nan, np.nan]], [[7, 7]], [[True, False]], [[-np.inf, 1, 2, np.inf]]])
def test_a_window_always_rises(values):
    window = display_window(np.array(values))
    assert (np.diff(window.values) > 0).all() and np.allclose(window.levels[[0, -1]], (0, 255))
    assert window.apply(np.array(values)).shape == np.shape(values)
