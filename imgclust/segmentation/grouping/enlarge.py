"""Bringing a block's pieces from the working scale to full size, with borders where the full-size pixels put them."""

import numpy as np

from imgclust.jit import kernel
from imgclust.segmentation.colour.inputs import TONE_PLANES, tone_count

TOLERANCE = 0.01  # a squared difference of tone below this counts for little


def _axes(array: np.ndarray, lead: int = 0) -> np.ndarray:
    """With three spatial axes, after `lead` others."""
    return np.ascontiguousarray(array).reshape(array.shape[:lead] + (1,) * (lead + 3 - array.ndim) + array.shape[lead:])


def vote(pieces: np.ndarray, coarse: np.ndarray, fine: np.ndarray, scale: tuple[int, ...], first: int) -> np.ndarray:
    """The pieces at full size, over the strip whose inputs are `fine` and which starts at `first` on the first axis.

    The working pixels round each pixel vote, by nearness and by likeness. On the line between two of them only those
    two have a say, so pieces stay whole and keep their neighbours.
    """
    labels = np.empty(fine.shape[1:], np.int32)
    lacking = 3 - len(scale)
    corner = np.array([0] * lacking + [first] + [0] * (len(scale) - 1))
    _vote(_axes(pieces), _axes(coarse, 1), _axes(fine, 1), np.array((1,) * lacking + scale), corner, _axes(labels))
    return labels


@kernel
def _vote(
    pieces: np.ndarray, coarse: np.ndarray, fine: np.ndarray, scale: np.ndarray, corner: np.ndarray, labels: np.ndarray
) -> None:
    # For each axis and place: the working pixels whose centres lie before and after it, and their weights.
    cells = np.empty((3, max(labels.shape), 2), np.int64)
    weights = np.empty((3, max(labels.shape), 2), np.float32)
    for axis in range(3):
        for at in range(labels.shape[axis]):
            cell, past = divmod(corner[axis] + at - scale[axis] // 2, scale[axis])
            cells[axis, at, 0] = max(cell, 0)
            cells[axis, at, 1] = min(cell + (past > 0), pieces.shape[axis] - 1)
            weights[axis, at, 0], weights[axis, at, 1] = 1 - past / scale[axis], past / scale[axis]
    voters, votes, first = np.empty(8, np.int32), np.empty(8, np.float32), 4 * (scale[0] == 1)
    for z in range(labels.shape[0]):
        for y in range(labels.shape[1]):
            for x in range(labels.shape[2]):
                agreed = True
                for v in range(first, 8):
                    voters[v] = pieces[cells[0, z, 1 - (v >> 2)], cells[1, y, v >> 1 & 1], cells[2, x, v & 1]]
                    agreed &= voters[v] == voters[first]
                labels[z, y, x], most = voters[first], 0.0
                for v in range(first, 8 * (not agreed)):
                    i, j, k, gap = 1 - (v >> 2), v >> 1 & 1, v & 1, TOLERANCE
                    for at in range(tone_count(coarse)):
                        plane = TONE_PLANES[at]
                        gap += (
                            fine[plane, z, y, x] - coarse[plane, cells[0, z, i], cells[1, y, j], cells[2, x, k]]
                        ) ** 2
                    votes[v] = weights[0, z, i] * weights[1, y, j] * weights[2, x, k] * (voters[v] > 0) / gap
                    total = 0.0
                    for other in range(first, v + 1):
                        total += votes[other] * (voters[other] == voters[v])
                    if total > most:
                        labels[z, y, x], most = voters[v], total


def drop_islands(labels: np.ndarray, pieces: np.ndarray, scale: tuple[int, ...]) -> None:
    """Give each patch that holds no working pixel's centre to a piece beside it. Label 0 stays."""
    sides = list(zip(labels.shape, scale, strict=True))
    centres = np.ix_(*(np.minimum(np.arange(0, size, by) + by // 2, size - 1) for size, by in sides))
    labels[centres] = pieces * (labels[centres] > 0)
    anchors = np.ravel_multi_index(centres, labels.shape).ravel()
    if (hidden := (pieces > 0) & (labels[centres] == 0)).any():  # with its centre left out, the whole cell stands in
        places = np.nonzero(hidden[np.ix_(*(np.arange(size) // by for size, by in sides))] & (labels > 0))
        labels[places] = pieces[tuple(at // by for at, by in zip(places, scale, strict=True))]
        anchors = np.r_[anchors, np.ravel_multi_index(places, labels.shape)]
    _drop_islands(labels.ravel(), anchors, np.array(_axes(labels).shape))


@kernel
def _drop_islands(labels: np.ndarray, centres: np.ndarray, shape: np.ndarray) -> None:
    """Floods from the centres, marking by sign: first within each label, and then from there into what is left."""
    stack, later = [np.int64(each) for each in centres if labels[each] > 0], [np.int64(0)][:0]
    for pixel in stack:
        labels[pixel] = -labels[pixel]
    for adopt in (False, True):
        while stack:
            pixel, stride, strayed = stack.pop(), 1, False
            for axis in range(2, -1, -1):
                at = pixel // stride % shape[axis]
                for other, inside in ((pixel - stride, at > 0), (pixel + stride, at < shape[axis] - 1)):
                    if inside and labels[other] > 0:
                        if adopt or labels[other] == -labels[pixel]:
                            labels[other] = labels[pixel]
                            stack.append(other)
                        else:
                            strayed = True
                stride *= shape[axis]
            if strayed:
                later.append(pixel)
        stack = later
    for each in range(len(labels)):
        labels[each] = abs(labels[each])
