"""A block as grouping sees it: for each working pixel, a row of bytes from the network, and the network's inputs."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from imgclust._jit import inline, kernel
from imgclust.segmentation.colour import network
from imgclust.segmentation.colour.inputs import INPUTS
from imgclust.segmentation.tiled.blocks import Box, extent
from imgclust.segmentation.tiled.windows import OUTSIDE, USED

# Columns of a pixel's row. Chances are out of 255.
FRONT = 0  # the chance that it is not background
COLOUR, COLOURS = 1, 4
COLOUR_UNIT = 50  # the distance between learned colours that is as likely a border as not
SAME = 5  # + REACHES * axis + reach: the chance of one region on both sides of the face to the next pixel,
REACHES = 3  # between pixels 1, 3 and 9 apart
CORNER = 14  # and + 1: in a plane, whether it holds to the pixel below on the right, or left, by that corner alone
COLUMNS = 16
EVEN = 128

FOREIGN = 3  # a further state: in use, but another block's
RIM = 2  # pixels round the block, so that kernels need no bounds checks
MIRROR = 16  # pixels that the network sees beyond an image's edge
MOST_STRETCH = 4  # slices that lie farther apart than this many pixels are not viewed from the side
FEWEST_SLICES = 12  # nor is a stack thinner than this many pixels
BATCH_PIXELS = 2**17


class Field(NamedTuple):
    """Flat arrays over the block and its rim."""

    rows: np.ndarray  # uint8 (pixels, COLUMNS)
    inputs: np.ndarray  # float32 (INPUTS, pixels)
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
        """The block and its rim, from the last axes of an array over the window. Beyond that it repeats, or is `fill`."""
        sizes = array.shape[array.ndim - len(self.core) :]
        part = array[..., *(slice(max(span.start - RIM, 0), span.stop + RIM) for span in self.core)]
        lacks = [(max(RIM - span.start, 0), max(span.stop + RIM - size, 0)) for span, size in zip(self.core, sizes, strict=True)]
        widths = [(0, 0)] * (array.ndim - len(sizes)) + lacks
        return np.pad(part, widths, "edge") if fill is None else np.pad(part, widths, constant_values=fill)


def make_field(rows: np.ndarray, inputs: np.ndarray, states: np.ndarray, layout: Layout) -> Field:
    """From the block's rows, and its window's inputs and states."""
    states = layout.cut(states, OUTSIDE).ravel()
    own = layout.crop(states).copy()
    states[states == USED] = FOREIGN
    layout.crop(states)[...] = own
    return Field(rows, layout.cut(inputs).reshape(INPUTS, -1), states, layout.strides)


def mirror_unused(inputs: np.ndarray, states: np.ndarray) -> None:
    """Fill the pixels that are left out with reflections of the others, so that a mask's outline shows no border."""
    filled = states == USED
    for axis in reversed(range(states.ndim)):
        if not filled.all():
            shape = (math.prod(states.shape[:axis]), states.shape[axis], -1)
            _mirror(inputs.reshape(INPUTS, *shape), filled.reshape(shape))


@kernel
def _mirror(inputs: np.ndarray, filled: np.ndarray) -> None:
    """Along the middle axis, each run of filled pixels is reflected to and fro over its half of the gaps beside it."""
    size = filled.shape[1]
    for outer in range(filled.shape[0]):
        for inner in range(filled.shape[2]):
            line, start, done = filled[outer, :, inner], 0, 0
            while start < size and not line[start]:
                start += 1
            while start < size:
                stop = start
                while stop < size and line[stop]:
                    stop += 1
                following = stop
                while following < size and not line[following]:
                    following += 1
                last, length = size if following == size else (stop + following) // 2, stop - start
                for at in range(done, last):
                    turn = (at - start) % (2 * length)
                    for plane in range(INPUTS):
                        inputs[plane, outer, at, inner] = inputs[plane, outer, start + min(turn, 2 * length - 1 - turn), inner]
                    line[at] = True
                start, done = following, last


def network_rows(inputs: np.ndarray, layout: Layout) -> np.ndarray:
    """The block's rows. A volume is viewed in planes along each of its axes, and the views are averaged."""
    ndim = len(layout.core)
    rows = np.zeros((math.prod(layout.shape), COLUMNS), np.uint8)
    stretch = [max(round(step), 1) if ndim == 3 else 1 for step in layout.spacing]
    order = sorted(range(ndim), key=lambda axis: (stretch[axis] > MOST_STRETCH, -inputs.shape[1 + axis] * stretch[axis]))
    blind = [a for a in order[2:] if stretch[a] > MOST_STRETCH or inputs.shape[1 + a] * stretch[a] < FEWEST_SLICES]
    seen = [axis for axis in range(ndim) if axis not in blind]
    views = list(itertools.combinations(seen, 2)) or [(-1, 0)]
    for view in views:
        _add_view(rows, inputs, layout, view, [min(each, MOST_STRETCH) for each in stretch], len(views))
    for axis in blind:
        _compare_slices(rows, axis, layout.strides[axis])
    return rows


def _add_view(
    rows: np.ndarray, inputs: np.ndarray, layout: Layout, view: tuple[int, ...], stretch: list[int], views: int
) -> None:
    """Run the network on the planes that span the two axes of `view`. Axis -1 is one that the image lacks."""
    order = [next((axis for axis in range(len(layout.core)) if axis not in view), -1), *view]
    stack = inputs.transpose(0, *(1 + axis for axis in order if axis >= 0))
    stack = np.expand_dims(stack, [1 + at for at, axis in enumerate(order) if axis < 0])
    core = [layout.core[axis] if axis >= 0 else slice(0, 1) for axis in order]
    factors = [stretch[axis] if axis >= 0 else 1 for axis in order]
    strides = [int(layout.strides[axis]) if axis >= 0 else 0 for axis in order]
    lines = [_line(size, span, by) for size, span, by in zip(stack.shape[2:], core[1:], factors[1:], strict=True)]
    # For each of the plane's two axes: the block's first pixel in the outputs, its size, its step, and so on.
    places = [
        (start, span.stop - span.start, by, stride, SAME + REACHES * abs(axis))
        for (_, start), span, by, stride, axis in zip(lines, core[1:], factors[1:], strides[1:], view, strict=True)
    ]
    count = max(BATCH_PIXELS // (lines[0][0].size * lines[1][0].size), 1)
    stop = min(core[0].stop + (views == 1), stack.shape[1])  # a lone view's slices are compared with the next
    for first in range(core[0].start, stop, count):
        chosen = np.arange(first, min(first + count, stop))
        planes = stack[:, chosen]
        if views > 1 and factors[0] == 1:  # thin slices are noisy, and their neighbours show the same things
            planes += planes + stack[:, np.maximum(chosen - 1, 0)] + stack[:, np.minimum(chosen + 1, stack.shape[1] - 1)]
            planes /= 4
        for axis, (line, _) in zip((3, 2), lines[::-1], strict=True):
            planes = _resampled(planes, line, axis)
        (outputs,) = network.run("unet", ["outputs"], planes.swapaxes(0, 1))
        for plane, at in zip(outputs, chosen - core[0].start, strict=True):
            _gather(plane, rows[RIM * sum(strides) + at * strides[0] :], *places, views)


def _line(size: int, core: slice, stretch: int) -> tuple[np.ndarray, int]:
    """The places along one axis at which to sample a plane for the network, and where the core starts among them."""
    before = max(core.start * stretch, MIRROR)
    length = before + (core.stop - core.start) * stretch + max((size - core.stop) * stretch, MIRROR)
    places = core.start + (np.arange(length + -length % network.STRIDE) - before) / stretch
    return (size - 1) - np.abs(places % max(2 * size - 2, 1e-9) - (size - 1)), before


def _resampled(planes: np.ndarray, places: np.ndarray, axis: int) -> np.ndarray:
    low = planes.take(places.round(6).astype(int), axis)
    if not (share := (places.round(6) % 1).astype(np.float32)).any():
        return low
    return low + (planes.take(np.ceil(places).astype(int), axis) - low) * share.reshape(-1, *[1] * (3 - axis))


@inline
def _output(plane: np.ndarray, y: int, x: int, which: int) -> int:
    """The network keeps each square of four pixels together."""
    return plane[np.uint64(y >> 1), np.uint64(x >> 1), np.uint64(((y & 1) * 2 + (x & 1)) * network.OUTPUTS + which)]


@kernel
def _gather(plane: np.ndarray, rows: np.ndarray, down: tuple[int, ...], across: tuple[int, ...], views: int) -> None:
    """Add one plane's share to its rows. A longer reach is read from farther back, to be centred on the face."""
    (top, height, tall, row_stride, below), (left, width, wide, stride, beside) = down, across
    share, halve = 256 // views, views > 1
    near_down, near_right = network.DOWN if tall < 3 else network.DOWN_3, network.RIGHT if wide < 3 else network.RIGHT_3
    for i in range(height):
        for j in range(width):
            y, x, at = top + i * tall, left + j * wide, np.uint64(i * row_stride + j * stride)
            for column in range(1 + COLOURS):
                rows[at, FRONT + column] += _output(plane, y, x, network.FRONT + column) * share >> 8
            near = _output(plane, y, x, near_right)
            rows[at, beside] += min(near, _output(plane, y, x + wide - 1, network.RIGHT)) >> halve
            rows[at, beside + 1] += _output(plane, y, x + wide // 2 - 1, network.RIGHT_3) >> halve
            rows[at, beside + 2] += _output(plane, y, x + wide // 2 - 4, network.RIGHT_9) >> halve
            near = _output(plane, y, x, near_down)
            rows[at, below] += min(near, _output(plane, y + tall - 1, x, network.DOWN)) >> halve
            rows[at, below + 1] += _output(plane, y + tall // 2 - 1, x, network.DOWN_3) >> halve
            rows[at, below + 2] += _output(plane, y + tall // 2 - 4, x, network.DOWN_9) >> halve
            if rows[at, FRONT] >= EVEN > _output(plane, y + 1, x, network.FRONT):  # a thin line of an object
                for side in range(2):
                    to = x + 1 - 2 * side
                    slants = _output(plane, y + 1, to, network.FRONT) >= EVEN > _output(plane, y, to, network.FRONT)
                    rows[at, CORNER + side] = slants and _output(plane, y, x, network.DOWN_RIGHT + side) >= EVEN


def _compare_slices(rows: np.ndarray, axis: int, stride: int) -> None:
    """Without a view from the side, pixels of neighbouring slices are in one region as far as their colours agree."""
    here, ahead = rows[:-stride], rows[stride:]
    gaps = [np.abs(here[:, column].astype(np.float32) - ahead[:, column]) for column in range(COLOUR + COLOURS)]
    distance = np.sqrt(sum(gap * gap for gap in gaps[COLOUR:])) / COLOUR_UNIT
    same = np.minimum(255 / (1 + np.exp(4 * distance - 4)), 255 - gaps[FRONT])  # as the colours were trained
    here[:, SAME + REACHES * axis : SAME + REACHES * (axis + 1)] = same[:, None]


def blank_rows(layout: Layout) -> np.ndarray:
    """The rows of a block in which nothing changes: all one region, and no object."""
    rows = np.zeros((math.prod(layout.shape), COLUMNS), np.uint8)
    rows[:, SAME:CORNER] = 255
    return rows


def drawn_rows(values: np.ndarray, layout: Layout) -> np.ndarray:
    """The rows of a drawing, from its window's lattice values. Its colours are kept as a hash, in place of learned ones."""
    values = layout.cut(np.moveaxis(values, -1, 0)).reshape(values.shape[-1], -1)
    rows = np.zeros((values.shape[1], COLUMNS), np.uint8)

    def equal(step: int) -> np.ndarray:
        return (values == np.roll(values, -step, 1)).all(0)

    hashes = np.zeros(len(rows), np.uint32)
    for channel in values:
        hashes = (hashes ^ (channel + np.float32(0)).view(np.uint32)) * np.uint32(2654435761)
    rows[:, COLOUR : COLOUR + COLOURS] = hashes[:, None].view(np.uint8)
    faces = [equal(stride) for stride in layout.strides]
    for axis, same in enumerate(faces):
        rows[:, SAME + REACHES * axis] = same * np.uint8(255)
    if len(faces) == 2:  # a thin line holds together at its corners, but a checkerboard does not
        width = layout.strides[0]
        square = faces[0] & faces[1] & np.roll(faces[1], -width)
        thin = ~(square | np.roll(square, 1) | np.roll(square, width) | np.roll(square, width + 1))
        for side, step in enumerate((width + 1, width - 1)):
            rows[:, CORNER + side] = equal(step) & (thin | np.roll(thin, -step)) & ~faces[0] & ~np.roll(faces[1], side)
    return rows
