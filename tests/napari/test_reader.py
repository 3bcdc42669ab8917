import numpy as np
import pytest
from PIL import Image

import codec
import imgclust
from imgclust import Scan
from imgclust.io import write_image
from imgclust.napari.layers import scan_of
from imgclust.napari.reader import get_reader

VOLUME = np.random.default_rng(0).integers(0, 999, (5, 12, 14), np.uint16)


@pytest.mark.parametrize("name", ["head.nii.gz", "head.tif", "head.turt"])
def test_a_volume_opens_at_its_scale(viewer, tmp_path, name):
    scan = Scan(VOLUME, "ZYX", (2.5, 0.5, 0.5), "mm")
    if name.endswith(".turt"):
        (tmp_path / name).write_bytes(codec.encode(scan))
    else:
        write_image(tmp_path / name, scan)
    (layer,) = viewer.open(tmp_path / name, plugin="imgclust")
    assert np.array_equal(layer.data, VOLUME) and layer.name == "head"
    assert np.allclose(layer.scale, scan.spacing) and str(layer.units[0]) == "millimeter"
    assert scan_of(layer)[0].unit == "mm"


def test_channels_are_layers_of_one_scan(viewer, tmp_path):
    pixels = np.moveaxis(VOLUME[:2], 0, -1)
    (tmp_path / "a.turt").write_bytes(codec.encode(Scan(pixels, "YXC", channel_names=("DAPI", "actin"))))
    layers = viewer.open(tmp_path / "a.turt", plugin="imgclust")
    assert [layer.name for layer in layers] == ["a DAPI", "a actin"]
    scan, channel = scan_of(layers[1])
    assert np.array_equal(scan.pixels, pixels) and channel == 1
    layers[1].data = layers[1].data + 1  # now it is an image of its own
    assert np.array_equal(scan_of(layers[1])[0].pixels, VOLUME[1] + 1)


def test_a_photo_opens_in_colour_and_a_label_map_as_labels(viewer, tmp_path):
    Image.fromarray(VOLUME[:3].T.astype(np.uint8)).save(tmp_path / "a.png")
    labels = Image.fromarray((VOLUME[0] % 5).astype(np.uint8))
    labels.putpalette(range(15))
    labels.save(tmp_path / "a.labels.png")
    assert viewer.open(tmp_path / "a.png", plugin="imgclust")[0].rgb
    (layer,) = viewer.open(tmp_path / "a.labels.png", plugin="imgclust")
    assert type(layer).__name__ == "Labels" and np.array_equal(layer.data, VOLUME[0] % 5)


def test_a_dicom_series_opens_from_its_folder(viewer):
    from pathlib import Path

    import pydicom.data

    folder = Path(pydicom.data.__file__).parent / "test_files" / "dicomdirtests" / "98892001" / "CT5N"
    (layer,) = viewer.open(folder, plugin="imgclust")
    scan = imgclust.read_scan(folder)
    assert layer.ndim == 3 and np.array_equal(layer.data, scan.pixels) and np.allclose(layer.scale, scan.spacing)


def test_a_scale_set_in_napari_is_the_spacing(viewer):
    scan, _ = scan_of(viewer.add_image(VOLUME, scale=(3, 1, 1), units=("um",) * 3))
    assert (scan.spacing, scan.unit) == ((3, 1, 1), "um")
    assert scan_of(viewer.add_image(VOLUME))[0].spacing is None


def test_other_files_are_left_to_other_readers(tmp_path):
    (tmp_path / "points.csv").write_text("1,2\n")
    for path in (tmp_path / "points.csv", tmp_path, tmp_path / "absent.png"):
        assert get_reader(str(path)) is None
