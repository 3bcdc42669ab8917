import numpy as np
import pytest

from imgclust import pixel_veri
from imgclust.points.links import build_field, components
from imgclust.segmentation.pixel_veri import _by_windows
from tests.points.oracles import cubic_components, same_partition


def as_rows(samples, scale=2):
    positions = np.indices(samples.shape[:-1]).reshape(samples.ndim - 1, -1).T
    return np.column_stack([samples.reshape(len(positions), -1) / scale, positions]).copy()


@pytest.mark.parametrize("levels", [1, 6, 40, 65536])
@pytest.mark.parametrize("shape", [(7, 9, 1), (6, 7, 3), (3, 4, 5, 1), (4, 3, 3, 2), (1, 30, 1), (30, 1, 1), (1, 1, 1)])
def test_follows_the_cubic_definition(shape, levels):
    image = np.random.default_rng(levels).integers(levels, size=shape).astype(np.uint16)
    labels = pixel_veri(image, 3)
    assert labels.shape == shape[:-1]
    assert np.array_equal(labels.ravel(), cubic_components(as_rows(image, 3)) + 1)


@pytest.mark.parametrize("shape", [(300, 310, 1), (40, 45, 50, 1), (210, 200, 3)])
def test_windows_agree_with_the_tree_across_blocks(shape):
    image = np.random.default_rng(0).integers(20, size=shape)
    image.flat[[5, 31_000]] = 60_000, 60_001
    assert _by_windows(image.reshape(-1, shape[-1]) / 2, (1, *shape[:-1])[-3:]) is not None
    assert np.array_equal(pixel_veri(image).ravel(), components(build_field(as_rows(image))) + 1)


def test_wide_noise_goes_to_the_tree():
    image = np.random.default_rng(0).integers(65536, size=(60, 70, 3))
    assert _by_windows(image.reshape(-1, 3) / 2, (1, 60, 70)) is None
    assert np.array_equal(pixel_veri(image).ravel(), components(build_field(as_rows(image))) + 1)


@pytest.mark.parametrize("levels", [20, 65536])
def test_masked_and_missing_pixels_take_no_part(levels):
    rng = np.random.default_rng(0)
    image, mask = rng.integers(levels, size=(60, 70, 2)).astype(float), rng.random((60, 70)) < 0.7
    image[3, 4, 1], mask[3, 4] = np.nan, True
    labels = pixel_veri(image, mask=mask)
    mask[3, 4] = False
    assert not labels[~mask].any()
    assert labels.max() == len(np.unique(labels[mask]))
    assert same_partition(labels[mask], components(build_field(as_rows(image)[mask.ravel()])))
    assert not pixel_veri(image, mask=np.zeros((60, 70))).any()


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf])
def test_bad_scale_is_refused(scale):
    with pytest.raises(ValueError, match="color_scale"):
        pixel_veri(np.zeros((5, 5)), scale)
