"""Dropping regions by size and place, and filling their holes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np

from imgclust.regions.holes import fill_background, find_holes, innermost_first
from imgclust.regions.labelmap import as_labels
from imgclust.regions.runs import START, STOP, Runs, Z, find_runs
from imgclust.regions.shapes import Voxels
from imgclust.regions.sizes import Size
from imgclust.scan import Scan, as_scan

Map = TypeVar("Map")

SLACK = 1e-9  # so that rounding cannot drop a region of exactly the limit's size


class Filters(NamedTuple):
    min_size: Size | None = None
    max_size: Size | None = None
    drop_border: bool = False
    fill_holes: bool = False

    def check(self, scan: Scan) -> None:
        """Refuse sizes that mean nothing on this scan, before any long work."""
        for size in self.min_size, self.max_size:
            if size and size.ndim:
                _limit(size, scan)

    def run(
        self,
        labels: Map,
        scan: Scan,
        whole_runs: Callable[[Map], Iterable[Runs]],
        fill: Callable[[Map, np.ndarray, np.ndarray], Map],
        drop: Callable[[Map, np.ndarray], Map],
    ) -> Map:
        """Filter a label map, however it is kept. The scan's pixels are not read."""
        while True:
            if self.fill_holes:
                holes = [find_holes(runs, len(scan.spatial_shape)) for runs in whole_runs(labels)]
                labels = fill(labels, *innermost_first(holes))
            dropped = np.concatenate([runs.label[self._rejects(runs, scan)] for runs in whole_runs(labels)])
            if not len(dropped):
                return labels
            labels = drop(labels, dropped)
            if not self.fill_holes:  # else a speck that went may have left a new hole
                return labels

    def _rejects(self, runs: Runs, scan: Scan) -> np.ndarray:
        shape, rejected = scan.spatial_shape, np.zeros(len(runs.label), bool)
        if self.min_size:
            rejected |= _sizes(runs, self.min_size, scan) < _limit(self.min_size, scan) * (1 - SLACK)
        if self.max_size:
            rejected |= _sizes(runs, self.max_size, scan) > _limit(self.max_size, scan) * (1 + SLACK)
        if self.drop_border:
            start, stop = (corner[:, -len(shape) :] for corner in runs.boxes)
            rejected |= ((start == 0) | (stop == shape)).any(axis=1)
        return rejected


def filter_regions(
    labels: Any,
    image: Any = None,
    *,
    min_size: float | str | None = None,
    max_size: float | str | None = None,
    drop_border: bool = False,
    fill_holes: bool = False,
    spacing: Any = None,
    unit: str | None = None,
) -> np.ndarray:
    """A copy of the labels with 0 for the regions that are dropped. The others keep their numbers.

    A region of exactly `min_size` or `max_size` stays. Sizes count pixels, or carry a unit, as in "20um2" or "5mL";
    those need `image`, the Scan that the labels lie on, or `spacing` with its `unit`. `drop_border` drops regions that
    touch a side of the image. `fill_holes` gives a region the background that it encloses, before sizes are taken.
    """
    checked = as_labels(labels, image.spatial_shape if isinstance(image, Scan) else None)
    scan = as_scan(image if isinstance(image, Scan) else checked, None, spacing)
    limits = [None if size is None else Size.of(size) for size in (min_size, max_size)]
    filters = Filters(limits[0], limits[1], drop_border, fill_holes)
    return apply_filters(checked, replace(scan, unit=unit or scan.unit), filters)


def apply_filters(labels: np.ndarray, scan: Scan, filters: Filters) -> np.ndarray:
    def fill(labels: np.ndarray, owners: np.ndarray, spans: np.ndarray) -> np.ndarray:
        fill_background(labels, owners, spans)
        return labels

    def drop(labels: np.ndarray, dropped: np.ndarray) -> np.ndarray:
        labels[np.isin(labels, dropped)] = 0
        return labels

    return filters.run(np.array(labels, order="C"), scan, lambda labels: [find_runs(labels)], fill, drop)


def _limit(size: Size, scan: Scan) -> float:
    return size.in_unit(scan.unit if scan.spacing else None, len(scan.spatial_shape)) if size.ndim else size.amount


def _sizes(runs: Runs, like: Size, scan: Scan) -> np.ndarray:
    if not like.ndim:
        return runs.pixels
    voxels = Voxels.of(scan)
    volumes = (runs.spans[:, STOP] - runs.spans[:, START]) * voxels.depths[runs.spans[:, Z]]
    return np.add.reduceat(volumes, runs.bounds[:-1]) * prod(voxels.steps[-2:])
