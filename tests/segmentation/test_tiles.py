import json

import dask.array
import numpy as np
import pytest
import tifffile
import zarr

import imgclust
from imgclust.cli.segment import main
from imgclust.io import write_image
from tests.io.makers import blobs, write_ome_zarr

IMAGE = blobs((700, 640), count=150)
VOLUME = blobs((80, 100, 90), count=30)


@pytest.fixture(autouse=True)
def small_tiles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("imgclust.segmentation.tiled.blocks.BLOCK_PIXELS", {2: 288**2, 3: 72**3})
    monkeypatch.setattr("imgclust.segmentation.tiled.dask_windows.WAVE_PIXELS", 100_000)
    monkeypatch.setattr("imgclust.io.tiff._LARGE", 100_000)


@pytest.mark.parametrize(
    ("image", "chunks", "options"),
    [
        (IMAGE, (100, 333), {}),
        (IMAGE, -1, {"n_regions": 20}),
        (IMAGE, 256, {"mask": np.indices(IMAGE.shape).sum(0) % 400 > 50, "detail": 2}),
        (np.stack([IMAGE, IMAGE[::-1], IMAGE[:, ::-1]]), (1, 300, 300), {"channel_axis": 0}),
        (VOLUME, (1, -1, -1), {}),
        (VOLUME, 33, {"spacing": (2, 1, 1)}),
    ],
)
def test_a_dask_array_gives_the_labels_of_one_in_memory(image, chunks, options):
    labels = imgclust.segment(dask.array.from_array(image, chunks), **options)
    assert labels.dtype == np.int32
    assert np.array_equal(labels.compute(), imgclust.segment(image, **options))


def table(path):
    return np.genfromtxt(path, delimiter=",", skip_header=1)


def outlines(path):
    with open(path) as file:
        return sorted(
            json.dumps([each["properties"]["label"], each["geometry"]]) for each in json.load(file)["features"]
        )


@pytest.mark.parametrize("image", [IMAGE, VOLUME], ids=["2d", "3d"])
@pytest.mark.parametrize("store", ["zarr", "ome.zarr", "tif", "ome.tif"])
def test_the_command_gives_what_it_gives_in_memory(image, store, monkeypatch):
    axes, name = "ZYX"[-image.ndim :], f"big.{store}"
    if store == "zarr":
        zarr.create_array(name, data=image, chunks=(64,) * image.ndim)
    elif store == "ome.zarr":
        write_ome_zarr(name, image, axes.lower(), (1,) * image.ndim)
    else:
        tifffile.imwrite(
            name,
            image,
            tile=(64, 64) if store == "tif" else None,
            rowsperstrip=16,
            compression="zlib",
            metadata={"axes": axes},
        )
    assert main([name, "--geojson", "--max-pixels", "1000"]) == 0

    monkeypatch.setattr("imgclust.io.tiff._LARGE", 10**9)
    write_image("small.tif", image)
    assert main(["small.tif", "--geojson"]) == 0
    for kind in ("labels", "classes"):
        assert np.array_equal(
            imgclust.imread(f"big.{kind}.{store.removeprefix('ome.')}"), imgclust.imread(f"small.{kind}.tif")
        )
    assert np.allclose(table("big.regions.csv"), table("small.regions.csv"), equal_nan=True)
    if store.endswith("tif"):
        with tifffile.TiffFile("big.labels.tif") as file:
            assert file.pages.first.is_tiled == (store == "tif")
    assert outlines("big.regions.geojson") == outlines("small.regions.geojson")
    if image.ndim == 2:
        assert np.array_equal(imgclust.imread("big.overlay.png"), imgclust.imread("small.overlay.png"))


def test_an_empty_image_with_a_mask_and_force(tmp_path):
    zarr.create_array("a.zarr", shape=(600, 600), dtype="u1")
    zarr.create_array("mask.zarr", data=np.eye(600, dtype="u1"))
    assert main(["a.zarr"]) == 0
    assert main(["a.zarr", "--mask", "mask.zarr", "--geojson", "--force"]) == 0
    assert not imgclust.imread("a.labels.zarr")[~np.eye(600, dtype=bool)].any()
    assert not list(tmp_path.glob(".*"))


def test_a_damaged_chunk_is_one_line_and_leaves_nothing(tmp_path, capsys):
    zarr.create_array("a.zarr", data=IMAGE, chunks=(256, 256))
    (tmp_path / "a.zarr/c/1/1").write_bytes(b"damage")
    assert main(["a.zarr", "-q"]) == 1
    assert capsys.readouterr().err.startswith("segment: a.zarr: damaged")
    assert [path.name for path in tmp_path.iterdir()] == ["a.zarr"]
