"""The table of regions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from imgclust.channels import telling_channels
from imgclust.regions.labelmap import as_labels
from imgclust.regions.medians import find_medians, kernel_pixels
from imgclust.regions.runs import Runs, find_runs
from imgclust.regions.shapes import Voxels, measure_shapes
from imgclust.regions.sums import RegionSums, region_sums
from imgclust.scan import ChannelAxis, Scan, as_scan
from imgclust.threads import thread_map
from imgclust.units import MM_PER_UNIT

Table = dict[str, np.ndarray]


class Measures(NamedTuple):
    """All that the table is made from, with a row for each region."""

    sums: RegionSums
    details: Table  # what sums cannot tell: the shapes, and "median" with a column for each channel
    telling: np.ndarray  # for each channel, whether it gets columns


def measure(
    labels: Any, image: Any, classes: Any = None, *, channel_axis: ChannelAxis = "auto", spacing: Any = None
) -> Table:
    """A table with a row for each non-zero label, as a dict of columns that `pandas.DataFrame` accepts.

    It holds size, centroid, box, contact with the border and shape, and the mean, SD, minimum, maximum, sum and
    median of each channel's finite values. With `classes`, a map from `classify_regions`, it has each region's class.
    """
    scan = as_scan(image, channel_axis, spacing)
    return region_table(take_measures(labels, scan, classes), scan)


def take_measures(labels: Any, scan: Scan, classes: Any = None) -> Measures:
    checked = as_labels(labels, scan.spatial_shape)
    if hasattr(scan.pixels, "dask"):
        scan = replace(scan, pixels=np.asarray(scan.pixels))
    details = region_details(find_runs(checked), scan, Voxels.of(scan))
    return Measures(region_sums(checked, scan, classes), details, telling_channels(scan))


def region_details(runs: Runs, scan: Scan, voxels: Voxels, origin: Sequence[int] = (0, 0)) -> Table:
    """The details of regions that lie wholly in `scan`, which may be a tile whose first pixel is at `origin`."""
    pixels = kernel_pixels(scan)

    def details(part: Runs) -> Table:
        return measure_shapes(part.moved(origin), voxels) | {"median": find_medians(part, *pixels)}

    return join_rows(thread_map(details, runs.batches()))


def join_rows(parts: list[Table]) -> Table:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def region_table(measures: Measures, scan: Scan) -> Table:
    """The columns of `measure`. `scan` is the whole image, whose pixels are not read."""
    sums, shapes, shape = measures.sums, dict(measures.details), scan.spatial_shape
    axes = "zyx"[-len(shape) :]
    unit = scan.unit if scan.spacing else "px"
    table = {"label": sums.label}
    if sums.kind is not None:
        table["class"] = sums.kind
    table["pixels"] = sums.pixels
    table["size"] = shapes.pop("size")
    table["unit"] = np.full(len(sums.label), f"{unit}^{len(shape)}" if unit else "")
    for axis, name in enumerate(axes):
        table[f"centroid_{name}"] = sums.position[:, axis] / sums.pixels
    for axis, name in enumerate(axes):
        table[f"start_{name}"], table[f"stop_{name}"] = sums.start[:, axis], sums.stop[:, axis]

    suffixes = _suffixes(scan, measures.telling)
    valid = np.where(sums.valid, sums.valid, np.nan)
    whole = scan.pixels.dtype.kind != "f"
    own_type = not whole or sums.valid.all()  # whole numbers have no NaN for a region of padding
    dtype = np.promote_types(scan.pixels.dtype, np.uint8) if own_type else np.float64
    for channel, suffix in suffixes.items():
        table[f"mean{suffix}"] = np.where(sums.valid[:, channel], sums.mean[:, channel], np.nan)
        table[f"sd{suffix}"] = np.sqrt(sums.scatter[:, channel] / valid[:, channel])
        table[f"min{suffix}"] = sums.low[:, channel].astype(dtype)
        table[f"max{suffix}"] = sums.high[:, channel].astype(dtype)
    table["touches_border"] = ((sums.start == 0) | (sums.stop == shape)).any(axis=1)

    totals, medians = sums.valid * sums.mean, shapes.pop("median")
    if whole and scan.pixels.dtype.itemsize <= 2:
        totals = np.rint(totals).astype(np.int64)
    for channel, suffix in suffixes.items():
        table[f"sum{suffix}"], table[f"median{suffix}"] = totals[:, channel], medians[:, channel]
    if len(shape) == 3 and unit in ("mm", "cm", "m"):
        shapes["volume_ml"] = table["size"] * MM_PER_UNIT[unit] ** 3 / 1000
    return table | shapes


def _suffixes(scan: Scan, telling: np.ndarray) -> dict[int, str]:
    """The end of each channel's column names."""
    if scan.rgb:
        names = ["_red" if telling[1] else "", "_green", "_blue", "_alpha"]
    else:
        plain = len(telling) - scan.alpha
        names = ([""] if plain == 1 else [f"_{channel}" for channel in range(plain)]) + ["_alpha"]
    return {int(channel): names[channel] for channel in np.flatnonzero(telling)}
