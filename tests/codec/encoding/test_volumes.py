import numpy as np
import pytest

import codec
import imgclust
from codec.decoding import bands
from codec.encoding import headers, volumes
from codec.encoding.encoder import encode_with_report
from codec.encoding.settings import Options
from imgclust import Scan
from tests.codec.pictures import label_map, psnr, volume

SHAPES = [(1, 1, 1), (1, 9, 7), (9, 1, 1), (2, 1, 30), (3, 30, 1), (13, 10, 11)]


@pytest.fixture
def small_slabs(monkeypatch):
    monkeypatch.setattr(headers, "BAND_PIXELS", 100)
    monkeypatch.setattr(headers, "SLAB_PIXELS", 100)
    monkeypatch.setattr(headers, "LEAST_SLICES", 4)
    monkeypatch.setattr(volumes, "EXCERPT", 4000)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_volumes_come_back_exactly(channels, dtype, small_slabs):
    for seed, shape in enumerate(SHAPES):
        pixels = volume(seed, shape, channels, dtype)
        back = codec.decode(codec.encode(pixels, channel_axis=None if channels == 1 else -1))
        np.testing.assert_array_equal(back, pixels, strict=True)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", ">i8", "f4"])
def test_labels_of_any_type_come_back_exactly(dtype, small_slabs):
    ids = np.arange(13) > 5 if dtype == "?" else np.arange(-3, 10) * 1e9
    if np.dtype(dtype).kind in "ui":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        ids = np.array([0, high, high - 1, *(low + high // 11 * step for step in range(10))], dtype)
    for seed, shape in enumerate([*SHAPES, (1, 1), (30, 3), (40, 61)]):
        labels = ids.astype(dtype)[label_map(seed, shape)]
        back = codec.decode(codec.encode(labels, categorical=True))
        assert back.dtype == labels.dtype.newbyteorder("=") and np.array_equal(back, labels)


def test_label_stages_show_the_background_then_large_labels_and_no_other_ids():
    labels = label_map(0, (16, 30, 30), 20) * 1001
    ids, sizes = np.unique(labels, return_counts=True)
    stages = list(codec.stages(codec.encode(labels, categorical=True)))
    assert not stages[0].image.any() and np.array_equal(stages[1].image > 0, labels > 0)
    assert stages[1].split.new == (ids[1 + sizes[1:].argmax()],)
    for stage in stages:
        shown, image = stage.palette[:, 0], stage.image
        assert set(shown) <= set(ids) and len(np.unique(image)) == stage.colors
        assert np.array_equal(image[np.isin(labels, shown)], labels[np.isin(labels, shown)])


@pytest.mark.parametrize("arrangement", ["scattered", "nested", "islands"])
def test_very_many_labels_stay_within_the_formats_depth(arrangement):
    labels = {
        "scattered": np.random.default_rng(0).permutation(70_000).reshape(7, 100, 100),
        "nested": np.repeat(np.arange(300), np.arange(1, 301) ** 2 // 100 + 1)[None],
        "islands": np.pad(np.kron(np.arange(2, 10_002).reshape(100, 100), [[1, 0], [0, 0]]).clip(1), 1),
    }[arrangement]
    assert np.array_equal(codec.decode(codec.encode(labels, categorical=True)), labels)


def test_the_slice_before_is_context():
    labels = label_map(1, (30, 60, 60), 20)
    assert len(codec.encode(labels)) < 0.75 * len(codec.encode(labels.reshape(-1, 60)))


def test_what_segment_gives_is_taken_for_labels_and_a_wide_scan_is_not():
    labels = imgclust.segment(np.kron(np.arange(4).reshape(2, 2) * 60, np.ones((30, 30))).astype(np.uint8))
    *_, last = codec.stages(codec.encode(labels))
    np.testing.assert_array_equal(last.image, labels, strict=True)
    assert last.header.categorical
    assert not next(codec.stages(codec.encode(volume(0).astype(np.int32)))).header.categorical


def test_a_flat_volume_needs_no_finish():
    *_, last = codec.stages(codec.encode(pixels := (20 * label_map(2)).astype(np.uint8)))
    assert not (last.is_finish or last.header.categorical) and np.array_equal(last.image, pixels)


@pytest.mark.parametrize("options", [{"colors": 9}, {"psnr": 28}, {"psnr": 90}, {"max_bytes": 1500}])
def test_limits_hold_for_the_whole_volume(options, small_slabs):
    pixels = volume(3, (16, 30, 40))
    report = encode_with_report(pixels, Options(**options))
    back = codec.decode(report.data)
    assert report.header.bands == 4 and len(np.unique(back)) <= report.colors == options.get("colors", report.colors)
    assert np.array_equal(back, pixels) if report.exact else psnr(pixels, back) == pytest.approx(report.psnr)
    assert report.psnr >= options.get("psnr", 20)
    assert 1000 < len(report.data) <= 1500 or "max_bytes" not in options


@pytest.mark.parametrize("options", [{}, {"colors": 8}, {"categorical": True}])
def test_slices_decode_only_their_slabs_and_bytes_do_not_depend_on_threads(options, small_slabs, monkeypatch):
    pixels, streams = volume(4, (16, 20, 27)), set()
    for threads in "13":
        monkeypatch.setenv("IMGCLUST_THREADS", threads)
        streams.add(codec.encode(pixels, **options))
    (data,) = streams
    whole, started, start = codec.decode(data), [], bands.with_input
    monkeypatch.setattr(bands, "with_input", lambda *given: started.append(1) or start(*given))
    for slices, slabs in (slice(5, 6), 1), (slice(3, 5), 2), (slice(-4, None), 1), (slice(9, 99), 2):
        started.clear()
        assert np.array_equal(codec.decode(data, slices=slices), whole[slices]) and len(started) == slabs


@pytest.mark.parametrize("slices", [slice(12, 14), slice(0, 4, 2), 3])
def test_bad_slices_are_named(slices):
    with pytest.raises(ValueError, match="slices"):
        codec.decode(codec.encode(label_map(0)), slices=slices)
    with pytest.raises(ValueError, match="only a volume"):
        codec.decode(codec.encode(label_map(0)[0]), slices=slices)


def test_some_slices_lie_where_they_did():
    affine = np.array([[0, -0.7, 0.1, 30], [0.7, 0, 0, -20], [0, 0, 2.5, 1 / 3], [0, 0, 0, 1]])
    *_, last = codec.stages(codec.encode(Scan(volume(5), "ZYX", (2.5, 0.7, 0.7), "mm", geometry={"affine": affine})))
    assert (last.scan.spacing, last.scan.unit) == ((2.5, 0.7, 0.7), "mm")
    assert np.array_equal(last.scan.geometry["affine"], affine)
    assert np.allclose(last.slices(slice(4, 7)).scan.geometry["affine"] @ (1, 2, 0, 1), affine @ (1, 2, 4, 1))
