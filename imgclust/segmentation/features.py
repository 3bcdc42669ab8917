"""A block's pixels as flat planes of features. A margin of unusable pixels makes every neighbour safe to index."""

import itertools
import math
import operator
from typing import NamedTuple

import numpy as np

from imgclust._jit import kernel
from imgclust.segmentation.statistics import Statistics
from imgclust.segmentation.tiled.blocks import HALO, Box, Grid

# Rows of Field.planes: the unsmoothed level, the level blurred by 1.6 and by 3.2 pixels, the gradient's size, and
# from LEVEL on the channels, smoothed with their edges kept.
RAW, SOFT, SOFTER, GRADIENT, LEVEL = range(5)
# Rows of Field.context: the level's least and greatest value nearby and farther off; its mean; the mean gradient.
NEAR_LOW, NEAR_HIGH, FAR_LOW, FAR_HIGH, FAR_MEAN, FAR_GRADIENT = range(6)
CONTEXT = 6
CELL = 8  # pixels along a side of a context cell
SMOOTHING_STEPS = 4
EDGE_STEP = 1.5  # smoothing falls off across steps above this many times the noise
SPIKE = 6.0  # a hot or dead pixel is this many times the noise, plus its neighbours' range, beyond them all
MAX_LEVEL = 1e6  # times the noise; keeps squares finite


class Layout(NamedTuple):
    """Where a block lies in its flat planes. Arrays of three are in Z, Y, X order."""

    shape: np.ndarray  # with the margin
    margin: np.ndarray
    origin: np.ndarray  # of the planes, in the image
    spacing: np.ndarray
    cell: np.ndarray
    strides: np.ndarray  # of the axes longer than one pixel
    steps: np.ndarray  # their spacing
    ring: np.ndarray  # offsets to the neighbours across a face or an edge

    @property
    def core(self) -> Box:
        return tuple(slice(pad, size - pad) for pad, size in zip(self.margin, self.shape, strict=True))

    def crop(self, plane: np.ndarray) -> np.ndarray:
        """The block's own part of a flat plane."""
        return plane.reshape(self.shape)[self.core]


class Field(NamedTuple):
    layout: Layout
    valid: np.ndarray  # the pixel holds data, in the block or in its halo
    own: np.ndarray  # it does, in the block
    planes: np.ndarray
    context: np.ndarray  # on a coarse grid of cells


def make_field(samples: np.ndarray, usable: np.ndarray, box: Box, grid: Grid, statistics: Statistics) -> Field:
    """The features of a block, from its window as `read_box` gives it."""
    layout = _layout(box, grid)
    shape = tuple(layout.shape[-len(box) :])
    inside = tuple(
        slice(span.start - start, span.stop - start)
        for span, start in zip(grid.window(box), layout.origin[-len(box) :], strict=True)
    )
    valid, own = np.zeros(shape, bool), np.zeros(shape, bool)
    valid[inside] = usable
    core = layout.core[-len(box) :]
    own[core] = valid[core]
    values = np.zeros((samples.shape[-1], *shape))
    for channel, plane in enumerate(values):
        plane[inside] = samples[..., channel]
    weight = valid.ravel().astype(np.float32)

    planes = np.zeros((LEVEL + statistics.centre.size, valid.size), np.float32)
    _normalise(values.reshape(-1, valid.size), weight, *statistics[:4], planes[LEVEL:])
    scratch = np.zeros((2, valid.size), np.float32)
    for channel in planes[LEVEL:] if not statistics.drawn else ():
        _remove_spikes(channel, layout.ring, scratch)
    planes[RAW] = planes[SOFT] = planes[LEVEL]
    axes = list(zip(layout.strides.tolist(), layout.steps.tolist(), strict=True))
    for _ in range(0 if statistics.drawn else SMOOTHING_STEPS):
        for stride, step in axes:
            _diffuse(planes[LEVEL:], weight, stride, 0.25 / step**2, 1 / EDGE_STEP**2, scratch)
    for row, reach in ((SOFT, 1), (SOFT, 2), (SOFTER, 4)):
        planes[row] = planes[SOFT]
        for stride, step in axes:
            hop = max(1, round(reach / step))
            _diffuse(planes[row : row + 1], weight, hop * stride, min(reach / (hop * step), 1) ** 2 / 4, 0.0, scratch)
    for stride, step in axes:
        _add_slope(planes[LEVEL:], weight, stride, 0.5 / step, planes[GRADIENT])
    np.sqrt(planes[GRADIENT], out=planes[GRADIENT])
    return Field(layout, valid.ravel(), own.ravel(), planes, _context(planes, valid.ravel(), layout))


def _layout(box: Box, grid: Grid) -> Layout:
    missing = 3 - len(box)
    margin = [0] * missing + [HALO * (size > 1) for size in grid.shape]
    if not any(margin):
        margin[-1] = HALO
    spans = [slice(0, 1)] * missing + list(box)
    shape = [span.stop - span.start + 2 * pad for span, pad in zip(spans, margin, strict=True)]
    origin = [span.start - pad for span, pad in zip(spans, margin, strict=True)]
    spacing = [1.0] * missing + list(grid.spacing)
    cell = [max(1, round(CELL / step)) for step in spacing]
    axes = [axis for axis in range(3) if margin[axis]]
    strides = [math.prod(shape[axis + 1 :]) for axis in axes]
    hops = itertools.product((-1, 0, 1), repeat=len(axes))
    ring = [sum(map(operator.mul, hop, strides)) for hop in hops if any(hop) and hop.count(0) >= len(axes) - 2]
    steps = [spacing[axis] for axis in axes]
    return Layout(*map(np.array, (shape, margin, origin, spacing, cell, strides, steps, ring)))


@kernel
def _normalise(
    values: np.ndarray,
    weight: np.ndarray,
    origin: np.ndarray,
    gain: np.ndarray,
    mixing: np.ndarray,
    centre: np.ndarray,
    out: np.ndarray,
) -> None:
    for channel in range(len(values)):
        source, start, scale = values[channel], origin[channel], gain[channel]
        for new in range(len(out)):
            target, share, shift = out[new], mixing[channel, new], centre[new] * (channel == 0)
            for i in range(weight.size):
                value = min(max(np.rint((source[i] - start) * scale) * share - shift, -MAX_LEVEL), MAX_LEVEL)
                target[i] += np.float32(value if weight[i] else 0.0)


@kernel
def _remove_spikes(channel: np.ndarray, ring: np.ndarray, scratch: np.ndarray) -> None:
    """Give each hot or dead pixel the middle of its neighbours' range."""
    low, high, here = scratch[0], scratch[1], channel[ring[-1] :]
    count = channel.size - 2 * ring[-1]
    for i in range(count):
        low[i], high[i] = np.inf, -np.inf
    for hop in ring:
        neighbour = channel[ring[-1] + hop :]
        for i in range(count):
            low[i], high[i] = min(low[i], neighbour[i]), max(high[i], neighbour[i])
    for i in range(count):
        excess = max(here[i] - high[i], low[i] - here[i])
        here[i] = (low[i] + high[i]) * np.float32(0.5) if excess > np.float32(SPIKE) + high[i] - low[i] else here[i]


@kernel
def _diffuse(
    channels: np.ndarray, weight: np.ndarray, stride: int, rate: float, stopping: float, scratch: np.ndarray
) -> None:
    """One step of Perona-Malik diffusion between usable pixels `stride` apart; a plain blur if `stopping` is 0."""
    count = weight.size - stride
    conductance, flux, weight_ahead = scratch[0], scratch[1], weight[stride:]
    for i in range(count):
        conductance[i] = 1
    for channel in range(len(channels) if stopping else 0):
        here, ahead = channels[channel], channels[channel, stride:]
        for i in range(count):
            conductance[i] += np.float32(stopping) * (ahead[i] - here[i]) * (ahead[i] - here[i])
    for channel in range(len(channels)):
        here, ahead, flux_ahead = channels[channel], channels[channel, stride:], flux[stride:]
        for i in range(count):
            flux[i] = np.float32(rate) * weight[i] * weight_ahead[i] * (ahead[i] - here[i]) / conductance[i]
        for i in range(count - stride):  # the first and last `stride` pixels are margin
            ahead[i] += flux_ahead[i] - flux[i]


@kernel
def _add_slope(channels: np.ndarray, weight: np.ndarray, stride: int, scale: float, total: np.ndarray) -> None:
    """Add the squared central difference along one axis."""
    weight_ahead, out = weight[2 * stride :], total[stride:]
    for channel in range(len(channels)):
        behind, here, ahead = channels[channel], channels[channel, stride:], channels[channel, 2 * stride :]
        for i in range(ahead.size):
            slope = np.float32(scale) * (weight_ahead[i] * (ahead[i] - here[i]) + weight[i] * (here[i] - behind[i]))
            out[i] += slope * slope


def _context(planes: np.ndarray, valid: np.ndarray, layout: Layout) -> np.ndarray:
    cells = np.zeros((*(-(-layout.shape // layout.cell)), 5), np.float32)
    cells[..., 0], cells[..., 1] = np.inf, -np.inf
    _pool(planes, valid, layout.shape, layout.cell, cells)
    views = []
    for reach in (1, 2):
        for axis in range(3):
            cells = _widen(cells.reshape(math.prod(cells.shape[:axis]), cells.shape[axis], -1, 5), reach).reshape(
                cells.shape
            )
        views.append(cells)
    near, far = views
    return np.concatenate([near[..., :2], far[..., :2], far[..., 2:4] / np.maximum(far[..., 4:], 1)], -1)


@kernel
def _pool(planes: np.ndarray, valid: np.ndarray, shape: np.ndarray, cell: np.ndarray, cells: np.ndarray) -> None:
    """Each cell's least and greatest level, and its sums of level, gradient and pixels."""
    for line in range(shape[0] * shape[1]):
        z, y = line // shape[1] // cell[0], line % shape[1] // cell[1]
        for x in range(cells.shape[2]):
            low, high = cells[z, y, x, 0], cells[z, y, x, 1]
            total = gradient = count = np.float32(0)
            start = line * shape[2]
            for i in range(np.uint64(start + x * cell[2]), np.uint64(start + min((x + 1) * cell[2], shape[2]))):
                if valid[i]:
                    level = (planes[LEVEL, i] + planes[SOFT, i]) * np.float32(0.5)
                    low, high = min(low, level), max(high, level)
                    total += level
                    gradient += planes[GRADIENT, i]
                    count += np.float32(1)
            cells[z, y, x, 0], cells[z, y, x, 1] = low, high
            cells[z, y, x, 2] += total
            cells[z, y, x, 3] += gradient
            cells[z, y, x, 4] += count


@kernel
def _widen(cells: np.ndarray, reach: int) -> np.ndarray:
    """Pool each cell with those `reach` before and after it along the second axis."""
    wide = cells.copy()
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            for other in range(j - reach, j + reach + 1, 2 * reach):
                for k in range(cells.shape[2] if 0 <= other < cells.shape[1] else 0):
                    wide[i, j, k, 0] = min(wide[i, j, k, 0], cells[i, other, k, 0])
                    wide[i, j, k, 1] = max(wide[i, j, k, 1], cells[i, other, k, 1])
                    for column in range(2, 5):
                        wide[i, j, k, column] += cells[i, other, k, column]
    return wide
