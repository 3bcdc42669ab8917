"""The table, overlay and outlines of an image that was segmented in tiles."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from imgclust.regions.measure import RegionSums, combine_sums, region_sums
from imgclust.regions.overlay import SLICES, montage, overlay
from imgclust.scan import Scan
from imgclust.segmentation.groups import tile_grid
from imgclust.segmentation.tiled.blocks import Box, make_grid
from imgclust.segmentation.tiled.dask_windows import Progress, Tiler
from imgclust.segmentation.tiled.packed import PackedLabels, extent

OVERLAY_SIDE = {2: 4096, 3: 1024}  # the most rows or columns that an overlay is drawn from


def survey(labels: PackedLabels, scan: Scan, progress: Progress | None = None) -> tuple[RegionSums, np.ndarray]:
    """Every region's sums and a reduced overlay, from one more pass over the pixels."""
    shape = scan.spatial_shape
    step = math.ceil(max(shape[-2:]) / OVERLAY_SIDE[len(shape)])
    shown = [np.arange(min(step // 2, size - 1), size, step) for size in shape[-2:]]
    if len(shape) == 3:
        shown.insert(0, np.unique(((np.arange(SLICES) + 0.5) * shape[0] / SLICES).astype(int)))
    small_labels = np.empty([len(each) for each in shown], np.int32)
    small_pixels = np.empty(small_labels.shape + scan.pixels.shape[len(shape) :], scan.pixels.dtype)

    tiles = tile_grid(make_grid(shape, scan.spacing)).boxes()
    places = [
        tuple(slice(*each.searchsorted([span.start, span.stop])) for each, span in zip(shown, tile, strict=True))
        for tile in tiles
    ]
    jobs = [
        (
            tile,
            partial(
                _survey_tile, labels.around(tile), tile, [each[span] for each, span in zip(shown, place, strict=True)]
            ),
        )
        for tile, place in zip(tiles, places, strict=True)
    ]
    sums = []
    for result, place in zip(Tiler(scan, progress=progress).map("measuring", jobs), places, strict=True):
        sums.append(result[0])
        small_labels[place], small_pixels[place] = result[1:]
    small = replace(scan, pixels=small_pixels)
    picture = overlay(small_labels, small) if len(shape) == 2 else montage(small_labels, small, shown[0])
    return combine_sums(sums), picture


def _survey_tile(
    labels: PackedLabels, tile: Box, shown: list[np.ndarray], scan: Scan
) -> tuple[RegionSums, np.ndarray, np.ndarray]:
    values, corner = labels.read(tile), [span.start for span in tile]
    chosen = np.ix_(*(each - start for each, start in zip(shown, corner, strict=True)))
    return region_sums(values, scan, origin=corner), values[chosen], scan.pixels[chosen]


def whole_regions(labels: PackedLabels, sums: RegionSums, scan: Scan) -> Iterator[tuple[np.ndarray, list[int]]]:
    """Crops of the labels with their corners. Each slice of a region lies whole in one crop, and in no other."""
    tile = tile_grid(make_grid(scan.spatial_shape, scan.spacing)).block
    # Long regions go apart from the short ones that start in the same tile, to keep most crops small.
    homes = np.column_stack([sums.start // tile, (sums.stop - sums.start) // tile])
    order = np.lexsort(homes.T[::-1])
    for rows in np.split(order, np.flatnonzero(np.diff(homes[order], axis=0).any(axis=1)) + 1) if len(order) else ():
        start, stop = sums.start[rows].min(0).tolist(), sums.stop[rows].max(0).tolist()
        box = tuple(map(slice, start, stop))
        chosen = labels.around(box).keeping(sums.label[rows])
        if len(box) == 2:
            yield chosen.read(box), start
            continue
        depth = max(1, math.prod(tile) // math.prod(extent(box[1:])))
        for z in range(start[0], stop[0], depth):
            yield chosen.read((slice(z, min(z + depth, stop[0])), *box[1:])), [z, *start[1:]]
