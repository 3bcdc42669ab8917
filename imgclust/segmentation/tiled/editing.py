"""Packing a label map that is larger than memory, and filtering one that is packed."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from imgclust.regions.filters import Filters
from imgclust.regions.holes import fill_background
from imgclust.regions.labelmap import stored_labels
from imgclust.regions.runs import START, STOP
from imgclust.scan import Scan
from imgclust.segmentation.tiled.blocks import Box, Index, cell_box, cells_in, within
from imgclust.segmentation.tiled.crossings import whole_runs
from imgclust.segmentation.tiled.dask_windows import Tiler
from imgclust.segmentation.tiled.packed import PackedLabels, pack_block
from imgclust.segmentation.tiled.windows import Progress

BLOCK_SIDE = {2: 512, 3: 64}


def pack_labels(labels: Any, progress: Progress | None = None) -> PackedLabels:
    """Read and check an array of labels, from NumPy or Dask."""
    packed = PackedLabels(labels.shape, tuple(min(size, BLOCK_SIDE[labels.ndim]) for size in labels.shape), {})
    jobs = [(tile, partial(_pack_tile, replace(packed, blocks={}), tile)) for tile in packed.tiles()]
    for blocks in Tiler(Scan(labels, "ZYX"[-labels.ndim :]), progress=progress).map("reading labels", jobs):
        packed.blocks.update(blocks)
    return packed


def _pack_tile(blank: PackedLabels, tile: Box, scan: Scan) -> dict[Index, tuple[bytes, np.ndarray]]:
    labels = stored_labels(scan.pixels)
    boxes = {index: cell_box(index, blank.block, blank.shape) for index in cells_in(tile, blank.block)}
    return {index: pack_block(labels[within(box, tile)]) for index, box in boxes.items()}


def filter_packed(labels: PackedLabels, scan: Scan, filters: Filters) -> PackedLabels:
    return filters.run(labels, scan, whole_runs, _fill, _drop)


def _drop(labels: PackedLabels, dropped: np.ndarray) -> PackedLabels:
    return labels.renamed(lambda names: names * ~np.isin(names, dropped))


def _fill(labels: PackedLabels, owners: np.ndarray, spans: np.ndarray) -> PackedLabels:
    ndim = len(labels.shape)
    cells = (spans - [0, 0, 0, 1]) // [1, *labels.block, labels.block[-1]][-4:]
    kinds, kind_of = np.unique(cells, axis=0, return_inverse=True)
    groups = np.split(np.argsort(kind_of.ravel()), np.bincount(kind_of.ravel()).cumsum())
    touching = defaultdict(list)
    for kind, rows in zip(kinds.tolist(), groups, strict=False):
        for column in range(kind[START], kind[STOP] + 1):
            touching[(*kind[:START], column)[-ndim:]].append(rows)
    blocks = dict(labels.blocks)
    for index, parts in touching.items():
        box, rows = cell_box(index, labels.block, labels.shape), np.sort(np.concatenate(parts))
        corner = np.array([0, *(span.start for span in box), box[-1].start][-4:], np.int32)
        values = labels.read(box)
        fill_background(values, owners[rows], spans[rows] - corner)
        blocks[index] = pack_block(values)
    return replace(labels, blocks=blocks)
