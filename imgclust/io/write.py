"""Writing pictures."""

import os
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from imgclust.scan import as_scan

_FORMATS = {".png": "png", ".tif": "tiff", ".tiff": "tiff", ".nii.gz": "nifti"}


def write_image(
    target: str | os.PathLike[str] | BinaryIO, image: Any, format: str | None = None, *, level: int = 4
) -> None:
    """Write an array or a scan at full depth, with the scan's profile and pixel size.

    `format` is "png", "tiff" or "nifti"; by default a path's extension decides, and a stream gets PNG.
    `level` is PNG's compression effort, from 1 (quick) to 9.
    """
    scan = as_scan(image)
    if isinstance(target, str | os.PathLike):
        format = format or next((kind for end, kind in _FORMATS.items() if str(target).lower().endswith(end)), None)
    else:
        format = format or "png"
    if format == "png":
        from imgclust.io import png

        data = png.encode(scan, level)
    elif format == "tiff":
        from imgclust.io import tiff_write

        tiff_write.write(buffer := BytesIO(), scan)  # tifffile seeks, which a pipe cannot
        data = buffer.getvalue()
    elif format == "nifti":
        from imgclust.io import nifti

        data = nifti.encode(scan)
    else:
        raise ValueError("images are written as .png, .tif, .tiff or .nii.gz")
    if isinstance(target, str | os.PathLike):
        Path(target).write_bytes(data)
    else:
        target.write(data)
