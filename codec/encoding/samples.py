"""Fitting the number types of files and of Pillow into a stream's, without changing a value."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from codec.format.container import DTYPES
from codec.format.keys import packed

BLOCK = 1 << 22  # samples looked at in one step, so that a large volume needs no copy
STRIP_ROWS, STRIP_SLICES = 32, 4
GOLDEN = (5**0.5 - 1) / 2


def blocks(pixels: np.ndarray) -> Iterator[np.ndarray]:
    step = max(1, BLOCK // pixels[0].size)
    return (pixels[start : start + step] for start in range(0, len(pixels), step))


def whole_range(pixels: np.ndarray) -> tuple[int, int]:
    """The least and the greatest value, or a ValueError if any is not a whole number."""
    if pixels.dtype.kind == "f" and not all((np.isfinite(b) & (b == np.rint(b))).all() for b in blocks(pixels)):
        raise ValueError(f"its {pixels.dtype} values include fractions or NaN, and a stream holds whole numbers only")
    return int(pixels.min()), int(pixels.max())


def stored_type(pixels: np.ndarray) -> np.dtype:
    """Which of uint8, uint16 and int16 holds these values, or a ValueError that says why none does."""
    if pixels.dtype.newbyteorder("=") in DTYPES:
        return pixels.dtype.newbyteorder("=")
    if pixels.dtype == bool:
        return DTYPES[0]
    low, high = whole_range(pixels)
    for dtype in DTYPES[1:]:
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return dtype
    raise ValueError(
        f"its values run from {low:.10g} to {high:.10g}, which the 16 bits of a stream cannot hold; "
        "if they are labels, encode them as categorical"
    )


def storable(pixels: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
    """The same values in their `stored_type`. True and False become 255 and 0."""
    if pixels.dtype == bool:
        return (pixels != 0) * np.uint8(255)
    return pixels.astype(stored_type(pixels) if dtype is None else dtype, copy=False)


class Samples(NamedTuple):
    """A picture or a volume, with a last axis of channels, which is turned into stored samples a part at a time."""

    pixels: np.ndarray
    dtype: np.dtype
    calm: bool = False  # speckle is taken out, for stages that lead to no exact one

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:-1]

    @property
    def unsigned(self) -> np.dtype:
        return np.dtype(f"u{self.dtype.itemsize}")

    def take(self, part: slice = slice(None)) -> np.ndarray:
        values = storable(self.pixels[part], self.dtype)
        if self.calm:
            values = _median_of_three(_median_of_three(values, -2), -3)
        return values.view(np.uint16) ^ np.uint16(0x8000) if self.dtype == np.int16 else values

    def excerpt(self, size: int) -> "Samples":
        """About `size` pixels from all over, as strips that are a few slices deep. Or all, if there are few more."""
        if math.prod(self.shape) <= 2 * size:
            return self
        volume = self.pixels.reshape(-1, *self.pixels.shape[-3:]) if len(self.shape) == 2 else self.pixels
        depth, height, width = volume.shape[:3]
        slices = min(depth, STRIP_SLICES)
        rows = min(height, STRIP_ROWS)
        columns = min(width, max(size // (16 * slices * rows), STRIP_ROWS))
        count = size // (slices * rows * columns)
        even, scattered = (np.arange(count) + 0.5) / count, np.arange(count) * GOLDEN % 1
        places = np.column_stack([even, scattered if depth > 1 else even, np.arange(count) * 2**0.5 % 1])
        corners = (places * (depth - slices + 1, height - rows + 1, width - columns + 1)).astype(int)
        strips = [volume[z : z + slices, y : y + rows, x : x + columns] for z, y, x in corners]
        return self._replace(pixels=np.concatenate(strips) if len(self.shape) == 3 else np.concatenate(strips, 1)[0])

    def count_colors(self) -> int:
        keys = (packed(self._replace(pixels=block).take()).ravel() for block in blocks(self.pixels))
        bits = 8 * self.dtype.itemsize * self.pixels.shape[-1]
        if bits <= 16 or (bits == 24 and self.pixels.size > BLOCK):
            seen = np.zeros(1 << bits, bool)
            for block in keys:
                seen[block] = True
            return int(np.count_nonzero(seen))
        return len(distinct(np.concatenate([distinct(block) for block in keys])))


def _median_of_three(values: np.ndarray, axis: int) -> np.ndarray:
    """Of each value and its two neighbours along an axis. The ends stay as they are."""
    medians = values.copy()
    line = np.moveaxis(values, axis, 0)
    low, high = np.minimum(line[:-2], line[2:]), np.maximum(line[:-2], line[2:])
    np.maximum(low, np.minimum(high, line[1:-1], out=high), out=np.moveaxis(medians, axis, 0)[1:-1])
    return medians


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique` by sorting, which is much the quicker way when many differ."""
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])]


class Flatness(NamedTuple):
    outlines: float  # of the pixels that differ from their left one, the share that equal the one above; low in noise
    solid: float  # the share of all pixels that equal both


def flatness(pixels: np.ndarray) -> Flatness:
    here = pixels[..., 1:, 1:, :]
    as_left = as_above = np.ones(here.shape[:-1], bool)
    for channel in range(pixels.shape[-1]):
        as_left = as_left & (here[..., channel] == pixels[..., 1:, :-1, channel])
        as_above = as_above & (here[..., channel] == pixels[..., :-1, 1:, channel])
    solid, changes = np.count_nonzero(as_left & as_above), as_left.size - np.count_nonzero(as_left)
    return Flatness((np.count_nonzero(as_above) - solid) / changes if changes else 1.0, solid / max(as_left.size, 1))
