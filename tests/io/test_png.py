"""PNG's optional chunks."""

import io
import struct
import zlib
from binascii import hexlify

import numpy as np
import pytest
from PIL import Image, ImageCms

from imgclust import imread, read_scan
from imgclust.io.png import SIGNATURE, chunk
from tests.io.makers import blobs

GREY = blobs((20, 30), dtype=np.uint8)
AFTER_HEADER, BEFORE_END = 33, -12


def png_with(path, extra, pixels=GREY, at=AFTER_HEADER):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "png")
    path.write_bytes(buffer.getvalue()[:at] + extra + buffer.getvalue()[at:])
    return path


def as_srgb(scan):
    profile = ImageCms.ImageCmsProfile(io.BytesIO(scan.profile))
    image = Image.fromarray(scan.pixels)
    return ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB").getpixel((0, 0))


@pytest.mark.parametrize("at", [AFTER_HEADER, BEFORE_END])
@pytest.mark.parametrize(
    "extra",
    [
        chunk(b"zTXt", b"Comment\0\0" + zlib.compress(bytes(5_000_000))),
        chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + bytes(9_000_000)),
        chunk(b"eXIf", b"garbage!!"),
        chunk(b"iCCP", b"name\0\0not deflate"),
        chunk(b"pHYs", b"\1"),
        chunk(b"cHRM", bytes(32)),
        chunk(b"sCAL", b"\x01nan\x00-1"),
        chunk(b"tEXt", b"a\0b")[:-1] + b"?",
    ],
    ids=lambda extra: extra[4:8].decode(),
)
def test_large_or_bad_optional_chunks_cost_nothing(tmp_path, extra, at):
    scan = read_scan(png_with(tmp_path / "a.png", extra, at=at))
    assert np.array_equal(scan.pixels, GREY)
    assert (scan.profile, scan.spacing, scan.dpi) == (None, None, None)


def test_a_flipped_bit_never_changes_the_picture(tmp_path):
    whole = png_with(path := tmp_path / "a.png", b"").read_bytes()
    for at in range(len(SIGNATURE), len(whole) + BEFORE_END):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 32]) + whole[at + 1 :])
        with pytest.raises(ValueError, match=r"a\.png: "):
            imread(path)


@pytest.mark.parametrize("at", [AFTER_HEADER, BEFORE_END])
@pytest.mark.parametrize("form", ["exif", "text", "xmp"])
def test_an_orientation_in_any_place_and_form(tmp_path, form, at):
    exif = Image.Exif()
    exif[274] = 6
    forms = {
        "exif": chunk(b"eXIf", exif.tobytes()[6:]),
        "text": chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(b"\nexif\n32\n" + hexlify(exif.tobytes()))),
        "xmp": chunk(b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0<rdf:Description tiff:Orientation="6"/>'),
    }
    assert np.array_equal(imread(png_with(tmp_path / "a.png", forms[form], at=at)), np.rot90(GREY, -1))


@pytest.mark.parametrize("shape", [(4, 4), (4, 4, 3)])
def test_gamma_becomes_a_profile(tmp_path, shape):
    scan = read_scan(png_with(tmp_path / "a.png", chunk(b"gAMA", struct.pack(">I", 100_000)), np.full(shape, 55, "u1")))
    assert scan.pixels.min() == scan.pixels.max() == 55
    assert as_srgb(scan) == pytest.approx((128, 128, 128), abs=2)


def test_primaries_become_a_profile(tmp_path):
    """Those of Adobe RGB, whose green lies outside sRGB."""
    colours = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
    scan = read_scan(png_with(tmp_path / "a.png", chunk(b"cHRM", colours), np.full((4, 4, 3), (144, 255, 60), "u1")))
    red, green, blue = as_srgb(scan)
    assert red < 25 and green > 250 and blue < 15


@pytest.mark.parametrize(("gamma", "other"), [(45455, b""), (100_000, chunk(b"sRGB", b"\0"))])
def test_srgb_needs_no_profile(tmp_path, gamma, other):
    assert read_scan(png_with(tmp_path / "a.png", other + chunk(b"gAMA", struct.pack(">I", gamma)))).profile is None
