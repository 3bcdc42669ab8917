"""From the user's options and a look at the picture to a goal, and a style of reaching it."""

from numbers import Integral

import numpy as np

from codec.encoding.growth import Goal, Style

DEFAULT_COLORS = 256
MAX_SIMPLIFY = 10
TEXTURE_ROWS = 64


def choose(
    samples: np.ndarray,
    colors: int | None,
    psnr: float | None,
    max_bytes: int | None,
    lossless: bool,
    simplify: float | None,
) -> tuple[Goal, Style]:
    _check(colors, psnr, max_bytes, lossless, simplify)
    if psnr is max_bytes is None and not lossless:
        if not simplify:
            exact_kind = samples.itemsize == 2 or samples.shape[2] <= 2
            lossless = (colors is None and exact_kind) or _has_at_most(samples, int(colors or DEFAULT_COLORS))
        colors = None if lossless else colors or DEFAULT_COLORS
    error = 0 if psnr is None else full_error(samples) * 0.1 ** (psnr / 10) * (1 - 1e-9)
    goal = Goal(float(colors or np.inf), error, float(max_bytes or np.inf))
    if lossless:
        return goal, Style(0.0)
    strength = _automatic_strength(samples, psnr) * (1.0 if simplify is None else simplify)
    if colors and max_bytes is None:  # colours are what runs out, so they count for more than bytes do
        return goal, Style(strength * 0.3, thrift=0.3, rank=0.3, steps=3, skip_hidden=psnr is None)
    return goal, Style(strength, skip_hidden=psnr is None)


def full_error(samples: np.ndarray) -> float:
    """The summed squared error at 0 dB."""
    peak = 255 if samples.itemsize == 1 else int(samples.max()) - int(samples.min())
    return float(peak) ** 2 * samples.size


def _check(
    colors: int | None, psnr: float | None, max_bytes: int | None, lossless: bool, simplify: float | None
) -> None:
    for name, value in (("colors", colors), ("max_bytes", max_bytes)):
        if value is not None and not (isinstance(value, Integral) and value >= 1):
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    if psnr is not None and not psnr > 0:
        raise ValueError(f"psnr must be above 0, not {psnr!r}")
    if simplify is not None and not 0 <= simplify <= MAX_SIMPLIFY:
        raise ValueError(f"simplify must be from 0 to {MAX_SIMPLIFY}, not {simplify!r}")
    if lossless and (psnr is not None or simplify):
        raise ValueError("lossless cannot be combined with psnr or simplify")


def _automatic_strength(samples: np.ndarray, psnr: float | None) -> float:
    """A pixel that smoothing moves costs bytes to put right later, unless its error hides in noise or shading.

    So the strength grows with the share of small steps between neighbours, and falls for very high targets.
    """
    rows = samples[:: -(-len(samples) // TEXTURE_ROWS)].astype(np.int32)
    steps = np.abs(np.diff(rows, axis=1)).max(axis=2)
    texture = np.count_nonzero((steps > 0) & (steps <= np.ptp(rows) / 32)) / max(steps.size, 1)
    return float(min(0.3 + 3 * texture, 1.0) * min(1.0, 2 ** ((42 - min(psnr or 0, 60)) / 8)))


def _has_at_most(samples: np.ndarray, colors: int) -> bool:
    """Whether the picture has no more distinct colours than this. It stops at the first rows that have."""
    seen = np.empty(0, np.uint64)
    rows = max(1, max(colors, 1 << 15) // samples.shape[1])
    for top in range(0, len(samples), rows):
        block = samples[top : top + rows].reshape(-1, samples.shape[2])
        keys = np.zeros((len(block), 4), np.uint16)
        keys[:, : block.shape[1]] = block
        flat = keys.view(np.uint64).ravel()
        merged = np.sort(np.concatenate([seen, flat[:1], flat[1:][flat[1:] != flat[:-1]]]))
        seen = merged[np.append(True, merged[1:] != merged[:-1])]
        if len(seen) > colors:
            return False
    return True
