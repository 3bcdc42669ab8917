"""Writing a stage as a file of each format that `decode` offers."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from codec.decoding.stage import Stage
from codec.encoding.samples import storable
from codec.export.screen import turned_over
from codec.format.container import Header
from codec.format.metadata import Metadata
from imgclust.io import write_image

WRITERS = {"png": "png", "tif": "tiff", "tiff": "tiff", "nii.gz": "nifti"}


def extension(path: Path) -> str:
    return "nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix[1:].lower()


def plain_format(header: Header, metadata: Metadata) -> str:
    """The format that keeps all of a stream's values, and all that it knows of them."""
    if header.depth:
        return "nii.gz" if metadata.affine else "tif"
    if header.categorical:
        return "png" if header.channels == 1 else "tif"
    return "tif" if header.dtype == np.int16 or header.no_alpha else "png"


def write_stages(file: BinaryIO, format: str, stages: list[Stage]) -> tuple[Stage, str]:
    """Write the last stage, or an animation of all. Returns the last that it holds, and a remark, if any."""
    last = stages[-1]
    if format == "turt":
        file.write(last.to_bytes())
        return last, ""
    if format in WRITERS:
        return last, write_pixels(file, format, last)
    _need_one_slice(last, format)
    remark = "shown in 8 bits" if last.header.dtype != np.uint8 and not last.header.categorical else ""
    if format == "svg":
        from codec.export.svg import write_svg

        write_svg(file, last)
    elif format == "apng":
        from codec.export.animation import write_apng

        write_apng(file, stages)
    else:
        from codec.export.animation import write_gif

        if (held := write_gif(file, stages)) is not last:
            return held, "a GIF holds 256 colours, and .apng goes on to the last stage"
    return last, remark


def write_pixels(file: BinaryIO | Path, format: str, stage: Stage, level: int = 4) -> str:
    """Write a stage at full depth. Returns what was changed to fit the format, if anything."""
    header, scan, remark = stage.header, stage.scan, ""
    if header.categorical:
        narrow = scan.pixels.dtype.kind == "b" or (format == "png" and header.channels == 1)
        small = scan.pixels.itemsize == 1
        scan = replace(scan, pixels=scan.pixels.astype(np.uint8 if small else np.uint16)) if narrow else scan
    elif format == "png" or not header.depth or scan.pixels.dtype.kind == "b":
        scan = replace(scan, pixels=storable(scan.pixels, header.dtype))
    if format == "png":
        if header.depth:
            _need_one_slice(stage, format)
            scan = replace(scan, pixels=scan.pixels[0], axes=scan.axes[1:], spacing=scan.spacing and scan.spacing[1:])
        if scan.inverted:
            scan = replace(scan, pixels=turned_over(scan.pixels, header), inverted=False)
            remark = "values are turned over, so that low ones show bright; .tif keeps them as they were"
    write_image(file, scan, WRITERS[format], level=level)
    return remark


def _need_one_slice(stage: Stage, format: str) -> None:
    if stage.shape[:-2] not in ((), (1,)):
        raise ValueError(
            f"a .{format} file holds one slice of a volume; choose it with --slices, or use .tif or .nii.gz"
        )
