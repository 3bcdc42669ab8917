import nibabel
import numpy as np
import pytest

from imgclust import Scan, overlay
from imgclust.regions.view import facing_of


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


def body():
    """A volume in RAS order with a region on the patient's right, towards the front."""
    labels = np.zeros((40, 36, 30), np.uint8)
    labels[26:38, 20:34, 4:9] = 1
    return nibabel.Nifti1Image(labels, np.diag([1.0, 1, 1, 1]))


def overlay_of(image):
    labels = np.asarray(image.dataobj).T
    return overlay(labels, Scan(0 * labels, "ZYX", image.header.get_zooms()[::-1], geometry={"affine": image.affine}))


@pytest.mark.parametrize("stored", ["RAS", "LPS", "LAI", "PIR", "SLA"])
def test_a_montage_has_the_patients_right_on_the_left_however_it_is_stored(stored):
    tinted = np.ptp(overlay_of(body().as_reoriented(nibabel.orientations.axcodes2ornt(stored))), axis=2) > 0
    assert np.array_equal(tinted, np.ptp(overlay_of(body()), axis=2) > 0)
    ys, xs = np.nonzero(tinted[:252, :280])  # the first panel
    assert len(ys) and ys.max() < 126 and xs.max() < 140


@pytest.mark.parametrize(("zooms", "sides"), [((1, 1, 1), "APRL"), ((1, 5, 1), "SIRL"), ((5, 1, 1), "SIAP")])
def test_thick_slices_are_shown_as_they_were_taken(zooms, sides):
    assert facing_of(Scan(np.zeros((9, 9, 9)), "ZYX", geometry={"affine": np.diag([*zooms, 1])})).sides == sides


@pytest.mark.parametrize("oriented", [True, False])
def test_sides_are_marked_only_where_the_file_gives_them(oriented):
    blank = np.zeros((1, 64, 64), np.uint8)
    picture = overlay(blank, Scan(blank, "ZYX", geometry={"affine": np.eye(4), "oriented": oriented}))
    assert picture[100:156, :20].any() == picture[100:156, -20:].any() == oriented


def test_the_largest_regions_are_numbered_inside_themselves():
    labels = np.zeros((60, 1000), int)
    for label in range(1, 21):
        labels[2 : 24 + label, 50 * label - 48 : 50 * label - 8] = label
    white = overlay(labels, np.zeros(labels.shape, np.uint8)).min(axis=2) > 150
    assert np.unique(labels[white]).tolist() == list(range(5, 21))
