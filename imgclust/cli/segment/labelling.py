"""Where an input's labels and classes come from. A further source is one more branch of `find_labels`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

import imgclust
from imgclust.channels import select_channels
from imgclust.cli import console
from imgclust.cli.inputs import Source
from imgclust.cli.segment.label_maps import InMemory, InTiles, LabelMap, tile_progress
from imgclust.cli.segment.maps import SEED_ENDINGS, find_map, is_lazy, read_label_map, read_mask
from imgclust.regions.classes import classify_sums
from imgclust.regions.filters import Filters
from imgclust.regions.sums import RegionSums
from imgclust.scan import Scan
from imgclust.segmentation.tiled.blocks import whole

Classify = Callable[[RegionSums], np.ndarray]  # gives each row's class, for the regions that the filters left


class Labelling(NamedTuple):
    labels: LabelMap
    classify: Classify
    colour_by_class: bool = False  # in the overlay and the report
    unfamiliar: float | None = None  # with a model, the share of the image that is like nothing marked


def filters_of(args: Namespace) -> Filters:
    return Filters(args.min_size, args.max_size, args.drop_border, args.fill_holes)


def find_labels(source: Source, scan: Scan, args: Namespace) -> Labelling:
    if args.rule:
        return _taught(scan, args)
    if args.seeds:
        labels: LabelMap = _seeded(source, scan, args)
    elif args.labels:
        values = read_label_map(find_map(args.labels, source), scan, args.max_pixels)
        labels = InTiles.of(values) if is_lazy(scan) else InMemory.of(values)
    else:
        labels = _segment(select_channels(scan, args.channel), args)
    if args.classes_from:
        from imgclust.cli.segment.clusters import classes_from_table

        return Labelling(labels, partial(classes_from_table, args.classes_from, source), colour_by_class=True)
    return Labelling(labels, lambda sums: classify_sums(sums, scan, args.classes))


def _mask(scan: Scan, args: Namespace) -> Any:
    return read_mask(args.mask, scan, args.max_pixels) if args.mask else None


def _taught(scan: Scan, args: Namespace) -> Labelling:
    from imgclust.segmentation.pipeline import segment_taught
    from imgclust.segmentation.teaching.familiar import unfamiliar_share

    chosen = select_channels(scan, args.channel)
    split, found = segment_taught(chosen, args.rule, _mask(scan, args), args.detail, tile_progress)
    labels = InTiles(split.labels) if is_lazy(scan) else InMemory(split.labels.read(whole(scan.spatial_shape)))
    share = unfamiliar_share(args.rule.looks, found.looks)
    return Labelling(labels, lambda sums: split.classes[sums.label], len(args.rule.classes) > 2, round(share, 4))


def _seeded(source: Source, scan: Scan, args: Namespace) -> LabelMap:
    from imgclust.cli.segment.paint import name_of
    from imgclust.cli.segment.strokes import read_strokes

    if is_lazy(scan) and prod(scan.spatial_shape) > args.max_pixels:
        raise ValueError("--seeds holds the whole image in memory, and this one is over --max-pixels; --marks does not")
    path = find_map(args.seeds, source, SEED_ENDINGS)
    seeds, colours = read_strokes(path, scan, args.max_pixels)
    seeds = np.asarray(seeds)
    if path == args.seeds and not seeds.any():  # in a folder, it may be the nuclei of an empty well
        raise ValueError(f"{path} has no seeds: it is all 0, or a copy with no colour painted on it")
    if colours:
        console.say(f"{path}: seeds {', '.join(f'{n} {name_of(each)}' for n, each in enumerate(colours, 1))}")
    options = {"channel": args.channel, "mask": _mask(scan, args), "detail": args.detail, "n_regions": args.regions}
    labels = imgclust.segment(scan, seeds=seeds, **options)
    return InTiles.of(labels) if is_lazy(scan) else InMemory(labels)


def _segment(scan: Scan, args: Namespace) -> LabelMap:
    mask = _mask(scan, args)
    if is_lazy(scan):
        from imgclust.segmentation.driver import segment_packed

        return InTiles(segment_packed(scan, mask, args.detail, args.regions, tile_progress))
    if not args.raw:
        return InMemory(imgclust.segment(scan, mask=mask, detail=args.detail, n_regions=args.regions))
    if scan.padding is not None:
        mask = ~scan.padding if mask is None else mask & ~scan.padding
    return InMemory(imgclust.pixel_veri(scan, mask=mask))
