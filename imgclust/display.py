"""Showing a scan of any depth on an 8-bit screen."""

from typing import NamedTuple

import numpy as np

from imgclust.scan import Scan

SAMPLES = 1 << 17  # about this many pixels choose a window
NOISE_LEVELS = 10  # the step between neighbours that noise may be stretched to, in grey levels
EQUAL_SHARE = 0.75  # the most of the grey scale that goes to values for being common
_TAIL = 0.5 ** np.arange(16, 5, -1)
QUANTILES = np.r_[0, _TAIL, np.arange(1, 32) / 32, 1 - _TAIL[::-1], 1]


class Window(NamedTuple):
    """A rising curve: a sample is shown as the grey level `np.interp(sample, values, levels)`."""

    values: np.ndarray
    levels: np.ndarray  # from 0 to 255

    def apply(self, samples: np.ndarray) -> np.ndarray:
        """The samples as uint8. NaN is black."""
        if samples.dtype == np.uint8 and np.array_equal(self.values, self.levels):
            return samples.copy()
        if samples.dtype in (np.uint8, np.int8, np.uint16, np.int16):
            unsigned = np.dtype(f"u{samples.itemsize}")
            every = np.arange(256**samples.itemsize, dtype=unsigned).view(samples.dtype)
            return self._levels(every)[samples.view(unsigned)]
        low, high = self.values[0], self.values[-1]
        steps = np.fmax(samples, low)
        np.minimum(steps, high, out=steps)
        steps -= low
        steps *= 65535 / (high - low)
        return self._levels(np.linspace(low, high, 65536))[steps.astype(np.uint16)]

    def _levels(self, samples: np.ndarray) -> np.ndarray:
        return np.rint(np.interp(samples, self.values, self.levels)).astype(np.uint8)


def display_window(samples: np.ndarray, padding: np.ndarray | None = None, *, rgb: bool = False) -> Window:
    """Choose how to show one channel, or with `rgb` the three on the last axis.

    Lone hot or dead pixels, NaN and padding have no say. Colour and 8-bit pictures keep their tones, stretched if they
    are dim. In deeper grey scans, common values get more of the grey scale, as far as their noise allows, so that
    soft tissue shows beside bone, and dim nuclei beside bright ones.
    """
    line = _some_rows(samples, padding, rgb)
    if line.size == 0:
        return _linear(0, 255)
    left, right = line[:-1], line[1:]
    low, high = np.maximum(left, right).min(initial=np.inf), np.minimum(left, right).max(initial=-np.inf)
    if not low < high:
        low, high = line.min(), line.max()
    if samples.dtype == np.uint8 and (high - low >= 128 or low == high or (rgb and high >= 128)):
        return _linear(0, 255)
    if low == high:
        return _linear(low - abs(low) - 1, high + abs(high) + 1)
    if rgb or samples.dtype == np.uint8:
        return _linear(min(low, 0) if rgb else low, high)

    steps = np.abs(right - left)
    noise = np.median(steps[steps > 0])
    values = np.clip(np.sort(line, axis=None)[(QUANTILES * (line.size - 1)).astype(int)], low, high)
    mass, width = np.diff(QUANTILES), np.diff(values)
    rise = np.minimum(255 * EQUAL_SHARE * mass, NOISE_LEVELS * width / noise)
    rest = np.cbrt(mass) * np.cbrt(width) ** 2  # the spread of levels with the least squared error
    rise += (255 - rise.sum()) * rest / rest.sum()
    return Window(np.r_[low, values[1:][width > 0]], np.r_[0, np.cumsum(rise[width > 0])])


def to_display(scan: Scan) -> np.ndarray:
    """The scan as uint8, with a last axis of three channels if it is in colour, and else of one."""
    samples = np.asarray(scan.samples)
    if scan.rgb:
        shown = display_window(samples[..., :3], scan.padding, rgb=True).apply(samples[..., :3])
    else:
        planes = np.moveaxis(samples, -1, 0)[: samples.shape[-1] - scan.alpha]
        greys = [display_window(plane, scan.padding).apply(plane) for plane in planes]
        shown = _blend(greys)[..., None]
    if scan.inverted:
        shown = 255 - shown
    if scan.alpha:  # over mid grey, against which both black and white show
        opaque = np.iinfo(samples.dtype).max if samples.dtype.kind in "ui" else 1
        opacity = np.fmin(np.fmax(samples[..., -1:] / np.float32(opaque), 0), 1)
        shown = (128.5 + (shown - np.float32(128)) * opacity).astype(np.uint8)
    if scan.padding is not None:
        shown[scan.padding] = 0
    if scan.inverted and samples.dtype.kind == "f":
        shown[np.isnan(samples[..., 0])] = 0
    return shown


def _blend(greys: list[np.ndarray]) -> np.ndarray:
    """One grey for several measurements. The root mean square keeps what is bright in only one of them."""
    if len(greys) == 1:
        return greys[0]
    power = np.zeros(greys[0].shape, np.float32)
    for grey in greys:
        power += np.square(grey, dtype=np.float32)
    return (255 * np.sqrt(power / max(power.max(), 1))).astype(np.uint8)


def _some_rows(samples: np.ndarray, padding: np.ndarray | None, rgb: bool) -> np.ndarray:
    """The usable pixels of evenly spread rows, end to end, with a column for each channel."""
    pixels = samples if rgb else samples[..., None]
    rows = pixels.shape[:-2]
    count = int(np.prod(rows))
    wanted = min(count, SAMPLES // pixels.shape[-2] + 1)
    chosen = np.unravel_index(np.linspace(0, count, 2 * wanted + 1)[1::2].astype(int), rows)
    line = pixels[chosen].reshape(-1, pixels.shape[-1]).astype(np.float64)
    usable = np.isfinite(line).all(axis=1) if samples.dtype.kind == "f" else np.ones(len(line), bool)
    if padding is not None:
        usable &= ~padding[chosen].ravel()
    return line if usable.all() else line[usable]


def _linear(low: float, high: float) -> Window:
    return Window(np.array([low, high], float), np.array([0.0, 255.0]))
