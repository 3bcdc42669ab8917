"""The steps before grouping, against slow, obvious versions."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.stats import rankdata

from imgclust import Scan
from imgclust.segmentation.colour import field, flat, network, views
from imgclust.segmentation.colour.inputs import fit_tones
from imgclust.segmentation.colour.lattice import Lattice
from imgclust.segmentation.colour.scale import read_reduced
from imgclust.segmentation.tiled.blocks import make_grid, whole
from imgclust.segmentation.tiled.windows import LEFT_OUT, USED


def test_the_inputs_of_a_photo_are_brightness_its_rank_and_hue():
    random = np.random.default_rng(0)
    pixels = (random.gamma(2, 300, (400, 1)) + random.normal(0, 50, (400, 3))).round()
    light, rank, *hues = fit_tones(pixels, np.ones(3)).inputs(pixels)
    red, green, blue = pixels.T
    grey = pixels.mean(1)
    assert light == pytest.approx(2 * (grey - grey.min()) / np.ptp(grey) - 1, abs=1e-5)
    assert rank == pytest.approx((2 * rankdata(grey) - 1) / 400 - 1, abs=0.006)
    for found, hue in zip(hues, (red - green, blue - (red + green) / 2), strict=True):
        assert found == pytest.approx((2 * (hue - hue.mean()) / np.ptp(grey)).clip(-3, 3), abs=1e-5)


def test_reducing_takes_the_mean_of_the_pixels_in_use(monkeypatch):
    monkeypatch.setattr("imgclust.segmentation.colour.scale.STRIP_PIXELS", 40)
    random = np.random.default_rng(0)
    pixels, unused = random.integers(99, size=(14, 11)).astype(float), random.random((14, 11)) < 0.7
    scan = Scan(np.where(unused, np.nan, pixels), "YX")
    values, states = read_reduced(scan, Lattice(np.zeros(1), np.ones(1)), (3, 2))
    for y, x in np.ndindex(5, 6):
        cell = np.s_[3 * y : 3 * y + 3, 2 * x : 2 * x + 2]
        used = pixels[cell][~unused[cell]]
        assert (states[y, x], values[y, x, 0]) == pytest.approx((USED, used.mean()) if used.size else (LEFT_OUT, 0))


def test_sampled_lines_cross_a_change_and_use_no_pixel_that_is_left_out():
    random = np.random.default_rng(0)
    image, used = random.integers(3, size=(12, 15, 1)), random.random((12, 15)) > 0.03
    expected = [
        each[row, start : start + flat.LINE, 0].tolist()
        for each, ok in ((image.swapaxes(0, 1), used.T), (image, used))
        for row, start in np.ndindex(len(each), each.shape[1] - flat.LINE + 1)
        if ok[row, start : start + flat.LINE].all() and each[row, start + 3] != each[row, start + 4]
    ]
    assert sorted(flat.sample_lines(image, used, [0, 1], 10**5)[..., 0].tolist()) == sorted(expected)


def test_what_is_left_out_is_filled_with_reflections():
    line = np.array([[0, 0, 0, 1, 2, 0, 0, 0, 0, 3, 4, 5, 0], [0] * 13], np.float32)
    inputs = np.stack([line] * 4)
    views.mirror_unused(inputs, (line == 0) * np.uint8(LEFT_OUT))
    assert (inputs == [2, 2, 1, 1, 2, 2, 1, 4, 3, 3, 4, 5, 5]).all()


def outputs_for(planes):
    """The network's outputs for each pixel of a plane, which is mirrored as a block's edge is."""
    sizes = planes.shape[1:]
    widths = [(views.MIRROR, views.MIRROR + -(size + 2 * views.MIRROR) % network.STRIDE) for size in sizes]
    (found,) = network.run("unet", ["outputs"], np.pad(planes, [(0, 0), *widths], "reflect")[None])[0]
    found = found.reshape(*found.shape[:2], 2, 2, -1).swapaxes(1, 2).reshape(2 * len(found), -1, network.OUTPUTS)
    return lambda dy, dx: found[views.MIRROR + dy :, views.MIRROR + dx :][: sizes[0], : sizes[1]].astype(int)


def rows_for(inputs):
    layout = field.Layout(whole(inputs.shape[1:]), (1.0,) * (inputs.ndim - 1))
    return layout.crop(views.network_rows(inputs, layout))


def patchy(shape):
    coarse = np.random.default_rng(0).normal(size=[-(-size // 8) for size in shape])
    return np.stack([np.kron(coarse, np.ones((8,) * len(shape)))[whole(shape)]] * 4).astype(np.float32)


def test_a_plane_gets_the_outputs_centred_on_each_face():
    inputs = patchy((37, 50))
    rows, at = rows_for(inputs), outputs_for(inputs)
    assert np.array_equal(rows[..., : field.SAME], at(0, 0)[..., network.FRONT :])
    down = [at(0, 0)[..., network.DOWN], at(-1, 0)[..., network.DOWN_3], at(-4, 0)[..., network.DOWN_9]]
    right = [at(0, 0)[..., network.RIGHT], at(0, -1)[..., network.RIGHT_3], at(0, -4)[..., network.RIGHT_9]]
    assert np.array_equal(rows[..., field.SAME :][..., :6], np.stack(down + right, -1))


def test_planes_are_resampled_in_straight_lines():
    random = np.random.default_rng(0)
    planes, ys, xs = random.random((2, 4, 5, 6), np.float32), np.r_[0, 4, 1.25, 3.5], np.r_[5, 0.5, 2, 4.75]
    expected = [
        [ndimage.map_coordinates(each, np.meshgrid(ys, xs, indexing="ij"), order=1) for each in own] for own in planes
    ]
    assert views._resampled(planes, ys, xs) == pytest.approx(np.array(expected), abs=1e-6)


def test_a_volume_gets_the_mean_of_its_three_views():
    inputs = patchy((14, 15, 16))
    front = 0
    for axis in range(3):
        stack = np.pad(np.moveaxis(inputs, 1 + axis, 0), [(1, 1), (0, 0), (0, 0), (0, 0)], "edge")
        planes = np.median([stack[:-2], stack[1:-1], stack[2:]], 0)
        front += np.stack([outputs_for(each)(0, 0)[..., network.FRONT] for each in planes], axis) / 3
    assert rows_for(inputs)[..., field.FRONT] == pytest.approx(front, abs=4)


@pytest.mark.parametrize(("shape", "spacing", "zoom"), [((1500, 700), None, 3), ((40, 900, 900), (5, 1, 1), 2)])
def test_blocks_cover_an_image_once_in_whole_working_pixels(shape, spacing, zoom):
    grid = make_grid(shape, spacing, zoom)
    covered = np.zeros(shape, np.uint8)
    for box in grid.boxes().values():
        covered[box] += 1
        assert not any(span.start % by for span, by in zip(grid.window(box), grid.scale, strict=True))
    assert (covered == 1).all()
    assert grid.scale == (1, zoom, zoom)[-len(shape) :]


def test_a_hot_pixel_goes_but_a_slanting_line_stays():
    clean = np.stack([2 * np.eye(20, dtype=np.float32)] * 4)
    inputs = clean.copy()
    inputs[:, 4, 12], inputs[:, 15, 3] = 3, -3
    rows_for(inputs)
    assert np.array_equal(inputs, clean)
