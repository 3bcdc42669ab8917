"""VERI links pixels into atoms, which no border should cross.

Pixels are points whose distance is their step in place, plus the network's chance of a border between them. Two-ball
VERI links two points if neither has a neighbour under half as far away. Neighbours are sought across faces only.
"""

import numpy as np

from imgclust.jit import kernel
from imgclust.segmentation.colour.field import BRIGHTER, CORNER, DARKER, FOREIGN, FRONT, REACHES, SAME, Field, material
from imgclust.segmentation.colour.inputs import BRIGHTNESS
from imgclust.segmentation.tiled.windows import USED
from imgclust.unionfind import number_sets, union

NONE = -1  # the label of a pixel that is in no atom
# Distances are in 2040ths of a sure border.
PLACE = 40  # the step to the next pixel
REACH = 100  # a pixel links to its nearest neighbour however far that is, but to others only within this
PULL, STEEPEST = 5, 0.3  # near a border, a step of brightness up to this size draws it to the right pixel
WIDEST = 32  # links stop at a grid this wide, or one gap in an outline would join its two sides for good
APART = 4000


def find_atoms(field: Field, drawn: bool, finest: bool = False) -> tuple[np.ndarray, int]:
    """Each pixel's atom, and their count. In a drawing, atoms are the patches of one colour.

    With `finest`, a scan's pixels link to their nearest neighbours only.
    """
    if drawn:
        same = field.rows[:, SAME : SAME + REACHES * len(field.strides) : REACHES].T
        distances = np.ascontiguousarray(np.where(same, np.int16(PLACE), np.int16(APART)))
    else:
        distances = _distances(field)
        for axis, stride in enumerate(field.strides):
            lines = distances[axis].reshape(
                -1, (field.strides[axis - 1] if axis else len(field.rows)) // stride, stride
            )
            np.maximum(lines[:, WIDEST::WIDEST], REACH + 1, out=lines[:, WIDEST::WIDEST])
    labels = _link(field, distances, 0 if finest and not drawn else REACH)
    return _number(labels, field.states)


@kernel
def _distances(field: Field) -> np.ndarray:
    """To the next pixel along each axis. Borders close by add to it, so that links lead away from them."""
    rows, strides = field.rows, field.strides
    size, light = len(rows) - strides[0], field.inputs[BRIGHTNESS]
    ridge, materials = np.zeros(len(rows), np.int16), np.empty(len(rows), np.uint8)
    for i in range(np.uint64(len(rows))):
        materials[i] = material(rows[i, FRONT], rows[i, DARKER], rows[i, BRIGHTER])
    for axis in range(len(strides)):
        stride, column = np.uint64(strides[axis]), SAME + REACHES * axis
        for i in range(np.uint64(size)):
            apart = (510 - np.int64(rows[i, column]) - np.int64(rows[i, column + 1])) * (field.states[i] == USED)
            ridge[i] += apart
            ridge[i + stride] += apart
    distances = np.empty((len(strides), len(rows)), np.int16)
    for axis in range(len(strides)):
        stride, column = np.uint64(strides[axis]), SAME + REACHES * axis
        for i in range(np.uint64(size)):
            here, ahead = np.int64(rows[i, FRONT]), np.int64(rows[i + stride, FRONT])
            apart = max(255 - np.int64(rows[i, column]), abs(here - ahead))
            near = (ridge[i] + ridge[i + stride]) // (2 * len(strides))
            step = min(abs(light[i] - light[i + stride]), np.float32(STEEPEST))
            distance = PLACE + 8 * apart + near + int(np.float32(near * PULL) * step)
            distances[axis, i] = min(distance, APART - 1) if materials[i] == materials[i + stride] else APART
    return distances


@kernel
def _link(field: Field, distances: np.ndarray, reach: int) -> np.ndarray:
    """The sets of linked pixels, as a parent array."""
    states, strides = field.states, field.strides
    size = np.uint64(len(states) - strides[0] - 1)
    nearest = np.full(len(states), 8 * APART + 7, np.int16)
    parent = np.arange(len(states), dtype=np.int32)
    for axis in range(len(strides)):
        stride = np.uint64(strides[axis])
        for i in range(size):
            distance = distances[axis, i] if states[i] == USED and states[i + stride] == USED else APART
            distances[axis, i] = distance
            # The last bits say which neighbour it is, or a tie on a border would join its two sides.
            nearest[i] = min(nearest[i], 8 * distance + 2 * axis)
            nearest[i + stride] = min(nearest[i + stride], 8 * distance + 2 * axis + 1)
    for axis in range(len(strides) - 1, -1, -1):
        stride = np.uint64(strides[axis])
        for i in range(size):
            distance, a, b = distances[axis, i], nearest[i], nearest[i + stride]
            is_nearest = (a == 8 * distance + 2 * axis) | (b == 8 * distance + 2 * axis + 1)
            if (is_nearest | (distance <= min(2 * (min(a, b) >> 3), reach))) & (distance < APART):
                if axis == len(strides) - 1:
                    parent[i + stride] = parent[i]
                elif parent[i] != parent[i + stride]:
                    union(parent, np.int64(i), np.int64(i + stride))
    for side in range(2 * (len(strides) == 2)):
        for pixel in range(strides[0], np.int64(size)):
            other = pixel + strides[0] + 1 - 2 * side
            if field.rows[pixel, CORNER + side] and states[pixel] == USED and states[other] == USED:
                union(parent, pixel, other)
    return parent


def _number(parent: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, int]:
    parent[states != USED] = 0  # the first pixel is the rim's, so all that are not in use become set 0
    count = number_sets(parent) - 1
    parent -= 1
    return parent, count


def add_neighbours(labels: np.ndarray, count: int, field: Field) -> np.ndarray:
    """Label the pixels of later blocks that this one touches, from `count` up, and return their places."""
    places = np.flatnonzero(field.states == FOREIGN)
    steps = [*field.strides, *([field.strides[0] + 1, field.strides[0] - 1] if len(field.strides) == 2 else [])]
    places = places[np.any([field.states[np.maximum(places - step, 0)] == USED for step in steps], 0)]
    labels[places] = count + np.arange(len(places))
    return places
