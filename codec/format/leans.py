"""How each colour looks from within a split: where it lies on the line from the kept colour to the new one."""

from typing import NamedTuple

import numpy as np

from codec.format.integers import at, wide
from imgclust.jit import inline

UNIT = 256  # the lean of the new colour; the kept one has -UNIT
MAX_SIXTEENTHS = 1024

Direction = tuple[int, int, int, int]


class Axis(NamedTuple):
    direction: Direction  # its longest part is 32, which keeps every projection within 32 bits
    middle: int
    length: int


@inline
def split_axis(colors: np.ndarray, kept: int) -> Axis:
    a, b = colors[kept], colors[kept + 1]
    steps = (wide(b[0]) - wide(a[0]), wide(b[1]) - wide(a[1]), wide(b[2]) - wide(a[2]), wide(b[3]) - wide(a[3]))
    longest = max(abs(steps[0]), abs(steps[1]), abs(steps[2]), abs(steps[3]))
    direction = (32 * steps[0] // longest, 32 * steps[1] // longest, 32 * steps[2] // longest, 32 * steps[3] // longest)
    low, high = _project(colors, kept, direction), _project(colors, kept + 1, direction)
    return Axis(direction, low + high, high - low)


@inline
def _project(colors: np.ndarray, node: int, direction: Direction) -> int:
    projection = 0
    for channel in range(4):
        projection += wide(colors[at(node), channel]) * direction[channel]
    return projection


@inline
def other_lean(colors: np.ndarray, node: int, axis: Axis) -> int:
    """The lean of a colour that is not being split. Its low four bits hold its class: 2, 3 or 4 by distance."""
    offset = 2 * _project(colors, node, axis.direction) - axis.middle
    sixteenths = min(wide(np.uint32(16 * abs(offset)) // np.uint32(axis.length)), MAX_SIXTEENTHS)
    size = 16 * sixteenths + 2 + (sixteenths >= 24) + (sixteenths >= 56)
    return size if offset > 0 else -size
