"""Masks and label maps that the user brings: finding an input's own, and laying it on the scan."""

import os
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from imgclust.cli.inputs import Source, kind_of
from imgclust.cli.staging import identity
from imgclust.io import read_scan
from imgclust.io.formats import SUFFIXES, stem
from imgclust.scan import Scan

LABEL_ENDINGS = (".labels", "_labels", "_label", "_masks", "_mask", "_cp_masks", "_seg", "")
SEED_ENDINGS, MARK_ENDINGS = (".seeds", "_seeds", *LABEL_ENDINGS), (".marks", "_marks", "")


class MissingMap(ValueError):
    pass


def find_map(place: Path, source: Source, endings: tuple[str, ...] = LABEL_ENDINGS) -> Path:
    """`place` itself, or if that is a folder, the image in it that has the source's name and one of the endings."""
    if not place.is_dir() or kind_of(place):
        return place
    images = _images_in(place.absolute(), place.stat().st_mtime_ns)
    own = {identity(path) for path in source.slices or [source.path]}
    for ending in endings:
        names = [name for each in {source.name, stem(source.path)} for name in images.get(each + ending, ())]
        found = sorted(place / name for name in names if identity(place / name) not in own)
        if len(found) > 1:
            raise ValueError(f"both {found[0]} and {found[1]} have its name; keep one in that folder")
        if found:
            return found[0]
    raise MissingMap(f"{place} has no image named {source.name}{endings[0]} or {source.name}")


@lru_cache(maxsize=4)
def _images_in(folder: Path, modified: int) -> dict[str, list[str]]:
    images = defaultdict(list)
    for name in os.listdir(folder):
        if name.lower().endswith(SUFFIXES):
            images[stem(Path(name))].append(name)
    return images


def is_lazy(scan: Scan) -> bool:
    return hasattr(scan.pixels, "dask")


def read_mask(path: Path, scan: Scan, max_pixels: int) -> Any:
    mask = read_map(path, scan, max_pixels, indices=False)
    samples = (mask.samples != 0) & (mask.samples == mask.samples)  # NaN leaves out too
    use = samples[..., : samples.shape[-1] - mask.alpha].any(axis=-1)
    return laid_on(use & samples[..., -1] if mask.alpha else use, mask, scan, f"the mask {path}")


def read_label_map(path: Path, scan: Scan, max_pixels: int) -> Any:
    """The file's values on the scan's grid, as an array from NumPy or Dask. A palette's indices are the values."""
    labels = read_map(path, scan, max_pixels, indices=True)
    values, *others = np.moveaxis(labels.samples, -1, 0)[: labels.samples.shape[-1] - labels.alpha]
    if any((other != values).any() for other in others):
        raise ValueError(
            f"the label map {path} is in colour; save it as grey or indexed, with a number for each region"
        )
    if labels.alpha:
        values = np.where(labels.samples[..., -1], values, 0)
    if labels.padding is not None:
        values = np.where(labels.padding, 0, values)
    return laid_on(values, labels, scan, f"the label map {path}")


def read_map(path: Path, scan: Scan, max_pixels: int, indices: bool) -> Scan:
    options: dict[str, Any] = {"max_pixels": max_pixels, "lazy": is_lazy(scan), "indices": indices}
    try:
        return read_scan(path, **options)
    except ValueError as error:
        if "Z" not in scan.axes:
            raise
        try:
            return read_scan(path, axes="ZYX", **options)  # the pages of a volume's map are its slices
        except ValueError:
            raise error from None


def laid_on(values: Any, own: Scan, scan: Scan, what: str) -> Any:
    affines: list[Any] = [each.geometry.get("affine") for each in (own, scan) if each.geometry.get("oriented", True)]
    if sum(each is not None for each in affines) == 2:
        from imgclust.io.nifti import align

        if values.ndim == len(scan.spatial_shape) == 2:  # a lone slice's thickness does not move it
            affines = [each / [1, 1, np.linalg.norm(each[:3, 2]) or 1, 1] for each in affines]
        try:
            values = align(values.reshape(-1, *values.shape[-2:]), affines[0], affines[1])
        except ValueError:
            raise ValueError(f"{what} lies on another grid than the image; resample it first") from None
        values = values[0] if len(values) == 1 and "Z" not in scan.axes else values
    if values.shape != scan.spatial_shape:
        sizes = [" x ".join(map(str, shape[::-1])) for shape in (values.shape, scan.spatial_shape)]
        raise ValueError(f"{what} is {sizes[0]}, but the image is {sizes[1]}")
    return values
