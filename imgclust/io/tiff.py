"""Reading TIFF, with ImageJ's and OME's metadata, through tifffile."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from imgclust._extras import has_dask_extra, need_dask_extra
from imgclust.io import tiff_metadata
from imgclust.io.layout import Request, arrange, rescale, upright
from imgclust.io.tiff_pages import JPEG, check_jpeg_ends, check_whole, main_series, open_tiff
from imgclust.scan import Scan
from imgclust.threads import thread_count

_LARGE = 1 << 25  # pixels, past which a tiled file is worked through in tiles; 4 times that for other files


def read(path: Path, request: Request) -> Scan:
    with open_tiff(path) as file:
        series = main_series(file)
        check_whole(file, series)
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
            check_jpeg_ends(file, series)
            pixels = series.asarray(maxworkers=1 if thread_count() == 1 else None)
        steps, unit = tiff_metadata.pixel_size(file, page, "Z" in series.axes)
        orientation = int(page.tags.valueof("Orientation", 1))
        scan = arrange(
            rescale(pixels, *tiff_metadata.value_line(file)),
            letters,
            steps,
            unit=unit,
            dpi=tiff_metadata.dpi(file, page),
            padding=_no_data(pixels, tiff_metadata.no_data_value(page)),
            profile=page.iccprofile,
            channel_names=tiff_metadata.channel_names(file),
            geometry={"imagej": file.is_imagej, "orientation": orientation, "tiled": page.is_tiled},
        )
        has_samples = "S" in series.axes and letters[series.axes.index("S")] == "C"
        keep_indices = request.indices or file.is_imagej or file.is_ome  # ImageJ's palettes only tint measured values
        return upright(_interpret(scan, page, has_samples, keep_indices), orientation)


def _no_data(pixels: Any, value: float | None) -> Any:
    if value is None or math.isnan(value):  # NaN is left out anyway
        return None
    if pixels.dtype.kind != "f":
        return pixels == value
    end = float(np.finfo(pixels.dtype).max)
    if abs(value) > 0.9999 * end:  # the end of the range, which is often written with too few digits
        return pixels <= -0.9999 * end if value < 0 else pixels >= 0.9999 * end
    return pixels == pixels.dtype.type(value)


def is_large(path: Path) -> bool:
    """Whether a lazy read gives a Dask array."""
    try:
        with open_tiff(path) as file:
            return _suits_tiles(main_series(file))
    except Exception:  # reading it will say what is wrong
        return False


def _suits_tiles(series: Any) -> bool:
    page = series.keyframe
    converted = page.photometric == PHOTOMETRIC.PALETTE or _colour_model(page)
    divided = math.prod(page.chunks) <= _LARGE  # into tiles, strips or pages
    return series.size // page.samplesperpixel > _LARGE * (1 if page.is_tiled else 4) and divided and not converted


def _colour_model(page: Any) -> tuple[str, int] | None:
    """Pillow's mode and its channels, if the samples need converting to RGB. A JPEG's decoder does that itself."""
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in JPEG:
        return "YCbCr", 3
    return {PHOTOMETRIC.SEPARATED: ("CMYK", 4), PHOTOMETRIC.CIELAB: ("LAB", 3)}.get(page.photometric)


def _interpret(scan: Scan, page: Any, has_samples: bool, keep_indices: bool) -> Scan:
    """Apply what the file says that its numbers mean."""
    pixels, kind = scan.pixels, page.photometric
    if kind == PHOTOMETRIC.PALETTE and not keep_indices:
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
    rgb = has_samples and (kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and page.compression in JPEG))
    alpha = has_samples and page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    rgb = rgb and pixels.shape[-1] == 3 + alpha
    if alpha and page.extrasamples[-1] == EXTRASAMPLE.ASSOCALPHA:
        pixels = _straight_alpha(pixels)
    return replace(scan, pixels=pixels, rgb=rgb, alpha=alpha, inverted=kind == PHOTOMETRIC.MINISWHITE)


def _straight_alpha(pixels: Any) -> Any:
    """Colours that were stored multiplied by their opacity, as they are."""
    whole = pixels.dtype.kind in "iu"
    opaque, alpha = np.iinfo(pixels.dtype).max if whole else 1, pixels[..., -1:]
    colours = pixels[..., :-1] * (np.float32(opaque) / np.where(alpha > 0, alpha, opaque))
    colours = np.minimum(np.rint(colours), opaque) if whole else colours
    return np.concatenate([colours.astype(pixels.dtype), alpha], axis=-1)
