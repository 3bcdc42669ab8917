"""A block as grouping sees it: for each working pixel, a row of bytes from the network, and the network's inputs."""

import math
from typing import NamedTuple

import numpy as np

from imgclust.jit import inline
from imgclust.segmentation.tiled.blocks import Box, extent
from imgclust.segmentation.tiled.windows import OUTSIDE, USED

# Columns of a pixel's row. Chances are out of 255.
FRONT = 0  # the chance that it is not background
COLOUR, COLOURS = 1, 4
COLOUR_UNIT = 50  # the distance between learned colours that is as likely a border as not
DARKER, BRIGHTER = 5, 6  # the chances that it is of a material darker or brighter than the scan's main one
SAME = 7  # + REACHES * axis + reach: the chance of one region on both sides of the face to the next pixel,
REACHES = 3  # between pixels 1, 3 and 9 apart
# A flat drawing has no third axis. Here and + 1: whether a pixel holds by its lower right, or left, corner alone.
CORNER = SAME + 2 * REACHES
COLUMNS = 16
EVEN = 128

FOREIGN = 3  # a further state: in use, but another block's
RIM = 2  # pixels round the block, so that kernels need no bounds checks


@inline
def material(front: int, darker: int, brighter: int) -> int:
    """The likeliest: 0 for the background, 1 for the main material, 2 for a darker one and 3 for a brighter."""
    return (front >= EVEN) * (1 + ((darker >= EVEN) | (brighter >= EVEN)) * (1 + (brighter > darker)))


class Field(NamedTuple):
    """Flat arrays over the block and its rim."""

    rows: np.ndarray  # uint8 (pixels, COLUMNS)
    inputs: np.ndarray  # float32 (planes, pixels); a grey scan has no hues
    states: np.ndarray
    strides: np.ndarray  # one for each axis that has more than one pixel


class Layout(NamedTuple):
    """Where a block lies in its window, along the axes that have more than one pixel."""

    core: Box
    spacing: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """With the rim."""
        return tuple(size + 2 * RIM for size in extent(self.core))

    @property
    def strides(self) -> np.ndarray:
        return np.array([math.prod(self.shape[axis + 1 :]) for axis in range(len(self.core))], np.int64)

    def crop(self, flat: np.ndarray) -> np.ndarray:
        return flat.reshape(self.shape + flat.shape[1:])[(slice(RIM, -RIM),) * len(self.core)]

    def cut(self, array: np.ndarray, fill: int | None = None) -> np.ndarray:
        """The block and its rim, from an array whose last axes are the window. Beyond it they repeat, or are `fill`."""
        sizes = array.shape[array.ndim - len(self.core) :]
        box = tuple(slice(max(span.start - RIM, 0), span.stop + RIM) for span in self.core)
        part = array[(slice(None),) * (array.ndim - len(box)) + box]
        lacks = [
            (max(RIM - span.start, 0), max(span.stop + RIM - size, 0))
            for span, size in zip(self.core, sizes, strict=True)
        ]
        widths = [(0, 0)] * (array.ndim - len(sizes)) + lacks
        return np.pad(part, widths, "edge") if fill is None else np.pad(part, widths, constant_values=fill)


def make_field(rows: np.ndarray, inputs: np.ndarray, states: np.ndarray, layout: Layout) -> Field:
    """From the block's rows, and its window's inputs and states."""
    states = layout.cut(states, OUTSIDE).ravel()
    own = layout.crop(states).copy()
    states[states == USED] = FOREIGN
    layout.crop(states)[...] = own
    return Field(rows, layout.cut(inputs).reshape(len(inputs), -1), states, layout.strides)
