"""Writing pictures."""

import os
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from imgclust.scan import as_scan

_FORMATS = {".png": "png", ".tif": "tiff", ".tiff": "tiff"}


def write_image(
    target: str | os.PathLike[str] | BinaryIO, image: Any, format: str | None = None, *, level: int = 4
) -> None:
    """Write an array or a scan at full depth, with the scan's profile and pixel size.

    `format` is "png" or "tiff"; by default a path's extension decides, and a stream gets PNG.
    `level` is PNG's compression effort, from 1 (quick) to 9.
    """
    scan = as_scan(image)
    if isinstance(target, str | os.PathLike):
        format = format or _FORMATS.get(Path(target).suffix.lower())
    else:
        format = format or "png"
    if format == "png":
        from imgclust.io import png

        data = png.encode(scan, level)
    elif format == "tiff":
        from imgclust.io import tiff

        tiff.write(buffer := BytesIO(), scan)  # tifffile seeks, which a pipe cannot
        data = buffer.getvalue()
    else:
        raise ValueError("images are written as .png, .tif or .tiff")
    if isinstance(target, str | os.PathLike):
        Path(target).write_bytes(data)
    else:
        target.write(data)
