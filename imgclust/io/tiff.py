"""TIFF, with ImageJ's and OME's metadata, through tifffile."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from imgclust._extras import has_dask_extra, need_dask_extra
from imgclust.io.layout import MM_PER_UNIT, Request, arrange, is_placeholder, turn, unit_name, upright
from imgclust.scan import Scan

_ORIENTATION_TAG = 274
_RESOLUTION_MM = {RESUNIT.INCH: 25.4, RESUNIT.CENTIMETER: 10.0, RESUNIT.MILLIMETER: 1.0, RESUNIT.MICROMETER: 1e-3}
_JPEG = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
_SIDE_PICTURES = ("thumbnail", "label", "macro", "overview")  # what slide scanners add to the slide
_LARGE = 1 << 25  # pixels, past which a tiled file is worked through in tiles; 4 times that for other files
_TILE = 512
_CLASSIC_BYTES = 2**32 - 2**25


def read(path: Path, request: Request) -> Scan:
    with open_tiff(path) as file:
        series = _only_series(file)
        _check_whole(file, series)
        page: Any = series.keyframe
        letters = request.name_axes(series.shape, series.axes.replace("S", "C"))
        size = tuple(n for n, axis in zip(series.shape, series.axes, strict=True) if axis != "S")
        if request.lazy and _suits_tiles(series) and (has_dask_extra() or math.prod(size) > request.max_pixels):
            need_dask_extra("working tile by tile")
            from imgclust.io.chunks import lazy_array
            from imgclust.io.tiff_tiles import TiffArray

            pixels = lazy_array(TiffArray(path), letters)
        else:
            request.check_size(size)
            pixels = series.asarray()
        steps, unit = _steps(file, page)
        orientation = int(page.tags.valueof(_ORIENTATION_TAG, 1))
        scan = arrange(
            pixels,
            letters,
            steps,
            unit=unit,
            profile=page.iccprofile,
            geometry={"imagej": file.is_imagej, "orientation": orientation, "tiled": page.is_tiled},
        )
        has_samples = "S" in series.axes and letters[series.axes.index("S")] == "C"
        return upright(_interpret(scan, page, has_samples, file.is_imagej or file.is_ome), orientation)


def open_tiff(path: Path | str) -> tifffile.TiffFile:
    with tifffile.TiffFile(path) as file:
        # tifffile marks each page that was appended on its own as an image apart, though together they are a stack.
        appended = file.is_shaped and len(file.pages) > 1 and len(file.series) == len(file.pages)
    return tifffile.TiffFile(path, is_shaped=False if appended else None)


def _check_whole(file: tifffile.TiffFile, series: Any) -> None:
    """tifffile only logs it when pages are missing, and goes on with fewer or with zeros."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    chain_ends = not any(file.filehandle.read(file.tiff.offsetsize))
    planes = series.size // series.keyframe.size
    if (
        not chain_ends
        or planes < (file.imagej_metadata or {}).get("images", 0)
        or (file.is_ome and None in list(series))
    ):
        raise ValueError("some of its pages are missing; it is cut off, or part of a set of files")


def is_large(path: Path) -> bool:
    """Whether a lazy read gives a Dask array."""
    try:
        with open_tiff(path) as file:
            return _suits_tiles(file.series[0])
    except Exception:  # reading it will say what is wrong
        return False


def _suits_tiles(series: Any) -> bool:
    page = series.keyframe
    converted = page.photometric == PHOTOMETRIC.PALETTE or _colour_model(page)
    divided = math.prod(page.chunks) <= _LARGE  # into tiles, strips or pages
    return series.size // page.samplesperpixel > _LARGE * (1 if page.is_tiled else 4) and divided and not converted


def _only_series(file: tifffile.TiffFile) -> tifffile.TiffPageSeries:
    first, *rest = file.series
    others = [each for each in rest if not each.keyframe.is_reduced and each.name.lower() not in _SIDE_PICTURES]
    if others:
        raise ValueError(f"it holds {len(others) + 1} separate images; save each to a file of its own")
    return first


def _colour_model(page: Any) -> tuple[str, int] | None:
    """Pillow's mode and its channels, if the samples need converting to RGB. A JPEG's decoder does that itself."""
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG:
        return "YCbCr", 3
    return {PHOTOMETRIC.SEPARATED: ("CMYK", 4), PHOTOMETRIC.CIELAB: ("LAB", 3)}.get(page.photometric)


def _interpret(scan: Scan, page: Any, has_samples: bool, scientific: bool) -> Scan:
    """Apply what the file says that its numbers mean."""
    pixels, kind = scan.pixels, page.photometric
    if kind == PHOTOMETRIC.PALETTE and not scientific:  # ImageJ's palettes only tint measured values
        colours = page.colormap.T
        colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        return replace(scan, pixels=colours[pixels.astype(np.intp)], axes=scan.axes + "C", rgb=True)
    if pixels.dtype == bool:
        return replace(scan, pixels=(pixels ^ (kind == PHOTOMETRIC.MINISWHITE)).astype(np.uint8) * np.uint8(255))
    mode, channels = _colour_model(page) or ("", 0)
    if scan.axes == "YXC" and pixels.shape[-1] == channels and pixels.dtype == np.uint8:
        from PIL import Image

        from imgclust.io.pictures import to_rgb

        image = Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())
        return replace(scan, pixels=to_rgb(image, scan.profile), rgb=True, profile=None)
    rgb = has_samples and (kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and page.compression in _JPEG))
    alpha = has_samples and page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    rgb = rgb and pixels.shape[-1] == 3 + alpha
    return replace(scan, rgb=rgb, alpha=alpha, inverted=kind == PHOTOMETRIC.MINISWHITE)


def _steps(file: tifffile.TiffFile, page: Any) -> tuple[dict[str, float], str | None]:
    """The pixel size along each axis that has one, and its unit."""
    if file.is_ome:
        sizes = ElementTree.fromstring(str(file.ome_metadata)).find(".//{*}Pixels")
        if sizes is not None and "PhysicalSizeX" in sizes.attrib:
            units = {axis: unit_name(sizes.get(f"PhysicalSize{axis}Unit", "um")) or "" for axis in "ZYX"}
            factors = {axis: MM_PER_UNIT.get(units[axis], 1) / MM_PER_UNIT.get(units["X"], 1) for axis in "ZYX"}
            return {a: float(sizes.get(f"PhysicalSize{a}", 0)) * factors[a] for a in "ZYX"}, units["X"] or None
    resolutions = {axis: page.tags.valueof(f"{axis}Resolution", (0, 0)) for axis in "YX"}
    steps = {axis: length / pixels for axis, (pixels, length) in resolutions.items() if pixels}
    imagej = file.imagej_metadata or {}
    if "unit" in imagej or "spacing" in imagej:
        unit = unit_name(str(imagej.get("unit", "")))
        steps = {"X": 1.0, "Y": 1.0} | steps | {"Z": abs(float(imagej.get("spacing", 1)))}
        for axis in "YZ":  # these may have units of their own
            own = unit_name(imagej.get(f"{axis.lower()}unit"))
            if own in MM_PER_UNIT and unit in MM_PER_UNIT:
                steps[axis] *= MM_PER_UNIT[own] / MM_PER_UNIT[unit]
        return steps, unit
    if page.resolutionunit == RESUNIT.INCH and is_placeholder(
        [pixels / length for pixels, length in resolutions.values() if length]
    ):
        return {}, None
    if page.resolutionunit not in _RESOLUTION_MM:
        return (steps if len(set(steps.values())) > 1 else {}), None
    return {axis: step * _RESOLUTION_MM[page.resolutionunit] for axis, step in steps.items()}, "mm"


def write(file: Path | BinaryIO, scan: Scan) -> None:
    """Write with Deflate, keeping axes, pixel size and profile."""
    orientation = scan.geometry.get("orientation", 1)
    # Stored as the scan's own file was, the two agree both in viewers that heed the tag and in those that do not.
    pixels = turn(scan.pixels, orientation, scan.axes.index("Y"), back=True)
    if scan.spacing and orientation >= 5:
        scan = replace(scan, spacing=(*scan.spacing[:-2], scan.spacing[-1], scan.spacing[-2]))
    channels = scan.samples.shape[-1]
    rgb = scan.rgb and channels in (3, 4)
    extra = channels - (3 if rgb else 1)
    alpha = extra > 0 and (scan.alpha or rgb)
    pixels = pixels[..., 0] if channels == 1 and "C" in scan.axes else pixels
    # ImageJ cannot open tiles, so only a tiled input's labels have them.
    content: dict[str, Any] = {"data": pixels, "tile": (_TILE, _TILE) if scan.geometry.get("tiled") else None}
    if hasattr(pixels, "dask"):
        from imgclust.io.tiff_tiles import in_pieces

        content = in_pieces(pixels, content["tile"])
    tifffile.imwrite(
        file,
        **content,
        photometric="rgb" if rgb else "miniswhite" if scan.inverted else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unspecified"] * (extra - alpha) + ["unassalpha"] * alpha or None,
        compression="zlib",
        compressionargs={"level": 1},
        iccprofile=scan.profile,
        bigtiff=math.prod(pixels.shape) * pixels.dtype.itemsize > _CLASSIC_BYTES,
        extratags=[(_ORIENTATION_TAG, "H", 1, orientation, False)] if orientation != 1 else [],
        metadata=None,
        **_calibration(scan),
    )


def _calibration(scan: Scan) -> dict[str, Any]:
    """Plain TIFF has neither slices nor small units; for those, use the description that ImageJ defined."""
    plain = "Z" not in scan.axes and scan.unit in ("mm", None) and not scan.geometry.get("imagej")
    tags: dict[str, Any] = {}
    if scan.spacing:
        in_cm = plain and scan.unit == "mm"
        tags["resolution"] = [(10 if in_cm else 1) / step for step in scan.spacing[:-3:-1]]
        tags["resolutionunit"] = RESUNIT.CENTIMETER if in_cm else RESUNIT.NONE
    if not plain:
        facts: dict[str, Any] = {"unit": scan.unit or "pixel"} if scan.spacing else {}
        if scan.spacing and "Z" in scan.axes:
            facts["spacing"] = scan.spacing[0]
        tags["description"] = tifffile.imagej_description(scan.spatial_shape, scan.axes.removesuffix("C"), **facts)
    return tags
