"""PNG at full depth. Pillow would cut 16-bit colour to 8 and stop at a bad comment, so libpng gets the bare picture."""

import logging
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from imgclust.io.layout import Request, arrange_picture, refuse_animation, upright
from imgclust.io.units import as_dpi, in_handy_unit
from imgclust.scan import Scan
from imgclust.units import MM_PER_UNIT

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
_GREY, _PALETTE = 0, 3
_IN_COLOUR = 2  # a bit of the colour type
_FILTER_UP = 2
_HEADER = 33  # bytes, to the end of IHDR
_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_EXIF_KEYS = (b"exif\0", b"Raw profile type exif\0", b"XML:com.adobe.xmp\0")
_CHUNK = 1 << 24  # bytes
_LONGEST_PROFILE = 1 << 24  # bytes
_LIBPNG_SIDE = 1_000_000
_METRE = 1  # the unit of pHYs and sCAL
_INCHES_PER_METRE = 1000 / MM_PER_UNIT["inch"]
_SRGB_GAMMA = 1 / 2.2
_SRGB_COLOURS = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)  # x and y of white, red, green and blue

# libpng remarks on every interlaced file, and raises if one is damaged.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read(path: Path, request: Request) -> Scan:
    parts = list(_chunks(memoryview(path.read_bytes())))
    first = {name: whole[8:-4] for name, whole in reversed(parts)}
    width, height, depth, kind = struct.unpack_from(">IIBB", first[b"IHDR"])
    request.check_size((height, width))
    if max(height, width) > _LIBPNG_SIDE:
        raise ValueError(f"a PNG can be read only up to {_LIBPNG_SIDE:,} pixels a side; save it as TIFF")
    refuse_animation(int.from_bytes(first.get(b"acTL", b"")[:4]))

    bare = [part for part in parts if _shapes_pixels(part[0])]
    if request.indices and kind == _PALETTE:  # they are stored just as greys are, which libpng scales to 8 bits
        header = chunk(b"IHDR", bytes(first[b"IHDR"][:9]) + bytes([_GREY]) + first[b"IHDR"][10:])
        indices = _decode([header, *(whole for name, whole in bare if name == b"IDAT")]) // (255 // (2**depth - 1))
        return upright(arrange_picture(indices, request), _orientation(parts))

    pixels = _decode([whole for _, whole in bare])
    steps, unit = _fact(_subject_scale, first) or (None, None)
    profile = _fact(_embedded_profile, first) or _fact(_stated_profile, first)
    scan = arrange_picture(pixels, request, steps=steps, unit=unit, dpi=_fact(_dpi, first), profile=profile)
    return upright(scan, _orientation(parts))


def _decode(chunks: list[Any]) -> np.ndarray:
    return imagecodecs.png_decode(b"".join([SIGNATURE, *chunks, chunk(b"IEND", b"")]))


def _chunks(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The name and all the bytes of each sound chunk. Damage matters only where it changes the pixels."""
    start = len(SIGNATURE)
    while start + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, start)
        if name == b"IEND":
            return
        whole = data[start : start + length + 12]
        if len(whole) == length + 12 and zlib.crc32(whole[4:-4]) == int.from_bytes(whole[-4:]):
            yield name, whole
        elif _shapes_pixels(name):
            raise ValueError("damaged PNG file (it is cut off, or fails its checksum)")
        start += length + 12


def _shapes_pixels(name: bytes) -> bool:
    return name[:1].isupper() or name == b"tRNS"


def _fact(parse: Callable[[dict[bytes, memoryview]], Any], chunks: dict[bytes, memoryview]) -> Any:
    """What an optional chunk says, or None if it is missing or makes no sense."""
    with suppress(Exception):
        return parse(chunks)
    return None


def _orientation(parts: list[tuple[bytes, memoryview]]) -> int:
    """Programs keep it in any of several chunks. Pillow knows them all, and gets each alone, in a PNG of one pixel."""
    for name, whole in parts:
        if name == b"eXIf" or (name in _TEXTS and bytes(whole[8:40]).startswith(_EXIF_KEYS)):
            from PIL import ExifTags, Image

            dot = encode(Scan(np.zeros((1, 1), np.uint8), "YX"), level=1)
            with suppress(Exception), Image.open(BytesIO(dot[:_HEADER] + whole + dot[_HEADER:])) as image:
                return int(image.getexif()[ExifTags.Base.Orientation])
    return 1


def _dpi(chunks: dict[bytes, memoryview]) -> tuple[float, float] | None:
    across, down, unit = struct.unpack(">IIB", chunks[b"pHYs"])
    return as_dpi(down / _INCHES_PER_METRE, across / _INCHES_PER_METRE) if unit == _METRE else None


def _subject_scale(chunks: dict[bytes, memoryview]) -> tuple[dict[str, float], str] | None:
    across, down = map(float, bytes(chunks[b"sCAL"][1:]).split(b"\0"))
    steps, unit = in_handy_unit((down, across), "m")
    return (dict(zip("YX", steps, strict=True)), unit) if chunks[b"sCAL"][0] == _METRE else None


def _embedded_profile(chunks: dict[bytes, memoryview]) -> bytes | None:
    unzip = zlib.decompressobj()
    profile = unzip.decompress(bytes(chunks[b"iCCP"]).partition(b"\0")[2][1:], _LONGEST_PROFILE)
    return profile if unzip.eof else None


def _stated_profile(chunks: dict[bytes, memoryview]) -> bytes | None:
    """gAMA and cHRM as a profile, which every output can carry, unless they only describe sRGB."""
    in_colour = chunks[b"IHDR"][9] & _IN_COLOUR
    gamma = int.from_bytes(chunks.get(b"gAMA", b"")) / 1e5 or _SRGB_GAMMA
    colours = np.frombuffer(chunks[b"cHRM"], ">u4") / 1e5 if in_colour and b"cHRM" in chunks else _SRGB_COLOURS
    if b"sRGB" in chunks or np.allclose([gamma, *colours], [_SRGB_GAMMA, *_SRGB_COLOURS], atol=0.005):
        return None
    white, *primaries = ([x, y, 1.0] for x, y in np.reshape(colours, (4, 2)).tolist())
    profile = imagecodecs.cms_profile(
        "rgb" if in_colour else "gray", whitepoint=white, primaries=np.ravel(primaries).tolist(), gamma=1 / gamma
    )
    return profile[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + profile[36:]  # a fixed date, so outputs repeat


def encode(scan: Scan, level: int) -> bytes:
    """The chunks are put together here: libpng's wrapper takes no profile or pixel size, and is half as fast."""
    samples = np.asarray(scan.samples)
    if "Z" in scan.axes or samples.dtype not in (np.uint8, np.uint16) or samples.shape[-1] not in _COLOUR_TYPES:
        raise ValueError(f"PNG cannot hold {samples.dtype} pixels of shape {scan.pixels.shape}; use TIFF")
    chunks = [opening(samples.shape, 8 * samples.itemsize, scan.profile)]
    chunks += _size_chunks(scan)
    data = bytes(imagecodecs.deflate_encode(_filter(samples), level=level))
    chunks += (chunk(b"IDAT", data[start : start + _CHUNK]) for start in range(0, len(data), _CHUNK))
    return b"".join([*chunks, chunk(b"IEND", b"")])


def opening(shape: tuple[int, ...], bits: int, profile: bytes | None) -> bytes:
    """The signature, the header for samples of this height, width and number of channels, and any profile."""
    height, width, channels = shape
    header = chunk(b"IHDR", struct.pack(">IIBBxxx", width, height, bits, _COLOUR_TYPES[channels]))
    return SIGNATURE + header + (chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(profile)) if profile else b"")


def _size_chunks(scan: Scan) -> Iterator[bytes]:
    """sCAL holds a true pixel size. Most programs read only pHYs, the print resolution, so that repeats it."""
    per_metre = [dots * _INCHES_PER_METRE for dots in scan.dpi or (0, 0)]
    if scan.spacing and scan.unit in MM_PER_UNIT:
        metres = [step * MM_PER_UNIT[scan.unit] / 1000 for step in scan.spacing]
        per_metre = [1 / step for step in metres]
        yield chunk(b"sCAL", b"%c%.12g\0%.12g" % (_METRE, metres[1], metres[0]))
    if all(1 <= count < 2**31 - 1 for count in per_metre):
        yield chunk(b"pHYs", struct.pack(">IIB", *map(round, per_metre[::-1]), _METRE))


def _filter(samples: np.ndarray) -> bytearray:
    """Each row as its filter's number and its bytes' differences from the row above."""
    rows = np.ascontiguousarray(samples, samples.dtype.newbyteorder(">")).reshape(len(samples), -1).view(np.uint8)
    data = bytearray(len(rows) + rows.size)
    filtered = np.frombuffer(data, np.uint8).reshape(len(rows), -1)
    filtered[:, 0], filtered[0, 1:] = _FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    return data


def chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
