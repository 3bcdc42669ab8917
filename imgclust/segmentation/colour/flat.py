"""Telling a drawing, in which every change of colour is a border, from a scan."""

import math

import numpy as np

from imgclust._jit import kernel
from imgclust.segmentation.colour.lattice import spread

LINE = 8  # pixels in a sampled line; its middle two differ
CLEAN_SHARE = 0.75  # of the changes of value, in an image without noise
MOST_STEPS = 24  # more evenly spaced levels than this are a rounded ramp, not a step wedge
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


def is_drawing(lines: np.ndarray, pixels: np.ndarray) -> bool:
    """Whether the image is flat colours with clean steps, from its lines and sampled pixels on the lattice."""
    if not lines.size:
        return True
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
        return bool(levels.size <= 16 or (step > np.ptp(levels) / 16 and not _in_squares(lines)))
    # The usual step is the least there is.
    if levels.size < FEW_LEVELS:
        return bool(plateau.mean() > CLEAN_SHARE / 2)
    return bool(levels.size <= MOST_STEPS and plateau.mean() > CLEAN_SHARE)


def _in_squares(lines: np.ndarray) -> bool:
    """Whether most lines change again close by, as in a scan whose pixels were enlarged into squares."""
    return bool(np.mean((lines[:, 1:] != lines[:, :-1]).any(2).sum(1) > 1) > CLEAN_SHARE)
