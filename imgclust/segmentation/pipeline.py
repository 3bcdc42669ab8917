"""`segment`: the automatic result, or one corrected by seeds or taught by a model."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from imgclust.channels import select_channels
from imgclust.scan import ChannelAxis, Scan, as_scan
from imgclust.segmentation.driver import check_options, find_patches, find_pieces, merge_pieces, segment_packed
from imgclust.segmentation.plan import make_plan
from imgclust.segmentation.seeds.mesh import regions_of
from imgclust.segmentation.tiled.access import unpacked_like, windows_of
from imgclust.segmentation.tiled.windows import Progress

if TYPE_CHECKING:
    from imgclust.segmentation.teaching.classifying import Classified
    from imgclust.segmentation.teaching.model import Model
    from imgclust.segmentation.teaching.rule import Rule
    from imgclust.segmentation.teaching.splitting import Split


def segment(
    image: Any,
    *,
    channel_axis: ChannelAxis = "auto",
    spacing: Any = None,
    channel: Any = None,
    mask: Any = None,
    detail: float = 1.0,
    n_regions: int | None = None,
    seeds: Any = None,
    model: "Model | None" = None,
) -> np.ndarray:
    """Split a 2-D or 3-D image into regions, and return int32 labels of its spatial shape.

    0 is the background, if there is one, and every pixel left out: False in `mask`, NaN, padding or fully
    transparent. Objects count from 1. `detail` above 1 keeps fainter borders, and below 1 drops more; 2 and 0.5
    are clear steps. `n_regions` asks instead for that many regions, the background among them. `channel` chooses the
    channels to go by, by index or name. A Dask array is segmented at once, and gives one that unpacks on demand.

    `seeds` correct the result: an integer image with 0 for "not marked". Each value grows into one label, and the other
    regions are numbered after the highest. With seeds, the labels are always an array in memory.

    With a `model` from `learn`, class 1 is label 0, and no region crosses a border between classes.
    """
    scan = select_channels(as_scan(image, channel_axis, spacing), channel)
    if model is not None:
        check_model(model, n_regions, seeds)
        return unpacked_like(segment_taught(scan, model.rule, mask, detail)[0].labels, scan)
    if seeds is not None:
        return segment_seeded(scan, mask, detail, n_regions, seeds)
    return unpacked_like(segment_packed(scan, mask, detail, n_regions), scan)


def segment_seeded(scan: Scan, mask: Any, detail: float, n_regions: int | None, seeds: Any) -> np.ndarray:
    from imgclust.segmentation.seeds.growth import check_seeds, grow_seeds  # these need scipy, which is slow to load

    check_options(scan.spatial_shape, mask, detail, n_regions)
    seeds, windows = check_seeds(seeds, scan.spatial_shape), windows_of(scan, mask)
    plan = make_plan(windows, scan.spatial_shape, scan.spacing)
    labels, pieces = merge_pieces(plan, partial(find_patches, windows, plan), detail, n_regions)
    assert pieces.mesh is not None
    return grow_seeds(pieces.mesh, regions_of(pieces.mesh, labels), seeds)


def segment_taught(
    scan: Scan, rule: "Rule", mask: Any, detail: float, progress: Progress | None = None
) -> tuple["Split", "Classified"]:
    from imgclust.segmentation.teaching.classifying import classify_packed
    from imgclust.segmentation.teaching.splitting import split_by_class

    check_options(scan.spatial_shape, mask, detail, None)
    reading = rule.setting.reading(scan, progress)
    found, windows = classify_packed(rule, reading, mask, progress), windows_of(reading.scan, mask, progress)
    plan = rule.setting.steer(make_plan(windows, scan.spatial_shape, scan.spacing), reading)
    regions = merge_pieces(plan, partial(find_pieces, windows, plan), detail, None)[0]
    return split_by_class(regions, found.classes, max(reading.planes.scale)), found


def check_model(model: Any, n_regions: int | None, seeds: Any) -> None:
    if not hasattr(model, "rule"):
        raise TypeError(f"a model comes from imgclust.learn or imgclust.load_model, not {model!r:.60}")
    if seeds is not None:
        raise ValueError("seeds and a model would both say what a region is; give one, or mark the image and learn")
    if n_regions is not None:
        raise ValueError("a model's classes cut regions apart, so their number cannot be set; use detail")
