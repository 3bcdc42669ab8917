"""The bytes around the coded streams: header, chunks and their checks. No kernel runs here."""

import math
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

MAGIC = b"TURT"
VERSION = 2
MAX_PIXELS, MAX_VOXELS = 256_000_000, 500_000_000  # the decoder's defaults
HARD_LIMIT = 1 << 29  # pixels of a picture, or places in a slab's plane
MAX_FINISH_PLANE = 1 << 27
MAX_SIDE = 1 << 24
MAX_SLICES = 1 << 16
MAX_CELL = 1 << 12
MAX_BANDS, MAX_SLABS = 16, 256
LONG_CHECK = 256  # a block of this many bytes has a 4-byte check; a shorter one has 2
DTYPES = (np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.int16))
ARRAY_TYPES = tuple(map(np.dtype, ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]))
EXACT, METADATA, CHANNEL_AXIS, CATEGORICAL, NO_ALPHA = (1 << bit for bit in range(4, 9))  # flags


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
    channels: int  # in a categorical stream, the 16-bit parts of an ID
    dtype: np.dtype  # of the samples as stored
    colors: int  # after the last split
    exact: bool  # the last stage is the original
    band_height: int  # in rows of cells, or a volume's in slices
    has_metadata: bool
    first_color: tuple[int, ...]
    channel_axis: bool = False  # a grey picture's array has a last axis of length 1
    # Version 2 adds the rest.
    categorical: bool = False
    no_alpha: bool = False  # the last of 2 or 4 channels is a measurement, not opacity
    depth: int = 0  # of a volume; 0 for a picture
    cell: int = 1  # the splits see blocks of this many pixels a side
    array_type: np.dtype | None = None  # what the encoder was given, if not `dtype`
    metadata_after: int = 1  # the metadata follows the block that brings this many colours
    finish_colors: int = 0  # of the exact picture, if a finish gives it

    @property
    def version(self) -> int:
        """The first that can hold this header."""
        return 2 if self.categorical or self.no_alpha or self.additions != (0, 1, 0, 1, 0) else 1

    @property
    def additions(self) -> tuple[int, ...]:
        array_type = 0 if self.array_type is None else ARRAY_TYPES.index(self.array_type) + 1
        return self.depth, self.cell, array_type, self.metadata_after, self.finish_colors

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return (self.depth, self.height, self.width)[0 if self.depth else 1 :]

    @cached_property
    def grid(self) -> tuple[int, ...]:
        """The shape in cells."""
        return tuple(-(-side // self.cell) for side in self.shape)

    @property
    def pixel_shape(self) -> tuple[int, ...]:
        channels = 1 if self.categorical else self.channels
        return (channels,) if channels > 1 or self.channel_axis else ()

    @property
    def alpha(self) -> bool:
        return self.channels in (2, 4) and not (self.no_alpha or self.categorical)

    @property
    def peak(self) -> int:
        return (1 << 8 * self.dtype.itemsize) - 1

    @property
    def last_colors(self) -> int:
        return self.finish_colors or self.colors

    @cached_property
    def bands(self) -> int:
        return -(-self.grid[0] // self.band_height)

    @cached_property
    def band_slices(self) -> list[slice]:
        """Each band's part of the grid's first axis."""
        length = self.grid[0]
        return [slice(start, min(start + self.band_height, length)) for start in range(0, length, self.band_height)]

    @property
    def possible(self) -> bool:
        """Whether the format allows it."""
        if not (1 <= min(self.width, self.height) <= max(self.width, self.height) <= MAX_SIDE):
            return False
        if not (1 <= self.cell <= MAX_CELL and 1 <= self.band_height <= self.grid[0] and self.depth <= MAX_SLICES):
            return False
        plane = self.width * (self.height if self.depth else self.band_height)
        places = (self.band_height + 2) * (self.height + 2) * (self.width + 2) if self.depth else math.prod(self.shape)
        finish_fits = self.colors < self.finish_colors <= math.prod(self.shape) and plane <= MAX_FINISH_PLANE
        return (
            places <= HARD_LIMIT
            and self.bands <= (MAX_SLABS if self.depth else MAX_BANDS)
            and 1 <= self.metadata_after <= self.colors <= min(math.prod(self.grid), HARD_LIMIT)
            and (self.cell == 1 or not (self.depth or self.exact or self.categorical))
            and (not self.finish_colors or (finish_fits and self.exact and not self.categorical))
            and (not self.categorical or (self.dtype == np.uint16 and self.array_type is not None))
        )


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
    flags = header.channels - 1 | DTYPES.index(header.dtype) << 2 | EXACT * header.exact
    flags |= METADATA * header.has_metadata | CHANNEL_AXIS * header.channel_axis
    flags |= CATEGORICAL * header.categorical | NO_ALPHA * header.no_alpha
    numbers = [flags, header.width, header.height, header.band_height % header.grid[0], header.colors]
    numbers += header.additions if header.version > 1 else ()
    color = b"".join(value.to_bytes(header.dtype.itemsize, "little") for value in header.first_color)
    return MAGIC + bytes([header.version]) + b"".join(map(number_bytes, numbers)) + color


def read_header(reader: Reader) -> tuple[Header, int]:
    """The header, and the running CRC after it."""
    if not MAGIC.startswith(reader.data[: len(MAGIC)]):
        raise DecodeError("not a .turt stream")
    version = reader.take(len(MAGIC) + 1)[-1]
    if not 1 <= version <= VERSION:
        raise DecodeError(f"the stream has format version {version}, and this decoder reads versions 1 to {VERSION}")
    flags, width, height, band_height, colors = (reader.number() for _ in range(5))
    additions = [reader.number() for _ in range(5)] if version > 1 else [0, 1, 0, 1, 0]
    depth, cell, array_type, metadata_after, finish_colors = additions
    if flags >= (2 * NO_ALPHA if version > 1 else CATEGORICAL) or flags >> 2 & 3 >= len(DTYPES):
        raise DecodeError("the stream is damaged: its header has unknown flags")
    channels, dtype = (flags & 3) + 1, DTYPES[flags >> 2 & 3]
    color = tuple(int.from_bytes(reader.take(dtype.itemsize), "little") for _ in range(channels))
    crc = reader.check(0)
    length = depth or -(-height // max(cell, 1))
    if band_height < length and array_type <= len(ARRAY_TYPES):
        header = Header(
            width=width,
            height=height,
            channels=channels,
            dtype=dtype,
            colors=colors,
            exact=bool(flags & EXACT),
            band_height=band_height or length,
            has_metadata=bool(flags & METADATA),
            first_color=color,
            channel_axis=bool(flags & CHANNEL_AXIS),
            categorical=bool(flags & CATEGORICAL),
            no_alpha=bool(flags & NO_ALPHA),
            depth=depth,
            cell=cell,
            array_type=(None, *ARRAY_TYPES)[array_type],
            metadata_after=metadata_after,
            finish_colors=finish_colors,
        )
        if header.possible:
            return header, crc
    raise DecodeError(f"the header is impossible: {width} x {height} pixels, {colors} colours")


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


def stream_of(header: Header, metadata: bytes, chunks: list[Chunk], finish: list[bytes] | None = None) -> bytes:
    """A whole stream, from its header, its metadata block, its chunks and each band's piece of its finish."""
    blocks, colors = [header_block(header)], 1
    place = 1
    for chunk in chunks:
        place += colors < header.metadata_after
        colors += chunk.splits
        blocks.append(chunk_block(chunk))
    if header.has_metadata:
        blocks.insert(place, metadata)
    return sealed(blocks + ([chunk_block(Chunk(1, finish))] if finish else []))
