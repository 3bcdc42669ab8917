import numpy as np
import pytest
import zarr

from imgclust import imread, read_scan
from imgclust.io.labels import write_labels
from tests.io.makers import blobs, write_ome_zarr


@pytest.mark.parametrize(
    ("shape", "axes"), [((9, 8), "YX"), ((9, 8, 3), "YXC"), ((9, 8, 7), "ZYX"), ((1, 1, 8, 7), "YX")]
)
def test_a_plain_array_is_read_like_one_in_memory(tmp_path, shape, axes):
    zarr.create_array(path := tmp_path / "a.zarr", data=(pixels := blobs(shape)))
    for lazy in (False, True):
        scan = read_scan(path, lazy=lazy)
        assert (scan.axes, hasattr(scan.pixels, "dask")) == (axes, lazy)
        assert np.array_equal(np.asarray(scan), pixels.squeeze())


def test_a_few_planes_need_names(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=blobs((3, 8, 7)))
    zarr.create_array(tmp_path / "b.zarr", data=blobs((3, 8, 7)), dimension_names=["c", "y", "x"])
    with pytest.raises(ValueError, match="--axes"):
        imread(tmp_path / "a.zarr")
    assert imread(tmp_path / "b.zarr").shape == (8, 7, 3)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_labels_are_a_pyramid_in_the_same_place(tmp_path, version):
    pixels = blobs((1, 2, 5, 6, 2100))
    scan = read_scan(write_ome_zarr(tmp_path / "a.zarr", pixels, "tczyx", (1, 1, 2, 0.5, 0.25), version))
    assert (scan.axes, scan.spacing, scan.unit) == ("ZYXC", (2, 0.5, 0.25), "um")
    write_labels(out := tmp_path / "out.zarr", labels := scan.pixels[..., 1], scan)
    group = zarr.open_group(out)
    assert group.metadata.zarr_format == version
    levels = group.attrs.get("ome", group.attrs)["multiscales"][0]["datasets"]
    assert [step[step["type"]] for step in levels[2]["coordinateTransformations"]] == [[2, 2, 1], [3, 3, 3]]
    assert np.array_equal(group[levels[2]["path"]], labels[:, ::4, ::4])
    assert np.array_equal(imread(out), pixels[0, 1])


def test_a_group_of_several_images_is_refused(tmp_path):
    group = zarr.create_group(path := tmp_path / "a.zarr")
    group.create_array("left", data=blobs((8, 7)))
    assert imread(path).shape == (8, 7)
    group.create_array("right", data=blobs((8, 7)))
    with pytest.raises(ValueError, match="holds 2 images"):
        imread(path)


def test_the_error_without_the_extra_names_it(tmp_path, monkeypatch):
    zarr.create_array(path := tmp_path / "a.zarr", data=blobs((8, 7)))
    monkeypatch.setattr("imgclust._extras.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"imgclust\[dask\]"):
        imread(path)


@pytest.mark.parametrize(
    ("units", "spacing", "unit"),
    [
        (["nanometer", "angstrom", "angstrom"], (20, 5, 5), "angstrom"),
        (["picometer", "nanometer", "nanometer"], (0.002, 5, 5), "nm"),
        ([None, "micrometer", "micrometer"], None, None),
        (["parsec", "micrometer", "micrometer"], None, None),
        ([None, None, None], (2, 5, 5), None),
    ],
)
def test_units_are_converted_and_never_assumed(tmp_path, units, spacing, unit):
    group = zarr.open_group(write_ome_zarr(tmp_path / "a.zarr", blobs((5, 6, 7)), "zyx", (2, 5, 5)))
    (multiscale,) = group.attrs["multiscales"]
    multiscale["axes"] = [{"name": name, "type": "space", "unit": own} for name, own in zip("zyx", units, strict=True)]
    group.attrs["multiscales"] = [multiscale]
    scan = read_scan(tmp_path / "a.zarr")
    assert (scan.spacing, scan.unit) == (spacing and pytest.approx(spacing), unit)


def test_a_time_step_is_no_slice_gap(tmp_path):
    assert (
        read_scan(write_ome_zarr(tmp_path / "a.zarr", blobs((5, 6, 7)), "tyx", (30, 2, 2)), axes="ZYX").spacing is None
    )


def test_channel_names(tmp_path):
    group = zarr.open_group(write_ome_zarr(tmp_path / "a.zarr", blobs((2, 6, 7)), "cyx", (1, 2, 2)))
    group.attrs["omero"] = {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}
    assert read_scan(tmp_path / "a.zarr").channel_names == ("DAPI", "GFP")
