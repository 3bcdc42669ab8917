"""Generated scans with known truth: a scene, imaged with random blur, shading, noise and depth."""

import numpy as np
from scipy import ndimage

from scripts.training.canvas import Canvas
from scripts.training.cases import Case
from scripts.training.scenes import (
    brain,
    cells,
    empty,
    nuclei,
    organs,
    page,
    patches,
    radiograph,
    specimens,
    trunk,
    vessels,
)

KINDS = (
    nuclei,
    brain,
    page,
    trunk,
    patches,
    organs,
    nuclei,
    brain,
    cells,
    trunk,
    organs,
    nuclei,
    brain,
    page,
    vessels,
    empty,
    radiograph,
    specimens,
    page,
    specimens,
)


def make(seed: int, volume: bool = False) -> Case:
    """A scan of the kind that the seed picks. Pages and radiographs are never volumes."""
    kind = KINDS[seed % len(KINDS)]
    random = np.random.default_rng([seed, 1])
    volume &= kind not in (page, radiograph)
    c = Canvas(seed, tuple(random.choice([48, 54, 64], 3))) if volume else Canvas(seed, (240, 240), zoom=2)
    scene = kind(c)
    softness = c.scale(0.35, max(scene.softest, 0.6)) if c.chance(0.92) else c.even(0.05, 0.4)
    values = c.blur(scene.values, softness)
    if c.chance(0.3):  # scattered light, or focus that varies over the field
        haze = np.clip(c.even(0.1, 0.45) + c.even(0, 0.3) * c.field(40), 0, 1)[..., None]
        values += haze * (c.blur(values, softness * 1.5 + 0.5) - values)
    if kind is not trunk:
        values *= np.exp(c.scale(0.005, 0.09) * c.field(c.size / 4))[..., None]
    spacing = None
    kept = (slice(None, None, c.zoom),) * c.ndim
    if volume and c.chance(0.5):
        thickness = int(c.random.integers(2, 5))
        values = ndimage.uniform_filter1d(values, thickness // 2 * 2 + 1, 0)
        kept, spacing = (slice(None, None, thickness), *kept[1:]), (float(thickness), 1.0, 1.0)
    clean = kind is empty and c.chance(0.25)
    if clean:
        values = values[kept]
    else:
        values = _add_noise(c, values[kept], scene.contrast, kind in (brain, organs), kind not in (trunk, brain, page))
    if c.chance(0.2):  # resampled or denoised by the scanner
        values = ndimage.gaussian_filter(values, c.even(0.4, 0.8), axes=(-3, -2))
    elif kind in (empty, specimens) and c.chance(0.15):  # magnified beyond its resolution
        values = ndimage.gaussian_filter(values, c.even(0.8, 2.5), axes=(-3, -2))
    if scene.blank is not None:
        values[scene.blank[kept]] = 0
    if scene.window:
        values = np.clip(values, *scene.window)
    elif kind in (nuclei, page, vessels) and c.chance(0.25):
        values = np.clip(values, np.quantile(values, c.even(0, 0.02)), np.quantile(values, c.even(0.96, 1)))
    elif c.chance(0.05):
        values[tuple(c.random.integers(values.shape[:-1]))] += np.ptp(values) * c.scale(1, 30)  # a hot pixel
    step = min(np.ptp(values) / c.random.choice([60, 255, 255, 4000]), scene.contrast / 8)
    if clean:  # in visible bands
        step = np.ptp(values) / c.scale(10, 300)
    image = np.rint((values - values.min()) / step).astype(np.float32)
    return Case(kind.__name__, image, scene.truth[kept].astype(np.int16), kind in (nuclei, cells, specimens), spacing)


def _add_noise(c: Canvas, values: np.ndarray, contrast: float, rician: bool, shot: bool) -> np.ndarray:
    grain = c.even(0.4, 1.1) if c.chance(0.45) else 0.0
    noise = ndimage.gaussian_filter(c.random.normal(size=(2, *values.shape)), grain, axes=(-3, -2))
    most = 0.3 if grain else 0.45
    ratio = c.random.choice([c.scale(0.003, 0.03), c.scale(0.03, most), c.even(0.1, most)], p=[0.15, 0.6, 0.25])
    noise *= contrast * ratio / noise.std()
    if rician:
        return np.hypot(values + noise[0], noise[1])
    if shot and c.chance(0.5):
        noise *= np.sqrt(np.maximum(values / np.quantile(np.abs(values), 0.9), 0.05))
    return values + noise[0]
