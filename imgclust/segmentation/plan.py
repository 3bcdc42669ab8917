"""What all blocks must agree on, from a bounded sample: the lattice, the working scale and the tones."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.colour.flat import LINE, is_drawing, sample_lines, square_side
from imgclust.segmentation.colour.inputs import Tones, fit_tones
from imgclust.segmentation.colour.lattice import Lattice, fit_lattice, spread
from imgclust.segmentation.colour.scale import gauge, pooled_guess, read_reduced
from imgclust.segmentation.tiled.blocks import Box, Grid, extent, make_grid, whole
from imgclust.segmentation.tiled.windows import USED, Windows, read_window

SAMPLE_PIXELS, SAMPLE_LINES = 6000, 1000
GAUGED_BLOCKS, GAUGED_SIDE = 4, 320  # the busiest blocks are gauged, on a square of this many working pixels
LEAST_EXCESS = 1.8  # the network is at home with scans up to this many times too large
LEEWAY = 1.15  # and loses more on one that is too small
MOST_ZOOM = 16
SMALLEST_SIDE = 90  # a scan is not reduced below this


class Plan(NamedTuple):
    """Small, and can be pickled."""

    grid: Grid
    frame: Box  # the least box that holds all the pixels in use
    lattice: Lattice
    tones: Tones
    drawn: bool  # flat colours with no noise, so that every change of value is a border


class _Sample(NamedTuple):
    """One block's share. Channels come last."""

    pixels: np.ndarray
    lines: np.ndarray
    extremes: np.ndarray  # each channel's least and greatest value
    corners: np.ndarray  # the first and last place in use along each axis
    squares: np.ndarray  # one number, from `square_side`


def make_plan(windows: Windows, shape: tuple[int, ...], spacing: tuple[float, ...] | None) -> Plan:
    grid = make_grid(shape, spacing)
    jobs = [(box, partial(_sample, grid, box)) for box in grid.boxes().values()]
    samples = [each for each in windows.map("sampling", jobs) if each]
    if not samples:
        lattice = Lattice(np.zeros(1), np.zeros(1))
        return Plan(grid, whole(shape), lattice, fit_tones(np.zeros((1, 1)), lattice.gain), drawn=True)
    pixels, lines, extremes, corners, squares = (np.concatenate(each) for each in zip(*samples, strict=True))
    frame = tuple(map(slice, corners.min(0).tolist(), (corners.max(0) + 1).tolist()))
    lattice = fit_lattice(np.concatenate([pixels, *lines[:, [LINE // 2 - 1, LINE // 2]].swapaxes(0, 1)]), extremes)
    pixels = lattice.snap(pixels)
    drawn = is_drawing(lattice.snap(lines), pixels, bool(np.mean(squares > 0) > 1 / 3))
    if drawn:
        pixels = np.concatenate([pixels, lattice.snap(extremes)])
    elif (zoom := _choose_zoom(windows, grid, frame, lattice, samples)) > 1:
        grid = make_grid(shape, spacing, zoom)
        jobs_again = [(box, partial(_sample_reduced, grid, lattice)) for box in grid.boxes().values()]
        pixels = np.concatenate(list(windows.map("sampling", jobs_again)))
    return Plan(grid, frame, lattice, fit_tones(pixels, lattice.gain), drawn)


def _sample(grid: Grid, box: Box, scan: Scan) -> _Sample | None:
    samples, states = read_window(scan)
    used, share = states == USED, states.size / math.prod(grid.shape)
    if not used.any():
        return None
    samples = np.ascontiguousarray(samples)
    rows = samples[used] if states.any() else samples.reshape(used.size, -1)
    axes = [axis for axis, size in enumerate(used.shape) if size >= LINE]
    axes = ([axis for axis in axes if grid.spacing[axis] < 1.5] or axes)[-2:]
    places = [np.flatnonzero(used.any(tuple({*range(used.ndim)} - {axis}))) for axis in range(used.ndim)]
    return _Sample(
        rows[spread(len(rows), math.ceil(SAMPLE_PIXELS * share))],
        sample_lines(samples, used, axes, math.ceil(SAMPLE_LINES * share)),
        np.array([(channel.min(), channel.max()) for channel in rows.T]).T,
        np.array([each[[0, -1]] + span.start for each, span in zip(places, box, strict=True)]).T,
        np.array([square_side(samples, used)]),
    )


def _sample_reduced(grid: Grid, lattice: Lattice, scan: Scan) -> np.ndarray:
    values, states = read_reduced(scan, lattice, grid.scale)
    rows = values[states == USED]
    return rows[spread(len(rows), math.ceil(SAMPLE_PIXELS * math.prod(scan.spatial_shape) / math.prod(grid.shape)))]


def _choose_zoom(windows: Windows, grid: Grid, frame: Box, lattice: Lattice, samples: list[_Sample]) -> int:
    """Gauge the scan, and while it looks magnified, reduce it by that much and gauge it again.

    Going from fine to coarse stops at the finest things that look whole: a slide's cells, and not its tissues.
    """
    plane = sorted(grid.axes, key=lambda axis: (grid.spacing[axis] > 1.5, -min(grid.shape[axis], GAUGED_SIDE), -axis))[
        :2
    ]
    most = min(min((extent(frame)[axis] for axis in plane), default=0) // SMALLEST_SIDE, MOST_ZOOM)
    if len(plane) < 2 or most < 2:
        return 1
    busiest = sorted(samples, key=lambda each: -lattice.snap(each.pixels).std(0, float).sum())[:GAUGED_BLOCKS]
    square = int(np.min([each.squares for each in busiest]))
    zoom = min(square, most) if square > 2 else 1  # the gauge can take the edges of such squares for detail
    for _ in range(3):
        scale = tuple(
            by if axis in plane else 1 for axis, by in enumerate(make_grid(grid.shape, grid.spacing, zoom).scale)
        )
        boxes = [_around(each.corners.mean(0), frame, plane, GAUGED_SIDE * zoom) for each in busiest]
        boxes = [box for at, box in enumerate(boxes) if box not in boxes[:at]][: max(GAUGED_BLOCKS * 2 // zoom, 1)]
        guesses = windows.map("gauging", [(box, partial(gauge, lattice, scale)) for box in boxes])
        excess = 2 ** pooled_guess(np.concatenate(list(guesses), 1))
        better = min(max(round(zoom * excess / LEEWAY), 1), most)
        if better == zoom or 1 / LEEWAY < excess < LEAST_EXCESS:
            break
        zoom = better
    return zoom


def _around(centre: np.ndarray, frame: Box, plane: list[int], side: int) -> Box:
    """A square in that plane, inside the frame, as near to the centre as it can be."""
    box = []
    for axis, (at, span) in enumerate(zip(centre, frame, strict=True)):
        size = min(side, span.stop - span.start) if axis in plane else 1
        start = min(max(int(at) - size // 2, span.start), span.stop - size)
        box.append(slice(start, start + size))
    return tuple(box)
