"""The command gives in tiles what it gives in memory."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import zarr
from scipy import ndimage

import imgclust
from imgclust.cli.segment import label_maps, main
from imgclust.io import write_image
from imgclust.regions import medians
from tests.cli.segment.scenes import rows


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr("imgclust.segmentation.tiled.editing.BLOCK_SIDE", {2: 16, 3: 8})
    monkeypatch.setattr("imgclust.segmentation.tiled.packed.TILE_PIXELS", 1000)


def write_scene(shape, dtype=np.uint16):
    """Clumps of all sizes, full of small holes."""
    random = np.random.default_rng(0)
    labels = ndimage.label(ndimage.gaussian_filter(random.normal(size=shape), 2) > 0.03)[0] * 3
    labels[random.random(shape) < 0.05] = 0
    image = (1000 * random.random(shape)).astype(dtype)
    for name, pixels in ("big", image), ("map", labels):
        zarr.create_array(f"{name}.zarr", data=pixels, chunks=(20,) * len(shape))
    write_image("small.tif", image)
    return labels, image


def numbers(path):
    return [[float(row[name]) for name in row if name not in ("unit", "touches_border")] for row in rows(path)]


def outlines(name):
    features = json.loads(Path(f"{name}.regions.geojson").read_text())["features"]
    return sorted(json.dumps([each["properties"]["label"], each["geometry"]]) for each in features)


@pytest.mark.parametrize("shape", [(90, 110), (22, 30, 35)])
@pytest.mark.parametrize("filters", [[], ["--fill-holes", "--min-size", "12"], ["--drop-border", "--max-size", "400"]])
def test_every_output_is_the_same(shape, filters):
    labels, _ = write_scene(shape)
    options = ["--labels", "map.zarr", "--geojson", "--report", *filters] + ["--binary"] * (len(shape) == 2)
    assert main(["big.zarr", *options]) == main(["small.tif", *options]) == 0
    for kind in ("labels", "classes"):
        assert np.array_equal(imgclust.imread(f"big.{kind}.zarr"), imgclust.imread(f"small.{kind}.tif"))
    assert np.array_equal(imgclust.imread("big.labels.zarr"), labels) == (not filters)
    assert list(rows("big.regions.csv")[0]) == list(rows("small.regions.csv")[0])
    np.testing.assert_allclose(numbers("big.regions.csv"), numbers("small.regions.csv"), rtol=1e-8, atol=1e-6)
    assert outlines("big") == outlines("small")
    slices = [
        re.findall('class="(?:rows|picture)">(.*)<', Path(f"{n}.report.html").read_text()) for n in ("big", "small")
    ]
    assert slices[0] == slices[1] != []
    for kind in ("overlay", "binary") if len(shape) == 2 else ():
        assert Path(f"big.{kind}.png").read_bytes() == Path(f"small.{kind}.png").read_bytes()


def test_the_overlay_is_reduced(monkeypatch):
    monkeypatch.setattr(label_maps, "OVERLAY_SIDE", 40)
    labels, image = write_scene((90, 110))
    assert main(["big.zarr", "--labels", "map.zarr"]) == 0
    assert np.array_equal(imgclust.imread("big.overlay.png"), imgclust.overlay(labels[1::3, 1::3], image[1::3, 1::3]))


def test_the_median_of_very_many_values_is_close(monkeypatch):
    monkeypatch.setattr(medians, "TALLY_VALUES", 256)
    labels, image = write_scene((90, 110), np.float32)
    write_image("one.tif", np.ones_like(labels, np.uint8))
    assert main(["big.zarr", "--labels", "one.tif"]) == 0
    assert (image < float(rows("big.regions.csv")[0]["median"])).mean() == pytest.approx(0.5, abs=2 / 256)


def test_channel_files():
    labels, image = write_scene((90, 110))
    Path("big.zarr").rename("f_a.zarr")
    zarr.create_array("f_b.zarr", data=image // 2)
    assert main(["f_a.zarr", "--channel-files", "_a,_b", "--channel", "b", "--labels", "map.zarr"]) == 0
    expected = imgclust.measure(labels, image // 2)["sum"]
    assert [int(row["sum_1"]) for row in rows("f.regions.csv")] == expected.tolist()
