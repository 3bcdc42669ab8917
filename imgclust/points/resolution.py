"""Telling a table's resolution from its structure: columns that were rounded, and rows that are replicates."""

import numpy as np

from imgclust.points.boruvka import connect, span_points
from imgclust.points.duplicates import distinct
from imgclust.points.tree import build_tree, neighbors

SAME_LEVEL = 1e-4  # of a column's span: values this close are one level, but for noise in the last digits
LEAST_LEVELS = 4  # fewer are categories, and the gaps between them are real
UNEVEN_STEPS = 0.25  # the usual log ratio of successive steps, at most. Logarithms of counts stay under it
CROWDED = 0.2  # rounding matters once this share of the rows has another nearer than a step
SAMPLE = 1000
MOST_COPIES = 32  # on average, that stand for a rounded point
LEAST_HEAPS = 10
LEAST_CONTRAST = 25  # heaps lie this many times farther apart than the rows in one, or half their size squared if more


def resolved(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `distinct`, but replicates count as equal; and for each point kept, the length of its step of rounding."""
    first, place = distinct(points)
    copies = np.bincount(place)
    steps = rounding_steps(points[first], copies // np.gcd.reduce(copies))
    step = np.zeros(len(first)) if steps is None else np.linalg.norm(steps, axis=1)
    if (heap := replicates(*span_points(points[first]))) is None:
        return first, place, step
    kept = np.unique(heap, return_index=True)[1]
    return first[kept], heap[place], step[kept]


def rounding_steps(points: np.ndarray, copies: np.ndarray) -> np.ndarray | None:
    """The step that each coordinate of distinct points was rounded to, or None if none shows.

    A step that is no longer than the way to the nearest row does no harm, and counts as 0. So a grid is left alone.
    """
    found = {axis: step for axis, values in enumerate(points.T) if (step := _steps(values, copies)) is not None}
    if not found:
        return None
    sample = np.searchsorted(np.cumsum(copies), np.linspace(0, copies.sum(), SAMPLE, endpoint=False), "right")
    nearest = np.sqrt(neighbors(build_tree(points), points[sample], 2)[0][:, 1]) * (copies[sample] == 1)
    steps = np.zeros_like(points)
    for axis, step in found.items():
        steps[:, axis] = step * (np.mean(nearest < 0.75 * step[sample]) > CROWDED)
    return steps if steps.any() else None


def _steps(values: np.ndarray, copies: np.ndarray) -> np.ndarray | None:
    """The step at each value, if the values keep to evenly spaced levels."""
    ordered = np.sort(values)
    gaps, margin = np.diff(ordered), len(values) // 100
    rises = gaps > SAME_LEVEL * (ordered[-1 - margin] - ordered[margin])
    steps = gaps[rises]
    if not LEAST_LEVELS <= len(steps) + 1 <= 0.8 * copies.sum() or gaps[~rises].sum() > 0.1 * steps.sum():
        return None
    if np.quantile(abs(np.diff(np.log(steps))), 0.4) > UNEVEN_STEPS:
        return None
    # A level takes its shorter side, and the steps next to those keep a lone level from spreading over a real gap.
    around = np.pad(steps, 2, constant_values=np.inf)
    width = np.min([2 * around[:-3], around[1:-2], around[2:-1], 2 * around[3:]], axis=0)
    return width[np.searchsorted(ordered[1:][rises], values, "right")]


def unround(points: np.ndarray, copies: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points as they may have been before rounding, and the given point that each stands for.

    The noise is triangular, which joins the levels' counts by straight lines and so leaves no stairs in the density.
    """
    source = np.repeat(np.arange(len(points)), np.ceil(copies / max(1, copies.mean() / MOST_COPIES)).astype(int))
    noise = np.random.default_rng(0).triangular(-1, 0, 1, (len(source), points.shape[1]))
    return points[source] + steps[source] * noise, source


def replicates(edges: np.ndarray, lengths: np.ndarray) -> np.ndarray | None:
    """From the minimum spanning tree, each point's heap of near copies, or None if the points form no such heaps.

    Heaps are replicates, and not clusters, if they are many, small, and very tight for the distances between them.
    """
    if len(lengths) <= LEAST_HEAPS or not lengths.all():
        return None
    # Otsu's threshold parts the short edges from the long.
    ordered = np.log(np.sort(lengths))
    short, sums = np.arange(1, len(ordered)), np.cumsum(ordered)
    contrast = (sums[-1] - sums[:-1]) / short[::-1] - sums[:-1] / short
    cut = np.argmax(contrast**2 * short * short[::-1])
    if contrast[cut] < np.log(LEAST_CONTRAST) or short[cut] < max(LEAST_HEAPS, len(lengths) / 4):  # as by chance
        return None
    heap = np.arange(len(edges) + 1, dtype=np.int32)
    connect(edges[np.log(lengths) < ordered[cut : cut + 2].mean()].astype(np.int32), heap)
    sizes = np.bincount(heap)
    size = sizes[heap].mean()
    return heap if len(sizes) >= max(LEAST_HEAPS, size) and contrast[cut] > np.log(size**2 / 2) else None
