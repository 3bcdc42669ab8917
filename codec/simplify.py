"""Smoothing a planned boundary, which gives up a little error for many bits."""

import numpy as np
from numpy import uint64 as at

from codec.canvas import Canvas
from codec.color import dot, get
from codec.cuts import Cut
from imgclust._jit import kernel

ONE = 256  # the wish of a pixel that has exactly the new colour
TUNE = np.zeros(40)
TUNE[:31] = (
    0.55,
    0.45,
    0,
    4,
    10,
    3,
    0.5,
    7,
    0,
    1.1,
    256,
    1024,
    1,
    1,
    0,
    200,
    5,
    0.7,
    256,
    256,
    0,
    4,
    0.45,
    40,
    0,
    0,
    64,
    4,
    1,
    0,
    1,
)


@kernel
def simplify(
    wishes: np.ndarray, canvas: Canvas, colors: np.ndarray, pixels: np.ndarray, cut: Cut, strength: float, T
) -> None:
    """Add to the wish of each of these pixels `strength` times the mean side of its eight neighbours, repeatedly."""
    nodes, stride = canvas.nodes, canvas.stride
    node = nodes[pixels[0]]
    steps = (-1, 1, -stride, stride, -stride - 1, -stride + 1, stride - 1, stride + 1)
    soft = int(ONE / T[4])
    scale = int(strength * ONE * 256 / (12 * soft))
    # Other colours vote too, by the side that they are nearer, unless listing them costs more than the region.
    votes = np.zeros(len(colors), np.int32)
    for other in range(2, len(colors)):
        votes[other] = T[8] * min(max((dot(get(colors, other), cut.normal) - cut.offset) * ONE, -soft), soft)
    if len(colors):
        votes[node] = 0
    own, inside = np.empty(pixels.size, np.int16), np.empty(pixels.size, np.uint8)
    for index in range(pixels.size):
        pixel, pull, mask = np.int64(pixels[index]), 0, 0
        for k in range(8):
            other = nodes[at(pixel + steps[k])]
            mask |= (other == node) << k
            pull += votes[at(other)] << (k < 4) if len(colors) else 0
        own[index], inside[index] = wishes[at(pixel)] + (pull * scale >> 8), mask
    count, sure = pixels.size, strength * ONE * T[9]
    for _ in range(int(T[5])):
        unsure = 0
        for index in range(count):
            pixel, mask, pull = np.int64(pixels[index]), inside[index], 0
            for k in range(8):
                pull += (min(max(wishes[at(pixel + steps[k])], -soft), soft) & -(mask >> k & 1)) << (k < 4)
            wish = own[index] + (pull * scale + 128 >> 8)
            wishes[at(pixel)] = wish
            pixels[unsure], own[unsure], inside[unsure] = pixel, own[index], mask
            unsure += abs(wish) < sure
        count = unsure
