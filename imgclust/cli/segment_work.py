"""What the `segment` command does with one input."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

import imgclust
from imgclust._threads import thread_map
from imgclust.cli import console
from imgclust.cli.batch import Job, Result
from imgclust.cli.inputs import describe
from imgclust.cli.staging import Staging
from imgclust.io import read_scan, write_image
from imgclust.io.labels import label_dtype, label_suffix, write_labels
from imgclust.io.table import write_table
from imgclust.regions.classes import classify_sums
from imgclust.regions.geojson import write_features, write_geojson
from imgclust.regions.measure import RegionSums, region_sums, region_table
from imgclust.scan import Scan, as_scan


class Findings(NamedTuple):
    labels: Any  # this and the next are arrays, from NumPy or Dask, in the dtype to write
    classes: Any
    table: dict[str, np.ndarray]
    picture: np.ndarray
    write_outlines: Callable[[BinaryIO], None]


def work(job: Job, staging: Staging, args: Namespace) -> Result:
    stored = job.source.read(args, lazy=not args.raw)  # its own geometry, not --spacing, lays the labels on it
    scan = as_scan(stored, spacing=args.spacing)
    scan = replace(scan, unit=args.unit or scan.unit)
    mask = _read_mask(args.mask, scan, args.max_pixels) if args.mask else None
    found = (_in_tiles if _is_lazy(scan) else _in_memory)(scan, mask, args)

    labels_path, classes_path, overlay_path, table_path, *outlines_path = job.outputs
    writers: list[Callable[[], None]] = [
        partial(write_labels, _stage_map(labels_path, found.labels, scan, staging), found.labels, stored),
        partial(write_labels, _stage_map(classes_path, found.classes, scan, staging), found.classes, stored),
        partial(write_image, staging.path(overlay_path), found.picture, level=1),
        partial(write_table, staging.path(table_path), found.table),
    ]
    for error in filter(None, (map if _is_lazy(scan) else thread_map)(_error_of, writers)):
        raise error
    if outlines_path:
        with staging.open(outlines_path[0]) as file:
            found.write_outlines(file)
    return _result(scan, found.table, next(iter(staging.drafts)))


def _error_of(write: Callable[[], None]) -> Exception | None:
    """Raising at once would leave other threads writing among the drafts while those are deleted."""
    try:
        write()
    except Exception as error:
        return error
    return None


def _is_lazy(scan: Scan) -> bool:
    return hasattr(scan.pixels, "dask")


def _in_memory(scan: Scan, mask: Any, args: Namespace) -> Findings:
    if args.raw:
        if scan.padding is not None:
            mask = ~scan.padding if mask is None else mask & ~scan.padding
        labels = imgclust.pixel_veri(scan, mask=mask)
    else:
        labels = imgclust.segment(scan, mask=mask, detail=args.detail, n_regions=args.regions)
    table, classes = _tabulate(region_sums(labels, scan), scan, args.classes)
    picture = imgclust.overlay(labels, scan)
    outlines = partial(write_geojson, labels=labels, table=table)
    return Findings(labels.astype(label_dtype(len(classes) - 1)), classes.take(labels), table, picture, outlines)


def _in_tiles(scan: Scan, mask: Any, args: Namespace) -> Findings:
    from imgclust.io.chunks import label_chunks
    from imgclust.segmentation.tiled.survey import survey, whole_regions
    from imgclust.segmentation.tiles import segment_tiles

    def progress(tiles: Iterable[Any], count: int, step: str) -> Iterable[Any]:
        return console.progress(tiles, count, "tile", step)

    labels = segment_tiles(scan, mask, args.detail, args.regions, progress)
    sums, picture = survey(labels, scan, progress)
    table, classes = _tabulate(sums, scan, args.classes)
    chunks = label_chunks(labels.shape, scan.format)
    return Findings(
        labels.to_dask(chunks, label_dtype(len(classes) - 1)),
        labels.renamed(classes).to_dask(chunks, classes.dtype),
        table,
        picture,
        partial(write_features, parts=whole_regions(labels, sums, scan), table=table),
    )


def _tabulate(sums: RegionSums, scan: Scan, n_classes: int | None) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The table, and each label's class."""
    kinds = classify_sums(sums, scan, n_classes)
    classes = np.zeros(sums.label.max(initial=0) + 1, label_dtype(kinds.max(initial=0)))
    classes[sums.label] = kinds
    return region_table(sums._replace(kind=kinds), scan), classes


def _read_mask(path: Path, scan: Scan, max_pixels: int) -> Any:
    try:
        mask = read_scan(path, max_pixels=max_pixels, lazy=_is_lazy(scan))
    except ValueError:
        if "Z" not in scan.axes:
            raise
        mask = read_scan(
            path, axes="ZYX", max_pixels=max_pixels, lazy=_is_lazy(scan)
        )  # the pages of a volume's mask are its slices
    samples = (mask.samples != 0) & (mask.samples == mask.samples)  # NaN leaves out too
    use = samples[..., : samples.shape[-1] - mask.alpha].any(axis=-1)
    if mask.alpha:
        use = use & samples[..., -1]
    own, target = mask.geometry.get("affine"), scan.geometry.get("affine")
    if use.ndim == 3 and own is not None and target is not None:
        from imgclust.io.nifti import align

        use = align(use, own, target)
    if use.shape != scan.spatial_shape:
        sizes = [" x ".join(map(str, shape[::-1])) for shape in (use.shape, scan.spatial_shape)]
        raise ValueError(f"the mask {path} is {sizes[0]}, but the image is {sizes[1]}")
    return use


def _stage_map(planned: Path, values: Any, scan: Scan, staging: Staging) -> Path:
    """Where to write labels or classes. Those that PNG cannot hold widen to TIFF."""
    path = planned
    if label_suffix(scan.format, "Z" in scan.axes) == ".png":
        path = planned.with_suffix(".png" if values.dtype == np.uint16 else ".tif")
    if path != planned:
        staging.outdate(planned)
    return staging.path(path)


def _result(scan: Scan, table: dict[str, np.ndarray], labels_path: Path) -> Result:
    regions, classes = len(table["label"]), len(np.unique(table["class"]))
    background = 1 - int(table["pixels"].sum()) / np.prod(scan.spatial_shape, dtype=float)
    made = f"{regions:,} region{'s' * (regions != 1)} in {classes:,} class{'es' * (classes != 1)}"
    made += f", {background:.1%} background" if background else ", no background"
    facts: dict[str, Any] = {
        "shape": scan.pixels.shape,
        "axes": scan.axes,
        "dtype": str(scan.pixels.dtype),
        "spacing": scan.spacing,
    }
    facts |= {"unit": scan.unit, "regions": regions, "classes": classes, "background": round(background, 6)}
    return Result(f"{describe(scan)}; {made} -> {labels_path}", facts)
