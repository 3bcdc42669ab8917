import numpy as np
import pytest
import SimpleITK
import tifffile

from imgclust import imread, read_scan
from imgclust.io.labels import write_labels

RANDOM = np.random.default_rng(0)


def noise(*shape, dtype=np.uint16):
    return RANDOM.integers(0, 200, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i2", "f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"tile": (16, 16), "bigtiff": True}])
def test_depths_and_layouts(tmp_path, dtype, options):
    tifffile.imwrite(path := tmp_path / "a.tif", pixels := noise(20, 40, dtype=dtype), **options)
    scan = read_scan(path)
    assert np.array_equal(scan.pixels, pixels)
    assert scan.pixels.dtype.isnative
    assert scan.spacing is None


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
@pytest.mark.parametrize(
    ("stored", "shape", "axes", "order"),
    [
        ("ZYX", (3, 6, 4), "ZYX", (0, 1, 2)),
        ("CYX", (5, 6, 7), "YXC", (1, 2, 0)),
        ("ZCYX", (2, 3, 6, 7), "ZYXC", (0, 2, 3, 1)),
    ],
)
def test_axes_come_from_the_metadata(tmp_path, flavour, stored, shape, axes, order):
    path, pixels = tmp_path / "a.tif", noise(*shape)
    tifffile.imwrite(path, pixels, photometric="minisblack", metadata={"axes": stored}, **{flavour: True})
    scan = read_scan(path)
    assert (scan.axes, scan.rgb) == (axes, False)
    assert np.array_equal(scan.pixels, pixels.transpose(order))


def test_planar_rgb(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", pixels := noise(3, 6, 7), photometric="rgb", planarconfig="separate")
    assert read_scan(path).rgb
    assert np.array_equal(imread(path), np.moveaxis(pixels, 0, -1))


@pytest.mark.parametrize("metadata", [None, {}, {"axes": "TYX"}])
def test_unnamed_pages_and_time_points_ask_for_axes(tmp_path, metadata):
    tifffile.imwrite(path := tmp_path / "a.tif", pixels := noise(5, 6, 7), metadata=metadata)
    with pytest.raises(ValueError, match=r"--axes ZYX.*--axes CYX"):
        imread(path)
    assert np.array_equal(imread(path, axes="ZYX"), pixels)
    assert imread(path, axes="cyx").shape == (6, 7, 5)
    with pytest.raises(ValueError, match="does not fit"):
        imread(path, axes="ZCYX")


def test_pages_saved_one_by_one_are_a_stack(tmp_path):
    for plane in (pixels := noise(5, 6, 7)):
        tifffile.imwrite(path := tmp_path / "a.tif", plane, append=True)
    assert np.array_equal(imread(path, axes="ZYX"), pixels)


def test_other_images_are_not_dropped_but_thumbnails_are(tmp_path):
    for name, reduced in (("two.tif", 0), ("thumb.tif", 1)):
        with tifffile.TiffWriter(tmp_path / name) as file:
            file.write(noise(40, 40), metadata=None)
            file.write(noise(7, 9), subfiletype=reduced, metadata=None)
    assert imread(tmp_path / "thumb.tif").shape == (40, 40)
    with pytest.raises(ValueError, match="2 separate images"):
        imread(tmp_path / "two.tif")


@pytest.mark.parametrize("options", [{"metadata": None}, {"imagej": True}, {"ome": True}, {}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_cut_stack_never_passes_for_a_shorter_one(tmp_path, options, compression):
    options = {"metadata": {"axes": "ZYX"}} | options
    tifffile.imwrite(path := tmp_path / "a.tif", pixels := noise(8, 30, 30), compression=compression, **options)
    data = path.read_bytes()
    for size in range(200, len(data), 397):
        path.write_bytes(data[:size])
        for axes in (None, "ZYX"):
            try:
                read = imread(path, axes=axes)
            except ValueError:
                continue
            assert np.array_equal(read, pixels)


def test_ome_sizes_share_one_unit(tmp_path):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2000, "PhysicalSizeZUnit": "nm"}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", noise(5, 6, 7), metadata={"axes": "ZYX"} | sizes)
    scan = read_scan(path)
    assert (scan.spacing, scan.unit) == (pytest.approx((2, 0.5, 0.25)), "um")


@pytest.mark.parametrize("dtype", [np.uint16, np.int32])
def test_labels_keep_imagej_calibration(tmp_path, dtype):
    metadata = {"axes": "ZYX", "spacing": 2.0, "unit": "micron"}
    tifffile.imwrite(path := tmp_path / "a.tif", noise(3, 6, 4), imagej=True, resolution=(4, 2), metadata=metadata)
    write_labels(out := tmp_path / "out.tif", labels := noise(3, 6, 4, dtype=dtype), read_scan(path))
    with tifffile.TiffFile(out) as file:
        assert file.series[0].axes == "ZYX"
        assert file.pages.first.resolution == (4, 2)
        assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (2, "um")
        assert np.array_equal(file.asarray(), labels)


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_labels_are_stored_as_their_input_is(tmp_path, orientation):
    path, out, pixels = tmp_path / "a.tif", tmp_path / "out.tif", noise(6, 9)
    tifffile.imwrite(path, pixels, resolution=(300, 150), extratags=[(274, "H", 1, orientation)])
    scan = read_scan(path)
    write_labels(out, scan.pixels, scan)
    assert np.array_equal(tifffile.imread(out), pixels)
    assert np.array_equal(imread(out), scan.pixels)
    assert read_scan(out).spacing == pytest.approx(scan.spacing)
    if orientation == 1:
        assert SimpleITK.ReadImage(out).GetSpacing() == pytest.approx(SimpleITK.ReadImage(path).GetSpacing())
