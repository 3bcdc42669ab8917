"""Regions and the borders between them, as sums, so that merging two is an addition."""

from typing import NamedTuple

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.segmentation.colour import field as rows_of
from imgclust.segmentation.colour.field import COLOURS, CORNER, REACHES, SAME, Field
from imgclust.segmentation.colour.inputs import INPUTS
from imgclust.segmentation.grouping.atoms import NONE
from imgclust.segmentation.tiled.windows import OUTSIDE, USED

# A region's sums. Chances and learned colours are out of 255.
PIXELS, FRONT, COLOUR = 0, 1, 2
SHADES = COLOUR + COLOURS  # the chances of a darker material and of a brighter
TONES = SHADES + 2  # of each of the network's inputs
SQUARES = TONES + INPUTS  # of the brightness
TEXTURE = SQUARES + 1  # of the step across every face, inside it or not
FRAME = TEXTURE + 1  # its faces on the edge of the image
REGION_COLUMNS = FRAME + 1
# A border's sums: its faces, the chance of one region at each reach, the step in the inputs across it, and the change
# in what the network says of the pixels themselves.
FACES, NEAR, MIDDLE, FAR, STEP, CHANGE = range(6)
BORDER_COLUMNS = 6
STEP_UNIT = 1024  # steps are kept as 16-bit whole numbers of these parts, which halves their memory


class Graph(NamedTuple):
    regions: np.ndarray  # float64 (regions, REGION_COLUMNS)
    ends: np.ndarray  # int32 (borders, 2), the lower first; no pair comes twice
    borders: np.ndarray  # float32 (borders, BORDER_COLUMNS)


def describe(field: Field, labels: np.ndarray, count: int) -> Graph:
    """The graph of `count` labels over a field."""
    steps = _steps(field.inputs, field.strides)
    room = count * (2 * len(field.strides) - 1) + 64  # atoms seldom have more borders
    while True:
        ends, borders = np.empty((room, 2), np.int32), np.zeros((room, BORDER_COLUMNS), np.float32)
        if (found := _sum_borders(field, labels, steps, ends, borders, _slots(room))) >= 0:
            break
        room *= 2
    regions = np.zeros((count, REGION_COLUMNS))
    _sum_regions(field, labels, steps, regions)
    return Graph(regions, ends[:found], borders[:found])


def contract(graph: Graph, owner: np.ndarray, count: int, overwrite: bool = False) -> Graph:
    """The graph after each region i has become region `owner[i]`, of `count`. Repeated pairs are added up.

    With `overwrite`, its borders take the place of the old ones, which are most of a graph's memory.
    """
    ends, borders = (each if overwrite else np.empty_like(each) for each in (graph.ends, graph.borders))
    regions = np.zeros((count, REGION_COLUMNS))
    found = _contract(graph, owner, Graph(regions, ends, borders), _slots(len(ends)))
    return Graph(regions, ends[:found], borders[:found])


def _slots(room: int) -> np.ndarray:
    """An empty hash table from a pair of regions to its row, for so many borders."""
    return np.full(2 ** int(1.5 * room + 1).bit_length(), NONE, np.int32)


@inline
def _row_of(ends: np.ndarray, slots: np.ndarray, found: int, a: int, b: int) -> int:
    """The row of the border between two regions. If it is new, that is `found`, which must be free."""
    low, high, mask = min(a, b), max(a, b), np.uint64(len(slots) - 1)
    slot = np.uint64(4 * high + (low * 2654435761 >> 12 & 0xFFF)) & mask  # near regions stay near, for the cache
    while slots[slot] != NONE:
        row = np.uint64(slots[slot])
        if ends[row, 0] == low and ends[row, 1] == high:
            return slots[slot]
        slot = (slot + np.uint64(1 + 2 * (low * 40503 + high * 9973))) & mask
    slots[slot], ends[found, 0], ends[found, 1] = found, low, high
    return found


@kernel(fastmath=True)
def _steps(inputs: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """How much the inputs change across each face, between the two pixels on each side of it."""
    steps = np.zeros((len(strides), inputs.shape[1]), np.uint16)
    for axis in range(len(strides)):
        stride = strides[axis]
        step = steps[axis, stride:]
        for plane in inputs:
            here, ahead, beyond = plane[stride:], plane[2 * stride :], plane[3 * stride :]
            for i in range(len(beyond)):
                change = abs(beyond[i] + ahead[i] - here[i] - plane[i])
                step[i] += np.uint16(change * np.float32(STEP_UNIT) + np.float32(0.5))
    return steps


@kernel
def _sum_regions(field: Field, labels: np.ndarray, steps: np.ndarray, regions: np.ndarray) -> None:
    rows, inputs, states = field.rows, field.inputs, field.states
    for i in range(np.uint64(len(labels))):
        if states[i] == USED:
            region = np.uint64(labels[i])
            regions[region, PIXELS] += 1
            for column in range(SAME):
                regions[region, FRONT + column] += rows[i, rows_of.FRONT + column]
            for plane in range(len(inputs)):
                regions[region, TONES + plane] += inputs[plane, i]
            regions[region, SQUARES] += inputs[0, i] * inputs[0, i]
            regions[region, TEXTURE] += (np.int64(steps[0, i]) + steps[len(steps) - 1, i]) * (1 / STEP_UNIT)
        elif states[i] == OUTSIDE:
            for stride in field.strides:
                for other in (np.int64(i) - stride, np.int64(i) + stride):
                    if 0 <= other < len(labels) and states[other] == USED:
                        regions[labels[other], FRAME] += 1


@kernel
def _sum_borders(
    field: Field, labels: np.ndarray, steps: np.ndarray, ends: np.ndarray, borders: np.ndarray, slots: np.ndarray
) -> int:
    """Returns the number of borders, or -1 if there is no room for them."""
    rows, strides, found = field.rows, field.strides, 0
    for i in range(np.uint64(len(labels))):
        if field.states[i] != USED:
            continue
        if found + 4 > len(ends):
            return -1
        for axis in range(len(strides)):
            other = labels[i + np.uint64(strides[axis])]
            if other != labels[i] and other != NONE:
                row = _row_of(ends, slots, found, np.int64(labels[i]), np.int64(other))
                found += row == found
                borders[row, FACES] += 1
                for reach in range(REACHES):
                    borders[row, NEAR + reach] += rows[i, SAME + REACHES * axis + reach]
                borders[row, STEP] += steps[axis, i] * np.float32(1 / STEP_UNIT)
                change = np.int64(0)
                for column in range(SAME):
                    change += abs(np.int64(rows[i, column]) - np.int64(rows[i + np.uint64(strides[axis]), column]))
                borders[row, CHANGE] += change
        for side in range(2 * (len(strides) == 2)):  # atoms hold at their corners, except across a seam
            if rows[i, CORNER + side]:
                other = labels[np.int64(i) + strides[0] + 1 - 2 * side]
                if other != labels[i] and other != NONE:
                    row = _row_of(ends, slots, found, np.int64(labels[i]), np.int64(other))
                    found += row == found
                    for column in range(STEP):
                        borders[row, column] += 1 if column == FACES else 255
    return found


@kernel
def _contract(graph: Graph, owner: np.ndarray, merged: Graph, slots: np.ndarray) -> int:
    for region in range(len(owner)):
        for column in range(REGION_COLUMNS):
            merged.regions[np.uint64(owner[region]), column] += graph.regions[region, column]
    found = 0
    for border in range(len(graph.ends)):
        a, b = np.int64(owner[graph.ends[border, 0]]), np.int64(owner[graph.ends[border, 1]])
        if a != b:
            row = _row_of(merged.ends, slots, found, a, b)
            for column in range(BORDER_COLUMNS):
                earlier = merged.borders[row, column] if row < found else np.float32(0)
                merged.borders[row, column] = earlier + graph.borders[border, column]
            found += row == found
    return found
