"""What the network is shown: brightness, its rank in the image, and two planes of hue, from any number of channels."""

from typing import NamedTuple

import numpy as np

from imgclust.jit import inline, kernel

BRIGHTNESS, RANK, HUE, INPUTS = 0, 1, 2, 4
TONE_PLANES = (BRIGHTNESS, HUE, HUE + 1)  # all but the rank
LIMIT = 3.0  # the bulk of the image spans -1 to 1, and nothing passes this
RANK_BINS = 2**14
TAIL = 0.002  # of the pixels, at each end, lie outside the bulk
HOT_PIXELS = 2  # sampled values at each end that do not count at all
ABSURD = 5000  # values this many ranges away are fills, not light
PHOTO = np.array([[1 / 3, 1, -0.5], [1 / 3, -1, -0.5], [1 / 3, 0, 1]])  # red, green and blue to brightness and hue
LIKE_SPANS = 3.0  # a photo's channels differ in range by less than this,
LIKE_CHANNELS = 0.6  # or else correlate this well


class Tones(NamedTuple):
    """Lattice values become `values @ mixing - centre`. One set serves all blocks of an image."""

    mixing: np.ndarray  # (channels, 3)
    centre: np.ndarray
    ranks: np.ndarray  # from -1 to 1, for each bin of brightness

    @property
    def planes(self) -> int:
        """How many of the inputs say anything. A grey scan's hues are 0, and would only take up memory."""
        return INPUTS if self.mixing[:, 1:].any() else HUE

    def inputs(self, values: np.ndarray, count: int = INPUTS) -> np.ndarray:
        """The first `count` planes, from values with channels last."""
        planes = _inputs(np.ascontiguousarray(values, np.float32).reshape(-1, values.shape[-1]), *self, count)
        return planes.reshape(count, *values.shape[:-1])


@inline
def tone_count(inputs: np.ndarray) -> int:
    """How many of `TONE_PLANES` these inputs have."""
    return len(TONE_PLANES) if len(inputs) == INPUTS else 1


@kernel
def _inputs(values: np.ndarray, mixing: np.ndarray, centre: np.ndarray, ranks: np.ndarray, count: int) -> np.ndarray:
    planes = np.empty((count, len(values)), np.float32)
    for pixel in range(len(values)):
        light, first, second = -centre[0], -centre[1], -centre[2]
        for channel in range(len(mixing)):
            light += values[pixel, channel] * mixing[channel, 0]
            first += values[pixel, channel] * mixing[channel, 1]
            second += values[pixel, channel] * mixing[channel, 2]
        light = min(max(light, -LIMIT), LIMIT)
        planes[BRIGHTNESS, pixel] = light
        planes[RANK, pixel] = ranks[np.uint32((light + LIMIT) * ((RANK_BINS - 1) / (2 * LIMIT)) + 0.5)]
        if count > HUE:
            planes[HUE, pixel] = min(max(first, -LIMIT), LIMIT)
            planes[HUE + 1, pixel] = min(max(second, -LIMIT), LIMIT)
    return planes


def fit_tones(pixels: np.ndarray, gain: np.ndarray) -> Tones:
    """From rows of lattice values, spread evenly over the image, and the lattice's gain."""
    pixels = pixels.astype(float)
    mixing = _mixing(pixels, gain)
    mixed = np.einsum("pc,cm->mp", pixels, mixing)
    if mixed[0].mean() < np.median(mixed[0]):  # so that a negative gives the same inputs
        mixing, mixed = -mixing, -mixed
    low, spans = _bulk(mixed)
    span = max(spans[0], spans[1:].max() / LIMIT) or 1.0
    centre = np.array([low[0] + (span if span == spans[0] else spans[0]) / 2, *mixed[1:].mean(1)])
    light = ((mixed[0] - centre[0]) * 2 / span).clip(-LIMIT, LIMIT)
    counts = np.bincount(((light + LIMIT) * ((RANK_BINS - 1) / (2 * LIMIT)) + 0.5).astype(int), minlength=RANK_BINS)
    ranks = (2 * np.cumsum(counts) - counts) / len(pixels) - 1
    return Tones(np.ascontiguousarray(mixing * 2 / span), centre * 2 / span, ranks.astype(np.float32))


def _bulk(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the bulk of each row starts, and its width, which leaves room for a few objects far brighter."""
    ordered = np.sort(rows)
    for row in ordered:
        low, high = row[len(row) // 20], row[-1 - len(row) // 20]
        if high > low:
            row[row < low - ABSURD * (high - low)], row[row > high + ABSURD * (high - low)] = low, high
            row.sort()
    tail, hot = int(TAIL * rows.shape[1]), min(HOT_PIXELS, rows.shape[1] // 100)
    spans = np.maximum(ordered[:, -1 - tail] - ordered[:, tail], (ordered[:, -1 - hot] - ordered[:, hot]) / 16)
    return ordered[:, tail], np.where(spans > 0, spans, ordered[:, -1] - ordered[:, 0])


def _mixing(pixels: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """The weights of the channels in brightness and hue. Repeated and constant channels have none."""
    kept = list({row.tobytes(): channel for channel, row in enumerate(pixels.T) if gain[channel]}.values()) or [0]
    mixing = np.zeros((len(gain), 3))
    if len(kept) == 1:
        mixing[kept, 0] = 1
        return mixing
    spans = np.maximum(_bulk(pixels.T[kept])[1], 1)
    if len(gain) == len(kept) == 3:
        fractions, exponents = np.frexp(gain[0] / gain)
        units = np.ldexp(fractions.round(3), exponents)  # rounded, or the samples' own rounding would show
        if _is_photo(pixels * units, spans * np.abs(units)):
            return PHOTO * units[:, None]
    # Separate measurements count alike. Brightness is their sum, and hue the two main ways in which they differ.
    scaled = pixels[:, kept] / spans
    axes = np.linalg.eigh(np.cov((scaled - scaled.mean(1, keepdims=True)).T, bias=True))[1][:, :-3:-1]
    axes *= np.sign(axes[np.abs(axes).argmax(0), [0, 1]]) * [1, len(kept) > 2]
    mixing[kept] = np.column_stack([np.ones(len(kept)), axes]) / spans[:, None]
    return mixing


def _is_photo(pixels: np.ndarray, spans: np.ndarray) -> bool:
    """Whether three channels share one unit. It goes by their values, so that arrays and files agree."""
    if spans.max() <= LIKE_SPANS * spans.min():
        return True
    with np.errstate(all="ignore"):
        return bool(spans.max() <= LIKE_SPANS**2 * spans.min() and np.corrcoef(pixels.T).min() > LIKE_CHANNELS)
