"""What the merge rule sees of a border and of the regions on its two sides."""

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.segmentation.colour.field import COLOURS
from imgclust.segmentation.colour.inputs import BRIGHTNESS, HUE, RANK
from imgclust.segmentation.grouping.graph import (
    BORDER_COLUMNS,
    CHANGE,
    COLOUR,
    FACES,
    FAR,
    FRONT,
    MIDDLE,
    NEAR,
    PIXELS,
    SHADES,
    SQUARES,
    STEP,
    TEXTURE,
    TONES,
    Graph,
)

BORDER_TERMS, SIDE_TERMS = 19, 15  # of the border, then of its smaller side, then of its larger
TERMS = BORDER_TERMS + 2 * SIDE_TERMS
MOST_DOUBLINGS = 16  # of a region's size. The rule has seen few larger, and would guess wildly
# A region's outline has the sums of all its borders, then their count, the highest mean chance of one region across
# any of them, the size of its largest neighbour, and the sum over its faces of the shade beyond them.
NEIGHBOURS, WEAKEST, LARGEST, SHADE_BEYOND = range(BORDER_COLUMNS, BORDER_COLUMNS + 4)


@inline
def _log(value: float) -> np.float32:
    """The base-2 logarithm, in straight lines between powers of two. It is quick, and the same on every machine."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2**-23) - np.float32(127)


@inline
def _odds(chance: float) -> np.float32:
    return _log((chance + 2) / (257 - chance))


@kernel
def side_terms(graph: Graph, ndim: int) -> np.ndarray:
    """Each region's terms, and after them its outline's FACES and NEAR."""
    regions, ends, borders = graph
    outlines = np.full((len(regions), SHADE_BEYOND + 1), 1e-3, np.float32)
    shades = np.empty(len(regions), np.float32)
    for at in range(len(regions)):
        shades[at] = max(regions[at, SHADES], regions[at, SHADES + 1]) / (255 * max(regions[at, PIXELS], 1))
    for border in range(len(ends)):
        chance = borders[border, MIDDLE] / (borders[border, FACES] + np.float32(1))
        for side in range(2):
            end, other = np.uint64(ends[border, side]), np.uint64(ends[border, 1 - side])
            for column in range(BORDER_COLUMNS):
                outlines[end, column] += borders[border, column]
            outlines[end, NEIGHBOURS] += 1
            outlines[end, WEAKEST] = max(outlines[end, WEAKEST], chance)
            outlines[end, LARGEST] = max(outlines[end, LARGEST], regions[other, PIXELS])
            outlines[end, SHADE_BEYOND] += borders[border, FACES] * shades[other]
    terms = np.empty((len(regions), SIDE_TERMS + 2), np.float32)
    for at in range(len(regions)):
        pixels, faces = max(regions[at, PIXELS], 1), outlines[at, FACES]
        share, face_share = 1 / pixels, 1 / faces
        mean = regions[at, TONES + BRIGHTNESS] * share
        own = (
            np.float32(min(_log(pixels), MOST_DOUBLINGS) / ndim),
            np.float32(min(_log(pixels * ndim * face_share), 7)),  # its thickness
            _odds(regions[at, FRONT] * share),
            np.float32(regions[at, FRONT] * share / 255),
            shades[at],
            _log(max(regions[at, SQUARES] * share - mean * mean, 0) + 1e-4),
            _log(regions[at, TEXTURE] * share + 0.01),
            np.float32(outlines[at, NEAR] * face_share / 255),
            _odds(outlines[at, MIDDLE] * face_share),
            _log(outlines[at, STEP] * face_share + 0.01),
            _log(outlines[at, CHANGE] * face_share + 2),
            np.float32(min(_log(outlines[at, NEIGHBOURS] + 1), 6)),
            _odds(outlines[at, WEAKEST]),
            np.float32(min(_log(outlines[at, LARGEST] + 1), MOST_DOUBLINGS) / ndim),
            np.float32(outlines[at, SHADE_BEYOND] * face_share),
            faces,
            outlines[at, NEAR],
        )
        for term in range(SIDE_TERMS + 2):
            terms[at, term] = own[term]
    return terms


@inline
def _gap(regions: np.ndarray, a: int, b: int, first: int, count: int) -> float:
    """The squared distance between two regions' means of some columns."""
    total, share, other_share = 0.0, 1 / max(regions[a, PIXELS], 1), 1 / max(regions[b, PIXELS], 1)
    for column in range(first, first + count):
        gap = regions[a, column] * share - regions[b, column] * other_share
        total += gap * gap
    return total


@inline
def _elsewhere(sides: np.ndarray, region: int, faces: float, near: float) -> np.float32:
    """The odds of one region across the rest of a region's outline."""
    chance = (sides[region, SIDE_TERMS + NEAR] - near + 128) / (sides[region, SIDE_TERMS + FACES] - faces + 1)
    return _odds(min(max(chance, 0), 255))


@kernel
def border_terms(
    regions: np.ndarray, sides: np.ndarray, ends: np.ndarray, borders: np.ndarray, ndim: int
) -> np.ndarray:
    terms = np.empty((len(ends), TERMS), np.float32)
    for row in range(len(ends)):
        a, b, faces = np.uint64(ends[row, 0]), np.uint64(ends[row, 1]), borders[row, FACES]
        if regions[a, PIXELS] > regions[b, PIXELS]:
            a, b = b, a
        small, large, share = max(regions[a, PIXELS], 1), max(regions[b, PIXELS], 1), 1 / faces
        brighter = regions[a, TONES + BRIGHTNESS] / small - regions[b, TONES + BRIGHTNESS] / large
        joint_outline = sides[a, SIDE_TERMS] + sides[b, SIDE_TERMS] - 2 * faces
        own = (
            _odds(borders[row, NEAR] * share),
            _odds(borders[row, MIDDLE] * share),
            _odds(borders[row, FAR] * share),
            np.float32(borders[row, MIDDLE] * share / 255),
            _log(borders[row, STEP] * share + 0.01),
            _log(borders[row, CHANGE] * share + 2),
            np.float32(min(_log(faces), 6 + 2 * ndim) / max(ndim - 1, 1)),
            _log(faces / sides[a, SIDE_TERMS]),
            _log(faces / sides[b, SIDE_TERMS] + 0.004),
            np.float32(min(_log(max(joint_outline, 0) + 4) - _log(small + large) * (ndim - 1) / ndim, 5)),
            _elsewhere(sides, a, faces, borders[row, NEAR]),
            _elsewhere(sides, b, faces, borders[row, NEAR]),
            _log(_gap(regions, a, b, COLOUR, COLOURS) + 4),
            _log(_gap(regions, a, b, FRONT, 1) + 25),
            _log(_gap(regions, a, b, SHADES, 2) + 25),
            _log(_gap(regions, a, b, TONES + RANK, 1) + 1e-4),
            _log(_gap(regions, a, b, TONES + HUE, 2) + 1e-3),
            _log(brighter * brighter + 1e-4),
            np.float32(min(max(brighter, -0.3), 0.3)),
        )
        for term in range(BORDER_TERMS):
            terms[row, term] = own[term]
        for term in range(SIDE_TERMS):
            terms[row, BORDER_TERMS + term] = sides[a, term]
            terms[row, BORDER_TERMS + SIDE_TERMS + term] = sides[b, term]
    return terms
