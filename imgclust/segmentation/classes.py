"""Grouping regions of like colour into classes, such as all white matter or all ink."""

from numbers import Integral
from typing import Any

import numpy as np

from imgclust.points.lloyd import lloyd
from imgclust.scan import ChannelAxis, Scan, as_scan
from imgclust.segmentation.labelmap import as_labels, dense_labels
from imgclust.segmentation.measure import RegionSums, region_sums

MOST_CLASSES = 24  # that are found unasked
PATIENCE = 4  # counts in a row with overlapping classes that end the search
REGION_GAP = 1.9  # distinct classes lie this many summed SDs of their regions' means apart,
PIXEL_GAP = 1.1  # and this many of their pixels
ITERATIONS = 30


def classify_regions(
    labels: Any, image: Any, n_classes: int | None = None, *, channel_axis: ChannelAxis = "auto"
) -> np.ndarray:
    """An int32 map in which regions of like colour share a class: 0 where the label is 0, else from 1, dark to bright.

    Without `n_classes`, there are as many classes as stand clear of each other.
    """
    scan = as_scan(image, channel_axis)
    index, names = dense_labels(as_labels(labels, scan.spatial_shape))
    sums = region_sums(index, scan)
    table = np.zeros(len(names), np.int32)
    table[sums.label] = classify_sums(sums, scan, n_classes)
    return table[index]


def classify_sums(sums: RegionSums, scan: Scan, n_classes: int | None = None) -> np.ndarray:
    """The class of each row of `sums`. The scan's pixels are not read."""
    if n_classes is not None and (not isinstance(n_classes, Integral) or n_classes < 1):
        raise ValueError(f"the number of classes must be a whole number from 1 up, not {n_classes}")
    if not len(sums.label):
        return np.zeros(0, np.int32)
    channels = sums.mean.shape[1] - scan.alpha
    colours = sums.mean[:, :channels] - sums.mean[:, :channels].min(0)
    unit = colours.max() if scan.rgb else colours.max(0)  # independent measurements each count equally
    unit = np.where(unit > 0, unit, np.inf)
    colours = np.ascontiguousarray(colours / unit)
    variances = (sums.scatter[:, :channels] / np.maximum(sums.valid[:, :channels], 1) / unit**2).sum(1)
    weights = np.sqrt(sums.pixels.astype(float))  # neither specks nor one huge region should set the classes

    classes = best = np.zeros(len(colours), np.int32)
    centres = best_centres = np.average(colours, 0, weights)[None]
    while len(centres) < (n_classes or min(MOST_CLASSES, len(best_centres) + PATIENCE)):
        errors = ((colours - centres[classes]) ** 2).sum(1)
        if errors.max() < 1e-18:
            break
        centres = _split(colours, weights, centres, classes, int(np.bincount(classes, weights * errors).argmax()))
        classes = lloyd(colours, weights, centres, ITERATIONS)
        if n_classes or _are_distinct(colours, variances, weights, centres, classes):
            best, best_centres = classes, centres
    rank = np.argsort(np.argsort(best_centres.sum(1), kind="stable"))
    return (rank[best] + 1).astype(np.int32)


def _split(
    colours: np.ndarray, weights: np.ndarray, centres: np.ndarray, classes: np.ndarray, which: int
) -> np.ndarray:
    """The centres, with one of them parted along its class's principal axis."""
    offsets, weights = colours[classes == which] - centres[which], weights[classes == which]
    variances, axes = np.linalg.eigh((offsets.T * weights) @ offsets / weights.sum())
    step = axes[:, -1] * np.sqrt(variances[-1])
    return np.vstack([np.delete(centres, which, 0), centres[which] - step, centres[which] + step])


def _are_distinct(
    colours: np.ndarray, variances: np.ndarray, weights: np.ndarray, centres: np.ndarray, classes: np.ndarray
) -> bool:
    mass = np.maximum(np.bincount(classes, weights, len(centres)), 1e-12)
    between = np.bincount(classes, weights * ((colours - centres[classes]) ** 2).sum(1), len(centres)) / mass
    within = np.bincount(classes, weights * variances, len(centres)) / mass
    reach = np.maximum(REGION_GAP * np.sqrt(between), PIXEL_GAP * np.sqrt(between + within))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    return bool((gaps >= reach[:, None] + reach)[np.triu_indices(len(centres), 1)].all())
