"""Weighted logistic regression with a small network, by AdamW."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from imgclust.segmentation.network import Network

BATCH = 512
LEARNING_RATE, WEIGHT_DECAY = 0.006, 0.02
OUTPUTS = 2  # the library evaluates outputs in twos; one that has no answers is left untrained


class Examples(NamedTuple):
    terms: np.ndarray  # a row for each example
    answers: np.ndarray  # True or False for each output
    weight: np.ndarray


def train(
    examples: Examples,
    base: np.ndarray | float,
    widths: tuple[int, ...],
    jitter: np.ndarray | float,
    bounds: tuple[np.ndarray | float, np.ndarray | float],
    random: np.random.Generator,
    steps: int,
) -> Network:
    """A network whose outputs, clipped to `bounds` and added to `base`, are the answers' log odds.

    `jitter` is the noise added to each input, in its SDs, so that the fit cannot lean on fine distinctions.
    """
    mean, deviation = examples.terms.mean(0, float), examples.terms.std(0, float) + 1e-3
    inputs = (examples.terms - mean.astype(np.float32)) / deviation.astype(np.float32)
    weight = examples.weight / examples.weight.mean() / BATCH
    extras = np.column_stack([*np.broadcast_arrays(base, weight, *bounds), examples.answers]).astype(np.float32)
    used = examples.answers.shape[1]
    noise = (random.standard_normal((40 * BATCH, mean.size)) * jitter).astype(np.float32)
    shapes = [(rows + 1, columns) for rows, columns in pairwise((mean.size, *widths, OUTPUTS))]
    layers = [random.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
    moments = [np.zeros((2, *shape), np.float32) for shape in shapes]
    ones = np.ones(BATCH, np.float32)
    for step in range(steps):
        batch, start = random.integers(len(inputs), size=BATCH), random.integers(len(noise) - BATCH)
        values, extra = [inputs.take(batch, 0) + noise[start : start + BATCH]], extras.take(batch, 0)
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
        output = (values[-1] @ layers[-1][:-1] + layers[-1][-1])[:, :used]
        offset, share, low, high, answers = np.split(extra, [1, 2, 3, 4], 1)
        clipped = np.minimum(np.maximum(output, low), high)
        miss = 0.5 + 0.5 * np.tanh((offset + clipped) / 2) - answers
        error = np.zeros((BATCH, OUTPUTS), np.float32)
        error[:, :used] = miss * share * (miss * (output - clipped) >= 0)  # nothing pushes further past a bound
        rate = LEARNING_RATE * min((step + 1) / 200, 1 - step / steps)
        for layer, value, (first, second) in zip(layers[::-1], values[::-1], moments[::-1], strict=True):
            gradient = np.vstack([value.T @ error, ones @ error])
            if layer is not layers[0]:
                error = (error @ layer[:-1].T) * (value > 0)
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 + 1e-20 - second)
            layer -= rate * (first / (np.sqrt(second) + 1e-8) + WEIGHT_DECAY * layer)
    layers[0][:-1] /= deviation[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return tuple(np.ascontiguousarray(layer.T) for layer in layers)
