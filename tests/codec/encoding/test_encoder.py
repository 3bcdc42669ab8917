import numpy as np
import pytest
from PIL import Image

import codec
from codec.encoding import growth
from codec.encoding.encoder import encode_with_report
from codec.format.tree import MAX_DEPTH
from imgclust import Scan
from tests.codec.pictures import SHAPES, blobs, psnr


def count_colors(image):
    return len(np.unique(image.reshape(image.shape[0] * image.shape[1], -1), axis=0))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_lossless_round_trip(channels, dtype):
    for seed, shape in enumerate(SHAPES):
        image = blobs(seed, shape, channels, dtype)
        data = codec.encode(image, lossless=True)
        back = codec.decode(data)
        assert back.dtype == image.dtype and np.array_equal(back, image)
        *_, last = codec.stages(data)
        assert last.exact and last.colors == count_colors(image)


def test_shape_byte_order_and_memory_order():
    grey = blobs(0, channels=1, dtype=np.uint16)
    assert codec.decode(codec.encode(grey[..., None])).shape == (*grey.shape, 1)
    assert codec.encode(grey.astype(">u2")) == codec.encode(np.asfortranarray(grey)) == codec.encode(grey)


def test_defaults_are_exact_but_for_many_colours():
    for image in (blobs(0, channels=1), blobs(0, channels=2), blobs(0, dtype=np.uint16), blobs(0) & 0xC0):
        assert np.array_equal(codec.decode(codec.encode(image)), image)
    report = encode_with_report(blobs(0))
    assert (report.colors, report.exact) == (256, False)


@pytest.mark.parametrize("target", [15, 30, 45, 70, np.inf])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_psnr_is_reached_by_the_last_stage_and_reported(channels, target):
    image = blobs(1, channels=channels)
    report = encode_with_report(image, psnr=target)
    back = codec.decode(report.data)
    assert np.array_equal(back, image) if report.exact else psnr(image, back) == pytest.approx(report.psnr)
    assert report.psnr >= target
    assert report.colors <= 3 or psnr(image, codec.decode(report.data, report.colors - 1)) < target


def test_sixteen_bit_peak_is_the_range():
    image = blobs(2, channels=1, dtype=np.uint16) // 64 + 5000
    assert 30 <= psnr(image, codec.decode(codec.encode(image, psnr=30)), float(np.ptp(image))) < 34


def test_caps():
    image = blobs(3)
    for colors in (1, 2, 7, 300):
        assert encode_with_report(image, colors=colors, psnr=90).colors == colors
    for cap in (20, 300, 2000):
        assert 0.6 * cap < len(codec.encode(image, max_bytes=cap)) <= cap
    assert encode_with_report(image, max_bytes=10**6).exact
    assert encode_with_report(image & 0x80, colors=8).exact
    with pytest.raises(ValueError, match="smallest stream"):
        codec.encode(image, max_bytes=5)


def test_simplifying_saves_bytes():
    image = blobs(4, (90, 90), 1, noise=0.08)
    assert len(codec.encode(image, psnr=21)) < 0.7 * len(codec.encode(image, psnr=21, simplify=0))


def test_small_marks_keep_their_colours_in_a_busy_picture():
    image = blobs(5, (500, 600), noise=0.1) // 2
    marks = {(301, 401): (40, 170, 60), (0, 0): (165, 20, 20), (100, 596): (90, 90, 168)}
    for (y, x), color in marks.items():
        image[y : y + 4, x : x + 4] = color
    back = codec.decode(codec.encode(image))
    for (y, x), color in marks.items():
        assert np.abs(back[y : y + 4, x : x + 4] - np.array(color)).max() <= 2


@pytest.mark.parametrize("options", [{"colors": 3}, {"colors": 16}, {"psnr": 3}, {}])
def test_transparent_and_opaque_stay_so(options):
    image = blobs(6, channels=4)
    image[..., 3] = np.linspace(-200, 500, image.shape[1]).clip(0, 255)
    alpha = codec.decode(codec.encode(image, **options))[..., 3]
    assert np.array_equal(alpha == 0, image[..., 3] == 0) and np.array_equal(alpha == 255, image[..., 3] == 255)


def test_alpha_ramp_gets_its_share_and_hidden_colour_none():
    image = np.dstack([np.full((20, 300, 3), 90), np.tile(np.arange(-44, 256).clip(0), (20, 1))]).astype(np.uint8)
    image[:, :45, :3] = blobs(0, (20, 45))
    assert len(np.unique(codec.decode(codec.encode(image, colors=16))[..., 3])) == 16


def test_opaque_alpha_costs_next_to_nothing():
    image = blobs(7)
    opaque = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    assert len(codec.encode(opaque, colors=32)) < 1.03 * len(codec.encode(image, colors=32))


def test_depth_stays_within_the_format():
    image = np.zeros((40, 40, 4), np.uint16)
    image.reshape(-1, 4)[:320:5] = (np.eye(4)[:, None] * 2 ** np.arange(16)[:, None]).reshape(-1, 4)
    grown = growth.Growth(image, growth.Style(0.0), growth.Goal())
    assert grown.grow() and grown.tree.depths.max() <= MAX_DEPTH


def test_bands_give_the_same_bytes_on_any_thread_count(monkeypatch):
    monkeypatch.setattr(growth, "BAND_PIXELS", 400)
    image, streams = blobs(8), set()
    for threads in "13":
        monkeypatch.setenv("IMGCLUST_THREADS", threads)
        streams.add((codec.encode(image, lossless=True), codec.encode(image, colors=20)))
    ((exact, _),) = streams
    decoder = codec.Decoder()
    assert np.array_equal(decoder.feed(exact)[-1].image, image) and decoder.header.bands == 6


def test_metadata_follows_the_first_stage():
    profile = np.random.default_rng(0).bytes(3000)
    scan = Scan(blobs(0, channels=1), "YX", (0.5, 0.25), "mm", inverted=True, profile=profile)
    decoder = codec.Decoder()
    assert decoder.feed(codec.encode(scan))[0].nbytes < 20
    assert decoder.metadata == (profile, (0.5, 0.25), "mm", True)
    decoder = codec.Decoder()
    decoder.feed(codec.encode(scan, strip=True))
    assert decoder.metadata == (None, None, None, True)


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros((4, 4)), {}, "float64"),
        (np.zeros((4, 4, 9), np.uint8), {}, "2-D picture"),
        (np.zeros((0, 4), np.uint8), {}, "empty"),
        (blobs(0), {"colors": 0}, "colors"),
        (blobs(0), {"colors": 2.5}, "colors"),
        (blobs(0), {"psnr": np.nan}, "psnr"),
        (blobs(0), {"simplify": -1}, "simplify"),
        (blobs(0), {"lossless": True, "psnr": 30}, "lossless"),
    ],
)
def test_bad_input_is_named(image, options, cause):
    with pytest.raises(ValueError, match=cause):
        codec.encode(image, **options)


def test_a_pillow_image_is_stored_as_its_colours():
    image = Image.fromarray(blobs(2)).quantize(9)
    assert np.array_equal(codec.decode(codec.encode(image)), image.convert("RGB"))
    with pytest.raises(ValueError, match="CMYK"):
        codec.encode(image.convert("CMYK"))


def test_spacing_is_checked_before_it_is_stored():
    decoder = codec.Decoder()
    decoder.feed(codec.encode(Scan(blobs(0), "YXC", np.float32([0.5, 2])), colors=2))
    assert decoder.metadata.spacing == (0.5, 2)
    for step in 0, -1, np.nan:
        with pytest.raises(ValueError, match="spacing"):
            codec.encode(Scan(blobs(0), "YXC", (1.0, step)), colors=2)
