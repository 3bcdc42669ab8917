"""Where in colour space to cut a region: k-means, from the start that gains most for the boundary that it needs."""

from typing import NamedTuple

import numpy as np

from codec.encoding.color import ZERO, Color, add, apart, dot, get, put
from codec.encoding.region import Region, extent
from codec.format.canvas import Canvas
from codec.format.integers import at, wide
from imgclust.jit import inline, kernel
from imgclust.points.lloyd import lloyd

MIN_SAMPLE, MAX_SAMPLE = 64, 1024
BINS = 32
MIN_EDGES = 40  # what a boundary costs however short it is


class Cut(NamedTuple):
    """A plane in colour space. A colour lies at `dot(normal, colour) - offset`: -1 and 1 at the two centres."""

    normal: Color
    offset: float


class Sample(NamedTuple):
    points: np.ndarray  # offsets from `mean`
    weights: np.ndarray
    neighbours: np.ndarray  # two rows a point: the pixels to its right and below, or itself where the region ends
    mean: Color


@inline
def between(low: Color, high: Color) -> Cut:
    normal = add(ZERO, 2 / max(apart(low, high), 1e-9), add(high, -1.0, low))
    return Cut(normal, dot(normal, add(low, 1.0, high)) / 2)


@inline
def channel_cut(channel: int, highest_low: int) -> Cut:
    normal = (2.0 * (channel == 0), 2.0 * (channel == 1), 2.0 * (channel == 2), 2.0 * (channel == 3))
    return Cut(normal, 2.0 * highest_low + 1)


@kernel(_nrt=False, no_cpython_wrapper=True)
def halving_cut(samples: np.ndarray, region: Region) -> Cut:
    """Through the middle of the widest channel. It never fails, and 64 in a row leave a single colour."""
    widest, cut = -1, Cut(ZERO, 0.0)
    for channel in range(4):
        low, high = extent(samples, region, channel)
        if high - low > widest:
            widest, cut = high - low, channel_cut(channel, (low + high) // 2)
    return cut


@kernel(_nrt=False, no_cpython_wrapper=True)
def own_colors_cut(samples: np.ndarray, region: Region, cut: Cut, colors: np.ndarray) -> Cut:
    """Pick two of the pixels' own colours, the present one among them if it can be: then a split sends just one."""
    for side in range(2):
        mean, count = ZERO, 0
        for start in region.starts:
            point = get(samples, wide(start))
            if (dot(cut.normal, point) > cut.offset) == side:
                mean, count = add(mean, 1.0, point), count + 1
        mean, least, best = add(ZERO, 1 / max(count, 1), mean), np.inf, region.farthest
        for start in region.starts:
            point = get(samples, wide(start))
            distance = -1.0 if point == region.color else apart(point, mean)
            if (dot(cut.normal, point) > cut.offset) == side and distance < least:
                least, best = distance, point
        put(colors, side, best)
    return between(get(colors, 0), get(colors, 1))


@kernel
def two_means(samples: np.ndarray, canvas: Canvas, region: Region, thrift: float, steps: int) -> Cut:
    """Run `steps` of Lloyd's method, from the cut with the most `gain / edges ** thrift` along four axes."""
    sample = _draw(samples, canvas, region)
    spread, bins, centers = np.zeros((4, 4)), np.empty((BINS + 1, 6)), np.zeros((2, 4))
    for index in range(len(sample.points)):
        point = get(sample.points, index)
        for channel in range(4):
            put(spread, channel, add(get(spread, channel), sample.weights[index] * point[channel], point))
    best, outward = 0.0, add(region.farthest, -1.0, sample.mean)
    for turn in range(4 if thrift else 1):
        axis = _take_principal_axis(spread) if turn < 3 else outward
        score, threshold = _best_threshold(sample, axis, bins, thrift)
        if score > best:
            best, middle = score, add(ZERO, threshold / dot(axis, axis), axis)
            put(centers, 0, add(middle, -1.0, axis))
            put(centers, 1, add(middle, 1.0, axis))
    lloyd(sample.points, sample.weights, centers, steps)
    return between(add(get(centers, 0), 1.0, sample.mean), add(get(centers, 1), 1.0, sample.mean))


@kernel(no_cpython_wrapper=True)
def _draw(samples: np.ndarray, canvas: Canvas, region: Region) -> Sample:
    """Half of a stretch's chance is its share of the error, so that thin lines and small marks are seen."""
    stretches = region.starts.size
    size = min(stretches, max(MIN_SAMPLE, min(region.size // 4, MAX_SAMPLE)))
    points, weights, neighbours = np.empty((size, 4)), np.empty(size), np.empty((2 * size, 4))
    by_size, by_error = (1.0, 0.0) if size == stretches else (size / 2 / region.size, size / 2 / region.error)
    count, due, mass, pull = 0, 0.5, 0.0, ZERO
    for index in range(stretches):
        start, length = wide(region.starts[index]), wide(region.lengths[index])
        point = get(samples, start)
        chance = min(length * (by_size + by_error * apart(point, region.color)), 1.0)
        due -= chance
        if due < 0 and count < size:
            pixel = start + index % length
            put(points, count, point)
            for turn in range(2):
                other = pixel + (canvas.stride if turn else 1)
                put(
                    neighbours,
                    2 * count + turn,
                    get(samples, other if canvas.nodes[other] == canvas.nodes[pixel] else pixel),
                )
            weights[count] = length / chance
            count, due, mass, pull = count + 1, due + 1, mass + length / chance, add(pull, length / chance, point)
    mean = add(ZERO, 1 / mass, pull)
    for index in range(count):
        put(points, index, add(get(points, index), -1.0, mean))
    return Sample(points[:count], weights[:count], neighbours, mean)


@kernel(_nrt=False, no_cpython_wrapper=True)
def _take_principal_axis(spread: np.ndarray) -> Color:
    """The main axis of a scatter matrix, by power iteration. Its share is removed, so the next call finds the next."""
    widest = 0
    for channel in range(4):
        widest = channel if spread[channel, channel] > spread[widest, widest] else widest
    axis, size = get(spread, widest), 0.0
    for _ in range(8):
        axis = (
            dot(get(spread, 0), axis),
            dot(get(spread, 1), axis),
            dot(get(spread, 2), axis),
            dot(get(spread, 3), axis),
        )
        size = np.sqrt(dot(axis, axis))
        if size < 1e-3:
            return ZERO
        axis = add(ZERO, 1 / size, axis)
    for channel in range(4):
        put(spread, channel, add(get(spread, channel), -size * axis[channel], axis))
    return axis


@kernel(_nrt=False, no_cpython_wrapper=True)
def _best_threshold(sample: Sample, axis: Color, bins: np.ndarray, thrift: float) -> tuple[float, float]:
    """The best score of a cut across `axis`, and where it lies. A bin holds summed offsets, weight and edges begun."""
    points, weights, neighbours, mean = sample
    low, high, mass = 0.0, 0.0, 0.0
    for index in range(len(points) if axis != ZERO else 0):
        along = dot(get(points, index), axis)
        low, high, mass = min(low, along), max(high, along), mass + weights[index]
    if high - low < 1e-6:
        return 0.0, 0.0
    top = BINS - 1e-3
    scale, origin = top / (high - low), low + dot(mean, axis)
    for row in range(BINS + 1):
        put(bins, row, ZERO)
        bins[row, 4] = bins[row, 5] = 0
    for index in range(len(points)):
        here = (dot(get(points, index), axis) - low) * scale
        put(bins, int(here), add(get(bins, int(here)), weights[index], get(points, index)))
        bins[int(here), 4] += weights[index]
        for row in range(2 * index, 2 * index + 2):
            there = min(max((dot(get(neighbours, row), axis) - origin) * scale, 0.0), top)
            _add_softly(bins, min(here, there), weights[index])
            _add_softly(bins, max(here, there), -weights[index])
    best, threshold, pull, below, edges = 0.0, 0.0, ZERO, 0.0, 0.0
    for row in range(BINS - 1):
        pull, below, edges = add(pull, 1.0, get(bins, row)), below + bins[row, 4], edges + bins[row, 5]
        if bins[row, 4] or bins[row + 1, 4]:
            score = dot(pull, pull) * mass / max(below * (mass - below), 1e-9) / (max(edges, 0.0) + MIN_EDGES) ** thrift
            if score > best:
                best, threshold = score, low + (row + 1) / scale
    return best, threshold


@inline
def _add_softly(bins: np.ndarray, place: float, weight: float) -> None:
    """Share an edge's end between two bins: in smooth areas few sampled pairs cross any one threshold."""
    place = max(place - 0.5, 0.0)
    row = int(place)
    bins[at(row), 5] += weight * (row + 1 - place)
    bins[at(row + 1), 5] += weight * (place - row)
