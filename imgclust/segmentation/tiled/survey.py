"""The table, pictures and outlines of a label map that is kept in tiles."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from imgclust.channels import telling_channels
from imgclust.regions.measure import Measures, Table, join_rows, region_details
from imgclust.regions.medians import Tally
from imgclust.regions.runs import Runs, find_runs
from imgclust.regions.shapes import Voxels, measure_shapes
from imgclust.regions.sums import RegionSums, combine_sums, region_sums
from imgclust.regions.view import Picks, Sample
from imgclust.scan import Scan
from imgclust.segmentation.tiled.blocks import Box, extent
from imgclust.segmentation.tiled.crossings import Crossings
from imgclust.segmentation.tiled.dask_windows import Tiler
from imgclust.segmentation.tiled.packed import PackedLabels
from imgclust.segmentation.tiled.windows import Progress


class _Findings(NamedTuple):
    """What one tile holds."""

    sums: RegionSums
    telling: np.ndarray
    details: Table  # of the regions that lie in this tile alone, with their "label"
    crossing: Runs  # of the others
    tallies: dict[int, list[Tally]]  # of the others, for each channel
    samples: list[Sample]


def survey(
    labels: PackedLabels, scan: Scan, wanted: list[Picks], progress: Progress | None = None
) -> tuple[Measures, list[Sample]]:
    """Every region's measures, and a sample for each picture that is wanted, from one more pass over the pixels."""
    crossings, voxels = Crossings(labels), Voxels.of(scan)
    jobs = [
        (
            tile,
            partial(
                _survey_tile, labels.around(tile), tile, shared, voxels, [_within(picks, tile) for picks in wanted]
            ),
        )
        for tile, shared in zip(crossings.tiles, crossings.shared, strict=True)
    ]
    samples = [_blank_sample(scan, picks) for picks in wanted]
    sums, details, telling = [], [], np.zeros(scan.samples.shape[-1], bool)
    tallies: dict[int, list[Tally]] = defaultdict(lambda: [Tally.of(np.zeros(0))] * len(telling))
    for number, found in enumerate(Tiler(scan, progress=progress).map("measuring", jobs)):
        sums.append(found.sums)
        telling |= found.telling
        for label, own in found.tallies.items():
            tallies[label] = list(map(Tally.join, tallies[label], own))
        ended = crossings.add(number, found.crossing)
        medians = np.reshape(
            [[each.median for each in tallies.pop(label)] for label in ended.label], (-1, len(telling))
        )
        details += [found.details, {"label": ended.label, "median": medians} | measure_shapes(ended, voxels)]
        for sample, part, picks in zip(samples, found.samples, wanted, strict=True):
            _paste(sample, part, picks, crossings.tiles[number])
    rows = join_rows(details)
    order = np.argsort(rows.pop("label"))
    return Measures(combine_sums(sums), {name: column[order] for name, column in rows.items()}, telling), samples


def _survey_tile(
    labels: PackedLabels, tile: Box, shared: np.ndarray, voxels: Voxels, wanted: list[Picks], scan: Scan
) -> _Findings:
    values, corner = labels.read(tile), [span.start for span in tile]
    runs = find_runs(values)
    crosses = np.isin(runs.label, shared)
    inner, crossing = runs.only(~crosses), runs.only(crosses)
    tallies = {}
    for label, start, stop in zip(crossing.label.tolist(), *crossing.boxes, strict=True):
        box = tuple(map(slice, start, stop))[-len(tile) :]
        own = values[box] == label if scan.padding is None else (values[box] == label) & ~scan.padding[box]
        tallies[label] = [Tally.of(channel) for channel in scan.samples[box][own].T]
    return _Findings(
        region_sums(values, scan, origin=corner),
        telling_channels(scan),
        {"label": inner.label} | region_details(inner, scan, voxels, corner),
        crossing.moved(corner),
        tallies,
        [Sample.of(values, scan, picks) for picks in wanted],
    )


def _within(picks: Picks, tile: Box) -> Picks:
    return [
        pick[(pick >= span.start) & (pick < span.stop)] - span.start for pick, span in zip(picks, tile, strict=True)
    ]


def _blank_sample(scan: Scan, picks: Picks) -> Sample:
    shape = tuple(map(len, picks))
    pixels = np.empty(shape + scan.pixels.shape[len(shape) :], scan.pixels.dtype)
    return Sample(np.empty(shape, np.int32), pixels, None if scan.padding is None else np.empty(shape, bool))


def _paste(sample: Sample, part: Sample, picks: Picks, tile: Box) -> None:
    place = tuple(slice(*pick.searchsorted([span.start, span.stop])) for pick, span in zip(picks, tile, strict=True))
    for array, values in zip(sample, part, strict=True):
        if array is not None:
            array[place] = values


def whole_regions(labels: PackedLabels, sums: RegionSums) -> Iterator[tuple[np.ndarray, list[int]]]:
    """Crops of the labels with their corners. Each slice of a region lies whole in one crop, and in no other."""
    tile = labels.tile
    # Long regions go apart from the short ones that start in the same tile, to keep most crops small.
    homes = np.column_stack([sums.start // tile, (sums.stop - sums.start) // tile])
    order = np.lexsort(homes.T[::-1])
    for rows in np.split(order, np.flatnonzero(np.diff(homes[order], axis=0).any(axis=1)) + 1) if len(order) else ():
        start, stop = sums.start[rows].min(0).tolist(), sums.stop[rows].max(0).tolist()
        box = tuple(map(slice, start, stop))
        chosen = labels.around(box).renamed(partial(_keeping, sums.label[rows]))
        if len(box) == 2:
            yield chosen.read(box), start
            continue
        depth = max(1, math.prod(tile) // math.prod(extent(box[1:])))
        for z in range(start[0], stop[0], depth):
            yield chosen.read((slice(z, min(z + depth, stop[0])), *box[1:])), [z, *start[1:]]


def _keeping(kept: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return labels * np.isin(labels, kept)
