"""What differs between a scan in memory and one from Dask: how its windows are cut, and what a result is."""

from typing import Any

import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.tiled.blocks import whole
from imgclust.segmentation.tiled.packed import PackedLabels
from imgclust.segmentation.tiled.windows import Progress, Slicer, Windows


def windows_of(scan: Scan, mask: Any = None, progress: Progress | None = None) -> Windows:
    if not hasattr(scan.pixels, "dask"):
        return Slicer(scan, None if mask is None else np.asarray(mask))
    from imgclust.segmentation.tiled.dask_windows import Tiler

    return Tiler(scan, mask, progress)


def unpacked_like(labels: PackedLabels, scan: Scan) -> np.ndarray:
    """An array of the scan's own kind. One from Dask unpacks on demand."""
    if hasattr(scan.pixels, "dask"):
        return labels.to_dask(scan.pixels.chunksize[: len(labels.shape)])  # type: ignore[attr-defined]
    return labels.read(whole(labels.shape))
