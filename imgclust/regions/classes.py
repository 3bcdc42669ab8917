"""Grouping regions of like colour into classes, such as all white matter or all ink."""

from collections.abc import Iterator
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from imgclust.points.lloyd import lloyd
from imgclust.regions.labelmap import as_labels, dense_labels
from imgclust.regions.sums import RegionSums, region_sums
from imgclust.scan import ChannelAxis, Scan, as_scan

MOST_CLASSES = 24  # that are found unasked
REGION_GAP = 1.9  # distinct classes lie this many summed SDs of their regions' means apart,
PIXEL_GAP = 1.1  # and this many of their pixels
LOOSEST = 0.7  # and the variance among a class's regions is at most this many times that within them
ITERATIONS = 30


def classify_regions(
    labels: Any, image: Any, n_classes: int | None = None, *, channel_axis: ChannelAxis = "auto"
) -> np.ndarray:
    """An int32 map in which regions of like colour share a class: 0 where the label is 0, else from 1, dark to bright.

    Without `n_classes`, there are as many classes as stand clear of each other, and enough to describe them.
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
    # Neither specks nor one huge region should set the classes, so a region counts about as its outline does.
    weights = sums.pixels ** (2 / 3 if sum(side > 1 for side in scan.spatial_shape) == 3 else 1 / 2)

    ladder = list(islice(_ladder(colours, weights), n_classes or MOST_CLASSES))
    centres, classes = ladder[-1]
    if n_classes is None:
        usual = np.quantile(variances, 0.5, weights=weights, method="inverted_cdf")  # bone would swamp a mean
        allowed = LOOSEST * usual * weights.sum()
        distinct = (step for step in ladder[:0:-1] if _are_distinct(colours, variances, weights, *step))
        tight = (step for step in ladder if weights @ _errors(colours, *step) <= allowed)
        centres, classes = max(next(distinct, ladder[0]), next(tight, ladder[-1]), key=lambda step: len(step[0]))
    rank = np.argsort(np.argsort(centres.sum(1), kind="stable"))
    return (rank[classes] + 1).astype(np.int32)


def _errors(colours: np.ndarray, centres: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return ((colours - centres[classes]) ** 2).sum(1)


def _ladder(colours: np.ndarray, weights: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """k-means centres and classes for k = 1, 2, ..., each begun by splitting the worst class of the one before."""
    centres, classes = np.average(colours, 0, weights)[None], np.zeros(len(colours), np.int32)
    yield centres, classes
    while (errors := _errors(colours, centres, classes)).max() > 1e-18:
        centres = _split(colours, weights, centres, classes, int(np.bincount(classes, weights * errors).argmax()))
        classes = lloyd(colours, weights, centres, ITERATIONS)
        yield centres, classes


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
    between = np.bincount(classes, weights * _errors(colours, centres, classes), len(centres)) / mass
    within = np.bincount(classes, weights * variances, len(centres)) / mass
    reach = np.maximum(REGION_GAP * np.sqrt(between), PIXEL_GAP * np.sqrt(between + within))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    return bool((gaps >= reach[:, None] + reach)[np.triu_indices(len(centres), 1)].all())
