"""PNG at full depth. Pillow reads the header, but would cut 16-bit colour to 8, so libpng has the pixels."""

import logging
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from imgclust.io.layout import MM_PER_UNIT, Request
from imgclust.io.pictures import describe, open_picture
from imgclust.scan import Scan

_AFTER_HEADER = 33  # the signature and the IHDR chunk
_LIBPNG_SIDE = 1_000_000  # libpng refuses a longer side

# libpng remarks on every interlaced file, and raises if one is damaged.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read(path: Path, request: Request) -> Scan:
    with open_picture(path, request) as image:
        info = image.info
    exif = Image.Exif()
    exif.load(info.get("exif", b""))
    return describe(imagecodecs.png_decode(path.read_bytes()), info, exif.get(ExifTags.Base.Orientation, 1), request)


def can_hold(scan: Scan) -> bool:
    return (
        "Z" not in scan.axes
        and scan.pixels.dtype in (np.uint8, np.uint16)
        and scan.samples.shape[-1] <= 4
        and max(scan.spatial_shape) <= _LIBPNG_SIDE
    )


def encode(scan: Scan, level: int) -> bytes:
    if not can_hold(scan):
        raise ValueError(f"PNG cannot hold {scan.pixels.dtype} pixels of shape {scan.pixels.shape}; use TIFF")
    # Trying every filter on every row takes longer than a quick compression does.
    row_filter = imagecodecs.PNG.FILTER.UP if level <= 1 else None
    data = bytes(imagecodecs.png_encode(np.ascontiguousarray(scan.pixels), level=level, filter=row_filter))
    chunks = b""
    if scan.profile:
        chunks += _chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(scan.profile))
    if scan.spacing and scan.unit in MM_PER_UNIT:
        per_metre = [round(1000 / (step * MM_PER_UNIT[scan.unit])) for step in scan.spacing[::-1]]
        if all(0 < count < 2**31 for count in per_metre):
            chunks += _chunk(b"pHYs", struct.pack(">IIB", *per_metre, 1))
    return data[:_AFTER_HEADER] + chunks + data[_AFTER_HEADER:]


def _chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
