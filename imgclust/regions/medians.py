"""Each region's median in each channel."""

from typing import NamedTuple

import numpy as np

from imgclust.jit import inline, kernel
from imgclust.regions.runs import START, STOP, Runs, Y, Z
from imgclust.scan import Scan

TALLY_VALUES = 1 << 16  # so tallies of 8 and 16 bits are exact


class Tally(NamedTuple):
    """How often each value occurs, for a region that is seen a tile at a time."""

    values: np.ndarray  # rising
    counts: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray) -> "Tally":
        return cls(*np.unique(samples[np.isfinite(samples)], return_counts=True))._thinned()

    def join(self, other: "Tally") -> "Tally":
        values, where = np.unique(np.concatenate([self.values, other.values]), return_inverse=True)
        counts = np.bincount(where, np.concatenate([self.counts, other.counts]))
        return Tally(values, counts.astype(np.int64))._thinned()

    @property
    def median(self) -> float:
        if not len(self.counts):
            return np.nan
        ranks = self.counts.cumsum()
        return self.values[ranks.searchsorted([(ranks[-1] - 1) // 2, ranks[-1] // 2], "right")].mean(dtype=float)

    def _thinned(self) -> "Tally":
        """If there are too many values, pool them in groups of like count, each at its own middle."""
        if len(self.values) <= TALLY_VALUES:
            return self
        ranks = self.counts.cumsum()
        firsts = np.unique(ranks.searchsorted(np.linspace(0, ranks[-1], TALLY_VALUES, endpoint=False), "right"))
        counts = np.add.reduceat(self.counts, firsts)
        return Tally(self.values[ranks.searchsorted(counts.cumsum() - counts / 2)], counts)


def kernel_pixels(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """The samples as (z, y, x, channel) and the padding, which may be empty, in the form that `find_medians` takes."""
    samples = np.asarray(scan.samples)
    dtype = np.promote_types(samples.dtype, np.float32 if samples.dtype.kind == "f" else np.uint8)
    padding = np.zeros(0, bool) if scan.padding is None else np.ascontiguousarray(scan.padding, bool).ravel()
    arrays = np.ascontiguousarray(samples, dtype).reshape(-1, *samples.shape[-3:]), padding.view()
    for array in arrays:
        array.flags.writeable = False  # so that writable input does not compile a second kernel
    return arrays


def find_medians(runs: Runs, samples: np.ndarray, padding: np.ndarray) -> np.ndarray:
    """The medians of the finite values outside the padding, with a row for each region. NaN where there are none."""
    medians = np.full((len(runs.label), samples.shape[-1]), np.nan)
    values = np.empty(runs.pixels.max(initial=0), samples.dtype)
    _find_medians(runs.spans, runs.bounds, samples, padding, values, medians)
    return medians


@kernel
def _find_medians(
    spans: np.ndarray,
    bounds: np.ndarray,
    samples: np.ndarray,
    padding: np.ndarray,
    values: np.ndarray,
    medians: np.ndarray,
) -> None:
    _, height, width, channels = samples.shape
    for region in range(len(medians)):
        for channel in range(channels):
            count = 0
            for run in range(bounds[region], bounds[region + 1]):
                z, y = spans[run, Z], spans[run, Y]
                for x in range(spans[run, START], spans[run, STOP]):
                    value = values[count] = samples[z, y, x, channel]
                    count += value - value == 0 and not (len(padding) > 0 and padding[(z * height + y) * width + x])
            if count:
                medians[region, channel] = _median(values, count)


@inline
def _median(values: np.ndarray, count: int) -> float:
    """Quickselect, with random pivots and no branch on the values."""
    rank, low, high, chance = count >> 1, 0, count, 1
    while high - low > 1:
        chance = chance * 48271 % 2147483647
        pivot = values[low + chance % (high - low)]
        for ties in range(2):  # if nothing is below the pivot, part off what equals it
            split = low
            for at in range(low, high):
                value = values[at]
                values[at], values[split] = values[split], value
                split += (value < pivot) | ((ties == 1) & (value == pivot))
            if split > low:
                break
        if rank >= split:
            low = split
        elif ties:
            break
        else:
            high = split
    below = values[rank if count & 1 else 0]
    for at in range(0 if count & 1 else rank):
        below = values[at] if values[at] > below else below
    return below / 2 + values[rank] / 2
