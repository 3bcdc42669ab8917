"""Writing the files of one input."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from imgclust.cli.batch import Job
from imgclust.cli.inputs import describe
from imgclust.cli.segment.label_maps import LabelMap
from imgclust.cli.segment.maps import is_lazy
from imgclust.cli.staging import Staging
from imgclust.io import write_image
from imgclust.io.labels import as_stored, label_dtype, label_suffix, write_labels
from imgclust.io.table import write_table
from imgclust.memory import give_back
from imgclust.regions.geojson import write_features
from imgclust.regions.labelmap import look_up
from imgclust.regions.measure import Table
from imgclust.regions.overlay import Classes, draw_overlay
from imgclust.regions.report import write_report
from imgclust.regions.sums import RegionSums
from imgclust.regions.view import View
from imgclust.scan import Scan
from imgclust.threads import thread_map


class Findings(NamedTuple):
    labels: LabelMap
    stored: Scan  # as it was read: its own geometry, not --spacing, lays the labels on it
    scan: Scan  # as it was measured
    sums: RegionSums
    table: Table
    summary: dict[str, Any]
    views: list[View]  # for the overlay, and perhaps the report
    colour_by_class: bool

    @property
    def colours(self) -> Classes | None:
        return (self.table["label"], self.table["class"]) if self.colour_by_class else None


def check_outputs(scan: Scan, args: Namespace) -> None:
    """Refuse the outputs that this scan cannot have, before any long work."""
    if args.binary and "Z" in scan.axes:
        raise ValueError("--binary writes one PNG picture, and this is a volume; its labels file is 0 outside regions")
    if args.binary and prod(scan.spatial_shape) > args.max_pixels:
        raise ValueError("--binary holds the whole picture in memory, and this one is over --max-pixels")
    if args.dicom_seg:
        from imgclust.io.dicom_seg import check_source

        check_source(scan)


def write_outputs(found: Findings, job: Job, staging: Staging) -> None:
    writers: list[Callable[[], None]] = []
    for path in job.outputs:
        end = path.name.removeprefix(job.source.name)
        if end.startswith((".labels.", ".classes.")):
            writers.append(_map_writer(found, path, end.startswith(".classes."), staging))
        else:
            writers.append(partial(_WRITERS[end], found, staging.path(path)))
    if is_lazy(found.scan):
        for write in writers:
            give_back()
            write()
    else:
        for error in filter(None, thread_map(_error_of, writers)):
            raise error


def _error_of(write: Callable[[], None]) -> Exception | None:
    """Raising at once would leave other threads writing among the drafts while those are deleted."""
    try:
        write()
    except Exception as error:
        return error
    return None


def _map_writer(found: Findings, planned: Path, classes: bool, staging: Staging) -> Callable[[], None]:
    table, scan, path = found.table, found.stored, planned
    dtype = label_dtype(table["class" if classes else "label"].max(initial=0))
    suffix = label_suffix(scan.format, "Z" in scan.axes)
    if suffix == ".png" or planned.suffix == ".png":  # PNG has only 16 bits, and a pipe's format was not known
        path = planned.with_suffix(".tif" if suffix == ".png" and dtype != np.uint16 else suffix)
    if path != planned:
        staging.outdate(planned)
    rename = partial(look_up, table["label"], table["class"].astype(dtype)) if classes else np.asarray
    draft = staging.path(path)
    return lambda: write_labels(draft, found.labels.array(scan, dtype, rename), scan)


def _overlay(found: Findings, path: Path) -> None:
    write_image(path, draw_overlay(found.views[0], found.colours), level=1)


def _table(found: Findings, path: Path) -> None:
    write_table(path, found.table)


def _outlines(found: Findings, path: Path) -> None:
    with path.open("wb") as file:
        crops = (as_stored(crop, origin, found.stored) for crop, origin in found.labels.crops(found.sums))
        write_features(file, crops, found.table)


def _report(found: Findings, path: Path) -> None:
    title, details = path.name.removesuffix(".report.html"), describe(found.scan)
    with path.open("wb") as file:
        write_report(file, title, details, found.views[1], found.table, found.summary, found.colours)


def _dicom_seg(found: Findings, path: Path) -> None:
    from imgclust.io.dicom_seg import write_dicom_seg

    write_dicom_seg(path, found.labels.array(found.scan, np.int32), found.stored)


def _binary(found: Findings, path: Path) -> None:
    paper = np.asarray(found.labels.array(found.scan, bool, lambda labels: labels == 0))
    dpi = found.stored.dpi
    Image.fromarray(paper).save(path, dpi=dpi and dpi[::-1])


_WRITERS: dict[str, Callable[[Findings, Path], None]] = {
    ".overlay.png": _overlay,
    ".regions.csv": _table,
    ".regions.geojson": _outlines,
    ".report.html": _report,
    ".seg.dcm": _dicom_seg,
    ".binary.png": _binary,
}
