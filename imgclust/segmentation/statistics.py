"""What all blocks must agree on: units, polarity, noise and the histogram, from a bounded sample."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from imgclust._jit import kernel
from imgclust.segmentation.tiled.blocks import Grid

SAMPLE_PIXELS = 6000
SAMPLE_LINES = 2000
LINE = 8  # pixels in a sampled line; its middle two differ
BINS = 128
RANK, DENSITY, CLASS = 0, 1, 2  # columns of the histogram table; CLASS is the first of len(CLASS_COUNTS)
CLASS_COUNTS = (2, 3, 4)
MAX_SIGNAL_TO_NOISE = 3000
HOT_PIXELS = 4  # sampled values at each end that do not count towards the range
CLEAN_SHARE = 0.75  # of the changes of value, in an image without noise
FEWEST_BANDS = 7  # fewer evenly spaced levels than this are flat colours, not a rounded ramp
BAND_NOISE = 3.0  # the noise assumed in a rounded ramp, in steps, so that a step is no edge
GOLDEN = (5**0.5 - 1) / 2


class Sample(NamedTuple):
    """One block's share of the sample. Channels come last."""

    pixels: np.ndarray  # spread evenly
    lines: np.ndarray  # short lines across a change of value, so that flat padding says nothing about noise
    extremes: np.ndarray  # each channel's least and greatest value; no rows if the block is empty


class Statistics(NamedTuple):
    """Samples become `rint((samples - origin) * gain) @ mixing - centre`, in units of the noise.

    The first of the new channels is the level: the direction of most variance, with the bulk of the image low.
    """

    origin: np.ndarray
    gain: np.ndarray
    mixing: np.ndarray
    centre: np.ndarray
    drawn: bool  # flat colours with no noise, so that every change of value is a border
    summary: np.ndarray  # of the level: first bin, bin width, SD, coarse noise, strong step
    histogram: np.ndarray  # of the level: BINS rows


def sample_block(samples: np.ndarray, valid: np.ndarray, grid: Grid) -> Sample:
    """Sample a block, as `read_box` gives it."""
    share = valid.size / math.prod(grid.shape)
    values = np.ascontiguousarray(samples, np.float64).reshape(valid.size, -1)
    usable = valid.ravel()
    chosen = _spread(np.flatnonzero(usable), math.ceil(SAMPLE_PIXELS * share))
    axes = [axis for axis, size in enumerate(valid.shape) if size >= LINE and grid.spacing[axis] < 1.5][-2:]
    lines = [np.empty((0, LINE, values.shape[1]))]
    for axis in axes:
        stride = math.prod(valid.shape[axis + 1 :])
        starts = _changes(values, usable, valid.shape[axis], stride)
        # Busy blocks give more lines, but a lone object in an empty image still gives enough.
        wanted = math.ceil(SAMPLE_LINES / len(axes) * share * max(starts.size / valid.size, 0.25))
        where = _spread(starts, wanted)[:, None] + stride * np.arange(LINE)
        lines.append(values[where[usable[where].all(1)]])
    return Sample(values[chosen], np.concatenate(lines), _extremes(values, usable)[: 2 * chosen.size])


def _spread(items: np.ndarray, count: int) -> np.ndarray:
    """At most `count` items, at golden-ratio steps, which no regular pattern keeps time with."""
    if items.size <= count:
        return items
    turns = np.arange(count) * GOLDEN
    return items[((turns - np.floor(turns)) * items.size).astype(np.intp)]


@kernel
def _changes(values: np.ndarray, valid: np.ndarray, size: int, stride: int) -> np.ndarray:
    """Where the lines along one axis start whose middle pixels differ."""
    starts = np.empty(valid.size, np.int32)
    count = 0
    for slab in range(0, valid.size, size * stride):
        for start in range(slab, slab + (size - LINE + 1) * stride):
            before, after = np.uint64(start + (LINE // 2 - 1) * stride), np.uint64(start + LINE // 2 * stride)
            differs = False
            for channel in range(values.shape[1]):
                differs |= values[before, channel] != values[after, channel]
            starts[np.uint64(count)] = start
            count += differs & valid[before] & valid[after]
    return starts[:count]


@kernel
def _extremes(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    extremes = np.empty((2, values.shape[1]))
    for channel in range(values.shape[1]):
        low, high = np.inf, -np.inf
        for pixel in range(valid.size):
            if valid[pixel]:
                low, high = min(low, values[pixel, channel]), max(high, values[pixel, channel])
        extremes[0, channel], extremes[1, channel] = low, high
    return extremes


def summarise(samples: Iterable[Sample], rgb: bool) -> Statistics:
    """Image-wide statistics from all blocks' samples, in block order."""
    pixels, lines, extremes = (np.concatenate(each) for each in zip(*samples, strict=True))
    if not pixels.size:
        pixels = extremes = np.zeros((1, pixels.shape[1]))
    seen = np.concatenate([pixels, lines.reshape(-1, pixels.shape[1])])
    origin, gain = np.array([_lattice(*each) for each in zip(seen.T, extremes.T, strict=True)]).T.copy()
    pixels, lines, extremes, seen = (np.rint((each - origin) * gain) for each in (pixels, lines, extremes, seen))

    mixing = _mixing(seen, lines, extremes, gain, rgb)
    pixels, lines, seen = pixels @ mixing, lines @ mixing, seen @ mixing
    level = np.sort(pixels[:, 0])
    drawn, band = _flatness(lines, seen)
    ordered, outliers = np.sort(seen[:, 0]), min(HOT_PIXELS, len(seen) // 4)
    span = ordered[-1 - outliers] - ordered[outliers] or np.ptp(ordered) or 1.0
    noise = max(0.0 if drawn else _noise(lines[..., 0], 1), BAND_NOISE * band, span / MAX_SIGNAL_TO_NOISE)
    centre = pixels[np.argmax(pixels[:, 0] == level[level.size // 2])]
    level = (level - centre[0]) / noise
    low, high = level[level.size // 500], level[-1 - level.size // 500]
    width = max(high - low, 1.0) / BINS
    strong = _quantile(np.abs(lines[:, LINE // 2 + 1, 0] - lines[:, LINE // 2 - 1, 0]), 0.97) / noise
    summary = np.array([low, width, level.std(), _noise(lines[..., 0], 3) / noise, strong], np.float32)
    return Statistics(origin, gain, mixing / noise, centre / noise, drawn, summary, _histogram((level - low) / width))


def _lattice(values: np.ndarray, extremes: np.ndarray) -> tuple[float, float]:
    """An origin and a gain that turn a channel into the same whole numbers, whatever its scale, offset and sign."""
    ordered = np.sort(values)
    low, high = ordered[0], ordered[-1]
    if low == high:
        other = extremes[np.argmax(np.abs(extremes - low))]
        return low, 2**16 / (other - low) if other != low else 0.0
    gaps = np.diff(ordered)
    steps = round((high - low) / max(gaps[gaps > 0].min(), (high - low) / 2**20))
    gain = steps * math.ceil(2**12 / steps) / (high - low)
    rising = np.rint((ordered - low) * gain)
    middle = (rising[rising.size // 2] + rising[(rising.size - 1) // 2]) / 2
    lean = (rising - middle).sum() or rising[-1] / 2 - np.rint((values[0] - low) * gain)
    return (low, gain) if lean >= 0 else (high, -gain)


def _mixing(seen: np.ndarray, lines: np.ndarray, extremes: np.ndarray, gain: np.ndarray, rgb: bool) -> np.ndarray:
    """A matrix that takes the channels to their principal axes, without repeated or constant channels."""
    rows = np.concatenate([seen, extremes]).T
    kept = list({row.tobytes(): channel for channel, row in enumerate(rows) if gain[channel]}.values()) or [0]
    mixing = np.eye(gain.size)[:, kept]
    if len(kept) == 1:
        return mixing
    if rgb:  # one unit for all three
        fractions, exponents = np.frexp(np.abs(gain[kept[0]] / gain[kept]))
        mixing *= np.ldexp(fractions.round(3), exponents)  # rounded, or the samples' own rounding would show
    else:  # each measurement in units of its own noise
        floors = np.maximum(np.ptp(rows[kept], axis=1) / MAX_SIGNAL_TO_NOISE, 1)
        mixing /= np.maximum([_noise(lines[..., channel], 1) for channel in kept], floors)
    scaled = seen @ mixing
    axes = np.linalg.eigh(np.cov(scaled.T, bias=True))[1][:, ::-1]
    level = scaled @ axes[:, 0]
    return mixing @ axes * (1 if level.mean() >= np.median(level) else -1)


def _quantile(values: np.ndarray, share: float) -> float:
    return float(np.sort(values)[int(share * values.size)]) if values.size else 0.0


def _noise(lines: np.ndarray, lag: int) -> float:
    """The SD of white noise that would give these second differences. The median is blind to the few at edges."""
    middle = lag if lag > 1 else LINE // 2 + 1  # away from the middle pair, which was chosen for differing
    bends = np.abs(lines[:, middle - lag] - 2 * lines[:, middle] + lines[:, middle + lag])
    return _quantile(bends[bends > 1e-6], 0.4) / (0.524 * 6**0.5)


def _flatness(lines: np.ndarray, seen: np.ndarray) -> tuple[bool, float]:
    """Whether the image is flat colours with clean steps; and the step between bands, if it is smooth but rounded."""
    if not lines.size:
        return True, 0.0
    middle = LINE // 2
    like_before = (lines == lines[:, middle - 1, None]).all(2)
    like_after = (lines == lines[:, middle, None]).all(2)
    plateau = like_before[:, middle - 2] & like_after[:, middle + 1]
    if np.mean(plateau | (like_before | like_after).all(1)) < CLEAN_SHARE:
        return False, 0.0
    levels = np.unique(seen[:, 0])
    if levels.size <= 2:
        return True, 0.0
    step = float(np.median(np.linalg.norm(lines[:, middle] - lines[:, middle - 1], axis=1)))
    if step >= 1.5 * np.median(np.diff(levels)):
        return bool(levels.size <= 16 or step > np.ptp(levels) / 16), 0.0  # or else noise, magnified into squares
    # The usual step is the least there is. Faint noise takes it for a single pixel, and so leaves few plateaus.
    if levels.size < FEWEST_BANDS:
        return bool(plateau.mean() > CLEAN_SHARE / 2), 0.0
    return False, step if plateau.mean() > CLEAN_SHARE else 0.0


def _histogram(positions: np.ndarray) -> np.ndarray:
    """For each bin: its rank, its log density, and its soft class under the best 2, 3 and 4 thresholded classes."""
    counts = np.bincount(np.clip(positions, 0, BINS - 1).astype(np.intp), minlength=BINS) / positions.size
    density = np.convolve(counts, np.array([1, 3, 5, 6, 5, 3, 1]) / 24, "same")
    columns = [np.cumsum(counts) - counts / 2, np.log(density * BINS + 0.02)]
    starts = _class_starts(counts)
    for classes in CLASS_COUNTS:
        edges = [BINS]
        for remaining in range(classes - 1, 0, -1):
            edges.append(starts[remaining, edges[-1]])
        columns.append(np.tanh((np.arange(BINS)[:, None] + 0.5 - edges[1:]) / (BINS / 24)).sum(1) / 2)
    return np.stack(columns, 1).astype(np.float32)


@kernel
def _class_starts(counts: np.ndarray) -> np.ndarray:
    """Otsu's thresholds by dynamic programming: [k, end] is where the last of k + 1 classes up to `end` starts."""
    most = CLASS_COUNTS[-1]
    starts = np.zeros((most, BINS + 1), np.int32)
    best = np.zeros((most, BINS + 1))
    for end in range(1, BINS + 1):
        weight = moment = 0.0
        for start in range(end - 1, -1, -1):
            weight += counts[start]
            moment += counts[start] * (start + 1)
            gain = moment * moment / (weight + 1e-12)
            best[0, end] = gain
            for k in range(1, most):
                if best[k - 1, start] + gain > best[k, end]:
                    best[k, end], starts[k, end] = best[k - 1, start] + gain, start
    return starts
