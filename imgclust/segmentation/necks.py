"""Cutting regions where they narrow. A cut is only a proposal: the final merge heals those that the rule rejects."""

import numpy as np

from imgclust._jit import kernel
from imgclust._unionfind import find
from imgclust.segmentation.features import Field
from imgclust.segmentation.graph import PIXELS, Graph

MAX_DEPTH = 24  # pixels; anything thicker is not cut
MIN_DEPTH = 2.0  # of both lobes, counted from their outermost pixels
NECK = 0.9  # a neck is at most this share of the lesser lobe's depth,
MIN_DIP = 0.6  # and at least this many pixels less
SIZES = {2: (40, 12_000), 3: (100, 60_000)}  # of the regions looked at, in pixels


def cut_necks(field: Field, labels: np.ndarray, graph: Graph) -> None:
    """Give each lobe of a pinched region a new label, in place. Labels are then no longer consecutive."""
    layout, sizes = field.layout, graph.regions[:, PIXELS]
    least, most = SIZES[max(layout.strides.size, 2)]
    wanted = np.append((least <= sizes) & (sizes <= most), False)  # the last is for OUTSIDE
    if not wanted.any():
        return
    squares = np.full(labels.size, MAX_DEPTH**2, np.int16)
    inner = np.ones(labels.size, bool)
    for stride, step in zip(layout.strides, layout.steps, strict=True):
        if step < 2:  # the top and bottom of a thick slice say little about where its outline lies
            same = labels[stride:] == labels[:-stride]
            inner[stride:] &= same
            inner[:-stride] &= same
    squares *= inner
    for stride, step in zip(layout.strides, layout.steps, strict=True):
        _erode(squares, stride, step)
    pixels, basins, peaks = _climb(squares, labels, wanted, layout.ring)
    pairs, heights = _passes(squares, labels, pixels, basins, layout.strides)
    order = np.argsort(-heights, kind="stable")
    lobes = _flood(pairs[order], heights[order], peaks)
    labels[pixels] = len(sizes) + lobes[basins[pixels]]


@kernel
def _erode(squares: np.ndarray, stride: int, step: float) -> None:
    """One axis of the squared distance transform, as a chain of one-pixel erosions: 1 + 3 + 5 + ... are the squares."""
    old = np.empty_like(squares)
    middle, here, ahead = squares[stride:], old[stride:], old[2 * stride :]
    for reach in range(int(MAX_DEPTH / step)):
        for i in range(old.size):
            old[i] = squares[i]
        rise = np.int16((2 * reach + 1) * step * step)
        for i in range(ahead.size):
            middle[i] = min(here[i], np.int16(min(old[i], ahead[i]) + rise))


@kernel
def _climb(
    squares: np.ndarray, labels: np.ndarray, wanted: np.ndarray, ring: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pixels of the wanted regions, the basin that steepest ascent takes each to, and the basins' depths."""
    pixels, basins = np.empty(labels.size, np.uint32), np.empty(labels.size, np.int32)
    peaks = np.empty(labels.size, np.float32)
    count = found = 0
    for i in range(labels.size):
        if wanted[labels[i]]:
            best = np.int64(squares[i]) << 32 | i  # ties go to the later pixel, so that there are no cycles
            for hop in ring:
                j = np.uint32(i + hop)
                best = max(best, (np.int64(squares[j]) << 32 | j) * (labels[j] == labels[i]))
            pixels[count], basins[i] = i, best & 0xFFFFFFFF
            count += 1
            if basins[i] == i:
                basins[i], peaks[found] = ~found, np.sqrt(squares[i])
                found += 1
    for i in pixels[:count]:
        top = basins[i]
        while top >= 0:
            top = basins[top]
        basins[i] = top
    for i in pixels[:count]:
        basins[i] = ~basins[i]
    return pixels[:count], basins, peaks[:found]


@kernel
def _passes(
    squares: np.ndarray, labels: np.ndarray, pixels: np.ndarray, basins: np.ndarray, strides: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The basins on both sides of each face between two of the same region, and the squared depth there."""
    pairs = np.empty((pixels.size * strides.size, 2), np.int32)
    heights = np.empty(len(pairs), np.int16)
    count = 0
    for stride in strides:
        for i in pixels:
            j = np.uint32(i + stride)
            pairs[count, 0], pairs[count, 1], heights[count] = basins[i], basins[j], min(squares[i], squares[j])
            count += (labels[i] == labels[j]) & (basins[i] != basins[j])
    return pairs[:count], heights[:count]


@kernel
def _flood(pairs: np.ndarray, heights: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Join basins over their passes, deepest first, unless the pass is a neck between two lobes."""
    parent = np.empty(peaks.size, np.int32)
    for basin in range(peaks.size):
        parent[basin] = basin
    for face in range(heights.size):
        a, b = find(parent, pairs[face, 0]), find(parent, pairs[face, 1])
        a, b = (a, b) if peaks[a] >= peaks[b] else (b, a)
        if peaks[b] < MIN_DEPTH or np.sqrt(heights[face]) > min(NECK * peaks[b], peaks[b] - MIN_DIP):
            parent[b] = a
    for basin in range(peaks.size):
        parent[basin] = find(parent, basin)
    return parent
