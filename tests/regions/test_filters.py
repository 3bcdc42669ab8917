import numpy as np
import pytest
from scipy import ndimage

from imgclust import Scan, filter_regions

LABELS = np.zeros((12, 20), np.uint16)
LABELS[0:2, 0:3], LABELS[4:6, 4:6], LABELS[4:7, 8:11], LABELS[9, 15] = 1, 5, 9, 300


def kept(labels):
    return np.unique(labels)[1:].tolist()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 5, 9, 300]),
        ({"min_size": 4}, [1, 5, 9]),
        ({"max_size": "6px"}, [1, 5, 300]),
        ({"min_size": 2, "max_size": 8.5, "drop_border": True}, [5]),
        ({"min_size": "0.04um2", "max_size": "6e4 nm^2", "spacing": 0.1, "unit": "um"}, [1, 5]),
        ({"min_size": "36 µm²", "image": Scan(LABELS, "YX", (0.002, 0.003), "mm")}, [1, 9]),
    ],
)
def test_regions_go_and_the_rest_keep_their_numbers(options, expected):
    filtered = filter_regions(LABELS, **options)
    assert filtered.dtype == LABELS.dtype and np.array_equal(filtered, LABELS * np.isin(LABELS, expected))
    assert kept(LABELS) == [1, 5, 9, 300]


def test_volumes_in_millilitres():
    volume = np.stack([0 * LABELS, LABELS, LABELS])
    assert kept(filter_regions(volume, min_size="12mL", spacing=10, unit="mm")) == [1, 9]
    assert kept(filter_regions(volume, drop_border=True)) == []


@pytest.mark.parametrize(
    ("size", "cause"), [("5um", "not a count"), (-1, "not a count"), ("5mL", "needs an area"), ("5um2", "--spacing")]
)
def test_sizes_that_mean_nothing_are_refused(size, cause):
    with pytest.raises(ValueError, match=cause):
        filter_regions(LABELS, min_size=size)


@pytest.mark.parametrize("shape", [(40, 50), (1, 30), (30, 1), (9, 12, 14)])
@pytest.mark.parametrize("share", [0, 0.5, 0.65, 0.8])
def test_holes_match_scipy(shape, share):
    mask = np.random.default_rng(0).random(shape) < share
    assert np.array_equal(filter_regions(mask, fill_holes=True), ndimage.binary_fill_holes(mask))


def test_a_hole_goes_to_the_innermost_ring_and_no_region_is_overwritten():
    rings = np.abs(np.indices((15, 15)) - 7).max(axis=0)
    filled = filter_regions(np.array([3, 0, 2, 0, 0, 1, 0, 0])[rings], fill_holes=True)
    assert np.array_equal(filled, np.array([3, 2, 2, 1, 1, 1, 0, 0])[rings])


def test_a_gap_between_two_regions_is_no_hole():
    labels = np.array([[1, 1, 2], [1, 0, 2], [1, 1, 2]])
    assert np.array_equal(filter_regions(labels, fill_holes=True), labels)


def test_sizes_hold_after_filling():
    labels = np.pad([[2]], 1, constant_values=1)
    assert (filter_regions(labels, min_size=2, fill_holes=True) == 1).all()
    assert not filter_regions(labels, min_size=2, max_size=8, fill_holes=True).any()
    assert filter_regions(labels % 2, min_size=9, fill_holes=True).all()
