"""Showing a block to the network, plane by plane, and gathering its answers into the block's rows."""

import itertools
import math

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.segmentation.colour import network
from imgclust.segmentation.colour.field import (
    COLOUR,
    COLOUR_UNIT,
    COLOURS,
    COLUMNS,
    FRONT,
    REACHES,
    RIM,
    SAME,
    Layout,
)
from imgclust.segmentation.colour.flat import blank_rows
from imgclust.segmentation.colour.inputs import BRIGHTNESS, INPUTS
from imgclust.segmentation.tiled.windows import USED

MIRROR = 16  # pixels that the network sees beyond an image's edge
MOST_STRETCH = 4  # slices that lie farther apart than this many pixels are not viewed from the side
FEWEST_SLICES = 12  # nor is a stack thinner than this many pixels
BATCH_PIXELS = 2**17
VIEW_SAY = 160  # out of 256, for each of the two views that cross a face. Over half, as often only one shows a border
HOT = 1.0  # half the range of the bulk of the image


def mirror_unused(inputs: np.ndarray, states: np.ndarray) -> None:
    """Fill the pixels that are left out with reflections of the others, so that a mask's outline shows no border."""
    filled = states == USED
    for axis in reversed(range(states.ndim)):
        if not filled.all():
            shape = (math.prod(states.shape[:axis]), states.shape[axis], -1)
            _mirror(inputs.reshape(len(inputs), *shape), filled.reshape(shape))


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
                    for plane in range(len(inputs)):
                        inputs[plane, outer, at, inner] = inputs[
                            plane, outer, start + min(turn, 2 * length - 1 - turn), inner
                        ]
                    line[at] = True
                start, done = following, last


@kernel
def _drop_hot_pixels(planes: np.ndarray) -> None:
    """Replace each pixel that stands far out from all eight round it. The network would make an object of it."""
    for y in range(1, planes.shape[1] - 1):
        for x in range(1, planes.shape[2] - 1):
            own = planes[BRIGHTNESS, y, x]
            if abs(own - planes[BRIGHTNESS, y, x - 1]) > HOT:
                low, high = np.inf, -np.inf
                for place in (0, 1, 2, 3, 5, 6, 7, 8):
                    other = planes[BRIGHTNESS, y + place // 3 - 1, x + place % 3 - 1]
                    low, high = min(low, other), max(high, other)
                if max(own - high, low - own) > HOT + high - low:
                    for plane in range(len(planes)):
                        planes[plane, y, x] = planes[plane, y, x - 1]


def network_rows(inputs: np.ndarray, layout: Layout) -> np.ndarray:
    """The block's rows. A volume is viewed in planes along each of its axes, which are then combined."""
    ndim = len(layout.core)
    if ndim > 1:  # a stack's slices go end to end, which only the pixels on their edges could notice
        _drop_hot_pixels(inputs.reshape(len(inputs), -1, inputs.shape[-1]))
    rows = blank_rows(layout)
    stretch = [max(round(step), 1) if ndim == 3 else 1 for step in layout.spacing]
    order = sorted(
        range(ndim), key=lambda axis: (stretch[axis] > MOST_STRETCH, -inputs.shape[1 + axis] * stretch[axis])
    )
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
            before, after = stack[:, np.maximum(chosen - 1, 0)], stack[:, np.minimum(chosen + 1, stack.shape[1] - 1)]
            planes.clip(np.minimum(before, after), np.maximum(before, after), out=planes)  # a median keeps edges
        planes = _resampled(np.ascontiguousarray(planes.swapaxes(0, 1)), *(line.round(6) for line, _ in lines))
        (outputs,) = network.run("unet", ["outputs"], planes)
        for plane, at in zip(outputs, chosen - core[0].start, strict=True):
            _gather(plane, rows[RIM * sum(strides) + at * strides[0] :], *places, views)


def _line(size: int, core: slice, stretch: int) -> tuple[np.ndarray, int]:
    """The places along one axis at which to sample a plane for the network, and where the core starts among them."""
    before = max(core.start * stretch, MIRROR)
    length = before + (core.stop - core.start) * stretch + max((size - core.stop) * stretch, MIRROR)
    places = core.start + (np.arange(length + -length % network.STRIDE) - before) / stretch
    return (size - 1) - np.abs(places % max(2 * size - 2, 1e-9) - (size - 1)), before


@kernel
def _resampled(planes: np.ndarray, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    """The planes, whose last two axes are rows and columns, at those places, with any hues that they lack."""
    out = np.zeros((len(planes), INPUTS, len(ys), len(xs)), np.float32)
    line = np.zeros(planes.shape[3] + 1, np.float32)
    lefts, shares = np.empty(len(xs), np.uint32), np.empty(len(xs), np.float32)
    for j in range(len(xs)):
        lefts[j], shares[j] = int(xs[j]), xs[j] % 1
    for at in range(len(planes)):
        for plane in range(planes.shape[1]):
            for i in range(len(ys)):
                upper, lower = planes[at, plane, int(ys[i])], planes[at, plane, math.ceil(ys[i])]
                share, row = np.float32(ys[i] % 1), out[at, plane, i]
                for x in range(len(upper)):
                    line[x] = upper[x] + (lower[x] - upper[x]) * share
                for j in range(len(row)):
                    row[j] = line[lefts[j]] + (line[lefts[j] + np.uint32(1)] - line[lefts[j]]) * shares[j]
    return out


@inline
def _down(y: int, pitch: int) -> np.uint64:
    """Where a row's outputs start in a flat plane. The network keeps each square of four pixels together."""
    return np.uint64((y >> 1) * pitch + (y & 1) * 2 * network.OUTPUTS)


@inline
def _across(x: int, which: int) -> np.uint64:
    return np.uint64((2 * x - (x & 1)) * network.OUTPUTS + which)


@inline
def _lower(rows: np.ndarray, at: np.uint64, column: int, chance: int, say: int) -> None:
    place = at + np.uint64(column)
    rows[place] = max(np.int64(rows[place]) - ((255 - np.int64(chance)) * say >> 8), 0)


@kernel
def _gather(plane: np.ndarray, rows: np.ndarray, down: tuple[int, ...], across: tuple[int, ...], views: int) -> None:
    """Add one plane's share to its rows. A longer reach is read from farther back, to be centred on the face."""
    (top, height, tall, row_stride, below), (left, width, wide, stride, beside) = down, across
    share, say = 256 // views, 256 if views == 1 else VIEW_SAY
    near_down, near_right = network.DOWN if tall < 3 else network.DOWN_3, network.RIGHT if wide < 3 else network.RIGHT_3
    flat, out, pitch = plane.ravel(), rows.ravel(), plane.shape[1] * plane.shape[2]
    for i in range(height):
        y = top + i * tall
        here, last = _down(y, pitch), _down(y + tall - 1, pitch)
        middle, far = _down(y + tall // 2 - 1, pitch), _down(y + tall // 2 - 4, pitch)
        for j in range(width):
            x, at = left + j * wide, np.uint64((i * row_stride + j * stride) * COLUMNS)
            own = here + _across(x, network.FRONT)
            for column in range(np.uint64(SAME)):
                out[at + column] += np.int64(flat[own + column]) * share >> 8
            right = min(flat[here + _across(x, near_right)], flat[here + _across(x + wide - 1, network.RIGHT)])
            _lower(out, at, beside, right, say)
            _lower(out, at, beside + 1, flat[here + _across(x + wide // 2 - 1, network.RIGHT_3)], say)
            _lower(out, at, beside + 2, flat[here + _across(x + wide // 2 - 4, network.RIGHT_9)], say)
            lower = min(flat[here + _across(x, near_down)], flat[last + _across(x, network.DOWN)])
            _lower(out, at, below, lower, say)
            _lower(out, at, below + 1, flat[middle + _across(x, network.DOWN_3)], say)
            _lower(out, at, below + 2, flat[far + _across(x, network.DOWN_9)], say)


def _compare_slices(rows: np.ndarray, axis: int, stride: int) -> None:
    """Without a view from the side, pixels of neighbouring slices are in one region as far as their colours agree."""
    here, ahead = rows[:-stride], rows[stride:]
    gaps = [np.abs(here[:, column].astype(np.float32) - ahead[:, column]) for column in range(COLOUR + COLOURS)]
    distance = np.sqrt(sum(gap * gap for gap in gaps[COLOUR:])) / COLOUR_UNIT
    same = np.minimum(255 / (1 + np.exp(4 * distance - 4)), 255 - gaps[FRONT])  # as the colours were trained
    here[:, SAME + REACHES * axis : SAME + REACHES * (axis + 1)] = same[:, None]
