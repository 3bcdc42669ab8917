import io
import os
import struct
import sys
import threading
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from imgclust import Scan, imread, read_scan
from imgclust.io import write_image
from imgclust.units import MM_PER_UNIT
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


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif"])
@pytest.mark.parametrize("dots", [72, 96, 150, 600])
def test_print_resolution_is_a_pixel_size_only_on_request(tmp_path, suffix, dots):
    Image.new("L", (4, 4)).save(path := tmp_path / f"a{suffix}", dpi=(dots, 2 * dots))
    scan = read_scan(path)
    assert (scan.spacing, scan.unit, scan.dpi) == (None, None, pytest.approx((2 * dots, dots), abs=0.02))
    sized = read_scan(path, use_dpi=True)
    assert (sized.spacing, sized.unit) == (pytest.approx((12.7 / dots, 25.4 / dots), rel=1e-3), "mm")
    for name in ("copy.png", "copy.tif"):
        write_image(tmp_path / name, scan)
        copy = read_scan(tmp_path / name)
        assert (copy.spacing, copy.dpi) == (None, pytest.approx(scan.dpi, abs=0.02))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(("step", "unit"), [(0.3, "um"), (1e-10, "m"), (5, "angstrom"), (2, "cm"), (30, "m")])
def test_true_pixel_sizes_of_any_scale_come_back(tmp_path, suffix, step, unit):
    write_image(path := tmp_path / f"a{suffix}", Scan(np.zeros((4, 5), np.uint8), "YX", (2 * step, step), unit))
    back = read_scan(path)
    assert np.multiply(back.spacing, MM_PER_UNIT[back.unit] / MM_PER_UNIT[unit] / step) == pytest.approx((2, 1))


@pytest.mark.parametrize("suffix", [".png", ".gif", ".bmp", ".tif"])
@pytest.mark.parametrize("colours", [2, 4, 16, 200])
def test_a_palette_gives_its_indices_on_request(tmp_path, suffix, colours):
    image = Image.fromarray(RANDOM.integers(0, 255, (30, 30, 3), np.uint8)).quantize(colours)
    image.save(path := tmp_path / f"a{suffix}")
    with Image.open(path) as saved:
        assert np.array_equal(read_scan(path, indices=True).pixels, saved)


@pytest.mark.parametrize("suffix", [".jpg", ".webp"])
def test_bad_exif_data_cost_nothing(tmp_path, suffix):
    Image.new("RGB", (8, 6)).save(path := tmp_path / f"a{suffix}", exif=b"Exif\0\0garbage!!")
    assert imread(path).shape == (6, 8, 3)


@pytest.mark.parametrize("format", ["png", "tiff", "nifti"])
def test_a_pipe_is_read_like_a_file(tmp_path, format):
    write_image(stream := io.BytesIO(), image := blobs((300, 300)), format)
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[stream.getvalue()]).start()
    assert np.array_equal(imread(pipe), image)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("suffix", [".png", ".tif", ".nii.gz"])
def test_a_name_that_is_not_utf8(tmp_path, suffix):
    write_image(path := tmp_path / (os.fsdecode(b"caf\xe9") + suffix), image := blobs((20, 30)))
    assert np.array_equal(imread(path), image)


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


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".gif"])
def test_zeros_in_place_of_the_second_half_are_damage(tmp_path, suffix):
    Image.fromarray(blobs((200, 200), dtype=np.uint8)).save(path := tmp_path / f"cut{suffix}")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(ValueError, match="damaged"):
        imread(path)


def test_a_huge_header_is_refused_before_decoding(tmp_path):
    write_image(path := tmp_path / "a.png", np.zeros((4, 4), np.uint8))
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 90_000, 90_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(ValueError, match="--max-pixels"):
        imread(path)
