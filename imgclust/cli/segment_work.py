"""What the `segment` command does with one input."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import imgclust
from imgclust.cli.batch import Job, Result
from imgclust.cli.inputs import describe
from imgclust.cli.staging import Staging
from imgclust.io import png, read_scan, write_image
from imgclust.io.labels import narrow, write_labels
from imgclust.io.table import write_table
from imgclust.scan import Scan, as_scan


def work(job: Job, staging: Staging, args: Namespace) -> Result:
    stored = job.source.read(args)  # its own geometry, not --spacing, is what lays the labels on it
    scan = as_scan(stored, spacing=args.spacing)
    scan = replace(scan, unit=args.unit or scan.unit)
    mask = _read_mask(args.mask, scan, args.max_pixels) if args.mask else None
    if args.raw:
        labels = imgclust.pixel_veri(scan, mask=mask)
    else:
        labels = imgclust.segment(scan, mask=mask, detail=args.detail, n_regions=args.regions)
    classes = imgclust.classify_regions(labels, scan, args.classes)
    table = imgclust.measure(labels, scan, classes)

    labels_path, classes_path, overlay_path, table_path, *outlines_path = job.outputs
    for path, values in ((labels_path, labels), (classes_path, classes)):
        _write_map(path, narrow(values), stored, staging)
    picture = imgclust.overlay(labels, scan)
    write_image(staging.path(overlay_path), picture, level=1)
    write_table(staging.path(table_path), table)
    if outlines_path:
        from imgclust.segmentation.geojson import write_geojson

        with staging.open(outlines_path[0]) as file:
            write_geojson(file, labels, table)
    return _result(scan, table, next(iter(staging.drafts)))


def _read_mask(path: Path, scan: Scan, max_pixels: int) -> Any:
    try:
        mask = read_scan(path, max_pixels=max_pixels)
    except ValueError:
        if "Z" not in scan.axes:
            raise
        mask = read_scan(path, axes="ZYX", max_pixels=max_pixels)  # the pages of a volume's mask are its slices
    samples = (mask.samples != 0) & (mask.samples == mask.samples)  # NaN leaves out too
    use = samples[..., : samples.shape[-1] - mask.alpha].any(axis=-1)
    if mask.alpha:
        use &= samples[..., -1]
    own, target = mask.geometry.get("affine"), scan.geometry.get("affine")
    if use.ndim == 3 and own is not None and target is not None:
        from imgclust.io.nifti import align

        use = align(use, own, target)
    if use.shape != scan.spatial_shape:
        sizes = [" x ".join(map(str, shape[::-1])) for shape in (use.shape, scan.spatial_shape)]
        raise ValueError(f"the mask {path} is {sizes[0]}, but the image is {sizes[1]}")
    return use


def _write_map(planned: Path, values: np.ndarray, scan: Scan, staging: Staging) -> None:
    path = planned
    if scan.format not in ("tiff", "dicom", "nifti", "zarr"):
        path = planned.with_suffix(".png" if png.can_hold(as_scan(values)) else ".tif")
    write_labels(staging.path(path), values, scan)
    if path != planned:
        staging.outdate(planned)


def _result(scan: Scan, table: dict[str, np.ndarray], labels_path: Path) -> Result:
    regions, classes = len(table["label"]), len(np.unique(table["class"]))
    background = 1 - int(table["pixels"].sum()) / np.prod(scan.spatial_shape, dtype=float)
    made = f"{regions:,} region{'s' * (regions != 1)} in {classes:,} class{'es' * (classes != 1)}"
    made += f", {background:.0%} background" if background else ", no background"
    facts: dict[str, Any] = {
        "shape": scan.pixels.shape,
        "axes": scan.axes,
        "dtype": str(scan.pixels.dtype),
        "spacing": scan.spacing,
    }
    facts |= {"unit": scan.unit, "regions": regions, "classes": classes, "background": round(background, 6)}
    return Result(f"{describe(scan)}; {made} -> {labels_path}", facts)
