import numpy as np
import pytest

from imgclust import Scan, overlay


def test_background_is_clear_and_regions_are_tinted_and_outlined():
    image = np.tile(np.arange(0, 240, 12, dtype=np.uint8), (20, 1))
    labels = np.zeros((20, 20), np.uint8)
    labels[5:15, 5:15] = 1
    picture = overlay(labels, image)
    assert picture.dtype == np.uint8 and (picture[labels == 0] == image[labels == 0, None]).all()
    strength = np.ptp(picture, axis=2)
    assert strength[5, 10] > 2 * strength[10, 10] > 40
    assert (np.diff(picture[10, 6:14].astype(int), axis=0) >= 9).all()  # the scan shows through


@pytest.mark.parametrize("step", [1, 10, 10**12])
def test_neighbours_differ_in_colour(step):
    labels = np.kron(np.random.default_rng(0).permutation(100).reshape(10, 10) + 1, np.ones((5, 5), int)) * step
    centres = overlay(labels, np.zeros(labels.shape, np.uint8))[2::5, 2::5]
    assert (centres[1:] != centres[:-1]).any(axis=2).all() and (centres[:, 1:] != centres[:, :-1]).any(axis=2).all()


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 7])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (8, 9)])
def test_any_channels_and_size(shape, channels):
    image = np.random.default_rng(0).random((channels, *shape))
    assert overlay(np.ones(shape, int), image, channel_axis=0).shape == (*shape, 3)


def test_a_montage_finds_a_small_object_and_keeps_proportions():
    labels = np.zeros((100, 32, 32), int)
    labels[41, 10:20, 10:20] = 1
    picture = overlay(labels, np.zeros(labels.shape), spacing=(1, 1, 2))
    ys, xs = np.nonzero(np.ptp(picture, axis=2))
    assert np.ptp(xs) + 1 == 2 * (np.ptp(ys) + 1)


def test_a_montage_shows_every_slice_of_a_short_stack():
    volume = np.broadcast_to(np.array([0, 70, 140, 210, 255], np.uint8)[:, None, None], (5, 16, 16))
    counts = np.bincount(overlay(np.zeros(volume.shape, int), volume)[..., 0].ravel())
    assert (counts[[0, 70, 140, 210, 255]] > 60000).all()


@pytest.mark.parametrize(("towards_front", "at_top"), [(1, False), (-1, True)])
def test_a_montage_has_the_patients_front_at_the_top(towards_front, at_top):
    labels = np.zeros((1, 16, 16), int)
    labels[:, :4] = 1
    picture = overlay(labels, Scan(labels, "ZYX", geometry={"affine": np.diag([1, towards_front, 1, 1])}))
    assert (np.nonzero(np.ptp(picture, axis=2))[0].mean() < len(picture) / 2) == at_top
