"""Small scenes with known truth, and a check of labels against it."""

import numpy as np
from scipy import ndimage


def discs(shape, centres, radius, spacing=None):
    """Each pixel within `radius` of a centre has the number of the nearest, from 1."""
    points = np.moveaxis(np.indices(shape), 0, -1) * (spacing or 1)
    distances = np.stack([np.linalg.norm(points - centre, axis=-1) for centre in centres])
    return np.where(distances.min(0) <= radius, distances.argmin(0) + 1, 0)


def imaged(truth, levels, noise=1.0, blur=0.8, seed=0):
    """The scene with a level for each label, blurred, with white noise."""
    clean = ndimage.gaussian_filter(np.asarray(levels, float)[truth], blur, axes=range(truth.ndim))
    return clean + np.random.default_rng(seed).normal(0, noise, clean.shape)


def overlaps(labels, truth):
    """For each true object, its best intersection over union with a found one."""
    best = []
    for true in range(1, truth.max() + 1):
        inside = truth == true
        found = labels == np.bincount(labels[inside]).argmax()
        best.append((inside & found).sum() / (inside | found).sum())
    return np.array(best)


def assert_finds(labels, truth, overlap=0.8):
    assert labels.max() == truth.max()
    assert overlaps(labels, truth).min() > overlap


def same_partition(a, b):
    return len(np.unique(a)) == len(np.unique(b)) == len(np.unique(a.astype(np.int64) << 32 | b))
