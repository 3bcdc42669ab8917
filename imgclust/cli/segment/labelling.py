"""Where an input's labels and classes come from. A further source is one more branch of `find_labels`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import imgclust
from imgclust.channels import select_channels
from imgclust.cli.inputs import Source
from imgclust.cli.segment.label_maps import InMemory, InTiles, LabelMap, tile_progress
from imgclust.cli.segment.maps import find_map, is_lazy, read_label_map, read_mask
from imgclust.regions.classes import classify_sums
from imgclust.regions.filters import Filters
from imgclust.regions.sums import RegionSums
from imgclust.scan import Scan

Classify = Callable[[RegionSums], np.ndarray]  # gives each row's class, for the regions that the filters left


class Labelling(NamedTuple):
    labels: LabelMap
    classify: Classify
    colour_by_class: bool = False  # in the overlay and the report


def filters_of(args: Namespace) -> Filters:
    return Filters(args.min_size, args.max_size, args.drop_border, args.fill_holes)


def find_labels(source: Source, scan: Scan, args: Namespace) -> Labelling:
    if args.labels:
        values = read_label_map(find_map(args.labels, source), scan, args.max_pixels)
        labels = InTiles.of(values) if is_lazy(scan) else InMemory.of(values)
    else:
        labels = _segment(select_channels(scan, args.channel), args)
    if args.classes_from:
        from imgclust.cli.segment.clusters import classes_from_table

        return Labelling(labels, partial(classes_from_table, args.classes_from, source), colour_by_class=True)
    return Labelling(labels, lambda sums: classify_sums(sums, scan, args.classes))


def _segment(scan: Scan, args: Namespace) -> LabelMap:
    mask = read_mask(args.mask, scan, args.max_pixels) if args.mask else None
    if is_lazy(scan):
        from imgclust.segmentation.pipeline import segment_packed

        return InTiles(segment_packed(scan, mask, args.detail, args.regions, tile_progress))
    if not args.raw:
        return InMemory(imgclust.segment(scan, mask=mask, detail=args.detail, n_regions=args.regions))
    if scan.padding is not None:
        mask = ~scan.padding if mask is None else mask & ~scan.padding
    return InMemory(imgclust.pixel_veri(scan, mask=mask))
