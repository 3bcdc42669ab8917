"""Writing label maps so that they lie exactly on their scan."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from imgclust.io.layout import turn
from imgclust.io.write import write_image
from imgclust.scan import Scan

_SUFFIXES = {"tiff": ".tif", "dicom": ".tif", "nifti": ".nii.gz", "zarr": ".zarr"}


def label_suffix(format: str | None, volume: bool) -> str:
    """The extension for the labels of an input in `format`, if they fit in 16 bits."""
    return ".nii.gz" if format == "dicom" and volume else _SUFFIXES.get(format or "", ".png")


def label_dtype(largest: int) -> type:
    """16 bits, which every viewer reads, or 32 if the labels need them."""
    return np.uint16 if largest <= np.iinfo(np.uint16).max else np.int32


def as_stored(crop: np.ndarray, origin: Sequence[int], scan: Scan) -> tuple[np.ndarray, tuple[int, ...]]:
    """A crop of upright labels and its origin, as they lie in the label file, which keeps a TIFF's orientation."""
    orientation = scan.geometry.get("orientation", 1)
    height, width = scan.spatial_shape[-2:]
    *slices, top, left = map(int, origin)
    if orientation in (3, 4, 7, 8):
        top = height - top - crop.shape[-2]
    if orientation in (2, 3, 6, 7):
        left = width - left - crop.shape[-1]
    corner = (left, top) if orientation in (5, 6, 7, 8) else (top, left)
    return turn(crop, orientation, crop.ndim - 2, back=True), (*slices, *corner)


def write_labels(path: Path, labels: Any, scan: Scan) -> None:
    """Write in the format that the extension names, with the scan's geometry and nothing else of its file."""
    axes = scan.axes.removesuffix("C")
    bare = Scan(labels, axes, scan.spacing, scan.unit, dpi=scan.dpi, geometry=scan.geometry)
    if path.suffix == ".png":
        write_image(path, bare, level=1)
    elif path.suffix == ".tif":
        from imgclust.io import tiff_write

        tiff_write.write(path, bare, label_colours=True)
    elif path.suffix == ".zarr":
        from imgclust.io import ngff

        ngff.write_labels(path, labels, scan)
    else:
        from imgclust.io import nifti

        nifti.write_labels(path, labels, scan)
