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

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
_FILTER_UP = 2
_CHUNK = 1 << 24  # bytes
_LIBPNG_SIDE = 1_000_000

# libpng remarks on every interlaced file, and raises if one is damaged.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read(path: Path, request: Request) -> Scan:
    with open_picture(path, request) as image:
        info = image.info
    if max(image.size) > _LIBPNG_SIDE:
        raise ValueError(f"a PNG can be read only up to {_LIBPNG_SIDE:,} pixels a side; save it as TIFF")
    exif = Image.Exif()
    exif.load(info.get("exif", b""))
    return describe(imagecodecs.png_decode(path.read_bytes()), info, exif.get(ExifTags.Base.Orientation, 1), request)


def encode(scan: Scan, level: int) -> bytes:
    """The chunks are put together here: libpng's wrapper takes no profile or pixel size, and is half as fast."""
    samples = np.asarray(scan.samples)
    if "Z" in scan.axes or samples.dtype not in (np.uint8, np.uint16) or samples.shape[-1] not in _COLOUR_TYPES:
        raise ValueError(f"PNG cannot hold {samples.dtype} pixels of shape {scan.pixels.shape}; use TIFF")
    height, width, channels = samples.shape
    header = struct.pack(">IIBBxxx", width, height, 8 * samples.itemsize, _COLOUR_TYPES[channels])
    chunks = [b"\x89PNG\r\n\x1a\n", chunk(b"IHDR", header)]
    if scan.profile:
        chunks.append(chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(scan.profile)))
    if scan.spacing and scan.unit in MM_PER_UNIT:
        per_metre = [round(1000 / (step * MM_PER_UNIT[scan.unit])) for step in scan.spacing[::-1]]
        if all(0 < count < 2**31 for count in per_metre):
            chunks.append(chunk(b"pHYs", struct.pack(">IIB", *per_metre, 1)))
    data = bytes(imagecodecs.deflate_encode(_filter(samples), level=level))
    chunks += (chunk(b"IDAT", data[start : start + _CHUNK]) for start in range(0, len(data), _CHUNK))
    return b"".join([*chunks, chunk(b"IEND", b"")])


def _filter(samples: np.ndarray) -> bytes:
    """Each row as its filter's number and its bytes' differences from the row above."""
    rows = np.ascontiguousarray(samples, samples.dtype.newbyteorder(">")).reshape(len(samples), -1).view(np.uint8)
    filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    return filtered.tobytes()


def chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
