"""The cost of a border: about the log odds that it is real, by a small fitted network."""

from pathlib import Path

import numpy as np

from imgclust.points.perceptron import Perceptron, load_perceptron, log_odds
from imgclust.segmentation.colour.inputs import BRIGHTNESS, HUE
from imgclust.segmentation.grouping.graph import FACES, NEAR, PIXELS, SQUARES, STEP, TONES, Graph
from imgclust.segmentation.grouping.terms import border_terms, side_terms

BATCH = 4096  # borders whose terms are held at once
SPECK, VOLUME_SPECK, SPECK_COST = 2, 8, -30.0  # in a noisy image, so few pixels are no object
BLACK, NO_STEP = -0.9, 0.25  # where a window has clipped a scan to black, the network guesses at what it cannot see
DRAWN_COST = 100.0  # lifts a drawing's borders above any limit that `detail` sets


def fitted_rule(ndim: int) -> Perceptron:
    return load_perceptron(Path(__file__).with_name("volume_rule.npz" if ndim == 3 else "plane_rule.npz"))


def scan_costs(rule: Perceptron, ndim: int, graph: Graph) -> np.ndarray:
    sides, costs = side_terms(graph, ndim), np.empty(len(graph.ends), np.float32)
    for start in range(0, len(costs), BATCH):
        batch = slice(start, start + BATCH)
        costs[batch] = log_odds(rule, border_terms(graph.regions, sides, graph.ends[batch], graph.borders[batch], ndim))
    sizes = graph.regions[:, PIXELS]
    if (specks := (sizes <= (VOLUME_SPECK if ndim == 3 else SPECK)) & (sizes > 0)).any():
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
