"""The shape columns of the table. Each has scikit-image's definition, carried over to 3-D and to uneven spacing."""

from functools import lru_cache
from itertools import product
from math import pi, prod
from typing import NamedTuple

import numpy as np

from imgclust.jit import kernel
from imgclust.regions.hulls import measure_hulls
from imgclust.regions.runs import START, STOP, Runs, Y, Z, place_of
from imgclust.scan import Scan

DIRECTION_SAMPLES = 8000


class Voxels(NamedTuple):
    """The sizes of a scan's pixels. A 2-D scan is one slice of depth 1."""

    steps: tuple[float, ...]
    depths: np.ndarray  # of each slice
    heights: np.ndarray  # the z of the first slice's lower side, then of each slice's middle and upper side

    @classmethod
    def of(cls, scan: Scan) -> "Voxels":
        steps = scan.spacing or (1.0,) * len(scan.spatial_shape)
        count, gap = (scan.spatial_shape[0], steps[0]) if len(steps) == 3 else (1, 1.0)
        if scan.positions is None or len(steps) == 2:
            return cls(steps, np.full(count, gap), np.arange(2 * count + 1) * gap / 2)
        depths, heights = np.asarray(scan.depths, float), np.empty(2 * count + 1)
        heights[1::2], heights[::2] = scan.positions, scan.positions[0] - depths[0] / 2 + np.r_[0, depths.cumsum()]
        return cls(steps, depths, heights)


def measure_shapes(runs: Runs, voxels: Voxels) -> dict[str, np.ndarray]:
    """`size`, and the columns of shape."""
    ndim, pixels = len(voxels.steps), runs.pixels
    flat = ndim == 2
    moments = np.zeros((len(pixels), 4, 4))
    _add_moments(runs.spans, runs.bounds, voxels.depths, voxels.heights, moments)
    gaps = moments[:, 3, 3] / pixels  # between each region's slices
    even = np.ptp(voxels.depths) == 0
    size = pixels * float(prod(voxels.steps)) if even else moments[:, 3, 3] * prod(voxels.steps[1:])
    diameter = 2 * np.sqrt(size / pi) if flat else np.cbrt(6 * size / pi)
    border = _border_sizes(runs, pixels, voxels.steps, None if even else gaps)
    axes = _axis_lengths(moments[:, -ndim - 1 :, -ndim - 1 :], (1, *voxels.steps[-2:])[-ndim:])
    convex_pixels, feret = measure_hulls(runs, voxels.steps, voxels.heights)
    # No border is less than that of the disc or ball, but the estimate for a few pixels can be.
    roundness = np.minimum(pi * diameter ** (ndim - 1) / border, 1)
    return {
        "size": size,
        "diameter": diameter,
        "perimeter" if flat else "surface": border,
        "major_axis": axes[:, -1],
        "minor_axis": axes[:, 0],
        "feret_max": feret,
        "circularity" if flat else "sphericity": roundness**2 if flat else roundness,
        "solidity": pixels / convex_pixels,
    }


def _border_sizes(runs: Runs, pixels: np.ndarray, steps: tuple[float, ...], gaps: np.ndarray | None) -> np.ndarray:
    """Crofton's formula: a border's size is in proportion to how many lines enter it, over all directions."""
    moves, shares = _directions(steps)
    overlaps = np.empty((len(pixels), len(moves)), np.int64)
    _count_overlaps(runs.spans, runs.bounds, moves, overlaps)
    sides = np.array([steps]) if gaps is None else np.column_stack(np.broadcast_arrays(gaps, *steps[1:]))
    line_spacing = sides.prod(axis=1, keepdims=True) / np.sqrt(sides**2 @ (moves[:, -len(steps) :] ** 2).T)
    return (pi if len(steps) == 2 else 4) * ((pixels[:, None] - overlaps) * (shares * line_spacing)).sum(axis=1)


@lru_cache(maxsize=64)
def _directions(steps: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The 4 or 13 moves to a neighbour, as (z, y, x), and the share of all directions that is nearest to each."""
    ndim = len(steps)
    moves = np.array(
        [move for move in product((-1, 0, 1), repeat=3) if move > (0, 0, 0) and (ndim == 3 or not move[0])]
    )
    vectors = moves[:, -ndim:] * steps
    lengths = np.linalg.norm(vectors, axis=1)
    along = (np.arange(DIRECTION_SAMPLES) + 0.5) / DIRECTION_SAMPLES
    if ndim == 2:
        evenly = np.stack([np.sin(pi * along), np.cos(pi * along)])
    else:  # a spiral over half the sphere, in steps of the golden angle
        turn, radius = pi * (3 - 5**0.5) * np.arange(DIRECTION_SAMPLES), np.sqrt(1 - along**2)
        evenly = np.stack([along, radius * np.sin(turn), radius * np.cos(turn)])
    nearest = np.abs(vectors / lengths[:, None] @ evenly).argmax(axis=0)
    return moves, np.bincount(nearest, minlength=len(moves)) / DIRECTION_SAMPLES


def _axis_lengths(moments: np.ndarray, scale: tuple[float, ...]) -> np.ndarray:
    """The axes of the ellipse or ellipsoid with the same second moments, shortest first."""
    means = moments / moments[:, -1:, -1:]
    centre = means[:, -1, :-1]
    covariance = (means[:, :-1, :-1] - centre[:, :, None] * centre[:, None]) * np.outer(scale, scale)
    return 2 * np.sqrt((len(scale) + 2) * np.maximum(np.linalg.eigvalsh(covariance), 0))


@kernel
def _add_moments(
    spans: np.ndarray, bounds: np.ndarray, depths: np.ndarray, heights: np.ndarray, moments: np.ndarray
) -> None:
    """Sum the products of (height, y, x, 1) with itself, counted from each region's first pixel to keep precision."""
    for region in range(len(moments)):
        first = bounds[region]
        for run in range(first, bounds[region + 1]):
            length = spans[run, STOP] - spans[run, START]
            mass = length * depths[spans[run, Z]]
            z = heights[2 * spans[run, Z] + 1] - heights[2 * spans[first, Z] + 1]
            x = spans[run, START] - spans[first, START] + (length - 1) / 2
            middle = (z, 1.0 * (spans[run, Y] - spans[first, Y]), x, 1.0)
            for pair in range(16):
                moments[region, pair >> 2, pair & 3] += mass * middle[pair >> 2] * middle[pair & 3]
            moments[region, 2, 2] += mass * (length * length - 1) / 12


@kernel
def _count_overlaps(spans: np.ndarray, bounds: np.ndarray, moves: np.ndarray, overlaps: np.ndarray) -> None:
    """Count the pixels that each move keeps inside their region, by walking its runs beside a moved copy."""
    for region in range(len(overlaps)):
        for move in range(len(moves)):
            dz, dy, dx = moves[move, 0], moves[move, 1], moves[move, 2]
            moved = still = bounds[region]
            end, count = bounds[region + 1], 0
            while moved < end and still < end:
                lead = place_of(spans, moved, dz, dy) - place_of(spans, still, 0, 0)
                if lead == 0:
                    start = max(spans[moved, START] + dx, spans[still, START] + 0)
                    lead = spans[moved, STOP] + dx - spans[still, STOP]
                    count += max(spans[moved, STOP] + dx - max(lead, 0) - start, 0)
                moved += lead < 0
                still += lead >= 0
            overlaps[region, move] = count
