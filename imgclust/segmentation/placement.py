"""Moving borders by a pixel at a time to where the profile across them says they lie."""

from collections.abc import Callable
from typing import Any

import numpy as np

from imgclust._jit import inline, kernel
from imgclust.segmentation.atoms import OUTSIDE
from imgclust.segmentation.evidence import FLOOR, LARGEST, log, log_contrast
from imgclust.segmentation.features import GRADIENT, LEVEL, RAW, SOFT, SOFTER, Field
from imgclust.segmentation.graph import PIXELS, SLOPE, Graph, find_faces

SWEEPS = 2
FACE_TERMS = 24
BATCH = 2000
SIZE, THICKNESS, STEEPNESS, MEAN = range(4)  # columns of a region's summary; the channels' means start at MEAN

# From faces' two pixels, two regions and terms, to the log odds that each pixel belongs to the other's region.
Judge = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def place_borders(field: Field, labels: np.ndarray, graph: Graph, judge: Judge) -> None:
    """Relabel in place. Regions may vanish or fall apart."""
    regions, layout = graph.regions, field.layout
    size = regions[:, PIXELS]
    perimeter = graph.around() + 1
    logs = np.log([np.minimum(size, LARGEST), np.minimum(size / perimeter, 10), regions[:, SLOPE] / size + FLOOR])
    summary = np.hstack([logs.T, graph.colours]).astype(np.float32, order="C")
    active = np.ones(labels.size, bool)
    for _ in range(SWEEPS):
        odds, moved, next_active = np.zeros(labels.size, np.float32), labels.copy(), np.zeros(labels.size, bool)
        for stride in layout.strides[layout.steps < 2]:
            faces = _orient(find_faces(labels, stride), stride, labels, active, summary)
            for start in range(0, len(faces), BATCH):
                pixels = faces[start : start + BATCH].T.copy()
                terms = _face_terms(field.planes, field.valid, labels, pixels, layout.ring, summary)
                _move(pixels, judge(pixels, labels[pixels], terms), labels, odds, moved, next_active)
        labels[:], active = moved, next_active


@kernel
def _orient(faces: np.ndarray, stride: int, labels: np.ndarray, active: np.ndarray, summary: np.ndarray) -> np.ndarray:
    """The two pixels at each active face between regions, the smaller region's first."""
    pixels = np.empty((faces.size, 2), np.uint32)
    count = 0
    for i in faces:
        j = np.uint32(i + stride)
        if (active[i] | active[j]) and min(labels[i], labels[j]) != OUTSIDE:
            flip = summary[labels[i], SIZE] > summary[labels[j], SIZE]
            pixels[count, 0], pixels[count, 1] = (j, i) if flip else (i, j)
            count += 1
    return pixels[:count]


@inline
def _squash(x: float) -> Any:
    return x / (np.float32(1) + abs(x))


@inline
def _along(planes: np.ndarray, i: int, summary: np.ndarray, a: int, b: int) -> Any:
    """A pixel's colour from the midpoint of two regions' means, times the difference of those means."""
    total = np.float32(0)
    for channel in range(len(planes) - LEVEL):
        first, second = summary[a, MEAN + channel], summary[b, MEAN + channel]
        total += (planes[LEVEL + channel, i] - (first + second) * np.float32(0.5)) * (second - first)
    return total


@inline
def _lean(labels: np.ndarray, i: int, ring: np.ndarray, a: int, b: int) -> tuple[Any, Any]:
    """The shares of a pixel's neighbours that are in each of two regions."""
    first = second = 0
    for hop in range(ring.size):
        label = labels[np.uint32(i + ring[hop])]
        first += label == a
        second += label == b
    return np.float32(first / ring.size), np.float32(second / ring.size)


@kernel
def _face_terms(
    planes: np.ndarray, valid: np.ndarray, labels: np.ndarray, pixels: np.ndarray, ring: np.ndarray, summary: np.ndarray
) -> np.ndarray:
    """For each face: the profile across it, the labels around it, and its two regions."""
    out = np.empty((FACE_TERMS, pixels.shape[1]), np.float32)
    for face in range(pixels.shape[1]):
        i, j = pixels[0, face], pixels[1, face]
        a, b = np.uint32(labels[i]), np.uint32(labels[j])
        h, k = np.uint32(2 * np.int64(i) - j), np.uint32(2 * np.int64(j) - i)
        h, k = h if valid[h] else i, k if valid[k] else j
        gap = np.float32(FLOOR)
        for column in range(MEAN, summary.shape[1]):
            gap += (summary[b, column] - summary[a, column]) * (summary[b, column] - summary[a, column])
        unit, rise = np.float32(2) / gap, summary[b, MEAN] - summary[a, MEAN]
        slope = (planes[GRADIENT, i] + planes[GRADIENT, j]) * np.float32(0.5) + np.float32(FLOOR)
        uphill = rise / (np.sqrt(gap) * slope)
        terms = (
            _squash(_along(planes, h, summary, a, b) * unit),
            _squash(_along(planes, i, summary, a, b) * unit),
            _squash(_along(planes, j, summary, a, b) * unit),
            _squash(_along(planes, k, summary, a, b) * unit),
            _squash((planes[RAW, i] - planes[SOFT, i]) * uphill),
            _squash((planes[RAW, j] - planes[SOFT, j]) * uphill),
            _squash((planes[LEVEL, i] - planes[LEVEL, h]) * uphill),
            _squash((planes[LEVEL, j] - planes[LEVEL, i]) * uphill),
            _squash((planes[LEVEL, k] - planes[LEVEL, j]) * uphill),
            _squash((planes[SOFT, i] - planes[SOFTER, i]) * uphill),
            _squash((planes[SOFT, j] - planes[SOFTER, j]) * uphill),
            (planes[GRADIENT, j] - planes[GRADIENT, i]) / slope,
            uphill * slope,
            log(gap),
            log_contrast(slope),
            summary[a, SIZE],
            summary[b, SIZE],
            summary[a, THICKNESS],
            summary[b, THICKNESS],
            summary[a, STEEPNESS] - summary[b, STEEPNESS],
            *_lean(labels, i, ring, a, b),
            *_lean(labels, j, ring, a, b),
        )
        for term in range(FACE_TERMS):
            out[term, face] = terms[term]
    return out


@kernel
def _move(
    pixels: np.ndarray, votes: np.ndarray, labels: np.ndarray, odds: np.ndarray, moved: np.ndarray, active: np.ndarray
) -> None:
    """At each face, the pixel more likely to belong across it goes there, unless another face makes a better offer."""
    for face in range(pixels.shape[1]):
        side = np.uint32(votes[1, face] > votes[0, face])
        i = pixels[side, face]
        if votes[side, face] > odds[i]:
            odds[i], moved[i], active[i] = votes[side, face], labels[pixels[1 - side, face]], True
