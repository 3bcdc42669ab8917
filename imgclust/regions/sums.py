"""Sums over each region, which can be taken tile by tile and then combined."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from imgclust.jit import kernel
from imgclust.regions.labelmap import as_labels, dense_labels
from imgclust.scan import Scan

BLOCK = 1 << 16  # pixels turned into float64 at a time: one compiled kernel for all dtypes, and no copy of the image
PIXELS, FIRST, SUM, START, STOP, PLACE_FIELDS = 0, 1, 2, 5, 8, 11  # SUM, START and STOP each hold z, y and x
VALID, SHIFT, LINEAR, SQUARE, LOW, HIGH, VALUE_FIELDS = range(7)


class RegionSums(NamedTuple):
    """What is known of the regions in some part of an image. Each field has a row for each label."""

    label: np.ndarray
    kind: np.ndarray | None  # the class
    pixels: np.ndarray
    position: np.ndarray  # summed coordinates; this and the next two have a column for each axis
    start: np.ndarray
    stop: np.ndarray
    valid: np.ndarray  # the count of finite samples; this and the rest have a column for each channel
    mean: np.ndarray
    scatter: np.ndarray  # summed squared distance from the mean
    low: np.ndarray
    high: np.ndarray


def region_sums(labels: Any, scan: Scan, classes: Any = None, origin: Sequence[int] | int = 0) -> RegionSums:
    """The sums of an image, or of a tile whose first pixel is at `origin`."""
    shape = scan.spatial_shape
    index, names = dense_labels(as_labels(labels, shape))
    places = np.zeros((len(names), PLACE_FIELDS), np.int64)
    _add_places(index.reshape(-1, *shape[-2:]), places)
    values = _sum_values(index.ravel(), len(names), scan)

    used = np.flatnonzero(places[:, PIXELS])
    if len(used) == len(names) - 1:  # the usual case needs no copy
        names, places, values = names[1:], places[1:], values[1:]
    else:
        names, places, values = names[used], places[used], values[used]
    position, start, stop = (places[:, field + 3 - len(shape) : field + 3] for field in (SUM, START, STOP))
    valid, shift, linear, square, low, high = np.moveaxis(values, -1, 0)
    offset = linear / np.maximum(valid, 1)
    corner = np.asarray(origin)
    return RegionSums(
        label=names,
        kind=None if classes is None else as_labels(classes, shape).flat[places[:, FIRST]],
        pixels=places[:, PIXELS],
        position=position + places[:, PIXELS, None] * corner,
        start=start + corner,
        stop=stop + corner,
        valid=valid,
        mean=shift + offset,
        scatter=np.maximum(square - linear * offset, 0),
        low=np.where(valid, low, np.nan),
        high=np.where(valid, high, np.nan),
    )


def combine_sums(parts: Sequence[RegionSums]) -> RegionSums:
    """Join the rows that share a label, and drop label 0. To merge regions, replace `label` in the parts first."""
    labels = np.concatenate([part.label for part in parts])
    order = np.argsort(labels, kind="stable")[np.count_nonzero(labels == 0) :]
    names, firsts, group = np.unique(labels[order], return_index=True, return_inverse=True)
    fields: list[Any] = [
        None if field[0] is None else np.concatenate(field)[order] for field in zip(*parts, strict=True)
    ]
    rows = RegionSums(*fields)
    valid = np.add.reduceat(rows.valid, firsts)
    mean = np.add.reduceat(rows.valid * rows.mean, firsts) / np.maximum(valid, 1)
    return RegionSums(
        label=names,
        kind=None if rows.kind is None else rows.kind[firsts],
        pixels=np.add.reduceat(rows.pixels, firsts),
        position=np.add.reduceat(rows.position, firsts),
        start=np.minimum.reduceat(rows.start, firsts),
        stop=np.maximum.reduceat(rows.stop, firsts),
        valid=valid,
        mean=mean,
        scatter=np.add.reduceat(rows.scatter + rows.valid * (rows.mean - mean[group]) ** 2, firsts),
        low=np.fmin.reduceat(rows.low, firsts),
        high=np.fmax.reduceat(rows.high, firsts),
    )


def _sum_values(index: np.ndarray, count: int, scan: Scan) -> np.ndarray:
    samples = np.asarray(scan.samples).reshape(index.size, -1)
    padding = None if scan.padding is None else np.ravel(scan.padding)
    values = np.zeros((count, samples.shape[1], VALUE_FIELDS))
    for start in range(0, index.size, BLOCK):
        part = slice(start, start + BLOCK)
        block = samples[part].astype(np.float64, order="C")
        if padding is not None:
            block[padding[part]] = np.nan
        _add_values(index[part], block, values)
    return values


@kernel
def _add_places(index: np.ndarray, places: np.ndarray) -> None:
    depth, height, width = index.shape
    for z in range(depth):
        for y in range(height):
            stop = 0
            while stop < width:
                x, label = stop, index[z, y, stop]
                while stop < width and index[z, y, stop] == label:
                    stop += 1
                if label == 0:
                    continue
                if places[label, PIXELS] == 0:
                    places[label, FIRST] = (z * height + y) * width + x
                    places[label, START], places[label, START + 1], places[label, START + 2] = z, y, x
                places[label, PIXELS] += stop - x
                for axis, first, last in ((0, z, z), (1, y, y), (2, x, stop - 1)):
                    places[label, SUM + axis] += (first + last) * (stop - x) // 2
                    places[label, START + axis] = min(places[label, START + axis], first)
                    places[label, STOP + axis] = max(places[label, STOP + axis], last + 1)


@kernel
def _add_values(index: np.ndarray, block: np.ndarray, values: np.ndarray) -> None:
    """Sum each region's distances from its first value, so that a large offset costs no precision."""
    for channel in range(block.shape[1]):
        at = 0
        while at < index.size:
            label = index[at]
            if label == 0 or not np.isfinite(block[at, channel]):
                at += 1
                continue
            row = values[label, channel]
            if row[VALID] == 0:
                row[SHIFT] = row[LOW] = row[HIGH] = block[at, channel]
            shift, low, high = row[SHIFT], row[LOW], row[HIGH]
            start, linear, square = at, 0.0, 0.0
            while at < index.size and index[at] == label and np.isfinite(block[at, channel]):
                value = block[at, channel]
                linear += value - shift
                square += (value - shift) * (value - shift)
                low, high = min(low, value), max(high, value)
                at += 1
            row[VALID] += at - start
            row[LINEAR] += linear
            row[SQUARE] += square
            row[LOW], row[HIGH] = low, high
