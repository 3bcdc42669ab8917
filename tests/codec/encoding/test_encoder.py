import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

import codec
import imgclust
from codec.encoding import growth, headers
from codec.encoding.encoder import encode_with_report
from codec.encoding.settings import Options
from codec.format.metadata import Metadata
from codec.format.tree import MAX_DEPTH
from imgclust import Scan
from tests.codec.pictures import SHAPES, blobs, psnr
from tests.codec.web.profiles import RGB_PROFILE

IMAGES = Path(codec.__file__).parent.parent / "images"


def report_of(image, **options):
    return encode_with_report(image, Options(**options))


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


@pytest.mark.parametrize("options", [{}, {"simplify": 2}, {"psnr": np.inf}])
def test_with_no_limit_a_stream_ends_exact_and_posterises_on_the_way(options):
    image = imgclust.imread(IMAGES / "photo.png")
    *posters, last = codec.stages(codec.encode(image, **options))
    assert last.exact and last.is_finish and np.array_equal(last.image, image)
    assert len(posters) >= 8 and psnr(image, posters[-1].image) > psnr(image, posters[0].image) + 6
    assert posters[-1].nbytes < last.nbytes / 20


def test_flat_art_is_split_to_the_end_and_stays_version_1():
    data = codec.encode(image := imgclust.imread(IMAGES / "picture.png"))
    assert data[4] == 1 and np.array_equal(codec.decode(data), image)


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", ">i4", "i8", "f2", "f4", "f8"])
def test_other_types_come_back_as_they_went_in(dtype):
    image = (blobs(0, channels=1, dtype=np.int16) >> 9).clip(0 if dtype in "?u4" else None).astype(dtype)
    for options in {}, {"colors": 999, "psnr": 200}:
        back = codec.decode(codec.encode(image, **options))
        assert back.dtype == image.dtype.newbyteorder("=") and np.array_equal(back, image)


def test_unused_values_cost_next_to_nothing():
    image = blobs(0, (200, 200), 1, noise=0.05)
    assert len(codec.encode(image * np.uint16(257))) < 1.03 * len(codec.encode(image))


def test_a_fourth_measurement_hides_nothing():
    image = blobs(1, channels=4, dtype=np.uint16)
    image[:, :30, 3] = np.random.default_rng(0).integers(2, size=(40, 30))
    for given in image, Scan(image, "YXC"):
        back = codec.decode(codec.encode(given, colors=200))
        assert psnr(image[:, :30, :3][image[:, :30, 3] == 0], back[:, :30, :3][image[:, :30, 3] == 0], 65535) > 22
    assert not next(codec.stages(codec.encode(Scan(image, "YXC")))).scan.alpha


@pytest.mark.parametrize("options", [{"colors": 64}, {"psnr": 35}])
def test_psnr_counts_only_what_can_be_seen(options):
    image = blobs(2, channels=4)
    image[..., 3] = 255
    image[:, :30] = np.random.default_rng(0).integers((256, 256, 256, 1), size=(40, 30, 4))
    report = report_of(scan := Scan(image, "YXC", rgb=True, alpha=True), **options)
    assert report.psnr == pytest.approx(psnr(image[:, 30:], codec.decode(report.data)[:, 30:]))
    assert np.array_equal(codec.decode(codec.encode(scan)), image)


def test_400_bytes_give_a_poster_even_with_a_profile():
    image = imgclust.imread(IMAGES / "photo.png")
    report = report_of(image, max_bytes=400)
    back = codec.decode(report.data)
    assert len(report.data) <= 400 and report.colors >= 4 and report.header.cell > 1
    assert report.psnr == pytest.approx(psnr(image, back)) and report.psnr > report_of(image, colors=1).psnr + 4

    profile = RGB_PROFILE + np.random.default_rng(0).bytes(3000)
    report = report_of(Scan(image, "YXC", rgb=True, profile=profile), max_bytes=400)
    shown = ImageCms.profileToProfile(Image.fromarray(image), io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    assert report.srgb and report.colors >= 4
    assert report.psnr == pytest.approx(psnr(np.array(shown), codec.decode(report.data)))


def test_a_profile_does_not_delay_the_first_stages():
    image, profile = blobs(0, (90, 90), noise=0.1), np.random.default_rng(0).bytes(500)
    plain = list(codec.stages(codec.encode(image, psnr=30)))
    stages = list(codec.stages(codec.encode(Scan(image, "YXC", profile=profile), psnr=30)))
    assert stages[4].nbytes < plain[4].nbytes + 20 and stages[-1].metadata.profile == profile


@pytest.mark.parametrize("target", [15, 30, 45, 70, np.inf])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_psnr_is_reached_by_the_last_stage_and_reported(channels, target):
    image = blobs(1, channels=channels)
    report = report_of(image, psnr=target)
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
        assert report_of(image, colors=colors, psnr=90).colors == colors
    for cap in (20, 300, 2000):
        assert 0.6 * cap < len(codec.encode(image, max_bytes=cap)) <= cap
    assert report_of(image, max_bytes=10**6).exact
    assert report_of(image & 0x80, colors=8).exact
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
    back = codec.decode(codec.encode(image, colors=256))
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
    assert len(np.unique(codec.decode(codec.encode(Scan(image, "YXC", alpha=True), colors=16))[..., 3])) == 16


def test_opaque_alpha_costs_next_to_nothing():
    image = blobs(7)
    opaque = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    assert len(codec.encode(opaque, colors=32)) < 1.03 * len(codec.encode(image, colors=32))


def test_depth_stays_within_the_format():
    image = np.zeros((40, 40, 4), np.uint16)
    image.reshape(-1, 4)[:320:5] = (np.eye(4)[:, None] * 2 ** np.arange(16)[:, None]).reshape(-1, 4)
    grown = growth.Growth(image, 40, growth.Style(0.0, sweep=True), growth.Goal())
    assert grown.grow() and grown.tree.depths.max() <= MAX_DEPTH


def test_bands_give_the_same_bytes_on_any_thread_count(monkeypatch):
    monkeypatch.setattr(headers, "BAND_PIXELS", 400)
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
    assert decoder.feed(codec.encode(scan))[0].nbytes < 24
    assert decoder.metadata == Metadata(profile, (0.5, 0.25), "mm", True)
    decoder = codec.Decoder()
    decoder.feed(codec.encode(scan, strip=True))
    assert decoder.metadata == Metadata(inverted=True)


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.full((4, 4), 0.5), {}, "fractions"),
        (np.zeros((4, 4, 9), np.uint8), {"channel_axis": -1}, "1 to 4 channels"),
        (blobs(0), {"categorical": True, "channel_axis": -1}, "one channel"),
        (blobs(0, channels=1), {"categorical": True, "colors": 3}, "no limit"),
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
