"""The cost of a border: about the log odds that it is real, by a small fitted network."""

from pathlib import Path

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.points.perceptron import Perceptron, load_perceptron, log_odds
from imgclust.segmentation.colour.field import COLOURS
from imgclust.segmentation.colour.inputs import BRIGHTNESS, HUE, RANK
from imgclust.segmentation.grouping.graph import (
    COLOUR,
    FACES,
    FAR,
    FRONT,
    MIDDLE,
    NEAR,
    PIXELS,
    SQUARES,
    STEP,
    TEXTURE,
    TONES,
    Graph,
)

BORDER_TERMS, SIDE_TERMS = 12, 8  # of the border, then of its smaller side, then of its larger
TERMS = BORDER_TERMS + 2 * SIDE_TERMS
BATCH = 8192  # borders whose terms are held at once
SPECK, SPECK_COST = 2, -30.0  # in a noisy image, so few pixels are no object
BLACK, NO_STEP = -0.9, 0.25  # where a window has clipped a scan to black, the network guesses at what it cannot see
DRAWN_COST = 100.0  # lifts a drawing's borders above any limit that `detail` sets


def fitted_rule() -> Perceptron:
    return load_perceptron(Path(__file__).with_name("rule.npz"))


def scan_costs(rule: Perceptron, ndim: int, graph: Graph) -> np.ndarray:
    sides, costs = side_terms(graph, ndim), np.empty(len(graph.ends), np.float32)
    for start in range(0, len(costs), BATCH):
        batch = slice(start, start + BATCH)
        costs[batch] = log_odds(rule, border_terms(graph.regions, sides, graph.ends[batch], graph.borders[batch], ndim))
    sizes = graph.regions[:, PIXELS]
    if (specks := (sizes <= SPECK) & (sizes > 0)).any():
        costs[specks[graph.ends[:, 0]] | specks[graph.ends[:, 1]]] += SPECK_COST
    black = graph.regions[:, TONES + BRIGHTNESS] < BLACK * sizes
    blind = np.flatnonzero(graph.borders[:, STEP] < NO_STEP * graph.borders[:, FACES])
    costs[blind[black[graph.ends[blind]].all(1)]] += SPECK_COST
    return costs


def drawn_costs(graph: Graph) -> np.ndarray:
    """A border within one colour is only a seam. The others cost what their loss would change in the picture."""
    a, b = graph.regions[graph.ends.T]
    gaps = (a[:, TONES:SQUARES] / a[:, :1] - b[:, TONES:SQUARES] / b[:, :1])[:, [BRIGHTNESS, HUE, HUE + 1]]
    error = (gaps**2).sum(1) / (1 / a[:, PIXELS] + 1 / b[:, PIXELS])
    return np.where(graph.borders[:, NEAR] > 0, -DRAWN_COST, DRAWN_COST + np.log(error + 1e-12)).astype(np.float32)


@inline
def _log(value: float) -> np.float32:
    """The base-2 logarithm, in straight lines between powers of two. It is quick, and the same on every machine."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2**-23) - np.float32(127)


@inline
def _odds(chance: float) -> np.float32:
    return _log((chance + 2) / (257 - chance))


@kernel
def side_terms(graph: Graph, ndim: int) -> np.ndarray:
    """What the rule sees of each region, and last the faces of its outline."""
    regions = graph.regions
    outlines = np.full((len(regions), 3), 1e-3, np.float32)
    for border in range(len(graph.ends)):
        for side in range(2):
            end = np.uint64(graph.ends[border, side])
            outlines[end, 0] += graph.borders[border, FACES]
            outlines[end, 1] += graph.borders[border, NEAR]
            outlines[end, 2] += graph.borders[border, STEP]
    terms = np.empty((len(regions), SIDE_TERMS + 1), np.float32)
    for region in range(len(regions)):
        pixels, faces = max(regions[region, PIXELS], 1), outlines[region, 0]
        mean = regions[region, TONES + BRIGHTNESS] / pixels
        terms[region, 0] = min(_log(pixels) / ndim, 8)
        terms[region, 1] = min(_log(pixels * ndim / faces), 7)
        terms[region, 2] = _odds(regions[region, FRONT] / pixels)
        terms[region, 3] = _log(max(regions[region, SQUARES] / pixels - mean * mean, 0) + 1e-4)
        terms[region, 4] = _log(regions[region, TEXTURE] / pixels + 0.01)
        terms[region, 5] = outlines[region, 1] / faces / 255
        terms[region, 6] = _log(outlines[region, 2] / faces + 0.01)
        terms[region, 7] = regions[region, FRONT] / pixels / 255
        terms[region, SIDE_TERMS] = faces
    return terms


@inline
def _gap(regions: np.ndarray, a: int, b: int, first: int, count: int) -> float:
    """The squared distance between two regions' means of some columns."""
    total, share, other_share = 0.0, 1 / max(regions[a, PIXELS], 1), 1 / max(regions[b, PIXELS], 1)
    for column in range(first, first + count):
        gap = regions[a, column] * share - regions[b, column] * other_share
        total += gap * gap
    return total


@kernel
def border_terms(
    regions: np.ndarray, sides: np.ndarray, ends: np.ndarray, borders: np.ndarray, ndim: int
) -> np.ndarray:
    terms = np.empty((len(ends), TERMS), np.float32)
    for row in range(len(ends)):
        a, b, faces = np.uint64(ends[row, 0]), np.uint64(ends[row, 1]), borders[row, FACES]
        if regions[a, PIXELS] > regions[b, PIXELS]:
            a, b = b, a
        terms[row, 0] = _odds(borders[row, NEAR] / faces)
        terms[row, 1] = _odds(borders[row, MIDDLE] / faces)
        terms[row, 2] = _odds(borders[row, FAR] / faces)
        terms[row, 3] = _log(borders[row, STEP] / faces + 0.01)
        terms[row, 4] = min(_log(faces) / max(ndim - 1, 1), 10)
        terms[row, 5] = _log(faces / sides[a, SIDE_TERMS])
        terms[row, 6] = _log(_gap(regions, a, b, COLOUR, COLOURS) + 4)
        terms[row, 7] = _log(_gap(regions, a, b, FRONT, 1) + 25)
        terms[row, 8] = _log(_gap(regions, a, b, TONES + BRIGHTNESS, 1) + 1e-4)
        terms[row, 9] = _log(_gap(regions, a, b, TONES + RANK, 1) + 1e-4)
        terms[row, 10] = _log(_gap(regions, a, b, TONES + HUE, 2) + 1e-3)
        terms[row, 11] = ndim == 3
        for term in range(SIDE_TERMS):
            terms[row, BORDER_TERMS + term] = sides[a, term]
            terms[row, BORDER_TERMS + SIDE_TERMS + term] = sides[b, term]
    return terms
