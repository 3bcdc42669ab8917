"""Small ReLU networks with one output, such as the merge rules. scripts/training/perceptron.py fits them."""

from functools import cache
from pathlib import Path

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.points.blocks import map_blocks

# float32 layers, each with a row for every input, then a row of biases, and a column for every output.
Perceptron = tuple[np.ndarray, ...]

LANES = 128  # rows that go through a layer side by side, always this many, so that each meets the same arithmetic
STRIDE = 4  # inputs and outputs that the inner loop holds in registers
BLOCK_ROWS = 8_000


@cache
def load_perceptron(path: Path) -> Perceptron:
    with np.load(path) as file:
        return tuple(file[f"arr_{number}"] for number in range(len(file.files)))


def save_perceptron(path: Path, layers: Perceptron) -> None:
    np.savez(path, *layers)


def log_odds(layers: Perceptron, rows: np.ndarray) -> np.ndarray:
    """The output for each row, in float32. It does not depend on the other rows, or on the number of threads."""
    rows = np.require(rows, np.float32, ["C", "W"])
    if rows.ndim != 2 or rows.shape[1] != len(layers[0]) - 1:
        raise ValueError(f"the network takes rows of {len(layers[0]) - 1} numbers, not an array of shape {rows.shape}")
    sizes = np.array([rows.shape[1], *(layer.shape[1] for layer in layers)])
    sizes += -sizes % STRIDE
    weights = np.zeros((len(layers), sizes.max(), sizes.max() + 1), np.float32)
    for padded, layer in zip(weights, layers, strict=True):
        padded[: layer.shape[1], : len(layer) - 1], padded[: layer.shape[1], -1] = layer[:-1].T, layer[-1]
    odds = np.empty(len(rows), np.float32)

    def block(part: slice) -> None:
        _forward(weights, sizes, rows[part], np.zeros((2, sizes.max(), LANES), np.float32), odds[part])

    map_blocks(block, len(rows), BLOCK_ROWS)
    return odds


@kernel(fastmath={"contract"})
def _forward(weights: np.ndarray, sizes: np.ndarray, rows: np.ndarray, values: np.ndarray, odds: np.ndarray) -> None:
    """`weights` is (layer, output, input and then bias). The layers read and write the two `values` in turn."""
    for start in range(0, len(rows), LANES):
        some = rows[start : start + LANES]
        for i in range(sizes[0]):
            for n in range(len(some)):
                values[0, i, n] = some[n, i] if i < rows.shape[1] else 0
        for layer in range(len(weights)):
            w, x, y = weights[layer], values[layer % 2], values[1 - layer % 2]
            for j in range(sizes[layer + 1]):
                for n in range(LANES):
                    y[j, n] = w[j, -1]
            for j in range(0, sizes[layer + 1], STRIDE):
                for i in range(0, sizes[layer], STRIDE):
                    _accumulate(w, x, y, np.uint64(i), np.uint64(j))
            for j in range(sizes[layer + 1] if layer < len(weights) - 1 else 0):
                for n in range(LANES):
                    y[j, n] = max(y[j, n], np.float32(0))
        for n in range(len(some)):
            odds[start + n] = values[len(weights) % 2, 0, n]


@inline
def _accumulate(w: np.ndarray, x: np.ndarray, y: np.ndarray, i: int, j: int) -> None:
    """Add the share of four inputs to four outputs."""
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    a, b, c, d = _four(w, j, i), _four(w, j + one, i), _four(w, j + two, i), _four(w, j + three, i)
    for n in range(x.shape[1]):
        inputs = x[i, n], x[i + one, n], x[i + two, n], x[i + three, n]
        y[j, n], y[j + one, n] = _dot(y[j, n], a, inputs), _dot(y[j + one, n], b, inputs)
        y[j + two, n], y[j + three, n] = _dot(y[j + two, n], c, inputs), _dot(y[j + three, n], d, inputs)


@inline
def _four(w: np.ndarray, j: int, i: int) -> tuple[float, ...]:
    return w[j, i], w[j, i + np.uint64(1)], w[j, i + np.uint64(2)], w[j, i + np.uint64(3)]


@inline
def _dot(total: float, a: tuple[float, ...], b: tuple[float, ...]) -> float:
    return total + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
