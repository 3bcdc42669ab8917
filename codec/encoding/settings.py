"""From the user's options and a look at the picture to a goal, and a style of reaching it."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from codec.encoding.growth import Style
from codec.encoding.samples import Samples

MAX_SIMPLIFY = 10
TEXTURE_ROWS = 64


class Options(NamedTuple):
    """Those of `encode` that say where a stream ends, and how it gets there."""

    colors: int | None = None
    psnr: float | None = None
    max_bytes: int | None = None
    lossless: bool = False
    simplify: float | None = None

    @property
    def limited(self) -> bool:
        return not (self.colors is self.max_bytes is None and self.psnr in (None, np.inf))

    def check(self) -> None:
        for name, value in (("colors", self.colors), ("max_bytes", self.max_bytes)):
            if value is not None and not (isinstance(value, Integral) and value >= 1):
                raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
        if self.psnr is not None and not self.psnr > 0:
            raise ValueError(f"psnr must be above 0, not {self.psnr!r}")
        if self.simplify is not None and not 0 <= self.simplify <= MAX_SIMPLIFY:
            raise ValueError(f"simplify must be from 0 to {MAX_SIMPLIFY}, not {self.simplify!r}")
        if self.lossless and (self.psnr is not None or self.simplify):
            raise ValueError("lossless cannot be combined with psnr or simplify")


def choose_style(samples: Samples, options: Options, alpha: bool) -> Style:
    if options.lossless:
        return Style(0.0, alpha=alpha)
    strength = _automatic_strength(samples, options.psnr) * (1.0 if options.simplify is None else options.simplify)
    if options.colors and options.max_bytes is None:  # colours are what runs out, so they count for more than bytes do
        return Style(strength * 0.3, thrift=0.3, rank=0.3, steps=3, alpha=alpha)
    return Style(strength, alpha=alpha)


def _automatic_strength(samples: Samples, psnr: float | None) -> float:
    """A pixel that smoothing moves costs bytes to put right later, unless its error hides in noise or shading.

    So the strength grows with the share of small steps between neighbours, and falls for very high targets.
    """
    shape = samples.shape[:-1]
    count = int(np.prod(shape))
    chosen = np.unravel_index(np.arange(0, count, -(-count // TEXTURE_ROWS) | len(shape) - 1), shape)
    rows = samples._replace(pixels=samples.pixels[chosen]).take().astype(np.int32)
    steps = np.abs(np.diff(rows, axis=1)).max(axis=2)
    texture = np.count_nonzero((steps > 0) & (steps <= np.ptp(rows) / 32)) / max(steps.size, 1)
    return float(min(0.3 + 3 * texture, 1.0) * min(1.0, 2 ** ((42 - min(psnr or 0, 60)) / 8)))
