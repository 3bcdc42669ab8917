"""Drawings, in which every change of colour is a border and no network is needed, and telling them from scans."""

import math

import numpy as np

from imgclust.jit import kernel
from imgclust.segmentation.colour.field import COLOUR, COLOURS, COLUMNS, CORNER, REACHES, SAME, Layout
from imgclust.segmentation.colour.lattice import spread

LINE = 8  # pixels in a sampled line; its middle two differ
CLEAN_SHARE = 0.75  # of the changes of value, in an image without noise
MOST_STEPS = 24  # more evenly spaced levels than this are a rounded ramp, not a step wedge
SQUARE_ROWS, LARGEST_SQUARE = 64, 17
FEW_LEVELS = 7  # so few may be faint noise, which takes a step for single pixels only


def sample_lines(samples: np.ndarray, used: np.ndarray, axes: list[int], count: int) -> np.ndarray:
    """About `count` short lines across a change of value, or fewer if there are few. Channels come last."""
    values, usable = samples.reshape(used.size, -1), used.ravel()
    lines = [np.empty((0, LINE, values.shape[1]), values.dtype)]
    for axis in axes:
        stride = math.prod(used.shape[axis + 1 :])
        ahead, differs = values[stride:], np.zeros(max(used.size - stride, 0), bool)
        for channel in range(values.shape[1]):
            differs |= ahead[:, channel] != values[:-stride, channel]
        starts = _line_starts(differs & usable[stride:] & usable[:-stride], used.shape[axis], stride)
        # Busy blocks give more lines, but a lone object in an empty image still gives enough.
        wanted = math.ceil(count / len(axes) * max(starts.size / used.size, 0.25))
        where = starts[spread(starts.size, wanted), None] + stride * np.arange(LINE)
        lines.append(values[where[usable[where].all(1)]])
    return np.concatenate(lines)


@kernel
def _line_starts(differs: np.ndarray, size: int, stride: int) -> np.ndarray:
    starts = np.empty(differs.size + 1, np.int32)
    count = 0
    for slab in range(0, differs.size, size * stride):
        for start in range(slab, slab + (size - LINE + 1) * stride):
            starts[np.uint64(count)] = start
            count += differs[np.uint64(start + (LINE // 2 - 1) * stride)]
    return starts[:count]


def is_drawing(lines: np.ndarray, pixels: np.ndarray, squares: bool) -> bool:
    """Whether the image is flat colours with clean steps, from its lines and sampled pixels on the lattice."""
    if not lines.size:  # nothing changes, or there is no room for a line
        return len(np.unique(pixels, axis=0)) <= FEW_LEVELS
    middle = LINE // 2
    like_before = (lines == lines[:, middle - 1, None]).all(2)
    like_after = (lines == lines[:, middle, None]).all(2)
    plateau = like_before[:, middle - 2] & like_after[:, middle + 1]
    if np.mean(plateau | (like_before | like_after).all(1)) < CLEAN_SHARE:
        return False
    channel = np.argmax((lines[:, middle] != lines[:, middle - 1]).sum(0))
    levels = np.unique(np.r_[pixels[:, channel], lines[..., channel].ravel()])
    if levels.size <= 2:
        return True
    steps = np.abs(lines[:, middle, channel] - lines[:, middle - 1, channel])
    if (step := np.median(steps[steps > 0])) >= 1.5 * np.median(np.diff(levels)):
        return bool(levels.size <= 16 or (step > np.ptp(levels) / 16 and not squares))
    # The usual step is the least there is.
    if levels.size < FEW_LEVELS:
        return bool(plateau.mean() > CLEAN_SHARE / 2)
    return bool(levels.size <= MOST_STEPS and plateau.mean() > CLEAN_SHARE)


def square_side(samples: np.ndarray, used: np.ndarray) -> int:
    """If a block changes at few columns, and in most rows there, their least distance; else 0.

    In a block that was enlarged into squares, that is their side.
    """
    rows = spread(used[..., 0].size, SQUARE_ROWS)
    values, used = samples.reshape(-1, *samples.shape[-2:])[rows], used.reshape(-1, used.shape[-1])[rows]
    known = used[:, 1:] & used[:, :-1]
    changes = (known & (values[:, 1:] != values[:, :-1]).any(2)).sum(0)
    columns = changes > 0
    often = columns.sum() * LARGEST_SQUARE >= known.any(0).sum() >= 1.5 * columns.sum()
    if not often or 3 * changes.sum() <= known[:, columns].sum():
        return 0
    return int(min(np.diff(np.flatnonzero(columns)), default=1))


def blank_rows(layout: Layout) -> np.ndarray:
    """The rows of a block in which nothing changes: all one region, and no object."""
    rows = np.zeros((math.prod(layout.shape), COLUMNS), np.uint8)
    rows[:, SAME : SAME + REACHES * len(layout.core)] = 255
    return rows


def drawn_rows(values: np.ndarray, layout: Layout) -> np.ndarray:
    """The rows of a drawing, from its window's lattice values. A hash of each colour stands for the learned one."""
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
