"""The region graph. It holds only sums, so that joining regions is adding rows, in any dimension."""

from typing import NamedTuple

import numpy as np

from imgclust._jit import inline, kernel
from imgclust.segmentation.atoms import OUTSIDE
from imgclust.segmentation.features import CONTEXT, GRADIENT, LEVEL, RAW, SOFT, SOFTER, Field, Layout

# Columns of Graph.regions. RIM is the border with no data beyond it, FRAME the part of that within slices, and SEAM
# the border with other blocks. The rest are sums over pixels: WEIGHT, squared colour, squared noise, gradient, squared
# fine detail, coarse detail and its square, 3 coordinates, their 6 products, the context's rows, and the channels.
# Colour and its square are weighted against steep pixels, whose partial volume would swamp a faint contrast inside.
PIXELS, RIM, FRAME, SEAM, WEIGHT, SQUARES, NOISE, SLOPE, TEXTURE, BULGE, ROUGHNESS, POSITION = range(12)
PRODUCTS = POSITION + 3
SURROUNDINGS = PRODUCTS + 6
COLOUR = SURROUNDINGS + CONTEXT
# Columns of Graph.borders, all sums over pixel faces: area, the step in colour and its root, the gradient, the level,
# fine and coarse detail, area on seams, and the signed rise from the first end to the second, raw and blurred.
LENGTH, STEP, ROOT_STEP, STEEPNESS, HEIGHT, RIDGE, WIDE_RIDGE, ON_SEAM, RISE, SOFT_RISE, SOFTER_RISE = range(11)
BORDER_COLUMNS = 11
HALF_WEIGHT_SLOPE = 2.0  # times the noise, for each pixel
REGROWTH = 1.15  # a region that grew by more than this factor has its borders' costs worked out again


class Graph(NamedTuple):
    regions: np.ndarray
    ends: np.ndarray  # the two regions at each border, the lower first
    borders: np.ndarray
    costs: np.ndarray  # of removing each border; NaN until worked out

    @property
    def colours(self) -> np.ndarray:
        return self.regions[:, COLOUR:] / self.regions[:, WEIGHT, None]

    def around(self, values: np.ndarray | float = 1.0) -> np.ndarray:
        """For each region, the sum of its borders' areas times their values, which may differ for the two ends."""
        weights = np.broadcast_to(self.borders[:, LENGTH, None] * values, self.ends.shape)
        return np.bincount(self.ends.ravel(), weights.ravel(), len(self.regions))


def describe(field: Field, labels: np.ndarray, count: int, corners: bool = False) -> Graph:
    """The graph of a block's labelled pixels. With `corners`, the steps of a thin slanting line are neighbours too."""
    regions = np.zeros((count, COLOUR + len(field.planes) - LEVEL))
    _sum_regions(field.planes, field.context, field.layout, labels, regions)
    ends, borders = [], []
    for axis, (stride, step) in enumerate(zip(field.layout.strides, field.layout.steps, strict=True)):
        area = field.layout.steps.prod() / step
        in_slice = axis >= field.layout.strides.size - 2
        pixels, pairs = _sort_faces(labels, field.valid, find_faces(labels, stride), stride, area, in_slice, regions)
        ends.append(pairs)
        borders.append(measure_faces(field.planes, pixels, stride, step, area))
        if corners and axis == field.layout.strides.size - 2:
            for hop in (-1, 1):
                starts, pairs = _corners(labels, pixels, stride, hop, regions)
                ends.append(pairs)
                borders.append(measure_faces(field.planes, starts, stride + hop, step * 2**0.5, area / 2))
    return make_graph(regions, np.concatenate(ends), np.concatenate(borders))


def make_graph(regions: np.ndarray, ends: np.ndarray, borders: np.ndarray) -> Graph:
    """A graph from borders in any order, with repeats."""
    unknown = np.full(len(ends), np.nan, np.float32)
    same = np.arange(len(regions), dtype=np.int32)
    return Graph(regions, *_join_borders(ends, borders, unknown, same, np.zeros(len(regions), bool)))


def contract(graph: Graph, new: np.ndarray, count: int) -> Graph:
    """The graph after region i has become region new[i]."""
    regions, changed = _join_regions(graph.regions, new, count)
    return Graph(regions, *_join_borders(graph.ends, graph.borders, graph.costs, new, changed))


@kernel
def _sum_regions(
    planes: np.ndarray, context: np.ndarray, layout: Layout, labels: np.ndarray, regions: np.ndarray
) -> None:
    height, width = layout.shape[1], layout.shape[2]
    for line in range(layout.shape[0] * height):
        z, y = line // height, line % height
        cell_z, cell_y, cell_width = z // layout.cell[0], y // layout.cell[1], layout.cell[2]
        at_z, at_y = (z + layout.origin[0]) * layout.spacing[0], (y + layout.origin[1]) * layout.spacing[1]
        x = 0
        while x < width:  # one run of a label at a time, so that most sums stay in registers
            start = np.uint64(line * width + x)
            label, length = labels[start], 1
            while x + length < width and length < 2 * cell_width and labels[start + np.uint64(length)] == label:
                length += 1
            if label != OUTSIDE:
                region = np.uint32(label)
                _add_pixels(planes, start, start + np.uint64(length), regions, region)
                at_x = (x + (length - 1) / 2 + layout.origin[2]) * layout.spacing[2]
                _add_place(at_z, at_y, at_x, length, layout.spacing[2], regions, region)
                cell_x = np.uint32(x + length // 2) // np.uint32(cell_width)
                for row in range(CONTEXT):
                    regions[region, SURROUNDINGS + row] += length * context[cell_z, cell_y, cell_x, row]
            x += length


@inline
def _weight(planes: np.ndarray, i: int) -> float:
    return np.float64(np.float32(HALF_WEIGHT_SLOPE) / (np.float32(HALF_WEIGHT_SLOPE) + planes[GRADIENT, i]))


@inline
def _add_pixels(planes: np.ndarray, start: int, stop: int, regions: np.ndarray, region: int) -> None:
    noise = slope = texture = bulge = roughness = np.float32(0)
    mass = total = squares = 0.0
    for i in range(start, stop):
        level = planes[LEVEL, i]
        noise += (planes[RAW, i] - level) * (planes[RAW, i] - level)
        slope += planes[GRADIENT, i]
        texture += (level - planes[SOFT, i]) * (level - planes[SOFT, i])
        bulge += planes[SOFT, i] - planes[SOFTER, i]
        roughness += (planes[SOFT, i] - planes[SOFTER, i]) * (planes[SOFT, i] - planes[SOFTER, i])
        weight = _weight(planes, i)
        mass += weight
        total += weight * level
        squares += weight * level * level
    for channel in range(1, len(planes) - LEVEL):
        other = 0.0
        for i in range(start, stop):
            weighted = _weight(planes, i) * planes[LEVEL + channel, i]
            other += weighted
            squares += weighted * planes[LEVEL + channel, i]
        regions[region, COLOUR + channel] += other
    regions[region, WEIGHT] += mass
    regions[region, COLOUR] += total
    regions[region, SQUARES] += squares
    regions[region, NOISE] += noise
    regions[region, SLOPE] += slope
    regions[region, TEXTURE] += texture
    regions[region, BULGE] += bulge
    regions[region, ROUGHNESS] += roughness


@inline
def _add_place(z: float, y: float, x: float, length: int, step: float, regions: np.ndarray, region: int) -> None:
    """Add the moments of a run along X that is centred on (z, y, x)."""
    regions[region, PIXELS] += length
    regions[region, POSITION] += length * z
    regions[region, POSITION + 1] += length * y
    regions[region, POSITION + 2] += length * x
    regions[region, PRODUCTS] += length * z * z
    regions[region, PRODUCTS + 1] += length * y * y
    regions[region, PRODUCTS + 2] += length * (x * x + (length * length - 1) * step * step * (1 / 12))
    regions[region, PRODUCTS + 3] += length * z * y
    regions[region, PRODUCTS + 4] += length * z * x
    regions[region, PRODUCTS + 5] += length * y * x


@kernel
def find_faces(labels: np.ndarray, stride: int) -> np.ndarray:
    """The pixels whose next along an axis has another label."""
    ahead = labels[stride:]
    pixels = np.empty(labels.size, np.uint32)
    count = 0
    for i in range(ahead.size):
        pixels[np.uint64(count)] = i
        count += labels[i] != ahead[i]
    return pixels[:count]


@kernel
def _sort_faces(
    labels: np.ndarray,
    valid: np.ndarray,
    pixels: np.ndarray,
    stride: int,
    area: float,
    in_slice: bool,
    regions: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the faces between two regions, with both labels, and add the others to their region's rim or seam."""
    ends = np.empty((pixels.size, 2), np.uint32)
    count = 0
    for i in pixels:
        a, b = labels[i], labels[i + stride]
        if min(a, b) != OUTSIDE:
            pixels[count], ends[count, 0], ends[count, 1] = i, a, b
            count += 1
        elif valid[i] and valid[i + stride]:
            regions[max(a, b), SEAM] += area
        else:
            regions[max(a, b), RIM] += area
            regions[max(a, b), FRAME] += area * in_slice
    return pixels[:count], ends[:count]


@kernel
def _corners(
    labels: np.ndarray, pixels: np.ndarray, stride: int, hop: int, regions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Those pixels whose region meets another only at a corner, between larger ones, and both labels."""
    starts, ends = np.empty_like(pixels), np.empty((pixels.size, 2), np.uint32)
    count = 0
    for i in pixels:
        a, b, below, beside = labels[i], labels[i + stride + hop], labels[i + stride], labels[i + hop]
        if (a != b) & (a != beside) & (b != below) & (b != beside) & (min(b, beside) != OUTSIDE):
            sides = min(regions[below, PIXELS], regions[beside, PIXELS])
            if below == beside or max(regions[a, PIXELS], regions[b, PIXELS]) < sides:
                starts[count], ends[count, 0], ends[count, 1] = i, a, b
                count += 1
    return starts[:count], ends[:count]


@kernel
def measure_faces(planes: np.ndarray, pixels: np.ndarray, stride: int, spacing: float, area: float) -> np.ndarray:
    """A row of border sums for the face between each of these pixels and the next along an axis."""
    borders = np.empty((pixels.size, BORDER_COLUMNS), np.float32)
    half, whole = np.float32(area / 2), np.float32(area)
    for face in range(pixels.size):
        i = np.uint64(pixels[face])
        j = i + np.uint64(stride)
        step = np.float32(0)
        for row in range(LEVEL, len(planes)):
            step += (planes[row, j] - planes[row, i]) * (planes[row, j] - planes[row, i])
        step = np.sqrt(step)
        level, soft = planes[LEVEL, i] + planes[LEVEL, j], planes[SOFT, i] + planes[SOFT, j]
        borders[face, LENGTH] = whole
        borders[face, STEP] = whole * step
        borders[face, ROOT_STEP] = whole * np.sqrt(step)
        borders[face, STEEPNESS] = half * (planes[GRADIENT, i] + planes[GRADIENT, j])
        borders[face, HEIGHT] = half * level
        borders[face, RIDGE] = half * (level - soft)
        borders[face, WIDE_RIDGE] = half * (soft - planes[SOFTER, i] - planes[SOFTER, j])
        borders[face, ON_SEAM] = 0
        borders[face, RISE] = whole * (planes[RAW, j] - planes[RAW, i])
        borders[face, SOFT_RISE] = np.float32(area / spacing) * (planes[SOFT, j] - planes[SOFT, i])
        borders[face, SOFTER_RISE] = np.float32(area / spacing) * (planes[SOFTER, j] - planes[SOFTER, i])
    return borders


@kernel
def _join_regions(regions: np.ndarray, new: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The summed rows, and which of the old regions grew by much."""
    joined = np.zeros((count, regions.shape[1]))
    for old in range(len(regions)):
        for column in range(regions.shape[1]):
            joined[np.uint32(new[old]), column] += regions[old, column]
    changed = np.empty(len(regions), np.bool_)
    for old in range(len(regions)):
        changed[old] = joined[new[old], PIXELS] > REGROWTH * regions[old, PIXELS]
    return joined, changed


@kernel
def _join_borders(
    ends: np.ndarray, borders: np.ndarray, costs: np.ndarray, new: np.ndarray, changed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Renumber the ends, drop borders inside a region, and add up those between the same two, by a hash table."""
    size = 16
    while size < 2 * len(ends):
        size *= 2
    slots = np.zeros(size, np.uint32)  # a row of the result, plus one
    new_ends, sums, new_costs = np.empty_like(ends), np.empty_like(borders), np.empty_like(costs)
    count = 0
    for border in range(len(ends)):
        first, second = new[ends[border, 0]], new[ends[border, 1]]
        if first == second:
            continue
        a, b = min(first, second), max(first, second)
        slot = (a * 0x9E3779B1 + b * 0x85EBCA6B) >> 12 & size - 1
        while slots[slot] and (new_ends[slots[slot] - 1, 0] != a or new_ends[slots[slot] - 1, 1] != b):
            slot = slot + 1 & size - 1
        if slots[slot]:
            row = np.uint64(slots[slot] - 1)
            new_costs[row] = np.nan
        else:
            row = np.uint64(count)
            count += 1
            slots[slot], new_ends[row, 0], new_ends[row, 1] = count, a, b
            new_costs[row] = np.nan if changed[ends[border, 0]] | changed[ends[border, 1]] else costs[border]
            for column in range(BORDER_COLUMNS):
                sums[row, column] = 0
        sign = np.float32(1 if first < second else -1)
        for column in range(BORDER_COLUMNS):
            sums[row, column] += borders[border, column] * (sign if column >= RISE else np.float32(1))
    return new_ends[:count], sums[:count], new_costs[:count]
