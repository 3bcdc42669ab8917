"""Writing label maps so that they lie exactly on their scan."""

from pathlib import Path

import numpy as np

from imgclust.io.write import write_image
from imgclust.scan import Scan

_SUFFIXES = {"tiff": ".tif", "dicom": ".tif", "nifti": ".nii.gz", "zarr": ".zarr"}
_UINT16 = np.iinfo(np.uint16).max


def label_suffix(format: str | None, volume: bool) -> str:
    """The extension for the labels of an input in `format`, if they fit in 16 bits."""
    return ".nii.gz" if format == "dicom" and volume else _SUFFIXES.get(format or "", ".png")


def narrow(labels: np.ndarray) -> np.ndarray:
    """16 bits, which every viewer reads, or 32 if the labels need them."""
    return labels.astype(np.uint16 if labels.max() <= _UINT16 else np.int32, copy=False)


def write_labels(path: Path, labels: np.ndarray, scan: Scan) -> None:
    """Write in the format that the extension names, with the scan's geometry and nothing else of its file."""
    if path.name.endswith(".nii.gz"):
        from imgclust.io import nifti

        nifti.write_labels(path, labels, scan)
    else:
        axes = scan.axes.removesuffix("C")
        write_image(path, Scan(labels, axes, scan.spacing, scan.unit, geometry=scan.geometry), level=1)
