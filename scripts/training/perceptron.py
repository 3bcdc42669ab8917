"""Fitting a perceptron: weighted logistic regression through ReLU layers, by AdamW."""

from itertools import pairwise

import numpy as np

from imgclust.points.perceptron import Perceptron

BATCH = 512
WARM_UP = 100  # steps
NOISE_BATCHES = 40  # noise is cut from a stock this long, as drawing it would cost more than the step


def fit_perceptron(
    rows: np.ndarray,
    answers: np.ndarray,
    weight: np.ndarray | None = None,
    *,
    hidden: tuple[int, ...],
    steps: int,
    seed: int = 0,
    rate: float = 0.006,
    decay: float = 0.03,
    jitter: np.ndarray | float = 0.0,
) -> Perceptron:
    """A network whose output is the log odds of each row's answer, which is a truth value or a probability.

    Rows are drawn in proportion to `weight`, and need no scaling. `jitter` is the noise added to each input, in its
    SDs, so that the fit cannot lean on fine distinctions.
    """
    rng = np.random.default_rng(seed)
    mean, deviation = rows.mean(0, float), rows.std(0, float) + 1e-6
    inputs = np.ascontiguousarray((rows - mean.astype(np.float32)) / deviation.astype(np.float32), np.float32)
    answers = np.asarray(answers, np.float32)[:, None]
    shares = None if weight is None else weight / weight.sum(dtype=float)
    batches = rng.choice(len(rows), (steps, BATCH), p=shares)
    noise = (rng.standard_normal((NOISE_BATCHES * BATCH, len(mean))) * jitter).astype(np.float32)
    shapes = [(before + 1, after) for before, after in pairwise((len(mean), *hidden, 1))]
    layers = [rng.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
    moments = [np.zeros((2, *shape), np.float32) for shape in shapes]
    ones = np.ones(BATCH, np.float32)
    for step, batch in enumerate(batches):
        start = rng.integers(len(noise) - BATCH)
        values = [inputs.take(batch, 0) + noise[start : start + BATCH]]
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
        odds = values[-1] @ layers[-1][:-1] + layers[-1][-1]
        error = (0.5 + 0.5 * np.tanh(odds / 2) - answers[batch]) / BATCH
        pace = rate * min((step + 1) / WARM_UP, 1 - step / steps)
        for layer, value, (first, second) in zip(layers[::-1], values[::-1], moments[::-1], strict=True):
            gradient = np.vstack([value.T @ error, ones @ error]) + 1e-15  # a dead unit's moments would go denormal
            if layer is not layers[0]:
                error = np.dot(error, layer[:-1].T) * (value > 0)
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            layer -= pace * (first / (np.sqrt(second) + 1e-8) + decay * layer)
    layers[0][:-1] /= deviation[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return tuple(layers)
