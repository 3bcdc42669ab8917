"""One colour's pixels, listed for the encoder as stretches of equal samples, so that flat areas cost little."""

from typing import NamedTuple

import numpy as np

from codec.canvas import Canvas
from codec.color import Color, apart, get
from codec.integers import at, wide
from imgclust._jit import inline, kernel

MAX_STRETCH = 255


class Picture(NamedTuple):
    samples: np.ndarray  # (plane, 4) uint16
    words: np.ndarray  # the same memory as one uint64 a pixel
    wishes: np.ndarray  # int16 plane: where each pixel lies in its colour's planned split


class Region(NamedTuple):
    starts: np.ndarray
    lengths: np.ndarray
    size: int  # in pixels
    color: Color  # as shown now
    error: int  # of showing it so, summed and squared
    farthest: Color


@kernel
def survey(picture: Picture, canvas: Canvas, node: int, color: Color, most: int) -> Region:
    """List a node's pixels, of which there are at most `most`."""
    starts, lengths = np.empty(most, np.uint32), np.empty(most, np.uint8)
    nodes, words = canvas.nodes, picture.words
    count = size = error = farthest = 0
    worst = -1.0
    for band in range(canvas.heads.shape[1]):
        run = wide(canvas.heads[node, band])
        while run:
            pixel, run = run, wide(canvas.links[at(run)])
            while nodes[at(pixel)] == node:
                length = 1
                while (
                    words[at(pixel + length)] == words[at(pixel)]
                    and nodes[at(pixel + length)] == node
                    and length < MAX_STRETCH
                ):
                    length += 1
                starts[at(count)], lengths[at(count)] = pixel, length
                distance = apart(get(picture.samples, pixel), color)
                if distance > worst:
                    worst, farthest = distance, pixel
                count, size, error, pixel = (
                    count + 1,
                    size + length,
                    error + length * wide(distance),
                    pixel + length,
                )
    return Region(starts[:count], lengths[:count], size, color, error, get(picture.samples, farthest))


@inline
def extent(samples: np.ndarray, region: Region, channel: int) -> tuple[int, int]:
    low, high = 1 << 16, 0
    for start in region.starts:
        low, high = min(low, wide(samples[start, channel])), max(high, wide(samples[start, channel]))
    return low, high
