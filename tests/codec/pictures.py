"""Small seeded pictures of every kind that the codec takes."""

import numpy as np

SHAPES = [(1, 1), (1, 9), (9, 1), (2, 2), (17, 23), (40, 61)]


def blobs(seed, shape=(40, 61), channels=3, dtype=np.uint8, noise=0.02):
    """Smooth waves, a flat patch and some noise, over the whole range of `dtype`."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)[..., None]
    a, b, phase = rng.uniform(-0.2, 0.2, (3, channels))
    values = 0.5 + 0.5 * np.sin(a * x + b * y + 30 * phase) + rng.normal(0, noise, (*shape, channels))
    values[: shape[0] // 3, shape[1] // 3 :] = rng.random(channels)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    image = np.rint(low + values.clip(0, 1) * (high - low)).astype(dtype)
    return image[..., 0] if channels == 1 else image


def psnr(a, b, peak=255):
    return 10 * np.log10(peak**2 / max(np.mean((a.astype(float) - b) ** 2), 1e-30))


def volume(seed, shape=(12, 20, 27), channels=1, dtype=np.uint8, noise=0.02):
    """Waves that drift from slice to slice, over the whole range of `dtype`, beside a blank margin."""
    rng = np.random.default_rng(seed)
    z, y, x = np.indices(shape)[..., None]
    a, b, c, phase = rng.uniform(-0.3, 0.3, (4, channels))
    values = 0.5 + 0.5 * np.sin(a * x + b * y + c * z + 30 * phase) + rng.normal(0, noise, (*shape, channels))
    values[:, :, : shape[2] // 5] = 0
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    pixels = np.rint(low + values.clip(0, 1) * (high - low)).astype(dtype)
    return pixels[..., 0] if channels == 1 else pixels


def label_map(seed, shape=(12, 20, 27), count=12):
    """Balls of different sizes, numbered from 1, that touch and overlap on a background of 0."""
    rng, labels = np.random.default_rng(seed), np.zeros(shape, np.int32)
    places = np.moveaxis(np.indices(shape), 0, -1)
    for label in range(1, count + 1):
        radius = max(shape) * rng.uniform(0.3, 0.6) / label**0.5
        labels[np.linalg.norm(places - rng.random(len(shape)) * shape, axis=-1) < radius] = label
    return labels
