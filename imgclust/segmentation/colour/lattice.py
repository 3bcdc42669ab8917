"""Turning samples into the same whole numbers, whatever their type, scale, offset and sign.

Every later step sees only those numbers, which is why none of these can change a result.
"""

import math
from typing import NamedTuple

import numpy as np

GOLDEN = (5**0.5 - 1) / 2
FEWEST_STEPS, MOST_STEPS = 2**12, 2**20  # across a channel's sampled range
FARTHEST = 2.0**40  # outliers stop here, so that their sums fit float32


class Lattice(NamedTuple):
    origin: np.ndarray  # one for each channel
    gain: np.ndarray  # 0 for a constant channel; negative where the bulk of the image is bright

    def snap(self, samples: np.ndarray) -> np.ndarray:
        """float32 whole numbers, from samples with channels last. NaN stays NaN."""
        with np.errstate(all="ignore"):
            values = samples - self.origin
            values *= self.gain
            return np.rint(values, out=values).clip(-FARTHEST, FARTHEST, out=values).astype(np.float32)


def fit_lattice(pixels: np.ndarray, extremes: np.ndarray) -> Lattice:
    """From rows of sampled pixels, and rows that hold each channel's true least and greatest value."""
    fits = [_fit_channel(*each) for each in zip(pixels.astype(float).T, extremes.astype(float).T, strict=True)]
    return Lattice(*np.array(fits).T.copy())


def _fit_channel(values: np.ndarray, extremes: np.ndarray) -> tuple[float, float]:
    ordered = np.sort(values)
    low, high = ordered[0], ordered[-1]
    if low == high:
        other = extremes[np.argmax(np.abs(extremes - low))]
        return low, 2**16 / (other - low) if other != low else 0.0
    distinct = np.unique(ordered)
    inner = distinct[len(distinct) // 20 + 1 : -1 - len(distinct) // 20]
    if len(inner) > 1 and high - low > FEWEST_STEPS * (inner[-1] - inner[0]):  # a fill value would leave no steps
        low, high = inner[0], inner[-1]
        ordered = ordered.clip(low, high)
    gaps = np.diff(ordered)
    steps = round((high - low) / max(gaps[gaps > 0].min(), (high - low) / MOST_STEPS))
    gain = steps * math.ceil(FEWEST_STEPS / steps) / (high - low)
    rising = np.rint((ordered - low) * gain)
    middle = (rising[rising.size // 2] + rising[(rising.size - 1) // 2]) / 2
    lean = (rising - middle).sum() or rising[-1] / 2 - np.rint((values[0] - low) * gain)
    return (low, gain) if lean >= 0 else (high, -gain)


def spread(size: int, count: int) -> np.ndarray:
    """At most `count` indices below `size`, at golden-ratio steps, which no regular pattern keeps time with."""
    if size <= count:
        return np.arange(size)
    turns = np.arange(count) * GOLDEN
    return ((turns - np.floor(turns)) * size).astype(np.intp)
