"""Reading any supported file as a scan."""

import os
import shutil
import traceback
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np

from imgclust._limits import MAX_PIXELS
from imgclust.io.formats import format_of
from imgclust.io.layout import Request, sized_by_dpi, without_extremes
from imgclust.scan import Scan

PathLike = str | os.PathLike[str]
_READERS = {"png": "png", "tiff": "tiff", "dicom": "dicom", "nifti": "nifti", "zarr": "ngff"}
_NAMES = {"nifti": "NIfTI", "zarr": "Zarr", "webp": "WebP"}


def read_scan(
    path: PathLike | Sequence[PathLike],
    *,
    axes: str | None = None,
    max_pixels: int = MAX_PIXELS,
    lazy: bool = False,
    use_dpi: bool = False,
    indices: bool = False,
) -> Scan:
    """Read an image at full depth and upright, with its axes, spacing and padding.

    `path` is a file, a pipe, a Zarr store, or a DICOM series as a folder or a list of files. `axes` names the file's
    axes in its own order ("ZYX", "CYX", ...) where it does not, or does so wrongly. An image of over `max_pixels` is
    refused before it is read. With `lazy`, a Zarr store or a large tiled TIFF comes as a Dask array, at any size.
    `use_dpi` takes a print resolution as the pixel size. `indices` gives a palette's indices, not its colours.

    Raises OSError if the file cannot be opened, and ValueError if it cannot be used.
    """
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [Path(each) for each in path]
    if not paths:
        raise ValueError("no files to read")
    if len(paths) == 1 and paths[0].is_fifo():
        with paths[0].open("rb") as pipe:
            return read_stream(pipe, paths[0], axes=axes, max_pixels=max_pixels, use_dpi=use_dpi, indices=indices)
    kind = "dicom" if len(paths) > 1 else format_of(paths[0]) or ("dicom" if paths[0].is_dir() else None)
    if len(paths) > 1 and "dicom" not in map(format_of, paths):
        raise ValueError(f"{paths[0]}: only DICOM files can be read as a series")
    try:
        if kind is None:
            empty = paths[0].stat().st_size == 0
            raise ValueError("the file is empty" if empty else "not an image in a supported format")
        reader = import_module(f"imgclust.io.{_READERS.get(kind, 'pictures')}")
        request = Request(axes and axes.upper(), max_pixels, lazy, indices)
        scan = reader.read(paths if kind == "dicom" else paths[0], request)
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # the libraries report damage with all kinds of exception
        if type(error) is ValueError and _raised_by_us(error):
            raise ValueError(f"{paths[0]}: {error}") from None
        raise ValueError(f"{paths[0]}: damaged or unsupported {format_name(kind)} file ({error})") from error
    if isinstance(scan.pixels, np.ndarray):
        scan = replace(scan, pixels=np.require(scan.pixels, requirements=["C", "W"]))
    return replace(sized_by_dpi(without_extremes(scan), use_dpi), format=kind)


def read_stream(stream: BinaryIO, name: PathLike, **options: Any) -> Scan:
    """`read_scan` for bytes that can be read only once. The readers seek, so they get a copy."""
    with TemporaryDirectory() as folder:
        copy = Path(folder, "image")
        with copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        try:
            return read_scan(copy, **options)
        except ValueError as error:
            raise ValueError(str(error).replace(str(copy), str(name))) from error


def imread(path: PathLike | Sequence[PathLike], *, axes: str | None = None, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """The pixels of `read_scan`: (H, W) or (H, W, C), and volumes with Z first."""
    return read_scan(path, axes=axes, max_pixels=max_pixels).pixels


def _raised_by_us(error: Exception) -> bool:
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals.get("__package__") == __package__


def format_name(kind: str | None) -> str:
    return _NAMES.get(kind or "", str(kind).upper())
