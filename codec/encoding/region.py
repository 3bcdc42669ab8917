"""One colour's pixels, listed for the encoder as stretches of equal samples, so that flat areas cost little."""

from typing import NamedTuple

import numpy as np

from codec.encoding.color import Color, apart, get
from codec.format.canvas import Canvas
from codec.format.integers import at, wide
from imgclust.jit import inline, kernel

MAX_STRETCH = 255


class Picture(NamedTuple):
    samples: np.ndarray  # (plane, 4) uint16
    words: np.ndarray  # the same memory as one uint64 a pixel
    wishes: np.ndarray  # int32 plane: where each pixel lies in its colour's planned split


class Region(NamedTuple):
    starts: np.ndarray
    lengths: np.ndarray
    size: int  # in pixels
    color: Color  # as shown now
    error: int  # of showing it so, summed and squared
    farthest: Color
    mark: Color  # the farthest that is part of a solid patch, or `color`


@kernel
def survey(picture: Picture, canvas: Canvas, node: int, color: Color, most: int, least_mark: float) -> Region:
    """List a node's pixels, of which there are at most `most`. A mark's squared distance is over `least_mark`."""
    starts, lengths = np.empty(most, np.uint32), np.empty(most, np.uint8)
    nodes, words = canvas.nodes, picture.words
    count = size = error = farthest = 0
    worst, mark, standout = -1.0, color, least_mark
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
                if distance > standout and _is_solid(picture.samples, pixel, canvas.stride, distance / 16):
                    standout, mark = distance, get(picture.samples, pixel)
                count, size, error, pixel = (
                    count + 1,
                    size + length,
                    error + length * wide(distance),
                    pixel + length,
                )
    return Region(starts[:count], lengths[:count], size, color, error, get(picture.samples, farthest), mark)


@inline
def _is_solid(samples: np.ndarray, pixel: int, stride: int, tolerance: float) -> bool:
    """Whether a pixel is the corner of a 3 x 3 patch of about its colour."""
    for corner in range(4):
        across, down, alike = 1 - (corner & 2), stride * (1 - 2 * (corner & 1)), 1
        while alike < 9:
            other = pixel + alike % 3 * across + alike // 3 * down
            if apart(get(samples, other), get(samples, pixel)) > tolerance:
                break
            alike += 1
        if alike == 9:
            return True
    return False


@inline
def extent(samples: np.ndarray, region: Region, channel: int) -> tuple[int, int]:
    low, high = 1 << 16, 0
    for start in region.starts:
        low, high = min(low, wide(samples[start, channel])), max(high, wide(samples[start, channel]))
    return low, high
