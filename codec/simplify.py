"""Smoothing a planned boundary, which gives up a little error for many bits."""

import numpy as np
from numpy import uint64 as at

from codec.canvas import Canvas
from imgclust._jit import kernel

ONE = 256
FIRM = 32000
TUNE = np.zeros(32)
TUNE[:26] = 0.5, 0.45, 0, 4, 10, 4, 0.5, 7, 0.4, 1.2, 256, 512, 0, 1, 0, 200, 5, 0.7, 256, 256, 0, 4, 0.45, 40, 0, 0


@kernel
def simplify(
    field: np.ndarray, canvas: Canvas, colors: np.ndarray, pixels: np.ndarray, normal, offset, strength: float, T
) -> None:
    nodes, stride = canvas.nodes, canvas.stride
    node = nodes[pixels[0]]
    steps = (-1, 1, -stride, stride, -stride - 1, -stride + 1, stride - 1, stride + 1)
    near = int(strength * T[4] * 256 / (4 + 4 * T[6]))
    far = int(near * T[6])
    soft = int(ONE / T[4])
    reach = strength * ONE + soft
    count = 0
    open_pixels = np.empty(pixels.size, np.uint32)
    for pixel in pixels:
        open_pixels[at(count)] = pixel
        count += abs(field[pixel]) < reach
    pulls, inside = np.empty(count, np.int16), np.empty(count, np.uint8)
    for index in range(count):
        pixel = open_pixels[index]
        pull, mask = 0.0, 0
        for k in range(8):
            other = nodes[at(pixel + steps[k])]
            if other == node:
                mask |= 1 << k
            elif other:
                position = (
                    colors[at(other), 0] * normal[0]
                    + colors[at(other), 1] * normal[1]
                    + colors[at(other), 2] * normal[2]
                    + colors[at(other), 3] * normal[3]
                    - offset
                )
                pull += (near if k < 4 else far) * min(max(position * ONE, -soft), soft)
        pulls[index], inside[index] = field[pixel] + int(pull * T[8] / 256), mask
    for sweep in range(int(T[5])):
        last = 256 if sweep < int(T[5]) - 1 else int(256 * T[9])
        for turn in range(count):
            index = at(count - 1 - turn if sweep & 1 else turn)
            pixel, mask = open_pixels[index], inside[index]
            sides = corners = 0
            for k in range(4):
                sides += min(max(field[at(pixel + steps[k])], -soft), soft) * (mask >> k & 1)
                corners += min(max(field[at(pixel + steps[k + 4])], -soft), soft) * (mask >> k + 4 & 1)
            field[pixel] = pulls[index] + ((sides * near + corners * far) * last + 32768 >> 16)
