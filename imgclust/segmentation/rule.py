"""The cost of removing a border: roughly the log odds that it is a real one."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from imgclust._jit import inline, kernel
from imgclust.segmentation.evidence import TERMS

ANALYTIC_BIAS = -2.0
ANALYTIC = {
    "difference": 1.8,
    "joint spread": -1.2,
    "small thickness": 0.8,
    "step": 0.7,
    "small outline step": -0.7,
    "joint size": 0.25,
    "small share": -0.35,
    "range": -0.45,
}
ANALYTIC_WEIGHTS = np.array([ANALYTIC.get(name, 0) for name in TERMS], np.float32)


MAX_CORRECTION = 10.0
WEIGHTS_FILE = Path(__file__).with_name("rule.npy")
WIDTHS = (len(TERMS), 32, 16, 2)  # multiples of 8, but for the last: the correction and a spare


class Rule(NamedTuple):
    """The analytic cost, plus a bounded correction from a small network if there are layers."""

    layers: tuple[np.ndarray, ...] = ()  # a row for each output: its weights, then its bias

    def costs(self, terms: np.ndarray) -> np.ndarray:
        costs = _layer(terms, ANALYTIC_LAYER, -np.inf)[0]
        if self.layers:
            for layer in self.layers[:-1]:
                terms = _layer(terms, layer, 0.0)
            costs += np.minimum(_layer(terms, self.layers[-1], -MAX_CORRECTION)[0], MAX_CORRECTION)
        return costs


ANALYTIC_LAYER = np.array([[*ANALYTIC_WEIGHTS, ANALYTIC_BIAS]] * 2, np.float32)


@cache
def fitted_rule() -> Rule:
    """The rule that ships, as scripts/fit_merge_rule.py wrote it."""
    shapes = [(outputs, inputs + 1) for inputs, outputs in zip(WIDTHS, WIDTHS[1:])]
    parts = np.split(np.load(WEIGHTS_FILE).astype(np.float32), np.cumsum([rows * columns for rows, columns in shapes]))
    return Rule(tuple(part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)))


@kernel(fastmath={"contract"})
def _layer(x: np.ndarray, weights: np.ndarray, floor: float) -> np.ndarray:
    """max(weights @ x + bias, floor). Two outputs and eight inputs a pass keep the vector units busy."""
    inputs, count = x.shape
    out = np.empty((len(weights), count), np.float32)
    for j in range(0, len(weights), 2):
        for n in range(count):
            out[j, n], out[j + 1, n] = weights[j, inputs], weights[j + 1, inputs]
        for i in range(0, inputs, 8):
            first, second = _eight(weights, np.uint64(j), i), _eight(weights, np.uint64(j + 1), i)
            out_first, out_second, rows = out[j], out[j + 1], x[i:]
            for n in range(count):
                a, b = out_first[n], out_second[n]
                for k in range(8):
                    a += first[k] * rows[k, n]
                    b += second[k] * rows[k, n]
                out_first[n], out_second[n] = a, b
    for j in range(len(weights)):
        for n in range(count):
            out[j, n] = max(out[j, n], np.float32(floor))
    return out


@inline
def _eight(w: np.ndarray, j: int, i: int) -> tuple[float, ...]:
    return w[j, i], w[j, i + 1], w[j, i + 2], w[j, i + 3], w[j, i + 4], w[j, i + 5], w[j, i + 6], w[j, i + 7]
