"""The bytes around the coded streams: header, metadata, chunks and their checks. No kernel runs here."""

import json
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MAGIC = b"TURT"
VERSION = 1
MAX_PIXELS = 256_000_000  # the decoder's default; the format allows HARD_LIMIT
HARD_LIMIT = 1 << 29
MAX_SIDE = 1 << 24
MAX_BANDS = 16
MAX_HEADER = 64  # bytes, with its check
MAX_METADATA = 1 << 24
LONG_CHECK = 256  # a block of this many bytes has a 4-byte check; a shorter one has 2
DTYPES = (np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.int16))


class DecodeError(ValueError):
    """The bytes are damaged, are no .turt stream, or end before the first stage."""


class TruncatedWarning(UserWarning):
    """The stream ends early; the picture is its last whole stage."""


class IncompleteError(Exception):
    """More bytes are needed."""


@dataclass(frozen=True)
class Header:
    width: int
    height: int
    channels: int
    dtype: np.dtype
    colors: int  # of the last stage
    exact: bool  # the last stage is the original
    band_height: int
    has_metadata: bool
    first_color: tuple[int, ...]
    channel_axis: bool = False  # a grey picture's array has a last axis of length 1

    @property
    def pixel_shape(self) -> tuple[int, ...]:
        return (self.channels,) if self.channels > 1 or self.channel_axis else ()

    @property
    def peak(self) -> int:
        return (1 << 8 * self.dtype.itemsize) - 1

    @property
    def bands(self) -> int:
        return -(-self.height // self.band_height)


class Metadata(NamedTuple):
    profile: bytes | None = None  # ICC
    spacing: tuple[float, ...] | None = None  # (y, x)
    unit: str | None = None
    inverted: bool = False  # low values are shown bright


def number_bytes(value: int) -> bytes:
    """Six bits a byte, low ones first. Each byte has even parity, so a flipped bit cannot move the check."""
    out = bytearray()
    while not out or value:
        byte = value & 63 | (value > 63) << 6
        out.append(byte | (byte.bit_count() & 1) << 7)
        value >>= 6
    return bytes(out)


class Reader:
    def __init__(self, data: bytes | bytearray, position: int = 0) -> None:
        self.data, self.position = data, position

    def take(self, count: int) -> bytes:
        if self.position + count > len(self.data):
            raise IncompleteError
        self.position += count
        return bytes(self.data[self.position - count : self.position])

    def number(self) -> int:
        value = 0
        for shift in range(0, 36, 6):
            (byte,) = self.take(1)
            value |= (byte & 63) << shift
            if byte.bit_count() & 1 or value >> 32:
                break
            if not byte & 64:
                return value
        raise DecodeError("the stream is damaged: a number is malformed")

    def check(self, crc: int) -> int:
        """Verify the block read so far, and return the running CRC."""
        expected, crc = _check(self.data[: self.position], crc)
        if self.take(len(expected)) != expected:
            raise DecodeError("the stream is damaged: a checksum does not match")
        return crc


def _check(block: bytes | bytearray, crc: int) -> tuple[bytes, int]:
    crc = zlib.crc32(block, crc)  # running on from block to block, so that none can be dropped or moved
    return crc.to_bytes(4, "little")[: 4 if len(block) >= LONG_CHECK else 2], crc


def sealed(blocks: list[bytes]) -> bytes:
    """The stream: each block followed by its check."""
    parts, crc = [], 0
    for block in blocks:
        check, crc = _check(block, crc)
        parts += [block, check]
    return b"".join(parts)


def header_block(header: Header) -> bytes:
    flags = header.channels - 1 | DTYPES.index(header.dtype) << 2 | header.exact << 4 | header.has_metadata << 5
    flags |= header.channel_axis << 6
    numbers = (flags, header.width, header.height, header.band_height % header.height, header.colors)
    color = b"".join(value.to_bytes(header.dtype.itemsize, "little") for value in header.first_color)
    return MAGIC + bytes([VERSION]) + b"".join(map(number_bytes, numbers)) + color


def read_header(reader: Reader) -> tuple[Header, int]:
    """The header, and the running CRC after it."""
    if not MAGIC.startswith(reader.data[: len(MAGIC)]):
        raise DecodeError("not a .turt stream")
    version = reader.take(len(MAGIC) + 1)[-1]
    if version != VERSION:
        raise DecodeError(f"the stream has format version {version}, and this decoder reads version {VERSION}")
    flags, width, height, band_height, colors = (reader.number() for _ in range(5))
    if flags > 127 or flags >> 2 & 3 >= len(DTYPES):
        raise DecodeError("the stream is damaged: its header has unknown flags")
    channels, dtype = (flags & 3) + 1, DTYPES[flags >> 2 & 3]
    color = tuple(int.from_bytes(reader.take(dtype.itemsize), "little") for _ in range(channels))
    crc = reader.check(0)
    header = Header(
        width,
        height,
        channels,
        dtype,
        colors,
        bool(flags & 16),
        band_height or height,
        bool(flags & 32),
        color,
        bool(flags & 64),
    )
    if not (
        fits(width, height) and 1 <= colors <= width * height and band_height < height and header.bands <= MAX_BANDS
    ):
        raise DecodeError(f"the header is impossible: {width} x {height} pixels, {colors} colours")
    return header, crc


def fits(width: int, height: int) -> bool:
    return min(width, height) >= 1 and max(width, height) <= MAX_SIDE and width * height <= HARD_LIMIT


def metadata_block(metadata: Metadata) -> bytes:
    fields = {name: value for name, value in metadata._asdict().items() if value and name != "profile"}
    body = json.dumps(fields, separators=(",", ":")).encode() + b"\n" + (metadata.profile or b"")
    if len(body) > MAX_METADATA:
        raise ValueError(f"the colour profile is over {MAX_METADATA >> 20} MiB; strip it")
    packed = zlib.compress(body, 9, wbits=-15)
    return number_bytes(len(packed)) + packed


def read_metadata(reader: Reader, crc: int) -> tuple[Metadata, int]:
    packed = reader.take(reader.number())
    crc = reader.check(crc)
    try:
        inflater = zlib.decompressobj(wbits=-15)
        text, _, profile = inflater.decompress(packed, MAX_METADATA).partition(b"\n")
        fields = json.loads(text)
        spacing, unit = fields.get("spacing"), fields.get("unit")
        if spacing is not None:
            y, x = spacing = tuple(map(float, spacing))
        if inflater.eof and isinstance(unit, str | None) and (spacing is None or (0 < y < np.inf and 0 < x < np.inf)):
            return Metadata(profile or None, spacing, unit, bool(fields.get("inverted"))), crc
    except (zlib.error, ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        pass
    raise DecodeError("the stream is damaged: its metadata is malformed")


class Chunk(NamedTuple):
    splits: int
    pieces: list[bytes]  # one for each band; the first begins with the tree's piece


def chunk_block(chunk: Chunk) -> bytes:
    first, *others = map(len, chunk.pieces)
    numbers = [2 * first + (chunk.splits > 1), *others] + [chunk.splits] * (chunk.splits > 1)
    return b"".join([*map(number_bytes, numbers), *chunk.pieces])


def read_chunk(reader: Reader, bands: int) -> Chunk:
    first, several = divmod(reader.number(), 2)
    sizes = [first] + [reader.number() for _ in range(bands - 1)]
    splits = reader.number() if several else 1
    if reader.position + sum(sizes) > len(reader.data):  # copy nothing until all is here
        raise IncompleteError
    return Chunk(splits, [reader.take(size) for size in sizes])
