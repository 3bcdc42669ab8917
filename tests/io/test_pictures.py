import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from imgclust import Scan, imread, read_scan
from imgclust.io import write_image
from tests.io.makers import blobs

RANDOM = np.random.default_rng(0)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_round_trip_keeps_depth_and_pixel_size(tmp_path, suffix, dtype, channels):
    pixels = RANDOM.integers(0, np.iinfo(dtype).max, (5, 7, channels), dtype).squeeze()
    scan = Scan(pixels, "YXC"[: pixels.ndim], (0.25, 0.5), "mm", rgb=channels > 2, alpha=channels % 2 == 0)
    write_image(path := tmp_path / f"a{suffix}", scan)
    back = read_scan(path)
    assert back.pixels.dtype == dtype
    assert np.array_equal(back.pixels, pixels)
    assert (back.rgb, back.alpha, back.unit) == (scan.rgb, scan.alpha, "mm")
    assert back.spacing == pytest.approx(scan.spacing)


@pytest.mark.parametrize("format", ["png", "tiff"])
def test_pillow_finds_the_profile_and_resolution_in_a_stream(format):
    scan = Scan(np.zeros((4, 6, 3), np.uint8), "YXC", (25.4 / 150, 25.4 / 300), "mm", rgb=True, profile=PROFILE)
    write_image(stream := io.BytesIO(), scan, format)
    with Image.open(stream) as image:
        assert image.info["icc_profile"] == PROFILE
        assert tuple(map(float, image.info["dpi"])) == pytest.approx((300, 150), abs=0.02)


def test_png_refuses_what_it_would_wrap(tmp_path):
    with pytest.raises(ValueError, match="use TIFF"):
        write_image(tmp_path / "a.png", np.full((3, 3), -5, np.int16))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(RANDOM.integers(0, 255, (8, 12, 3), np.uint8)).save(path := tmp_path / f"a{suffix}", exif=exif)
    with Image.open(path) as image:
        assert np.array_equal(imread(path), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("suffix", [".png", ".gif", ".bmp", ".tif"])
def test_a_palette_gives_colours(tmp_path, suffix):
    image = Image.fromarray(RANDOM.integers(0, 255, (8, 9, 3), np.uint8)).quantize(16)
    image.save(path := tmp_path / f"a{suffix}")
    assert np.array_equal(imread(path), image.convert("RGB"))


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
def test_one_bit_pictures_are_black_and_white(tmp_path, suffix):
    bits = RANDOM.random((8, 9)) > 0.5
    Image.fromarray(bits).save(path := tmp_path / f"a{suffix}")
    assert np.array_equal(imread(path), 255 * bits)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_becomes_rgb(tmp_path, suffix):
    Image.new("CMYK", (16, 16), (255, 0, 255, 0)).save(path := tmp_path / f"a{suffix}")
    scan = read_scan(path)
    assert scan.rgb
    assert np.abs(scan.pixels - np.array([0, 255, 0])).max() <= 2


@pytest.mark.parametrize("mode", ["LAB", "YCbCr"])
def test_other_colour_models_become_rgb(tmp_path, mode):
    Image.new("RGB", (16, 16), (200, 90, 40)).convert(mode).save(path := tmp_path / "a.tif")
    assert np.abs(imread(path) - np.array([200, 90, 40])).max() <= 3


def test_the_longest_png(tmp_path):
    strip = np.arange(1_000_001).astype(np.uint8)[None]
    write_image(path := tmp_path / "a.png", strip[:, 1:])
    assert np.array_equal(imread(path), strip[:, 1:])
    write_image(path, strip)
    with pytest.raises(ValueError, match="save it as TIFF"):
        imread(path)


def test_72_dpi_is_no_pixel_size(tmp_path):
    Image.new("L", (4, 4)).save(path := tmp_path / "a.png", dpi=(72, 72))
    assert read_scan(path).spacing is None


@pytest.mark.parametrize("name", ["A.PNG", "wrong.jpg", "none", "スキャン é.tif"])
def test_the_content_decides_the_format(tmp_path, name):
    write_image(tmp_path / name, image := blobs((20, 30)), "png")
    assert np.array_equal(imread(tmp_path / name), image)


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_frames_are_not_dropped(tmp_path, suffix):
    frames = [Image.new("L", (8, 8), level) for level in (0, 100, 200)]
    frames[0].save(path := tmp_path / f"a{suffix}", save_all=True, append_images=frames[1:])
    with pytest.raises(ValueError, match="3 frames"):
        imread(path)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".bmp", ".gif", ".webp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
def test_a_cut_file_is_named(tmp_path, suffix, share):
    Image.fromarray(blobs((60, 60), dtype=np.uint8)).save(path := tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"cut{suffix}: "):
        imread(path)


def test_a_huge_header_is_refused_before_decoding(tmp_path):
    write_image(path := tmp_path / "a.png", np.zeros((4, 4), np.uint8))
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 90_000, 90_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(ValueError, match="--max-pixels"):
        imread(path)
