"""The fixed grid of blocks that an image is worked on in, and boxes within it."""

import itertools
import math
from typing import NamedTuple

import numpy as np

# By the number of axes. A network needs to see a whole organ, and its outputs for a block must fit a laptop.
BLOCK_PIXELS = {2: 512**2, 3: 136**3}
LONGEST_SIDE = {2: 1024, 3: 512}
MARGIN = {2: 32, 3: 16}  # working pixels of context round a block

Box = tuple[slice, ...]
Index = tuple[int, ...]


class Grid(NamedTuple):
    """Equal blocks that cover an image; the last along each axis may be short."""

    shape: tuple[int, ...]
    block: tuple[int, ...]
    scale: tuple[int, ...]  # the pixels along each axis that make one working pixel
    spacing: tuple[float, ...]  # of the working pixels, relative to the finest axis

    @property
    def axes(self) -> list[int]:
        """Those along which there is more than one pixel, or the last if there are none."""
        return [axis for axis, size in enumerate(self.shape) if size > 1] or [len(self.shape) - 1]

    def boxes(self) -> dict[Index, Box]:
        """The blocks, in C order."""
        return {index: cell_box(index, self.block, self.shape) for index in cells_in(whole(self.shape), self.block)}

    def window(self, box: Box) -> Box:
        """A block with its margin, cut to the image."""
        margin = MARGIN[max(len(self.axes), 2)]
        reach = [max(math.ceil(margin / step), 2) * each for step, each in zip(self.spacing, self.scale, strict=True)]
        return grown(box, reach, self.shape)

    def reduced(self, box: Box) -> Box:
        """The working pixels that a box touches."""
        return tuple(slice(span.start // by, -(-span.stop // by)) for span, by in zip(box, self.scale, strict=True))


def make_grid(shape: tuple[int, ...], spacing: tuple[float, ...] | None = None, zoom: int = 1) -> Grid:
    """`zoom` pixels of the finest axis make a working pixel. Coarser axes are reduced less, or not at all."""
    thick = np.array(shape) > 1
    steps = np.array(spacing or np.ones(len(shape)), float)
    steps = np.where(thick, steps / steps[thick].min(initial=np.inf), 1).round(3)
    scale = np.clip(np.rint(zoom / steps), 1, np.maximum(np.array(shape) // 2, 1)).astype(int)
    sizes, ndim = -(-np.array(shape) // scale), max(thick.sum(), 2)
    budget, block = float(BLOCK_PIXELS[ndim]), np.ones_like(scale)
    for done, axis in enumerate(np.argsort(sizes, kind="stable")):  # a short axis leaves its share to the others
        count = math.ceil(sizes[axis] / min(budget ** (1 / (len(shape) - done)), LONGEST_SIDE[ndim]) - 1e-9)
        block[axis] = -(-sizes[axis] // count)
        budget /= block[axis]
    steps = np.where(thick, steps * scale / (steps * scale)[thick].min(initial=np.inf), 1)
    return Grid(tuple(shape), *(tuple(each.tolist()) for each in (block * scale, scale, steps)))


def cells_in(box: Box, cell: tuple[int, ...]) -> list[Index]:
    """The indices of the cells of a regular grid that a box touches, in C order."""
    spans = (range(span.start // side, -(-span.stop // side)) for span, side in zip(box, cell, strict=True))
    return list(itertools.product(*spans))


def cell_box(index: Index, cell: tuple[int, ...], shape: tuple[int, ...]) -> Box:
    return tuple(
        slice(at * side, min((at + 1) * side, size)) for at, side, size in zip(index, cell, shape, strict=True)
    )


def grown(box: Box, reach: list[int], shape: tuple[int, ...]) -> Box:
    """The box with so many more pixels on each side, cut to an image of that shape."""
    spans = zip(box, reach, shape, strict=True)
    return tuple(slice(max(span.start - by, 0), min(span.stop + by, size)) for span, by, size in spans)


def within(box: Box, outer: Box) -> Box:
    """The part of a box that lies in `outer`, counted from `outer`'s corner. It may be empty."""
    return tuple(
        slice(max(span.start, edge.start) - edge.start, max(min(span.stop, edge.stop) - edge.start, 0))
        for span, edge in zip(box, outer, strict=True)
    )


def whole(shape: tuple[int, ...]) -> Box:
    return tuple(slice(0, size) for size in shape)


def extent(box: Box) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in box)
