"""Smoothing a planned boundary, which gives up a little error for many bits."""

import numpy as np

from codec.format.canvas import Canvas
from codec.format.integers import at, wide
from imgclust.jit import kernel

ONE = 256  # the wish of a pixel that has exactly the new colour
SOFT = ONE // 10  # a neighbour with a smaller wish casts only part of a vote
SWEEPS = 3
SURE = 1.1  # a pixel whose wish is over this many times the strength needs no second look


@kernel
def simplify(wishes: np.ndarray, canvas: Canvas, pixels: np.ndarray, strength: float) -> None:
    """Add to each listed pixel's wish `strength` times the mean side of its neighbours in the same region.

    The four nearest count double. `pixels` is used up.
    """
    nodes, stride = canvas.nodes, canvas.stride
    node = nodes[pixels[0]]
    steps = (-1, 1, -stride, stride, -stride - 1, -stride + 1, stride - 1, stride + 1)
    scale = int(strength * ONE * 256 / (12 * SOFT))
    own, inside = np.empty(pixels.size, np.int16), np.empty(pixels.size, np.uint8)
    count = pixels.size
    for sweep in range(SWEEPS):
        unsure = 0
        for index in range(count):
            pixel = wide(pixels[index])
            if sweep:
                start, mask = wide(own[index]), wide(inside[index])
            else:
                start, mask = wide(wishes[at(pixel)]), 0
                for k in range(8):
                    mask |= wide(nodes[at(pixel + steps[k])] == node) << k
            votes = 0
            for k in range(8):
                votes += (min(max(wishes[at(pixel + steps[k])], -SOFT), SOFT) & -(mask >> k & 1)) << (k < 4)
            wish = start + (votes * scale + 128 >> 8)
            wishes[at(pixel)] = wish
            pixels[at(unsure)], own[at(unsure)], inside[at(unsure)] = pixel, start, mask
            unsure += abs(wish) < SURE * strength * ONE
        count = unsure
