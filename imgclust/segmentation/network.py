"""A small dense network, with its fitted weights."""

from functools import cache
from pathlib import Path

import numpy as np

from imgclust._jit import inline, kernel

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")  # written by scripts/fit_segment.py

Network = tuple[np.ndarray, ...]  # its layers; each has a row for each output: the weights, then the bias


@cache
def fitted(name: str) -> Network:
    with np.load(WEIGHTS_FILE) as arrays:
        return tuple(arrays[key] for key in sorted(arrays) if key.startswith(name))


def evaluate(network: Network, inputs: np.ndarray) -> np.ndarray:
    """A column of outputs for each column of inputs."""
    for layer in network[:-1]:
        inputs = _layer(inputs, layer, 0.0)
    return _layer(inputs, network[-1], -np.inf)


@kernel(fastmath={"contract"})
def _layer(x: np.ndarray, weights: np.ndarray, floor: float) -> np.ndarray:
    """max(weights @ x + bias, floor). Outputs come in twos and inputs in eights, to keep the vector units busy."""
    inputs, count = x.shape
    out = np.empty((len(weights), count), np.float32)
    for j in range(0, len(weights), 2):
        for n in range(count):
            out[j, n], out[j + 1, n] = weights[j, inputs], weights[j + 1, inputs]
    for i in range(0, inputs, 8):
        rows, least = x[i:], np.float32(floor if i + 8 == inputs else -np.inf)
        for j in range(0, len(weights), 2):
            first, second = _eight(weights, np.uint64(j), i), _eight(weights, np.uint64(j + 1), i)
            out_first, out_second = out[j], out[j + 1]
            for n in range(count):
                a, b = out_first[n], out_second[n]
                for k in range(8):
                    a += first[k] * rows[k, n]
                    b += second[k] * rows[k, n]
                out_first[n], out_second[n] = max(a, least), max(b, least)
    return out


@inline
def _eight(w: np.ndarray, j: int, i: int) -> tuple[float, ...]:
    return w[j, i], w[j, i + 1], w[j, i + 2], w[j, i + 3], w[j, i + 4], w[j, i + 5], w[j, i + 6], w[j, i + 7]
