from dataclasses import replace

import numpy as np
import pytest

from imgclust import Scan, measure
from imgclust.regions.measure import combine_sums, region_sums, region_table
from imgclust.scan import as_scan


def slow_row(labels, samples, label):
    where = np.nonzero(labels == label)
    row = {"label": label, "pixels": len(where[0])}
    for name, along in zip("zyx"[-labels.ndim :], where, strict=True):
        row |= {f"centroid_{name}": along.mean(), f"start_{name}": along.min(), f"stop_{name}": along.max() + 1}
    for channel, values in enumerate(samples[where].T):
        for name, function in {"mean": np.mean, "sd": np.std, "min": np.min, "max": np.max}.items():
            finite = values[np.isfinite(values)]
            row[f"{name}_{channel}"] = function(finite) if finite.size else np.nan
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
        np.testing.assert_allclose(table[column], [row[column] for row in rows], atol=1e-12, err_msg=column)


def test_tiles_combine_to_the_whole():
    labels, samples = random_case((8, 20, 21))
    scan = as_scan(samples + 1e6)
    parts = []
    for origin in [(z, y, 0) for z in (0, 4) for y in (0, 7, 14)]:
        tile = np.s_[origin[0] : origin[0] + 4, origin[1] : origin[1] + 7]
        sums = region_sums(labels[tile], replace(scan, pixels=scan.pixels[tile]), labels[tile] // 20, origin)
        parts.append(sums._replace(label=sums.label // 2))
    table, whole = region_table(combine_sums(parts), scan), measure(labels // 2, scan, labels // 20)
    assert list(table) == list(whole)
    for column in set(whole) - {"unit"}:
        np.testing.assert_allclose(table[column], whole[column], rtol=1e-8, err_msg=column)


def test_a_large_offset_costs_no_precision():
    values = np.random.default_rng(0).integers(0, 4, (200, 200))
    assert measure(np.ones_like(values), values + 1e12)["sd"][0] == pytest.approx(values.std(), rel=1e-12)


def test_physical_size_class_and_padding():
    labels = np.array([[1, 1, 0], [1, 2, 0]])
    pixels = np.array([[-1000, -900, 0], [-2000, -2000, 0]], ">i2")
    table = measure(labels, Scan(pixels, "YX", (0.5, 3), "mm", padding=pixels == -2000), classes=labels + 4)
    assert (table["size"].tolist(), table["unit"][0], table["class"].tolist()) == ([4.5, 1.5], "mm^2", [5, 6])
    np.testing.assert_array_equal([table["mean"], table["min"]], [[-950, np.nan], [-1000, np.nan]])


def test_colour_channels_are_named():
    table = measure(np.ones((5, 5), bool), np.full((5, 5, 3), (1, 2, 3), np.uint8))
    assert [table[f"max_{name}"][0] for name in ("red", "green", "blue")] == [1, 2, 3]
    assert table["max_red"].dtype == np.uint8


def test_no_regions_give_empty_columns():
    scan, labels = as_scan(np.ones((4, 4))), np.zeros((4, 4), int)
    for table in measure(labels, scan), region_table(combine_sums([region_sums(labels, scan)]), scan):
        assert "mean" in table and {len(column) for column in table.values()} == {0}


@pytest.mark.parametrize(
    ("labels", "cause"), [(np.ones((3, 4), int), "shape"), (np.ones((4, 4)), "whole"), (-np.eye(4, dtype=int), "negat")]
)
def test_bad_labels_are_refused(labels, cause):
    with pytest.raises(ValueError, match=cause):
        measure(labels, np.ones((4, 4)))
