"""Reading any supported file as a scan."""

import os
import traceback
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from imgclust._limits import MAX_PIXELS
from imgclust.io.formats import format_of
from imgclust.io.layout import Request
from imgclust.scan import Scan

PathLike = str | os.PathLike[str]
_READERS = {"png": "png", "tiff": "tiff", "dicom": "dicom", "nifti": "nifti", "zarr": "ngff"}
_NAMES = {"nifti": "NIfTI", "zarr": "Zarr", "webp": "WebP"}


def read_scan(
    path: PathLike | Sequence[PathLike], *, axes: str | None = None, max_pixels: int = MAX_PIXELS, lazy: bool = False
) -> Scan:
    """Read an image at full depth and upright, with its axes, spacing and padding.

    `path` is a file, a Zarr store, or a DICOM series as a folder or a list of files. `axes` names the file's axes
    in its own order ("ZYX", "CYX", ...) where it does not, or does so wrongly. An image of over `max_pixels` is
    refused before it is read. With `lazy`, a Zarr store or a large tiled TIFF comes as a Dask array, at any size.

    Raises OSError if the file cannot be opened, and ValueError if it cannot be used.
    """
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [Path(each) for each in path]
    request = Request(axes and axes.upper(), max_pixels, lazy)
    kind = format_of(paths[0]) or ("dicom" if paths[0].is_dir() else None)
    try:
        if kind is None:
            empty = paths[0].stat().st_size == 0
            raise ValueError("the file is empty" if empty else "not an image in a supported format")
        if kind != "dicom" and len(paths) > 1:
            raise ValueError("only DICOM files can be read as a series")
        reader = import_module(f"imgclust.io.{_READERS.get(kind, 'pictures')}")
        scan = reader.read(paths if kind == "dicom" else paths[0], request)
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # the libraries report damage with all kinds of exception
        if type(error) is ValueError and _raised_by_us(error):
            raise ValueError(f"{paths[0]}: {error}") from None
        raise ValueError(f"{paths[0]}: damaged or unsupported {format_name(kind)} file ({error})") from error
    if isinstance(scan.pixels, np.ndarray):
        scan = replace(scan, pixels=np.require(scan.pixels, requirements=["C", "W"]))
    return replace(scan, format=kind)


def imread(path: PathLike | Sequence[PathLike], *, axes: str | None = None, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """The pixels of `read_scan`: (H, W) or (H, W, C), and volumes with Z first."""
    return read_scan(path, axes=axes, max_pixels=max_pixels).pixels


def _raised_by_us(error: Exception) -> bool:
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals.get("__package__") == __package__


def format_name(kind: str | None) -> str:
    return _NAMES.get(kind or "", str(kind).upper())
