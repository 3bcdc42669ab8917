from dataclasses import replace

import numpy as np
import pytest

from imgclust import Scan, measure
from imgclust.regions.sums import combine_sums, region_sums
from imgclust.scan import as_scan


def slow_row(labels, samples, label):
    where = np.nonzero(labels == label)
    row = {"label": label, "pixels": len(where[0])}
    for name, along in zip("zyx"[-labels.ndim :], where, strict=True):
        row |= {f"centroid_{name}": along.mean(), f"start_{name}": along.min(), f"stop_{name}": along.max() + 1}
    for channel, values in enumerate(samples[where].T):
        for name, function in {
            "mean": np.mean,
            "sd": np.std,
            "min": np.min,
            "max": np.max,
            "median": np.median,
        }.items():
            finite = values[np.isfinite(values)]
            row[f"{name}_{channel}"] = function(finite) if finite.size else np.nan
        row[f"sum_{channel}"] = finite.sum()
    inner = labels[(slice(1, -1),) * labels.ndim]
    return row | {"touches_border": np.count_nonzero(inner == label) < row["pixels"]}


def random_case(shape, step=1):
    rng = np.random.default_rng(len(shape))
    labels = np.repeat(rng.integers(0, 60, shape), rng.integers(1, 4, shape).ravel())[: np.prod(shape)].reshape(shape)
    samples = rng.normal(size=(*shape, 5))
    samples[rng.random(samples.shape) < 0.1] = np.nan
    samples[rng.random(samples.shape) < 0.02] = np.inf
    samples[labels == 7] = np.nan
    return labels * step, samples


@pytest.mark.parametrize("shape", [(17, 23), (1, 90), (90, 1), (6, 9, 11), (300, 301)])
@pytest.mark.parametrize("step", [1, 30, 2**40])
def test_matches_the_definition(shape, step):
    labels, samples = random_case(shape, step)
    table = measure(labels, samples, channel_axis=-1)
    rows = [slow_row(labels, samples, label) for label in np.unique(labels) if label]
    for column in rows[0]:
        np.testing.assert_allclose(table[column], [row[column] for row in rows], atol=1e-10, err_msg=column)


def test_tiles_combine_to_the_whole():
    labels, samples = random_case((8, 20, 21))
    scan = as_scan(samples + 1e6)
    parts = []
    for origin in [(z, y, 0) for z in (0, 4) for y in (0, 7, 14)]:
        tile = np.s_[origin[0] : origin[0] + 4, origin[1] : origin[1] + 7]
        sums = region_sums(labels[tile], replace(scan, pixels=scan.pixels[tile]), labels[tile] // 20, origin)
        parts.append(sums._replace(label=sums.label // 2))
    for combined, whole in zip(combine_sums(parts), region_sums(labels // 2, scan, labels // 20), strict=True):
        np.testing.assert_allclose(combined, whole, rtol=1e-8)


def test_a_large_offset_costs_no_precision():
    values = np.random.default_rng(0).integers(0, 4, (200, 200))
    assert measure(np.ones_like(values), values + 1e12)["sd"][0] == pytest.approx(values.std(), rel=1e-12)


def test_physical_size_class_and_padding():
    labels = np.array([[1, 1, 0], [1, 2, 0]])
    pixels = np.array([[-1000, -900, 0], [-2000, -2000, 0]], ">i2")
    table = measure(labels, Scan(pixels, "YX", (0.5, 3), "mm", padding=pixels == -2000), classes=labels + 4)
    assert (table["size"].tolist(), table["unit"][0], table["class"].tolist()) == ([4.5, 1.5], "mm^2", [5, 6])
    np.testing.assert_array_equal(
        [table[name] for name in ("mean", "min", "median")], [[-950, np.nan], [-1000, np.nan], [-950, np.nan]]
    )


def test_colour_channels_are_named():
    table = measure(np.ones((5, 5), bool), np.full((5, 5, 3), (1, 2, 3), np.uint8))
    assert [table[f"max_{name}"][0] for name in ("red", "green", "blue")] == [1, 2, 3]
    assert table["max_red"].dtype == np.uint8


def test_no_regions_give_empty_columns():
    scan, labels = as_scan(np.ones((4, 4))), np.zeros((4, 4), int)
    table = measure(labels, scan)
    assert {"mean", "solidity"} <= set(table) and {len(column) for column in table.values()} == {0}
    assert {len(field) for field in combine_sums([region_sums(labels, scan, labels)])} == {0}


def test_grey_saved_as_rgb_gets_the_columns_of_grey():
    grey = np.arange(25, dtype=np.uint8).reshape(5, 5)
    plain = measure(grey % 3, grey)
    for planes in [grey] * 3, [grey] * 3 + [np.full_like(grey, 255)]:
        np.testing.assert_equal(measure(grey % 3, np.stack(planes, -1)), plain)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f2", "?"])
def test_medians_and_sums_with_many_ties(dtype):
    random = np.random.default_rng(0)
    labels, values = random.integers(1, 90, (30, 30)), random.integers(0, 3, (30, 30)).astype(dtype)
    table = measure(labels, values)
    own = [values[labels == label].astype(float) for label in table["label"]]
    assert table["median"].tolist() == list(map(np.median, own))
    assert table["sum"] == pytest.approx(list(map(np.sum, own)), rel=1e-14)


@pytest.mark.parametrize(
    ("labels", "cause"), [(np.ones((3, 4), int), "shape"), (np.ones((4, 4)), "whole"), (-np.eye(4, dtype=int), "negat")]
)
def test_bad_labels_are_refused(labels, cause):
    with pytest.raises(ValueError, match=cause):
        measure(labels, np.ones((4, 4)))
