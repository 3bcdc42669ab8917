"""Writing TIFF that ImageJ, libtiff and tifffile all read."""

import colorsys
import math
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import RESUNIT

from imgclust.io.layout import upright
from imgclust.io.tiff_metadata import SOFTWARE
from imgclust.io.units import in_handy_unit
from imgclust.scan import Scan
from imgclust.threads import thread_count
from imgclust.units import MM_PER_UNIT

_ORIENTATION_TAG, _COLOUR_MAP_TAG = 274, 320
_TILE = 512
_CLASSIC_BYTES = 2**32 - 2**25
_STEPS = (1e-8, 1e8)  # what a resolution can hold, as a fraction of two 32-bit numbers
_COLOURS = 256  # in one of ImageJ's tables
_GOLDEN = (5**0.5 - 1) / 2  # of a turn: each hue lands far from those before it


def write(file: Path | BinaryIO, scan: Scan, label_colours: bool = False) -> None:
    """Write with Deflate, keeping axes, pixel size and profile. `label_colours` shows the values as labels."""
    orientation = scan.geometry.get("orientation", 1)
    # Stored as the scan's own file was, the two agree both in viewers that heed the tag and in those that do not.
    scan = upright(scan, orientation, back=True)
    channels = scan.samples.shape[-1]
    rgb = scan.rgb and channels in (3, 4)
    extra = channels - (3 if rgb else 1)
    alpha = extra > 0 and (scan.alpha or rgb)
    pixels = scan.samples[..., 0] if channels == 1 else scan.pixels
    # ImageJ cannot open tiles, so only a tiled input's labels have them.
    content: dict[str, Any] = {"data": pixels, "tile": (_TILE, _TILE) if scan.geometry.get("tiled") else None}
    if hasattr(pixels, "dask"):
        from imgclust.io.tiff_tiles import in_pieces

        content = in_pieces(pixels, content["tile"])
    resolution, imagej = _calibration(scan)
    tags: list[Any] = [(_ORIENTATION_TAG, "H", 1, orientation, False)] if orientation != 1 else []
    if label_colours and pixels.dtype == np.uint16 and isinstance(pixels, np.ndarray):
        # A true 16-bit palette would stop Pillow and ImageJ. This is ImageJ's own way: a table over a stated range.
        tags.append((_COLOUR_MAP_TAG, "H", 3 * _COLOURS, _label_table(), True))
        imagej |= {"min": 0, "max": max(_COLOURS - 1, int(pixels.max()))}
    shape, axes = scan.spatial_shape, scan.axes.removesuffix("C")
    tifffile.imwrite(
        file,
        **content,
        **resolution,
        photometric="rgb" if rgb else "miniswhite" if scan.inverted else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unspecified"] * (extra - alpha) + ["unassalpha"] * alpha or None,
        compression="zlib",
        compressionargs={"level": 1},
        iccprofile=scan.profile,
        bigtiff=math.prod(pixels.shape) * pixels.dtype.itemsize > _CLASSIC_BYTES,
        extratags=tags,
        software=SOFTWARE,
        description=tifffile.imagej_description(shape, axes, **imagej) if imagej or "Z" in axes else None,
        metadata=None,
        maxworkers=1 if thread_count() == 1 else None,
    )


def _calibration(scan: Scan) -> tuple[dict[str, Any], dict[str, Any]]:
    """The resolution tags, and what ImageJ's description must add: plain TIFF has neither slices nor small units."""
    if not scan.spacing:
        scan = replace(scan, spacing=scan.geometry.get("plane_steps"), unit=scan.geometry.get("plane_unit"))
    steps, unit = scan.spacing, scan.unit
    if steps and unit in MM_PER_UNIT and not _fit(steps):
        steps, unit = in_handy_unit(steps, unit)
    if not steps or not _fit(steps):
        return ({"resolution": scan.dpi[::-1], "resolutionunit": RESUNIT.INCH} if scan.dpi else {}), {}
    across_down = steps[:-3:-1]
    if unit == "mm" and "Z" not in scan.axes and not scan.geometry.get("imagej"):
        return {"resolution": [10 / step for step in across_down], "resolutionunit": RESUNIT.CENTIMETER}, {}
    name = "".join(char if char.isascii() else f"\\u{ord(char):04X}" for char in unit or "pixel")
    imagej = {"unit": name} | ({"spacing": steps[0]} if len(steps) == 3 else {})
    return {"resolution": [1 / step for step in across_down], "resolutionunit": RESUNIT.NONE}, imagej


def _fit(steps: tuple[float, ...]) -> bool:
    return all(_STEPS[0] < step < _STEPS[1] for step in steps[-2:])


def _label_table() -> list[int]:
    """Black for 0, then bright colours: all the reds, then the greens, then the blues."""
    colours = [colorsys.hsv_to_rgb(label * _GOLDEN % 1, 0.75, label > 0) for label in range(_COLOURS)]
    return (257 * np.rint(255 * np.transpose(colours))).astype(int).ravel().tolist()
