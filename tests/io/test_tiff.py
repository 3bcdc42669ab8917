import numpy as np
import pytest
import SimpleITK
import tifffile
from PIL import Image

from imgclust import Scan, imread, read_scan
from imgclust.io import write_image
from imgclust.io.labels import as_stored, write_labels
from imgclust.scan import as_scan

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


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_crop_is_found_where_the_label_file_has_it(tmp_path, orientation):
    tifffile.imwrite(path := tmp_path / "a.tif", pixels := noise(6, 9), extratags=[(274, "H", 1, orientation)])
    scan = read_scan(path)
    crop, (top, left) = as_stored(scan.pixels[1:3, 2:5], (1, 2), scan)
    assert np.array_equal(pixels[top : top + crop.shape[0], left : left + crop.shape[1]], crop)


@pytest.mark.parametrize("layout", [{}, {"rowsperstrip": 16}, {"tile": (32, 32)}])
@pytest.mark.parametrize("share", [0.5, 0.98])
@pytest.mark.parametrize("zeros", [False, True])
def test_part_of_a_jpeg_compressed_file_is_refused(tmp_path, layout, share, zeros):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(96, 96, dtype=np.uint8), compression="jpeg", **layout)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))].ljust(zeros * len(whole), b"\0"))
    with pytest.raises(ValueError, match="cut off"):
        imread(path)


@pytest.mark.parametrize(
    ("second", "pyramid"),
    [({}, False), ({"subfiletype": 2}, False), ({"subfiletype": 1}, True), ({"tile": (16, 16)}, True)],
)
@pytest.mark.parametrize("metadata", [None, {}])
def test_a_half_size_page_is_a_pyramid_level_only_if_it_looks_like_one(tmp_path, second, pyramid, metadata):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        file.write(pixels := noise(128, 100), metadata=metadata)
        file.write(noise(64, 50), metadata=metadata, **second)
    if pyramid:
        assert np.array_equal(imread(path), pixels)
    else:
        with pytest.raises(ValueError, match="2 separate images"):
            imread(path)


@pytest.mark.parametrize("subifds", [None, 1])
def test_a_thumbnail_may_come_first(tmp_path, monkeypatch, subifds):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        file.write(noise(10, 12), subfiletype=1, subifds=subifds, metadata=None)
        file.write(pixels := noise(100, 130), tile=(16, 16), metadata=None)
    assert np.array_equal(imread(path), pixels)
    monkeypatch.setattr("imgclust.io.tiff._LARGE", 1000)
    assert np.array_equal(read_scan(path, lazy=True).pixels.compute(), pixels)


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": (1, 1), "resolutionunit": "inch"},
        {"resolution": (1, 1), "resolutionunit": "centimeter"},
        {"resolution": (59.06, 59.06), "resolutionunit": "centimeter"},
        {"resolution": (150, 150), "imagej": True, "metadata": {"unit": "inch"}},
        {"ome": True, "metadata": {"PhysicalSizeX": 352.7778, "PhysicalSizeY": 352.7778}},
        {"ome": True, "metadata": {"PhysicalSizeX": 1, "PhysicalSizeY": 1, "PhysicalSizeYUnit": "pixel"}},
    ],
)
def test_no_pixel_size_is_made_up(tmp_path, options):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(6, 7), **options)
    assert (read_scan(path).spacing, read_scan(path).unit) == (None, None)


@pytest.mark.parametrize("fraction", [(0, 0), (0, 1), (1, 0)])
def test_an_empty_resolution_is_none(tmp_path, fraction):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(6, 7), resolution=(300, 300))
    with tifffile.TiffFile(path, mode="r+b") as file:
        for name in ("XResolution", "YResolution"):
            file.pages.first.tags[name].overwrite(fraction)
    assert read_scan(path, use_dpi=True).spacing is None


@pytest.mark.parametrize(
    ("options", "step", "unit"),
    [
        ({"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}, 0.0005, "mm"),
        (
            {"description": "Aperio Image Library v12\r\n7x6|AppMag = 20|MPP = 0.4990|Left = 2", "metadata": None},
            0.499,
            "um",
        ),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "\\u00C5"}}, 0.5, "angstrom"),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "microns"}}, 0.5, "um"),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "\\u043B\\u0438"}}, 0.5, "ли"),
    ],
)
def test_calibrations_are_read_and_reach_the_labels(tmp_path, options, step, unit):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(6, 7), **options)
    write_labels(out := tmp_path / "out.tif", noise(6, 7), read_scan(path))
    for scan in map(read_scan, (path, out)):
        assert (scan.spacing, scan.unit) == (pytest.approx((step, step)), unit)


def test_a_stack_with_no_slice_gap_has_no_volume_until_one_is_given(tmp_path):
    metadata = {"axes": "ZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", noise(5, 6, 7), metadata=metadata)
    scan = read_scan(path)
    assert (scan.spacing, scan.unit) == (None, None)
    assert as_scan(scan, spacing=(2, 0.25, 0.25)).unit == "um"
    write_labels(out := tmp_path / "out.tif", scan.pixels, scan)
    assert read_scan(out).spacing is None
    with tifffile.TiffFile(out) as file:
        assert (file.pages.first.resolution, file.imagej_metadata["unit"]) == ((4, 4), "um")


@pytest.mark.parametrize(("slope", "intercept"), [(1, -32768), (1, -33792), (0.5, 3)])
def test_imagej_value_calibration_is_applied(tmp_path, slope, intercept):
    stored = noise(6, 7) + 32700
    tifffile.imwrite(path := tmp_path / "a.tif", stored, imagej=True, metadata={"cf": 0, "c0": intercept, "c1": slope})
    assert np.array_equal(imread(path), stored * float(slope) + intercept)
    assert imread(path).dtype == (np.int16 if slope == 1 else np.float32)


@pytest.mark.parametrize(("dtype", "opaque"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
def test_premultiplied_alpha_is_undone(tmp_path, dtype, opaque):
    stored = (np.array([[[0.2, 0.4, 0, 0.4], [0, 0, 0, 0]]]) * opaque).astype(dtype)
    tifffile.imwrite(path := tmp_path / "a.tif", stored, photometric="rgb", extrasamples=["assocalpha"])
    assert imread(path).ravel() / opaque == pytest.approx([0.5, 1, 0, 0.4, 0, 0, 0, 0], abs=0.003)


@pytest.mark.parametrize(
    ("dtype", "value", "text"),
    [
        ("i2", -32768, "-32768"),
        ("u1", 255, "255"),
        ("f4", -9999.9, "-9999.9"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f8", np.finfo("f8").min, "-1.797693e+308"),
    ],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_no_data_is_padding(tmp_path, monkeypatch, dtype, value, text, lazy):
    monkeypatch.setattr("imgclust.io.tiff._LARGE", 1000)
    pixels = noise(40, 50, dtype=dtype)
    pixels[:, :9] = value
    tags = [(42113, "s", 0, text), (274, "H", 1, 5)]
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, tile=(16, 16), extratags=tags)
    scan = read_scan(path, lazy=lazy)
    assert hasattr(scan.padding, "dask") == lazy
    assert np.array_equal(np.asarray(scan.padding), pixels[0, 0] == pixels.T)


def test_the_end_of_the_float_range_is_padding_even_untagged(tmp_path):
    pixels = noise(6, 7, dtype=np.float32)
    pixels[0], pixels[1] = np.finfo(np.float32).min, np.nan
    tifffile.imwrite(path := tmp_path / "a.tif", pixels)
    assert np.array_equal(read_scan(path).padding, pixels < 0)


@pytest.mark.parametrize("options", [{"ome": True}, {"imagej": True}])
def test_channel_names(tmp_path, options):
    names = ["DAPI", "GFP"]
    named = {"Channel": {"Name": names}} if "ome" in options else {"Labels": names * 3}
    tifffile.imwrite(path := tmp_path / "a.tif", noise(3, 2, 6, 7), metadata={"axes": "ZCYX"} | named, **options)
    assert read_scan(path).channel_names == ("DAPI", "GFP")


@pytest.mark.parametrize("top", [3, 60_000])
def test_labels_have_colours_and_keep_their_values(tmp_path, top):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(6, 7))
    labels = np.linspace(0, top, 42).astype(np.uint16).reshape(6, 7)
    write_labels(out := tmp_path / "out.tif", labels, read_scan(path))
    with Image.open(out) as image:
        readings = [np.asarray(image), imread(out), tifffile.imread(out)]
    for values in [*readings, SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(out))]:
        assert values.dtype == np.uint16
        assert np.array_equal(values, labels)
    with tifffile.TiffFile(out) as file:
        colours = file.pages.first.colormap.T
        assert (file.imagej_metadata["min"], file.imagej_metadata["max"]) == (0, max(255, top))
    assert not colours[0].any()
    assert len(np.unique(colours, axis=0)) == 256


@pytest.mark.parametrize("layout", [{"rowsperstrip": 16}, {"tile": (16, 16)}])
def test_a_file_whose_writer_was_stopped_is_not_read_as_zeros(tmp_path, layout):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(40, 40), compression="zlib", **layout)
    with tifffile.TiffFile(path, mode="r+b") as file:
        for tag in file.pages.first.tags:
            if tag.name.endswith(("Offsets", "ByteCounts")):
                tag.overwrite([0] * tag.count)
    with pytest.raises(ValueError, match="cut off"):
        imread(path)


@pytest.mark.parametrize("spacing", [None, (2, 0.5, 0.25)])
@pytest.mark.parametrize(("channels", "rgb"), [(2, False), (3, False), (3, True), (5, False)])
def test_a_volume_with_channels_comes_back(tmp_path, spacing, channels, rgb):
    scan = Scan(noise(6, 7, 8, channels), "ZYXC", spacing, spacing and "um", rgb=rgb)
    write_image(path := tmp_path / "a.tif", scan)
    back = read_scan(path)
    assert np.array_equal(back.pixels, scan.pixels)
    assert (back.axes, back.spacing, back.rgb) == ("ZYXC", spacing, rgb)
