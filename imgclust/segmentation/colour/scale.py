"""The working scale: reducing a window to it, and judging how far a scan is magnified."""

import itertools
import math

import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.colour import network
from imgclust.segmentation.colour.inputs import HUE, fit_tones
from imgclust.segmentation.colour.lattice import Lattice, spread
from imgclust.segmentation.colour.views import mirror_unused
from imgclust.segmentation.tiled.windows import LEFT_OUT, USED, read_window

STRIP_PIXELS = 2**18  # that are read at once
GAUGE_SIDE, GAUGE_STRIDE = 160, 32  # of the squares that the gauge was trained on, and of its patches
GAUGE_PIXELS = 2048  # that are sampled for the tones of a square


def strips(shape: tuple[int, ...], step: int) -> list[tuple[slice]]:
    """Slices along the first axis, each a whole number of steps, that keep temporary arrays small."""
    rows = max(STRIP_PIXELS // math.prod(shape[1:]) // step, 1) * step
    return [(slice(start, start + rows),) for start in range(0, shape[0], rows)]


def read_reduced(scan: Scan, lattice: Lattice, scale: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each working pixel's mean lattice values, and its state. It is used if any of its pixels is."""
    parts = [_reduce(*read_window(scan, rows), lattice, scale) for rows in strips(scan.spatial_shape, scale[0])]
    values, states = zip(*parts, strict=True)
    return np.concatenate(values), np.concatenate(states)


def _reduce(
    samples: np.ndarray, states: np.ndarray, lattice: Lattice, scale: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    values = lattice.snap(samples)
    if states.any():
        values[states != USED] = 0
    if max(scale) == 1:
        return values, states
    counts = (states == USED).astype(np.float32)
    for axis, by in enumerate(scale):
        values, counts = (_pooled(each, axis, by, np.add, 0) for each in (values, counts))
        states = _pooled(states, axis, by, np.minimum, LEFT_OUT)
    return values / np.maximum(counts, 1)[..., None], states


def _pooled(array: np.ndarray, axis: int, by: int, combine: np.ufunc, start: int) -> np.ndarray:
    rows = np.moveaxis(array, axis, 0)
    pooled = np.full_like(rows[::by], start)
    for offset in range(by):
        some = rows[offset::by]
        combine(pooled[: len(some)], some, out=pooled[: len(some)])
    return np.moveaxis(pooled, 0, axis)


def gauge(lattice: Lattice, scale: tuple[int, ...], scan: Scan) -> np.ndarray:
    """For the patches of a plane: the doublings by which each looks too large at this scale, and their log weights."""
    values, states = read_reduced(scan, lattice, scale)
    used = (states == USED).squeeze()
    values, guesses = values.reshape(*used.shape, -1), [np.empty((2, 0), np.float32)]
    starts = [
        np.linspace(0, max(size - GAUGE_SIDE, 0), round(size / GAUGE_SIDE) or 1, dtype=int) for size in used.shape
    ]
    for corner in itertools.product(*starts) if used.ndim == 2 else ():
        square = tuple(slice(at, at + GAUGE_SIDE) for at in corner)
        if (own := used[square]).any():
            pixels = values[square][
                np.unravel_index(np.flatnonzero(own)[spread(int(own.sum()), GAUGE_PIXELS)], own.shape)
            ]
            planes = fit_tones(pixels, lattice.gain).inputs(values[square], HUE)
            mirror_unused(planes, np.where(own, USED, LEFT_OUT))
            each = network.run("gauge", ["guesses"], planes[None])[0][0]
            guesses.append(each[:, own[::GAUGE_STRIDE, ::GAUGE_STRIDE].ravel()])
    return np.concatenate(guesses, 1)


def pooled_guess(guesses: np.ndarray) -> float:
    if not guesses.size:
        return 0.0
    return float(np.average(guesses[0], weights=np.exp(guesses[1] - guesses[1].max())))
